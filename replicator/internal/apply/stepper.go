package apply

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// Stepper applies transactions on request, while the planner starts none by itself.
type Stepper struct {
	planner *planner
	// run is the context of the whole run. A caller that gives up must not cut a transaction short.
	run context.Context
	// err ends the run once the caller is done.
	err error
}

// serveStep lends the planner to a request. It returns an error only if the run cannot go on.
func (p *planner) serveStep(ctx context.Context, request *stepRequest) error {
	if request.drive == nil {
		return nil
	}
	defer close(request.done)
	if err := p.order.AwaitEmpty(ctx); err != nil {
		request.err = err
		return err
	}
	stepper := &Stepper{planner: p, run: ctx}
	request.err = request.drive(stepper)
	return stepper.err
}

// Position returns the checkpoint.
func (s *Stepper) Position() checkpoint.ResumePosition { return s.planner.tracker.Position() }

// Step waits for a transaction, and commits it and as many of those after it as wanted accepts.
// If wanted refuses the first, or a copy holds it back, it reports false.
func (s *Stepper) Step(ctx context.Context, wanted func(*binlog.Transaction) bool) (bool, error) {
	waiting, err := s.planner.awaitTransactions(ctx, s.run)
	if err != nil {
		return false, err
	}
	firstRefused := slices.IndexFunc(waiting, func(t *binlog.Transaction) bool { return !wanted(t) })
	if firstRefused >= 0 {
		waiting = waiting[:firstRefused]
	}
	waiting, _ = s.planner.notHeldByCopy(waiting)
	if len(waiting) == 0 {
		return false, nil
	}
	s.err = s.commit(waiting)
	return s.err == nil, s.err
}

func (s *Stepper) commit(waiting []*binlog.Transaction) error {
	if err := s.planner.dispatch(s.run, waiting); err != nil {
		return err
	}
	if err := s.planner.order.AwaitEmpty(s.run); err != nil {
		return err
	}
	return s.run.Err()
}
