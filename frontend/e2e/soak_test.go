package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// isSoak makes the TestSoak tests long. `make soak` sets it.
var isSoak = os.Getenv("DEVRUNNER_SOAK") == "1"

func quickOrSoak(quick, soak int) int {
	if isSoak {
		return soak
	}
	return quick
}

// dice are seeded by DEVRUNNER_SEED, and by stream, so that each goroutine can have its own.
type dice struct{ *rand.Rand }

func newDice(stream int) dice {
	seed, _ := strconv.ParseUint(os.Getenv("DEVRUNNER_SEED"), 10, 64)
	return dice{rand.New(rand.NewPCG(seed, uint64(stream)))}
}

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// figure logs a measurement in the form that `make soak` shows.
func figure(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Logf("figure: "+format, args...)
}
