package sandbox

import (
	"fmt"
	"os"
	"strconv"

	"devrunner/proto/fault"
)

// The broker's environment variables that change the limits.
const (
	processesVariable = "DEVRUNNER_MAX_PROCESSES"
	memoryVariable    = "DEVRUNNER_MAX_MEMORY_MB"
)

const (
	defaultProcesses  = 512
	defaultMemoryMB   = 8 << 10
	threadsPerProcess = 8
	// minThreads lets a few programs that start a thread per core run under a low limit on processes.
	minThreads = 1024
)

// Limits caps a command with all its descendants.
type Limits struct {
	Processes int
	MemoryMB  int
}

// usage is what a command and its descendants use at one moment.
type usage struct {
	processes, threads int
	memoryBytes        int64
}

func configuredLimits() (Limits, error) {
	limits := Limits{Processes: defaultProcesses, MemoryMB: defaultMemoryMB}
	if half := int(physicalMemory() >> 21); half > 0 {
		limits.MemoryMB = min(limits.MemoryMB, half)
	}
	for variable, limit := range map[string]*int{processesVariable: &limits.Processes, memoryVariable: &limits.MemoryMB} {
		text := os.Getenv(variable)
		if text == "" {
			continue
		}
		value, err := strconv.ParseInt(text, 10, 32)
		if err != nil || value <= 0 {
			return Limits{}, fmt.Errorf("%s must be a positive whole number, not %q", variable, text)
		}
		*limit = int(value)
	}
	return limits, nil
}

func (l Limits) threads() int { return max(l.Processes*threadsPerProcess, minThreads) }

func (l Limits) check(used usage) error {
	switch {
	case used.processes > l.Processes || used.threads >= l.threads():
		return fault.TooLarge("PROCESS_LIMIT", "The command had more than %d processes or %d threads and was stopped.", l.Processes, l.threads()).
			Then("Use fewer workers. The owner can set %s for the broker.", processesVariable)
	case used.memoryBytes > int64(l.MemoryMB)<<20:
		return fault.TooLarge("MEMORY_LIMIT", "The command used more than %d MiB of memory and was stopped.", l.MemoryMB).
			Then("Run less at once. The owner can set %s for the broker.", memoryVariable)
	}
	return nil
}
