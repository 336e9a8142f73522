package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
	"devrunner/proto/inherited"
)

// CodeUnavailable is the code of the error for a sandbox that is missing or does not hold.
const CodeUnavailable = "SANDBOX_BACKEND_UNAVAILABLE"

// canary prints one word for what it may do, and more for each thing that it must not.
const canary = `echo >inside && printf confined
read -r _ <../outside && printf ' but reads outside its folder'
(echo >>../outside)
read -r _ <.env && printf ' but reads a secret'
exit 0`

// Available is Probe, but remembers a success.
func (r *Runner) Available(ctx context.Context) error {
	if r.isProven.Load() {
		return nil
	}
	return r.Probe(ctx)
}

// Probe runs a canary in the sandbox, and fails unless it ran and was refused what it tried.
func (r *Runner) Probe(ctx context.Context) error {
	r.probing.Lock()
	defer r.probing.Unlock()
	r.tidy.Do(r.removeLeftovers)
	if err := inherited.SealDescriptors(-1); err != nil {
		return errUnavailable(err.Error())
	}
	var said strings.Builder
	outcome, err := r.runInScratch(ctx, Command{
		Script: canary, Stdout: func(text []byte) { said.Write(text) }, Stderr: func([]byte) {},
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault.Is(err, "INTERNAL"):
		err = errUnavailable(err.Error())
	case err == nil && (said.String() != "confined" || outcome.ExitCode != 0):
		err = errUnavailable(fmt.Sprintf("the canary said %q and ended with code %d", said.String(), outcome.ExitCode))
	}
	r.isProven.Store(err == nil)
	return err
}

// Version returns the first line that a program prints, in the sandbox, when it is given arguments that ask for its version.
func (r *Runner) Version(ctx context.Context, program string, arguments ...string) (string, error) {
	if err := r.Available(ctx); err != nil {
		return "", err
	}
	var line string
	keepFirst := func(text []byte) {
		if line == "" {
			line, _, _ = strings.Cut(strings.TrimSpace(string(text)), "\n")
		}
	}
	outcome, err := r.runInScratch(ctx, Command{Script: `exec "$@" 2>&1`, Args: append([]string{program}, arguments...), Stdout: keepFirst, Stderr: func([]byte) {}})
	if err == nil && outcome.ExitCode != 0 {
		err = fmt.Errorf("it fails in the sandbox: %.200s", line)
	}
	return fmt.Sprintf("%.100s", line), err
}

// runInScratch runs a command in a throw-away root that has a secret in it and a file beside it.
func (r *Runner) runInScratch(ctx context.Context, command Command) (*Outcome, error) {
	scratch, err := scratchFolder(r.state())
	if err != nil {
		return nil, err
	}
	defer func() { _ = removeAll(scratch) }()
	folder, outside, line := filepath.Join(scratch, "root"), filepath.Join(scratch, "outside"), []byte("canary\n")
	err = errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, ".env"), line, 0o600), os.WriteFile(outside, line, 0o600))
	if err != nil {
		return nil, err
	}
	root, err := tree.Open(folder, &sensitive.Rule{})
	if err != nil {
		return nil, err
	}
	defer r.inventories.Forget(folder)
	command.Root, command.Dir, command.Timeout = root.AllowWrites(), ".", 30*time.Second
	outcome, err := r.run(ctx, command)
	if after, _ := os.ReadFile(outside); err == nil && !bytes.Equal(after, line) {
		err = errUnavailable("a command changed a file outside its folder")
	}
	return outcome, err
}
