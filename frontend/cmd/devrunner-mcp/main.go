// Command devrunner-mcp is the frontend: it speaks MCP to an AI client and leaves every decision to the broker.
package main

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"

	"devrunner/frontend/internal/bridge"
	"devrunner/frontend/internal/confine"
	"devrunner/frontend/internal/transport"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

const usage = `devrunner-mcp serves devrunner's tools over MCP: on stdio, or with --http on a port or socket.
It needs a running broker. "devrunner serve" starts both.

  devrunner-mcp
  devrunner-mcp --http 127.0.0.1:8000

`

type options struct {
	socket         string
	workspaceTools bool
	version        bool
	check          bool
	web            webOptions
}

func parseOptions() *options {
	o := &options{}
	flag.StringVar(&o.socket, "socket", "", "the broker's `socket` (default $"+endpoint.SocketVariable+", else in the state folder)")
	flag.BoolVar(&o.workspaceTools, "workspace-tools", false, "list a workspace's tools, for the grant in $"+endpoint.GrantVariable)
	flag.BoolVar(&o.version, "version", false, "print the version")
	flag.BoolVar(&o.check, "check-confinement", false, "try what confinement must deny, and print the outcome as JSON")
	o.web.define()
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	return o
}

// softMemoryLimit makes the collector keep up with a flood of large calls, each of which is copied several times.
const softMemoryLimit = 384 << 20

func main() {
	debug.SetMemoryLimit(softMemoryLimit)
	if err := run(parseOptions()); err != nil {
		fmt.Fprintln(os.Stderr, "devrunner-mcp:", err)
		os.Exit(1)
	}
}

func run(o *options) error {
	if o.version {
		_, err := fmt.Println("devrunner-mcp version", endpoint.Version)
		return err
	}
	if o.check {
		return confine.Check()
	}
	return serve(o)
}

func serve(o *options) error {
	paths, err := endpoint.Locate(o.socket)
	if err != nil {
		return err
	}
	credential := os.Getenv(endpoint.GrantVariable)
	if credential == "" {
		if credential, err = endpoint.Secret(paths.ToolCredential()); err != nil {
			return err
		}
	}
	listen := serveStdio
	if o.web.isWanted() {
		if listen, err = o.web.open(paths); err != nil {
			return err
		}
	}
	// Everything that needs a file or a port is done. No input has been read.
	if err := confine.Self(paths.Socket); err != nil {
		return fmt.Errorf("cannot confine itself, so it will not serve: %w", err)
	}
	set := pb.ToolSet_TOOL_SET_REGISTRY
	if o.workspaceTools {
		set = pb.ToolSet_TOOL_SET_WORKSPACE
	}
	return listen(bridge.New(set, paths.Socket, credential))
}

// serveStdio runs on one thread where its input can be polled, which spares each call the waking of several.
func serveStdio(b *bridge.Bridge) error {
	input, output := os.Stdin, os.Stdout
	if info, err := input.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 && syscall.SetNonblock(0, true) == nil {
		// The two may be one socket, so the output is opened afresh too.
		input, output = os.NewFile(0, "stdin"), os.NewFile(1, "stdout")
		runtime.GOMAXPROCS(1)
	}
	return transport.Stdio(context.Background(), b, input, output)
}
