package apply

import (
	"context"
	"sync/atomic"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/queue"
)

// State is what outlives one run of an Applier. It is safe for concurrent use.
type State struct {
	Controls
	applied     watched[reading.Maybe[checkpoint.ResumePosition]]
	concurrency *concurrencyLimit
	// redo is the id of a large transaction that failed beside other jobs. The next run applies it serially.
	redo watched[string]
	// run is nil between runs.
	run atomic.Pointer[activeRun]
}

// activeRun is the part of a run that its Status is read from.
type activeRun struct {
	queue *queue.Queue
	order *commitOrder
	// throttled says that the target is too busy for a new batch. The watchdog sets it.
	throttled watched[bool]
}

// NewState returns the State of a pipeline with so many workers.
func NewState(workers int) *State {
	return &State{
		Controls:    Controls{requests: make(chan *stepRequest)},
		concurrency: newConcurrencyLimit(workers),
	}
}

// SetApplied records the checkpoint.
func (s *State) SetApplied(p checkpoint.ResumePosition) { s.applied.set(reading.Some(p)) }

// Applied returns the checkpoint, and a channel that closes when it next moves.
func (s *State) Applied() (reading.Maybe[checkpoint.ResumePosition], <-chan struct{}) {
	return s.applied.watch()
}

// Forget drops all that belongs to a checkpoint which has been reset.
func (s *State) Forget() {
	s.applied.set(reading.Maybe[checkpoint.ResumePosition]{})
	s.redo.set("")
	s.skip.Store(nil)
}

// AwaitCommits waits until no job is open.
func (s *State) AwaitCommits(ctx context.Context) error {
	run := s.run.Load()
	if run == nil {
		return nil
	}
	return run.order.AwaitEmpty(ctx)
}

// Status describes the applying half of a pipeline.
type Status struct {
	Applied           reading.Maybe[checkpoint.ResumePosition]
	Paused, Throttled bool
	QueueFull         bool
	QueueRows         int
	// ActiveWorkers is how many jobs may be open at present.
	ActiveWorkers int
	Activity      reading.Activity
	// Oldest is the first transaction that has been received and not committed, or nil.
	Oldest *binlog.Transaction
}

// Status returns the present Status.
func (s *State) Status() Status {
	status := Status{Paused: s.paused.get(), ActiveWorkers: s.concurrency.current()}
	if run := s.run.Load(); run != nil {
		run.describe(&status)
	}
	// The checkpoint is read last. A job that has left the order by then is in it.
	status.Applied = s.applied.get()
	return status
}

// describe reads the queue before the commit order, in the direction in which transactions move, so that it misses none.
func (r *activeRun) describe(status *Status) {
	status.QueueRows = r.queue.Rows()
	status.QueueFull = r.queue.Full()
	status.Oldest = r.queue.Head()
	status.Throttled = r.throttled.get()
	if status.Throttled {
		status.Activity = reading.Throttled
	}
	open, _ := r.order.Open()
	if len(open) > 0 {
		status.Oldest = open[0].first
		status.Activity = max(status.Activity, open[0].activity())
	}
}
