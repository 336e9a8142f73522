package harness

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// Processes lists, as "PID COMMAND", the processes whose command line names a
// path of the host or, on Linux, whose working folder is one.
func (h *Host) Processes() []string {
	h.t.Helper()
	var found []string
	if runtime.GOOS != "linux" {
		listing, err := exec.Command("ps", "-xww", "-o", "pid=,command=").Output()
		must(h.t, err)
		for line := range strings.Lines(string(listing)) {
			if strings.Contains(line, h.Dir+"/") {
				found = append(found, strings.TrimSpace(line))
			}
		}
		return found
	}
	entries, err := os.ReadDir("/proc")
	must(h.t, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
			folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			if strings.Contains(folder+"/ "+string(command), h.Dir+"/") {
				found = append(found, fmt.Sprint(pid, " ", strings.ReplaceAll(string(command), "\x00", " ")))
			}
		}
	}
	return found
}

// CheckNoProcessLeft fails the test unless all of the host's processes end soon. It runs at the end of every test.
func (h *Host) CheckNoProcessLeft() {
	h.t.Helper()
	if !poll(30*time.Second, func() bool { return len(h.Processes()) == 0 }) {
		h.t.Errorf("processes were left behind:\n%s", strings.Join(h.Processes(), "\n"))
	}
}
