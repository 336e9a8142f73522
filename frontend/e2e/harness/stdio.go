package harness

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// Stdio starts devrunner-mcp with the registry's tools, and performs the handshake.
func (h *Host) Stdio(flags ...string) *Client {
	h.t.Helper()
	return h.StdioCommand(h.Command("devrunner-mcp", flags...)).Initialize()
}

// StdioCommand starts any MCP server, such as `devrunner serve --stdio`, with no
// handshake. A line on its stdout that is no protocol message fails the test.
func (h *Host) StdioCommand(command *exec.Cmd) *Client {
	h.t.Helper()
	theirInput, input, err := os.Pipe()
	must(h.t, err)
	output, theirOutput, err := os.Pipe()
	must(h.t, err)
	command.Stdin, command.Stdout = theirInput, theirOutput
	pipes := &stdioWire{t: h.t, input: input, waiting: map[string][]*Pending{}}
	client := &Client{t: h.t, wire: pipes, Process: h.Start(command)}
	must(h.t, errors.Join(theirInput.Close(), theirOutput.Close()))

	var reading sync.WaitGroup
	reading.Go(func() { pipes.read(output) })
	h.t.Cleanup(func() {
		_, _ = input.Close(), output.Close()
		reading.Wait()
	})
	return client
}

// Close ends the input of a server on stdio, and waits for it to exit.
func (c *Client) Close() Output {
	c.t.Helper()
	_ = c.wire.(*stdioWire).input.Close()
	return c.Process.Wait()
}

var errServerGone = errors.New("the server closed its output")

type stdioWire struct {
	t       T
	writing sync.Mutex
	input   *os.File

	mutex sync.Mutex
	// waiting is nil once the output has ended.
	waiting map[string][]*Pending
}

func (w *stdioWire) send(message []byte, call *Pending) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	if call != nil && !w.await(call) {
		return errServerGone
	}
	_, err := w.input.Write(append(message, '\n'))
	return err
}

func (w *stdioWire) await(call *Pending) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.waiting != nil {
		w.waiting[call.id] = append(w.waiting[call.id], call)
	}
	return w.waiting != nil
}

func (w *stdioWire) read(output *os.File) {
	lines := bufio.NewReaderSize(output, 1<<20)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		w.dispatch(line, time.Now())
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, calls := range w.waiting {
		for _, call := range calls {
			call.fail(errServerGone)
		}
	}
	w.waiting = nil
}

func (w *stdioWire) dispatch(line string, at time.Time) {
	message := gjson.Parse(line)
	if message.IsArray() {
		message = gjson.Parse(`{"jsonrpc":"2.0","id":null}`)
	}
	if !gjson.Valid(line) || message.Get("jsonrpc").Str != "2.0" {
		w.t.Errorf("stdout has a line that is no protocol message: %.500q", line)
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	id := message.Get("id").Raw
	if id == "" {
		for _, call := range w.waiting[message.Get("params.progressToken").Raw] {
			call.notify(line)
		}
	} else if calls := w.waiting[id]; len(calls) > 0 {
		calls[0].finish(line, at)
		if w.waiting[id] = calls[1:]; len(calls) == 1 {
			delete(w.waiting, id)
		}
	}
}
