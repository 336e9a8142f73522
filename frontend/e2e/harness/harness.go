// Package harness drives the two real binaries in a throw-away home folder.
//
//	h := harness.New(t)
//	h.Project("app", harness.Files{"main.go": "package main\n"})
//	client := h.Stdio()
//	hash := client.Call("read_file", harness.Args{"project": "app", "path": "main.go"}).Str("sha256")
//	client.Fail("read_file", harness.Args{"project": "app", "path": ".env"}, "Sensitive path is blocked")
//
// Every result is checked against its tool's output schema. When the test ends,
// whatever it started is stopped, and a process left behind fails it.
package harness

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"devrunner/proto/endpoint"
)

// Patience is how long the harness waits for anything. It is far beyond need, so that load fails no test.
const Patience = 2 * time.Minute

// T is the part of testing.TB that the harness needs, so that a benchmark program can use it too.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
	Failed() bool
}

// Host is one user's machine.
type Host struct {
	// Dir holds Home and is every process's working folder. Its other contents are outside any project.
	Dir   string
	Home  string
	Paths endpoint.Paths
	// Env is the whole environment of the processes started from now on. A later entry wins.
	Env []string
	// Broker is the process that StartBroker last started.
	Broker *Process

	t         T
	processes processList
}

// New returns a host with a running broker and no registry.
func New(t T) *Host {
	t.Helper()
	h := NewIdle(t)
	h.StartBroker()
	return h
}

// NewIdle returns a host on which devrunner has never run.
func NewIdle(t T) *Host {
	t.Helper()
	// TMPDIR is too long on macOS: a socket's path has 103 bytes.
	dir, err := os.MkdirTemp("/tmp", "dr")
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	h := &Host{t: t, Dir: dir, Home: filepath.Join(dir, "h")}
	t.Cleanup(h.close)
	h.Paths = endpoint.Under(h.Home)
	h.Env = []string{
		"HOME=" + h.Home, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + h.Folder("tmp", nil).Dir, "LANG=C.UTF-8",
		"GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0",
	}
	h.Folder("h", Files{".gitconfig": "[user]\n\tname = Owner\n\temail = owner@example.com\n[maintenance]\n\tauto = false\n[gc]\n\tauto = 0\n"})
	return h
}

func (h *Host) close() {
	h.processes.stopAll()
	h.stopOnDemandBroker()
	h.CheckNoProcessLeft()
	h.processes.report(h.t)
	// Module caches and tests of permissions leave folders that cannot be emptied as they are.
	_ = filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err := os.RemoveAll(h.Dir); err != nil {
		h.t.Errorf("removing the test's folder: %v", err)
	}
}

// Need returns the path of a program that a test depends on. Without it the test is skipped, or in CI fails.
func Need(t T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s on PATH", program)
	} else if err != nil {
		t.Skipf("this test needs %s on PATH", program)
	}
	return path
}

// Eventually polls until the condition holds.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	if !poll(Patience, holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func poll(patience time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
