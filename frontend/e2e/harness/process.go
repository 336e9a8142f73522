package harness

import (
	"bytes"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command prepares a program to run on the host. "devrunner" and "devrunner-mcp" are the binaries under test.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	h.t.Helper()
	if program == "devrunner" || program == "devrunner-mcp" {
		program = Binary(h.t, program)
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = h.Dir, slices.Clone(h.Env)
	return command
}

// Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	// Code is -1 after a signal.
	Code int
}

// Run runs a command to its end.
func (h *Host) Run(command *exec.Cmd) Output {
	h.t.Helper()
	return h.Start(command).Wait()
}

// MustRun runs a command that must succeed, and returns its stdout.
func (h *Host) MustRun(command *exec.Cmd) string {
	h.t.Helper()
	output := h.Run(command)
	if output.Code != 0 {
		h.t.Fatalf("%s: exit code %d\n%s%s", command, output.Code, output.Stdout, output.Stderr)
	}
	return output.Stdout
}

// Owner runs a devrunner command that must succeed, and returns its stdout.
func (h *Host) Owner(args ...string) string {
	h.t.Helper()
	return h.MustRun(h.Command("devrunner", args...))
}

// TryOwner runs a devrunner command that may fail.
func (h *Host) TryOwner(args ...string) Output {
	h.t.Helper()
	return h.Run(h.Command("devrunner", args...))
}

// Process is a command that the harness started, and stops when the test ends.
type Process struct {
	Pid int

	t              T
	command        *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// Start starts a command, such as `devrunner serve`, and records the output that the command does not send elsewhere.
func (h *Host) Start(command *exec.Cmd) *Process {
	h.t.Helper()
	p := &Process{t: h.t, command: command, exited: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &p.stdout
	}
	if command.Stderr == nil {
		command.Stderr = &p.stderr
	}
	command.WaitDelay = 10 * time.Second
	must(h.t, command.Start())
	p.Pid = command.Process.Pid
	h.processes.add(p)
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	return p
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// WaitFor waits until stdout or stderr matches a regular expression, and returns the match with its groups.
func (p *Process) WaitFor(pattern string) (match []string) {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	poll(Patience, func() bool {
		hadExited := p.Exited()
		match = expression.FindStringSubmatch(p.Stdout() + "\n" + p.Stderr())
		return match != nil || hadExited
	})
	if match == nil {
		p.t.Fatalf("%s never printed %s:\n%s%s", p.command, pattern, p.Stdout(), p.Stderr())
	}
	return match
}

// Wait waits for the process to end by itself.
func (p *Process) Wait() Output {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Errorf("%s did not end", p.command)
		p.Signal(syscall.SIGKILL)
		<-p.exited
	}
	return Output{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.command.ProcessState.ExitCode()}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// Stop sends SIGTERM and waits.
func (p *Process) Stop() Output {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() Output {
	p.Signal(syscall.SIGKILL)
	return p.Wait()
}

type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (t *transcript) Write(chunk []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(chunk)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}

type processList struct {
	mutex   sync.Mutex
	started []*Process
}

func (l *processList) add(p *Process) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.started = append(l.started, p)
}

func (l *processList) stopAll() {
	for _, p := range slices.Backward(l.started) {
		p.Stop()
	}
}

var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|"handler panicked"`)

// report fails the test if a process crashed or raced, and shows the last logs of a test that failed.
func (l *processList) report(t T) {
	const shown = 10
	for i, p := range l.started {
		logged := strings.TrimSpace(p.Stderr())
		if crashReport.MatchString(logged) {
			t.Errorf("%s crashed or raced:\n%s", p.command, logged)
		} else if t.Failed() && logged != "" && i >= len(l.started)-shown {
			t.Logf("%s logged:\n%s", p.command, logged[max(0, len(logged)-2000):])
		}
	}
}
