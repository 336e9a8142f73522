package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func TestABatchIsAllOrNothing(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.go": "old olden old\n", "gone": "x", "keep.txt": "keep"})
	client := h.Stdio()
	changes := []harness.Args{
		{"op": "move", "path": "a.go", "destination": "pkg/b.go", "expectedSha256": sha256Hex("old olden old\n")},
		{"op": "replace", "path": "pkg/b.go", "oldText": "old", "newText": "new", "wholeWord": true, "expectedCount": 2},
		{"op": "replace", "path": "pkg/b.go", "oldText": `old(\w+)`, "newText": "${1}", "regex": true, "expandGroups": true},
		{"op": "delete", "path": "gone", "expectedSha256": sha256Hex("x")},
		{"op": "create", "path": "gone/now-a-folder", "content": ""},
	}
	before := app.Snapshot()
	for phrase, bad := range map[string]harness.Args{
		"Target file already exists": {"op": "move", "path": "pkg/b.go", "destination": "keep.txt"},
		"needs expectedSha256":       {"op": "write", "path": "keep.txt", "content": ""},
		"Path does not exist":        {"op": "delete", "path": "a.go"},
		"nearest text is at line 1":  {"op": "replace", "path": "pkg/b.go", "oldText": "new en neww", "newText": ""},
		"It takes no newText":        {"op": "delete", "path": "pkg/b.go", "newText": "x"},
		"It needs content":           {"op": "write", "path": "pkg/b.go"},
	} {
		client.Fail("apply_changes", inApp(harness.Args{"changes": append(slices.Clone(changes), bad)}), "changes[5]", phrase)
	}
	dry := client.Call("apply_changes", inApp(harness.Args{"changes": changes, "dryRun": true}))
	expectSame(t, strings.Contains(dry.Str("diff"), "+++ b/pkg/b.go\n@@ -0,0 +1 @@\n+new en new\n"), true)
	before.CheckUnchanged()

	request := inApp(harness.Args{"changes": changes, "requestId": "first"})
	applied := client.Call("apply_changes", request)
	expectSame(t, applied.Str(`files.#(path=="pkg/b.go").sha256`), sha256Hex("new en new\n"))
	expectSame(t, app.Read("pkg/b.go")+app.Read("gone/now-a-folder"), "new en new\n")
	h.RestartBroker()
	expectSame(t, client.Call("apply_changes", request).Raw, applied.Raw)
	client.Fail("apply_changes", inApp(harness.Args{"changes": changes[:1], "requestId": "first"}), "REQUEST_ID_REUSED")

	expectSame(t, strings.Contains(h.Owner("undo", "app", "--list"), applied.Str("changeId")), true)
	h.Owner("undo", "app")
	before.CheckUnchanged()
}

func TestUndoChecksIdsFilesAndPolicy(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.txt": "a"})
	client := h.Stdio()
	undo := inApp(harness.Args{"changeId": client.Call("create_file", inApp(harness.Args{"path": "notes.db", "content": "first"})).Str("changeId")})

	h.Workspace(h.Folder("other", nil).Dir).Stdio().Fail("undo", harness.Args{"changeId": undo["changeId"]}, "CHANGE_UNKNOWN")
	app.Write(harness.Files{"notes.db": "the owner's"})
	client.Fail("undo", undo, "changed since", "notes.db")
	app.Write(harness.Files{"notes.db": "first"})
	h.Owner("allow", "app", "hide", "*.db")
	client.Fail("undo", undo, "Sensitive path is blocked")
	h.Owner("deny", "app", "hide", "*.db")
	undone := client.Call("undo", undo)
	expectSame(t, app.Has("notes.db"), false)
	client.Call("undo", inApp(harness.Args{"changeId": undone.Str("changeId")}))
	expectSame(t, app.Read("notes.db"), "first")
	expectSame(t, permissionsOf(t, h.Paths.State("journal")), 0o700)
}

func TestRandomOperationsUndoToTheSameBytes(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	for seed := range uint64(4) {
		folder := h.Folder(fmt.Sprint("folder", seed), harness.Files{"a": "x\r\ny\r\n", "b/a": "\uFEFFx", "b/c": "x \xFF\x00", "c/b/a": "y\xD6x"})
		mustSucceed(t, os.Chmod(folder.Path("a"), 0o600))
		mustSucceed(t, os.Chmod(folder.Path("b/a"), 0o755))
		client := h.Workspace(folder.Dir).Stdio()
		random := rand.New(rand.NewPCG(seed, 1))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		path := func() string { return pick("", "", "a/", "b/", "c/b/") + pick("a", "b", "c") }
		operation := func() harness.Args {
			return []harness.Args{
				{"op": "create", "path": path(), "content": "x\n"}, {"op": "write", "path": path(), "content": pick("", "x\ny\n")},
				{"op": "replace", "path": path(), "oldText": "x", "newText": "z\nx"}, {"op": "move", "path": path(), "destination": path()}, {"op": "delete", "path": path()},
			}[random.IntN(5)]
		}
		type made struct {
			id     string
			before *harness.Snapshot
		}
		var history []made
		for range 150 {
			tool := pick("apply_changes", "apply_changes", "write_file", "delete_file", "rename_file", "copy_file", "make_directory")
			args := map[string]harness.Args{
				"apply_changes": {"changes": []harness.Args{operation(), operation()}}, "write_file": {"path": path(), "content": fmt.Sprint("x", random.Int())},
				"delete_file": {"path": path()}, "make_directory": {"path": path()},
				"rename_file": {"source": path(), "destination": path()}, "copy_file": {"source": path(), "destination": path()},
			}[tool]
			before := folder.Snapshot()
			if result := client.Try(tool, args); result.Str("changeId") != "" {
				history = append(history, made{result.Str("changeId"), before})
			} else if before.CheckUnchanged(); result.Code() == "INTERNAL" || result.Code() == "FILE_SYSTEM_ERROR" {
				t.Fatalf("seed %d: %s %v: %s", seed, tool, args, result.Text)
			}
		}
		if len(history) < 20 {
			t.Fatalf("seed %d made only %d changes", seed, len(history))
		}
		for _, change := range slices.Backward(history) {
			expectSame(t, client.Call("undo", harness.Args{}).Str("undoneChangeId"), change.id)
			change.before.CheckUnchanged()
		}
	}
}

func TestARunsChangesCanBeUndone(t *testing.T) {
	h := sandboxHost(t)
	repo := h.Repo("app", harness.Files{"clean.txt": "clean\n", "dirty.txt": "committed\n", "crlf.bat": "a\r\n", "tool.sh": "", ".gitattributes": "*.bat eol=crlf\n", ".gitignore": "*.log\n"})
	repo.Write(harness.Files{"dirty.txt": "uncommitted\n", "untracked.txt": "untracked\n", "old.log": "ignored\n"})
	client := h.Workspace(repo.Dir).Stdio()
	before := repo.Snapshot(".git")

	run := client.Call("run_command", harness.Args{"command": `echo x | tee clean.txt dirty.txt crlf.bat; rm untracked.txt; chmod +x tool.sh; mkdir -p new/er; ln -s x new/er/link; : > .gitignore`})
	expectSame(t, fmt.Sprint(run.Strs("changedFiles")), "[.gitignore clean.txt crlf.bat dirty.txt new/er/link tool.sh untracked.txt]")
	client.Fail("undo", harness.Args{}, "undone only when named")
	client.Call("undo", harness.Args{"changeId": run.Str("changeId")})
	before.CheckUnchanged()
	expectSame(t, client.Call("run_command", harness.Args{"command": "touch clean.txt"}).Get("changeId").Exists(), false)
}
