package text

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

const (
	// WindowBytes is the most text that a Window holds.
	WindowBytes = 1 << 20
	// stepBytes is how much is read at once: little enough to stay in the processor's cache.
	stepBytes = 256 << 10
)

// Window slides over a file of any size, and shows it as UTF-8 without its
// byte-order mark. A last line that has no line end is given one.
type Window struct {
	Text []byte
	// AtEnd reports that nothing follows Text.
	AtEnd bool
	// Stored is the whole file as it is stored, if the window has that at hand.
	Stored []byte

	buffer [WindowBytes + 1]byte
	source io.Reader
}

var windows = sync.Pool{New: func() any { return new(Window) }}

// NewWindow returns a window that can show one file after another.
func NewWindow() *Window { return windows.Get().(*Window) }

// Release ends the use of the window and its text.
func (w *Window) Release() {
	w.source = nil
	windows.Put(w)
}

// Open moves to the start of a file, unless it is binary. requested is as for Choose.
func (w *Window) Open(content io.Reader, requested string) (isText bool, err error) {
	w.Text, w.Stored, w.source = w.buffer[:0], nil, content
	if err := w.read(); err != nil {
		return false, err
	}
	encoding, err := Choose(w.Text, requested)
	if err != nil || encoding.IsBinary(w.Text) {
		return false, err
	}
	body := w.Text[len(encoding.Mark):]
	if !encoding.IsUTF8() {
		w.source, w.AtEnd = encoding.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(body)), content)), false
		return true, w.Slide(len(w.Text))
	}
	if w.AtEnd {
		w.Stored = w.Text
	}
	w.Text = body
	w.endLastLine()
	return true, nil
}

// Slide drops the first bytes of Text and adds what follows, as far as there is room.
func (w *Window) Slide(drop int) error {
	if w.AtEnd {
		w.Text = w.Text[drop:]
		return nil
	}
	w.Text = append(w.buffer[:0], w.Text[drop:]...)
	err := w.read()
	w.endLastLine()
	return err
}

func (w *Window) read() error {
	count, err := io.ReadFull(w.source, w.buffer[len(w.Text):min(len(w.Text)+stepBytes, WindowBytes)])
	w.Text = w.Text[:len(w.Text)+count]
	if w.AtEnd = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); w.AtEnd {
		return nil
	}
	return err
}

func (w *Window) endLastLine() {
	if w.AtEnd && len(w.Text) > 0 && w.Text[len(w.Text)-1] != '\n' {
		w.Text = append(w.Text, '\n')
	}
}
