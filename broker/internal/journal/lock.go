package journal

import (
	"context"
	"slices"
	"strings"
	"sync"

	"devrunner/broker/internal/sensitive"
)

// rootLocks serialises changes per folder. One root may lie inside another, so a lock covers all below it.
type rootLocks struct {
	mutex sync.Mutex
	// queue holds the holders and the waiters, in the order of their arrival.
	queue []*claim
}

type claim struct {
	prefix   string
	released chan struct{}
}

// Lock keeps every other change out of the project at root until unlock is called.
func (j *Journal) Lock(ctx context.Context, root string) (unlock func(), err error) {
	locks := &j.locks
	own := &claim{prefix: sensitive.Fold(root) + "/", released: make(chan struct{})}
	var ahead []*claim
	locks.mutex.Lock()
	for _, other := range locks.queue {
		if strings.HasPrefix(other.prefix, own.prefix) || strings.HasPrefix(own.prefix, other.prefix) {
			ahead = append(ahead, other)
		}
	}
	locks.queue = append(locks.queue, own)
	locks.mutex.Unlock()

	unlock = func() {
		locks.mutex.Lock()
		defer locks.mutex.Unlock()
		locks.queue = slices.DeleteFunc(locks.queue, func(other *claim) bool { return other == own })
		close(own.released)
	}
	for _, other := range slices.Backward(ahead) {
		select {
		case <-other.released:
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		}
	}
	return unlock, nil
}
