package tree

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// FileID identifies a file across its names.
type FileID struct{ Device, Inode uint64 }

// Info is a file's metadata. Two equal values mean that the file has not
// changed, unless it was written twice within one tick of the file system's clock.
type Info struct {
	ID    FileID
	Mode  fs.FileMode
	Links uint32
	Size  int64
	// Modified and Changed are the mtime and the ctime, in nanoseconds since 1970.
	Modified int64
	Changed  int64
}

// IsDir reports whether the file is a folder.
func (i Info) IsDir() bool { return i.Mode.IsDir() }

// IsLink reports whether the file is a symbolic link.
func (i Info) IsLink() bool { return i.Mode&fs.ModeSymlink != 0 }

// TypeName is how results name a file's type.
func TypeName(mode fs.FileMode) string {
	switch mode.Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "directory"
	case fs.ModeSymlink:
		return "symlink"
	default:
		return "other"
	}
}

//nolint:unconvert // The fields' widths differ between systems.
func infoOf(raw *unix.Stat_t) Info {
	mode := fs.FileMode(raw.Mode) & fs.ModePerm
	switch raw.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	return Info{
		ID:       FileID{Device: uint64(raw.Dev), Inode: raw.Ino},
		Mode:     mode,
		Links:    uint32(raw.Nlink),
		Size:     raw.Size,
		Modified: raw.Mtim.Nano(),
		Changed:  raw.Ctim.Nano(),
	}
}

func fstat(fd int) (Info, error) {
	var raw unix.Stat_t
	err := unix.Fstat(fd, &raw)
	return infoOf(&raw), err
}

func lstatAt(dir int, name string) (Info, error) {
	var raw unix.Stat_t
	err := unix.Fstatat(dir, name, &raw, unix.AT_SYMLINK_NOFOLLOW)
	return infoOf(&raw), err
}
