// Package inherited keeps what a process got from its parent from going further.
package inherited

import (
	"os"
	"strconv"
	"syscall"
)

// SealDescriptors keeps the descriptors that this process inherited from the
// programs that it starts, all but the standard ones and kept.
func SealDescriptors(kept int) error {
	folder, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer folder.Close()
	// Only the names: on macOS, os.ReadDir stats each entry, and fails at one that is closed or a kqueue.
	names, err := folder.Readdirnames(0)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > 2 && fd != kept {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
