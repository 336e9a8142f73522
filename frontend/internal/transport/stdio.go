// Package transport carries MCP messages between clients and the bridge, over stdio or Streamable HTTP.
package transport

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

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
	caller := bridge.Caller{Scope: "stdio", Notify: s.send}
	var rejection []byte
	if message.IsBatch() {
		var batch *bridge.Batch
		if batch, rejection = s.bridge.BeginBatch(ctx, message, caller); batch != nil {
			s.answer(batch.Answer, batch.MayWait())
		}
	} else {
		var exchange *bridge.Exchange
		if exchange, rejection = s.bridge.Begin(ctx, message, caller); exchange != nil {
			s.answer(exchange.Answer, exchange.MayWait())
		}
	}
	if rejection != nil {
		s.send(rejection)
	}
}

func (s *stdio) answer(answer func(send func([]byte)), mayWait bool) {
	if mayWait {
		s.calls.Go(func() { answer(s.send) })
	} else {
		answer(s.send)
	}
}

// send has no error to handle: writing to a closed stdout ends the process.
func (s *stdio) send(line []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	_, _ = s.output.Write(line)
}
