package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

const (
	project  = "app"
	loopback = "127.0.0.1"
)

// route is one way to reach devrunner. As a mask, it says on which an operation runs.
type route uint

const (
	registryStdio route = 1 << iota
	registryHTTP
	workspaceStdio
	workspaceHTTP
	// portable is the registry set over stdio, with a broker that has no watcher, as on macOS.
	portable

	registrySet  = registryStdio | registryHTTP
	workspaceSet = workspaceStdio | workspaceHTTP
	bothSets     = registrySet | workspaceSet
)

var routes = []route{registryStdio, registryHTTP, workspaceStdio, workspaceHTTP, portable}

// stage is a throw-away checkout of one tree, with every server on it.
type stage struct {
	*scope
	*corpus
	table    *table
	checkout *harness.Folder
	host     *harness.Host
	// portableHost has the broker of the portable route.
	portableHost *harness.Host
	clients      map[route]*harness.Client
	peers        map[peer]*harness.Client
	indexed      map[*harness.Host]bool
	worktree     *worktree
	edited       []string
}

type worktree struct {
	project string
	*harness.Folder
}

func isFolder(tree string) bool { return strings.Contains(tree, "/") }

func measureTree(s *scope, tree string) {
	st := &stage{scope: s, host: harness.New(s), peers: map[peer]*harness.Client{}, indexed: map[*harness.Host]bool{}}
	st.checkOut(tree)
	st.corpus = newCorpus(s, st.checkout, s.seed)
	st.table = s.report.newTable(filepath.Base(tree), strings.Count(st.checkout.Git("ls-files", "-z"), "\x00"))
	st.connect()
	if s.wants(partIndex) {
		s.within(tree+" "+partIndex, func(*scope) { st.measureIndex() })
	}
	for _, op := range operations {
		if s.wants(op.id) {
			started := time.Now()
			s.within(tree+" "+op.id, func(s *scope) { st.measure(s, op) })
			s.Logf("%s took %.1f s", op.id, time.Since(started).Seconds())
		}
	}
	if len(s.only) == 0 {
		st.checkEveryToolWasTimed()
	}
}

func (st *stage) checkOut(tree string) {
	if isFolder(tree) {
		folder, err := filepath.Abs(tree)
		st.must(err)
		st.prepare(st.host.Dir, "copy", folder)
	} else {
		st.host.MustRun(st.host.Command("git", "-c", "checkout.workers=0", "clone", "--quiet", filepath.Join(st.cache, tree), "copy"))
	}
	st.checkout = st.host.Folder("copy", nil)
	// Git and the file list both distrust a file that was written in the same instant as their record of it.
	syscall.Sync()
	time.Sleep(time.Second)
	st.checkout.Git("switch", "--quiet", "--create", "work")
	st.checkout.Git("status", "--short")
}

func (st *stage) register(h *harness.Host) {
	h.Owner("add", st.checkout.Dir, "--name", project)
	for _, permission := range [][]string{{"write"}, {"commands"}, {"download", loopback}} {
		h.Owner(append([]string{"allow", project}, permission...)...)
	}
}

func (st *stage) connect() {
	st.portableHost = harness.NewIdle(st.scope)
	st.portableHost.Env = append(st.portableHost.Env, "DEVRUNNER_WATCH=off")
	st.portableHost.StartBroker()
	st.register(st.host)
	st.register(st.portableHost)
	grant := st.host.Grant(&pb.Grant{Folder: st.checkout.Dir, AllowCommit: true, DownloadHosts: []string{loopback}})
	st.clients = map[route]*harness.Client{
		registryStdio: unchecked(st.host.Stdio()), registryHTTP: unchecked(st.host.HTTP()),
		workspaceStdio: unchecked(grant.Stdio()), workspaceHTTP: unchecked(grant.HTTP()),
		portable: unchecked(st.portableHost.Stdio()),
	}
}

func (st *stage) hostOf(way route) *harness.Host {
	if way == portable {
		return st.portableHost
	}
	return st.host
}

// settle lets the broker and the disk finish what is left over, so that the next call does not pay for it.
func (st *stage) settle() {
	awaitRest(st.scope, st.host.Broker)
	syscall.Sync()
}

// peerClient starts a peer on first use.
func (st *stage) peerClient(p peer) *harness.Client {
	if st.peers[p] == nil {
		st.peers[p] = p.start(st.host, st.cache, st.checkout.Dir)
		if p == sandboxPeer {
			// It stops its proxies only when its input ends.
			st.Cleanup(func() { st.peers[p].Close() })
		}
	}
	return st.peers[p]
}

// createWorktree waits for a checkout that goes on as a job, and counts that time too.
func (st *stage) createWorktree(way route, branch string) harness.Result {
	made := st.clients[way].Call("git_worktree_create", harness.Args{"project": project, "branch": branch})
	for isDone := made.Bool("created"); !isDone; {
		job := st.clients[way].Call("job_output", harness.Args{"project": project, "jobId": made.Str("jobId")})
		made.Elapsed += job.Elapsed
		isDone = !job.Bool("running")
	}
	return made
}

// managedWorktree makes, on first use, the worktree that commits and scripts need.
func (st *stage) managedWorktree() *worktree {
	if st.worktree == nil {
		made := st.createWorktree(registryStdio, "mcp/bench")
		st.worktree = &worktree{made.Str("project"), st.host.Folder(made.Str("root"), nil)}
		st.settle()
	}
	return st.worktree
}

// awaitIndex asks for a project's index, and returns the size of all indexes once it is ready.
func (st *stage) awaitIndex(way route, name, root string) (bytes float64) {
	st.clients[way].Call("search_text", harness.Args{"project": name, "query": st.rareWord(rareWordLength)})
	st.indexed[st.hostOf(way)] = true
	return awaitIndexOf(st.scope, st.hostOf(way), root)
}

// awaitIndexOf looks for the root itself, which is listed only some time after its first search.
func awaitIndexOf(s *scope, h *harness.Host, root string) (bytes float64) {
	admin := pb.NewSearchAdminServiceClient(h.OwnerConn())
	harness.Eventually(s, "the index is ready", func() bool {
		status, err := admin.GetIndexStatus(s.ctx, &pb.GetIndexStatusRequest{})
		s.must(err)
		bytes = float64(status.GetBytes())
		return slices.ContainsFunc(status.GetRoots(), func(indexed *pb.IndexedRoot) bool {
			return indexed.GetRoot() == root && indexed.GetEntries() > 0 && indexed.GetPending() == 0
		})
	})
	return bytes
}

func (st *stage) measureIndex() {
	note := func(what, value, target string, met bool) {
		if st.table.size() == "large" {
			target = verdict(target, met)
		} else {
			target = ""
		}
		st.report.note(what+", "+st.table.tree, value, target)
	}
	started := time.Now()
	size := st.awaitIndex(registryStdio, project, st.checkout.Dir)
	ready := time.Since(started).Seconds()
	held := residentMiB(st.host.Broker.Pid)
	note("Index size", fmt.Sprintf("%.1f MB", size/1e6), "at most 150 MB", size <= 150e6)
	note("Index ready", fmt.Sprintf("%.2f s", ready), "within 10 s", ready <= 10)
	further := st.managedWorktree()
	share := 100 * (st.awaitIndex(registryStdio, further.project, further.Dir) - size) / size
	note("Index of a further worktree", fmt.Sprintf("%+.1f%%", share), "under 15%", share < 15)
	noteIdleProcessor(st.scope, "broker with the index, "+st.table.tree, st.host.Broker.Pid)
	// A worktree shares the index, but has a file list of its own.
	withBoth := residentMiB(st.host.Broker.Pid)
	st.report.note("Broker's memory with the index, "+st.table.tree,
		fmt.Sprintf("%.0f MiB; with a further worktree %.0f MiB (%+.0f%%)", held, withBoth, 100*(withBoth-held)/held), "")
}

func (st *stage) checkEveryToolWasTimed() {
	for _, way := range routes {
		set := pb.ToolSet_TOOL_SET_REGISTRY
		if way&workspaceSet != 0 {
			set = pb.ToolSet_TOOL_SET_WORKSPACE
		}
		for _, tool := range catalog.Tools(set) {
			name := tool.Tool.GetName()
			if way != portable && !slices.ContainsFunc(st.table.rows, func(r *row) bool { return r.tools[way] == name }) {
				st.Errorf("%s was not timed: %s", name, routeNames[way])
			}
		}
	}
}
