package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// ordinaryID is the user and group that a test run by root stands in for: nobody.
const ordinaryID = 65534

func asOrdinaryUser(command *exec.Cmd) *exec.Cmd {
	if os.Getuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID}}
	}
	return command
}

// handOver gives the host to the ordinary user.
func handOver(h *harness.Host) {
	if os.Getuid() == 0 {
		h.MustRun(h.Command("chown", "-R", fmt.Sprintf("%d:%[1]d", ordinaryID), h.Dir))
	}
}

// cloneOfTheSources commits the sources as they are now, and clones that by its URL.
func cloneOfTheSources(t *testing.T, h *harness.Host) *harness.Folder {
	origin, clone := h.Folder("origin", nil), h.Folder("clone", nil)
	copySources := h.Command("cp", "-R", "broker", "deploy", "docs", "frontend", "proto", "sandboxprofiles", "go.mod", "go.sum", "Makefile", "README.md", ".gitignore", origin.Dir)
	copySources.Dir = harness.SourceRoot(t)
	h.MustRun(copySources)
	origin.Git("init", "--quiet")
	origin.Commit("Release")
	clone.Git("clone", "--quiet", "file://"+origin.Dir, ".")
	return clone
}

func TestTheMainJobRunsFromACloneAndFromAnArchive(t *testing.T) {
	t.Parallel()
	harness.Need(t, "make")
	h := harness.NewIdle(t)
	clone := cloneOfTheSources(t, h)
	// This one step has the real environment, for Go's caches, and may have to fill them.
	build := exec.Command("make", "-C", clone.Dir, "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("make dist: %v\n%s", err, output)
	}
	sum, name, _ := strings.Cut(strings.TrimSpace(clone.Read("dist/SHA256SUMS")), "  ")
	archive := clone.Read("dist/" + name)
	if sum != fmt.Sprintf("%x", sha256.Sum256([]byte(archive))) || clone.Git("status", "--porcelain") != "" {
		t.Errorf("the checksum of %s is wrong, or the build dirtied the clone", name)
	}

	prefix := filepath.Join(h.Dir, "R&D $tools")
	repo := h.Repo("app", buggyScript)
	handOver(h)
	// make dist has built the programs, which spares the ordinary user a build with empty caches.
	runMake := func(args ...string) string {
		return h.MustRun(asOrdinaryUser(h.Command("make", append([]string{"-C", clone.Dir, "--assume-old=build", "PREFIX=" + prefix}, args...)...)))
	}
	if plan := runMake("install", "DRY_RUN=1"); !strings.Contains(plan, prefix+"/bin/devrunner") || h.Folder(".", nil).Has("R&D $tools") {
		t.Errorf("the dry run changed something, or said %s", plan)
	}
	runMake("install")
	mustSucceed(t, os.RemoveAll(clone.Path("bin")))
	doTheMainJob(t, h, prefix, repo)
	runMake("uninstall")
	if left, err := os.ReadDir(filepath.Join(prefix, "bin")); err != nil || len(left) > 0 {
		t.Errorf("uninstall left %v, %v", left, err)
	}

	h = harness.NewIdle(t)
	repo = h.Repo("app", buggyScript)
	h.Folder("download", harness.Files{name: archive})
	handOver(h)
	install := h.Command("sh", "-ec", `tar -xzf download/*.tar.gz; devrunner-*/install.sh; rm -r devrunner-*`)
	install.Env = append(install.Env, "PATH=/usr/bin:/bin")
	h.MustRun(asOrdinaryUser(install))
	doTheMainJob(t, h, filepath.Join(h.Home, ".local"), repo)
}

var buggyScript = harness.Files{"sum.sh": "echo $((2 - 3))\n", "test.sh": `test "$(sh sum.sh)" = 5` + "\n"}

// doTheMainJob has a client find and fix a bug in a worktree, test it and commit it, and the owner land it.
func doTheMainJob(t *testing.T, h *harness.Host, prefix string, repo *harness.Folder) {
	t.Helper()
	owner := func(args ...string) string {
		t.Helper()
		return h.MustRun(asOrdinaryUser(h.Command(filepath.Join(prefix, "bin", "devrunner"), args...)))
	}
	// The harness cannot stop the broker of another user, who is not admitted to the socket.
	defer owner("stop")
	client := h.StdioCommand(asOrdinaryUser(configuredCommand(t, h, owner("connect", "claude-desktop")))).Initialize()
	defer client.Close()
	owner("add", repo.Dir)
	owner("allow", "app", "commands")

	worktree := client.Call("git_worktree_create", harness.Args{"project": "app", "branch": "mcp/fix"}).Str("project")
	test := harness.Args{"project": worktree, "command": "sh test.sh"}
	if code := client.Call("run_command", test).Get("exitCode").Raw; code != "1" {
		t.Errorf("before the fix the test exits with %s", code)
	}
	path := client.Call("search_text", harness.Args{"project": worktree, "query": "2 - 3"}).Str("results.0.path")
	hash := client.Call("read_file", harness.Args{"project": worktree, "path": path}).Str("sha256")
	client.Call("replace_text", harness.Args{"project": worktree, "path": path, "expectedSha256": hash, "oldText": "-", "newText": "+"})
	if code := client.Call("run_command", test).Get("exitCode").Raw; code != "0" {
		t.Errorf("after the fix the test exits with %s", code)
	}
	client.Call("git_commit", harness.Args{"project": worktree, "message": "Add, do not subtract"})
	owner("land", worktree, "--yes")
	if got := repo.Read("sum.sh"); got != "echo $((2 + 3))\n" {
		t.Errorf("the checkout has %q", got)
	}
}
