package harness

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	sessionHeader   = "Mcp-Session-Id"
)

// HTTP starts devrunner-mcp with the registry's tools on a free loopback port, and performs the handshake.
func (h *Host) HTTP(flags ...string) *Client {
	h.t.Helper()
	return h.HTTPCommand(h.Command("devrunner-mcp", append([]string{"--http", anyLoopbackPort}, flags...)...)).Initialize()
}

// HTTPCommand starts a server that prints its URL and takes the token at Paths.HTTPToken, with no handshake.
func (h *Host) HTTPCommand(command *exec.Cmd) *Client {
	h.t.Helper()
	process := h.Start(command)
	client := h.Dial(process.WaitFor(`(https?://\S+?/mcp)\s`)[1], h.Secret(h.Paths.HTTPToken()))
	client.Process = process
	return client
}

// Dial returns a client of a running server, with no handshake. The token may be empty.
func (h *Host) Dial(url, token string) *Client {
	client := &Client{t: h.t, URL: url, Web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}, Header: http.Header{
		"Content-Type": {"application/json"},
		"Accept":       {"application/json, text/event-stream"},
	}}
	if token != "" {
		client.Header.Set("Authorization", "Bearer "+token)
	}
	client.wire = httpWire{client}
	h.t.Cleanup(func() { client.Web.CloseIdleConnections() })
	return client
}

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Fetch sends any request to the client's server, with the client's headers, Host among them. The path replaces /mcp.
func (c *Client) Fetch(method, path, body string) Response {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	origin, _, _ := strings.Cut(c.URL, "/mcp")
	response, err := c.do(ctx, method, origin+path, []byte(body))
	must(c.t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	must(c.t, err)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(content)}
}

func (c *Client) do(ctx context.Context, method, url string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.Header.Clone()
	if host := c.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return c.Web.Do(request)
}

type httpWire struct{ *Client }

func (w httpWire) send(message []byte, call *Pending) error {
	if call == nil {
		response, err := w.do(context.Background(), http.MethodPost, w.URL, message)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	go func() {
		if err := w.exchange(message, call); err != nil {
			call.fail(err)
		}
	}()
	return nil
}

func (w httpWire) exchange(message []byte, call *Pending) error {
	response, err := w.do(call.ctx, http.MethodPost, w.URL, message)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if session := response.Header.Get(sessionHeader); session != "" && session != w.Header.Get(sessionHeader) {
		w.Header.Set(sessionHeader, session)
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return readEvents(response.Body, call)
	}
	body := bytes.NewBuffer(make([]byte, 0, max(0, response.ContentLength)+bytes.MinRead))
	if _, err := body.ReadFrom(response.Body); err != nil {
		return err
	}
	at := time.Now()
	if !gjson.ValidBytes(body.Bytes()) {
		return fmt.Errorf("HTTP %d: %.500s", response.StatusCode, body)
	}
	call.finish(body.String(), at)
	return nil
}

func readEvents(body io.Reader, call *Pending) error {
	lines := bufio.NewReader(body)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return err
		}
		at := time.Now()
		if data, isData := strings.CutPrefix(line, "data: "); isData && gjson.Get(data, "id").Exists() {
			call.finish(data, at)
		} else if isData {
			call.notify(data)
		}
	}
}
