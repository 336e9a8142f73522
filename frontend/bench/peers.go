package main

import (
	"os/exec"
	"path/filepath"

	"devrunner/frontend/e2e/harness"
)

// peer is another server that does part of what devrunner does. peers/package.json has the versions.
type peer struct {
	name    string
	program string
	// takesFolder says that the folder to serve is its argument.
	takesFolder bool
}

var (
	filesystemPeer = peer{name: "fs", program: "node_modules/.bin/mcp-server-filesystem", takesFolder: true}
	ripgrepPeer    = peer{name: "rg-mcp", program: "node_modules/.bin/mcp-ripgrep"}
	gitPeer        = peer{name: "git-mcp", program: "node_modules/.bin/git-mcp-server"}
	commanderPeer  = peer{name: "desktop-commander", program: "node_modules/.bin/desktop-commander"}
	sandboxPeer    = peer{name: "srt", program: "srt.mjs"}
)

// offline prepares a command that has no network.
func offline(h *harness.Host, command ...string) *exec.Cmd {
	return h.Command("bwrap", append([]string{"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"}, command...)...)
}

func (p peer) start(h *harness.Host, cache, folder string) *harness.Client {
	command := offline(h, "node", filepath.Join(cache, "peers", p.program))
	command.Dir = folder
	// Offline, its reports would fail and cost it time.
	command.Env = append(command.Env, "DESKTOP_COMMANDER_DISABLE_TELEMETRY=1")
	if p.takesFolder {
		command.Args = append(command.Args, folder)
	}
	return unchecked(h.StdioCommand(command).Initialize())
}

// unchecked spares the client the schema checks, whose garbage would be collected during the next call.
func unchecked(client *harness.Client) *harness.Client {
	client.Unchecked = true
	return client
}
