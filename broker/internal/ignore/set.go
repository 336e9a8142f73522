package ignore

import "strings"

// posixClasses gives each class as pairs of first and last byte.
var posixClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

var anyByte = invert(new([256]bool))

func invert(set *[256]bool) *[256]bool {
	for char := range set {
		set[char] = !set[char]
	}
	return set
}

// parseSet reads what follows an opening bracket.
func parseSet(glob string, ignoreCase bool) (set *[256]bool, rest string, ok bool) {
	set = new([256]bool)
	add := func(first, last byte) {
		for char := int(first); char <= int(last); char++ {
			set[char] = true
			if ignoreCase {
				set[lower(byte(char))] = true
			}
		}
	}
	negated := strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "^")
	if negated {
		glob = glob[1:]
	}
	for isFirst := true; isFirst || !strings.HasPrefix(glob, "]"); isFirst = false {
		if name, after, isClass := cutClass(glob); isClass {
			ranges, known := posixClasses[name]
			if !known {
				return nil, "", false
			}
			for i := 0; i < len(ranges); i += 2 {
				add(ranges[i], ranges[i+1])
			}
			glob = after
			continue
		}
		var first, last byte
		if first, glob, ok = cutChar(glob); !ok {
			return nil, "", false
		}
		add(first, first)
		if len(glob) > 1 && glob[0] == '-' && glob[1] != ']' {
			if last, glob, ok = cutChar(glob[1:]); !ok {
				return nil, "", false
			}
			add(first, last)
		}
	}
	if negated {
		invert(set)
	}
	return set, glob[1:], true
}

// cutClass takes a leading `[:name:]`.
func cutClass(glob string) (name, rest string, ok bool) {
	if glob, ok = strings.CutPrefix(glob, "[:"); ok {
		if name, rest, ok = strings.Cut(glob, "]"); ok {
			name, ok = strings.CutSuffix(name, ":")
		}
	}
	return name, rest, ok
}
