package owner

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

// startHTTP binds the address itself, so that a busy port is this command's error and port 0 can be reported.
func (s *Serving) startHTTP(ctx context.Context, frontend *exec.Cmd, paths endpoint.Paths, options ServeOptions) error {
	listener, authority, err := listen(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	frontend.ExtraFiles = []*os.File{listener}
	frontend.Args = append(frontend.Args, "--inherited-listener", "--exit-with-stdin")
	// The pipe closes with this process, however it ends.
	if _, err := frontend.StdinPipe(); err != nil {
		return err
	}
	s.Server.Workspace, s.Server.URL = s.Grant.GetFolder(), "http://"+authority+"/mcp"
	if socket, isSocket := strings.CutPrefix(options.Host, endpoint.UnixPrefix); isSocket {
		s.Server.Socket = socket
	} else if host, _, err := net.SplitHostPort(authority); err == nil {
		frontend.Args = append(frontend.Args, "--allow-host", host)
	}
	for _, allowed := range options.AllowedHosts {
		frontend.Args = append(frontend.Args, "--allow-host", allowed)
	}
	if options.TLSCert != "" {
		if _, err := tls.LoadX509KeyPair(options.TLSCert, options.TLSKey); err != nil {
			return fmt.Errorf("the TLS certificate and key cannot be used: %w", err)
		}
		s.Server.URL = "https://" + authority + "/mcp"
		frontend.Args = append(frontend.Args, "--tls-cert", options.TLSCert, "--tls-key", options.TLSKey)
	}
	if options.NoAuth {
		frontend.Args = append(frontend.Args, "--no-auth")
		return frontend.Start()
	}
	file := tokenFile(paths, s.Grant)
	if s.Server.Token, err = endpoint.Secret(file); err != nil {
		return err
	}
	frontend.Args = append(frontend.Args, "--token-file", file)
	return frontend.Start()
}

// tokenFile gives each workspace a lasting token of its own, so that one
// workspace's client cannot use another's port or the registry's.
func tokenFile(paths endpoint.Paths, grant *pb.Grant) string {
	if grant.GetFolder() == "" {
		return paths.HTTPToken()
	}
	folder := sha256.Sum256([]byte(grant.GetFolder()))
	return fmt.Sprintf("%s-%x", paths.HTTPToken(), folder[:8])
}

// listen returns the bound socket and the host and port that name it in a URL.
func listen(ctx context.Context, options ServeOptions) (listener *os.File, authority string, err error) {
	address, host := options.Host, strings.Trim(options.Host, "[]")
	if !strings.HasPrefix(address, endpoint.UnixPrefix) {
		address = net.JoinHostPort(host, strconv.Itoa(options.Port))
	}
	bound, err := endpoint.Listen(ctx, address, options.NoAuth)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = bound.Close() }()
	if socket, isSocket := bound.(*net.UnixListener); isSocket {
		socket.SetUnlinkOnClose(false)
		listener, err = socket.File()
		return listener, "localhost", err
	}
	port := bound.Addr().(*net.TCPAddr)
	if port.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	listener, err = bound.(*net.TCPListener).File()
	return listener, net.JoinHostPort(host, strconv.Itoa(port.Port)), err
}
