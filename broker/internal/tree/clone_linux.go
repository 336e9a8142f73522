package tree

import "golang.org/x/sys/unix"

func cloneFile(source *File, destination string) error {
	return copyFile(source, destination, func(fd int) bool {
		if source.Info.Size == 0 || unix.IoctlFileClone(fd, source.fd) == nil {
			return true
		}
		var from, to int64
		count, err := unix.CopyFileRange(source.fd, &from, fd, &to, int(source.Info.Size), 0)
		return err == nil && int64(count) == source.Info.Size
	})
}
