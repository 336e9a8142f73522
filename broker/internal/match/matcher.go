package match

import (
	"bytes"
	"context"
	"iter"
)

// Matcher applies a pattern for one goroutine.
type Matcher struct {
	*Pattern
	dfa *dfa
	// found holds where each probe next finds its literal.
	found []int
	// inPieces is the state within a line that comes in pieces.
	inPieces state
}

// NewMatcher returns a matcher with working memory of its own.
func (p *Pattern) NewMatcher() *Matcher {
	return &Matcher{Pattern: p, dfa: newDFA(p.program), found: make([]int, len(p.probes))}
}

// Lines yields the start of each matching line, and the start of the next. text
// is whole lines, each with its line end. The caller checks ctx for whether it saw all.
func (m *Matcher) Lines(ctx context.Context, text []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := range m.found {
			m.found[i] = -1
		}
		for from := 0; from < len(text) && ctx.Err() == nil; {
			at := m.nextCandidate(ctx, text, from)
			if at == len(text) {
				return
			}
			start := from + bytes.LastIndexByte(text[from:at], '\n') + 1
			from = at + bytes.IndexByte(text[at:], '\n') + 1
			if len(m.probes) > 0 {
				if reached, _ := m.dfa.run(ctx, lineStart, text[start:from]); reached != matched {
					continue
				}
			}
			if !yield(start, from) {
				return
			}
		}
	}
}

// nextCandidate returns an offset in the next line that may match, or len(text).
func (m *Matcher) nextCandidate(ctx context.Context, text []byte, from int) int {
	if len(m.probes) == 0 {
		_, stop := m.dfa.run(ctx, lineStart, text[from:])
		return from + stop
	}
	first := len(text)
	for i := range m.probes {
		if m.found[i] < from {
			m.found[i] = m.probes[i].find(text, from)
		}
		first = min(first, m.found[i])
	}
	return first
}

// StartPieces begins a line that is too long to hold in memory.
func (m *Matcher) StartPieces() { m.inPieces = lineStart }

// Piece takes the next part of that line, and reports whether a match has ended in it. Call it until
// one has. A piece must not end within a character or a CRLF, and the last one has the line end.
func (m *Matcher) Piece(ctx context.Context, piece []byte) bool {
	m.inPieces, _ = m.dfa.run(ctx, m.inPieces, piece)
	return m.inPieces == matched
}
