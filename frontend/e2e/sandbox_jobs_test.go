package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
	pb "devrunner/proto/devrunner/v1"
)

const untilGo = "until [ -e go ]; do sleep 0.05; done; "

func TestSandboxRunReportsHowItEnded(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", harness.Files{"file": ""}))
	result := s.run(`cat; printf '\033[31mred\033[0m\r\n\377 ghp_%036d' 0; echo '{"jsonrpc":"2.0"}' >&2; exit 3`)
	want := `[3,"EXECUTED",null,null,false,false,"none","red\n` + "\uFFFD" + ` [redacted:github-token]","{\"jsonrpc\":\"2.0\"}\n"]`
	if got := result.Get("[exitCode,decision,signal,reason,timedOut,cancelled,network,stdout,stderr]").Raw; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if missing := s.run("no-such-program"); missing.Int("exitCode") != 127 {
		t.Errorf("got %s", missing.Raw)
	} else {
		wantHint(t, missing, "devrunner toolchains")
	}
	if broken := s.run("if ("); broken.Int("exitCode") != 2 {
		t.Errorf("a syntax error gave %s", broken.Raw)
	}
	s.client.Fail("run_command", harness.Args{"command": "true", "cwd": ".."}, "escapes")
	s.client.Fail("run_command", harness.Args{"command": "true", "cwd": "file"}, "not a directory")
	s.client.Fail("run_command", harness.Args{"command": "true", "timeout": 3601}, "INVALID_ARGUMENT")
	s.client.Fail("run_command", harness.Args{"command": "a\x00b"}, "COMMAND_INVALID")
	s.client.Fail("run_command", harness.Args{"command": strings.Repeat("x", 200_000)}, "COMMAND_TOO_LONG")
	h.Owner("readonly", "on")
	s.client.Fail("run_command", harness.Args{"command": "true"}, "read-only mode")
}

func TestSandboxCommandsNeedAGrantAndAWritableProject(t *testing.T) {
	h := sandboxHost(t)
	source := h.Project("app", harness.Files{"file": ""})
	s := sandboxedWorktree(t, h, "app")
	s.client.Fail("run_command", s.args(harness.Args{"command": "touch ran"}), "COMMANDS_NOT_ALLOWED", "devrunner allow app commands")
	h.Owner("allow", "app", "commands")
	s.client.Fail("run_command", harness.Args{"project": "app", "command": "touch ran"}, "Project is read-only")
	if s.Has("ran") || source.Has("ran") {
		t.Error("a refused command ran")
	}
	running := s.start(sleepers + "echo started; wait")
	s.client.Fail("job_output", harness.Args{"project": "app", "jobId": running.Str("jobId")}, "JOB_UNKNOWN")
	s.client.Fail("job_cancel", harness.Args{"project": "app", "jobId": running.Str("jobId")}, "JOB_UNKNOWN")
	h.Owner("deny", "app", "commands")
	s.wantStopped(running, "GRANT_WITHDRAWN")
}

func TestSandboxEndsTheWholeTree(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", nil))
	tree := sleepers + "trap '' TERM; "
	if runtime.GOOS == "linux" {
		tree += `setsid sh -c 'sleep 300; :' "$PWD/sleeper" & `
	}
	start := func() harness.Result {
		running := s.start(tree + "echo started; wait")
		harness.Eventually(t, "the sleepers run", func() bool { return len(s.sleepersLeft()) >= 2 })
		return running
	}

	if stdout := s.works(tree + "echo partial"); stdout != "partial\n" || len(s.sleepersLeft()) > 0 {
		t.Errorf("after an exit, stdout is %q and these remain: %q", stdout, s.sleepersLeft())
	}
	overrun := s.call("run_command", harness.Args{"command": "printf partial; " + tree + "wait", "timeout": 2})
	s.wantStopped(overrun, "TIMEOUT")
	if got := overrun.Get("[timedOut,decision,signal,stdout]").Raw; got != `[true,"TIMEOUT","SIGKILL","partial"]` {
		t.Errorf("a time-out gave %s", got)
	}

	running := start()
	if cancelled := s.client.Call("job_cancel", harness.Args{"jobId": running.Str("jobId")}); !cancelled.Bool("cancelled") {
		t.Errorf("got %s", cancelled.Raw)
	}
	s.wantStopped(running, "CANCELLED")

	call := s.client.Begin("run_command", harness.Args{"command": tree + "wait", "timeout": 600})
	harness.Eventually(t, "the sleepers run", func() bool { return len(s.sleepersLeft()) >= 2 })
	call.Cancel()
	harness.Eventually(t, "a cancelled call ends them", func() bool { return len(s.sleepersLeft()) == 0 })

	start()
	h.KillBroker()
	harness.Eventually(t, "the broker's death ends them", func() bool { return len(s.sleepersLeft()) == 0 })
}

func TestSandboxKillSwitch(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", nil))
	for _, switchOn := range []func(){
		func() { h.Owner("kill", "on") },
		func() { mustSucceed(t, os.WriteFile(h.Paths.State("run-script.kill"), nil, 0o600)) },
	} {
		running := s.start(sleepers + "echo started; wait")
		switchOn()
		s.wantStopped(running, "KILL_SWITCH_ACTIVE")
		s.client.Fail("run_command", harness.Args{"command": "true"}, "KILL_SWITCH_ACTIVE", "devrunner kill off")
		h.Owner("kill", "off")
	}
	h.Env = append(h.Env, "RUN_SCRIPT_KILL_SWITCH= On ")
	h.RestartBroker()
	h.Workspace(s.Dir).Stdio().Fail("run_command", harness.Args{"command": "true"}, "KILL_SWITCH_ACTIVE")
	if off := h.TryOwner("kill", "off"); off.Code == 0 || !strings.Contains(off.Stderr, "RUN_SCRIPT_KILL_SWITCH") {
		t.Errorf("kill off gave %+v", off)
	}
}

func TestSandboxCapsProcessesMemoryAndOutput(t *testing.T) {
	h := sandboxHost(t, "DEVRUNNER_MAX_PROCESSES=30", "DEVRUNNER_MAX_MEMORY_MB=48")
	s := sandboxedWorkspace(t, h, h.Folder("app", nil))
	s.wantStopped(s.run("for a in 1 2 3 4 5; do for b in 1 2 3 4; do "+sleepers+"done; done; wait"), "PROCESS_LIMIT")
	s.wantStopped(s.run(`awk 'BEGIN { s = "x"; for (i = 0; i < 26; i++) s = s s; system("sleep 300") }'`), "MEMORY_LIMIT")
	if runtime.GOOS == "linux" {
		s.wantStopped(s.run("head -c 64000000 /dev/zero >$TMPDIR/big; sleep 300"), "MEMORY_LIMIT")
	}
	endless := s.run("yes endless")
	s.wantStopped(endless, "OUTPUT_LIMIT")
	if !endless.Bool("stdoutTruncated") || len(endless.Str("stdout")) > 256<<10 {
		t.Errorf("endless output gave %d bytes", len(endless.Str("stdout")))
	}
	s.works("true")
}

func TestSandboxJobOutlivesItsCallAndItsFrontend(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedApp(t, h, harness.Files{".gitignore": "*\n!.gitignore\n"})
	command := "echo x >>starts; echo first; " + untilGo + "echo second; exit 4"
	running := s.start(command)
	if got := running.Get("[running,exitCode,decision,stdout]").Raw; got != `[true,null,"RUNNING","first\n"]` {
		t.Errorf("got %s", got)
	}
	s.client.Process.Kill()
	s.client = h.HTTP()
	job := harness.Args{"jobId": running.Str("jobId"), "cursor": running.Str("cursor"), "waitSeconds": 0}
	if retry := s.client.Call("run_command", s.args(harness.Args{"command": command, "timeout": 600, "waitSeconds": 0})); retry.Str("jobId") != running.Str("jobId") {
		t.Errorf("a retry started another job: %s", retry.Raw)
	}
	// Web clients bring a new session with each call.
	for range 50 {
		token := strings.TrimPrefix(s.client.Header.Get("Authorization"), "Bearer ")
		if poll := h.Dial(s.client.URL, token).Call("job_output", s.args(job)); !poll.Bool("running") || poll.Str("stdout") != "" {
			t.Fatalf("got %s", poll.Raw)
		}
	}
	s.Write(harness.Files{"go": ""})
	s.await(running)
	if got := s.client.Call("job_output", s.args(job)).Get("[running,exitCode,stdout]").Raw; got != `[false,4,"second\n"]` || s.Read("starts") != "x\n" {
		t.Errorf("got %s after these starts: %q", got, s.Read("starts"))
	}
	if late := s.client.Call("job_cancel", s.args(harness.Args{"jobId": running.Str("jobId")})); late.Bool("cancelled") {
		t.Errorf("got %s", late.Raw)
	}
	lines := h.Audit("run_command")
	if got := lines[len(lines)-1].Get("[result,exitCode,decision,jobId]").Raw; got != fmt.Sprintf(`["ended",4,"EXECUTED",%q]`, running.Str("jobId")) {
		t.Errorf("the audit log ends with %s", got)
	}
}

func TestSandboxOutputIsStreamedAndPaged(t *testing.T) {
	h := sandboxHost(t)
	folder := h.Folder("app", nil)
	s := &sandboxed{Folder: folder, t: t, host: h, client: h.Workspace(folder.Dir).HTTP()}
	call := s.client.Begin("run_command", harness.Args{"command": "echo early; " + untilGo + "seq 100000; echo warning >&2", "timeout": 600})
	harness.Eventually(t, "progress arrives", func() bool { return slices.Contains(call.Progress(), "early\n") })
	s.Write(harness.Files{"go": ""})
	page := call.Wait()
	if !page.Bool("running") && (!page.Bool("stdoutTruncated") || !strings.HasSuffix(page.Str("stdout"), "\n100000\n")) {
		t.Errorf("the result lacks the end of the output")
	}
	read, _, _ := strings.Cut(page.Str("stdout"), "\n…[truncated]…\n")
	for page.Bool("more") || page.Bool("running") {
		page = s.client.Call("job_output", harness.Args{"jobId": page.Str("jobId"), "cursor": page.Str("cursor")})
		read += page.Str("stdout")
	}
	var want strings.Builder
	want.WriteString("early\n")
	for n := range 100_000 {
		fmt.Fprintln(&want, n+1)
	}
	if read != want.String() {
		t.Errorf("the pages hold %d bytes, want %d", len(read), want.Len())
	}
	s.client.Fail("job_output", harness.Args{"jobId": page.Str("jobId"), "cursor": "99999999.0"}, "CURSOR_INVALID")
}

func TestSandboxJobsAreQueuedAndTheOwnerSeesThem(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedWorkspace(t, h, h.Folder("app", nil))
	var first harness.Result
	for n := range 8 {
		if running := s.start(fmt.Sprintf("echo %d; sleep 300", n)); n == 0 {
			first = running
		}
	}
	queued := s.client.Call("run_command", harness.Args{"command": "echo ninth", "waitSeconds": 1})
	admin := pb.NewRunAdminServiceClient(h.OwnerConn())
	listed, err := admin.ListJobs(t.Context(), &pb.ListJobsRequest{})
	mustSucceed(t, err)
	if newest := listed.GetJobs()[0]; queued.Str("decision") != "QUEUED" || newest.GetState() != "queued" || newest.GetTitle() != "echo ninth" {
		t.Errorf("the ninth job is %s, listed as %v", queued.Raw, newest)
	}
	stream, err := admin.FollowJob(t.Context(), &pb.FollowJobRequest{Id: queued.Str("jobId")})
	mustSucceed(t, err)
	_, err = admin.CancelJob(t.Context(), &pb.CancelJobRequest{Id: first.Str("jobId")})
	var followed string
	for err == nil {
		var message *pb.FollowJobResponse
		message, err = stream.Recv()
		followed += message.GetStdout()
	}
	if !errors.Is(err, io.EOF) || followed != "ninth\n" {
		t.Errorf("following gave %q, %v", followed, err)
	}
}

func TestSandboxThatIsMissingOrLeaksRunsNothing(t *testing.T) {
	onlyOnLinux(t, "sandbox-exec is part of macOS")
	bwrap := "exec " + harness.Need(t, "bwrap")
	h := sandboxHost(t)
	folder := h.Folder("app", harness.Files{"file": "text"})
	for launcher, cause := range map[string]string{
		"": "install the bubblewrap package",
		"echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1": "apparmor_parser",
		`while [ "$1" != -- ]; do shift; done; shift; exec "$@"`:          "did not report a sandbox",
		// It passes every option on, and shows the canary's surroundings besides.
		`for a; do shift; [ "$a" = --remount-ro ] && [ -z "$done" ] && done=1 && set -- "$@" $LEAK; set -- "$@" "$a"; done; ` + bwrap + ` "$@"`: "reads outside its folder",
	} {
		stub := h.Folder("stub", nil).Path("bwrap")
		mustSucceed(t, os.RemoveAll(stub))
		if launcher != "" {
			leak := fmt.Sprintf(`LEAK=$(f=$(echo %s/*/outside); echo --ro-bind $f $f)`, h.Paths.State("sandbox", "run"))
			h.MustRun(h.Command("sh", "-c", `printf '#!/bin/sh\n%s\n%s\n' "$1" "$2" >"$0"; chmod +x "$0"`, stub, leak, launcher))
		}
		h.Env = append(h.Env, "DEVRUNNER_BWRAP="+stub)
		h.RestartBroker()
		client := h.Workspace(folder.Dir).Stdio()
		client.Fail("run_command", harness.Args{"command": "touch ran"}, "SANDBOX_BACKEND_UNAVAILABLE", cause)
		client.Call("read_file", harness.Args{"path": "file"})
	}
	if folder.Has("ran") {
		t.Error("a command ran")
	}
}
