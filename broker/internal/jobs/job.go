package jobs

import (
	"context"
	"sync"
	"time"
)

// State is how far a job has come.
type State string

// The states, in order.
const (
	Queued  State = "queued"
	Running State = "running"
	Done    State = "done"
)

const (
	// MaxPatience is the longest that a call waits for a job.
	MaxPatience = 40 * time.Second
	// answerMargin is kept from a call's deadline for its answer.
	answerMargin = 2 * time.Second
	// retryGrace lets a client whose connection broke repeat its call before the job counts as cancelled.
	retryGrace       = 2 * time.Second
	progressInterval = 100 * time.Millisecond
	maxProgressBytes = 16 << 10
)

// Job is one piece of work.
type Job struct {
	Spec
	ID        string
	CreatedAt time.Time

	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}

	mutex    sync.Mutex
	state    State
	progress string
	output   [2][]byte
	// changed is made by the first waiter and closed by the next change.
	changed chan struct{}
	waiters int
	// isKnown is set once a caller has been left with the job's id.
	isKnown bool
	result  any
	err     error
	endedAt time.Time
}

func (j *Job) belongsTo(root string) bool { return root == "" || j.Root == root }

func (j *Job) update(change func()) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	change()
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}

// Changed returns a channel that closes at the job's next output, progress or state.
func (j *Job) Changed() <-chan struct{} {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.changed == nil {
		j.changed = make(chan struct{})
	}
	return j.changed
}

// Done returns a channel that closes when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Cancel asks the job to stop, and does not wait for it.
func (j *Job) Cancel(cause error) { j.cancel(cause) }

// SetProgress says in a few words how far the work has come.
func (j *Job) SetProgress(text string) { j.update(func() { j.progress = text }) }

// Status returns the job's state and its latest progress.
func (j *Job) Status() (state State, progress string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.state, j.progress
}

// Result returns what the job's work returned. It is zero before the job is done, or if the result has another type.
func Result[T any](job *Job) (T, error) {
	job.mutex.Lock()
	defer job.mutex.Unlock()
	result, _ := job.result.(T)
	return result, job.err
}

// Wait serves a call: it returns when the job is done, or with done false when
// patience or the call's time runs out. report, if not nil, receives the progress
// and output that appear meanwhile.
//
// A cancelled call takes its job with it, unless another call waits for the job or has its id.
func (j *Job) Wait(ctx context.Context, patience time.Duration, report func(text string)) (done bool, err error) {
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)-answerMargin)
	}
	expired := time.NewTimer(patience)
	defer expired.Stop()
	var tick <-chan time.Time
	if report != nil {
		tick = time.Tick(progressInterval)
	}
	j.mutex.Lock()
	j.waiters++
	reported := reporter{job: j}
	// A caller that has the job's id has also been given its output so far.
	if j.isKnown {
		reported.at = j.end()
	}
	j.mutex.Unlock()
	defer func() { j.leave(err == nil) }()
	for {
		select {
		case <-j.done:
			return true, nil
		case <-expired.C:
			state, _ := j.Status()
			return state == Done, nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-tick:
			if news := reported.news(); news != "" {
				report(news)
			}
		}
	}
}

func (j *Job) leave(isAnswered bool) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.waiters--
	j.isKnown = j.isKnown || isAnswered
	if j.isKnown {
		return
	}
	time.AfterFunc(retryGrace, func() {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		if j.waiters == 0 && !j.isKnown {
			j.cancel(ErrCancelled)
		}
	})
}

// reporter remembers what one call has been told.
type reporter struct {
	job      *Job
	at       Cursor
	progress string
}

func (r *reporter) news() string {
	page := r.job.Read(r.at, maxProgressBytes)
	r.at = page.Next
	if output := page.Text[Stdout] + page.Text[Stderr]; output != "" {
		return output
	}
	_, progress := r.job.Status()
	if progress == r.progress {
		return ""
	}
	r.progress = progress
	return progress
}
