package endpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// UnixPrefix starts an address that names a Unix socket.
const UnixPrefix = "unix:"

// ErrNeedsToken refuses to serve beyond this machine without authentication.
var ErrNeedsToken = errors.New("--no-auth works on loopback only: listening beyond it always needs the token")

// Listen binds a frontend's address, HOST:PORT or unix:PATH. With onlyLocal it refuses one that other machines could reach.
func Listen(ctx context.Context, address string, onlyLocal bool) (net.Listener, error) {
	if socket, isSocket := strings.CutPrefix(address, UnixPrefix); isSocket {
		return ListenUnix(ctx, socket)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if onlyLocal && !IsLocal(resolved) {
		return nil, ErrNeedsToken
	}
	var config net.ListenConfig
	// Landlock's rules for TCP do not bind a multipath socket.
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp", resolved.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d is already in use; choose another, or 0 for any free one", resolved.Port)
	}
	return listener, err
}

// IsLocal reports whether an address is a Unix socket's or on loopback.
func IsLocal(address net.Addr) bool {
	tcp, isTCP := address.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}

// maxSocketPath is the shorter of the limits of macOS and Linux.
const maxSocketPath = 103

// ListenUnix binds a socket that only its owner can reach, in place of a dead one.
func ListenUnix(ctx context.Context, socket string) (*net.UnixListener, error) {
	if len(socket) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is longer than %d bytes; choose a shorter one, as with --socket or %s", socket, maxSocketPath, SocketVariable)
	}
	if stale, err := os.Lstat(socket); err == nil {
		if stale.Mode().Type() != fs.ModeSocket || Answers(ctx, socket) {
			return nil, fmt.Errorf("%s is already in use", socket)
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

// Answers reports whether anything listens on a Unix socket.
func Answers(ctx context.Context, socket string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	return err == nil && conn.Close() == nil
}
