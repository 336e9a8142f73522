package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"devrunner/frontend/e2e/harness"
)

// restore copies a folder of stored files, with its placeholders filled in.
func restore(t *testing.T, from string, to *harness.Folder, placeholders *strings.Replacer) {
	mustSucceed(t, fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(from, path))
		to.Write(harness.Files{placeholders.Replace(path): placeholders.Replace(string(content))})
		return err
	}))
}

// The files in testdata/stored-v1 are what users have on disk, so they never change: a new format gets a folder
// beside them. TestStoredIntentsAreFinishedOrTakenBack has the records of interrupted git operations.
func TestWhatTheFirstVersionStoredIsOpenedWhole(t *testing.T) {
	harness.Need(t, "npm")
	h := sandboxHost(t)
	h.StopBroker()
	const worktree = "app--stored--c2ba3887"
	app := h.Repo("app", harness.Files{"a.txt": "one\n", "old.txt": "gone\n", "package.json": `{"packageManager": "npm@10.0.0", "scripts": {"test": "echo tested"}}`})
	app.Git("switch", "-qc", "work")
	app.Git("worktree", "add", "-qb", "mcp/stored", filepath.Join(h.Paths.Worktrees(), worktree))
	h.Folder(filepath.Join(h.Home, "work", "lib"), nil).Git("init", "-q")
	tools := h.Folder(filepath.Join(h.Home, "tools", "bin"), harness.Files{"just": "#!/bin/sh\necho recorded\n"})
	mustSucceed(t, os.Chmod(tools.Path("just"), 0o755))

	// The project as the stored changes left it.
	app.Git("rm", "-q", "old.txt")
	app.Write(harness.Files{"a.txt": "three", "moved/new.txt": "new", "half.txt": "x", "testdata/a.pem": plainText})
	for _, name := range []string{"a.txt", "moved/new.txt", "half.txt"} {
		mustSucceed(t, os.Chmod(app.Path(name), 0o644))
	}
	// A change's id starts with its time, and it expires.
	recently := strconv.FormatInt(time.Now().Add(-time.Hour).UnixNano(), 36)[:6]
	placeholders := strings.NewReplacer("@HOME@", h.Home, "@ROOT@", sha256Hex(app.Dir)[:24], "@TIME@", recently)
	restore(t, "testdata/stored-v1/config", h.Folder(h.Paths.ConfigDir, nil), placeholders)
	restore(t, "testdata/stored-v1/state", h.Folder(h.Paths.StateDir, nil), placeholders)
	logged := h.Audit("")
	h.StartBroker()
	client := h.Stdio()

	shown := strings.Split(strings.TrimSpace(h.Owner("log", "--json", "--all", "--result", "ok,refused,failed,started")), "\n")
	for i, line := range logged {
		expectSame(t, shown[i], strings.TrimSpace(line.Raw))
	}

	expectSame(t, app.Has("half.txt"), false)
	repeated := client.Call("apply_changes", inApp(harness.Args{"requestId": "first", "changes": []harness.Args{
		{"op": "write", "path": "a.txt", "content": "two", "expectedSha256": sha256Hex("one\n")},
		{"op": "create", "path": "sub/new.txt", "content": "new"},
		{"op": "delete", "path": "old.txt", "expectedSha256": sha256Hex("gone\n")},
	}}))
	expectSame(t, repeated.Str("changeId"), recently+"cpa82j")
	client.Call("undo", inApp(harness.Args{"changeId": recently + "k3cdrn"}))
	client.Call("undo", inApp(harness.Args{}))
	client.Call("undo", inApp(harness.Args{}))
	client.Call("undo", inApp(harness.Args{"changeId": recently + "ltyqae"}))
	expectSame(t, fmt.Sprint(app.Read("a.txt"), app.Read("old.txt"), app.Read("undone.txt"), app.Has("sub"), app.Has("moved")), "one\ngone\nxfalse false")

	expectSame(t, strings.Join(client.Call("list_projects", harness.Args{}).Strs("projects.#.name"), " "), "app "+worktree+" lib")
	client.Call("read_file", inApp(harness.Args{"path": "testdata/a.pem"}))
	inWorktree := &sandboxed{t: t, host: h, client: client, project: worktree}
	expectSame(t, inWorktree.works("just"), "recorded\n")
	expectSame(t, inWorktree.call("run_script", harness.Args{"script": "test"}).Int("exitCode"), 0)
	client.Call("git_worktree_remove", harness.Args{"project": worktree})
}
