package transport

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"devrunner/frontend/internal/bridge"
	"devrunner/proto/endpoint"
)

// maxBodyBytes is far above what a call may hold, so that an oversized call can still be answered by its id.
const maxBodyBytes = 64 << 20

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (w *web) servePost(out http.ResponseWriter, r *http.Request) {
	message := new(bridge.Message)
	buffer := readBuffers.Get().(*[32 << 10]byte)
	_, err := io.CopyBuffer(message, http.MaxBytesReader(out, r.Body, maxBodyBytes), buffer[:])
	readBuffers.Put(buffer)
	if err != nil {
		http.Error(out, "The request is too large or too slow: a call's arguments may take 8 MiB.", http.StatusRequestEntityTooLarge)
		return
	}
	reply := &reply{out: out, status: http.StatusOK, canStream: strings.Contains(r.Header.Get("Accept"), "text/event-stream")}
	exchange, rejection := w.bridge.Begin(r.Context(), message, bridge.Caller{
		Scope:     r.Header.Get(server.HeaderKeySessionID),
		Confirmed: strings.EqualFold(r.Header.Get(endpoint.ConfirmKey), "true"),
		Notify:    reply.notify,
	})
	switch {
	case rejection != nil:
		out.Header().Set("Content-Type", "application/json")
		reply.status = http.StatusBadRequest
		reply.send(rejection)
		return
	case exchange == nil:
		out.WriteHeader(http.StatusAccepted)
		return
	}
	defer exchange.End()

	// A session id only keeps one client's cancellations from another's calls. Nothing is stored under it.
	if message.Method() == string(mcp.MethodInitialize) {
		out.Header().Set(server.HeaderKeySessionID, rand.Text())
	}
	inner := r.WithContext(exchange.Context)
	inner.Header.Del(server.HeaderKeySessionID)
	inner.Body, inner.ContentLength = io.NopCloser(bytes.NewReader(message.Envelope())), int64(len(message.Envelope()))
	if message.Method() != string(mcp.MethodToolsCall) {
		w.protocol.ServeHTTP(out, inner)
		return
	}
	w.protocol.ServeHTTP(reply, inner)
	if reply.held.Len() > 0 {
		exchange.Complete(reply.held.Bytes(), reply.send)
	} else if !reply.isStream {
		out.WriteHeader(http.StatusAccepted)
	}
}

// reply holds back mcp-go's answer to a call until the exchange has completed it.
// It becomes an event stream at the first notification.
type reply struct {
	out                 http.ResponseWriter
	canStream, isStream bool
	status              int
	held                bytes.Buffer
}

func (r *reply) Header() http.Header            { return r.out.Header() }
func (r *reply) WriteHeader(status int)         { r.status = status }
func (r *reply) Write(body []byte) (int, error) { return r.held.Write(body) }

func (r *reply) notify(line []byte) {
	if !r.canStream {
		return
	}
	if !r.isStream {
		r.isStream = true
		r.out.Header().Set("Content-Type", "text/event-stream")
		r.out.Header().Set("Cache-Control", "no-cache")
		r.out.Header().Set("X-Accel-Buffering", "no")
	}
	r.send(line)
}

// send has no error to handle: a client that has gone cancels the call.
func (r *reply) send(line []byte) {
	if !r.isStream {
		r.out.Header().Set("Content-Length", strconv.Itoa(len(line)))
		r.out.WriteHeader(r.status)
		_, _ = r.out.Write(line)
		return
	}
	for _, part := range [][]byte{[]byte("event: message\ndata: "), line, []byte("\n")} {
		_, _ = r.out.Write(part)
	}
	_ = http.NewResponseController(r.out).Flush()
}
