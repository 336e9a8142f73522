package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"

	"devrunner/frontend/internal/bridge"
	"devrunner/frontend/internal/restart"
	"devrunner/frontend/internal/transport"
	"devrunner/proto/endpoint"
)

// webOptions are the flags of the HTTP transport.
type webOptions struct {
	address         string
	isInherited     bool
	tokenFile       string
	noAuth          bool
	hosts           []string
	tlsCert, tlsKey string
	exitWithStdin   bool
}

func (w *webOptions) define() {
	flag.StringVar(&w.address, "http", "", "serve HTTP at this `address`: HOST:PORT or unix:PATH")
	flag.BoolVar(&w.isInherited, restart.ListenerFlag, false, "serve HTTP on descriptor 3")
	flag.StringVar(&w.tokenFile, "token-file", "", "the `file` that holds the token, made if missing (default: in the state folder)")
	flag.BoolVar(&w.noAuth, "no-auth", false, "ask for no token (loopback only)")
	flag.Func("allow-host", "a further `host` to accept, such as a reverse proxy's; may be repeated", func(host string) error {
		w.hosts = append(w.hosts, host)
		return nil
	})
	flag.StringVar(&w.tlsCert, "tls-cert", "", "serve HTTPS with this certificate `file`")
	flag.StringVar(&w.tlsKey, "tls-key", "", "the certificate's key `file`")
	flag.BoolVar(&w.exitWithStdin, "exit-with-stdin", false, "stop serving HTTP when standard input ends")
}

func (w *webOptions) isWanted() bool { return w.address != "" || w.isInherited }

// open does all that confinement will forbid, and returns the function that then serves.
func (w *webOptions) open(paths endpoint.Paths) (serve func(*bridge.Bridge) error, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := w.listen(ctx)
	if err != nil {
		stop()
		return nil, err
	}
	token, needs := "", "no token"
	if !w.noAuth {
		file := cmp.Or(w.tokenFile, paths.HTTPToken())
		token, err = endpoint.Secret(file)
		needs = "the token in " + file
	}
	access := transport.NewAccess(token, w.hosts)
	return func(b *bridge.Bridge) error {
		defer stop()
		if w.exitWithStdin {
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				stop()
			}()
		}
		// Whoever passed a listener has announced it.
		if !w.isInherited {
			fmt.Fprintf(os.Stderr, "devrunner-mcp: serving %s with %s\n", w.describe(listener.Addr()), needs)
		}
		return transport.HTTP(ctx, b, listener, access)
	}, err
}

func (w *webOptions) describe(address net.Addr) string {
	scheme := "http"
	if w.tlsCert != "" {
		scheme = "https"
	}
	if address.Network() == "unix" {
		return fmt.Sprintf("%s://localhost/mcp on %s", scheme, address)
	}
	return fmt.Sprintf("%s://%s/mcp", scheme, address)
}

func (w *webOptions) listen(ctx context.Context) (listener net.Listener, err error) {
	if !w.isInherited {
		listener, err = endpoint.Listen(ctx, w.address, w.noAuth)
	} else {
		inherited := os.NewFile(restart.ListenerFD, "listener")
		listener, err = net.FileListener(inherited)
		_ = inherited.Close()
	}
	switch {
	case err != nil:
		return nil, err
	case w.noAuth && !endpoint.IsLocal(listener.Addr()):
		return nil, endpoint.ErrNeedsToken
	case w.tlsCert == "" && w.tlsKey == "":
		return listener, nil
	}
	certificate, err := tls.LoadX509KeyPair(w.tlsCert, w.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key cannot be used: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}), nil
}
