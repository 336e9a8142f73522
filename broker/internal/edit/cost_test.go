package edit

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"devrunner/proto/fault"
)

func TestADiffOfThePartThatChangedIsTheDiffOfTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Lines that all differ leave only one shortest diff.
		lines := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-c]{1,6}`), 1, 30, rapid.ID).Draw(t, "lines")
		before := strings.Join(lines, "\n") + rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end")
		start := rapid.IntRange(0, len(before)).Draw(t, "start")
		after := before[:start] + rapid.StringMatching(`x(\nx)?`).Draw(t, "with") + before[start:]
		got, want := unified("a", "b", []byte(before), []byte(after)), udiff.Unified("a", "b", before, after)
		if got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestARegexThatRescansTheFileForEachMatchIsGivenUp(t *testing.T) {
	_, err := findCandidates(regexp.MustCompile(`a*b|a`), bytes.Repeat([]byte("a"), 100_000), 0)
	if !fault.Is(err, "REGEX_TOO_COSTLY") {
		t.Fatal(err)
	}
}

func TestAWholeWordThatOverlapsItselfWithoutEndIsGivenUp(t *testing.T) {
	_, err := Replacement{Old: strings.Repeat("a", 1<<20), Count: 1, WholeWord: true}.in("f", bytes.Repeat([]byte("a"), 4<<20))
	if !fault.Is(err, "MATCH_TOO_COSTLY") {
		t.Fatal(err)
	}
}
