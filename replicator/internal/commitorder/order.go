package commitorder

import (
	"context"
	"errors"
	"sync"
)

// ErrPreempted tells a job to roll back its early writes, and then to call RolledBack.
var ErrPreempted = errors.New("an earlier batch needed its locks")

// Order is a Machine that goroutines share. Its methods have the meaning of the Machine's.
type Order[Job comparable] struct {
	mu      sync.Mutex
	machine Machine[Job]
	// changed is closed and replaced at each change that a goroutine may be waiting for.
	changed chan struct{}
}

// New returns an Order with no jobs.
func New[Job comparable]() *Order[Job] { return &Order[Job]{changed: make(chan struct{})} }

// change runs a transition, and wakes all who wait.
func (o *Order[Job]) change(transition func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	transition()
	close(o.changed)
	o.changed = make(chan struct{})
}

// await returns once condition holds. It calls condition under the lock.
func (o *Order[Job]) await(ctx context.Context, condition func() bool) error {
	for {
		o.mu.Lock()
		holds := condition()
		changed := o.changed
		o.mu.Unlock()
		if holds {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Add puts a job at the end of the order.
func (o *Order[Job]) Add(job Job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.machine.Add(job)
}

// StartEarly reports whether a job may write ahead of its turn.
func (o *Order[Job]) StartEarly(job Job) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.machine.StartEarly(job)
}

// RolledBack records that a job has undone its early writes.
func (o *Order[Job]) RolledBack(job Job) { o.change(func() { o.machine.RolledBack(job) }) }

// PreemptLater tells the jobs after the first to undo their early writes, and reports whether there were any.
func (o *Order[Job]) PreemptLater(first Job) (preempted bool) {
	o.change(func() { preempted = o.machine.PreemptLater(first) })
	return preempted
}

// Finish takes the first job out of the order.
func (o *Order[Job]) Finish() { o.change(o.machine.Finish) }

// Clear makes every job Done, so that nobody waits for the jobs of a run that has ended.
func (o *Order[Job]) Clear() { o.change(func() { o.machine = Machine[Job]{} }) }

// State returns a job's state, and a channel that closes when it may have become First, Preempted or Done.
func (o *Order[Job]) State(job Job) (State, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.machine.State(job), o.changed
}

// Open returns the open jobs, oldest first, and a channel that closes when one of them may have finished.
func (o *Order[Job]) Open() ([]Job, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.machine.Open(), o.changed
}

// AwaitTurn returns once a job is First. It returns ErrPreempted if the job is Preempted before that.
func (o *Order[Job]) AwaitTurn(ctx context.Context, job Job) error {
	var state State
	err := o.await(ctx, func() bool {
		state = o.machine.State(job)
		return state == First || state == Preempted
	})
	if state == Preempted {
		return ErrPreempted
	}
	return err
}

// AwaitExclusive preempts the jobs after the first, and returns once none of them holds a lock.
func (o *Order[Job]) AwaitExclusive(ctx context.Context, first Job) error {
	o.PreemptLater(first)
	return o.await(ctx, func() bool { return !o.machine.LaterHoldLocks() })
}

// AwaitEmpty returns once no job is open.
func (o *Order[Job]) AwaitEmpty(ctx context.Context) error {
	return o.await(ctx, func() bool { return len(o.machine.open) == 0 })
}
