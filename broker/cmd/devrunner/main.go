// Command devrunner is the broker and the owner's command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"devrunner/broker/internal/cli"
	"devrunner/broker/internal/daemon"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, daemon.Run))
}
