package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

func (w *worker) writeBatch(ctx context.Context, j *job) error {
	b := j.batch
	defer w.Queue.Release(b.cost)
	wroteEarly, err := w.writeEarly(ctx, j)
	if err != nil {
		return err
	}
	if err = w.finish(ctx, j, wroteEarly); !canRedo(err) {
		return err
	}
	// An error is real only when the oldest batch gets it alone, and in source order.
	if err := errors.Join(w.conn.Rollback(ctx), w.alone(ctx, j)); err != nil {
		return err
	}
	if fault.IsConflict(err) {
		w.conflict(meter.Conflict)
		if err = w.finish(ctx, j, false); !fault.IsRefusal(err) {
			return err
		}
		if err := w.conn.Rollback(ctx); err != nil {
			return err
		}
	}
	w.Meter.Retried(meter.Reordered)
	for reason, n := range j.tally.Skipped {
		w.Meter.Skipped(reason, n)
	}
	return w.narrow(ctx, b, 0, len(b.transactions))
}

// writeEarly returns in the job's turn, and reports whether its early rows are written.
func (w *worker) writeEarly(ctx context.Context, j *job) (bool, error) {
	if len(j.batch.Early) > 0 && w.goEarly(j) {
		w.conn.Queue("BEGIN")
		err := w.writeNow(ctx, j.batch.Early)
		if err == nil {
			err = awaitTurn(ctx, j)
		} else if canRedo(err) {
			w.conflict(meter.EarlyWrite)
			err = errYielded
		}
		if !errors.Is(err, errYielded) {
			return true, err
		}
		if err := w.conn.Rollback(ctx); err != nil {
			return false, err
		}
		w.letGo(j)
	}
	return false, await(ctx, j.turn)
}

func (w *worker) finish(ctx context.Context, j *job, wroteEarly bool) error {
	runs := j.batch.Late
	if !wroteEarly {
		w.conn.Queue("BEGIN")
		runs = append(slices.Clip(j.batch.Early), runs...)
	}
	return w.commit(ctx, j.after, j.tally, func() error { return w.session.Write(ctx, runs) })
}

// narrow commits some of a batch's transactions in source order, halving until it finds one that cannot be.
func (w *worker) narrow(ctx context.Context, b *wholeBatch, from, to int) error {
	items, tracker := b.items[b.starts[from]:b.starts[to]], checkpoint.NewTracker(w.Store.Place())
	tally := meter.Tally{Transactions: to - from}
	for _, t := range b.transactions[from:to] {
		tracker.Pass(t)
	}
	for _, item := range items {
		tally.Rows[item.Op] += item.Count
	}
	write := w.session.Write
	if to-from == 1 {
		write = w.writeEach
	}
	w.conn.Queue("BEGIN")
	err := w.commit(ctx, tracker.Place(), tally, func() error { return write(ctx, batch.InOrder(items)) })
	if !fault.IsRefusal(err) || to-from == 1 {
		return fault.Blame(err, b.transactions[from].ID())
	}
	if err := w.conn.Rollback(ctx); err != nil {
		return err
	}
	half := (from + to) / 2
	if err := w.narrow(ctx, b, from, half); err != nil {
		return err
	}
	return w.narrow(ctx, b, half, to)
}
