package e2e

import (
	"strings"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// The host has no session bus, so no call here gets a token or dials. On macOS the real Keychain would answer.
func TestGitHubFailsClosed(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	client := h.Stdio()
	create := harness.Args{"organization": "acme", "name": "app", "visibility": "private"}
	client.Fail("github_repository_create", create, "GITHUB_CAPABILITY_DISABLED", "devrunner allow --org")
	h.Owner("allow", "--org", "Acme")
	client.Fail("github_repository_info", harness.Args{"organization": "other", "repository": "app"}, "GITHUB_ORG_NOT_ALLOWED")
	client.Fail("github_repository_info", harness.Args{"organization": "acme", "repository": "../x"}, "GITHUB_INVALID_REPO_NAME")
	client.Fail("github_repository_info", harness.Args{"organization": "acme", "repository": "app", "host": "x"}, "INVALID_ARGUMENT")
	client.Fail("github_repository_create", create, "GITHUB_CREDENTIAL_MISSING", "no D-Bus session")
	h.Owner("readonly", "on")
	client.Fail("github_repository_create", create, "read-only mode")

	store := h.Command("devrunner", "token", "set")
	store.Stdin = strings.NewReader("ghp_hush")
	if output := h.Run(store); output.Code != 1 || !strings.Contains(output.Stderr, "SECRET_STORE_UNAVAILABLE") {
		t.Errorf("got %+v", output)
	}
}
