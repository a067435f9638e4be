package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// worker owns one connection to the target, and takes one job at a time.
type worker struct {
	number  int
	conn    *target.Conn
	session writer.Session
	// timeInTarget is the time that its round trips have taken since its last commit.
	timeInTarget time.Duration

	order       *commitOrder
	concurrency *concurrencyLimit
	applied     *watched[reading.Maybe[checkpoint.ResumePosition]]
	redo        *watched[string]
	queue       *queue.Queue
	// store may be used only while the worker's job is first.
	store  *checkpoint.Store
	tables tableChecker
	rules  rules.Rules
	meter  *meter.Meter
}

func (w *worker) connect(ctx context.Context, to *target.Server, rowWriter writer.Writer) (err error) {
	w.conn, err = to.Connect(ctx)
	if err != nil {
		return err
	}
	if err := w.store.RegisterSession(ctx, w.conn, w.number); err != nil {
		return err
	}
	w.session, err = rowWriter.Attach(ctx, w.conn)
	w.conn.OnTrip = w.noteRoundTrip
	return err
}

func (w *worker) noteRoundTrip(d time.Duration) {
	w.timeInTarget += d
	w.meter.Statement.Observe(d)
}

// run writes jobs until ctx ends or one of them fails.
func (w *worker) run(ctx context.Context, jobs <-chan *job) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case j := <-jobs:
			start := time.Now()
			j.conn.Store(w.conn)
			j.runsDDL.Store(false)
			if err := j.content.write(ctx, w, j); err != nil {
				return err
			}
			w.meter.Transaction.Since(start)
			w.concurrency.noteCommit()
			w.order.Finish()
		}
	}
}

// commit moves the checkpoint in the open transaction, calls write if it is not nil, and commits. The job must be first.
func (w *worker) commit(ctx context.Context, after checkpoint.ResumePosition, tally meter.Tally, write func() error) error {
	if err := w.store.Commit(ctx, w.conn, after, write); err != nil {
		return err
	}
	w.meter.Committed(w.number, tally, w.timeInTarget)
	w.timeInTarget = 0
	w.applied.set(reading.Some(after))
	return nil
}

// rollBackEarly undoes a job's early writes, and lets the first job know that their locks are free.
func (w *worker) rollBackEarly(ctx context.Context, j *job) error {
	if err := w.conn.Rollback(ctx); err != nil {
		return err
	}
	w.order.RolledBack(j)
	return nil
}

// noteConflict counts work that has to be done again because jobs met, and lowers the number of open jobs.
func (w *worker) noteConflict(reason meter.Retry) {
	w.meter.Retried(reason)
	w.concurrency.noteConflict()
}

// canRedo reports whether the connection has survived an error, so that the work can be rolled back and tried in another way.
func canRedo(err error) bool { return fault.IsRefusal(err) || fault.IsConflict(err) }

// writeAndFlush sends runs, and waits for the result. Their tables must still be checked before the commit; see recheck.go.
func (w *worker) writeAndFlush(ctx context.Context, runs []rowsRun) error {
	if err := w.session.Write(ctx, runs); err != nil {
		return err
	}
	return w.conn.Flush(ctx)
}

// writeEach sends one run at a time, so that a refusal can name its table.
func (w *worker) writeEach(ctx context.Context, runs []rowsRun) error {
	for i := range runs {
		err := w.writeAndCheck(ctx, runs[i:i+1])
		if fault.IsRefusal(err) {
			return w.explainRefusal(err, &runs[i]).On(runs[i].Table.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// explainRefusal returns the Stop for a run that the target has refused.
func (w *worker) explainRefusal(err error, run *rowsRun) *fault.Stop {
	if stop := fault.AsStop(err); stop != nil {
		return stop
	}
	fix := "repair the target's table or its row, then resume; or skip this transaction. `pipeline verify` finds what differs"
	if server.Errno(err) == errno.DuplicateKey && w.rules.RoutesTo(run.Table.Name) {
		fix = "if the routes merge shards into this table, their keys collide and must be made distinct; otherwise " + fix
	}
	if fault.IsDenial(err) {
		fix = fmt.Sprintf("run GRANT ALL ON %s.* TO %s on the target, then resume", quote.Name(run.Table.Schema), w.conn.Server.Account)
	}
	return fault.Stopf(fix, "the target refused the %s: %w", run.Op, err)
}
