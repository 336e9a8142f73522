package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"devrunner/frontend/e2e/harness"
)

func TestSoakKillingTheBrokerLeavesEachOperationWholeOrAbsent(t *testing.T) {
	t.Parallel()
	for host := range quickOrSoak(1, 2) {
		t.Run(fmt.Sprint(host), func(t *testing.T) { killRepeatedly(t, newDice(host), quickOrSoak(10, 500)) })
	}
}

func killRepeatedly(t *testing.T, dice dice, kills int) {
	h := sandboxHost(t)
	workloads := allWorkloads(h)
	jobs := sandboxedApp(t, h, harness.Files{"a.txt": plainText})
	unanswered := map[string]int{}
	for kill := range kills {
		client := h.Stdio()
		client.Unchecked = true
		var isKilled atomic.Bool
		var working sync.WaitGroup
		answered := make([]atomic.Bool, len(workloads))
		for i, load := range workloads {
			working.Go(func() {
				defer answered[i].Store(true)
				for !isKilled.Load() {
					// A worktree's dependencies may still be arriving when its removal is asked for.
					if result := load.advance(client); result.IsError && result.Code() != "JOB_RUNNING" {
						if !isKilled.Load() {
							t.Errorf("%s: %s", load.name, result.Text)
						}
						return
					}
					answered[i].Store(true)
				}
			})
		}
		client.Begin("run_command", jobs.args(harness.Args{"command": sleepers + "touch made; rm made; sleep 300", "timeout": 600}))
		// Waiting for each workload in turn lets the slow ones get on, however busy the machine is. The pause only spreads the kills.
		harness.Eventually(t, "a call is answered", answered[kill%len(workloads)].Load)
		time.Sleep(time.Duration(dice.IntN(40_000)) * time.Microsecond)
		isKilled.Store(true)
		h.KillBroker()
		client.Process.Kill()
		working.Wait()

		h.StartBroker()
		for _, load := range workloads {
			if load.settle(t, true) {
				unanswered[load.name]++
			}
		}
		expectNoStrayFile(t, h.Dir)
		harness.Eventually(t, "the killed broker's processes are gone", func() bool {
			return !slices.ContainsFunc(h.Processes(), func(process string) bool { return !strings.Contains(process, " "+harness.Binary(t, "devrunner")) })
		})
		if t.Failed() {
			t.FailNow()
		}
	}
	acknowledged := map[string]int{}
	for _, load := range workloads {
		acknowledged[load.name] = load.acknowledged
	}
	figure(t, "%d kills; operations: %v; of those, done but unanswered: %v", kills, acknowledged, unanswered)
	expectSame(t, jobs.works("echo still"), "still\n")
	jobs.Git("fsck", "--no-dangling")
	h.Audit("")
}
