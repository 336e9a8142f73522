package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
	pb "devrunner/proto/devrunner/v1"
)

// sleepers starts descendants that would outlive their shell, and that sandboxed.sleepersLeft finds.
const sleepers = `sh -c 'sleep 300; :' "$PWD/sleeper" & (sh -c 'sleep 300; :' "$PWD/sleeper" &); `

// sandboxHost returns a host whose broker has these further variables and a sandbox that works.
func sandboxHost(t *testing.T, env ...string) *harness.Host {
	t.Helper()
	t.Parallel()
	h := harness.NewIdle(t)
	plain := h.Env
	h.Env = slices.Concat(plain, env)
	h.StartBroker()
	h.Env = plain
	described, err := pb.NewRunAdminServiceClient(h.OwnerConn()).DescribeSandbox(t.Context(), &pb.DescribeSandboxRequest{})
	switch {
	case err != nil:
		t.Fatal(err)
	case described.GetAvailable():
	case os.Getenv("DEVRUNNER_REQUIRE_SANDBOX") == "1" || os.Getenv("CI") == "true":
		t.Fatal(described.GetProblem(), described.GetRemedy())
	default:
		t.Skip(described.GetProblem())
	}
	return h
}

// sandboxed is a project in which a client runs commands.
type sandboxed struct {
	*harness.Folder
	t      *testing.T
	host   *harness.Host
	client *harness.Client
	// project is empty for a workspace.
	project string
}

// sandboxedWorkspace serves a folder in place.
func sandboxedWorkspace(t *testing.T, h *harness.Host, folder *harness.Folder) *sandboxed {
	return &sandboxed{Folder: folder, t: t, host: h, client: h.Workspace(folder.Dir).Stdio()}
}

// sandboxedWorktree makes a fresh worktree of a registered project.
func sandboxedWorktree(t *testing.T, h *harness.Host, source string) *sandboxed {
	t.Helper()
	client := h.Stdio()
	created := client.Call("git_worktree_create", harness.Args{"project": source, "branch": "mcp/work"})
	return &sandboxed{Folder: h.Folder(filepath.Join(h.Paths.Worktrees(), created.Str("project")), nil), t: t, host: h, client: client, project: created.Str("project")}
}

// sandboxedApp registers the project app with commands allowed, and makes a worktree of it.
func sandboxedApp(t *testing.T, h *harness.Host, files harness.Files) *sandboxed {
	t.Helper()
	h.Project("app", files)
	h.Owner("allow", "app", "commands")
	return sandboxedWorktree(t, h, "app")
}

func (s *sandboxed) args(args harness.Args) harness.Args {
	if args = maps.Clone(args); s.project != "" {
		args["project"] = s.project
	}
	return args
}

// call calls a tool that starts a job, and follows the job to its end.
func (s *sandboxed) call(tool string, args harness.Args) harness.Result {
	s.t.Helper()
	return s.await(s.client.Call(tool, s.args(args)))
}

func (s *sandboxed) await(result harness.Result) harness.Result {
	s.t.Helper()
	for result.Bool("running") {
		result = s.client.Call("job_output", s.args(harness.Args{"jobId": result.Str("jobId")}))
	}
	return result
}

func (s *sandboxed) run(command string) harness.Result {
	s.t.Helper()
	return s.call("run_command", harness.Args{"command": command, "timeout": 600})
}

// start returns once the command has printed its first line.
func (s *sandboxed) start(command string) harness.Result {
	s.t.Helper()
	result := s.client.Call("run_command", s.args(harness.Args{"command": command, "timeout": 600, "waitSeconds": 0}))
	harness.Eventually(s.t, "the command prints", func() bool {
		result = s.client.Call("job_output", s.args(harness.Args{"jobId": result.Str("jobId"), "waitSeconds": 0}))
		return result.Str("stdout") != "" || !result.Bool("running")
	})
	return result
}

// works runs a command that must succeed, and returns its stdout.
func (s *sandboxed) works(command string) string {
	s.t.Helper()
	result := s.run(command)
	if result.Int("exitCode") != 0 {
		s.t.Errorf("%s failed: %s", command, result.Raw)
	}
	return result.Str("stdout")
}

// refuses runs commands that must each fail, in one sandbox.
func (s *sandboxed) refuses(commands ...string) {
	s.t.Helper()
	var script strings.Builder
	for _, command := range commands {
		script.WriteString("(" + command + ") >/dev/null && cat <<'END'\n" + command + "\nEND\n")
	}
	if stdout := s.run(script.String() + "echo checked").Str("stdout"); stdout != "checked\n" {
		s.t.Errorf("the sandbox allowed:\n%s", stdout)
	}
}

func (s *sandboxed) wantStopped(result harness.Result, reason string) {
	s.t.Helper()
	if result = s.await(result); result.Str("reason") != reason || result.Int("exitCode") != -1 || result.Str("descendantState") != "none" {
		s.t.Errorf("want a run that was stopped for %s, got %.1000s", reason, result.Raw)
	}
	if left := s.sleepersLeft(); len(left) > 0 {
		s.t.Errorf("processes remain: %q", left)
	}
}

func (s *sandboxed) sleepersLeft() []string {
	return slices.DeleteFunc(s.host.Processes(), func(process string) bool { return !strings.Contains(process, s.Dir+"/sleeper") })
}

func wantHint(t *testing.T, result harness.Result, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(result.Strs("hints"), "\n"), phrase) {
		t.Errorf("no hint has %q: %s", phrase, result.Raw)
	}
}

func onlyOnLinux(t *testing.T, why string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip(why)
	}
}
