package tree

import "golang.org/x/sys/unix"

func cloneFile(source *File, destination string) error {
	if unix.Fclonefileat(source.fd, unix.AT_FDCWD, destination, 0) == nil {
		return nil
	}
	return copyFile(source, destination, func(int) bool { return false })
}
