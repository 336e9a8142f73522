package edit

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"devrunner/broker/internal/journal"
	"devrunner/broker/internal/paging"
	"devrunner/broker/internal/text"
)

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
		case before == after:
			diff.WriteString("--- " + from + "\n+++ " + to + "\n")
		default:
			diff.WriteString(udiff.Unified(from, to, before, after))
		}
	}
	if diff.Len() > paging.PageBytes {
		return diff.String()[:paging.PageBytes] + "\n...[output truncated; try fewer changes at once to see the rest]"
	}
	return diff.String()
}

func label(side string, path journal.Path, state journal.State) string {
	if !state.IsFile() {
		return "/dev/null"
	}
	return side + string(path)
}

func readable(content []byte, requested string) (string, bool) {
	encoding, err := text.Choose(content, requested)
	if err != nil || encoding.IsBinary(content) {
		return "", false
	}
	decoded, err := encoding.Decode(content[len(encoding.Mark):])
	return string(decoded), err == nil
}
