package git

import "syscall"

// SIGTERM, unlike SIGKILL, lets git remove its lock files when the broker dies.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
