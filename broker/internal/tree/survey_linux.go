package tree

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Magic numbers that package unix lacks.
const (
	zfsMagic   = 0x2fc12fc1
	ntfs3Magic = 0x7366746e
)

var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic,
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.ECRYPTFS_SUPER_MAGIC,
	unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, ntfs3Magic, unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1,
}

// IsLocal reports whether every change to the folder is known to pass through
// this machine's kernel, which is not so on a network or FUSE mount.
func (d *Dir) IsLocal() bool {
	var mount unix.Statfs_t
	return unix.Fstatfs(d.fd, &mount) == nil && slices.Contains(localFileSystems, uint32(mount.Type))
}

// Watch adds the folder that was opened, whatever its path names by now, to an inotify instance.
func (d *Dir) Watch(inotify int, events uint32) (int, error) {
	return unix.InotifyAddWatch(inotify, "/proc/self/fd/"+strconv.Itoa(d.fd), events)
}
