// Command bench times the real binaries beside their peers, through one client,
// checks that the answers agree, and prints the result as Markdown. It needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"devrunner/frontend/e2e/harness"
)

type options struct {
	cache   string
	seed    uint64
	trees   []string
	only    []string
	samples [costs]int
}

// Parts of a run that are no single operation.
const (
	partIndex = "index"
	partIdle  = "idle"
	partScale = "scale"
)

func (o options) wants(id string) bool { return len(o.only) == 0 || slices.Contains(o.only, id) }

func main() {
	chosen, err := parseOptions()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(harness.Main(func() int { return run(chosen) }))
}

func parseOptions() (o options, err error) {
	known := []string{partIndex, partIdle, partScale}
	for _, op := range operations {
		known = append(known, op.id)
	}
	flag.StringVar(&o.cache, "cache", "", "the `folder` that keeps the trees and the peers between runs")
	flag.Uint64Var(&o.seed, "seed", 1, "decides the queries")
	trees := flag.String("trees", "small,medium,large", "a `list` of small, medium, large and paths of further folders, which are copied and left as they are")
	only := flag.String("ops", "", "a `list` of what to measure, by default all of: "+strings.Join(known, ", "))
	flag.IntVar(&o.samples[quick], "samples", 100, "timed calls on each route, after the first, of an operation on one file")
	flag.IntVar(&o.samples[scan], "scan-samples", 11, "the same, of one that may visit the whole tree or start a program")
	flag.IntVar(&o.samples[slow], "slow-samples", 3, "the same, of one that takes seconds on the large tree; routes after the first get one")
	flag.Parse()

	isComma := func(r rune) bool { return r == ',' }
	o.trees, o.only = strings.FieldsFunc(*trees, isComma), strings.FieldsFunc(*only, isComma)
	for _, id := range o.only {
		if !slices.Contains(known, id) {
			return o, fmt.Errorf("Unknown operation %q. Valid: %s.", id, strings.Join(known, ", "))
		}
	}
	if o.cache == "" || flag.NArg() > 0 || slices.Min(o.samples[:]) < 1 {
		return o, fmt.Errorf("Give -cache, no other arguments than flags, and at least one sample. See -help.")
	}
	o.cache, err = filepath.Abs(o.cache)
	return o, err
}

func run(chosen options) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	top := &scope{options: chosen, ctx: ctx, report: &report{}}
	top.within("set-up", func(s *scope) {
		for _, program := range []string{"git", "node", "npm", "rg", "bwrap", "socat"} {
			harness.Need(s, program)
		}
		for _, name := range append([]string{"peers"}, s.trees...) {
			if !isFolder(name) {
				s.prepare(s.cache, name)
			}
		}
		s.report.describe(s)
		started := time.Now()
		if s.wants(partIdle) {
			s.within(partIdle, measureIdle)
		}
		if s.wants(partIndex) || slices.ContainsFunc(operations, func(op operation) bool { return s.wants(op.id) }) {
			for _, name := range s.trees {
				s.within(name, func(s *scope) { measureTree(s, name) })
			}
		}
		if s.wants(partScale) {
			s.within(partScale, measureScale)
		}
		s.report.took = time.Since(started)
	})
	fmt.Print(top.report.markdown())
	if len(top.report.failures) > 0 || ctx.Err() != nil {
		return 1
	}
	return 0
}
