package edit

import (
	"bytes"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"devrunner/broker/internal/journal"
	"devrunner/broker/internal/paging"
	"devrunner/broker/internal/text"
)

// maxComparedBytes bounds the stretch from a file's first changed line to its last. Comparing takes many times as much memory.
const maxComparedBytes = 8 << 20

// Diff shows a change that was just planned as a unified diff of at most a page.
// encodings holds the encoding that the caller named for a path, if any.
func Diff(change *journal.Change, encodings map[string]string) string {
	var diff strings.Builder
	for i, step := range change.Steps {
		if diff.Len() > paging.PageBytes {
			break
		}
		if !step.Before.IsFile() && !step.After.IsFile() {
			continue
		}
		stored, planned := change.Contents(i)
		before, beforeIsText := readable(stored, encodings[string(step.Path)])
		after, afterIsText := readable(planned, encodings[string(step.Path)])
		from, to := label("a/", step.Path, step.Before), label("b/", step.Path, step.After)
		switch {
		case !beforeIsText || !afterIsText:
			diff.WriteString("Binary files " + from + " and " + to + " differ\n")
		case bytes.Equal(before, after):
			diff.WriteString("--- " + from + "\n+++ " + to + "\n")
		default:
			diff.WriteString(unified(from, to, before, after))
		}
	}
	if diff.Len() > paging.PageBytes {
		return diff.String()[:paging.PageBytes] + "\n...[output truncated; try fewer changes at once to see the rest]"
	}
	return diff.String()
}

// unified compares only the lines between those that both texts start and end with.
func unified(from, to string, before, after []byte) string {
	shorter, head, tail := min(len(before), len(after)), 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for tail < shorter-head && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	for range udiff.DefaultContextLines + 1 {
		head = bytes.LastIndexByte(before[:max(head-1, 0)], '\n') + 1
		_, rest, _ := bytes.Cut(before[len(before)-tail:], lf)
		tail = len(rest)
	}
	skipped := bytes.Count(before[:head], lf)
	before, after = before[head:len(before)-tail], after[head:len(after)-tail]
	if max(len(before), len(after)) > maxComparedBytes {
		return "Files " + from + " and " + to + " differ over more than 8 MiB\n"
	}
	old := string(before)
	// It fails only on edits that do not fit the text.
	diff, _ := udiff.ToUnifiedDiff(from, to, old, udiff.Lines(old, string(after)), udiff.DefaultContextLines)
	for _, hunk := range diff.Hunks {
		hunk.FromLine, hunk.ToLine = hunk.FromLine+skipped, hunk.ToLine+skipped
	}
	return diff.String()
}

func label(side string, path journal.Path, state journal.State) string {
	if !state.IsFile() {
		return "/dev/null"
	}
	return side + string(path)
}

func readable(content []byte, requested string) ([]byte, bool) {
	encoding, err := text.Choose(content, requested)
	if err != nil || encoding.IsBinary(content) {
		return nil, false
	}
	decoded, err := encoding.Decode(content[len(encoding.Mark):])
	return decoded, err == nil
}
