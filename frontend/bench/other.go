package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"devrunner/frontend/e2e/harness"
)

var otherOperations = []operation{
	{id: "download", title: "Download 150 KB from loopback", routes: bothSets, cost: scan, fixture: textFiles(1, largeFile), run: download},
	{id: "projects", title: "List projects", routes: registrySet, run: listProjects},
	{id: "info", title: "Describe a project", routes: registrySet, cost: scan, run: describeProject},
	{id: "github", title: "GitHub query, refused", routes: registrySet, run: refuseGitHub},
	{id: "spawn", title: "Spawn to `tools/list`", routes: registryStdio, cost: scan, targets: targets{anyTree: 10}, run: spawn},
}

func download(t *turn) {
	source := httptest.NewServer(http.FileServer(http.Dir(t.absolute("."))))
	defer source.Close()
	t.timed("download_file", harness.Args{"path": t.relative(newName), "url": source.URL + "/" + theFile})
	t.expect(t.onDisk(newName), t.files[theFile])
}

func listProjects(t *turn) {
	result := t.stage.clients[t.route].Call("list_projects", nil)
	t.record("list_projects", result.Elapsed)
	t.expect(slices.Contains(result.Strs("projects.#.name"), project), true)
}

func describeProject(t *turn) {
	t.expect(t.timed("project_info", harness.Args{}).Str("git.branch"), "work")
}

// refuseGitHub times our share alone: no organisation is granted, so nothing is dialled.
func refuseGitHub(t *turn) {
	refuse := func(t *turn, tool string, args harness.Args) {
		args["organization"] = "acme"
		t.record(tool, t.stage.clients[t.route].Fail(tool, args, "GITHUB_CAPABILITY_DISABLED").Elapsed)
	}
	refuse(t, "github_repository_info", harness.Args{"repository": project})
	refuse(t.as("GitHub creation, refused"), "github_repository_create", harness.Args{"name": project, "visibility": "private"})
}

func spawn(t *turn) {
	h := t.stage.host
	untilListed := func(start func() *harness.Client) time.Duration {
		started := time.Now()
		client := start()
		listed := client.Request("tools/list", nil)
		elapsed := time.Since(started)
		t.expect(listed.Get("result.tools.0.name").Exists(), true)
		client.Close()
		return elapsed
	}
	t.record("devrunner-mcp", untilListed(func() *harness.Client { return h.Stdio() }))

	// What keeps the peer offline is no cost of its own.
	started := time.Now()
	h.MustRun(offline(h, "true"))
	wrapper := time.Since(started)
	t.recordPeer(filesystemPeer, untilListed(func() *harness.Client { return filesystemPeer.start(h, t.cache, t.stage.checkout.Dir) })-wrapper)
}
