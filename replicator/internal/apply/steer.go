package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// steering is a request to drive the planner by hand.
type steering struct {
	drive func(*Stepper) error
	done  chan error
}

// RunStepwise waits until every open batch has committed, and calls drive. Until that returns, only drive applies anything.
// It gives up if ended closes before the planner is free.
func (s *State) RunStepwise(ctx context.Context, ended <-chan struct{}, drive func(*Stepper) error) error {
	request := steering{drive, make(chan error, 1)}
	select {
	case s.steer <- request:
		return <-request.done
	case <-ended:
		return errors.New("the pipeline was interrupted")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AwaitPlanner returns once the planner is between batches, or ended closes. After SetPaused it then starts no more.
func (s *State) AwaitPlanner(ctx context.Context, ended <-chan struct{}) {
	select {
	case s.steer <- steering{}:
	case <-ended:
	case <-ctx.Done():
	}
}

// Stepper applies transactions on request, while the planner stands still.
type Stepper struct {
	a   *Applier
	run context.Context
	err error // that ends the run
}

func (a *Applier) obey(ctx context.Context, request steering) error {
	if request.drive == nil {
		return nil
	}
	stepper := &Stepper{a: a, run: ctx, err: a.State.AwaitCommits(ctx)}
	if stepper.err != nil {
		request.done <- stepper.err
	} else {
		request.done <- request.drive(stepper)
	}
	return stepper.err
}

// Place is the checkpoint.
func (s *Stepper) Place() checkpoint.ResumePosition { return s.a.tracker.Place() }

// Step waits for a transaction, and commits it and as many of those after it as wanted accepts.
// If wanted refuses the first, it reports false.
func (s *Stepper) Step(ctx context.Context, wanted func(*binlog.Transaction) bool) (bool, error) {
	waiting, err := s.a.next(ctx, s.run)
	if err != nil {
		return false, err
	}
	if n := slices.IndexFunc(waiting, func(t *binlog.Transaction) bool { return !wanted(t) }); n == 0 {
		return false, nil
	} else if n > 0 {
		waiting = waiting[:n]
	}
	if s.err = s.a.dispatch(s.run, waiting); s.err == nil {
		s.err = s.a.State.AwaitCommits(s.run)
	}
	if s.err == nil {
		s.err = s.run.Err()
	}
	return s.err == nil, s.err
}
