// Command devrunner-mcp is the frontend: it speaks MCP to an AI client and leaves every decision to the broker.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"devrunner/frontend/internal/bridge"
	"devrunner/frontend/internal/transport"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "devrunner-mcp:", err)
		os.Exit(1)
	}
}

func run() error {
	socket := flag.String("socket", "", "the broker's socket")
	workspace := flag.Bool("workspace-tools", false, "list the workspace tools")
	flag.Parse()
	paths, err := endpoint.Locate(*socket)
	if err != nil {
		return err
	}
	credential := os.Getenv(endpoint.GrantVariable)
	if credential == "" {
		if credential, err = endpoint.Secret(paths.ToolCredential()); err != nil {
			return err
		}
	}
	set := pb.ToolSet_TOOL_SET_REGISTRY
	if *workspace {
		set = pb.ToolSet_TOOL_SET_WORKSPACE
	}
	return transport.Stdio(context.Background(), bridge.New(set, paths.Socket, credential), os.Stdin, os.Stdout)
}
