package inventory

import "unicode/utf8"

// Pairs is a summary of the neighbouring letters in a text, in any case. It
// lets a search by name pass over most entries without reading their paths.
type Pairs uint64

// PairsOf returns the pairs of an ASCII text. It returns none for any other, which has several spellings.
func PairsOf(text string) (pairs Pairs) {
	const caseBits = 0x2020
	var last uint16
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return 0
		}
		if last = last<<8 | uint16(text[i]); i > 0 {
			pairs |= 1 << (uint32(last|caseBits) * 0x9E3779B1 >> 26)
		}
	}
	return pairs
}

// NameMayHold reports false only if the entry's name lacks one of the pairs.
func (e *Entry) NameMayHold(wanted Pairs) bool { return wanted&^e.pairs == 0 || e.pairs == 0 }
