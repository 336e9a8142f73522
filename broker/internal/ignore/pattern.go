package ignore

import (
	"slices"
	"strings"
)

// pattern is one line of an ignore file. Git's globs differ from other
// libraries': they match bytes, know POSIX classes and have no braces.
type pattern struct {
	// lastByte and needle are literal parts of the last segment, which rule most names out at once.
	lastByte byte
	negated  bool
	dirOnly  bool
	anchored bool
	needle   string
	segments []segment
}

// segment matches one name of a path.
type segment []token

// token is a star, else one byte of a set, else one literal byte.
type token struct {
	star bool
	char byte
	set  *[256]bool
}

func (t token) isLiteral() bool { return !t.star && t.set == nil }

func (t token) matches(char byte) bool {
	if t.set != nil {
		return t.set[char]
	}
	return t.char == char
}

// spansFolders reports whether the segment is `**`.
func (s segment) spansFolders() bool {
	return len(s) > 1 && !slices.ContainsFunc(s, func(t token) bool { return !t.star })
}

// parseLine fails for a line that can match nothing.
func parseLine(line string, ignoreCase bool) (parsed pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return parsed, false
	}
	line, parsed.negated = strings.CutPrefix(trimSpaces(line), "!")
	line, parsed.dirOnly = strings.CutSuffix(line, "/")
	parsed.anchored = strings.Contains(line, "/")
	if parsed.segments, ok = parseGlob(strings.TrimPrefix(line, "/"), ignoreCase); !ok {
		return parsed, false
	}
	last := parsed.segments[len(parsed.segments)-1]
	if last.spansFolders() {
		// A final `**` matches what is in a folder, not the folder.
		parsed.segments = append(parsed.segments, segment{{star: true}})
	}
	var run []byte
	for _, token := range last {
		parsed.lastByte = token.char
		if !token.isLiteral() {
			run = nil
		} else if run = append(run, token.char); len(run) > len(parsed.needle) && len(run) <= maxNeedle {
			parsed.needle = string(run)
		}
	}
	return parsed, len(last) > 0
}

const maxNeedle = 16

// trimSpaces drops trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	end := 0
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
		} else if line[i] == ' ' {
			continue
		}
		end = min(i+1, len(line))
	}
	return line[:end]
}

func parseGlob(glob string, ignoreCase bool) (segments []segment, ok bool) {
	var current segment
	for glob != "" {
		var next token
		switch glob[0] {
		case '*':
			next.star, glob = true, glob[1:]
		case '?':
			next.set, glob = anyByte, glob[1:]
		case '[':
			if next.set, glob, ok = parseSet(glob[1:], ignoreCase); !ok {
				return nil, false
			}
		default:
			if next.char, glob, ok = cutChar(glob); !ok {
				return nil, false
			}
			if ignoreCase {
				next.char = lower(next.char)
			}
		}
		if next.char == '/' {
			segments, current = append(segments, current), nil
		} else {
			current = append(current, next)
		}
	}
	return append(segments, current), true
}

// cutChar takes one byte, which a backslash may precede.
func cutChar(glob string) (char byte, rest string, ok bool) {
	if glob = strings.TrimPrefix(glob, `\`); glob == "" {
		return 0, "", false
	}
	return glob[0], glob[1:], true
}

func (p *pattern) matches(relative, name string, isDir bool) bool {
	if p.lastByte != 0 && p.lastByte != name[len(name)-1] || p.dirOnly && !isDir || !strings.Contains(name, p.needle) {
		return false
	}
	if !p.anchored {
		return p.segments[0].matches(name)
	}
	names := strings.Split(relative, "/")
	return matchWithStars(len(p.segments), len(names),
		func(i int) bool { return p.segments[i].spansFolders() },
		func(i, j int) bool { return p.segments[i].matches(names[j]) })
}

func (s segment) matches(name string) bool {
	return matchWithStars(len(s), len(name),
		func(i int) bool { return s[i].star },
		func(i, j int) bool { return s[i].matches(name[j]) })
}

// matchWithStars matches a sequence of parts, where a star stands for any run
// of items. Only the latest star is ever retried, so no pattern takes exponential time.
func matchWithStars(parts, items int, isStar func(part int) bool, fits func(part, item int) bool) bool {
	part, item, afterStar, starItem := 0, 0, -1, 0
	for item < items {
		switch {
		case part < parts && isStar(part):
			part++
			afterStar, starItem = part, item
		case part < parts && fits(part, item):
			part, item = part+1, item+1
		case afterStar >= 0:
			starItem++
			part, item = afterStar, starItem
		default:
			return false
		}
	}
	for part < parts && isStar(part) {
		part++
	}
	return part == parts
}
