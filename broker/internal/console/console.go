// Package console serves the owner's page on a loopback port. It is a client
// of the broker's admin services, and holds no logic that the commands lack.
package console

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"devrunner/proto/endpoint"
)

//go:embed page/*.html page/*.css page/*.js page/*.svg
var embedded embed.FS

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// Console is one run of the page's server.
type Console struct {
	listener net.Listener
	// host is the only Host that is answered.
	host string
	// prefix is a random first path element, without which not even the page's files are served.
	prefix   string
	sessions sessions
	bridge   bridge
	serving  serving
}

// Listen binds a loopback port; 0 picks a free one. conn carries the owner's credential.
func Listen(paths endpoint.Paths, conn *grpc.ClientConn, port uint16) (*Console, error) {
	listener, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d is already in use; leave --port out for any free one", port)
	}
	if err != nil {
		return nil, err
	}
	return &Console{
		listener: listener,
		// A browser leaves the default port out of Host and Origin.
		host:    strings.TrimSuffix(listener.Addr().String(), ":80"),
		prefix:  "/" + strings.ToLower(rand.Text()),
		bridge:  bridge{paths: paths, conn: conn},
		serving: serving{paths: paths},
	}, nil
}

// NewLink returns a URL that signs one browser tab in.
func (c *Console) NewLink() string { return c.link(c.sessions.issue(false)) }

// The secret is in the fragment, which a browser sends to no server.
func (c *Console) link(secret string) string {
	return "http://" + c.host + c.prefix + "/#secret=" + secret
}

// Run answers the page until ctx ends, and then stops whatever the page was serving.
func (c *Console) Run(ctx context.Context) error {
	page, err := fs.Sub(embedded, "page")
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(page))
	routes.HandleFunc("POST /session", c.sessions.open)
	routes.HandleFunc("POST /api/{method}", c.answer)
	server := &http.Server{Handler: c.guard(http.StripPrefix(c.prefix, routes)), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	defer c.serving.stop()
	if err := server.Serve(c.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// guard turns away other sites, and names that were rebound to this address.
func (c *Console) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		origin := r.Header.Get("Origin")
		isOwnOrigin := origin == "http://"+c.host || origin == "" && r.Method == http.MethodGet
		switch {
		case r.Host != c.host || !isOwnOrigin:
			http.Error(w, "The console answers only its own page.", http.StatusForbidden)
		case !strings.HasPrefix(r.URL.Path, c.prefix+"/"):
			http.Error(w, "Open the link that `devrunner console` printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
