// Package endpoint holds what the broker and its clients must agree on besides
// the protos: where the socket and the credentials are, and how a call proves
// its authority.
package endpoint

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Environment variables that point a process at a broker.
const (
	// SocketVariable overrides the broker's socket.
	SocketVariable = "DEVRUNNER_SOCKET"
	// GrantVariable hands a frontend the credential of a grant, in place of the tool credential.
	GrantVariable = "DEVRUNNER_GRANT"
)

// folderName is Local MCP Dev Runner's, so that its users have nothing to migrate.
const folderName = "local-mcp-dev-runner"

// Paths locates one user's configuration and state.
type Paths struct {
	Home      string
	ConfigDir string
	StateDir  string
	Socket    string
}

// Locate finds the current user's paths. A non-empty socket overrides the default.
func Locate(socket string) (Paths, error) {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return Paths{}, errors.New("HOME must be set to an absolute path")
	}
	paths := Under(home)
	var err error
	paths.Socket, err = filepath.Abs(cmp.Or(socket, os.Getenv(SocketVariable), paths.Socket))
	return paths, err
}

// Under returns the default paths for a home folder.
func Under(home string) Paths {
	state := filepath.Join(home, ".local", "share", folderName)
	return Paths{
		Home:      filepath.Clean(home),
		ConfigDir: filepath.Join(home, ".config", folderName),
		StateDir:  state,
		Socket:    filepath.Join(state, "broker.sock"),
	}
}

// Expand puts the home folder in place of a leading ~.
func (p Paths) Expand(folder string) string {
	if folder == "~" || strings.HasPrefix(folder, "~/") {
		return filepath.Join(p.Home, folder[1:])
	}
	return folder
}

// State joins names onto the state folder.
func (p Paths) State(names ...string) string {
	return filepath.Join(p.StateDir, filepath.Join(names...))
}

// Registry is the file that lists the projects.
func (p Paths) Registry() string { return filepath.Join(p.ConfigDir, "projects.json") }

// Worktrees is the folder that holds the managed worktrees.
func (p Paths) Worktrees() string { return p.State("worktrees") }

// AuditLog is the file that records every call.
func (p Paths) AuditLog() string { return p.State("logs", "audit.log") }

// ToolCredential is the file whose secret admits a frontend to the registry's tools.
func (p Paths) ToolCredential() string { return p.State("credentials", "tool") }

// OwnerCredential is the file whose secret admits the owner to the admin services.
func (p Paths) OwnerCredential() string { return p.State("credentials", "owner") }

// HTTPToken is the file whose secret admits an HTTP client to the registry's frontend.
func (p Paths) HTTPToken() string { return p.State("credentials", "http") }
