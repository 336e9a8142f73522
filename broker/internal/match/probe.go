package match

import (
	"bytes"
	"math"
)

// Costs are in nanoseconds for a kilobyte of source code.
const (
	passCost      = 30
	stopCost      = 12
	lineCheckCost = 150
	dfaCost       = 1500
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

// probe looks for a literal by one rare byte of it, since bytes.IndexByte is the fastest search that Go has.
type probe struct {
	literal string
	folded  bool
	rare    byte
	offset  int
}

// cheapestProbes returns the probes of one clause, or none if the DFA alone is quicker.
func cheapestProbes(clauses []Clause, folded bool) (cheapest []probe) {
	least := float64(dfaCost)
	for _, clause := range clauses {
		var probes []probe
		var cost float64
		for _, literal := range clause {
			further, furtherCost := probesFor(literal, folded)
			probes, cost = append(probes, further...), cost+furtherCost
		}
		if cost < least {
			cheapest, least = probes, cost
		}
	}
	return cheapest
}

func probesFor(literal string, folded bool) (probes []probe, cost float64) {
	var rarest int
	var spellings []byte
	cost = math.Inf(1)
	occurrences := 1000.0
	for offset, char := range []byte(literal) {
		forms, count := []byte{char}, perKilobyte[char]
		if folded && 'a' <= char && char <= 'z' {
			forms, count = append(forms, char-caseBit), count+perKilobyte[char-caseBit]
		}
		// Neighbouring bytes go together far more often than chance would have it.
		occurrences *= min(1, 3*count/1000)
		if own := float64(len(forms))*passCost + count*stopCost; own < cost {
			rarest, spellings, cost = offset, forms, own
		}
	}
	for _, rare := range spellings {
		probes = append(probes, probe{literal: literal, folded: folded, rare: rare, offset: rarest})
	}
	return probes, cost + occurrences/3*lineCheckCost
}

// find returns the first offset at or after from where the literal starts, or len(text).
func (p *probe) find(text []byte, from int) int {
	for ; from+len(p.literal) <= len(text); from++ {
		skipped := bytes.IndexByte(text[from+p.offset:], p.rare)
		if from += skipped; skipped < 0 || from+len(p.literal) > len(text) {
			break
		}
		if p.isAt(text[from : from+len(p.literal)]) {
			return from
		}
	}
	return len(text)
}

func (p *probe) isAt(text []byte) bool {
	if !p.folded {
		return string(text) == p.literal
	}
	for i, char := range text {
		// This takes some other bytes for each other too, which the DFA sorts out.
		if (char^p.literal[i])&^caseBit != 0 {
			return false
		}
	}
	return true
}
