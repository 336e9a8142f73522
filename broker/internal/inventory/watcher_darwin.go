package inventory

import (
	"errors"

	"devrunner/broker/internal/tree"
)

// macOS gets no watcher: kqueue needs a descriptor for each file, and FSEvents
// has no barrier short of writing into the project.
type (
	watchBudget struct{}
	watcher     struct{}
)

func newWatchBudget() *watchBudget { return nil }

func newWatcher(*watchBudget, func()) (*watcher, error) {
	return nil, errors.ErrUnsupported
}

func (*watcher) takeChanges() (map[*node]*changes, bool) { return nil, true }
func (*watcher) report(*node, string)                    {}
func (*watcher) add(*node, *tree.Dir) bool               { return false }
func (*watcher) remove(*node)                            {}
func (*watcher) close()                                  {}
