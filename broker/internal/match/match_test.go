package match

import (
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"devrunner/proto/fault"
)

type place struct{ line, offset int }

func find(t testing.TB, pattern *Pattern, text string) (places []place) {
	for start, next := range pattern.NewMatcher().Lines(t.Context(), []byte(text)) {
		line := strings.TrimSuffix(text[start:next-1], "\r")
		places = append(places, place{strings.Count(text[:start], "\n"), pattern.Locate(t.Context(), []byte(line))})
	}
	return places
}

// compareWithRegexp holds the matcher and the required literals to Go's regexp, line by line.
func compareWithRegexp(t testing.TB, query, text string, caseSensitive bool) {
	source := query
	if !caseSensitive {
		source = "(?i)" + query
	}
	oracle, oracleErr := regexp.Compile(source)
	pattern, err := Compile(query, Options{Regex: true, CaseSensitive: caseSensitive})
	if oracleErr == nil && fault.Is(err, CodeInvalidRegex) {
		t.Fatalf("%q: %v", query, err)
	}
	if err != nil || oracleErr != nil || strings.ContainsAny(query+text, "\u212a\u017f") {
		return
	}
	var want []place
	for number, line := range strings.Split(text, "\n") {
		found := oracle.FindStringIndex(strings.TrimSuffix(line, "\r"))
		if found == nil {
			continue
		}
		want = append(want, place{number, found[0]})
		for _, clause := range pattern.Required {
			if !slices.ContainsFunc(clause, func(literal string) bool { return strings.Contains(lowerASCII(line), lowerASCII(literal)) }) {
				t.Fatalf("%q matches %q, which holds none of %q", source, line, clause)
			}
		}
	}
	if got := find(t, pattern, text+"\n"); !slices.Equal(got, want) {
		t.Fatalf("%q in %q: got %v, want %v", source, text, got, want)
	}
}

func lowerASCII(text string) string {
	lowered := []byte(text)
	for i, char := range lowered {
		if 'A' <= char && char <= 'Z' {
			lowered[i] += caseBit
		}
	}
	return string(lowered)
}

func TestAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(count int, parts ...string) (joined string) {
		for range count {
			joined += parts[random.IntN(len(parts))]
		}
		return joined
	}
	var expression func(depth int) string
	expression = func(depth int) (joined string) {
		for range 1 + random.IntN(3) {
			if depth > 0 && random.IntN(3) == 0 {
				joined += join(1, "(", "(?i:", "(?-i:") + expression(depth-1) + "|" + expression(depth-1) + ")"
			} else {
				joined += join(1, "a", "k", "S", "zq", "ak", "é", "É", "_", " ", ".", "[ak]", "[^a]", `\w`, `\s`, `\b`, `\B`, "^", "$", `\r`, `\n`, `\x{FFFD}`)
			}
			joined += join(1, "", "", "", "", "*", "+", "?", "{2}", "{1,2}")
		}
		return joined
	}
	for i := range 4000 {
		compareWithRegexp(t, expression(2), join(60, "a", "A", "k", "K", "s", "S", "zq", "ZQ", "é", "É", "_", " ", "\n", "\r\n", "\r", "\xff"), i%2 == 0)
	}
}

func FuzzAgreesWithRegexp(f *testing.F) {
	f.Add(`^func (\w+|Ünï)\(.*\)$`, "func ünï()\r\nfunc a(b) \n\xff", false)
	f.Add(`(ab|cd)+[x-z]{2,3}\b`, "abcdxy z\ncdzzzz", true)
	f.Add(`a\Q(b`, "a(b", true)
	f.Fuzz(func(t *testing.T, query, text string, caseSensitive bool) {
		if utf8.ValidString(query) {
			compareWithRegexp(t, query, text, caseSensitive)
		}
	})
}

func TestMoreStatesThanAreKept(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := make([]byte, 20_000)
	for i := range text {
		text[i] = "aeaeaeaeaeaeaeaeaeae\n"[random.IntN(21)]
	}
	compareWithRegexp(t, `[a-d][a-z]{14}$`, string(text), true)
}

func TestWholeWord(t *testing.T) {
	for query, want := range map[string][]place{
		"foo":  {{0, 11}, {2, 0}, {3, 0}},
		"foo(": {{3, 0}},
	} {
		pattern, err := Compile(query, Options{WholeWord: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := find(t, pattern, "foo_ afoo (FOO)\néfoo fooé foo1\nfoo\r\nfoo()\n"); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}

func TestRequiredLiterals(t *testing.T) {
	for query, want := range map[string][]Clause{
		`Tasks`:             {{"tasks"}},
		`\w+_RESUME\b`:      {{"_resume"}},
		`foo.*(bar|baz)`:    {{"foo"}, {"bar", "baz"}},
		`colou?r`:           {{"colour", "color"}},
		`alpha\d+|\s(beta)`: {{"alpha", "beta"}},
		`[a-z]+\d|x`:        nil,
	} {
		if pattern, err := Compile(query, Options{Regex: true}); err != nil || !reflect.DeepEqual(pattern.Required, want) {
			t.Errorf("%s: got %q, %v, want %q", query, pattern.Required, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for query, code := range map[string]string{
		"a(": CodeInvalidRegex, "(?=a)": CodeInvalidRegex, "a\nb": "QUERY_INVALID", strings.Repeat(`\w{1000}-`, 30): "REGEX_TOO_LARGE",
	} {
		if _, err := Compile(query, Options{Regex: true}); !fault.Is(err, code) {
			t.Errorf("%.20q: got %v, want %s", query, err, code)
		}
	}
}
