package apply

import (
	"context"
	"errors"
	"sync/atomic"
)

// Controls take the operator's commands: pause, skip, and the stepping that `verify` does. They are safe for concurrent use.
type Controls struct {
	paused watched[bool]
	// skip is nil unless a transaction is to be passed over.
	skip atomic.Pointer[skipRequest]
	// requests has no buffer, so a send ends only when the planner is between jobs.
	requests chan *stepRequest
}

// operator is all that the planner sees of the Controls.
type operator interface {
	// isPaused also returns a channel that closes when the answer may have changed.
	isPaused() (bool, <-chan struct{})
	// skipID returns the id of the transaction to pass over, or "".
	skipID() string
	// skipCommitted says that the checkpoint is past that transaction.
	skipCommitted()
	stepRequests() <-chan *stepRequest
}

type skipRequest struct {
	id   string
	done chan struct{}
}

// stepRequest asks the planner to apply only what drive tells it to. With no drive, it asks nothing.
type stepRequest struct {
	drive func(*Stepper) error
	// err is the result. It is set before done closes.
	err  error
	done chan struct{}
}

// SetPaused stops or allows new jobs.
func (c *Controls) SetPaused(paused bool) { c.paused.set(paused) }

// Skip has the next run pass over a transaction. The channel closes when the checkpoint is past it.
func (c *Controls) Skip(id string) <-chan struct{} {
	request := &skipRequest{id: id, done: make(chan struct{})}
	c.skip.Store(request)
	return request.done
}

// RunStepwise waits until every open job has committed, and calls drive. Until that returns, only drive applies anything.
// It gives up if runEnded closes before the planner is free.
func (c *Controls) RunStepwise(ctx context.Context, runEnded <-chan struct{}, drive func(*Stepper) error) error {
	request := &stepRequest{drive: drive, done: make(chan struct{})}
	select {
	case c.requests <- request:
		<-request.done
		return request.err
	case <-runEnded:
		return errors.New("the pipeline was interrupted")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AwaitPlanner returns once the planner is between jobs, or runEnded closes. After SetPaused, the planner then starts no more.
func (c *Controls) AwaitPlanner(ctx context.Context, runEnded <-chan struct{}) {
	select {
	case c.requests <- &stepRequest{}:
	case <-runEnded:
	case <-ctx.Done():
	}
}

func (c *Controls) isPaused() (bool, <-chan struct{}) { return c.paused.watch() }

func (c *Controls) stepRequests() <-chan *stepRequest { return c.requests }

func (c *Controls) skipID() string {
	if request := c.skip.Load(); request != nil {
		return request.id
	}
	return ""
}

func (c *Controls) skipCommitted() {
	if request := c.skip.Swap(nil); request != nil {
		close(request.done)
	}
}
