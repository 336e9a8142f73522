package index

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"devrunner/broker/internal/inventory"
	"devrunner/broker/internal/text"
)

const (
	maxBuilders = 4
	// safeFromEviction keeps projects that are in use together from rebuilding each other's index in turn.
	safeFromEviction = 2 * time.Minute
)

// CatchUp starts reading, in the background, the files that Narrow found new or changed.
// A search calls it when it is done, so that the two do not compete.
func (x *Index) CatchUp(snapshot *inventory.Snapshot) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	v := x.views[snapshot.Lifetime]
	if v == nil || v.pending == 0 || x.store.budget == 0 {
		return
	}
	v.wanted = true
	if !x.building {
		x.building = true
		go x.build()
	}
}

// batch is the files of one view that wait to be read.
type batch struct {
	view    *view
	entries []*inventory.Entry
	// mayShare says that another root's bitmaps may serve, so that a file's digest is worth taking first.
	mayShare bool
	taken    atomic.Int64
}

func (x *Index) build() {
	for work := x.nextBatch(); work != nil; work = x.nextBatch() {
		var builders sync.WaitGroup
		// One core is left to calls.
		for range max(1, min(runtime.GOMAXPROCS(0)-1, maxBuilders, len(work.entries)/groupSize)) {
			builders.Go(func() { x.readBatch(work) })
		}
		builders.Wait()
	}
}

func (x *Index) nextBatch() *batch {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	for _, v := range x.views {
		if !v.wanted {
			continue
		}
		v.wanted = false
		work := &batch{view: v, mayShare: len(x.views) > 1}
		for i, at := range v.slots {
			if at == pending {
				work.entries = append(work.entries, v.entries[i])
			}
		}
		return work
	}
	x.building = false
	return nil
}

var summarisers = sync.Pool{New: func() any { return new(summariser) }}

func (x *Index) readBatch(work *batch) {
	reader := summarisers.Get().(*summariser)
	defer summarisers.Put(reader)
	reader.hash.SetSeed(x.seed)
	window := text.NewWindow()
	defer window.Release()
	for work.view.lifetime.Err() == nil {
		next := int(work.taken.Add(1)) - 1
		if next >= len(work.entries) || !x.readEntry(work, work.entries[next], reader, window) {
			return
		}
	}
}

// readEntry reports false once the budget is spent.
func (x *Index) readEntry(work *batch, entry *inventory.Entry, reader *summariser, window *text.Window) bool {
	mark := func(state slot) bool { return x.settle(work.view, entry, func() (slot, bool) { return state, true }) }
	file, err := work.view.root.OpenExact(entry.Path)
	if err != nil {
		return mark(unindexed)
	}
	defer file.Close()
	if file.Info != entry.Info {
		// Another file may stand in the entry's place for a while.
		return mark(unindexed)
	}
	for withGrams := !work.mayShare; ; withGrams = true {
		found, isText, err := reader.summarise(window, file.Reader(), withGrams)
		switch {
		case err != nil:
			return mark(unindexed)
		case !isText:
			return mark(notText)
		case withGrams:
			return x.settle(work.view, entry, func() (slot, bool) { return x.addWithinBudget(work.view, found) })
		case x.settle(work.view, entry, func() (slot, bool) { return x.store.share(found.digest) }):
			return true
		}
	}
}

// settle gives a pending entry the slot that take returns, and reports false if that had none.
func (x *Index) settle(v *view, entry *inventory.Entry, take func() (slot, bool)) bool {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	i, found := inventory.Search(v.entries, entry.Path)
	if !found || v.entries[i] != entry || v.slots[i] != pending {
		return true
	}
	at, ok := take()
	if ok {
		v.slots[i] = at
		v.pending--
	}
	return ok
}

// addWithinBudget makes room, if it must, by emptying the views that were used longest ago.
func (x *Index) addWithinBudget(owner *view, found summary) (slot, bool) {
	for {
		if at, ok := x.store.add(found); ok {
			return at, true
		}
		var oldest *view
		for _, v := range x.views {
			if v != owner && len(v.slots) > 0 && time.Since(v.usedAt) > safeFromEviction && (oldest == nil || v.usedAt.Before(oldest.usedAt)) {
				oldest = v
			}
		}
		if oldest == nil {
			return 0, false
		}
		x.empty(oldest)
	}
}
