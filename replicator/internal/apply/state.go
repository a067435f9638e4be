package apply

import (
	"context"
	"sync"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// State is what outlives one Applier: the operator's wishes, the position, and what conflicts have taught.
type State struct {
	wake  chan struct{} // tells the planner that it may be able to go on
	steer chan steering

	mu        sync.Mutex
	applier   *Applier // nil between runs
	applied   reading.Maybe[checkpoint.ResumePosition]
	moved     chan struct{} // closed and replaced when applied changes
	paused    bool
	throttled bool
	skip      string // a transaction to pass over
	skipped   chan struct{}
	suspect   string // a large transaction that failed beside others, and must be tried alone
	width     width
}

// NewState returns the State of a pipeline with so many workers.
func NewState(workers int) *State {
	return &State{
		wake: make(chan struct{}, 1), steer: make(chan steering), moved: make(chan struct{}),
		width: width{most: workers, now: workers, patience: leastPatience},
	}
}

// locked runs change, then has the planner look again.
func (s *State) locked(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// SetPaused stops or allows new batches.
func (s *State) SetPaused(paused bool) { s.locked(func() { s.paused = paused }) }

// Skip has the next run pass over a transaction. The channel closes when that has been committed.
func (s *State) Skip(id string) <-chan struct{} {
	done := make(chan struct{})
	s.locked(func() { s.skip, s.skipped = id, done })
	return done
}

func (s *State) endSkip() {
	s.locked(func() {
		if s.skip != "" {
			close(s.skipped)
		}
		s.skip = ""
	})
}

// SetApplied records the checkpoint.
func (s *State) SetApplied(p checkpoint.ResumePosition) { s.setApplied(reading.Some(p)) }

// Forget drops all that belongs to a checkpoint which has been reset.
func (s *State) Forget() {
	s.setApplied(reading.Maybe[checkpoint.ResumePosition]{})
	s.locked(func() { s.skip, s.suspect = "", "" })
}

func (s *State) setApplied(p reading.Maybe[checkpoint.ResumePosition]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.moved)
	s.applied, s.moved = p, make(chan struct{})
}

// Applied returns the checkpoint, and a channel that closes when it next moves.
func (s *State) Applied() (reading.Maybe[checkpoint.ResumePosition], <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applied, s.moved
}

// Status is the applying half of a pipeline.
type Status struct {
	Applied           reading.Maybe[checkpoint.ResumePosition]
	Paused, Throttled bool
	QueueFull         bool
	Width, QueueRows  int
	Activity          reading.Activity
	// Oldest is the first transaction that has been received and not committed, or nil.
	Oldest *binlog.Transaction
}

// Status returns the present one.
func (s *State) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Applied: s.applied, Paused: s.paused, Width: s.width.now}
	if s.applier == nil {
		return status
	}
	status.Throttled, status.QueueRows, status.Oldest = s.throttled, s.applier.Queue.Rows(), s.applier.Queue.Head()
	if status.QueueFull = s.applier.Queue.Full(); s.throttled {
		status.Activity = reading.Throttled
	}
	if open := s.applier.open; len(open) > 0 {
		status.Oldest, status.Activity = open[0].first, max(status.Activity, open[0].doing())
	}
	return status
}

// AwaitCommits waits until no batch is open.
func (s *State) AwaitCommits(ctx context.Context) error {
	for {
		s.mu.Lock()
		var last *job
		if s.applier != nil && len(s.applier.open) > 0 {
			last = s.applier.open[len(s.applier.open)-1]
		}
		s.mu.Unlock()
		if last == nil {
			return nil
		}
		if err := await(ctx, last.done); err != nil {
			return err
		}
	}
}

func await(ctx context.Context, c <-chan struct{}) error {
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
