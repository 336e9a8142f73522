package e2e

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// fixThroughMCP goes from a failing test to a passing one in a fresh worktree, and checks that the source stays as it was.
func fixThroughMCP(t *testing.T, h *harness.Host, source *harness.Folder, tool string, args harness.Args, file string) *sandboxed {
	t.Helper()
	before := source.Snapshot(".git")
	s := sandboxedWorktree(t, h, filepath.Base(source.Dir))
	if failed := s.call(tool, args); failed.Int("exitCode") == 0 || !strings.Contains(failed.Str("stdout")+failed.Str("stderr"), "the sum is -1") {
		t.Fatalf("the test did not fail as it should: %s", failed.Raw)
	}
	hash := s.client.Call("read_file", s.args(harness.Args{"path": file})).Str("sha256")
	s.client.Call("replace_text", s.args(harness.Args{"path": file, "expectedSha256": hash, "oldText": "a - b", "newText": "a + b"}))
	if passed := s.call(tool, args); passed.Int("exitCode") != 0 {
		t.Fatalf("the test still fails: %s", passed.Raw)
	}
	before.CheckUnchanged()
	if status := s.Git("status", "--porcelain"); status != " M "+file {
		t.Errorf("the worktree has %q", status)
	}
	return s
}

func runInFolder(h *harness.Host, folder *harness.Folder, program string, args ...string) {
	command := h.Command(program, args...)
	command.Dir = folder.Dir
	h.MustRun(command)
}

const failingSumCheck = `const sum = add(one, 2); if (sum !== 3) throw new Error("the sum is " + sum);`

// packedDependency returns the tarball of a package that exports 1.
func packedDependency(h *harness.Host) string {
	packed := h.Folder("packed", harness.Files{"package/package.json": `{"name": "one", "version": "1.0.0"}`, "package/index.js": "module.exports = 1;"})
	runInFolder(h, packed, "tar", "czf", "one.tgz", "package")
	return packed.Path("one.tgz")
}

func TestSandboxJourneyNpm(t *testing.T) {
	npm := harness.Need(t, "npm")
	h := sandboxHost(t)
	source := h.Project("app", harness.Files{
		".gitignore":   "node_modules\n",
		"package.json": `{"name": "app", "scripts": {"test": "node test.js && npm run -s lint", "lint": "node --check add.js"}, "dependencies": {"one": "file:` + packedDependency(h) + `"}}`,
		"add.js":       "module.exports = (a, b) => a - b;\n",
		"test.js":      `const add = require("./add"), one = require("one"); ` + failingSumCheck,
	})
	runInFolder(h, source, npm, "install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier")
	source.Commit("Lock")
	h.Owner("approve", "app", "test")
	fixThroughMCP(t, h, source, "run_script", harness.Args{"script": "test", "timeoutSeconds": 600}, "add.js")
}

func TestSandboxJourneyPnpmWorkspace(t *testing.T) {
	pnpm := harness.Need(t, "pnpm")
	h := sandboxHost(t)
	source := h.Project("app", harness.Files{
		".gitignore":                 "node_modules\n",
		"package.json":               `{"name": "app", "private": true, "scripts": {"test": "pnpm -r test"}}`,
		"pnpm-workspace.yaml":        "packages:\n  - packages/*\nupdateNotifier: false\n",
		"packages/math/package.json": `{"name": "math", "version": "1.0.0"}`,
		"packages/math/index.js":     "module.exports = (a, b) => a - b;\n",
		"packages/web/package.json":  `{"name": "web", "scripts": {"test": "node test.js"}, "dependencies": {"math": "workspace:*", "one": "file:` + packedDependency(h) + `"}}`,
		"packages/web/test.js":       `const add = require("math"), one = require("one"); ` + failingSumCheck,
	})
	runInFolder(h, source, pnpm, "install", "--offline")
	source.Commit("Lock")
	h.Owner("approve", "app", "test")
	h.Owner("approve", "app", "test", "--cwd", "packages/web")
	s := fixThroughMCP(t, h, source, "run_script", harness.Args{"script": "test", "timeoutSeconds": 600}, "packages/math/index.js")
	if result := s.call("run_script", harness.Args{"script": "test", "cwd": "packages/web"}); result.Int("exitCode") != 0 || result.Str("packageManager") != "pnpm" {
		t.Errorf("got %s", result.Raw)
	}
}

func zipOf(t *testing.T, files harness.Files) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := writer.Create(name)
		mustSucceed(t, err)
		_, err = file.Write([]byte(content))
		mustSucceed(t, err)
	}
	mustSucceed(t, writer.Close())
	return archive.String()
}

func TestSandboxJourneyGo(t *testing.T) {
	goTool := harness.Need(t, "go")
	h := sandboxHost(t)
	const goMod = "module example.com/one\n"
	proxy := h.Folder("proxy", harness.Files{
		"example.com/one/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"example.com/one/@v/v1.0.0.mod":  goMod,
		"example.com/one/@v/v1.0.0.zip":  zipOf(t, harness.Files{"example.com/one@v1.0.0/go.mod": goMod, "example.com/one@v1.0.0/one.go": "package one\n\nconst One = 1\n"}),
	})
	source := h.Project("app", harness.Files{
		"go.mod":      "module app\n\ngo 1.21\n\nrequire example.com/one v1.0.0\n",
		"main.go":     "package main\n\nfunc add(a, b int) int { return a - b }\n\nfunc main() {}\n",
		"add_test.go": "package main\n\nimport (\n\t\"testing\"\n\n\t\"example.com/one\"\n)\n\nfunc TestAdd(t *testing.T) {\n\tif sum := add(one.One, 2); sum != 3 {\n\t\tt.Fatal(\"the sum is\", sum)\n\t}\n}\n",
	})
	// Telemetry would leave a process behind.
	runInFolder(h, source, goTool, "telemetry", "off")
	h.Env = append(h.Env, "GOPROXY=file://"+proxy.Dir, "GOSUMDB=off", "GOFLAGS=-modcacherw")
	runInFolder(h, source, goTool, "mod", "download", "example.com/one")
	source.Commit("Lock")
	h.Owner("allow", "app", "commands")
	modules := h.Folder("h/go", nil).Snapshot()

	s := fixThroughMCP(t, h, source, "run_command", harness.Args{"command": "go test -vet=off ./...", "timeout": 3600}, "main.go")
	if again := s.works("go test -vet=off ./... && go build -o $TMPDIR/app"); !strings.Contains(again, "(cached)") {
		t.Errorf("the second run was cold: %s", again)
	}
	s.refuses("touch $(go env GOMODCACHE)/x")
	modules.CheckUnchanged()
}

func TestSandboxJourneyPythonEditableInstall(t *testing.T) {
	python := harness.Need(t, "python3")
	h := sandboxHost(t)
	// The project builds itself, since no build back end can be downloaded.
	const backend = `import os, zipfile
def build_editable(directory, config_settings=None, metadata_directory=None):
    files = {"calc.pth": os.path.abspath("src") + "\n",
             "calc-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: calc\nVersion: 1\n",
             "calc-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
             "calc-1.dist-info/entry_points.txt": "[console_scripts]\ncalc-check = calc:check\n",
             "calc-1.dist-info/RECORD": ""}
    with zipfile.ZipFile(os.path.join(directory, "calc-1-py3-none-any.whl"), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return "calc-1-py3-none-any.whl"
`
	source := h.Project("app", harness.Files{
		".gitignore":           ".venv\n__pycache__\n",
		"pyproject.toml":       "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n",
		"backend.py":           backend,
		"src/calc/__init__.py": "def add(a, b):\n    return a - b\n\ndef check():\n    assert add(1, 2) == 3, f'the sum is {add(1, 2)}'\n",
		"test_calc.py":         "import unittest, calc\n\nclass Test(unittest.TestCase):\n    def test(self):\n        calc.check()\n",
	})
	runInFolder(h, source, python, "-m", "venv", ".venv")
	runInFolder(h, source, source.Path(".venv/bin/pip"), "install", "--isolated", "--no-index", "--no-build-isolation", "--disable-pip-version-check", "-e", ".")
	h.Owner("allow", "app", "commands")
	fixThroughMCP(t, h, source, "run_command", harness.Args{"command": "calc-check && python -m unittest", "timeout": 600}, "src/calc/__init__.py")
}

func TestSandboxRunsTheOwnersToolchainUnderABarePath(t *testing.T) {
	h := sandboxHost(t, "PATH=/usr/bin:/bin:"+filepath.Dir(harness.Need(t, "git")))
	home := h.Folder("h", harness.Files{
		".nvm/versions/node/v99/bin/node": "#!/bin/sh\ncat \"${0%/*}/../lib/version\"\n", ".nvm/versions/node/v99/lib/version": "v99.0.0\n",
		"brew/Cellar/deno/9/bin/deno": "#!/bin/sh\ncat \"${0%/*}/../opt/version\"\n", "brew/opt/version": "deno 9\n", "brew/bin/other": "", "brew/var/db": fakeSecret,
	})
	node := home.Path(".nvm/versions/node/v99/bin/node")
	mustSucceed(t, errors.Join(os.Chmod(node, 0o755), os.Chmod(home.Path("brew/Cellar/deno/9/bin/deno"), 0o755), os.Symlink("../Cellar/deno/9/bin/deno", home.Path("brew/bin/deno"))))
	h.Env = append(h.Env, "PATH="+filepath.Dir(node)+":"+home.Path("brew/bin"))
	if report := strings.Join(strings.Fields(h.Owner("toolchains")), " "); !strings.Contains(report, node+" v99.0.0") {
		t.Errorf("the report lacks node's path and version: %s", report)
	}
	h.Env = append(h.Env, "PATH=/usr/bin:/bin")
	h.RestartBroker()

	s := sandboxedWorkspace(t, h, h.Folder("app", nil))
	if stdout := s.works("node && deno"); stdout != "v99.0.0\ndeno 9\n" {
		t.Errorf("got %q", stdout)
	}
	s.refuses("echo x >>"+node, "cat "+home.Path("brew/var/db"))
}
