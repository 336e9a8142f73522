package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func TestAServingFrontendIsConfinedAndInheritsNothing(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Env = append(h.Env, "CONTROL_PLANE_API_KEY=MARKER")
	leaked, err := os.Open(h.Folder("outside", harness.Files{"leaked": ""}).Path("leaked"))
	mustSucceed(t, err)
	defer leaked.Close()
	command := h.Command("devrunner-mcp")
	command.ExtraFiles = []*os.File{leaked}

	for _, client := range []*harness.Client{h.StdioCommand(command).Initialize(), h.HTTP()} {
		process := fmt.Sprint("/proc/", client.Process.Pid)
		environment, err := os.ReadFile(process + "/environ")
		mustSucceed(t, err)
		expectSame(t, strings.Contains(string(environment), "MARKER"), false)
		descriptors, _ := filepath.Glob(process + "/fd/*")
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			expectSame(t, target == leaked.Name(), false)
		}
		threads, _ := filepath.Glob(process + "/task/*/status")
		expectSame(t, len(threads) > 1, true)
		for _, thread := range threads {
			status, _ := os.ReadFile(thread)
			expectSame(t, strings.Contains(string(status), "NoNewPrivs:\t1\nSeccomp:\t2\n"), true)
		}
	}
}
