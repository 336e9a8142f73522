// Package e2e tests the two real binaries from outside, as a client and the owner use them.
package e2e

import (
	"os"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m.Run)) }
