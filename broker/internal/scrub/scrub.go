// Package scrub makes a command's output fit to hand on: plain lines, without the secrets that can be told by their form.
package scrub

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	bufferBytes = 64 << 10
	// linePatience is how long the start of a line waits for its end.
	linePatience = 500 * time.Millisecond
)

// escapes matches a terminal's control sequences: CSI, then OSC and its kin, then the short ones.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?`)
})

// Copy reads a pipe to its end and delivers its text, in whole lines where it can, so that no secret is cut in two.
func Copy(pipe *os.File, deliver func(text []byte)) {
	var cleaner cleaner
	buffer, held := make([]byte, bufferBytes), 0
	_ = pipe.SetReadDeadline(time.Time{})
	for {
		count, err := pipe.Read(buffer[held:])
		filled := held + count
		isIdle := errors.Is(err, os.ErrDeadlineExceeded)
		ready := bytes.LastIndexAny(buffer[:filled], "\r\n") + 1
		switch {
		case isIdle:
			ready = wholeCharacters(buffer[:filled])
		case err != nil:
			ready = filled
		case ready == 0 && filled == len(buffer):
			if ready = bytes.LastIndexAny(buffer, " \t,;") + 1; ready == 0 {
				ready = wholeCharacters(buffer)
			}
		}
		if text := cleaner.clean(buffer[:ready]); len(text) > 0 {
			deliver(text)
		}
		if err != nil && !isIdle {
			return
		}
		var deadline time.Time
		if held = copy(buffer, buffer[ready:filled]); held > 0 && !isIdle {
			deadline = time.Now().Add(linePatience)
		}
		_ = pipe.SetReadDeadline(deadline)
	}
}

// wholeCharacters returns the length of text without an unfinished character at its end.
func wholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}

// cleaner carries what one stretch of a stream leaves to the next.
type cleaner struct {
	afterReturn  bool
	inPrivateKey bool
}

func (c *cleaner) clean(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	endsInReturn := text[len(text)-1] == '\r'
	if c.afterReturn {
		text = bytes.TrimPrefix(text, []byte("\n"))
	}
	c.afterReturn = endsInReturn
	if bytes.IndexByte(text, '\x1b') >= 0 {
		text = escapes().ReplaceAllLiteral(text, nil)
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return redactTokens(c.redactPrivateKeys(text))
}
