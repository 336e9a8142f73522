package owner

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"devrunner/broker/internal/clients"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

// ServeOptions says what a frontend serves and where.
type ServeOptions struct {
	// Grant holds the terms. Serve chooses its id.
	Grant *pb.Grant
	// Stdio serves on this process's standard streams instead of HTTP.
	Stdio bool
	// Host is an address, or unix:PATH for a socket.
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
	// Server is how a client reaches the frontend over HTTP.
	Server clients.Server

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
	// Serving goes on without them: a command that misses one says how to record it.
	_ = RecordToolchains(ctx, lease.conn)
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
