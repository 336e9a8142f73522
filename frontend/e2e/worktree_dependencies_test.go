package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func TestDependenciesAreCopiedAndNeverLeadBackToTheSource(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{".gitignore": "node_modules\ndist\n.env\n", "packages/lib/index.js": "source", "packages/web/index.js": ""})
	outside := b.h.Folder("h/src/app-old", harness.Files{"stored.js": "from the store"})
	b.app.Write(harness.Files{
		".env": "marker", "dist/out.js": "", "node_modules/pkg/index.js": "pkg", "node_modules/pkg/ca.pem": "public", "node_modules/pkg/.npmrc": "marker",
		"node_modules/.bin/tool":           `NODE_PATH="` + b.app.Dir + "/node_modules:" + outside.Dir + `"`,
		"packages/web/node_modules/own.js": "own",
	})
	mustSucceed(t, os.Chmod(b.app.Path("node_modules/.bin/tool"), 0o755))
	mustSucceed(t, os.Link(b.app.Path(".env"), b.app.Path("node_modules/pkg/alias.js")))
	mustSucceed(t, os.Link(outside.Path("stored.js"), b.app.Path("node_modules/pkg/stored.js")))
	mustSucceed(t, syscall.Mkfifo(b.app.Path("node_modules/pipe"), 0o600))
	mustSucceed(t, os.Symlink(b.app.Dir, outside.Path("back")))
	intoLib := map[string]string{
		"relative": "../../lib", "absolute": b.app.Path("packages/lib"), "out-and-in": "../../../../app/packages/lib", "by-a-link": outside.Path("back/packages/lib"),
	}
	for name, target := range intoLib {
		mustSucceed(t, os.Symlink(target, b.app.Path("packages/web/node_modules/"+name)))
	}
	mustSucceed(t, os.Symlink("../../app-old", b.app.Path("node_modules/sibling")))
	source := b.app.Snapshot(".git", "node_modules/pipe")

	w := b.create("mcp/work")
	for name := range intoLib {
		reached, err := filepath.EvalSymlinks(w.Path("packages/web/node_modules/" + name))
		mustSucceed(t, err)
		expectSame(t, reached, w.Path("packages/lib"))
	}
	expectSame(t, w.Read("node_modules/sibling/stored.js")+w.Read("node_modules/pkg/ca.pem"), "from the storepublic")
	expectSame(t, w.Read("node_modules/.bin/tool"), `NODE_PATH="`+w.Dir+"/node_modules:"+outside.Dir+`"`)
	tool, err := os.Stat(w.Path("node_modules/.bin/tool"))
	mustSucceed(t, err)
	expectSame(t, tool.Mode()&0o100, 0o100)
	for _, left := range []string{".env", "dist", "node_modules/pkg/.npmrc", "node_modules/pkg/alias.js", "node_modules/pipe"} {
		expectSame(t, w.Has(left), false)
	}
	w.Write(harness.Files{"node_modules/pkg/index.js": "changed", "node_modules/pkg/stored.js": "changed"})
	expectSame(t, w.Git("status", "--short"), "")
	expectSame(t, b.client.Call("git_worktree_remove", w.args()).Str("savedTo"), "")
	source.CheckUnchanged()
}

func TestAVirtualenvLoadsTheWorktreesCode(t *testing.T) {
	t.Parallel()
	python := harness.Need(t, "python3")
	b := newBranching(t, harness.Files{"src/plain.py": "WHO = 'source'", "mapped/found.py": "WHO = 'source'"})
	// The virtualenv records the path by which it is made.
	alias := filepath.Join(b.h.Dir, "alias")
	mustSucceed(t, os.Symlink(b.app.Dir, alias))
	b.h.MustRun(b.h.Command(python, "-m", "venv", "--without-pip", alias+"/env"))
	found, _ := filepath.Glob(b.app.Path("env/lib/python*/site-packages"))
	b.h.Folder(found[0], harness.Files{
		"__editable__.app.pth":       alias + "/src\nimport __editable___app_finder\n",
		"__editable___app_finder.py": "import sys\nsys.path.append('" + b.app.Path("mapped") + "')\n",
	})
	b.app.Write(harness.Files{"env/.gitignore": "*\n", ".git/info/exclude": "__pycache__\n"})
	script := "#!" + alias + "/env/bin/python\nimport sys, plain, found\nprint(plain.WHO, found.WHO, sys.prefix)\n"
	mustSucceed(t, os.WriteFile(b.app.Path("env/bin/who"), []byte(script), 0o755))
	who := func(folder *harness.Folder) string {
		return strings.TrimSpace(b.h.MustRun(b.h.Command("sh", "-c", `"$0"`, folder.Path("env/bin/who"))))
	}
	expectSame(t, who(b.app), "source source "+alias+"/env")

	for _, branch := range []string{"mcp/a", "mcp/" + strings.Repeat("too-long-for-a-shebang-", 4)} {
		w := b.create(branch)
		w.Write(harness.Files{"src/plain.py": "WHO = 'worktree'", "mapped/found.py": "WHO = 'worktree'"})
		expectSame(t, who(w.Folder), "worktree worktree "+w.Path("env"))
		expectSame(t, strings.Contains(w.Read("env/bin/activate"), w.Path("env")), true)
	}
}

func TestDependenciesStayOutOfCommitsOnABranchThatDoesNotIgnoreThem(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a"})
	b.app.Write(harness.Files{".gitignore": "vendor/\n", "vendor/lib/lib.go": "package lib"})
	w := b.create("mcp/work")
	expectSame(t, w.Read("vendor/lib/lib.go"), "package lib")
	b.client.Fail("git_commit", w.args("message", "Nothing"), "No safe changes")
}

func TestTheOwnerCanListFurtherIgnoredFiles(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{".gitignore": "*.local\nbuild/\n.env\n"})
	b.app.Write(harness.Files{"settings.local": "settings", "other.local": "", "build/gen/a.h": "header", "build/gen/a.o": "", ".env": "value"})
	for _, pattern := range []string{"settings.local", "build/**/*.h", ".env"} {
		b.h.Owner("allow", "app", "copy", pattern)
	}
	w := b.create("mcp/work")
	expectSame(t, w.Read("settings.local")+w.Read("build/gen/a.h"), "settingsheader")
	expectSame(t, w.Has("other.local") || w.Has("build/gen/a.o") || w.Has(".env"), false)
	expectSame(t, w.created.Int("excludedSensitiveFiles"), 1)

	b.h.Owner("allow", "app", "path", ".env")
	expectSame(t, b.create("mcp/exempt").Read(".env"), "value")
}

func TestAWorktreeCanStartFromTheOwnersEdits(t *testing.T) {
	t.Parallel()
	b := newBranching(t, harness.Files{"a.txt": "a\n", "gone.txt": "x", "folder/in.txt": "x", "file": "x", "old.txt": "moved\n", "same.txt": "same"})
	b.app.Git("branch", "mcp/behind")
	b.app.Commit("Later")
	for _, name := range []string{"gone.txt", "folder", "file"} {
		mustSucceed(t, os.RemoveAll(b.app.Path(name)))
	}
	b.app.Git("mv", "old.txt", "new.txt")
	b.app.Write(harness.Files{"a.txt": "edited\r\n", "folder": "now a file", "file/in.txt": "now a folder", "deep/er/new.txt": "new", ".env": "marker"})
	mustSucceed(t, os.Symlink("a.txt", b.app.Path("link")))
	mustSucceed(t, os.Link(b.app.Path(".env"), b.app.Path("alias.txt")))
	source := b.app.Snapshot(".git")

	b.client.Fail("git_worktree_create", inApp(harness.Args{"branch": "mcp/behind", "includeUncommitted": true}), "UNCOMMITTED_NEEDS_HEAD")
	w := b.createWith(harness.Args{"branch": "mcp/work", "includeUncommitted": true})
	expectSame(t, w.created.Int("excludedSensitiveFiles"), 2)
	source.CheckUnchanged()
	b.app.Git("add", "-A", ":!.env", ":!alias.txt")
	w.Git("add", "-A")
	expectSame(t, w.Git("ls-files", "--stage"), b.app.Git("ls-files", "--stage"))
}
