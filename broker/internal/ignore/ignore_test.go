package ignore

import (
	"strings"
	"testing"
)

// The comparison with real git is in package search, which has a whole tree to compare on.

func TestStarsTakeNoExponentialTime(t *testing.T) {
	rules := (*Rules)(nil).With("", strings.Repeat("*a", 50)+"*b*\n"+strings.Repeat("**/a/", 50)+"b/*", false)
	if rules.Excludes("b"+strings.Repeat("a", 200), false) || rules.Excludes(strings.Repeat("a/", 200)+"a", false) {
		t.Fatal("matched without the b")
	}
}

func FuzzRules(f *testing.F) {
	f.Add("\uFEFF!/a/**/[[:alpha:]b-\\]]*\\ \r\n#x", "a b[c]")
	f.Fuzz(func(t *testing.T, content, name string) {
		if name == "" || strings.ContainsAny(name, "/\r\n\x00") {
			return
		}
		rules := (*Rules)(nil).With("", content, false)
		var escaped []byte
		for _, char := range []byte(name) {
			escaped = append(escaped, '\\', char)
		}
		path := "folder/" + name
		if rules.Excludes(path, true); !rules.With("folder/", string(escaped), true).Excludes(path, false) {
			t.Fatalf("%q does not exclude itself", name)
		}
		if rules.With("", "!"+string(escaped), false).Excludes(path, false) {
			t.Fatalf("%q is excluded despite a stronger negation", name)
		}
	})
}
