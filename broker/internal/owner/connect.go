// Package owner is how the owner's programs reach the broker and serve a frontend.
package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"devrunner/proto/endpoint"
)

const (
	// IdleExitVariable overrides how long a broker that a command starts stays without work.
	IdleExitVariable = "DEVRUNNER_IDLE_EXIT"
	defaultIdleExit  = "2m"
	startPatience    = 20 * time.Second
)

// Dial connects with the owner's credential to a broker that may not be running.
func Dial(paths endpoint.Paths) (*grpc.ClientConn, error) {
	credential, err := endpoint.Secret(paths.OwnerCredential())
	if err != nil {
		return nil, err
	}
	return endpoint.Dial(paths.Socket, credential)
}

// Connect is Dial after starting a broker if none runs.
func Connect(ctx context.Context, paths endpoint.Paths) (*grpc.ClientConn, error) {
	if err := EnsureBroker(ctx, paths); err != nil {
		return nil, err
	}
	return Dial(paths)
}

// BrokerAnswers reports whether a broker is listening.
func BrokerAnswers(ctx context.Context, paths endpoint.Paths) bool {
	return endpoint.Answers(ctx, paths.Socket)
}

// EnsureBroker starts a detached, on-demand broker unless one is listening.
func EnsureBroker(ctx context.Context, paths endpoint.Paths) error {
	if BrokerAnswers(ctx, paths) {
		return nil
	}
	logPath := paths.State("logs", "broker.log")
	exited, err := startBroker(paths, logPath)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for !BrokerAnswers(ctx, paths) {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the broker did not start; see %s: %w", logPath, ctx.Err())
		case <-exited:
			// It also exits when another command's broker won the race.
			if !BrokerAnswers(ctx, paths) {
				return fmt.Errorf("the broker did not start: %s", lastLine(logPath))
			}
		}
	}
	return nil
}

func startBroker(paths endpoint.Paths, logPath string) (exited <-chan struct{}, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	broker := exec.Command(program, "broker", "--socket", paths.Socket, "--idle-exit", cmp.Or(os.Getenv(IdleExitVariable), defaultIdleExit))
	broker.Dir, broker.Stderr = "/", log
	broker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(broker.Start(), log.Close()); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = broker.Wait()
		close(done)
	}()
	return done, nil
}

func lastLine(path string) string {
	content, _ := os.ReadFile(path)
	text := strings.TrimSpace(string(content))
	return strings.TrimPrefix(text[strings.LastIndexByte(text, '\n')+1:], "devrunner: ")
}
