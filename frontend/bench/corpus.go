package main

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"devrunner/frontend/e2e/harness"
)

const (
	sampledFiles   = 1500
	sampledBytes   = 32 << 10
	rareWordLength = 10
)

// corpus draws queries and text from a tree. No query is drawn twice.
type corpus struct {
	t      harness.T
	random *rand.Rand
	drawn  map[string]bool

	// files are the tracked regular files with no dot name in their path, which ripgrep leaves out.
	files     []string
	isFile    map[string]bool
	textFiles []string
	// rare holds, for each sampled file, the long words that no other sampled file has.
	rare [][]string
	// common is sorted by the number of sampled files that have the word.
	common []string
	prose  []byte
}

var wordForm = regexp.MustCompile(`\b[A-Za-z]\w{2,39}\b`)

func newCorpus(t harness.T, checkout *harness.Folder, seed uint64) *corpus {
	c := &corpus{t: t, random: rand.New(rand.NewPCG(seed, 0)), drawn: map[string]bool{}, isFile: map[string]bool{}}
	for record := range strings.SplitSeq(checkout.Git("ls-files", "--stage", "-z"), "\x00") {
		_, name, _ := strings.Cut(record, "\t")
		if strings.HasPrefix(record, "100") && !strings.Contains("/"+name, "/.") {
			c.files, c.isFile[name] = append(c.files, name), true
		}
	}
	var vocabularies [][]string
	frequency := map[string]int{}
	for _, i := range c.random.Perm(len(c.files))[:min(sampledFiles, len(c.files))] {
		content, err := os.ReadFile(checkout.Path(c.files[i]))
		if err != nil || len(content) == 0 || bytes.ContainsAny(content, "\x00\r") || !utf8.Valid(content) {
			continue
		}
		content = content[:min(len(content), sampledBytes)]
		words := slices.Compact(slices.Sorted(slices.Values(wordForm.FindAllString(string(content), -1))))
		for _, word := range words {
			frequency[word]++
		}
		vocabularies, c.textFiles = append(vocabularies, words), append(c.textFiles, c.files[i])
		c.prose = append(c.prose, content...)
	}
	for _, words := range vocabularies {
		if words = slices.DeleteFunc(words, func(word string) bool { return len(word) < rareWordLength || frequency[word] > 1 }); len(words) > 0 {
			c.rare = append(c.rare, words)
		}
	}
	c.common = slices.SortedFunc(maps.Keys(frequency), func(a, b string) int { return cmp.Or(frequency[b]-frequency[a], cmp.Compare(a, b)) })
	if len(c.rare) == 0 {
		t.Fatalf("the tree has too little text to draw queries from")
	}
	return c
}

// fresh draws until it gets something new that is not empty.
func (c *corpus) fresh(kind string, draw func(attempt int) string) string {
	for attempt := range 100_000 {
		if query := draw(attempt); query != "" && !c.drawn[kind+strings.ToLower(query)] {
			c.drawn[kind+strings.ToLower(query)] = true
			return query
		}
	}
	c.t.Fatalf("the tree has no further %s: ask for fewer samples", kind)
	return ""
}

func anyOf[T any](c *corpus, items []T) T { return items[c.random.IntN(len(items))] }

// rareWord picks a file first, so that a few huge generated files do not supply every query.
func (c *corpus) rareWord(leastLength int) string {
	return c.fresh("rare word", func(int) string {
		if word := anyOf(c, anyOf(c, c.rare)); len(word) >= leastLength {
			return word
		}
		return ""
	})
}

func (c *corpus) commonWord() string {
	return c.fresh("common word", func(attempt int) string { return anyOf(c, c.common[:min(len(c.common), 20+attempt)]) })
}

var plainName = regexp.MustCompile(`(?:^|/)([\w-]{4,})(\.\w+)$`)

// fromName builds a query out of a file's name.
func (c *corpus) fromName(build func(stem, extension string) string) string {
	return c.fresh("file name", func(int) string {
		if parts := plainName.FindStringSubmatch(anyOf(c, c.files)); parts != nil {
			return build(parts[1], parts[2])
		}
		return ""
	})
}

// text returns about that many bytes of the tree's text, ending in a newline.
func (c *corpus) text(size int) string {
	var text []byte
	for len(text) < size-1 {
		rest := c.prose[c.random.IntN(len(c.prose)):]
		text = append(text, rest[:min(len(rest), size-1-len(text))]...)
	}
	// A byte-order mark that came to stand first would not be read as content.
	return strings.ReplaceAll(strings.ToValidUTF8(string(text), "?"), "\uFEFF", "?") + "\n"
}
