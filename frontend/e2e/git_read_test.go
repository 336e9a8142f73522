package e2e

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func wantGitField(t *testing.T, result harness.Result, path, want string) {
	t.Helper()
	expectSame(t, result.Str(path), want)
}

func TestGitReadToolsInBothSets(t *testing.T) {
	t.Parallel()
	host := harness.New(t)
	repo := host.Project("app", harness.Files{"a.txt": "one\n", "b.txt": "b\n", ".env": "MARKER=1\n"})
	first := repo.Git("rev-parse", "HEAD")
	repo.Write(harness.Files{"a.txt": "one\ntwo\n", ".env": "MARKER=2\n"})
	second := repo.Commit("Add two\n\nBecause.")
	repo.Git("mv", "b.txt", "c.txt")
	repo.Write(harness.Files{"a.txt": "one\ntwo\nthree\n", "new.txt": "new\n", ".env": "MARKER=3\n"})
	before, grant := repo.Snapshot(), host.Workspace(repo.Dir)

	for _, set := range []struct {
		client          *harness.Client
		project, branch string
	}{{host.Stdio(), "app", "git_branch_list"}, {grant.Stdio(), "", "git_branch"}, {grant.HTTP(), "", "git_branch"}} {
		call := func(tool string, args harness.Args) harness.Result {
			if set.project != "" {
				args["project"] = set.project
			}
			result := set.client.Call(tool, args)
			if strings.Contains(result.Raw, "MARKER") || strings.Contains(result.Raw, ".env") {
				t.Errorf("%s shows a secret: %s", tool, result.Raw)
			}
			return result
		}
		status := call("git_status", harness.Args{})
		wantGitField(t, status, "status", "## main\n M a.txt\nR  b.txt -> c.txt\n?? new.txt")
		wantGitField(t, status, "[head,clean,excludedSensitiveFiles,entries.1.oldPath,entries.2.unstaged]", fmt.Sprintf(`[%q,false,1,"b.txt","untracked"]`, second))

		diff := call("git_diff", harness.Args{})
		wantGitField(t, diff, "[files.#.path,files.#.status,additions,excludedSensitiveFiles,truncatedFiles]", `[["a.txt","new.txt"],["modified","added"],2,1,0]`)
		wantGitField(t, call("git_diff", harness.Args{"path": "a.txt"}), "diff", repo.Git("diff-files", "-p", "a.txt")+"\n")
		wantGitField(t, call("git_diff", harness.Args{"staged": true}), "files.0.status", "renamed")

		wantGitField(t, call("git_log", harness.Args{}), "log", repo.Git("log", "--date=short", "--format=%h%x09%ad%x09%an%x09%s"))
		wantGitField(t, call("git_log", harness.Args{"ref": first}), "commits.#.commit", fmt.Sprintf("[%q]", first))
		wantGitField(t, call(set.branch, harness.Args{}), "branches", "*\tmain\t"+second[:7]+"\tAdd two")
		wantGitField(t, call("git_show", harness.Args{}), "[subject,body,parents.0,files.#.path,excludedSensitiveFiles]", fmt.Sprintf(`["Add two","Because.",%q,["a.txt"],1]`, first))
		wantGitField(t, call("git_blame", harness.Args{"path": "a.txt", "startLine": 2}), "[hunks.#.text,hunks.#.commit]", fmt.Sprintf(`[["two","three"],[%q]]`, second))
	}
	before.CheckUnchanged()
}

func TestGitReadToolsRefuseBadArguments(t *testing.T) {
	t.Parallel()
	host := harness.New(t)
	repo := host.Project("app", harness.Files{"a.txt": "one\n", ".env": "MARKER\n"})
	outside := host.Folder("outside", harness.Files{"marker": "MARKER\n"})
	host.Owner("add", outside.Dir)
	before, client := repo.Snapshot(), host.Stdio()

	for _, tool := range []string{"git_diff", "git_log", "git_show", "git_blame"} {
		for path, phrase := range map[string]string{
			"../outside/marker": "escapes registered project root", outside.Path("marker"): "Absolute paths are not allowed",
			".ENV": "Sensitive path is blocked", ".git/config": "Sensitive path is blocked",
		} {
			client.Fail(tool, harness.Args{"project": "app", "path": path}, phrase)
		}
		argument := "ref"
		if tool == "git_diff" {
			argument = "baseRef"
		}
		for ref, phrase := range map[string]string{
			"--output=" + outside.Path("written"): "Git ref", "HEAD:.env": "Unsafe Git ref", strings.Repeat("a", 201): "Invalid Git ref",
			repo.Git("rev-parse", "HEAD:.env"): "GIT_REF_NOT_FOUND", "missing": "Git command failed",
		} {
			client.Fail(tool, harness.Args{"project": "app", "path": "a.txt", argument: ref}, phrase)
		}
	}
	client.Fail("git_diff", harness.Args{"project": "app", "staged": true, "baseRef": "main"}, "staged cannot be combined")
	client.Fail("git_diff", harness.Args{"project": "app", "headRef": "main"}, "headRef requires baseRef")
	client.Fail("git_diff", harness.Args{"project": "app", "path": ":(glob)**"}, "GIT_PATH_INVALID")
	client.Fail("git_log", harness.Args{"project": "app", "cursor": "nonsense"}, "CURSOR_INVALID")
	client.Fail("git_status", harness.Args{"project": "outside"}, "not a git repository")
	if outside.Has("written") {
		t.Error("a ref was taken for an option")
	}
	before.CheckUnchanged()
}

func TestGitDiffCursorsReachEveryByteOfABranch(t *testing.T) {
	t.Parallel()
	lines := func(count int, label string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "%s line %d, with a naïve tail\n", label, i)
		}
		return text.String()
	}
	files := func(label string) harness.Files {
		all := harness.Files{"src/150.txt": lines(5000, label)}
		for i := 0; len(all) < 300; i++ {
			if i != 150 {
				all[fmt.Sprintf("src/%03d.txt", i)] = lines(3, fmt.Sprint(label, i))
			}
		}
		return all
	}
	host := harness.New(t)
	repo := host.Project("app", files("old"))
	fork := repo.Git("rev-parse", "HEAD")
	repo.Git("checkout", "-qb", "work")
	repo.Write(files("new"))
	tip := repo.Commit("Change everything")
	repo.Git("checkout", "-q", "main")
	repo.Write(harness.Files{"only-on-main.txt": "main\n"})
	repo.Commit("Move on")
	repo.Write(harness.Files{"src/000.txt": "uncommitted\n"})
	want := repo.Git("diff", "main...work") + "\n"

	client := host.Stdio()
	args := harness.Args{"project": "app", "baseRef": "main", "headRef": "work", "mergeBase": true}
	var secondPage string
	for _, maxBytes := range []int{204800, 8192} {
		delete(args, "cursor")
		args["maxBytes"] = maxBytes
		page := client.Call("git_diff", args)
		wantGitField(t, page, "[baseCommit,headCommit,files.#,totalFiles,files.150.additions]", fmt.Sprintf("[%q,%q,300,300,5000]", fork, tip))
		secondPage = page.Str("nextCursor")
		var whole strings.Builder
		for {
			patch := page.Str("diff")
			if len(patch) > maxBytes || strings.Count(patch, "diff --git") > 100 || (page.Int("truncatedFiles") == 0) != (page.Str("nextCursor") == "") {
				t.Fatalf("a page has %d bytes and leaves %d files", len(patch), page.Int("truncatedFiles"))
			}
			whole.WriteString(patch)
			if args["cursor"] = page.Str("nextCursor"); args["cursor"] == "" {
				break
			}
			page = client.Call("git_diff", args)
		}
		if whole.String() != want {
			t.Fatalf("the pages join up to %d bytes that differ from git's %d", whole.Len(), len(want))
		}
	}
	repo.Git("branch", "-f", "work", "main")
	args["cursor"] = secondPage
	client.Fail("git_diff", args, "CURSOR_STALE")
}

func TestGitReadsRunNoProgramOfTheRepository(t *testing.T) {
	t.Parallel()
	host := harness.New(t)
	repo := host.Project("app", harness.Files{"a.txt": "one\n", ".gitattributes": "* filter=trap diff=trap\n"})
	traps := host.Folder("traps", nil)
	for _, key := range []string{"core.fsmonitor", "filter.trap.clean", "diff.trap.textconv"} {
		traps.Write(harness.Files{key: "#!/bin/sh\n: >\"$0.fired\"\nexit 1\n"})
		// The shell reads the script, since a file that a parallel test's fork holds open for writing cannot be executed.
		repo.Git("config", key, "sh "+traps.Path(key))
	}
	repo.Write(harness.Files{"a.txt": "two\n"})
	before, client := traps.Snapshot(), host.Stdio()
	for _, tool := range []string{"git_status", "git_diff", "git_show", "git_log", "git_branch_list"} {
		client.Call(tool, harness.Args{"project": "app"})
	}
	client.Call("git_blame", harness.Args{"project": "app", "path": "a.txt"})
	before.CheckUnchanged()

	host.Run(host.Command("git", "-C", repo.Dir, "diff"))
	if fired := before.Changed(); len(fired) != 3 {
		t.Errorf("plain git fired only %q, so the test proves too little", fired)
	}
}

func TestGitStatusNeverBlocksTheOwner(t *testing.T) {
	t.Parallel()
	host := harness.New(t)
	repo := host.Project("app", harness.Files{"a.txt": "0\n"})
	client, stop := host.Stdio(), make(chan struct{})
	var polling sync.WaitGroup
	for _, tool := range []string{"git_status", "git_diff"} {
		polling.Go(func() {
			for {
				select {
				case <-stop:
					return
				default:
					if result := client.Try(tool, harness.Args{"project": "app"}); result.Code() != "" {
						t.Errorf("%s failed with %s", tool, result.Code())
					}
				}
			}
		})
	}
	defer polling.Wait()
	defer close(stop)
	for i := range 20 {
		repo.Write(harness.Files{"a.txt": fmt.Sprintln(i + 1)})
		repo.Commit("Step")
		wantGitField(t, client.Call("git_status", harness.Args{"project": "app"}), "status", "## main")
	}
	if _, err := os.Stat(repo.Path(".git/index.lock")); err == nil {
		t.Error("a lock is left")
	}
}

func TestGitEndsWithItsCallAndWithTheBroker(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	host := harness.New(t)
	// Git waits for ever to open this.
	mustSucceed(t, syscall.Mkfifo(host.Project("app", harness.Files{"a.txt": "a\n"}).Path(".git/shallow"), 0o600))
	gitRuns := func() bool {
		return slices.ContainsFunc(host.Processes(), func(process string) bool { return strings.Contains(process, "--max-count") })
	}
	client := host.Stdio()
	for _, end := range []func(*harness.Pending){(*harness.Pending).Cancel, func(*harness.Pending) { host.KillBroker() }} {
		call := client.Begin("git_log", harness.Args{"project": "app"})
		harness.Eventually(t, "git starts", gitRuns)
		end(call)
		harness.Eventually(t, "git ends", func() bool { return !gitRuns() })
		call.Abandon()
	}
}
