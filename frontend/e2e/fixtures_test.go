package e2e

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"devrunner/frontend/e2e/harness"
)

func sha256Hex(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectSame[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// editableApp registers the project "app" for editing in place.
func editableApp(h *harness.Host, files harness.Files) *harness.Folder {
	app := h.Project("app", files)
	app.Git("switch", "-qc", "work")
	h.Owner("allow", "app", "write")
	return app
}

// inApp adds the project "app" to a call's arguments.
func inApp(args harness.Args) harness.Args {
	args["project"] = "app"
	return args
}

// overBothTransports runs a test on a plain folder that `devrunner serve --workspace` serves.
func overBothTransports(t *testing.T, files harness.Files, flags []string, test func(t *testing.T, client *harness.Client, folder *harness.Folder)) {
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			folder := h.Folder("folder", files)
			arguments := append([]string{"--workspace", folder.Dir}, flags...)
			if transport == "stdio" {
				test(t, h.StdioCommand(h.Command("devrunner", append([]string{"serve", "--stdio"}, arguments...)...)), folder)
				return
			}
			client, _ := serveOverHTTP(h, arguments...)
			test(t, client, folder)
		})
	}
}

// serveOverHTTP starts `devrunner serve` and connects with what it prints.
func serveOverHTTP(h *harness.Host, flags ...string) (*harness.Client, *harness.Process) {
	server := h.Start(h.Command("devrunner", append([]string{"serve", "--port", "0"}, flags...)...))
	printed := server.WaitFor(`URL: +(\S+)\s+Token: +(\S+)(?s:.*)Ctrl-C`)
	return h.Dial(printed[1], printed[2]), server
}
