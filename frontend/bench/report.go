package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

var routeNames = map[route]string{
	registryStdio: "Registry, stdio", registryHTTP: "Registry, HTTP", workspaceStdio: "Workspace, stdio", workspaceHTTP: "Workspace, HTTP", portable: "Portable path",
}

// series is the times of like calls. The first is reported alone, and is in no quantile.
type series []time.Duration

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (s series) first() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return milliseconds(s[0])
}

func (s series) median() float64 { return s.quantile(0.5) }

func (s series) quantile(share float64) float64 {
	if len(s) < 2 {
		return math.NaN()
	}
	rest := slices.Sorted(slices.Values(s[1:]))
	position := share * float64(len(rest)-1)
	below, above := milliseconds(rest[int(position)]), milliseconds(rest[int(math.Ceil(position))])
	return below + (above-below)*(position-math.Floor(position))
}

// row is what was measured of one operation on one tree.
type row struct {
	title string
	// lead is the route that is held to the target.
	lead                   route
	tools                  map[route]string
	ours                   map[route]series
	peer                   peer
	theirs, syncs          series
	target, portableTarget float64
	memory, peerMemory     float64
}

type table struct {
	tree  string
	files int
	rows  []*row
}

// size says whose targets a tree is held to.
func (t *table) size() string {
	switch {
	case t.files < 2_000:
		return "small"
	case t.files < 40_000:
		return "medium"
	}
	return "large"
}

func (t *table) row(title string, lead route) *row {
	if i := slices.IndexFunc(t.rows, func(r *row) bool { return r.title == title }); i >= 0 {
		return t.rows[i]
	}
	r := &row{title: title, lead: lead, tools: map[route]string{}, ours: map[route]series{}}
	t.rows = append(t.rows, r)
	return r
}

type report struct {
	setting      string
	took         time.Duration
	tables       []*table
	notes, scale [][]string
	checked      int

	failing  sync.Mutex
	failures []string
}

func (r *report) newTable(tree string, files int) *table {
	t := &table{tree: tree, files: files}
	r.tables = append(r.tables, t)
	return t
}

func (r *report) note(what, value, target string) {
	r.notes = append(r.notes, []string{what, value, target})
}

func (r *report) fail(failure string) {
	r.failing.Lock()
	defer r.failing.Unlock()
	fmt.Fprintln(os.Stderr, "FAILED", failure)
	r.failures = append(r.failures, failure)
}

func (r *report) describe(s *scope) {
	version := func(program string) string {
		output, err := exec.Command(program, "--version").Output()
		s.must(err)
		line, _, _ := strings.Cut(string(output), "\n")
		return line
	}
	r.setting = fmt.Sprintf("%d cores of %s, %.0f GiB, %s/%s; %s, %s, %s, Node %s. Seed %d; %d, %d or %d samples after the first call, by an operation's cost.",
		runtime.NumCPU(), procValue("/proc/cpuinfo", "model name"), procMiB("/proc/meminfo", "MemTotal")/1024, runtime.GOOS, runtime.GOARCH,
		runtime.Version(), version("git"), version("rg"), version("node"), s.seed, s.samples[quick], s.samples[scan], s.samples[slow])
}

// figure shows about three digits, and nothing for what was not measured.
func figure(value float64) string {
	switch {
	case math.IsNaN(value) || value == 0:
		return ""
	case value >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	case value >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

func verdict(target string, met bool) string {
	if met {
		return target + ", met"
	}
	return target + ", **missed**"
}

// ratio says how many times faster than the peer a route is, and whether that is enough.
func (r *row) ratio(way route, target float64) (ratio, outcome string) {
	ours := r.ours[way].median()
	if len(r.syncs) > 1 {
		ours -= r.syncs.median()
	}
	times := r.theirs.median() / ours
	switch {
	case math.IsNaN(times):
		return "", ""
	case ours <= 0:
		return "too noisy to tell", ""
	case target == 0:
		return figure(times) + "×", ""
	}
	return figure(times) + "×", verdict(fmt.Sprintf("%.3g×", target), times >= target)
}

func (r *row) comparison() []string {
	ours := r.ours[r.lead]
	ratio, outcome := r.ratio(r.lead, r.target)
	if len(r.syncs) > 1 {
		ratio += " without " + figure(r.syncs.median()) + " of syncs"
	}
	return []string{
		r.title, figure(ours.median()), figure(ours.quantile(0.95)), figure(ours.first()), figure(r.memory),
		r.peer.name, figure(r.theirs.median()), figure(r.theirs.quantile(0.95)), figure(r.theirs.first()), figure(r.peerMemory), ratio, outcome,
	}
}

func (r *row) byRoute() []string {
	var tools, times []string
	for _, way := range routes {
		cell := ""
		if ours := r.ours[way]; len(ours) > 1 {
			tools = append(tools, "`"+r.tools[way]+"`")
			cell = figure(ours.median()) + " / " + figure(ours.quantile(0.95)) + " / " + figure(ours.first())
		}
		times = append(times, cell)
	}
	ratio, outcome := r.ratio(portable, r.portableTarget)
	if outcome != "" {
		ratio += "; target " + outcome
	}
	return slices.Concat([]string{r.title, strings.Join(slices.Compact(sorted(tools)), " ")}, times, []string{ratio})
}

func (r *report) markdown() string {
	var page strings.Builder
	section := func(title string, header []string, rows [][]string) {
		if len(rows) > 0 {
			fmt.Fprintf(&page, "\n### %s\n\n| %s |\n|%s\n", title, strings.Join(header, " | "), strings.Repeat("---|", len(header)))
		}
		for _, cells := range rows {
			fmt.Fprintf(&page, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	fmt.Fprintf(&page, "%s\n\nTimes are in milliseconds. MiB is resident memory after the operation: broker and frontend, or the peer. The run took %.0f s and checked %d answers, with %d failures.\n", r.setting, r.took.Seconds(), r.checked, len(r.failures))
	for _, t := range r.tables {
		var compared, all [][]string
		for _, measured := range t.rows {
			if len(measured.theirs) > 0 {
				compared = append(compared, measured.comparison())
			}
			all = append(all, measured.byRoute())
		}
		section(fmt.Sprintf("Tree %s, %d files: beside the peers, over stdio", t.tree, t.files),
			[]string{"Operation", "Median", "p95", "First", "MiB", "Peer", "Median", "p95", "First", "MiB", "Times faster", "Target"}, compared)
		header := []string{"Operation", "Tools"}
		for _, way := range routes {
			header = append(header, routeNames[way])
		}
		section(fmt.Sprintf("Tree %s: every tool, as median / p95 / first call", t.tree), append(header, "Portable, times faster"), all)
	}
	section("Memory, index and idling", []string{"What", "Measured", "Target"}, r.notes)
	section("At ten times the size", []string{"What grows", "Measured", "Usual", "Ten times", fmt.Sprintf("Growth, at most %.0f×", mostGrowth)}, r.scale)
	if len(r.failures) > 0 {
		fmt.Fprintf(&page, "\n### Failures\n\n    %s\n", strings.ReplaceAll(strings.Join(r.failures, "\n"), "\n", "\n    "))
	}
	return page.String()
}
