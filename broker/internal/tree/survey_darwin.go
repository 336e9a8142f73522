package tree

import (
	"strings"

	"golang.org/x/sys/unix"
)

// IsLocal reports whether every change to the folder is known to pass through
// this machine's kernel, which is not so on a network or FUSE mount.
func (d *Dir) IsLocal() bool {
	var mount unix.Statfs_t
	return unix.Fstatfs(d.fd, &mount) == nil && mount.Flags&unix.MNT_LOCAL != 0 &&
		!strings.Contains(unix.ByteSliceToString(mount.Fstypename[:]), "fuse")
}
