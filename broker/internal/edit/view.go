package edit

import (
	"bytes"
	"sort"

	"devrunner/broker/internal/text"
)

var (
	lf   = []byte("\n")
	crlf = []byte("\r\n")
)

// view is a file as a caller's text is matched against it: UTF-8, with no
// byte-order mark and, unless the caller spells out carriage returns, LF for CRLF.
type view struct {
	text     []byte
	encoding text.Encoding
	// decoded is text with its carriage returns.
	decoded []byte
	// dropped lists each offset in text before which a carriage return was left out.
	dropped []int
}

func newView(content []byte, encoding text.Encoding, keepReturns bool) (view, error) {
	decoded, err := encoding.Decode(content[len(encoding.Mark):])
	v := view{text: decoded, decoded: decoded, encoding: encoding}
	if err != nil || keepReturns || !bytes.Contains(decoded, crlf) {
		return v, err
	}
	v.text = make([]byte, 0, len(decoded))
	for {
		line, rest, found := bytes.Cut(decoded, crlf)
		v.text = append(v.text, line...)
		if !found {
			return v, nil
		}
		v.dropped = append(v.dropped, len(v.text))
		v.text, decoded = append(v.text, '\n'), rest
	}
}

// decodedOffset maps an offset in text to one in decoded. At a line end it stays before the carriage return.
func (v view) decodedOffset(offset int) int { return offset + sort.SearchInts(v.dropped, offset) }

// lineEndAt returns the ending of the line at an offset in text, or of the line before it if it has none.
func (v view) lineEndAt(offset int) []byte {
	if len(v.dropped) == 0 {
		return lf
	}
	end := offset + bytes.IndexByte(v.text[offset:], '\n')
	if end < offset {
		end = bytes.LastIndexByte(v.text, '\n')
	}
	if _, isCRLF := sort.Find(len(v.dropped), func(i int) int { return end - v.dropped[i] }); isCRLF {
		return crlf
	}
	return lf
}

// withLineEnds gives the replacement of text[start:end] the endings of the lines
// that it replaces, in order, and then that of the line on which it ends.
func (v view) withLineEnds(replacement []byte, start, end int) []byte {
	if len(v.dropped) == 0 {
		return replacement
	}
	var converted []byte
	lineEnd := v.lineEndAt(start)
	for line := range bytes.Lines(replacement) {
		body, ended := bytes.CutSuffix(line, lf)
		if !ended || bytes.HasSuffix(line, crlf) {
			converted = append(converted, line...)
		} else {
			converted = append(append(converted, body...), lineEnd...)
		}
		if next := bytes.IndexByte(v.text[start:end], '\n'); next >= 0 && start+next+1 < end {
			start += next + 1
			lineEnd = v.lineEndAt(start)
		} else {
			start = end
		}
	}
	return converted
}

// splice replaces decoded[start:end].
type splice struct {
	start, end int
	with       []byte
}

// apply returns the file's bytes with the splices made, which are in order.
// The bytes between them are copied, never decoded and encoded again.
func (v view) apply(content []byte, splices []splice) ([]byte, error) {
	edited := append(make([]byte, 0, len(content)), v.encoding.Mark...)
	stored := storedText{rest: content[len(v.encoding.Mark):], encoding: v.encoding}
	position := 0
	for _, change := range splices {
		encoded, err := v.encoding.Encode(string(change.with))
		if err != nil {
			return nil, err
		}
		edited = append(append(edited, stored.take(change.start-position)...), encoded...)
		stored.take(change.end - change.start)
		position = change.end
	}
	return append(edited, stored.rest...), nil
}

// storedText hands out a file's bytes by the length that they decode to.
type storedText struct {
	rest     []byte
	encoding text.Encoding
}

func (s *storedText) take(decodedLength int) []byte {
	length := decodedLength
	if !s.encoding.IsUTF8() {
		// A decoder stops where its output is full.
		_, length, _ = s.encoding.NewDecoder().Transform(make([]byte, decodedLength), s.rest, true)
	}
	taken := s.rest[:length]
	s.rest = s.rest[length:]
	return taken
}
