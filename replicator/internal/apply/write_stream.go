package apply

import (
	"cmp"
	"context"
	"errors"

	"github.com/truelag/truelag/replicator/internal/commitorder"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

// ErrRedo says that a large transaction met an error beside other jobs. The next run reads it again, and applies it serially.
var ErrRedo = errors.New("a large transaction has to be applied again, alone")

// write writes the steps as the planner sends them, and commits after the last.
func (s *streamJob) write(ctx context.Context, w *worker, j *job) error {
	err := s.writeSteps(ctx, w, j)
	switch {
	case s.serial:
		return fault.Blame(err, j.first.ID())
	case canRedo(err) || errors.Is(err, commitorder.ErrPreempted):
		// The parts that have been written are no longer in memory. So the earlier jobs commit, and a new run starts from here.
		if err := w.rollBackEarly(ctx, j); err != nil {
			return err
		}
		w.noteConflict(meter.EarlyWrite)
		w.redo.set(j.first.ID())
		return cmp.Or(w.order.AwaitTurn(ctx, j), ErrRedo)
	}
	return err
}

func (s *streamJob) writeSteps(ctx context.Context, w *worker, j *job) error {
	w.conn.Queue("BEGIN")
	for {
		// The planner may be slow to send the next step, and the first job must not wait for that.
		state, orderChanged := w.order.State(j)
		if state == commitorder.Preempted {
			return commitorder.ErrPreempted
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-orderChanged:
		case next, more := <-s.steps:
			if !more {
				return s.end(ctx, w, j)
			}
			if err := s.writeStep(ctx, w, j, next); err != nil {
				return err
			}
		}
	}
}

func (s *streamJob) writeStep(ctx context.Context, w *worker, j *job, next step) error {
	defer w.queue.Release(next.cost)
	if len(next.Early)+len(next.Late)+len(next.statements) == 0 {
		return nil
	}
	if len(next.Late) > 0 || !w.order.StartEarly(j) {
		if err := w.order.AwaitTurn(ctx, j); err != nil {
			return err
		}
	}
	write := w.writeAndCheck
	if s.serial {
		write = w.writeEach
	}
	if err := write(ctx, append(next.Early, next.Late...)); err != nil {
		return err
	}
	for _, statement := range next.statements {
		appendText := func(script []byte) []byte { return append(script, statement...) }
		if err := w.conn.Append(ctx, len(statement), appendText); err != nil {
			return err
		}
	}
	return w.conn.Flush(ctx)
}

// end commits in the job's turn, or rolls back if the planner has abandoned the job.
func (s *streamJob) end(ctx context.Context, w *worker, j *job) error {
	if err := w.order.AwaitTurn(ctx, j); err != nil {
		return err
	}
	if s.abandoned {
		return w.conn.Rollback(ctx)
	}
	return w.commit(ctx, j.after, j.tally, nil)
}
