package store

import "golang.org/x/sys/unix"

// onNetwork says whether other hosts may have dir mounted too.
func onNetwork(dir string) (bool, error) {
	var info unix.Statfs_t
	if err := unix.Statfs(dir, &info); err != nil {
		return false, err
	}
	return info.Flags&unix.MNT_LOCAL == 0, nil
}
