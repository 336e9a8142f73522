package server

import (
	"fmt"
	"net"
	"os"
	"syscall"
)

// checkFolder refuses a folder in which another user could put a socket of their own and collect credentials.
func checkFolder(folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("the socket's folder %s must belong to you and be writable by nobody else", folder)
	}
	return nil
}

// peerIsOwner asks the kernel which user is at the other end.
func peerIsOwner(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	uid := -1
	err = raw.Control(func(fd uintptr) { uid = peerUID(int(fd)) })
	return err == nil && uid == os.Getuid()
}
