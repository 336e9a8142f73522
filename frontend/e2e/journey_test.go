package e2e

import (
	"fmt"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// basketModule names the type Basket at 40 places in 15 files.
func basketModule() harness.Files {
	files := harness.Files{
		"go.mod":         "module shop\n\ngo 1.21\n",
		"basket.go":      "package shop\n\ntype Basket struct{ items int }\n\nfunc Basketball() {}\n",
		"basket_test.go": "package shop\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif add0(Basket{}).items != 1 {\n\t\tt.Fail()\n\t}\n}\n",
	}
	for i := range 13 {
		body := "Basket{items: b.items + 1}"
		if i == 12 {
			body = "b"
		}
		files[fmt.Sprintf("add%d.go", i)] = fmt.Sprintf("package shop\n\nfunc add%d(\n\tb Basket,\n) Basket {\n\treturn %s\n}\n", i, body)
	}
	return files
}

func TestARenameAcrossFifteenFilesIsTestedAndLandedInFewCalls(t *testing.T) {
	h := sandboxHost(t)
	shop := h.Project("shop", basketModule())
	h.Owner("allow", "shop", "commands")
	client := h.Stdio()

	source := client.Call("list_projects", harness.Args{}).Str("projects.0.name")
	project := client.Call("git_worktree_create", harness.Args{"project": source, "branch": "mcp/cart"}).Str("project")
	hits := client.Call("search_text", harness.Args{"project": project, "query": "Basket", "wholeWord": true, "caseSensitive": true}).Get("results").Array()
	var changes []harness.Args
	for i, hit := range hits {
		if i == 0 || hit.Get("path").Str != hits[i-1].Get("path").Str {
			changes = append(changes, harness.Args{
				"op": "replace", "path": hit.Get("path").Str, "expectedSha256": hit.Get("sha256").Str,
				"oldText": "Basket", "newText": "Cart", "wholeWord": true, "expectedCount": 0,
			})
		}
		last := changes[len(changes)-1]
		last["expectedCount"] = last["expectedCount"].(int) + 1
	}
	expectSame(t, fmt.Sprint(len(changes), len(hits)), "15 40")
	client.Call("apply_changes", harness.Args{"project": project, "changes": append(changes,
		harness.Args{"op": "move", "path": "basket.go", "destination": "cart.go"},
		harness.Args{"op": "move", "path": "basket_test.go", "destination": "cart_test.go"},
	)})
	run := client.Call("run_command", harness.Args{"project": project, "command": "go test ./...", "timeout": 900})
	client.Call("git_commit", harness.Args{"project": project, "message": "Rename Basket to Cart"})

	calls := 0
	for tool := range client.Tools() {
		for _, line := range h.Audit(tool) {
			if line.Get("result").Str == "ok" {
				calls++
			}
		}
	}
	expectSame(t, calls, 6)
	// On a busy machine a cold build outlasts one call. Waiting for it is no further step.
	for job := run.Str("jobId"); run.Bool("running"); {
		run = client.Call("job_output", harness.Args{"project": project, "jobId": job})
	}
	if run.Int("exitCode") != 0 || !strings.Contains(run.Str("stdout"), "ok  \tshop") {
		t.Fatal(run.Text)
	}

	h.Owner("land", project, "--yes")
	expectSame(t, shop.Git("log", "-1", "--format=%s", "main")+shop.Git("status", "--short"), "Rename Basket to Cart")
	expectSame(t, shop.Read("cart.go"), "package shop\n\ntype Cart struct{ items int }\n\nfunc Basketball() {}\n")
	expectSame(t, shop.Has("basket_test.go") || strings.Contains(shop.Read("add12.go"), "Basket"), false)
}
