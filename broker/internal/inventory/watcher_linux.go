package inventory

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"devrunner/broker/internal/sensitive"
	"devrunner/broker/internal/tree"
)

const (
	arrivals   = unix.IN_CREATE | unix.IN_MOVED_TO
	departures = unix.IN_DELETE | unix.IN_MOVED_FROM
	// A write through a memory mapping shows only as IN_CLOSE_WRITE.
	watchedEvents = arrivals | departures | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_MOVE_SELF | unix.IN_EXCL_UNLINK | unix.IN_ONLYDIR

	// drainPause lets the events of a busy build gather, and so bounds how often the broker wakes.
	drainPause     = 5 * time.Millisecond
	defaultWatches = 8192
)

// watchBudget counts the watches left. It is half of the user's, so that editors keep theirs.
type watchBudget struct{ left atomic.Int64 }

func newWatchBudget() *watchBudget {
	setting, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, err := strconv.ParseInt(strings.TrimSpace(string(setting)), 10, 64)
	if err != nil {
		limit = defaultWatches
	}
	budget := &watchBudget{}
	budget.left.Store(limit / 2)
	return budget
}

// watcher collects one root's inotify events. The kernel queues an event before
// the call that caused it returns, so emptying the queue is a barrier. The nil watcher watches nothing.
type watcher struct {
	budget      *watchBudget
	onDeparture func()
	file        *os.File

	mutex      sync.Mutex
	fd         int
	buffer     []byte
	nodes      map[int]*node
	changed    map[*node]*changes
	incomplete bool
}

func newWatcher(budget *watchBudget, onDeparture func()) (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	w := &watcher{
		budget: budget, onDeparture: onDeparture, fd: fd, file: os.NewFile(uintptr(fd), "inotify"),
		buffer: make([]byte, 16<<10), nodes: map[int]*node{},
	}
	poller, err := w.file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	go func() {
		// Read calls this each time there are events, until the file is closed.
		_ = poller.Read(func(uintptr) bool {
			w.mutex.Lock()
			w.drain()
			w.mutex.Unlock()
			time.Sleep(drainPause)
			return false
		})
	}()
	return w, nil
}

func (w *watcher) drain() {
	for w.fd >= 0 {
		count, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			w.incomplete = w.incomplete || !errors.Is(err, unix.EAGAIN)
			return
		}
		for events := w.buffer[:count]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			w.record(int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:]), unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end]))
			events = events[end:]
		}
	}
}

func (w *watcher) record(watch int, event uint32, name string) {
	if event&unix.IN_Q_OVERFLOW != 0 {
		w.incomplete = true
	}
	n := w.nodes[watch]
	if n == nil {
		return
	}
	change := w.changesOf(n)
	switch {
	case event&unix.IN_IGNORED != 0:
		change.watchLost = true
		w.release(watch)
	case name == "":
		change.listing, change.allNames = true, change.allNames || n.parent == nil
	default:
		change.add(name)
	}
	if event&(arrivals|departures) != 0 {
		change.listing = true
		if name == sensitive.GitDir && n.parent != nil {
			w.changesOf(n.parent).add(baseName(n.path))
		}
	}
	if event&(departures|unix.IN_MOVE_SELF) != 0 && n.parent == nil {
		w.onDeparture()
	}
}

func (w *watcher) changesOf(n *node) *changes {
	if w.changed == nil {
		w.changed = map[*node]*changes{}
	}
	if w.changed[n] == nil {
		w.changed[n] = &changes{}
	}
	return w.changed[n]
}

// takeChanges returns every change to a watched folder since the last call, unless some were lost.
func (w *watcher) takeChanges() (changed map[*node]*changes, complete bool) {
	if w == nil {
		return nil, true
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.drain()
	changed, complete = w.changed, !w.incomplete && w.fd >= 0
	w.changed, w.incomplete = nil, false
	return changed, complete
}

// report records a change that inotify did not.
func (w *watcher) report(n *node, name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.changesOf(n).add(name)
}

// add watches the open folder of n, and reports whether it could.
func (w *watcher) add(n *node, dir *tree.Dir) bool {
	if w == nil {
		return false
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.fd < 0 || n.watch == 0 && w.budget.left.Load() <= 0 {
		return false
	}
	watch, err := dir.Watch(w.fd, watchedEvents)
	if err != nil {
		return false
	}
	if watch != n.watch {
		w.unwatch(n)
	}
	// A folder has one watch, which goes with it when it is renamed.
	if holder := w.nodes[watch]; holder == nil {
		w.budget.left.Add(-1)
	} else if holder != n {
		w.changesOf(holder).watchLost = true
	}
	w.nodes[watch], n.watch = n, watch
	return true
}

func (w *watcher) remove(n *node) {
	if w != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.unwatch(n)
	}
}

func (w *watcher) unwatch(n *node) {
	if w.nodes[n.watch] == n {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(n.watch))
		w.release(n.watch)
	}
	n.watch = 0
}

func (w *watcher) release(watch int) {
	delete(w.nodes, watch)
	w.budget.left.Add(1)
}

func (w *watcher) close() {
	if w == nil {
		return
	}
	w.mutex.Lock()
	w.budget.left.Add(int64(len(w.nodes)))
	w.fd, w.nodes = -1, nil
	w.mutex.Unlock()
	_ = w.file.Close()
}
