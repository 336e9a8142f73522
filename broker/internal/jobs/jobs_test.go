package jobs

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"devrunner/proto/fault"
)

// withManager runs a test on a fake clock.
func withManager(t *testing.T, test func(t *testing.T, m *Manager)) {
	synctest.Test(t, func(t *testing.T) {
		m := New(zap.NewNop())
		defer m.Close()
		test(t, m)
	})
}

func untilCancelled(ctx context.Context, _ *Job) (any, error) {
	<-ctx.Done()
	return nil, context.Cause(ctx)
}

func mustStart(t *testing.T, m *Manager, spec Spec) *Job {
	t.Helper()
	if spec.Work == nil {
		spec.Work = untilCancelled
	}
	job, _, err := m.Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
	return job
}

func wantState(t *testing.T, job *Job, want State) {
	t.Helper()
	synctest.Wait()
	if state, _ := job.Status(); state != want {
		t.Fatalf("the job is %s, want %s", state, want)
	}
}

func TestRepeatedCallJoinsOnlyItsOwnLiveJob(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		spec := Spec{Kind: Run, Root: "/a", Key: "test"}
		first := mustStart(t, m, spec)
		if mustStart(t, m, spec) != first {
			t.Error("a repeated call started a second job")
		}
		if mustStart(t, m, Spec{Kind: Run, Root: "/b", Key: "test"}) == first {
			t.Error("another project joined the job")
		}
		if _, err := m.Find("/b", first.ID); !fault.Is(err, "JOB_UNKNOWN") {
			t.Errorf("another project finds the job: %v", err)
		}
		first.Cancel(ErrCancelled)
		if mustStart(t, m, spec) == first {
			t.Error("a cancelled job was joined")
		}
	})
}

func TestQueueIsBoundedPerKind(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		var started []*Job
		for range maxActivePerKind {
			started = append(started, mustStart(t, m, Spec{Kind: Run, Root: "/a"}))
		}
		wantState(t, started[maxRunningPerKind-1], Running)
		wantState(t, started[maxRunningPerKind], Queued)
		if _, _, err := m.Start(Spec{Kind: Run, Root: "/a"}); !fault.Is(err, "JOB_QUEUE_FULL") {
			t.Errorf("a full queue gave %v", err)
		}
		wantState(t, mustStart(t, m, Spec{Kind: Download, Root: "/a"}), Running)
		started[len(started)-1].Cancel(ErrCancelled)
		wantState(t, started[len(started)-1], Done)
		started[0].Cancel(ErrCancelled)
		wantState(t, started[maxRunningPerKind], Running)
		wantState(t, started[maxRunningPerKind+1], Queued)
	})
}

func TestRunWaitsForItsRootsPreparation(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		preparation := mustStart(t, m, Spec{Kind: Preparation, Root: "/a"})
		run := mustStart(t, m, Spec{Kind: Run, Root: "/a"})
		wantState(t, run, Queued)
		wantState(t, mustStart(t, m, Spec{Kind: Run, Root: "/b"}), Running)
		preparation.Cancel(ErrCancelled)
		wantState(t, run, Running)
	})
}

func TestHoldAndJobsExcludeEachOther(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		job := mustStart(t, m, Spec{Kind: Run, Root: "/a"})
		if _, err := m.Hold("/a"); !fault.Is(err, "JOB_RUNNING") {
			t.Fatalf("holding a busy root gave %v", err)
		}
		m.CancelAll("/a")
		<-job.Done()
		release, err := m.Hold("/a")
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := m.Start(Spec{Kind: Run, Root: "/a"}); !fault.Is(err, "PROJECT_BUSY") {
			t.Errorf("starting in a held root gave %v", err)
		}
		release()
		mustStart(t, m, Spec{Kind: Run, Root: "/a"})
	})
}

func TestCancelledCallStopsOnlyAJobThatNobodyKnows(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		giveUp := func(job *Job) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			if _, err := job.Wait(ctx, MaxPatience, nil); !errors.Is(err, context.Canceled) {
				t.Fatalf("Wait gave %v", err)
			}
		}
		abandoned, retried := mustStart(t, m, Spec{Kind: Run}), mustStart(t, m, Spec{Kind: Run})
		giveUp(abandoned)
		giveUp(retried)
		if done, err := retried.Wait(t.Context(), MaxPatience, nil); done || err != nil {
			t.Fatalf("the retry gave %v, %v", done, err)
		}
		giveUp(retried)
		time.Sleep(time.Minute)
		wantState(t, abandoned, Done)
		wantState(t, retried, Running)
	})
}

func TestWaitAnswersBeforeTheCallsDeadline(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if done, err := mustStart(t, m, Spec{Kind: Run}).Wait(ctx, MaxPatience, nil); done || err != nil {
			t.Errorf("Wait gave %v, %v", done, err)
		}
	})
}

func TestPanicEndsOnlyItsJob(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		job := mustStart(t, m, Spec{Kind: Run, Work: func(context.Context, *Job) (any, error) { panic("bug") }})
		if _, err := Result[int](job); !fault.Is(err, "INTERNAL") || m.Active() != 0 {
			t.Errorf("the job gave %v, and %d are active", err, m.Active())
		}
	})
}

func TestRetentionIsBoundedInCountBytesAndTime(t *testing.T) {
	withManager(t, func(t *testing.T, m *Manager) {
		print := func(size int) *Job {
			return mustStart(t, m, Spec{Kind: Run, Work: func(_ context.Context, job *Job) (any, error) {
				job.Print(Stdout, make([]byte, size))
				return size, nil
			}})
		}
		for range 1000 {
			print(1)
		}
		if kept := len(m.List()); kept != maxKeptJobs {
			t.Errorf("%d small jobs are kept", kept)
		}
		for range 5 {
			if job := print(MaxOutputBytes + 1); !errors.Is(context.Cause(job.ctx), ErrOutputLimit) {
				t.Errorf("too much output gave %v", context.Cause(job.ctx))
			}
		}
		if kept := len(m.List()); kept != maxKeptBytes/MaxOutputBytes {
			t.Errorf("%d large jobs are kept", kept)
		}
		time.Sleep(keptFor + time.Second)
		if kept := len(m.List()); kept != 0 {
			t.Errorf("%d old jobs are kept", kept)
		}
	})
}

func TestCursorsReachEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := &Job{}
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aé世😀\n")), 0, 300, -1)
		printed := [2]string{text.Draw(t, "stdout"), text.Draw(t, "stderr")}
		job.Print(Stdout, []byte(printed[Stdout]))
		job.Print(Stderr, []byte(printed[Stderr]))
		limit := rapid.IntRange(20, 200).Draw(t, "limit")
		page := job.Summary(limit)
		var read [2]string
		for stream := range read {
			read[stream], _, _ = strings.Cut(page.Text[stream], "\n…[truncated]…\n")
		}
		for page.More[Stdout] || page.More[Stderr] {
			cursor, err := job.ParseCursor(page.Next.String())
			if err != nil {
				t.Fatal(err)
			}
			page = job.Read(cursor, limit)
			for stream, text := range page.Text {
				if read[stream] += text; len(text) > limit || !utf8.ValidString(text) {
					t.Fatalf("bad page %q", text)
				}
			}
		}
		if read != printed {
			t.Fatalf("read %q, want %q", read, printed)
		}
		for _, bad := range []string{"x", "-1.0", "0", "0.0.0", "0." + strconv.Itoa(len(printed[Stderr])+1)} {
			if _, err := job.ParseCursor(bad); !fault.Is(err, "CURSOR_INVALID") {
				t.Fatalf("cursor %q gave %v", bad, err)
			}
		}
	})
}
