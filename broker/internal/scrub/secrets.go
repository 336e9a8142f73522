package scrub

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
)

type secretForm struct {
	label string
	// clues spare most text the pattern, whose first group is kept.
	clues   []string
	pattern *regexp.Regexp
}

var secretForms = sync.OnceValue(func() []secretForm {
	form := func(label, pattern string, clues ...string) secretForm {
		return secretForm{label, clues, regexp.MustCompile(pattern)}
	}
	return []secretForm{
		form("github-token", `()\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
		form("gitlab-token", `()\bglpat-[\w-]{20,}`, "glpat-"),
		form("npm-token", `()\bnpm_[A-Za-z0-9]{30,}`, "npm_"),
		form("aws-key", `()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`, "AKIA", "ASIA"),
		form("api-key", `()\b(?:sk-[\w-]{20,}|[sr]k_live_\w{16,}|AIza[\w-]{35})`, "sk-", "k_live_", "AIza"),
		form("slack-token", `()\bxox[abeprs]-[\w-]{10,}`, "xox"),
		form("jwt", `()\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}`, "eyJ"),
		form("bearer-token", `(\b[Bb]earer )[\w.~+/-]{20,}=*`, "earer "),
		form("password", `(://[^\s/:@]*:)[^\s/@]+(?P<after>@)`, "://"),
		form("secret", `((?:\b[A-Z0-9_]*(?:SECRET|TOKEN|PASSWORD|API_KEY|ACCESS_KEY)|_authToken)=["']?)[^\s"'\[]{8,}`, "SECRET=", "TOKEN=", "PASSWORD=", "_KEY=", "_authToken="),
	}
})

func redactTokens(text []byte) []byte {
	for _, form := range secretForms() {
		hasClue := func(text []byte) bool {
			return slices.ContainsFunc(form.clues, func(clue string) bool { return bytes.Contains(text, []byte(clue)) })
		}
		if !hasClue(text) {
			continue
		}
		var redacted []byte
		for line := range bytes.Lines(text) {
			if hasClue(line) {
				line = form.pattern.ReplaceAll(line, []byte("${1}[redacted:"+form.label+"]${after}"))
			}
			redacted = append(redacted, line...)
		}
		text = redacted
	}
	return text
}

var keyForms = sync.OnceValues(func() (start, body *regexp.Regexp) {
	return regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:.*-----END [A-Z ]*-----|[\w+/=\\]*)`),
		regexp.MustCompile(`^\s*(?:[A-Za-z0-9+/=]*|(?:Proc-Type|DEK-Info|Version|Comment): .*|-----END [A-Z ]*-----)\s*$`)
})

// redactPrivateKeys drops lines only while they look like a key, so that a stray header does not swallow the rest.
func (c *cleaner) redactPrivateKeys(text []byte) []byte {
	if !c.inPrivateKey && !bytes.Contains(text, []byte("PRIVATE KEY")) {
		return text
	}
	start, body := keyForms()
	var redacted []byte
	for line := range bytes.Lines(text) {
		isLast := bytes.Contains(line, []byte("-----END "))
		if c.inPrivateKey && body.Match(line) {
			c.inPrivateKey = !isLast
			continue
		}
		c.inPrivateKey = start.Match(line) && !isLast
		redacted = append(redacted, start.ReplaceAllLiteral(line, []byte("[redacted:private-key]"))...)
	}
	return redacted
}
