package paging

import (
	"bytes"
	"unicode/utf8"
)

// Tail is the end of a file.
type Tail struct {
	Text
	Lines int
	// Truncated reports that the lines asked for did not fit in a page.
	Truncated bool
}

// ReadTail returns the last lines of a text file, reading no more than its last pages.
func ReadTail(source Source, lines int, requestedEncoding string) (Tail, error) {
	encoding, err := source.encoding(requestedEncoding)
	if err != nil {
		return Tail{}, err
	}
	// Twice a page fills one in UTF-16 too, and an even offset keeps its code units whole.
	const windowBytes = 2*PageBytes + 8
	offset := max(int64(len(encoding.Mark)), (source.Size-windowBytes)&^1)
	stored, err := source.slice(offset, source.Size)
	if err != nil {
		return Tail{}, err
	}
	window, err := encoding.Decode(stored)
	if err != nil {
		return Tail{}, err
	}
	tail := Tail{}
	start := len(window)
	for start > 0 && tail.Lines < lines && !tail.Truncated {
		previous := bytes.LastIndexByte(window[:start-1], '\n') + 1
		if tail.Truncated = len(window)-previous > PageBytes; !tail.Truncated {
			start, tail.Lines = previous, tail.Lines+1
		}
	}
	if tail.Truncated && tail.Lines == 0 {
		for start, tail.Lines = len(window)-PageBytes, 1; start < len(window) && !utf8.RuneStart(window[start]); {
			start++
		}
	}
	tail.Text = newText(window[start:], encoding)
	return tail, nil
}
