package search

import (
	"context"
	"strings"
	"unicode/utf8"

	"devrunner/broker/internal/inventory"
	"devrunner/broker/internal/paging"
	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// entryOverhead is about what a result takes in JSON beside its text.
const entryOverhead = 32

// Names is a page of entries that were found by name.
type Names struct {
	Page
	Entries []*inventory.Entry
}

// Find returns the files and folders whose name contains a text, in any case.
func (s *Searcher) Find(ctx context.Context, where Where, nameContains string) (*Names, error) {
	in, err := s.openFolder(ctx, where)
	if err != nil {
		return nil, err
	}
	wanted := sensitive.Fold(nameContains)
	return in.pick(ctx, where, in.fingerprint(where, "find", wanted), func(entry *inventory.Entry) bool { return containsFolded(entry.Name(), wanted) })
}

// containsFolded spares ASCII names the allocation that folding them would take.
func containsFolded(name, wanted string) bool {
	var lowered [64]byte
	if len(name) > len(lowered) {
		return strings.Contains(sensitive.Fold(name), wanted)
	}
	for i := range len(name) {
		switch char := name[i]; {
		case char >= utf8.RuneSelf:
			return strings.Contains(sensitive.Fold(name), wanted)
		case 'A' <= char && char <= 'Z':
			lowered[i] = char - 'A' + 'a'
		default:
			lowered[i] = char
		}
	}
	return strings.Contains(string(lowered[:len(name)]), wanted)
}

// Glob returns the files whose path from the searched folder matches a pattern.
func (s *Searcher) Glob(ctx context.Context, where Where, pattern string) (*Names, error) {
	parsed, err := parseGlob(pattern)
	if err != nil {
		return nil, err
	}
	// A folder that the pattern spells out counts as named, and so is searched even if it is ignored.
	folder, rest := parsed.cutFolder()
	narrowed := where
	narrowed.Path += "/" + folder
	in, err := s.openFolder(ctx, narrowed)
	if folder != "" && (fault.Is(err, tree.CodeNotFound) || fault.Is(err, tree.CodeNotADirectory)) {
		in, err = s.openFolder(ctx, where)
		rest = parsed
	}
	if err != nil {
		return nil, err
	}
	return in.pick(ctx, where, in.fingerprint(where, "glob", pattern), func(entry *inventory.Entry) bool {
		return !entry.Info.IsDir() && rest.matches(in.relative(entry.Path))
	})
}

func (s *scope) pick(ctx context.Context, where Where, fingerprint string, wants func(*inventory.Entry) bool) (*Names, error) {
	start, err := parseCursor(where.Cursor, fingerprint)
	if err != nil {
		return nil, err
	}
	names, size := &Names{Page: s.Page}, 0
	for i, entry := range s.entries[s.from(start.path):] {
		if i%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !wants(entry) {
			continue
		}
		if entry.Info.IsLink() {
			names.Skipped++
			continue
		}
		names.Entries, size = append(names.Entries, entry), size+len(entry.Path)+entryOverhead
		if len(names.Entries) == where.Limit || size > paging.PageBytes {
			names.Next = position{path: successor(entry.Path)}.cursor(fingerprint)
			break
		}
	}
	return names, nil
}

// successor is the first string that sorts after a path.
func successor(path string) string { return path + "\x00" }
