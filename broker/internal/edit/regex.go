package edit

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"time"
	"unicode/utf8"

	"devrunner/proto/fault"
)

// Package regexp cannot be cancelled and keeps every group of every match, so its work is bounded beforehand.
const (
	maxRegexChars  = 4000
	maxRegexGroups = 20
	// maxMatchSteps bounds what one match can cost: a pattern's instructions times the file's bytes, or the bytes that a literal is compared with.
	maxMatchSteps = 1 << 31
	maxCandidates = 20 * maxMatches
	regexPatience = 5 * time.Second
)

func errCostly(why string) error {
	return fault.TooLarge("REGEX_TOO_COSTLY", "The regular expression %s.", why).Then("Use a simpler one, or literal text.")
}

// compileFor compiles a caller's regular expression, to run on text.
func compileFor(expression string, text []byte) (*regexp.Regexp, error) {
	if utf8.RuneCountInString(expression) > maxRegexChars {
		return nil, errCostly("is longer than 4,000 characters")
	}
	expression = "(?m)" + expression
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, fault.Invalid("REGEX_INVALID", "oldText is not a valid regular expression: %.300v", err).Then("Use RE2 syntax, which has no look-around.")
	}
	if parsed.MaxCap() > maxRegexGroups {
		return nil, errCostly("captures more than 20 groups")
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst)*len(text) > maxMatchSteps {
		return nil, errCostly("has too many parts for a file of this size")
	}
	return regexp.Compile(expression)
}

// findCandidates asks for ever more matches, to look at the clock in between: each match may cost a pass over the whole text.
func findCandidates(pattern *regexp.Regexp, text []byte, patience time.Duration) ([][]int, error) {
	began := time.Now()
	for most := 4; ; most = min(4*most, maxCandidates) {
		if matches := pattern.FindAllSubmatchIndex(text, most); len(matches) < most || most == maxCandidates {
			return matches, nil
		}
		if time.Since(began) > patience {
			return nil, errCostly("takes too long on this file")
		}
	}
}

// longestExpansion bounds what a template becomes for a match, since no group is longer than that.
func longestExpansion(template string, match []int) int {
	return len(template) + strings.Count(template, "$")*(match[1]-match[0])
}
