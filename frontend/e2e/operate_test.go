package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unicode"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

// expectFinding fails the test unless doctor's report has such a finding, with a fix if it is a problem.
func expectFinding(t *testing.T, report harness.Output, part, status, phrase string) {
	t.Helper()
	if healthy := gjson.Get(report.Stdout, "healthy").Bool(); healthy != (report.Code == 0) || healthy && status == "failed" {
		t.Errorf("exit code %d for %s", report.Code, report.Stdout)
	}
	for _, finding := range gjson.Get(report.Stdout, "findings").Array() {
		fix := finding.Get("fix").Str
		if finding.Get("part").Str == part && finding.Get("status").Str == status && (fix == "") == (status == "ok") && strings.Contains(finding.Get("detail").Str+fix, phrase) {
			return
		}
	}
	t.Errorf("no %s finding on %s with %q in %s%s", status, part, phrase, report.Stdout, report.Stderr)
}

func TestDoctorTriesEachPart(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	// doctor runs every toolchain that it finds.
	h.Env = append(h.Env, "PATH=/usr/bin:/bin")
	h.Project("app", nil)
	gone := h.Project("gone", nil)
	mustSucceed(t, os.RemoveAll(gone.Dir))
	report := h.TryOwner("doctor", "--json")
	expectOutput(t, report, 0)
	for part, phrase := range map[string]string{
		"socket": h.Paths.Socket, "config": "projects: 2; worktrees go to " + h.Paths.Worktrees(), "git": "version 2.", "sandbox": "canary", "toolchains": "",
		"secrets": "GitHub tools are off", "state": h.Paths.StateDir, "frontend": "devrunner-mcp", "confinement": "denies", "service": "None is installed",
	} {
		expectFinding(t, report, part, "ok", phrase)
	}
	expectFinding(t, report, "config", "warning", "devrunner remove gone")
}

func TestDoctorNamesTheFixForEachFailure(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	h.Folder(h.Paths.ConfigDir, harness.Files{"projects.json": "{\n\"projects\": {},\n}"})
	h.Folder(h.Paths.AuditLog(), nil)
	h.Env = append(h.Env, "PATH="+h.Folder("nothing", nil).Dir, "DEVRUNNER_BWRAP=/bin/false")
	report := h.TryOwner("doctor", "--json")
	expectFinding(t, report, "config", "failed", "CONFIG_JSON_PARSE_ERROR")
	expectFinding(t, report, "git", "failed", "install git")
	expectFinding(t, report, "state", "failed", "audit log")
	if runtime.GOOS == "linux" {
		expectFinding(t, report, "sandbox", "failed", "")
	}
	expectOutput(t, h.TryOwner("doctor"), 1, "\nfailed   git ", " Fix: ")
}

func TestDoctorAndLogWorkWithoutABroker(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Project("app", nil)
	h.StopBroker()
	h.Folder(h.Paths.StateDir, harness.Files{"broker.sock": "in the way"})
	report := h.TryOwner("doctor", "--json")
	expectFinding(t, report, "socket", "failed", "did not start: "+h.Paths.Socket)
	expectFinding(t, report, "confinement", "ok", "")
	expectOutput(t, h.TryOwner("log"), 0, "AddProject")
}

func TestLogFollowsFiltersAndEscapes(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	expectOutput(t, h.TryOwner("log"), 0, "No matching call")
	h.Project("app", harness.Files{"a.txt": "content stays out\n"})
	following := h.Start(h.Command("devrunner", "log", "--follow", "--tool", "read_file"))
	client := h.Stdio()
	client.Call("read_file", harness.Args{"project": "app", "path": "a.txt"})
	const hostile = "x\x1b]0;title\x07\u009b2J\u202e\r\n2026-01-01 00:00:00  ok"
	client.Fail("read_file", harness.Args{"project": hostile, "path": hostile})
	following.WaitFor(`ok +\d+ ms  read_file +app  path=a.txt\n.* refused .*PROJECT_UNKNOWN.*\n`)

	followed := following.Stop()
	refusals := h.Owner("log", "--json", "--result", "refused", "--since", "1h")
	for text, lines := range map[string]int{followed.Stdout: 2, refusals: 1, h.Owner("log", "-n", "1"): 1, h.Owner("log", "--project", "app"): 1} {
		if strings.Count(text, "\n") != lines || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("want %d plain lines, got %q", lines, text)
		}
	}
	if followed.Code != 0 || gjson.Get(refusals, "arguments.path").Str != hostile {
		t.Errorf("exit code %d, JSON %s", followed.Code, refusals)
	}
}

// TestRunbook runs the shell blocks of the runbook. Their "# →" comments name what a command must print.
func TestRunbook(t *testing.T) {
	t.Parallel()
	harness.Need(t, "grpcurl")
	h := harness.New(t)
	h.Project("app", harness.Files{"README.md": "hello\n"})
	page, err := os.ReadFile(filepath.Join(harness.SourceRoot(t), "docs", "operating.md"))
	mustSucceed(t, err)
	_, runbook, _ := strings.Cut(string(page), "\n## grpcurl runbook\n")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(runbook, -1)
	if len(blocks) < 3 {
		t.Fatalf("the runbook has %d blocks", len(blocks))
	}
	var setUp string
	for _, block := range blocks {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			command, want, isCheck := strings.Cut(strings.TrimSpace(line), "# → ")
			if !isCheck {
				setUp += line
				continue
			}
			output := h.Run(h.Command("sh", "-c", setUp+command))
			want, isRefusal := strings.CutPrefix(want, "refused: ")
			if !strings.Contains(output.Stdout+output.Stderr, want) || isRefusal == (output.Code == 0) {
				t.Errorf("%s\nwant %q, got %+v", command, want, output)
			}
		}
	}
	expectOutput(t, h.Broker.Wait(), 0)
}

func TestAFrontendOfAnotherProtocolIsToldSo(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	call := h.Command(harness.Need(t, "grpcurl"), "-plaintext", "-unix", "-H", "authorization: Bearer "+h.Secret(h.Paths.ToolCredential()),
		"-H", "devrunner-protocol: 0", "unix://"+h.Paths.Socket, "devrunner.v1.ProjectService/ListProjects")
	if output := h.Run(call); output.Code == 0 || !strings.Contains(output.Stderr, "This frontend speaks protocol 0") {
		t.Errorf("got %+v", output)
	}
	expectOutput(t, h.TryOwner("log"), 0, "VERSION_MISMATCH")
}
