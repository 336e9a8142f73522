package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

// damages are what a power cut, a bad disk or a slip of the hand makes of a file.
var damages = map[string]func(whole string) string{
	"empty":      func(string) string { return "" },
	"cut":        func(whole string) string { return whole[:len(whole)/2] },
	"zeroed":     func(whole string) string { return strings.Repeat("\x00", len(whole)) },
	"other JSON": func(string) string { return `{"version": 1}` + "\n" },
}

// withEachDamage damages a file in each way in turn, and then mends it.
func withEachDamage(t *testing.T, file string, test func()) {
	whole, err := os.ReadFile(file)
	mustSucceed(t, err)
	for name, damage := range damages {
		t.Log(name)
		mustSucceed(t, os.WriteFile(file, []byte(damage(string(whole))), 0o600))
		test()
	}
	mustSucceed(t, os.WriteFile(file, whole, 0o600))
}

func TestADamagedJournalCostsOnlyItsOwnUndo(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.txt": generation(0)})
	client := h.Stdio()
	change := inApp(harness.Args{"changeId": client.Call("write_file", inApp(overwrite("a.txt", 0, 1))).Str("changeId")})
	records, _ := filepath.Glob(h.Paths.State("journal", "changes", "*"))
	withEachDamage(t, records[0], func() {
		damaged := h.Folder(filepath.Dir(records[0]), nil).Read(filepath.Base(records[0]))
		h.Folder(h.Paths.State("journal"), harness.Files{"pending/" + filepath.Base(records[0]): damaged, "changes/.DS_Store": "", "changes/a_b_c_d": ""})
		h.RestartBroker()
		client.Fail("undo", change, "JOURNAL_DAMAGED")
		expectSame(t, app.Read("a.txt"), generation(1))
		client.Call("create_file", inApp(harness.Args{"path": "new", "content": ""}))
		client.Call("undo", inApp(harness.Args{}))
	})
	client.Call("undo", change)
	expectSame(t, app.Read("a.txt"), generation(0))
	expectNoStrayFile(t, h.Dir)

	mustSucceed(t, os.RemoveAll(h.Paths.State("journal")))
	client.Call("write_file", inApp(overwrite("a.txt", 0, 2)))
}

func TestADamagedToolchainRecordIsNamedAndCanBeReset(t *testing.T) {
	h := sandboxHost(t)
	app := sandboxedApp(t, h, harness.Files{"a.txt": plainText})
	withEachDamage(t, h.Paths.State("toolchains.json"), func() {
		h.RestartBroker()
		if result := app.client.Try("run_command", app.args(harness.Args{"command": "true"})); result.IsError && !strings.Contains(result.Text, "toolchains --reset") {
			t.Error(result.Text)
		}
		_, err := pb.NewRunAdminServiceClient(h.OwnerConn()).RecordToolchains(t.Context(), &pb.RecordToolchainsRequest{Forget: true, Environment: h.Env})
		mustSucceed(t, err)
		app.works("true")
	})
}

func TestATornAuditLineSpoilsNoOther(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	h.Folder(filepath.Dir(h.Paths.AuditLog()), harness.Files{"audit.log": `{"tool":"read_file"}` + "\n" + `{"tool":"` + strings.Repeat("x", 10_000)})
	h.StartBroker()
	h.Stdio().Fail("read_file", inApp(harness.Args{"path": "a.txt"}))
	expectSame(t, len(h.Audit("read_file")), 2)
}

// callEveryTool calls each tool but the removal on one project, and fails the test on an error that names no cause.
func callEveryTool(t *testing.T, client *harness.Client, s *sweep, project string) (codes map[string]string) {
	codes = map[string]string{}
	for _, tool := range catalog.Tools(s.set) {
		calls := s.plainCalls(tool)
		if args := calls[len(calls)-1]; args["project"] != nil && tool.Tool.GetName() != "git_worktree_remove" {
			args["project"] = project
			result := client.Try(tool.Tool.GetName(), args)
			if codes[tool.Tool.GetName()] = result.Code(); result.Code() == "INTERNAL" || result.Code() == "GIT_FAILED" {
				t.Errorf("%s: %s", tool.Tool.GetName(), result.Text)
			}
		}
	}
	return codes
}

func TestADamagedGitIndexIsNamedAndNeverCommitted(t *testing.T) {
	h := sandboxHost(t)
	s := newSweep(t, h, pb.ToolSet_TOOL_SET_REGISTRY, h.Project("app", harness.Files{"package.json": sweptScript}))
	client, project := h.Stdio(), filepath.Base(s.worktree.Dir)
	head := s.worktree.Git("rev-parse", "HEAD")
	withEachDamage(t, s.worktree.Git("rev-parse", "--path-format=absolute", "--git-path", "index"), func() {
		codes := callEveryTool(t, client, s, project)
		expectSame(t, codes["git_status"]+" "+codes["git_diff"]+" "+codes["git_commit"], "GIT_INDEX_DAMAGED GIT_INDEX_DAMAGED GIT_INDEX_DAMAGED")
		expectSame(t, codes["list_directory"]+codes["search_text"]+codes["run_command"]+codes["git_log"], "")
		client.Fail("git_worktree_remove", harness.Args{"project": project}, "GIT_INDEX_DAMAGED")
		expectSame(t, s.worktree.Git("rev-parse", "HEAD"), head)
	})
	client.Call("git_commit", harness.Args{"project": project, "message": "Go on"})
}

func TestEveryToolSaysThatAWorktreesFolderIsGone(t *testing.T) {
	h := sandboxHost(t)
	s := newSweep(t, h, pb.ToolSet_TOOL_SET_REGISTRY, h.Project("app", harness.Files{"package.json": sweptScript}))
	client := h.Stdio()
	doomed := client.Call("git_worktree_create", inApp(harness.Args{"branch": "mcp/doomed"}))
	callEveryTool(t, client, s, doomed.Str("project"))
	mustSucceed(t, os.RemoveAll(doomed.Str("root")))
	for tool, code := range callEveryTool(t, client, s, doomed.Str("project")) {
		if code != "ROOT_NOT_FOUND" {
			t.Errorf("%s gave %q", tool, code)
		}
	}
	expectSame(t, h.Folder(h.Paths.Worktrees(), nil).Has(doomed.Str("project")), false)
	client.Call("git_worktree_remove", harness.Args{"project": doomed.Str("project")})
}
