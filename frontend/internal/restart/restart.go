// Package restart replaces the frontend, as it starts, by a copy that has
// inherited only devrunner's own variables and the descriptors meant for it. A
// tunnel passes on its API key, and unsetting that would leave its value in memory.
//
// This happens in init, and the package imports next to nothing, so that it runs
// before the libraries' own initialisation, which is half of the start-up time.
package restart

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"devrunner/proto/inherited"
)

// ListenerFlag says that descriptor ListenerFD is the socket to serve HTTP on.
const (
	ListenerFlag = "inherited-listener"
	ListenerFD   = 3
)

// doneVariable holds the id of the process that has restarted.
const doneVariable = "DEVRUNNER_RESTARTED"

func init() {
	pid := strconv.Itoa(os.Getpid())
	if os.Getenv(doneVariable) != pid {
		_, _ = os.Stderr.WriteString("devrunner-mcp: cannot drop its environment: " + restart(pid).Error() + "\n")
		os.Exit(1)
	}
}

// restart returns only if it fails.
func restart(pid string) error {
	kept := -1
	if slices.Contains(os.Args, "--"+ListenerFlag) {
		kept = ListenerFD
	}
	if err := inherited.SealDescriptors(kept); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.Setenv(doneVariable, pid); err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "HOME=") && !strings.HasPrefix(variable, "DEVRUNNER_")
	}))
}
