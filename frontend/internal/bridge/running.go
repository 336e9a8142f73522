package bridge

import (
	"errors"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"devrunner/proto/fault"
)

// A call weighs its size, but at least minWeight, so that 1,024 small ones may run at once.
const (
	maxRunningWeight = 64 << 20
	minWeight        = 64 << 10
)

var (
	errBusy = fault.Unavailable("BUSY", "This server already has 1,024 calls, or 64 MiB of arguments, under way.").
		Then("Wait for some to finish and repeat the call.")
	errCancelledByClient = errors.New("cancelled by the client")
)

// callKey is what a cancellation names. Callers that share a scope may well share an id.
type callKey struct {
	scope string
	kind  gjson.Type
	id    string
}

func keyOf(scope string, id gjson.Result) callKey {
	return callKey{scope: scope, kind: id.Type, id: id.String()}
}

// runningCalls bounds the requests under way and finds the one that a client cancels.
type runningCalls struct {
	mutex  sync.Mutex
	byKey  map[callKey][]*Exchange
	weight int
}

func weightOf(e *Exchange) int {
	return max(minWeight, len(e.message.arguments)+len(e.message.envelope))
}

func (r *runningCalls) add(e *Exchange) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.weight+weightOf(e) > maxRunningWeight {
		return false
	}
	if r.byKey == nil {
		r.byKey = map[callKey][]*Exchange{}
	}
	r.weight += weightOf(e)
	r.byKey[e.key] = append(r.byKey[e.key], e)
	return true
}

func (r *runningCalls) remove(e *Exchange) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.weight -= weightOf(e)
	r.byKey[e.key] = slices.DeleteFunc(r.byKey[e.key], func(other *Exchange) bool { return other == e })
	if len(r.byKey[e.key]) == 0 {
		delete(r.byKey, e.key)
	}
}

// cancel stops a request only if the key can mean no other caller's.
func (r *runningCalls) cancel(key callKey) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if named := r.byKey[key]; key.scope != "" && len(named) == 1 {
		named[0].cancel(errCancelledByClient)
	}
}
