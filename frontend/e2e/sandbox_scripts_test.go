package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func scriptsManifest(scripts string) string {
	return `{"name": "app", "packageManager": "npm@10.0.0", "scripts": {` + scripts + `}}`
}

func TestSandboxRunsOnlyPinnedScripts(t *testing.T) {
	h := sandboxHost(t)
	manifest := "\uFEFF" + scriptsManifest(`"test": "echo ok", "other": "touch ran", "postinstall": "touch ran", "setup": "npm ci"`) + "\r\n"
	h.Project("app", harness.Files{"package.json": manifest, ".env": "A=1"})
	s := sandboxedWorktree(t, h, "app")
	refuse := func(args harness.Args, phrases ...string) {
		t.Helper()
		s.client.Fail("run_script", s.args(args), phrases...)
	}
	test := harness.Args{"script": "test"}
	refuse(test, "RUN_SCRIPTS_DISABLED", "devrunner approve app")
	if unasked := h.TryOwner("approve", "app"); unasked.Code == 0 || !strings.Contains(unasked.Stdout, "touch ran") {
		t.Errorf("approve without an answer gave %+v", unasked)
	}
	if denied := h.TryOwner("approve", "app", "setup"); !strings.Contains(denied.Stderr, "INSTALL_DENIED") {
		t.Errorf("approving an install gave %+v", denied)
	}
	if shown := h.Owner("approve", "app", "test"); !strings.Contains(shown, "echo ok") {
		t.Errorf("approve did not show the command: %s", shown)
	}

	const pin = "c6c968f7c72364b81459db487661cb3c06698f9bb7cbae020c974d2d8306847d"
	hash := sha256Hex(manifest)
	listed := s.client.Call("project_scripts", s.args(harness.Args{}))
	got := listed.Get("[packageManager,scripts,allowedScripts,executionEnabled,reason,hashMatches,scriptHashes.test,packageSha256,deniedScripts.#.category]").Raw
	if want := `["npm",["other","postinstall","setup","test"],["test"],true,null,true,"` + pin + `","` + hash + `",["lifecycle-script","value-install"]]`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	ran := s.call("run_script", harness.Args{"script": "test", "expectedPackageSha256": strings.ToUpper(hash), "network": "none"})
	if got := ran.Get("[stdout,exitCode,script,packageManager,scriptSha256,timeoutSeconds]").Raw; got != `["ok\n",0,"test","npm","`+pin+`",120]` {
		t.Errorf("got %s", got)
	}
	lines := h.Audit("run_script")
	if got := lines[len(lines)-1].Get("[branch,script,scriptSha256,exitCode,decision,descendantsRemaining]").Raw; got != `["mcp/work","test","`+pin+`",0,"EXECUTED",false]` {
		t.Errorf("the audit log has %s", got)
	}

	refuse(harness.Args{"script": "test", "network": "all"}, "NETWORK_NOT_NONE")
	refuse(harness.Args{"script": "test", "expectedPackageSha256": pin}, "CALLER_SHA_MISMATCH")
	refuse(harness.Args{"script": "other"}, "SCRIPT_NOT_ALLOWLISTED", "devrunner approve")
	refuse(harness.Args{"script": "absent"}, "SCRIPT_NOT_ALLOWLISTED")
	s.client.Fail("run_script", harness.Args{"project": "app", "script": "test"}, "WORKTREE_NOT_MANAGED")
	for changed, code := range map[string]string{
		scriptsManifest(`"test": "touch ran"`):                    "SCRIPT_VALUE_CHANGED",
		scriptsManifest(`"test": "echo ok", "test": "touch ran"`): "SCRIPT_VALUE_CHANGED",
		scriptsManifest(`"test": "npm install"`):                  "INSTALL_DENIED",
		strings.Replace(manifest, "npm@", "yarn@", 1):             "PACKAGE_MANAGER_UNSUPPORTED",
		`{"scripts": {"test": "echo ok"}}`:                        "PACKAGE_MANAGER_UNKNOWN",
		`{"scripts": `:                                            "PACKAGE_JSON_INVALID",
	} {
		s.Write(harness.Files{"package.json": changed})
		refuse(test, code)
	}
	s.Write(harness.Files{"package.json": manifest})

	registry := h.Folder(h.Paths.ConfigDir, nil)
	approved := registry.Read("projects.json")
	registry.Write(harness.Files{"projects.json": strings.Replace(approved, "scriptHashes", "unused", 1)})
	refuse(test, "SCRIPT_NOT_APPROVED")
	registry.Write(harness.Files{"projects.json": approved})
	h.Owner("approve", "app", "test", "--revoke")
	refuse(test, "SCRIPT_NOT_ALLOWLISTED")
	s.Git("switch", "--quiet", "--detach")
	refuse(test, "WORKTREE_DETACHED")
	s.Git("switch", "--quiet", "--create", "mcp/other")
	refuse(test, "WORKTREE_BRANCH_NOT_MCP")
	if s.Has("ran") {
		t.Error("a refused script ran")
	}
}

func TestSandboxScriptHooksArgumentsAndPackages(t *testing.T) {
	harness.Need(t, "npm")
	h := sandboxHost(t)
	const scripts = `"pretest": "echo pre", "test": "echo $npm_lifecycle_event && show", "nested": "npm run -s test", "open": "echo a;"`
	source := h.Project("app", harness.Files{
		"package.json": scriptsManifest(scripts), "packages/a.b/package.json": `{"scripts": {` + scripts + `}}`,
		"node_modules/.bin/show": "#!/bin/sh\nprintf '[%s]' \"${PWD##*/}\" \"$@\"\n",
	})
	mustSucceed(t, os.Chmod(source.Path("node_modules/.bin/show"), 0o755))
	source.Commit("Make it executable")
	h.Owner("approve", "app", "--yes")
	s := sandboxedWorktree(t, h, "app")

	inPackage := harness.Args{"script": "test", "cwd": "packages/a.b", "args": []string{"a b", "$(touch ran); touch ran", ""}}
	s.client.Fail("run_script", s.args(inPackage), "SCRIPT_NOT_ALLOWLISTED", "--cwd packages/a.b")
	h.Owner("approve", "app", "test", "--cwd", "packages/a.b")
	if stdout := s.call("run_script", inPackage).Str("stdout"); stdout != "pre\ntest\n[a.b][a b][$(touch ran); touch ran][]" {
		t.Errorf("got %q", stdout)
	}
	s.client.Fail("run_script", s.args(harness.Args{"script": "open", "args": []string{"touch", "ran"}}), "ARGS_NOT_SUPPORTED")

	s.Write(harness.Files{"package.json": scriptsManifest(scripts + `, "posttest": "touch ran"`)})
	wantHint(t, s.call("run_script", harness.Args{"script": "test"}), "posttest is not approved")
	if nested := s.call("run_script", harness.Args{"script": "nested"}); nested.Int("exitCode") != 0 {
		t.Errorf("got %s", nested.Raw)
	}
	s.Write(harness.Files{"package.json": scriptsManifest(strings.Replace(scripts, "echo pre", "touch ran", 1))})
	s.client.Fail("run_script", s.args(harness.Args{"script": "test"}), "SCRIPT_VALUE_CHANGED", "pretest")
	if s.Has("ran") || s.Has("packages/a.b/ran") {
		t.Error("an unpinned command ran")
	}
}

func TestSandboxQueuedScriptRunsTheCommandThatWasChecked(t *testing.T) {
	h := sandboxHost(t)
	s := sandboxedApp(t, h, harness.Files{"package.json": scriptsManifest(`"test": "echo pinned"`)})
	h.Owner("approve", "app", "test")
	for n := range 8 {
		s.start(fmt.Sprint("echo ", n, "; ", untilGo))
	}
	queued := s.client.Call("run_script", s.args(harness.Args{"script": "test", "waitSeconds": 0}))
	s.Write(harness.Files{"package.json": scriptsManifest(`"test": "echo swapped"`)})
	s.Write(harness.Files{"go": ""})
	if stdout := s.await(queued).Str("stdout"); queued.Str("decision") != "QUEUED" || stdout != "pinned\n" {
		t.Errorf("the script was %s and printed %q", queued.Str("decision"), stdout)
	}
}
