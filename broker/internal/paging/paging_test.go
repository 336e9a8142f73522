package paging

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"devrunner/proto/fault"
)

func sourceOf(stored string) Source {
	return Source{Path: "f", ReaderAt: strings.NewReader(stored), Size: int64(len(stored))}
}

func savedForms(content string) map[string]string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
	return map[string]string{"plain": content, "marked": "\uFEFF" + content, "utf-16": wide}
}

func TestCursorsReachEveryByte(t *testing.T) {
	var lines strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&lines, "línea %d\r\n", i)
	}
	content := lines.String() + strings.Repeat("語", 150_000) + "\nno final newline"
	for form, stored := range savedForms(content) {
		var read strings.Builder
		for cursor, more := "", true; more; {
			page, err := Read(t.Context(), sourceOf(stored), Request{Cursor: cursor})
			if err != nil || len(page.Content) > PageBytes || !utf8.ValidString(page.Content) {
				t.Fatalf("%s: a page of %d bytes: %v", form, len(page.Content), err)
			}
			if want := int64(strings.Count(read.String(), "\n") + 1); page.StartLine != want {
				t.Fatalf("%s: starts at line %d, want %d", form, page.StartLine, want)
			}
			read.WriteString(page.Content)
			cursor, more = page.Next, page.Next != ""
		}
		if read.String() != content {
			t.Errorf("%s: the pages do not add up to the file", form)
		}
	}
}

func TestRangesAndTailsMatchSlicingLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.StringOf(rapid.RuneFrom([]rune("aé語\r\n\n"))).Draw(t, "content")
		offset, limit := rapid.IntRange(0, 8).Draw(t, "offset"), rapid.IntRange(1, 8).Draw(t, "limit")
		var lines []string
		for line := range strings.Lines(content) {
			lines = append(lines, line)
		}
		for form, stored := range savedForms(content) {
			page, err := Read(t.Context(), sourceOf(stored), Request{Offset: offset, Limit: limit})
			if want := strings.Join(lines[min(offset, len(lines)):min(offset+limit, len(lines))], ""); err != nil || page.Content != want {
				t.Fatalf("%s: read %q, want %q: %v", form, page.Content, want, err)
			}
			tail, err := ReadTail(sourceOf(stored), limit, "")
			if want := lines[max(len(lines)-limit, 0):]; err != nil || tail.Content != strings.Join(want, "") || tail.Lines != len(want) {
				t.Fatalf("%s: tail %q, want %q: %v", form, tail.Content, want, err)
			}
		}
	})
}

func TestTailOfAHugeLineIsOnePage(t *testing.T) {
	for form, stored := range savedForms("first\n" + strings.Repeat("é", 3*PageBytes) + "end") {
		tail, err := ReadTail(sourceOf(stored), 5, "")
		if err != nil || !tail.Truncated || len(tail.Content) > PageBytes || tail.Substituted || !strings.HasSuffix(tail.Content, "éend") {
			t.Errorf("%s: %d bytes, truncated %v: %v", form, len(tail.Content), tail.Truncated, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	first, _ := Read(t.Context(), sourceOf("a\nb\n"), Request{Limit: 1})
	for code, attempt := range map[string]struct {
		stored string
		Request
	}{
		"CURSOR_STALE":     {"a\nc\n", Request{Cursor: first.Next}},
		"CURSOR_INVALID":   {"a\nb\n", Request{Cursor: "-5-1-x"}},
		"BINARY_FILE":      {"a\x00b", Request{}},
		"ENCODING_UNKNOWN": {"a", Request{Encoding: "klingon"}},
	} {
		if _, err := Read(t.Context(), sourceOf(attempt.stored), attempt.Request); !fault.Is(err, code) {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}
