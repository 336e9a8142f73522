package transport

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/net/netutil"

	"devrunner/frontend/internal/bridge"
	"devrunner/proto/endpoint"
)

const (
	maxConnections = 1024
	stopGrace      = 3 * time.Second
	healthPatience = 2 * time.Second
)

type web struct {
	bridge    *bridge.Bridge
	access    Access
	protocol  http.Handler
	startedAt time.Time
}

// HTTP serves Streamable HTTP at /mcp, and /health, until ctx ends.
func HTTP(ctx context.Context, b *bridge.Bridge, listener net.Listener, access Access) error {
	w := &web{bridge: b, access: access, startedAt: time.Now()}
	w.protocol = server.NewStreamableHTTPServer(b.Server,
		server.WithStateLess(true),
		server.WithDisableStreaming(true),
		// Access checks Host on every kind of listener, and Origin too.
		server.WithDisableLocalhostProtection(true),
	)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", w.serveHealth)
	for _, path := range []string{"/mcp", "/mcp/{$}", "/mcp/{token}"} {
		routes.HandleFunc(path, w.serveMCP)
	}
	site := &http.Server{
		Handler:           w.refuseForeign(routes),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      time.Minute + 2*endpoint.CallDeadline,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- site.Serve(netutil.LimitListener(listener, maxConnections)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if err := site.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

func (w *web) refuseForeign(next http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if cause := w.access.foreignCause(r); cause != "" {
			http.Error(out, cause, http.StatusForbidden)
			return
		}
		next.ServeHTTP(out, r)
	})
}

func (w *web) serveMCP(out http.ResponseWriter, r *http.Request) {
	switch {
	case !w.access.admits(r):
		out.Header().Set("WWW-Authenticate", `Bearer realm="devrunner"`)
		http.Error(out, "This needs the token that `devrunner serve` prints, as `Authorization: Bearer TOKEN` or at /mcp/TOKEN.", http.StatusUnauthorized)
	case r.Method == http.MethodPost:
		w.servePost(out, r)
	default:
		// There is no session to listen to or to end.
		out.Header().Set("Allow", http.MethodPost)
		http.Error(out, "Use POST.", http.StatusMethodNotAllowed)
	}
}

func (w *web) serveHealth(out http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthPatience)
	defer cancel()
	grant, err := w.bridge.Grant(ctx)
	health := map[string]any{
		"status": "ok", "service": w.bridge.Name(), "version": endpoint.Version, "workspace": nil,
		"readonly": grant.GetReadOnly(), "uptime_seconds": int(time.Since(w.startedAt).Seconds()),
	}
	if grant.GetFolder() != "" && (isLocal(r) || w.access.hasToken(r)) {
		health["workspace"] = grant.GetFolder()
	}
	out.Header().Set("Content-Type", "application/json")
	out.Header().Set("Cache-Control", "no-store")
	if err != nil {
		health["status"] = "broker unavailable"
		out.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(out).Encode(health)
}
