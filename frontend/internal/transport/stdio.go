// Package transport carries MCP messages between clients and the bridge, over stdio or Streamable HTTP.
package transport

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"devrunner/frontend/internal/bridge"
)

// Stdio serves one message a line until input ends, then finishes the calls under way.
//
// mcp-go's own loop has no limit on a line, stops reading cancellations once
// its few workers are busy, and refuses an id that is in use, as it is when a
// tunnel serves several chats through one process.
func Stdio(ctx context.Context, b *bridge.Bridge, input io.Reader, output io.Writer) error {
	s := &stdio{bridge: b, output: output}
	defer s.calls.Wait()
	lines := bufio.NewReaderSize(input, 64<<10)
	for {
		message, err := readMessage(lines)
		if !message.IsBlank() {
			s.receive(ctx, message)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

type stdio struct {
	bridge *bridge.Bridge
	calls  sync.WaitGroup

	mutex  sync.Mutex
	output io.Writer
}

func readMessage(lines *bufio.Reader) (*bridge.Message, error) {
	message := new(bridge.Message)
	for {
		chunk, err := lines.ReadSlice('\n')
		_, _ = message.Write(chunk)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return message, err
		}
	}
}

func (s *stdio) receive(ctx context.Context, message *bridge.Message) {
	exchange, rejection := s.bridge.Begin(ctx, message, bridge.Caller{Scope: "stdio", Notify: s.send})
	switch {
	case rejection != nil:
		s.send(rejection)
	case exchange == nil:
	case message.Method() == string(mcp.MethodToolsCall) && !exchange.IsOverload():
		s.calls.Go(func() { s.answer(exchange, message) })
	default:
		s.answer(exchange, message)
	}
}

func (s *stdio) answer(exchange *bridge.Exchange, message *bridge.Message) {
	defer exchange.End()
	response := s.bridge.Server.HandleMessage(exchange.Context, message.Envelope())
	if response == nil || exchange.WasCancelled() {
		return
	}
	if reply, err := json.Marshal(response); err == nil {
		exchange.Complete(reply, s.send)
	}
}

// send has no error to handle: writing to a closed stdout ends the process.
func (s *stdio) send(line []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, _ = s.output.Write(line)
}
