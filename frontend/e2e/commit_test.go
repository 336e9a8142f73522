package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
	pb "devrunner/proto/devrunner/v1"
)

// committingIn serves a folder as a workspace in which commits are allowed.
func committingIn(h *harness.Host, folder string) *harness.Client {
	return h.Grant(&pb.Grant{Folder: folder, AllowCommit: true}).Stdio()
}

func TestACommitHoldsWhatGitAddWouldStore(t *testing.T) {
	t.Parallel()
	withEachGit(t, func(t *testing.T, h *harness.Host) {
		b := branchingOn(t, h, harness.Files{
			"legacy.txt": "crlf\r\nin git\r\n", "gone.txt": "x", "folder/in.txt": "x", "file": "x", "run.sh": "x", "moved.txt": "moved\n", ".gitignore": "*.log\n",
		})
		b.app.Write(harness.Files{".gitattributes": "* text=auto\n*.bat eol=crlf\n", "start.bat": "a\r\n"})
		b.app.Git("add", ".gitattributes", "start.bat")
		b.app.Git("commit", "-qm", "Convert line ends")
		b.app.Git("worktree", "add", "-q", "-b", "plain", h.Dir+"/plain")
		w, plain := b.create("mcp/work"), h.Folder("plain", nil)
		expectSame(t, w.Read("start.bat"), "a\r\n")
		for _, folder := range []*harness.Folder{w.Folder, plain} {
			for _, name := range []string{"gone.txt", "folder", "file"} {
				mustSucceed(t, os.RemoveAll(folder.Path(name)))
			}
			folder.Write(harness.Files{
				"legacy.txt": "crlf\r\nin git\r\nmore\r\n", "new.txt": "a\r\nb\r\n", "start.bat": "a\r\nb\r\n", "folder": "now a file", "file/in.txt": "now a folder",
				"-odd \"name\"\n*é.txt": "odd", ":(top)magic": "x", "binary": "\x00\r\n", "debug.log": "ignored", "raw/.gitattributes": "* -text\n", "raw/kept.txt": "a\r\n",
			})
			mustSucceed(t, os.Chmod(folder.Path("run.sh"), 0o755))
			mustSucceed(t, os.Symlink("../outside", folder.Path("link")))
			folder.Git("mv", "moved.txt", "renamed.txt")
		}
		plain.Commit("Plain")
		b.client.Call("git_commit", w.args("message", "\n# Subject  \r\n\r\nBody\n\n"))
		expectSame(t, w.Git("ls-tree", "-r", "HEAD"), plain.Git("ls-tree", "-r", "HEAD"))
		expectSame(t, w.Git("log", "-1", "--format=%B"), "# Subject\n\nBody\n")
		expectSame(t, w.Git("status", "--short"), "")
		b.client.Fail("git_commit", w.args("message", "Again"), "No safe changes to commit")
	})
}

func TestACommitLeavesSecretsOut(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n", "tracked.pem": "old"})
	w := b.create("mcp/work")
	w.Write(harness.Files{".env": "marker", "tracked.pem": "marker", ".aws/config": "marker"})
	mustSucceed(t, os.Link(w.Path(".env"), w.Path("alias.txt")))
	mustSucceed(t, os.Link(b.h.Folder("outside", harness.Files{"file": "marker"}).Path("file"), w.Path("outside.txt")))
	b.client.Fail("git_commit", w.args("message", "Secrets"), "No safe changes to commit")
	b.client.Fail("git_commit", w.args("message", "Secrets", "paths", []string{".ENV"}), "Sensitive path is blocked")
	b.client.Fail("git_commit", w.args("message", "Outside", "paths", []string{"../outside/file"}), "escapes")

	w.Write(harness.Files{"a.txt": "b\n", ".env.example": "template"})
	commit := b.client.Call("git_commit", w.args("message", "Safe"))
	expectSame(t, commit.Int("excludedSensitiveFiles"), 5)
	expectSame(t, strings.Join(commit.Strs("files"), " "), ".env.example a.txt")
	expectSame(t, strings.Contains(w.Git("cat-file", "--batch-all-objects", "--batch"), "marker"), false)

	w.Git("add", ".env")
	w.Write(harness.Files{"a.txt": "c\n"})
	b.client.Fail("git_commit", w.args("message", "Staged"), "already staged")
	b.client.Call("git_commit", w.args("message", "Named", "paths", []string{"a.txt"}))
	expectSame(t, w.Git("show", "--name-only", "--format="), "a.txt")
}

func TestBadCommitsAreRefusedByName(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n", ".gitattributes": "*.psd filter=lfs\n", "art.psd": "pointer"})
	w := b.create("mcp/work")
	before := w.Git("rev-parse", "HEAD")
	w.Write(harness.Files{"a.txt": "b\n", "art.psd": "pixels"})
	b.client.Fail("git_commit", inApp(harness.Args{"message": "In the source"}), "only in runner-managed worktrees")
	b.client.Fail("git_commit", w.args("message", " \n"), "COMMIT_MESSAGE_INVALID")
	b.client.Fail("git_commit", w.args("message", "a\x00b"), "NUL")
	b.client.Fail("git_commit", w.args("message", "Art"), "uses a Git filter", "art.psd")
	b.client.Fail("git_commit", w.args("message", "Typo", "paths", []string{"a.txt", "b.txt"}), "b.txt")
	for i := range 501 {
		w.Write(harness.Files{fmt.Sprint("many/", i): ""})
	}
	b.client.Fail("git_commit", w.args("message", "Many", "paths", []string{"many"}), "Too many changed files")
	expectSame(t, w.Git("rev-parse", "HEAD"), before)
	expectSame(t, w.Git("diff", "--cached"), "")
	b.client.Call("git_commit", w.args("message", "Text only", "paths", []string{"a.txt"}))
}

func TestAWorkspaceCommitNeedsConsentAndKeepsTheOwnersIndex(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := h.Repo("app", harness.Files{"a.txt": "a\n", "dir/b.txt": "b\n", "staged.txt": "old\n"})
	app.Write(harness.Files{"staged.txt": "staged\n", ".env": "secret"})
	app.Git("add", "staged.txt", ".env")
	app.Write(harness.Files{"staged.txt": "working\n", "a.txt": "A\n", "dir/b.txt": "B\n", "dir/c.txt": "C\n"})
	args := harness.Args{"message": "Only the folder", "paths": []string{"dir/"}}

	grant := h.Workspace(app.Dir)
	grant.Stdio().Fail("git_commit", args, "x-confirm", "--allow-commit")
	web := grant.HTTP()
	web.Fail("git_commit", args, "x-confirm")
	web.Header.Set("x-confirm", "true")
	expectSame(t, web.Call("git_commit", args).Str("branch"), "main")
	expectSame(t, app.Git("status", "--short"), "A  .env\n M a.txt\nMM staged.txt")
	expectSame(t, app.Git("show", ":staged.txt"), "staged")

	expectSame(t, committingIn(h, app.Dir).Call("git_commit", harness.Args{"message": "The rest"}).Int("excludedSensitiveFiles"), 1)
	expectSame(t, app.Git("status", "--short"), "A  .env")
}

func TestAWorkspaceCommitsOnAnyHeadButNotInTheMiddleOfAMerge(t *testing.T) {
	t.Parallel()
	withEachGit(t, func(t *testing.T, h *harness.Host) {
		app := h.Folder("app", harness.Files{"a.txt": "a\n", "sub/b.txt": "b\n"})
		app.Git("init", "-qb", "main")
		app.Git("config", "commit.gpgSign", "true")
		identity := h.Folder("h", nil).Read(".gitconfig")
		h.Folder("h", harness.Files{".gitconfig": ""})
		client, args := committingIn(h, app.Dir), harness.Args{"message": "Work"}
		client.Call("git_commit", args)
		if first := app.Git("log", "--format=%G? %P%ae"); !strings.HasPrefix(first, "N ") || !strings.HasSuffix(first, "@localhost") {
			t.Errorf("want one unsigned commit by the local account, got %q", first)
		}
		h.Folder("h", harness.Files{".gitconfig": identity})
		app.Git("config", "commit.gpgSign", "false")

		app.Git("switch", "-q", "--detach")
		app.Write(harness.Files{"a.txt": "outside\n", "sub/b.txt": "inside\n"})
		app.Git("add", "a.txt")
		expectSame(t, committingIn(h, app.Path("sub")).Call("git_commit", args).Get("branch").Raw, "null")
		expectSame(t, app.Git("status", "--short"), "M  a.txt")
		theirs := app.Commit("Theirs")

		app.Git("switch", "-q", "main")
		app.Write(harness.Files{"a.txt": "ours\n"})
		app.Commit("Ours")
		for _, operation := range []string{"merge", "rebase", "cherry-pick"} {
			h.Run(h.Command("git", "-C", app.Dir, operation, theirs))
			client.Fail("git_commit", args, "GIT_OPERATION_UNFINISHED", operation)
			app.Git(operation, "--abort")
		}
	})
}

func TestACommitNeverTakesAnotherGitsLock(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := h.Repo("app", harness.Files{"a.txt": "a\n"})
	app.Write(harness.Files{"a.txt": "b\n"})
	client := committingIn(h, app.Dir)
	for _, lock := range []string{".git/index.lock", ".git/refs/heads/main.lock"} {
		app.Write(harness.Files{lock: "the owner's"})
		client.Fail("git_commit", harness.Args{"message": "Locked"}, "GIT_LOCKED")
		expectSame(t, app.Read(lock), "the owner's")
		mustSucceed(t, os.Remove(app.Path(lock)))
		expectSame(t, app.Git("status", "--short")+app.Git("rev-list", "--count", "HEAD"), " M a.txt1")
	}
	client.Call("git_commit", harness.Args{"message": "Free"})
}

func TestWritingGitDataRunsNoProgramOfTheRepository(t *testing.T) {
	t.Parallel()
	withEachGit(t, func(t *testing.T, h *harness.Host) {
		b := branchingOn(t, h, harness.Files{".gitattributes": "*.bin filter=trap\n*.txt diff=trap merge=trap\n", "a.txt": "1\n2\n3\n4\n5\n6\n", "data.bin": "data"})
		b.app.Git("branch", "mcp/work")
		b.app.Write(harness.Files{"a.txt": "one\n2\n3\n4\n5\n6\n"})
		b.app.Commit("Diverge")
		traps := h.Folder("traps", nil)
		for _, hook := range []string{"trap", "pre-commit", "post-commit", "post-checkout", "post-merge", "post-index-change", "reference-transaction"} {
			mustSucceed(t, os.WriteFile(traps.Path(hook), []byte("#!/bin/sh\ntouch "+traps.Path("fired")+"\n"), 0o755))
		}
		config := strings.NewReplacer("TRAPS", traps.Dir, "TRAP", traps.Path("trap")).Replace("[core]\nhooksPath=TRAPS\nfsmonitor=TRAP\n" +
			"[filter \"trap\"]\nclean=TRAP\nsmudge=TRAP\n[diff \"trap\"]\ntextconv=TRAP\n[merge \"trap\"]\ndriver=TRAP\n[diff]\nexternal=TRAP\n" +
			"[commit]\ngpgSign=true\n[gpg]\nprogram=TRAP\n[hook \"trap\"]\ncommand=TRAP\nevent=reference-transaction\nevent=post-index-change\n")
		b.app.Write(harness.Files{".git/config": b.app.Read(".git/config") + config, "data.bin": "data"})

		b.client.Call("git_create_branch", inApp(harness.Args{"branch": "mcp/other"}))
		w := b.create("mcp/work")
		b.commit(w, harness.Files{"a.txt": "1\n2\n3\n4\n5\nsix\n", "data.bin": "data"})
		h.Owner("land", w.name, "--yes")
		h.Owner("drop", "app", "--branch", "mcp/other", "--yes")
		expectSame(t, b.app.Read("a.txt"), "one\n2\n3\n4\n5\nsix\n")
		expectSame(t, traps.Has("fired"), false)
		b.app.Git("branch", "plain")
		expectSame(t, traps.Has("fired"), true)
	})
}
