package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// maxSocketPath is the shorter of the limits of macOS and Linux.
const maxSocketPath = 103

// listen binds a socket that only its owner can reach. The caller holds the
// instance lock, so a socket already there is a dead broker's.
func listen(socket string) (*net.UnixListener, error) {
	if len(socket) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is longer than %d bytes; choose another with --socket or DEVRUNNER_SOCKET", socket, maxSocketPath)
	}
	if err := checkFolder(filepath.Dir(socket)); err != nil {
		return nil, err
	}
	if stale, err := os.Lstat(socket); err == nil {
		if stale.Mode().Type() != fs.ModeSocket {
			return nil, fmt.Errorf("%s exists and is not a socket", socket)
		}
		if err := os.Remove(socket); err != nil {
			return nil, err
		}
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(socket, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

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
