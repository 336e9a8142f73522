package tree

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

func openNoLinks(dir int, rel string, flags int) (int, error) {
	// With no link followed, only an absolute path or ".." could leave the folder.
	if !filepath.IsLocal(rel) {
		return -1, unix.EXDEV
	}
	return unix.Openat(dir, rel, flags|unix.O_NOFOLLOW_ANY, 0)
}

func openAbsoluteDir(folder string) (int, error) {
	return unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC|unix.O_NOFOLLOW_ANY, 0)
}

func renameNoReplace(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_EXCL)
}
