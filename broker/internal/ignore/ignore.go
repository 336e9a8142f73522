// Package ignore matches paths against git's ignore files.
package ignore

import (
	"slices"
	"strings"
)

// FileName is the ignore file that any folder may hold.
const FileName = ".gitignore"

// Rules are the ignore files that apply in one folder. The nil Rules exclude nothing.
type Rules struct {
	weaker     *Rules
	folder     string
	ignoreCase bool
	patterns   []pattern
}

// With returns r overridden by one more ignore file. folder is "" or ends in a slash.
func (r *Rules) With(folder, content string, ignoreCase bool) *Rules {
	rules := &Rules{weaker: r, folder: folder, ignoreCase: ignoreCase}
	for line := range strings.SplitSeq(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		if parsed, ok := parseLine(strings.TrimSuffix(line, "\r"), ignoreCase); ok {
			rules.patterns = append(rules.patterns, parsed)
		}
	}
	// The last pattern that matches decides.
	slices.Reverse(rules.patterns)
	return rules
}

// Excludes reports whether the rules name a path. As in git,
// what lies in an excluded folder is excluded too: that is the caller's to track.
func (r *Rules) Excludes(path string, isDir bool) bool {
	for ; r != nil; r = r.weaker {
		relative, isBelow := strings.CutPrefix(path, r.folder)
		if !isBelow {
			continue
		}
		if r.ignoreCase {
			relative = lowerASCII(relative)
		}
		name := relative[strings.LastIndexByte(relative, '/')+1:]
		for i := range r.patterns {
			if pattern := &r.patterns[i]; pattern.matches(relative, name, isDir) {
				return !pattern.negated
			}
		}
	}
	return false
}

func lowerASCII(text string) string {
	lowered := []byte(text)
	for i, char := range lowered {
		lowered[i] = lower(char)
	}
	return string(lowered)
}

func lower(char byte) byte {
	if 'A' <= char && char <= 'Z' {
		return char + 'a' - 'A'
	}
	return char
}
