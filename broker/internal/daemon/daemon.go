// Package daemon runs the broker process: one instance, from start to graceful stop.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"devrunner/broker/internal/server"
	"devrunner/broker/internal/service"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

// lockPatience covers a broker that is still starting, or finishing its last calls.
const lockPatience = 15 * time.Second

// Run serves until ctx ends. With a positive idleExit the broker is an on-demand
// one: it also stops after that long with no connection or job.
func Run(ctx context.Context, paths endpoint.Paths, idleExit time.Duration) error {
	for _, folder := range []string{paths.StateDir, filepath.Dir(paths.Socket)} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	if err := os.Chmod(paths.StateDir, 0o700); err != nil {
		return err
	}
	onDemand := idleExit > 0
	lock := flock.New(paths.State("broker.lock"))
	if err := acquire(ctx, lock, paths, onDemand); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	// The folder itself stays: a confined frontend may reach sockets in that very one.
	stale, _ := os.ReadDir(server.GrantFolder(paths.Socket))
	for _, socket := range stale {
		_ = os.Remove(filepath.Join(server.GrantFolder(paths.Socket), socket.Name()))
	}

	core, err := service.New(paths, newLogger(), onDemand)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if onDemand {
		go stopWhenIdle(ctx, core, idleExit)
	}
	return errors.Join(core.Server.Serve(ctx, core.Jobs.Close), core.Close())
}

func newLogger() *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(os.Stderr), zapcore.InfoLevel))
}

// acquire takes the lock on the state folder, from an on-demand broker if this one is not.
func acquire(ctx context.Context, lock *flock.Flock, paths endpoint.Paths, onDemand bool) error {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for {
		if locked, err := lock.TryLock(); locked || err != nil {
			return err
		}
		if err := askToYield(ctx, paths, onDemand); err != nil {
			return err
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("a broker is already running for this user, but not on %s", paths.Socket)
		}
	}
}

// askToYield fails if the broker that answers is there to stay.
func askToYield(ctx context.Context, paths endpoint.Paths, onDemand bool) error {
	credential, err := endpoint.Secret(paths.OwnerCredential())
	if err != nil {
		return err
	}
	conn, err := endpoint.Dial(paths.Socket, credential)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	admin := pb.NewAdminServiceClient(conn)
	if running, err := admin.GetStatus(ctx, &pb.GetStatusRequest{}); err == nil {
		if onDemand || !running.GetOnDemand() {
			return fmt.Errorf("a broker is already running (pid %d) on %s", running.GetPid(), paths.Socket)
		}
		_, _ = admin.Shutdown(ctx, &pb.ShutdownRequest{})
	}
	return nil
}

func stopWhenIdle(ctx context.Context, core *service.Core, idleExit time.Duration) {
	for {
		var expired <-chan time.Time
		if core.Server.Connections() == 0 {
			expired = time.After(idleExit)
		}
		hadJobs := core.Jobs.Active() > 0
		select {
		case <-ctx.Done():
			return
		case <-core.Server.Activity:
		case <-expired:
			if !hadJobs {
				core.Server.Stop()
			}
		}
	}
}
