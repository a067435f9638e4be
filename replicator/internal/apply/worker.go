package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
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

func (w *worker) commit(ctx context.Context, after checkpoint.ResumePosition, tally meter.Tally, write func() error) error {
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
	if server.Errno(err) == errno.DuplicateKey && w.Catalog.Rules.RoutesTo(run.Table.Name) {
		fix = "if the routes merge shards into this table, their keys collide and must be made distinct; otherwise " + fix
	}
	if fault.IsDenial(err) {
		fix = fmt.Sprintf("run GRANT ALL ON %s.* TO %s on the target, then resume", quote.Name(run.Table.Schema), w.Target.Account)
	}
	return fault.Stopf(fix, "the target refused the %s: %w", run.Op, err)
}
