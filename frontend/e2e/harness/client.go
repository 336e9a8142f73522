package harness

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// Args are a tool's arguments, or any other JSON object.
type Args = map[string]any

// Client is an MCP client that is safe for concurrent use. From other
// goroutines than the test's, use Try, which never stops the test.
type Client struct {
	// Process is the server, unless the client came from Dial.
	Process *Process
	// URL and Header are those of each request over HTTP. Header holds the token and, after Initialize, the session.
	URL    string
	Header http.Header
	// Web sends the requests over HTTP.
	Web *http.Client
	// Unchecked turns off the checks of each result, for other servers than ours.
	Unchecked bool

	t       T
	wire    wire
	lastID  atomic.Int64
	schemas schemas
}

// wire is a transport.
type wire interface {
	// send delivers a message. If call is not nil, it hands it the notifications and the reply, in the background.
	send(message []byte, call *Pending) error
}

// Initialize performs the handshake, which our server does not insist on.
func (c *Client) Initialize() *Client {
	c.t.Helper()
	reply := c.Request("initialize", Args{"protocolVersion": "2025-11-25", "capabilities": Args{}, "clientInfo": Args{"name": "harness", "version": "1"}})
	if !reply.Get("result").Exists() {
		c.t.Fatalf("initialize: %s", reply.Raw)
	}
	c.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

// Call calls a tool that must succeed.
func (c *Client) Call(tool string, args Args) Result {
	c.t.Helper()
	result := c.Try(tool, args)
	if result.IsError {
		c.t.Fatalf("%s %.300s failed: %s", tool, encode(args), result.Text)
	}
	return result
}

// Fail calls a tool that must answer with an error whose text holds each of the phrases.
func (c *Client) Fail(tool string, args Args, phrases ...string) Result {
	c.t.Helper()
	result := c.Try(tool, args)
	if !result.Reply.Get("result.isError").Bool() {
		c.t.Fatalf("%s %.300s should be refused, but gave: %.2000s", tool, encode(args), result.Text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Text, phrase) {
			c.t.Errorf("%s %.300s: the error lacks %q: %s", tool, encode(args), phrase, result.Text)
		}
	}
	return result
}

// Try calls a tool that may succeed or fail.
func (c *Client) Try(tool string, args Args) Result {
	c.t.Helper()
	return c.begin(tool, args, false).Wait()
}

// Begin starts a call that asks for progress notifications, and returns at once.
func (c *Client) Begin(tool string, args Args) *Pending { return c.begin(tool, args, true) }

func (c *Client) begin(tool string, args Args, wantsProgress bool) *Pending {
	id := c.newID()
	params := Args{"name": tool}
	if args != nil {
		params["arguments"] = args
	}
	if wantsProgress {
		params["_meta"] = Args{"progressToken": id}
	}
	return c.BeginRaw(encode(Args{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}))
}

// newID stays clear of the small ids that tests write into raw messages.
func (c *Client) newID() json.Number {
	return json.Number(strconv.FormatInt(1_000_000+c.lastID.Add(1), 10))
}

// Request sends any request and returns the whole reply.
func (c *Client) Request(method string, params Args) gjson.Result {
	c.t.Helper()
	request := Args{"jsonrpc": "2.0", "id": c.newID(), "method": method}
	if params != nil {
		request["params"] = params
	}
	return c.Raw(encode(request))
}

// Raw sends a message as it is and returns the reply with its id, which is null if none can be read.
func (c *Client) Raw(message string) gjson.Result {
	c.t.Helper()
	return c.BeginRaw(message).Wait().Reply
}

// Send sends a message as it is and expects no reply.
func (c *Client) Send(message string) {
	c.t.Helper()
	must(c.t, c.wire.send([]byte(message), nil))
}

// Tools returns the listed tools by name.
func (c *Client) Tools() map[string]gjson.Result {
	c.t.Helper()
	tools := map[string]gjson.Result{}
	for _, tool := range c.Request("tools/list", nil).Get("result.tools").Array() {
		tools[tool.Get("name").Str] = tool
	}
	return tools
}

// Pending is a request under way.
type Pending struct {
	client   *Client
	id, tool string
	ctx      context.Context
	abandon  context.CancelFunc
	sentAt   time.Time

	once    sync.Once
	done    chan struct{}
	reply   string
	elapsed time.Duration

	mutex    sync.Mutex
	progress []string
}

// BeginRaw is Raw without the wait. To get progress, make the progressToken equal the id.
func (c *Client) BeginRaw(message string) *Pending {
	p := &Pending{client: c, id: "null", done: make(chan struct{})}
	if id := gjson.Get(message, "id"); id.Exists() && gjson.Valid(message) {
		p.id = id.Raw
	}
	if gjson.Get(message, "method").Str == "tools/call" {
		p.tool = gjson.Get(message, "params.name").Str
	}
	p.ctx, p.abandon = context.WithTimeout(context.Background(), Patience)
	content := []byte(message)
	p.sentAt = time.Now()
	if err := c.wire.send(content, p); err != nil {
		p.fail(err)
	}
	return p
}

func (p *Pending) finish(reply string, at time.Time) {
	p.once.Do(func() {
		p.reply, p.elapsed = reply, at.Sub(p.sentAt)
		close(p.done)
	})
}

// fail stands in for the reply that never came.
func (p *Pending) fail(cause error) {
	p.finish(encode(Args{"error": Args{"message": "no reply: " + cause.Error()}}), time.Now())
}

func (p *Pending) notify(notification string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.progress = append(p.progress, gjson.Get(notification, "params.message").Str)
}

// Progress returns the messages of the progress notifications so far.
func (p *Pending) Progress() []string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return append([]string(nil), p.progress...)
}

// Done reports whether the reply has come.
func (p *Pending) Done() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Cancel sends notifications/cancelled. Over stdio no reply follows, so do not Wait; the audit log shows the call's end.
func (p *Pending) Cancel() {
	p.client.t.Helper()
	p.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + p.id + `}}`)
}

// Abandon stops waiting for the reply. Over HTTP it closes the connection.
func (p *Pending) Abandon() { p.abandon() }

// Wait returns the checked result.
func (p *Pending) Wait() Result {
	p.client.t.Helper()
	defer p.abandon()
	select {
	case <-p.done:
	case <-p.ctx.Done():
		p.fail(p.ctx.Err())
	}
	result := newResult(p.reply, p.elapsed)
	if p.tool != "" && !p.client.Unchecked {
		p.client.check(p.tool, result)
	}
	return result
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
