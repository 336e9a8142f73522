package main

import (
	"fmt"
	"slices"
	"strings"

	"devrunner/frontend/e2e/harness"
)

var runOperations = []operation{
	{id: "true", title: "Sandboxed `true`", routes: bothSets | portable, cost: scan, targets: targets{anyTree: 4}, run: runTrue},
	{id: "job", title: "Cancel a job", routes: bothSets, cost: scan, run: cancelAndReadJob},
	{id: "script", title: "Run an npm script", routes: registrySet, cost: slow, run: runScript},
}

func runTrue(t *turn) {
	command := fmt.Sprint("true ", t.number)
	t.expect(t.timed("run_command", harness.Args{"command": command}).Get("exitCode").Raw, 0)
	if t.withPeer {
		t.askPeer(sandboxPeer, "run", harness.Args{"command": command})
	}
}

func cancelAndReadJob(t *turn) {
	job := t.untimed("run_command", harness.Args{"command": "echo started; sleep 20", "waitSeconds": 0}).Str("jobId")
	harness.Eventually(t, "the job has started", func() bool {
		return t.untimed("job_output", harness.Args{"jobId": job, "waitSeconds": 0}).Str("stdout") != ""
	})
	t.expect(t.timed("job_cancel", harness.Args{"jobId": job}).Bool("cancelled"), true)
	t.expect(t.as("Read a job's output").timed("job_output", harness.Args{"jobId": job}).Str("stdout"), "started\n")
}

func runScript(t *turn) {
	managed, script := t.stage.managedWorktree(), fmt.Sprint("greet", t.number)
	managed.Write(harness.Files{"package.json": fmt.Sprintf(`{"packageManager":"npm@10.0.0","scripts":{%q:"echo hello"}}`, script)})
	t.stage.host.Owner("approve", managed.project, script, "--yes")
	t.expect(t.as("List scripts").timed("project_scripts", harness.Args{"project": managed.project}).Strs("scripts"), []string{script})
	printed := t.timed("run_script", harness.Args{"project": managed.project, "script": script}).Str("stdout")
	t.expect(slices.Contains(strings.Split(printed, "\n"), "hello"), true)
}
