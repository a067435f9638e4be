package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/commitorder"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

// write writes the early rows, waits for the job's turn, and commits with the late rows.
func (b *batchJob) write(ctx context.Context, w *worker, j *job) error {
	defer w.queue.Release(b.cost)
	wroteEarly, err := b.writeEarly(ctx, w, j)
	if err != nil {
		return err
	}
	if wroteEarly {
		err = b.commitWith(ctx, w, j, b.Late)
	} else {
		err = b.commitAll(ctx, w, j)
	}
	if canRedo(err) {
		return b.redoAlone(ctx, w, j, err)
	}
	return err
}

// writeEarly returns in the job's turn. It reports whether the early rows are written, in a transaction that is still open.
func (b *batchJob) writeEarly(ctx context.Context, w *worker, j *job) (bool, error) {
	if len(b.Early) == 0 || !w.order.StartEarly(j) {
		return false, w.order.AwaitTurn(ctx, j)
	}
	w.conn.Queue("BEGIN")
	err := w.writeAndFlush(ctx, b.Early)
	if err == nil {
		err = w.order.AwaitTurn(ctx, j)
	}
	switch {
	case err == nil:
		return true, nil
	case canRedo(err):
		w.noteConflict(meter.EarlyWrite)
	case !errors.Is(err, commitorder.ErrPreempted):
		return false, err
	}
	if err := w.rollBackEarly(ctx, j); err != nil {
		return false, err
	}
	return false, w.order.AwaitTurn(ctx, j)
}

// commitAll writes the whole plan in a new transaction, and commits.
func (b *batchJob) commitAll(ctx context.Context, w *worker, j *job) error {
	w.conn.Queue("BEGIN")
	return b.commitWith(ctx, w, j, slices.Concat(b.Early, b.Late))
}

// commitWith writes the runs that remain, and commits unless a table of the job has been altered.
func (b *batchJob) commitWith(ctx context.Context, w *worker, j *job, remaining []rowsRun) error {
	w.checkAtCommit(slices.Concat(b.Early, b.Late))
	return w.commit(ctx, j.after, j.tally, func() error { return w.session.Write(ctx, remaining) })
}

// redoAlone follows an error of the first job. The cause may be another job's locks, or the order that the plan gave the rows.
// So it tries again with no other job holding locks, and then in source order.
func (b *batchJob) redoAlone(ctx context.Context, w *worker, j *job, cause error) error {
	if err := errors.Join(w.conn.Rollback(ctx), w.order.AwaitExclusive(ctx, j)); err != nil {
		return err
	}
	if fault.IsConflict(cause) {
		w.noteConflict(meter.Conflict)
		err := b.commitAll(ctx, w, j)
		if !fault.IsRefusal(err) {
			return err
		}
		if err := w.conn.Rollback(ctx); err != nil {
			return err
		}
	}
	w.meter.Retried(meter.Reordered)
	for reason, n := range j.tally.Skipped {
		w.meter.Skipped(reason, n)
	}
	return b.bisect(ctx, w, 0, len(b.transactions))
}

// bisect commits transactions[from:to] in source order. If the target refuses them, it commits each half by itself,
// until it comes to the one transaction that is to blame.
func (b *batchJob) bisect(ctx context.Context, w *worker, from, to int) error {
	err := b.commitInSourceOrder(ctx, w, from, to)
	if !fault.IsRefusal(err) || to-from == 1 {
		return fault.Blame(err, b.transactions[from].ID())
	}
	if err := w.conn.Rollback(ctx); err != nil {
		return err
	}
	middle := (from + to) / 2
	if err := b.bisect(ctx, w, from, middle); err != nil {
		return err
	}
	return b.bisect(ctx, w, middle, to)
}

func (b *batchJob) commitInSourceOrder(ctx context.Context, w *worker, from, to int) error {
	tracker := checkpoint.NewTracker(w.store.Position())
	for _, t := range b.transactions[from:to] {
		tracker.Pass(t)
	}
	items := b.items[b.starts[from]:b.starts[to]]
	tally := meter.Tally{Transactions: to - from}
	for _, item := range items {
		tally.Rows[item.Op] += item.Count
	}
	write := w.writeAndCheck
	if to-from == 1 {
		write = w.writeEach
	}
	w.conn.Queue("BEGIN")
	return w.commit(ctx, tracker.Position(), tally, func() error { return write(ctx, batch.InOrder(items)) })
}
