package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

// branching is the project "app" with a client that makes worktrees of it.
type branching struct {
	t      *testing.T
	h      *harness.Host
	app    *harness.Folder
	client *harness.Client
}

// managedWorktree is a worktree as its client and its owner see it.
type managedWorktree struct {
	*harness.Folder
	name    string
	created harness.Result
}

func newBranching(t *testing.T, files harness.Files) *branching {
	t.Helper()
	return branchingOn(t, harness.New(t), files)
}

func branchingOn(t *testing.T, h *harness.Host, files harness.Files) *branching {
	t.Helper()
	return &branching{t: t, h: h, app: h.Project("app", files), client: h.Stdio()}
}

// withEachGit runs a test with the git on PATH, and with a current one in each of its storage formats.
func withEachGit(t *testing.T, test func(t *testing.T, h *harness.Host)) {
	for name, formats := range map[string][]string{"default": nil, "current": {}, "reftable": {"GIT_DEFAULT_REF_FORMAT=reftable", "GIT_DEFAULT_HASH=sha256"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.NewIdle(t)
			if formats != nil {
				program := os.Getenv("DEVRUNNER_TEST_GIT")
				if program == "" {
					program = harness.Need(t, "git 2.45 or later, named by DEVRUNNER_TEST_GIT")
				}
				h.Env = append(h.Env, append(formats, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))...)
			}
			h.StartBroker()
			test(t, h)
		})
	}
}

func (b *branching) create(branch string) managedWorktree {
	b.t.Helper()
	return b.createWith(harness.Args{"branch": branch})
}

func (b *branching) createWith(args harness.Args) managedWorktree {
	b.t.Helper()
	created := b.client.Call("git_worktree_create", inApp(args))
	for id := created.Str("jobId"); id != "" && b.client.Call("job_output", harness.Args{"project": created.Str("project"), "jobId": id}).Bool("running"); {
	}
	return managedWorktree{Folder: b.h.Folder(created.Str("root"), nil), name: created.Str("project"), created: created}
}

func (w managedWorktree) args(pairs ...any) harness.Args {
	args := harness.Args{"project": w.name}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	return args
}

// commit writes files into a worktree, has the broker commit them and returns the commit's id.
func (b *branching) commit(w managedWorktree, files harness.Files) string {
	b.t.Helper()
	w.Write(files)
	return b.client.Call("git_commit", w.args("message", "Change things")).Str("commitId")
}

func (b *branching) entries() map[string]gjson.Result {
	stored, err := os.ReadFile(b.h.Paths.Registry())
	mustSucceed(b.t, err)
	return gjson.GetBytes(stored, "projects").Map()
}

// expectWorktrees holds the registry, the folders and git to one number of worktrees, with nothing half made.
func (b *branching) expectWorktrees(count int) {
	b.t.Helper()
	expectSame(b.t, len(b.entries()), 1+count)
	harness.Eventually(b.t, "no stray folder or record is left", func() bool {
		folders, _ := os.ReadDir(b.h.Paths.Worktrees())
		records, _ := os.ReadDir(b.h.Paths.State("git-intents"))
		return len(folders) == count && len(records) == 0
	})
	expectSame(b.t, strings.Count(b.app.Git("worktree", "list", "--porcelain"), "worktree /"), 1+count)
	mustSucceed(b.t, filepath.WalkDir(b.app.Path(".git"), func(path string, _ os.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".lock") || strings.HasSuffix(path, ".tmp") {
			return fmt.Errorf("%s was left behind", path)
		}
		return nil
	}))
	b.app.Git("fsck", "--no-dangling")
}

func TestAWorktreeLivesAndDiesWithoutTouchingTheSource(t *testing.T) {
	t.Parallel()
	withEachGit(t, func(t *testing.T, h *harness.Host) {
		b := branchingOn(t, h, harness.Files{"a.txt": "one\n", "dir/b.txt": "two\n"})
		source := b.app.Snapshot(".git")
		index := b.app.Read(".git/index")
		w := b.create("mcp/fix/Login")
		expectSame(t, w.name, "app--fix-login--"+sha256Hex("app:mcp/fix/Login")[:8])
		expectSame(t, b.entries()[w.name].Get("@ugly").Raw, fmt.Sprintf(
			`{"root":%q,"write":true,"managedWorktree":true,"sourceProject":"app","branch":"mcp/fix/Login","runScripts":false,"allowedScripts":[]}`, w.Dir))
		expectSame(t, w.Git("status", "--short", "--branch"), "## mcp/fix/Login")
		b.expectWorktrees(1)

		b.client.Call("create_file", w.args("path", "new.txt", "content", "three\n"))
		b.client.Fail("git_worktree_remove", w.args(), "is dirty", "new.txt")
		commit := b.client.Call("git_commit", w.args("message", "Add a file"))
		expectSame(t, b.app.Git("log", "-1", "--format=%h %an <%ae> %s", "mcp/fix/Login"), commit.Str("commit")+" Owner <owner@example.com> Add a file")
		expectSame(t, commit.Str("output"), "[mcp/fix/Login "+commit.Str("commit")+"] Add a file\n 1 file changed, 1 insertion(+)")
		expectSame(t, w.Git("status", "--short"), "")

		expectSame(t, b.client.Call("git_worktree_remove", w.args()).Str("branch"), "mcp/fix/Login")
		b.expectWorktrees(0)
		b.client.Fail("git_status", w.args(), "Unknown project")
		expectSame(t, b.createWith(harness.Args{"branch": "mcp/fix/Login", "baseRef": "unused"}).Read("new.txt"), "three\n")
		source.CheckUnchanged()
		expectSame(t, b.app.Read(".git/index"), index)
	})
}

func TestBadBranchesAndWorktreesAreRefusedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	withEachGit(t, func(t *testing.T, h *harness.Host) {
		b := branchingOn(t, h, harness.Files{"sub/a.txt": "a\n"})
		w := b.create("mcp/taken")
		expectSame(t, b.client.Call("git_create_branch", inApp(harness.Args{"branch": "mcp/plain"})).Str("commitId"), b.app.Git("rev-parse", "mcp/plain"))
		for _, tool := range []string{"git_create_branch", "git_worktree_create"} {
			for branch, phrase := range map[string]string{
				"fix": "must start with mcp/", "mcp/a..b": "Invalid Git branch name", "mcp/" + strings.Repeat("x", 120): "too long",
				"mcp/taken": "already exists", "mcp/taken/below": "BRANCH_NAME_CLASH",
			} {
				b.client.Fail(tool, inApp(harness.Args{"branch": branch}), phrase)
			}
			b.client.Fail(tool, inApp(harness.Args{"branch": "mcp/new", "baseRef": "--output=x"}), "Unsafe Git ref")
			b.client.Fail(tool, inApp(harness.Args{"branch": "mcp/new", "baseRef": "missing"}), "GIT_REF_NOT_FOUND")
		}
		b.client.Fail("git_create_branch", w.args("branch", "mcp/new"), "not a managed worktree")
		b.client.Fail("git_worktree_create", w.args("branch", "mcp/new"), "Nested managed worktrees")
		b.client.Fail("git_worktree_remove", inApp(harness.Args{}), "Only runner-managed")
		b.app.Git("switch", "-q", "mcp/plain")
		b.client.Fail("git_worktree_create", inApp(harness.Args{"branch": "mcp/plain"}), "BRANCH_CHECKED_OUT")
		expectSame(t, b.app.Git("branch", "--format=%(refname:short)"), "main\nmcp/plain\nmcp/taken")
		b.expectWorktrees(1)

		h.Owner("add", b.app.Path("sub"))
		b.client.Fail("git_worktree_create", harness.Args{"project": "sub", "branch": "mcp/wider"}, "PROJECT_NESTED")
	})
}

func TestAWorktreeOfADiscoveredProjectKeepsItsSourcesStableID(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Owner("add", filepath.Dir(h.Repo("api", harness.Files{"a": "a"}).Dir), "--discover", "--name", "ws")
	client := h.Stdio()
	expectSame(t, client.Call("git_worktree_create", harness.Args{"project": "ws/api", "branch": "mcp/fix/Login"}).Str("project"), "ws-api--fix-login--4941306d")
	name := client.Call("git_worktree_create", harness.Args{"project": "api", "branch": "mcp/other"}).Str("project")
	expectSame(t, client.Call("git_worktree_remove", harness.Args{"project": name}).Str("sourceProject"), "ws/api")
}

func TestRemovalSavesWhatCannotBeMadeAgainAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{".gitignore": "*.local\n.env\nnode_modules\nshared\n__pycache__\n", "src/a.py": ""})
	b.app.Git("update-index", "--add", "--cacheinfo", "160000,"+b.app.Git("rev-parse", "HEAD")+",module")
	b.app.Git("commit", "-qm", "Add a submodule")
	b.app.Write(harness.Files{"shared/kept.js": "kept"})
	w := b.create("mcp/work")
	kept := harness.Files{"notes.local": "notes", "src/.env": "secret", "module/draft.txt": "draft"}
	w.Write(kept)
	w.Write(harness.Files{"node_modules/x/index.js": "", "src/__pycache__/a.pyc": ""})
	mustSucceed(t, os.Symlink(b.app.Path("shared"), w.Path("node_modules/shared")))
	mustSucceed(t, os.Chmod(w.Path("node_modules/x"), 0o500))
	source := b.app.Snapshot(".git")

	saved := b.h.Folder(b.client.Call("git_worktree_remove", w.args()).Str("savedTo"), nil)
	for name, content := range kept {
		expectSame(t, saved.Read(name), content)
	}
	expectSame(t, saved.Has("node_modules") || saved.Has("src/__pycache__"), false)
	source.CheckUnchanged()
	b.expectWorktrees(0)
}

func TestRemovalRefusesWhileWorkWouldBeLost(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n"})
	w := b.create("mcp/work")

	w.Write(harness.Files{"deploy.pem": "secret"})
	if refusal := b.client.Fail("git_worktree_remove", w.args(), "is dirty"); strings.Contains(refusal.Text, "deploy.pem") {
		t.Errorf("the refusal names a sensitive file: %s", refusal.Text)
	}
	mustSucceed(t, os.Remove(w.Path("deploy.pem")))

	w.Git("switch", "-q", "--detach")
	w.Commit("On no branch")
	b.client.Fail("git_worktree_remove", w.args(), "is dirty", "detached HEAD")
	w.Git("switch", "-q", "mcp/work")

	w.Git("worktree", "lock", ".")
	b.client.Fail("git_worktree_remove", w.args(), "WORKTREE_LOCKED")
	w.Git("worktree", "unlock", ".")

	harness.Need(t, "bwrap")
	b.h.Owner("allow", "app", "commands")
	job := b.client.Call("run_command", w.args("command", "sleep 600", "timeout", 600, "waitSeconds", 0)).Str("jobId")
	b.client.Fail("git_worktree_remove", w.args(), "JOB_RUNNING", job)
	b.expectWorktrees(1)
	b.h.Owner("drop", w.name, "--yes")
	b.expectWorktrees(0)
}

func TestAWorktreeDeletedByHandCanBeRemovedAndMadeAgain(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n"})
	w := b.create("mcp/work")
	mustSucceed(t, os.RemoveAll(w.Dir))
	b.client.Call("git_worktree_remove", w.args())
	b.expectWorktrees(0)

	mustSucceed(t, os.RemoveAll(b.create("mcp/work").Dir))
	b.h.Owner("remove", w.name)
	b.create("mcp/work")
	b.expectWorktrees(1)
}

func TestRemovalLeavesAFolderOutsideTheWorktreeBaseAlone(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n"})
	w := b.create("mcp/work")
	mustSucceed(t, os.RemoveAll(w.Dir))
	mustSucceed(t, os.Symlink(b.app.Dir, w.Dir))
	source := b.app.Snapshot()
	b.client.Fail("git_worktree_remove", w.args(), "outside worktree base")
	expectOutput(t, b.h.TryOwner("drop", w.name, "--yes"), 1, "outside worktree base")
	source.CheckUnchanged()
}

func TestManyClientsCreateCommitAndRemoveAtOnce(t *testing.T) {
	t.Parallel()
	withEachGit(t, func(t *testing.T, h *harness.Host) {
		b := branchingOn(t, h, harness.Files{"shared.txt": "base\n"})
		clients := []*harness.Client{b.client, h.Stdio(), h.Stdio(), h.Stdio()}
		const count = 32
		var everyone sync.WaitGroup
		winners := make(chan bool, count)
		for i := range count {
			everyone.Go(func() {
				client, branch := clients[i%len(clients)], fmt.Sprint("mcp/work-", i)
				if client.Try("git_worktree_create", inApp(harness.Args{"branch": "mcp/contested"})).Code() == "" {
					winners <- true
				}
				w := managedWorktree{name: client.Call("git_worktree_create", inApp(harness.Args{"branch": branch})).Str("project")}
				written := client.Call("write_file", w.args("path", "shared.txt", "content", branch, "expectedSha256", sha256Hex("base\n")))
				if written.Str("project") != w.name {
					t.Errorf("the result names %s, not %s", written.Str("project"), w.name)
				}
				client.Call("git_commit", w.args("message", branch))
				client.Call("git_worktree_remove", w.args())
			})
		}
		everyone.Wait()
		expectSame(t, len(winners), 1)
		for i := range count {
			expectSame(t, b.app.Git("show", fmt.Sprint("mcp/work-", i, ":shared.txt")), fmt.Sprint("mcp/work-", i))
		}
		b.expectWorktrees(1)
	})
}

func TestAnEditThatRacesRemovalIsKeptOrRefused(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n"})
	for round := range 10 {
		w := b.create(fmt.Sprint("mcp/race-", round))
		removing := b.client.Begin("git_worktree_remove", w.args())
		edited := b.client.Try("create_file", w.args("path", "late.txt", "content", "work")).Code() == ""
		if removed := removing.Wait().Code() == ""; edited && (removed || w.Read("late.txt") != "work") {
			t.Fatal("an acknowledged edit was lost")
		}
	}
}
