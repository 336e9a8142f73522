package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"devrunner/broker/internal/atomicfile"
	"devrunner/proto/fault"
)

// Both names are Local MCP Dev Runner's.
const (
	killFile     = "run-script.kill"
	killVariable = "RUN_SCRIPT_KILL_SWITCH"
)

// CheckKillSwitch fails while the owner forbids every command. In doubt, the owner does.
func (r *Runner) CheckKillSwitch() error {
	refusal := fault.Denied("KILL_SWITCH_ACTIVE", "The owner has switched all commands off.")
	if strings.EqualFold(strings.TrimSpace(os.Getenv(killVariable)), "on") {
		return refusal.Then("The owner can restart the broker without %s.", killVariable)
	}
	if _, err := os.Lstat(r.paths.State(killFile)); !errors.Is(err, fs.ErrNotExist) {
		return refusal.Then("The owner can run `devrunner kill off`.")
	}
	return nil
}

// SetKillSwitch forbids or allows commands until it is set again.
func (r *Runner) SetKillSwitch(active bool) error {
	if active {
		return atomicfile.Write(r.paths.State(killFile), nil)
	}
	return os.RemoveAll(r.paths.State(killFile))
}
