package owner

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

// ServeOptions says what a frontend serves and where.
type ServeOptions struct {
	// Grant holds the terms. Serve chooses its id.
	Grant *pb.Grant
	// Stdio serves on this process's standard streams instead of HTTP.
	Stdio        bool
	Host         string
	Port         int
	NoAuth       bool
	AllowedHosts []string
	TLSCert      string
	TLSKey       string
	// Log receives the frontend's diagnostics and news of the broker.
	Log io.Writer
}

// Serving is a running frontend with its grant.
type Serving struct {
	// Grant holds the terms as the broker first granted them.
	Grant *pb.Grant
	// URL, Token and TokenFile are empty over stdio, and the last two without authentication.
	URL       string
	Token     string
	TokenFile string

	done chan error
}

// Wait returns once the frontend has ended and the grant is closed. Call it once.
func (s *Serving) Wait() error { return <-s.done }

// FrontendProgram returns the path of the devrunner-mcp installed beside this program.
func FrontendProgram() (string, error) {
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	return filepath.Join(filepath.Dir(program), "devrunner-mcp"), err
}

// Serve obtains a grant and starts a frontend on it. Both last until ctx ends or the frontend does.
func Serve(ctx context.Context, paths endpoint.Paths, options ServeOptions) (_ *Serving, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	lease := &lease{paths: paths, terms: proto.CloneOf(options.Grant), credential: rand.Text(), log: options.Log}
	lease.terms.Id = strings.ToLower(rand.Text()[:8])
	if err := lease.open(ctx); err != nil {
		return nil, err
	}
	serving := &Serving{Grant: lease.terms, done: make(chan error, 1)}
	socket := lease.socket
	released := make(chan struct{})
	go func() {
		defer close(released)
		lease.keep(ctx)
	}()

	program, err := FrontendProgram()
	if err != nil {
		return nil, err
	}
	frontend := exec.CommandContext(ctx, program, "--socket", socket)
	frontend.Env = []string{"HOME=" + paths.Home, endpoint.GrantVariable + "=" + lease.credential}
	frontend.Stderr = options.Log
	frontend.Cancel = func() error { return frontend.Process.Signal(syscall.SIGTERM) }
	frontend.WaitDelay = 5 * time.Second
	if serving.Grant.GetFolder() != "" {
		frontend.Args = append(frontend.Args, "--workspace-tools")
	}
	if options.Stdio {
		frontend.Stdin, frontend.Stdout = os.Stdin, os.Stdout
		err = frontend.Start()
	} else {
		err = serving.startHTTP(ctx, frontend, paths, options)
	}
	if err != nil {
		return nil, err
	}
	go func() {
		err := frontend.Wait()
		if ctx.Err() != nil {
			err = nil
		} else if err != nil {
			err = fmt.Errorf("the frontend ended: %w", err)
		}
		cancel()
		<-released
		serving.done <- err
	}()
	return serving, nil
}

func (s *Serving) startHTTP(ctx context.Context, frontend *exec.Cmd, paths endpoint.Paths, options ServeOptions) error {
	listener, err := listenTCP(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	inherited, err := listener.File()
	if err != nil {
		return err
	}
	defer func() { _ = inherited.Close() }()
	frontend.ExtraFiles = []*os.File{inherited}
	frontend.Args = append(frontend.Args, "--listen-fd", "3", "--exit-with-stdin")
	// The pipe closes with this process, however it ends.
	if _, err := frontend.StdinPipe(); err != nil {
		return err
	}

	address := listener.Addr().(*net.TCPAddr)
	host := options.Host
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	for _, allowed := range append([]string{host}, options.AllowedHosts...) {
		frontend.Args = append(frontend.Args, "--allow-host", allowed)
	}
	scheme := "http"
	if options.TLSCert != "" {
		if _, err := tls.LoadX509KeyPair(options.TLSCert, options.TLSKey); err != nil {
			return fmt.Errorf("the TLS certificate and key cannot be used: %w", err)
		}
		scheme = "https"
		frontend.Args = append(frontend.Args, "--tls-cert", options.TLSCert, "--tls-key", options.TLSKey)
	}
	s.URL = scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port)) + "/mcp"
	if options.NoAuth {
		frontend.Args = append(frontend.Args, "--no-auth")
		return frontend.Start()
	}
	s.TokenFile = tokenFile(paths, s.Grant)
	if s.Token, err = endpoint.Secret(s.TokenFile); err != nil {
		return err
	}
	frontend.Args = append(frontend.Args, "--token-file", s.TokenFile)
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

func listenTCP(ctx context.Context, options ServeOptions) (*net.TCPListener, error) {
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(options.Host, strconv.Itoa(options.Port)))
	if err != nil {
		return nil, err
	}
	if options.NoAuth && !address.IP.IsLoopback() {
		return nil, errors.New("--no-auth works on loopback only: listening beyond it always needs the token")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d is already in use; choose another with --port, or --port 0 for any free one", options.Port)
	}
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}
