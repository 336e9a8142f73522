package e2e

import (
	"testing"

	"devrunner/frontend/e2e/harness"
)

func TestSmoke(t *testing.T) {
	h := harness.New(t)
	r := h.Project("app", harness.Files{"a": "b"})
	c := h.Stdio()
	t.Log(c.Try("list_projects", nil).Reply.Raw)
	t.Log(c.Try("read_file", harness.Args{"project": "app", "path": "a"}).Reply.Raw)
	t.Log(c.Try("read_file", harness.Args{"project": "app", "paht": "a"}).Reply.Raw)
	t.Log(h.Workspace(r.Dir).Stdio().Try("list_directory", nil).Reply.Raw)
	h.KillBroker()
	t.Log(c.Try("list_projects", nil).Reply.Raw)
	h.StartBroker()
	t.Log(c.Try("list_projects", nil).Reply.Raw)
}
