package match

import (
	"encoding/binary"
	"math/bits"
)

// Costs are in nanoseconds for a kilobyte of source code.
const (
	passCost      = 110
	stopCost      = 20
	lineCheckCost = 150
	dfaCost       = 2000
)

// perKilobyte estimates how often each byte occurs in source code.
var perKilobyte = func() (table [256]float64) {
	for char := range table {
		table[char] = 0.3
	}
	for chars, count := range map[string]float64{
		" ": 150, "\t": 40, "e_": 45, "t0": 38, "rinsa": 30, "cdo": 22, "lufp": 16, "m,ETS": 12, "()A*RCI;1": 10,
		"gvhbx-DPLMNO": 7.5, "=./2F": 6, "k>Uw\"y3GB": 4, "{}#4HV8": 2.8, "q56:&KX<[]W": 1.6, "z79Y+": 1.1, "jQZ%|\\!'": 0.6,
	} {
		for _, char := range chars {
			table[char] = count
		}
	}
	return table
}()

// Each of these has the same byte in all eight places of a word.
const (
	ones     = 0x0101010101010101
	lowBits  = 0x7F * ones
	highBits = 0x80 * ones
)

// probe looks for a literal by its two rarest bytes, eight places at a time.
// That beats bytes.Index on source code, and costs nothing more for ignoring case.
// It compares only some bits of a byte, and leaves the rest to the DFA.
type probe struct {
	literal       string
	mask          byte
	first, second int
}

// cheapestProbes returns the probes of one clause, or none if the DFA alone is quicker.
func cheapestProbes(clauses []Clause, folded bool) (cheapest []probe) {
	least := float64(dfaCost)
	for _, clause := range clauses {
		var probes []probe
		var cost float64
		for _, literal := range clause {
			further, furtherCost := newProbe(literal, folded)
			probes, cost = append(probes, further), cost+furtherCost
		}
		if cost < least {
			cheapest, least = probes, cost
		}
	}
	return cheapest
}

func newProbe(literal string, folded bool) (_ probe, cost float64) {
	p := probe{literal: literal, mask: 0x7F}
	if folded {
		p.mask &^= caseBit
	}
	// Neighbouring bytes go together far more often than chance would have it.
	const affinity = 3
	chance := func(offset int) float64 {
		count := perKilobyte[literal[offset]]
		if folded {
			count += perKilobyte[literal[offset]^caseBit]
		}
		return affinity * count / 1000
	}
	lines := 1000.0 / affinity
	for offset := range len(literal) {
		if lines *= chance(offset); chance(offset) < chance(p.first) {
			p.first = offset
		}
	}
	// The same byte again, or one next to the first, says less than its rarity suggests.
	pairChance := func(offset int) float64 {
		if literal[offset] == literal[p.first] || offset == p.first-1 || offset == p.first+1 {
			return affinity * chance(offset)
		}
		return chance(offset)
	}
	p.second = p.first
	for offset := range len(literal) {
		if offset != p.first && (p.second == p.first || pairChance(offset) < pairChance(p.second)) {
			p.second = offset
		}
	}
	stops := max(lines, 1000/affinity*chance(p.first)*pairChance(p.second))
	return p, passCost + stops*stopCost + lines*lineCheckCost
}

// find returns the first offset at or after from where the literal may start, or len(text).
func (p *probe) find(text []byte, from int) int {
	for last := len(text) - len(p.literal); from <= last; from++ {
		if from += p.skip(text[from+p.first:last+p.first], text[from+p.second:]); p.isAt(text[from:]) {
			return from
		}
	}
	return len(text)
}

// skip counts places at which the two rare bytes are not both there. It stops short of the last few.
func (p *probe) skip(firsts, seconds []byte) int {
	first, second, mask := uint64(p.literal[p.first])*ones, uint64(p.literal[p.second])*ones, uint64(p.mask)*ones
	// In what differs returns, a byte has its high bit set unless both match there.
	differs := func(a, b []byte) uint64 {
		return ((binary.LittleEndian.Uint64(a)^first)|(binary.LittleEndian.Uint64(b)^second))&mask + lowBits
	}
	seconds = seconds[:len(firsts)]
	at := 0
	for ; at+32 < len(firsts); at += 32 {
		a, b := firsts[at:at+32:at+32], seconds[at:at+32:at+32]
		if differs(a, b)&differs(a[8:], b[8:])&differs(a[16:], b[16:])&differs(a[24:], b[24:])&highBits != highBits {
			break
		}
	}
	for ; at+8 < len(firsts); at += 8 {
		if same := ^differs(firsts[at:], seconds[at:]) & highBits; same != 0 {
			return at + bits.TrailingZeros64(same)/8
		}
	}
	return at
}

func (p *probe) isAt(text []byte) bool {
	for i := range len(p.literal) {
		if (text[i]^p.literal[i])&p.mask != 0 {
			return false
		}
	}
	return true
}
