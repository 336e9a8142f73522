package text

import (
	"bytes"
	"unicode/utf8"
)

// Cut ends text within a limit of bytes: at a whole line, else at a whole character.
func Cut(text []byte, limit int) []byte {
	if len(text) <= limit {
		return text
	}
	if end := bytes.LastIndexByte(text[:limit], '\n'); end >= 0 {
		return text[:end+1]
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
