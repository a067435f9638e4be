package apply

import (
	"cmp"
	"context"
	"errors"

	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

// ErrRedo says that a large transaction met an error beside other batches. The next run reads it again, and applies it alone.
var ErrRedo = errors.New("a large transaction has to be applied again, alone")

func (w *worker) writeStream(ctx context.Context, j *job) error {
	err := w.followSteps(ctx, j)
	switch {
	case j.stream.careful:
		return fault.Blame(err, j.first.ID())
	case canRedo(err) || errors.Is(err, errYielded):
		// Its parts are gone. Free its locks and let the earlier batches commit, then start again from it.
		if err := w.conn.Rollback(ctx); err != nil {
			return err
		}
		w.letGo(j)
		w.conflict(meter.EarlyWrite)
		w.State.locked(func() { w.State.suspect = j.first.ID() })
		return cmp.Or(await(ctx, j.turn), ErrRedo)
	}
	return err
}

func (w *worker) followSteps(ctx context.Context, j *job) error {
	w.conn.Queue("BEGIN")
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-j.yield:
			return errYielded
		case next, more := <-j.stream.steps:
			if more {
				if err := w.step(ctx, j, next); err != nil {
					return err
				}
				continue
			}
		}
		if err := awaitTurn(ctx, j); err != nil {
			return err
		}
		if j.stream.abandoned {
			return w.conn.Rollback(ctx)
		}
		return w.commit(ctx, j.after, j.tally, nil)
	}
}

func (w *worker) step(ctx context.Context, j *job, next step) error {
	defer w.Queue.Release(next.cost)
	if len(next.Early)+len(next.Late)+len(next.statements) == 0 {
		return nil
	}
	if !isClosed(j.turn) && (len(next.Late) > 0 || !w.goEarly(j)) {
		if err := awaitTurn(ctx, j); err != nil {
			return err
		}
	}
	write := w.session.Write
	if j.stream.careful {
		write = w.writeEach
	}
	if err := write(ctx, append(next.Early, next.Late...)); err != nil {
		return err
	}
	for _, statement := range next.statements {
		if err := w.conn.Append(ctx, len(statement), func(b []byte) []byte { return append(b, statement...) }); err != nil {
			return err
		}
	}
	return w.conn.Flush(ctx)
}
