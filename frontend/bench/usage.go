package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"devrunner/frontend/e2e/harness"
)

// procValue returns what follows "key:" in a file under /proc, or "".
func procValue(path, key string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procMiB(path, key string) float64 {
	kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(procValue(path, key), " kB"), 64)
	return kibibytes / 1024
}

func statusOf(pid int) string { return fmt.Sprintf("/proc/%d/status", pid) }

// numbersOfThreads reads a file of numbers that each thread of a process has.
func numbersOfThreads(pid int, file string) (threads [][]int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", pid, file))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		var numbers []int
		for field := range strings.FieldsSeq(string(content)) {
			number, _ := strconv.Atoi(field)
			numbers = append(numbers, number)
		}
		if len(numbers) > 0 {
			threads = append(threads, numbers)
		}
	}
	return threads
}

// family returns processes with their descendants, without the wrapper that keeps a peer offline.
func family(pids []int) (members []int) {
	for _, pid := range pids {
		if procValue(statusOf(pid), "Name") != "bwrap" {
			members = append(members, pid)
		}
		for _, children := range numbersOfThreads(pid, "children") {
			members = append(members, family(children)...)
		}
	}
	return members
}

func residentMiB(pids ...int) (total float64) {
	for _, pid := range family(pids) {
		total += procMiB(statusOf(pid), "VmRSS")
	}
	return total
}

func processorTime(pids ...int) (total time.Duration) {
	for _, pid := range family(pids) {
		for _, statistics := range numbersOfThreads(pid, "schedstat") {
			total += time.Duration(statistics[0])
		}
	}
	return total
}

// awaitRest waits for the work that a server does after it has answered.
func awaitRest(t harness.T, server *harness.Process) {
	harness.Eventually(t, "a server is at rest", func() bool {
		before := processorTime(server.Pid)
		time.Sleep(100 * time.Millisecond)
		return (processorTime(server.Pid) - before).Abs() < time.Millisecond
	})
}

// noteIdleProcessor watches processes that nobody calls. The Go runtime's own wake-ups stay under the limit.
func noteIdleProcessor(s *scope, state string, pids ...int) {
	const settling, watched, limit = time.Second, 3 * time.Second, 0.1
	time.Sleep(settling)
	before := processorTime(pids...)
	time.Sleep(watched)
	percent := 100 * float64(processorTime(pids...)-before) / float64(watched)
	s.report.note("Idle CPU, "+state, fmt.Sprintf("%.3f%% of a core", percent), verdict("none: under 0.1%", percent < limit))
}

func measureIdle(s *scope) {
	h := harness.New(s)
	app := h.Project(project, harness.Files{"README.md": "Hello\n"})
	client := h.Stdio()
	client.Call("read_file", harness.Args{"project": project, "path": "README.md"})
	noteIdleProcessor(s, "both processes", h.Broker.Pid, client.Process.Pid)
	broker, frontend := residentMiB(h.Broker.Pid), residentMiB(client.Process.Pid)

	servers := map[peer]*harness.Client{}
	peers := []peer{filesystemPeer, ripgrepPeer, gitPeer, commanderPeer}
	for _, p := range peers {
		servers[p] = p.start(h, s.cache, app.Dir)
		servers[p].Tools()
		awaitRest(s, servers[p].Process)
	}
	isLightest := true
	for _, p := range peers {
		theirs := residentMiB(servers[p].Process.Pid)
		isLightest = isLightest && broker+frontend < theirs
		s.report.note("Idle memory, "+p.name, fmt.Sprintf("%.0f MiB", theirs), "")
	}
	s.report.note("Idle memory, both processes", fmt.Sprintf("%.0f MiB: broker %.0f, frontend %.0f", broker+frontend, broker, frontend),
		verdict("under the lightest peer's", isLightest))
}
