package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func permissionsOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	mustSucceed(t, err)
	return info.Mode().Perm()
}

func TestEditingARegisteredProject(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	const script = "\uFEFFa\r\nb\r\n# \xD6\xD0\r\n"
	app := editableApp(h, harness.Files{"run.sh": script, "keep.txt": "keep"})
	mustSucceed(t, os.Chmod(app.Path("run.sh"), 0o750))
	client := h.Stdio()

	replace := inApp(harness.Args{"path": "run.sh", "oldText": "a\nb", "newText": "a\n$1 $&\nb", "expectedSha256": strings.ToUpper(sha256Hex(script))})
	replaced := client.Call("replace_text", replace)
	expectSame(t, app.Read("run.sh"), "\uFEFFa\r\n$1 $&\r\nb\r\n# \xD6\xD0\r\n")
	expectSame(t, replaced.Str("previousSha256")+replaced.Str("sha256"), sha256Hex(script)+sha256Hex(app.Read("run.sh")))
	expectSame(t, permissionsOf(t, app.Path("run.sh")), 0o750)
	client.Fail("replace_text", replace, "SHA-256 mismatch")

	client.Fail("create_file", inApp(harness.Args{"path": "new/dir/f", "content": ""}), "Parent directory does not exist")
	client.Call("create_directory", inApp(harness.Args{"path": "new/dir"}))
	expectSame(t, client.Call("create_directory", inApp(harness.Args{"path": "new"})).Bool("created"), true)
	created := client.Call("create_file", inApp(harness.Args{"path": "new/dir/f", "content": ""}))
	expectSame(t, fmt.Sprint(permissionsOf(t, app.Path("new/dir")), permissionsOf(t, app.Path("new/dir/f"))), "-rwxr-xr-x -rw-r--r--")
	client.Call("delete_file", inApp(harness.Args{"path": "new/dir/f", "expectedSha256": created.Str("sha256")}))
	expectSame(t, app.Has("new/dir/f"), false)
	client.Call("write_file", inApp(harness.Args{"path": ".gitignore", "content": "bin\n"}))

	before := app.Snapshot()
	client.Fail("create_file", inApp(harness.Args{"path": "keep.txt", "content": "x"}), "Target file already exists")
	client.Fail("write_file", inApp(harness.Args{"path": "keep.txt", "content": "x"}), "needs expectedSha256")
	client.Fail("rename_file", inApp(harness.Args{"source": "run.sh", "destination": "keep.txt"}), "already exists")
	client.Fail("copy_file", inApp(harness.Args{"source": "run.sh", "destination": "keep.txt"}), "already exists")
	client.Fail("delete_file", inApp(harness.Args{"path": "keep.txt"}), "expectedSha256 is required")
	client.Fail("delete_file", inApp(harness.Args{"path": "new", "expectedSha256": sha256Hex("")}), "not a file")
	client.Fail("create_directory", inApp(harness.Args{"path": "keep.txt"}), "not a directory")
	client.Fail("create_file", inApp(harness.Args{"path": "big", "content": strings.Repeat("x", 500<<10+1)}), "exceeds safe write limit")
	before.CheckUnchanged()
	client.Call("write_file", inApp(harness.Args{"path": "keep.txt", "content": "new", "expectedSha256": sha256Hex("keep")}))
	expectSame(t, app.Read("keep.txt"), "new")
}

func TestWritesNeedAGrantAndAnUnprotectedBranch(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := h.Project("app", harness.Files{"sub/a.txt": "a"})
	client := h.Stdio()
	create := inApp(harness.Args{"path": "new.txt", "content": "x"})
	client.Fail("create_file", create, "Project is read-only", "git_worktree_create")
	h.Owner("allow", "app", "write")
	client.Fail("create_file", create, "protected branch: main")
	app.Git("switch", "-q", "--detach")
	client.Fail("create_file", create, "detached HEAD")
	app.Git("switch", "-qc", "work")
	h.Owner("add", app.Path("sub"))
	h.Owner("allow", "sub", "write")
	client.Fail("create_file", harness.Args{"project": "sub", "path": "new.txt", "content": "x"}, "nested inside another Git worktree")
	expectSame(t, app.Git("status", "--short"), "")
	client.Call("create_file", create)
	h.Owner("deny", "app", "write")
	client.Fail("undo", inApp(harness.Args{}), "Project is read-only")
}

func TestNoWriteLeavesTheRootOrTouchesASecret(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	outside := h.Folder("outside", harness.Files{"marker": "outside"})
	folder := h.Folder("folder", harness.Files{"a.txt": "a", ".env": "SECRET", "certs/server.key": "SECRET", "aliases/x": ""})
	mustSucceed(t, os.Symlink(outside.Dir, folder.Path("out")))
	mustSucceed(t, os.Symlink(outside.Path("new"), folder.Path("dangling")))
	mustSucceed(t, os.Symlink("a.txt", folder.Path("inside")))
	mustSucceed(t, os.Link(outside.Path("marker"), folder.Path("aliases/marker")))
	client := h.Workspace(folder.Dir).Stdio()
	inside, beyond := folder.Snapshot(), outside.Snapshot()

	for path, phrase := range map[string]string{
		"out/new/f.txt": "symlink", "dangling": "symlink", "inside": "symlink", "../outside/f": "escapes",
		".ENV": "access denied", ".GIT/config": "access denied", "new/.git/hooks/pre-commit": "access denied",
	} {
		client.Fail("write_file", harness.Args{"path": path, "content": "x"}, phrase)
		client.Fail("make_directory", harness.Args{"path": path}, phrase)
		client.Fail("delete_file", harness.Args{"path": path}, phrase)
		for _, tool := range []string{"copy_file", "rename_file"} {
			client.Fail(tool, harness.Args{"source": "a.txt", "destination": path}, phrase)
			client.Fail(tool, harness.Args{"source": path, "destination": "b.txt"}, phrase)
		}
	}
	// In a dependency folder, a key and a hard link would be readable.
	for _, source := range []string{"certs", "aliases", "aliases/marker"} {
		client.Fail("rename_file", harness.Args{"source": source, "destination": "node_modules/moved"}, "access denied")
	}
	client.Fail("rename_file", harness.Args{"source": "certs", "destination": "certs/inner"}, "into itself")
	inside.CheckUnchanged()
	beyond.CheckUnchanged()
}

func TestWorkspaceFileTools(t *testing.T) {
	t.Parallel()
	overBothTransports(t, harness.Files{"a.txt": "one\ntwo\n"}, nil, func(t *testing.T, client *harness.Client, folder *harness.Folder) {
		before := folder.Snapshot()
		edit := harness.Args{"path": "a.txt", "old_text": "two", "new_text": "2", "dry_run": true}
		expectSame(t, client.Call("edit_file", edit).Str("diff"), "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n")
		client.Fail("edit_file", harness.Args{"path": "a.txt", "old_text": "two", "new_text": "2", "dryrun": true}, "dryrun")
		client.Fail("write_file", harness.Args{"path": "a.txt", "content": "", "expectedSha256": sha256Hex("other")}, "SHA-256 mismatch")
		before.CheckUnchanged()

		delete(edit, "dry_run")
		client.Call("edit_file", edit)
		client.Call("write_file", harness.Args{"path": "deep/er/b.txt", "content": "b"})
		client.Call("make_directory", harness.Args{"path": "empty/folder"})
		client.Call("copy_file", harness.Args{"source": "a.txt", "destination": "deep/copy.txt"})
		client.Call("rename_file", harness.Args{"source": "deep", "destination": "moved/deep"})
		client.Call("delete_file", harness.Args{"path": "a.txt"})
		client.Call("apply_changes", harness.Args{"changes": []harness.Args{{"op": "write", "path": "moved/deep/er/b.txt", "content": "bb"}}})
		expectSame(t, fmt.Sprint(client.Call("list_directory", harness.Args{"recursive": true}).Strs("entries.#.name")),
			"[empty empty/folder moved moved/deep moved/deep/copy.txt moved/deep/er moved/deep/er/b.txt]")
		expectSame(t, client.Call("read_file", harness.Args{"path": "moved/deep/copy.txt", "offset": 1, "limit": 0}).Str("content"), "2\n")
		expectSame(t, client.Call("tail_file", harness.Args{"path": "moved/deep/copy.txt", "lines": 1}).Str("content"), "2\n")
		expectSame(t, client.Call("read_files", harness.Args{"paths": []string{"moved/deep/er/b.txt"}}).Str("files.0.content"), "bb")
		stat := client.Call("file_stat", harness.Args{"path": "moved/deep/er/b.txt"})
		expectSame(t, fmt.Sprint(stat.Str("type"), stat.Int("size"), stat.Get("mtime").Time().IsZero()), "file2 false")
		expectSame(t, client.Call("file_stat", harness.Args{"path": "empty"}).Str("type"), "directory")

		for range 7 {
			client.Call("undo", harness.Args{})
		}
		before.CheckUnchanged()
	})
}

func TestConcurrentEditsOfOneFileAllLast(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	var stored, want strings.Builder
	for i := range 200 {
		fmt.Fprintf(&stored, "old %03d\n", i)
		fmt.Fprintf(&want, "new %03d\n", i)
	}
	outer := h.Folder("outer", harness.Files{"inner/f.txt": stored.String()})
	// One root lies inside the other, so the file has two paths.
	clients := map[string]*harness.Client{"inner/f.txt": h.Workspace(outer.Dir).HTTP(), "f.txt": h.Workspace(outer.Path("inner")).Stdio()}
	var editing sync.WaitGroup
	for i := range 200 {
		path := []string{"inner/f.txt", "f.txt"}[i%2]
		editing.Go(func() {
			if result := clients[path].Try("edit_file", harness.Args{"path": path, "old_text": fmt.Sprintf("old %03d", i), "new_text": fmt.Sprintf("new %03d", i)}); result.IsError {
				t.Error(result.Text)
			}
		})
	}
	editing.Wait()
	expectSame(t, outer.Read("inner/f.txt"), want.String())
}
