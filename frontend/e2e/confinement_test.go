package e2e

import (
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

func TestAConfinedFrontendIsDeniedFilesProgramsAndTheNetwork(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	report := gjson.Parse(h.MustRun(h.Command("devrunner-mcp", "--check-confinement")))
	for _, denied := range []string{"reading files", "listing folders", "writing files", "starting programs", "connecting to the network"} {
		if !report.Get(`enforced.#(=="` + denied + `")`).Exists() {
			t.Errorf("%s is not denied: %s", denied, report.Raw)
		}
	}
}
