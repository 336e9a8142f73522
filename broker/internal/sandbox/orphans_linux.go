package sandbox

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// endOrphans ends the launchers that a killed broker left. If bubblewrap dies with the broker just
// after it has forked, its child waits for it for ever. They are known by the folder of copies
// of /etc, which only the broker that holds the state folder's lock passes.
func endOrphans(copies string) {
	mark := "\x00--ro-bind\x00" + copies + "/"
	// One that is still starting may fork while it is being found.
	for attempt := 0; attempt < 10 && endLaunchers(mark); attempt++ {
		time.Sleep(10 * time.Millisecond)
	}
}

func endLaunchers(mark string) (anyFound bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The handle comes first, so that the signal cannot reach a later process with this id.
		process, err := os.FindProcess(pid)
		if err != nil {
			continue
		}
		if arguments, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); strings.Contains(string(arguments), mark) && process.Kill() == nil {
			anyFound = true
		}
		_ = process.Release()
	}
	return anyFound
}
