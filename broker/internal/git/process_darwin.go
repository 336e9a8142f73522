package git

import "syscall"

// macOS has no parent-death signal. A git that outlives the broker ends at its next read or write of a pipe.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
