package e2e

import (
	"os"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func TestANewBrokerEndsOnlyTheLaunchersThatTheLastOneLeft(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	waitingWith := func(folder string) *harness.Process {
		input, held, err := os.Pipe()
		mustSucceed(t, err)
		t.Cleanup(func() { _, _ = input.Close(), held.Close() })
		command := h.Command("sh", "-c", "read line", "bwrap", "--ro-bind", folder, "/etc")
		command.Stdin = input
		return h.Start(command)
	}
	left, other := waitingWith(h.Paths.State("sandbox", "etc", "v1-0")), waitingWith(h.Dir+"/etc/v1-0")
	h.StartBroker()
	expectSame(t, left.Wait().Code, -1)
	expectSame(t, other.Exited(), false)
}
