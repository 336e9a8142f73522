package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"devrunner/frontend/e2e/harness"
)

// expectOutput fails the test unless a command ended with the code and printed each phrase.
func expectOutput(t *testing.T, output harness.Output, code int, phrases ...string) {
	t.Helper()
	lacks := func(phrase string) bool { return !strings.Contains(output.Stdout+output.Stderr, phrase) }
	if output.Code != code || slices.ContainsFunc(phrases, lacks) {
		t.Errorf("want exit code %d and %q, got %d:\n%s%s", code, phrases, output.Code, output.Stdout, output.Stderr)
	}
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	h := harness.NewIdle(t)
	var seen []string
	var visit func(words ...string)
	visit = func(words ...string) {
		path, help := strings.Join(words, " "), h.Owner(append(words, "--help")...)
		seen = append(seen, path)
		if !regexp.MustCompile(`\nExamples:\n(.+\n)*.*devrunner ` + path).MatchString(help) {
			t.Errorf("`devrunner %s` has no example of its own:\n%s", path, help)
		}
		_, commands, _ := strings.Cut(help, "\nExamples:\n")
		_, commands, _ = strings.Cut(commands, "\n\n")
		for _, listed := range regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`).FindAllStringSubmatch(commands, -1) {
			if listed[1] != "help" && listed[1] != "completion" {
				visit(append(slices.Clone(words), listed[1])...)
			}
		}
	}
	visit()
	for _, path := range []string{"add", "connect", "doctor", "log", "serve", "service install", "token set"} {
		if !slices.Contains(seen, path) {
			t.Errorf("help does not list %s among %q", path, seen)
		}
	}
	if h.BrokerListens() {
		t.Error("asking for help started a broker")
	}
}

func TestVersionCompletionAndExitCodes(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	version := gjson.Get(h.Owner("status", "--json"), "version").Str
	expectOutput(t, h.TryOwner("--version"), 0, " "+version+"\n")
	expectOutput(t, h.Run(h.Command("devrunner-mcp", "--version")), 0, " "+version+"\n")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		expectOutput(t, h.TryOwner("completion", shell), 0, "__complete")
	}
	expectOutput(t, h.TryOwner("__complete", "connect", "claude"), 0, "claude-code\n", "claude-desktop\n")
	expectOutput(t, h.TryOwner("__complete", "service", "un"), 0, "uninstall")
	if listing := h.Owner("list", "--json"); !gjson.Get(listing, "projects").IsArray() {
		t.Errorf("list --json gives %s", listing)
	}
	for _, misuse := range []string{
		"nonsense", "add", "list --nonsense", "readonly maybe", "service", "service nonsense", "token", "connect", "connect emacs",
		"connect cursor --workspace missing", "connect cursor --workspace=", "log --since yesterday", "log --result fine", "log -n -1", "log --all -n 3",
	} {
		expectOutput(t, h.TryOwner(strings.Fields(misuse)...), 2, "--help")
	}
	for _, failure := range []string{"add missing", "remove nothing", "service restart"} {
		if output := h.TryOwner(strings.Fields(failure)...); output.Code != 1 || output.Stdout != "" || !strings.HasPrefix(output.Stderr, "devrunner: ") {
			t.Errorf("%s: got %+v", failure, output)
		}
	}
}
