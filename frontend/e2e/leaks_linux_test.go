package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"devrunner/frontend/e2e/harness"
	pb "devrunner/proto/devrunner/v1"
)

// mixedCall returns a session's nth call, and whether it is to be refused.
func mixedCall(session string, n int) (tool string, args harness.Args, isRefused bool) {
	own := fmt.Sprint("made/", session)
	mix := []struct {
		tool      string
		args      harness.Args
		isRefused bool
	}{
		{"write_file", harness.Args{"path": own, "content": plainText}, false},
		{"read_file", harness.Args{"path": own}, false},
		{"search_text", harness.Args{"query": fmt.Sprint("plain|", session, n), "regex": true, "path": "sub"}, false},
		{"list_directory", harness.Args{"recursive": true, "path": "sub"}, false},
		{"read_file", harness.Args{"path": fmt.Sprint("missing-", session, n)}, true},
		{"git_status", harness.Args{}, false},
		{"glob_files", harness.Args{"pattern": fmt.Sprint("**/{a,", n, "}*")}, false},
		{"read_file", harness.Args{"path": ".env"}, true},
		{"git_log", harness.Args{}, false},
		{"tail_file", harness.Args{"path": "sub/a.txt"}, false},
		{"file_info", harness.Args{"path": "sub/a.txt", fmt.Sprint("unknown", n): true}, true},
		{"delete_file", harness.Args{"path": own, "expectedSha256": sha256Hex(plainText)}, false},
	}
	switch n % 125 {
	case 120:
		return "run_command", harness.Args{"command": "echo " + session}, false
	case 121:
		return "git_diff", harness.Args{"path": "sub"}, false
	case 122:
		return "git_show", harness.Args{}, false
	case 123:
		return "git_blame", harness.Args{"path": "sub/a.txt"}, false
	case 124:
		return "read_file", harness.Args{"path": "sub/a.txt", "ref": "HEAD"}, false
	}
	call := mix[n%125%len(mix)]
	return call.tool, call.args, call.isRefused
}

// usage is what a process holds while no call is under way.
type usage struct{ memoryMiB, descriptors, goroutines int }

func usageOf(t *testing.T, process *harness.Process) usage {
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", process.Pid))
	mustSucceed(t, err)
	return usage{memoryMiB: statusOf(t, process, "RssAnon") >> 10, descriptors: len(descriptors)}
}

func TestSoakMixedCallsLeaveBothProcessesFlat(t *testing.T) {
	skipUnderRaceDetector(t)
	const sessions = 4
	rounds, callsEach := quickOrSoak(4, 100), quickOrSoak(125, 250)
	h := sandboxHost(t)
	app := editableApp(h, harness.Files{"sub/a.txt": plainText, "made/.keep": ""})
	app.Write(harness.Files{"sub/a.txt": plainText + plainText})
	h.Owner("allow", "app", "commands")
	web, admin := h.HTTP(), pb.NewAdminServiceClient(h.OwnerConn())
	measure := func() (broker, frontend usage) {
		status, err := admin.GetStatus(t.Context(), &pb.GetStatusRequest{})
		mustSucceed(t, err)
		broker = usageOf(t, h.Broker)
		broker.goroutines = int(status.GetGoroutines())
		return broker, usageOf(t, web.Process)
	}
	var warmBroker, warmFrontend usage
	for round := range rounds {
		// One session has a frontend of its own, and the others share the one that lasts.
		clients := []*harness.Client{h.Stdio()}
		for len(clients) < sessions {
			clients = append(clients, h.Dial(web.URL, h.Secret(h.Paths.HTTPToken())).Initialize())
		}
		atOnce(sessions, func(i int) {
			clients[i].Unchecked = true
			for n := 0; n < callsEach && !t.Failed(); n++ {
				tool, args, isRefused := mixedCall(fmt.Sprint(round, "-", i), n)
				if result := clients[i].Try(tool, inApp(args)); result.IsError != isRefused {
					t.Errorf("%s: %s", tool, result.Text)
				}
			}
		})
		clients[0].Close()
		for _, client := range clients[1:] {
			client.Web.CloseIdleConnections()
		}
		if round == rounds/5 {
			warmBroker, warmFrontend = measure()
		}
	}

	// The slack is less than one for each session, so a leak in each session or call shows.
	const slack, memorySlackMiB = 6, 16
	isFlat := func(warm, now usage) bool {
		return now.memoryMiB <= warm.memoryMiB+memorySlackMiB && now.descriptors <= warm.descriptors+slack && now.goroutines <= warm.goroutines+slack
	}
	var broker, frontend usage
	defer func() {
		figure(t, "%d calls; after a fifth and after all: broker %+v, %+v; frontend %+v, %+v", rounds*sessions*callsEach, warmBroker, broker, warmFrontend, frontend)
	}()
	harness.Eventually(t, "both processes are back where they were", func() bool {
		broker, frontend = measure()
		return isFlat(warmBroker, broker) && isFlat(warmFrontend, frontend)
	})
	// The frontend has no status call, but any Go program lists its goroutines on SIGQUIT. The runtime's own are left out.
	web.Process.Signal(syscall.SIGQUIT)
	for stack := range strings.SplitSeq(web.Process.Wait().Stderr, "\n\ngoroutine ") {
		if strings.Contains(stack, "\ncreated by ") && !strings.Contains(stack, "\ncreated by runtime.") {
			frontend.goroutines++
		}
	}
	if frontend.goroutines == 0 || frontend.goroutines > 20 {
		t.Errorf("the frontend has %d goroutines", frontend.goroutines)
	}
}
