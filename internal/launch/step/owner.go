package step

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// handBack gives what root made in a folder to the folder's owner, who could
// not remove it otherwise. Asking the folder is right under any mapping of users.
func handBack(dir string) {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return
	}
	// What cannot be read or changed stays as it is.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 {
			_ = os.Lchown(path, int(owner.Uid), int(owner.Gid))
		}
		return nil
	})
}
