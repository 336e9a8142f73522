package main

import (
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"devrunner/frontend/e2e/harness"
)

// cost decides how many samples an operation gets.
type cost int

const (
	quick cost = iota
	scan
	slow
	costs
)

// targets say, by the size of the tree, how many times faster than the peer an operation should be.
type targets map[string]float64

const anyTree = ""

type operation struct {
	id, title string
	routes    route
	cost      cost
	targets   targets
	// portableTargets are those of the portable route.
	portableTargets targets
	needsIndex      bool
	// fixture gives the files of one turn. Those of all turns are written, each to its own folder, before the first.
	fixture func(*corpus) harness.Files
	run     func(*turn)
}

// operations run in this order: those that need the tree as it was committed come first.
var operations = slices.Concat(searchOperations, gitOperations, runOperations, readOperations, writeOperations, otherOperations)

// turn is one sample of an operation on one route. No two turns ask the same thing.
type turn struct {
	*scope
	stage  *stage
	route  route
	row    *row
	number int
	// withPeer is true in every turn of the operation's first route, and in the first turn of the others.
	withPeer bool
	folder   string
	files    harness.Files
}

func (st *stage) measure(s *scope, op operation) {
	turns := st.plan(s, op)
	for _, t := range turns {
		if op.needsIndex && !st.indexed[st.hostOf(t.route)] {
			st.awaitIndex(t.route, project, st.checkout.Dir)
		}
	}
	st.settle()
	for _, t := range turns {
		s.must(s.ctx.Err())
		op.run(t)
	}
	r := turns[0].row
	r.memory = residentMiB(st.host.Broker.Pid, st.clients[r.lead].Process.Pid)
	if client := st.peers[r.peer]; client != nil {
		r.peerMemory = residentMiB(client.Process.Pid)
	}
}

// plan takes the routes in rotation, so that a drift in the machine's speed falls on all alike.
func (st *stage) plan(s *scope, op operation) (turns []*turn) {
	lead := op.routes & -op.routes
	r := st.table.row(op.title, lead)
	r.target, r.portableTarget = op.targets.of(st.table.size()), op.portableTargets.of(st.table.size())
	top := "bench-" + op.id
	s.Cleanup(func() { s.must(os.RemoveAll(st.checkout.Path(top))) })
	for round := range 1 + s.samples[op.cost] {
		for _, way := range routes {
			if op.routes&way == 0 || op.cost == slow && way != lead && round > 1 {
				continue
			}
			t := &turn{scope: s, stage: st, route: way, row: r, number: len(turns), withPeer: way == lead || round == 0}
			t.folder = fmt.Sprintf("%s/%d", top, t.number)
			if op.fixture != nil {
				t.files = op.fixture(st.corpus)
				st.host.Folder(st.checkout.Path(t.folder), t.files)
			}
			turns = append(turns, t)
		}
	}
	return turns
}

func (t targets) of(size string) float64 { return max(t[size], t[anyTree]) }

// as returns the same turn, recording under another title.
func (t *turn) as(title string) *turn {
	other := *t
	other.row = t.stage.table.row(title, t.row.lead)
	return &other
}

func (t *turn) inWorkspace() bool { return t.route&workspaceSet != 0 }

// either picks the name that the route's tool set uses.
func (t *turn) either(registry, workspace string) string {
	if t.inWorkspace() {
		return workspace
	}
	return registry
}

func (t *turn) relative(name string) string { return path.Join(t.folder, name) }
func (t *turn) absolute(name string) string { return t.stage.checkout.Path(t.relative(name)) }
func (t *turn) onDisk(name string) string   { return t.stage.checkout.Read(t.relative(name)) }

// try makes a call that is not timed and may fail.
func (t *turn) try(tool string, args harness.Args) harness.Result {
	if _, named := args["project"]; !named && !t.inWorkspace() {
		args["project"] = project
	}
	return t.stage.clients[t.route].Try(tool, args)
}

func (t *turn) untimed(tool string, args harness.Args) harness.Result {
	return t.succeeded(tool, t.try(tool, args))
}

func (t *turn) succeeded(tool string, result harness.Result) harness.Result {
	if result.IsError {
		t.Fatalf("%s, %s: %s", tool, routeNames[t.route], result.Text)
	}
	return result
}

func (t *turn) timed(tool string, args harness.Args) harness.Result {
	result := t.untimed(tool, args)
	t.record(tool, result.Elapsed)
	return result
}

func (t *turn) record(tool string, elapsed time.Duration) {
	t.row.tools[t.route] = tool
	t.row.ours[t.route] = append(t.row.ours[t.route], elapsed)
}

func (t *turn) askPeer(p peer, tool string, args harness.Args) harness.Result {
	result := t.succeeded(p.name+"'s "+tool, t.stage.peerClient(p).Try(tool, args))
	t.recordPeer(p, result.Elapsed)
	return result
}

func (t *turn) recordPeer(p peer, elapsed time.Duration) {
	t.row.peer, t.row.theirs = p, append(t.row.theirs, elapsed)
}

// expect holds an answer to the peer's, to git's or to the disk.
func (t *turn) expect(got, want any) {
	t.report.checked++
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %.300q, want %.300q", routeNames[t.route], fmt.Sprint(got), fmt.Sprint(want))
	}
}
