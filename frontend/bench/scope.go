package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"devrunner/frontend/e2e/harness"
)

// scope is to a part of the run what testing.T is to a test: a fatal error ends that part, and the run goes on.
type scope struct {
	options
	ctx      context.Context
	report   *report
	name     string
	cleanups []func()
}

type abandoned struct{}

func (s *scope) within(name string, work func(*scope)) {
	inner := &scope{options: s.options, ctx: s.ctx, report: s.report, name: name}
	if s.ctx.Err() == nil {
		untilAbandoned(func() { work(inner) })
	}
	for _, cleanup := range slices.Backward(inner.cleanups) {
		untilAbandoned(cleanup)
	}
}

func untilAbandoned(work func()) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		}
	}()
	work()
}

func (s *scope) Helper()                {}
func (s *scope) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Failed would have the harness print the servers' logs, and bury the failure.
func (s *scope) Failed() bool { return false }

func (s *scope) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", s.name, fmt.Sprintf(format, args...))
}

func (s *scope) Errorf(format string, args ...any) {
	s.report.fail(s.name + ": " + fmt.Sprintf(format, args...))
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	panic(abandoned{})
}

func (s *scope) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *scope) must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

// prepare runs prepare.sh, which alone may use the network.
func (s *scope) prepare(args ...string) {
	script := exec.CommandContext(s.ctx, filepath.Join(harness.SourceRoot(s), "frontend/bench/prepare.sh"), args...)
	script.Stdout, script.Stderr = os.Stderr, os.Stderr
	s.must(script.Run())
}
