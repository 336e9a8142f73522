package inventory

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// auditInterval is how long the watcher is trusted alone. It cannot see a new
// mount, or a write through a hard link that it never saw.
const auditInterval = time.Minute

// inventory is the live state of one root.
type inventory struct {
	root     *tree.Root
	watcher  *watcher
	lifetime context.Context
	end      context.CancelFunc
	// usedAt belongs to the cache's mutex.
	usedAt       time.Time
	entries      atomic.Int64
	hasUnwatched atomic.Bool
	guarded      atomic.Pointer[guardedAt]

	// turn is a lock that a caller can stop waiting for. It guards the rest.
	turn      chan struct{}
	top       *node
	git       *GitRules
	latest    *Snapshot
	auditedAt time.Time
}

// node is the changing state of one folder that has been entered.
type node struct {
	path     string
	parent   *node
	children map[string]*node
	content  *folder
	// These describe the folder when it was last listed.
	holdsGitDir bool
	info        tree.Info
	racy        bool
	remote      bool
	watch       int

	// stale asks for the folder to be listed and every entry checked; changed, for only some folded names.
	stale   bool
	changed changes
	// inherited is the judge that the parent gave, and own is that with this folder's ignore file.
	inherited, own judge
	ignoreFile     string
	hasLinked      bool
	// settled says that nothing at or below needs a look unless the watcher says so: apart from ignored folders, and with them.
	settled, settledWithIgnored bool
}

func newNode(path string, parent *node) *node {
	return &node{path: path, parent: parent, content: emptyFolder, stale: true}
}

func newInventory(root *tree.Root, watcher *watcher) *inventory {
	created := &inventory{root: root, watcher: watcher, turn: make(chan struct{}, 1), top: newNode(".", nil), auditedAt: time.Now()}
	created.lifetime, created.end = context.WithCancel(context.Background())
	context.AfterFunc(created.lifetime, watcher.close)
	return created
}

// unsettle makes the next pass visit n.
func (n *node) unsettle() {
	for ; n != nil; n = n.parent {
		n.settled, n.settledWithIgnored = false, false
	}
}

// distrust makes the next pass check everything at and below n.
func (n *node) distrust() {
	n.stale, n.settled, n.settledWithIgnored = true, false, false
	for _, child := range n.children {
		child.distrust()
	}
}

func (v *inventory) refresh(ctx context.Context, scope Scope, rules func(last *GitRules) *GitRules) (*Snapshot, error) {
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	v.git = rules(v.git)
	changed, complete := v.watcher.takeChanges()
	for n, change := range changed {
		n.changed.merge(change)
		n.unsettle()
	}
	if !complete {
		v.top.distrust()
	}
	pass := &pass{inventory: v, ctx: ctx, scope: scope, helpers: make(chan struct{}, runtime.GOMAXPROCS(0)-1)}
	pass.visit(v.top, newJudge(v.git))
	if len(pass.linked) > 0 && v.top.markOtherNames(pass.linked) {
		pass.visit(v.top, newJudge(v.git))
	}
	if v.top.content.unreadable {
		return nil, fault.Failed("FILE_SYSTEM_ERROR", "The project's folder cannot be listed.").Then("The owner can check its permissions and its disk.")
	}
	if v.watcher != nil && time.Since(v.auditedAt) > auditInterval {
		v.auditedAt = time.Now()
		go v.audit()
	}
	snapshot := &Snapshot{Partial: pass.cutShort.Load(), Lifetime: v.lifetime, scope: scope, top: v.top.content}
	if snapshot.Partial || scope != (Scope{Folder: "."}) {
		return snapshot, nil
	}
	if v.latest == nil || v.latest.top != snapshot.top {
		v.latest = snapshot
	}
	return v.latest, nil
}

// audit compares the latest snapshot with the disk, beside the calls that go on, and tells the watcher what it missed.
func (v *inventory) audit() {
	type listed struct {
		node    *node
		content *folder
	}
	var folders []listed
	v.turn <- struct{}{}
	for pending := []*node{v.top}; len(pending) > 0; pending = pending[1:] {
		folders = append(folders, listed{pending[0], pending[0].content})
		pending = slices.AppendSeq(pending, maps.Values(pending[0].children))
	}
	<-v.turn
	for _, folder := range folders {
		dir, err := v.root.OpenDirExact(folder.node.path)
		if err != nil {
			continue
		}
		for _, entry := range folder.content.entries {
			if entry.Ignored {
				continue
			}
			if info, _ := dir.Lstat(entry.Name()); recorded(info) != entry.Info {
				v.watcher.report(folder.node, entry.Name())
			}
		}
		dir.Close()
		if v.lifetime.Err() != nil {
			return
		}
	}
}

// pass brings one scope up to date.
type pass struct {
	*inventory
	ctx   context.Context
	scope Scope
	// helpers holds a token for each further goroutine at work.
	helpers  chan struct{}
	cutShort atomic.Bool

	mutex sync.Mutex
	// linked holds the files that were newly seen to have several names.
	linked map[tree.FileID]bool
}

func (p *pass) noteLinked(id tree.FileID) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.linked == nil {
		p.linked = map[tree.FileID]bool{}
	}
	p.linked[id] = true
}

// markOtherNames marks the entries that have gained a name, for which the watcher gets no event.
func (n *node) markOtherNames(linked map[tree.FileID]bool) (found bool) {
	for _, entry := range n.content.entries {
		if !entry.isLinked() && linked[entry.Info.ID] {
			n.changed.add(entry.Name())
			n.unsettle()
			found = true
		}
	}
	for _, child := range n.children {
		found = child.markOtherNames(linked) || found
	}
	return found
}

func (p *pass) visit(n *node, inherited judge) {
	if n.inherited == inherited && (n.settledWithIgnored || n.settled && !p.scope.Ignored) {
		return
	}
	n.settled, n.settledWithIgnored = false, false
	if p.ctx.Err() != nil || n.content == emptyFolder && p.entries.Load() > maxEntries {
		p.cutShort.Store(true)
		return
	}
	p.update(n, inherited)

	var helping sync.WaitGroup
	for _, entry := range n.content.entries {
		if !isEnterable(entry) || !p.wants(entry) {
			continue
		}
		child := n.children[entry.Name()]
		if child == nil {
			child = n.addChild(entry)
		}
		judge := n.own.enter(entry)
		select {
		case p.helpers <- struct{}{}:
			helping.Go(func() {
				p.visit(child, judge)
				<-p.helpers
			})
		default:
			p.visit(child, judge)
		}
	}
	helping.Wait()
	n.gatherChildren()
}

func isEnterable(entry *Entry) bool { return entry.Info.IsDir() && !entry.Hidden }

func (p *pass) wants(entry *Entry) bool {
	if entry.Ignored && !p.scope.Ignored {
		return false
	}
	if p.scope.Folder == "." {
		return true
	}
	wanted, path := sensitive.Fold(p.scope.Folder), sensitive.Fold(entry.Path)
	return isWithin(wanted, path) || isWithin(path, wanted)
}

func (n *node) addChild(entry *Entry) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	child := newNode(entry.Path, n)
	n.children[entry.Name()] = child
	return child
}

// gatherChildren takes in the subfolders' content, and works out whether n has settled.
func (n *node) gatherChildren() {
	n.settled = n.watch != 0 && !n.hasLinked && !n.stale
	n.settledWithIgnored = n.settled
	moved := len(n.children) != len(n.content.subfolders)
	for _, entry := range n.content.entries {
		if !isEnterable(entry) {
			continue
		}
		child := n.children[entry.Name()]
		judged := child != nil && child.inherited == n.own.enter(entry)
		n.settled = n.settled && (entry.Ignored || judged && child.settled)
		n.settledWithIgnored = n.settledWithIgnored && judged && child.settledWithIgnored
		moved = moved || child != nil && child.content != n.content.subfolders[entry.Name()]
	}
	if moved {
		n.content = &folder{entries: n.content.entries, subfolders: make(map[string]*folder, len(n.children))}
		for name, child := range n.children {
			n.content.subfolders[name] = child.content
		}
	}
}

// discard forgets n and everything below it.
func (v *inventory) discard(n *node) {
	v.watcher.remove(n)
	v.entries.Add(-int64(len(n.content.entries)))
	for _, child := range n.children {
		v.discard(child)
	}
}
