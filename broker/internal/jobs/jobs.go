// Package jobs runs work that may outlast the call that asked for it. A job
// belongs to one project root, and any later call for that root can wait for
// it, read its output or cancel it.
package jobs

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"devrunner/proto/fault"
)

// Kind says what a job does. Each kind has its own queue, so that none can starve another.
type Kind string

// The kinds of job.
const (
	// Run is a sandboxed command. It starts once its root's preparation has ended.
	Run      Kind = "run"
	Download Kind = "download"
	// Preparation fills a root, as a checkout or a copy of dependencies does.
	Preparation Kind = "preparation"
)

const (
	maxRunningPerKind = 8
	maxActivePerKind  = 64

	maxKeptJobs  = 200
	maxKeptBytes = 64 << 20
	keptFor      = time.Hour
)

// ErrCancelled is the cause of a job that was stopped on request.
var ErrCancelled = fault.From(context.Canceled)

// Spec describes a job.
type Spec struct {
	Kind Kind
	// Root is the real path of the project's root, and Project its name.
	Root, Project string
	// Title tells the owner what the job does.
	Title string
	// Key makes a repeated call join the unfinished job of this root and kind that has the same key. An empty one joins nothing.
	Key string
	// Detail is for whoever reports on the job.
	Detail any
	// Work must return soon after ctx ends; context.Cause then says why. It is
	// called exactly once, at once if the job is cancelled in the queue, so it can always clean up.
	Work func(ctx context.Context, job *Job) (result any, err error)
}

// Manager holds the broker's jobs.
type Manager struct {
	log     *zap.Logger
	slots   map[Kind]*semaphore.Weighted
	working sync.WaitGroup

	mutex sync.Mutex
	// active is in order of arrival, and ended in order of ending.
	active, ended []*Job
	held          map[string]bool
	isClosed      bool
	expiry        *time.Timer
}

// New returns a manager with no job.
func New(log *zap.Logger) *Manager {
	m := &Manager{log: log, slots: map[Kind]*semaphore.Weighted{}, held: map[string]bool{}}
	for _, kind := range []Kind{Run, Download, Preparation} {
		m.slots[kind] = semaphore.NewWeighted(maxRunningPerKind)
	}
	m.expiry = time.AfterFunc(keptFor, func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.dropOld()
	})
	return m
}

// Start queues a job, or returns the one that it repeats. Work is not called when the job is joined or refused.
func (m *Manager) Start(spec Spec) (job *Job, joined bool, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.isClosed {
		return nil, false, fault.Unavailable("BROKER_STOPPING", "The broker is stopping.").Then("Repeat the call in a moment.")
	}
	if m.held[spec.Root] {
		return nil, false, errHeld()
	}
	ofKind := 0
	for _, other := range m.active {
		if other.Kind != spec.Kind {
			continue
		}
		if spec.Key != "" && other.Key == spec.Key && other.Root == spec.Root && other.ctx.Err() == nil {
			return other, true, nil
		}
		ofKind++
	}
	if ofKind >= maxActivePerKind {
		return nil, false, fault.TooLarge("JOB_QUEUE_FULL", "%d jobs of this kind are already running or queued.", ofKind).
			Then("Wait for one with job_output, or stop one with job_cancel.")
	}
	job = &Job{Spec: spec, ID: "job-" + strings.ToLower(rand.Text()[:16]), CreatedAt: time.Now(), done: make(chan struct{}), state: Queued}
	job.ctx, job.cancel = context.WithCancelCause(context.Background())
	m.active = append(m.active, job)
	m.working.Go(func() { m.run(job) })
	return job, false, nil
}

func (m *Manager) run(job *Job) {
	var result any
	var err error
	defer func() {
		if panicked := recover(); panicked != nil {
			m.log.Error("job panicked", zap.String("job", job.ID), zap.Any("panic", panicked), zap.Stack("stack"))
			err = fault.Failed("INTERNAL", "The broker hit a bug in this job.").Then("The owner can find the details in the broker's log.")
		}
		m.retire(job, result, err)
	}()
	if job.Kind == Run {
		_ = m.AwaitPreparation(job.ctx, job.Root)
	}
	if slots := m.slots[job.Kind]; slots.Acquire(job.ctx, 1) == nil {
		defer slots.Release(1)
		job.update(func() { job.state = Running })
	}
	result, err = job.Work(job.ctx, job)
}

// retire ends a job under the manager's lock, so that whoever sees it done can also hold its root.
func (m *Manager) retire(job *Job, result any, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.active = slices.DeleteFunc(m.active, func(other *Job) bool { return other == job })
	m.ended = append(m.ended, job)
	job.update(func() {
		job.state, job.result, job.err, job.endedAt, job.Work = Done, result, err, time.Now(), nil
	})
	job.cancel(nil)
	close(job.done)
	m.dropOld()
}

func (m *Manager) dropOld() {
	kept := 0
	for _, job := range m.ended {
		kept += job.outputBytes()
	}
	for len(m.ended) > 0 {
		oldest := m.ended[0]
		left := keptFor - time.Since(oldest.endedAt)
		if left > 0 && len(m.ended) <= maxKeptJobs && kept <= maxKeptBytes {
			m.expiry.Reset(left)
			return
		}
		kept -= oldest.outputBytes()
		m.ended = slices.Delete(m.ended, 0, 1)
	}
}

// AwaitPreparation waits until no preparation of the root is unfinished.
func (m *Manager) AwaitPreparation(ctx context.Context, root string) error {
	for {
		unfinished := m.Unfinished(root)
		at := slices.IndexFunc(unfinished, func(job *Job) bool { return job.Kind == Preparation })
		if at < 0 {
			return nil
		}
		select {
		case <-unfinished[at].done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Hold keeps jobs out of a root until release is called. It fails while a job of that root is unfinished.
func (m *Manager) Hold(root string) (release func(), err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.held[root] {
		return nil, errHeld()
	}
	for _, job := range m.active {
		if job.Root == root {
			return nil, fault.Conflict("JOB_RUNNING", "A job is running in this project: %s (%s).", job.ID, job.Kind).
				Then("Wait for it with job_output, or stop it with job_cancel.")
		}
	}
	m.held[root] = true
	return sync.OnceFunc(func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.held, root)
	}), nil
}

func errHeld() error {
	return fault.Conflict("PROJECT_BUSY", "The project is being landed or removed.").Then("Call list_projects to see whether it is still there.")
}

// Find returns a job of the project at root, or of any project if root is empty.
func (m *Manager) Find(root, id string) (*Job, error) {
	for _, job := range m.List() {
		if job.ID == id && job.belongsTo(root) {
			return job, nil
		}
	}
	return nil, fault.NotFound("JOB_UNKNOWN", "This project has no job %.40q.", id).
		Then("Check the project. A job is kept for up to an hour after it ends, and not across a restart of the broker.")
}

// List returns the jobs that are kept, the unfinished ones last.
func (m *Manager) List() []*Job {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Concat(m.ended, m.active)
}

// Unfinished returns the queued and running jobs of the project at root, or of every project if root is empty.
func (m *Manager) Unfinished(root string) []*Job {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(m.active), func(job *Job) bool { return !job.belongsTo(root) })
}

// Active counts the jobs that are queued or running.
func (m *Manager) Active() int { return len(m.Unfinished("")) }

// CancelAll stops the jobs of the project at root, or of every project if root is empty.
func (m *Manager) CancelAll(root string) {
	for _, job := range m.Unfinished(root) {
		job.Cancel(ErrCancelled)
	}
}

// Close stops every job and waits for it.
func (m *Manager) Close() {
	m.mutex.Lock()
	m.isClosed = true
	m.mutex.Unlock()
	m.CancelAll("")
	m.working.Wait()
	m.expiry.Stop()
}
