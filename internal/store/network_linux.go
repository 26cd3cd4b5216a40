package store

import "golang.org/x/sys/unix"

// File system types that linux/magic.h does not list.
const (
	lustreMagic = 0x0bd00bd0
	gpfsMagic   = 0x47504653
	beegfsMagic = 0x19830326
	wekaMagic   = 0x18031977
	panfsMagic  = 0xaad7aaea
)

// onNetwork says whether other hosts may have dir mounted too.
func onNetwork(dir string) (bool, error) {
	var info unix.Statfs_t
	if err := unix.Statfs(dir, &info); err != nil {
		return false, err
	}
	switch uint32(info.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		lustreMagic, gpfsMagic, beegfsMagic, wekaMagic, panfsMagic:
		return true, nil
	}
	return false, nil
}
