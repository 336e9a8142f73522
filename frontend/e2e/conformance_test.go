package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

// genericScenarios are those of the official suite that need no fixture tools.
var genericScenarios = []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection", "server-sse-multiple-streams"}

// forEachServedSet gives a test the URL of `devrunner serve`, with the token in it, and a tool that only that set has.
func forEachServedSet(t *testing.T, test func(t *testing.T, h *harness.Host, url, ownTool string)) {
	for set, ownTool := range map[string]string{"registry": "list_projects", "workspace": "edit_file"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			app := h.Project("app", harness.Files{"main.go": "package main\n"})
			var flags []string
			if set == "workspace" {
				flags = []string{"--workspace", app.Dir}
			}
			client, _ := serveOverHTTP(h, flags...)
			test(t, h, client.URL+"/"+strings.TrimPrefix(client.Header.Get("Authorization"), "Bearer "), ownTool)
		})
	}
}

func TestOfficialConformanceScenariosPass(t *testing.T) {
	t.Parallel()
	conformance := harness.Need(t, "conformance")
	allPassed := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed`)
	forEachServedSet(t, func(t *testing.T, h *harness.Host, url, _ string) {
		for _, scenario := range genericScenarios {
			if output := h.MustRun(h.Command(conformance, "server", "--url", url, "--scenario", scenario)); !allPassed.MatchString(output) {
				t.Errorf("%s:\n%s", scenario, output)
			}
		}
	})
}

func TestInspectorFindsTheSchemasPortable(t *testing.T) {
	t.Parallel()
	inspector := harness.Need(t, "mcp-inspector")
	forEachServedSet(t, func(t *testing.T, h *harness.Host, url, ownTool string) {
		for _, era := range []string{"legacy", "modern"} {
			output := h.Run(h.Command(inspector, "--cli", url, "--transport", "http", "--protocol-era", era, "--method", "tools/list", "--strict", "--format", "json"))
			// Only errors change the exit code. Warnings are among the findings.
			listing := gjson.Parse(output.Stdout)
			if output.Code != 0 || listing.Get("schemaFindings").Exists() || !listing.Get(`result.tools.#(name=="`+ownTool+`")`).Exists() {
				t.Errorf("%s: exit code %d\n%s\n%.2000s", era, output.Code, output.Stderr, output.Stdout)
			}
		}
	})
}

func TestInspectorDoesTheMainJobOnARealRepository(t *testing.T) {
	t.Parallel()
	inspector := harness.Need(t, "mcp-inspector")
	h := harness.New(t)
	original := goSourceRepository(t, h)
	h.Owner("add", original.Dir, "--name", "go")
	// Git's own folder gains objects, a branch and a worktree. Its index, HEAD and config stay.
	before := original.Snapshot(".git/objects", ".git/refs/heads/mcp", ".git/logs/refs/heads/mcp", ".git/worktrees")

	call := func(tool string, args ...string) gjson.Result {
		t.Helper()
		command := h.Command(inspector, "--cli", harness.Binary(t, "devrunner-mcp"), "--format", "json", "--method", "tools/call", "--tool-name", tool, "--tool-arg")
		command.Args = append(command.Args, args...)
		return gjson.Get(h.MustRun(command), "result.structuredContent")
	}
	const file, old, edited = "strings/builder.go", "func (b *Builder) Reset() {", "func (b *Builder) Reset() { // edited"

	expectSame(t, call("list_directory", "project=go", "path=strings").Get(`entries.#(name=="builder.go").type`).Str, "file")
	expectSame(t, call("search_text", "project=go", "query="+old).Get(`results.#(path=="`+file+`").preview`).Str, old)
	read := call("read_file", "project=go", "path="+file)
	expectSame(t, read.Get("content").Str, original.Read(file))

	made := call("git_worktree_create", "project=go", "branch=mcp/reset")
	inWorktree := "project=" + made.Get("project").Str
	// On a slow machine the checkout goes on as a job.
	for job := made.Get("jobId").Str; job != "" && call("job_output", "project=go", "jobId="+job).Get("running").Bool(); {
		t.Log("waiting for the worktree")
	}
	call("replace_text", inWorktree, "path="+file, `expectedSha256="`+read.Get("sha256").Str+`"`, "oldText="+old, "newText="+edited)
	if diff := call("git_diff", inWorktree); diff.Get("totalFiles").Int() != 1 || !strings.Contains(diff.Get("diff").Str, "\n-"+old+"\n+"+edited+"\n") {
		t.Errorf("the diff is %s", diff.Raw)
	}
	commit := call("git_commit", inWorktree, "message=Mark Reset").Get("commitId").Str

	before.CheckUnchanged()
	expectSame(t, original.Git("rev-parse", "mcp/reset"), commit)
	expectSame(t, original.Git("diff", "--numstat", "main", commit), "1\t1\t"+file)
}

func goSourceRepository(t *testing.T, h *harness.Host) *harness.Folder {
	root, err := exec.Command(harness.Need(t, "go"), "env", "GOROOT").Output()
	mustSucceed(t, err)
	repo := h.Folder("go", nil)
	mustSucceed(t, os.CopyFS(repo.Dir, os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))))
	repo.Git("init", "--quiet", "--initial-branch=main")
	// One uncompressed pack is much quicker to write than a loose object for each file.
	repo.Git("-c", "core.bigFileThreshold=1", "-c", "core.compression=0", "add", "--all")
	repo.Commit("Import")
	return repo
}
