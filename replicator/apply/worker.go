package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/batch"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/meter"
	"github.com/truelag/truelag/replicator/target"
	"github.com/truelag/truelag/replicator/writer"
)

// worker owns one connection, and takes one job at a time.
type worker struct {
	*Applier
	number   int
	conn     *target.Conn
	session  writer.Session
	inTarget time.Duration // since its last commit
}

func (w *worker) connect(ctx context.Context) (err error) {
	if w.conn, err = w.Target.Connect(ctx); err != nil {
		return err
	}
	if err := w.Store.Enlist(ctx, w.conn, w.number); err != nil {
		return err
	}
	w.session, err = w.Writer.Attach(ctx, w.conn)
	w.conn.OnTrip = func(d time.Duration) {
		w.inTarget += d
		w.Meter.Statement.Observe(d)
	}
	return err
}

func (w *worker) work(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case j := <-w.jobs:
			start, write := time.Now(), w.writeBatch
			if j.stream != nil {
				write = w.writeStream
			}
			w.State.mu.Lock()
			j.conn, j.inDDL = w.conn, false
			w.State.mu.Unlock()
			if err := write(ctx, j); err != nil {
				return err
			}
			w.Meter.Transaction.Since(start)
			w.leave(j)
		}
	}
}

func (w *worker) commit(ctx context.Context, after checkpoint.Place, tally meter.Tally, write func() error) error {
	if err := w.Store.Commit(ctx, w.conn, after, write); err != nil {
		return err
	}
	w.Meter.Committed(w.number, tally, w.inTarget)
	w.inTarget = 0
	w.State.SetApplied(after)
	return nil
}

// writeNow sends runs and waits for the result.
func (w *worker) writeNow(ctx context.Context, runs []batch.Run) error {
	if err := w.session.Write(ctx, runs); err != nil {
		return err
	}
	return w.conn.Flush(ctx)
}

// canRedo reports whether the connection has survived an error, so that the work can be rolled back and tried in another way.
func canRedo(err error) bool { return fault.IsRefusal(err) || fault.IsConflict(err) }

var errYielded = errors.New("an earlier batch needed its locks")

// awaitTurn returns errYielded if the job must first undo its early writes.
func awaitTurn(ctx context.Context, j *job) error {
	select {
	case <-j.turn:
		return nil
	case <-j.yield:
		return errYielded
	case <-ctx.Done():
		return ctx.Err()
	}
}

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

// writeEach sends one run at a time, so that a refusal can name its table.
func (w *worker) writeEach(ctx context.Context, runs []batch.Run) error {
	for i := range runs {
		if err := w.writeNow(ctx, runs[i:i+1]); fault.IsRefusal(err) {
			return w.explain(err, &runs[i]).On(runs[i].Table.Name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) explain(err error, run *batch.Run) *fault.Stop {
	if stop := fault.AsStop(err); stop != nil {
		return stop
	}
	fix := "repair the target's table or its row, then resume; or skip this transaction. `pipeline verify` finds what differs"
	if server.Errno(err) == fault.DuplicateKey && len(w.Catalog.Rules.Routes) > 0 {
		fix = "if the routes merge shards into this table, their keys collide and must be made distinct; otherwise " + fix
	}
	if fault.IsDenial(err) {
		fix = fmt.Sprintf("run GRANT ALL ON %s.* TO %s on the target, then resume", server.Quote(run.Table.Schema), w.Target.Account)
	}
	return fault.Stopf(fix, "the target refused the %s: %w", run.Op, err)
}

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
