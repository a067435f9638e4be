package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/target"
)

// stream is a job of one transaction that is written step by step and never held whole:
// one that is large, or has DDL, an XA outcome or a rollback in it.
type stream struct {
	steps chan step
	// careful says that it runs alone and in source order, so any error is its own.
	careful bool
	// abandoned is set before steps is closed, if the transaction cannot be completed.
	abandoned bool
}

// step is some rows, then some statements, and the cost to release after them.
type step struct {
	batch.Plan
	statements []string
	cost       int
}

// streamer is the planner's side of a stream.
type streamer struct {
	*Applier
	job     *job
	free    bool // by the source's clock
	started bool // a worker has the job
	closed  bool
	holder  *checkpoint.Holder
}

// dispatchStream passes a transaction to one worker, part by part. It returns when the last part is on its way.
func (a *Applier) dispatchStream(ctx context.Context, first *binlog.Transaction, skip bool) error {
	a.State.mu.Lock()
	careful := skip || first.Whole() || first.XID != "" || a.SafeMode || first.ID() == a.State.suspect || slices.ContainsFunc(first.Changes, isQuery)
	a.State.mu.Unlock()
	s, err := a.newStreamer(ctx, first, careful)
	for t := first; err == nil; {
		if skip {
			err = s.skipPart(ctx, t)
		} else {
			err = s.part(ctx, t)
		}
		if err != nil {
			break
		}
		if err = s.send(ctx, step{cost: a.Queue.Take(1)}); err != nil {
			break
		}
		if t.Outcome != binlog.Continues {
			err = s.finish(ctx, t, skip)
			break
		}
		var waiting []*binlog.Transaction
		if waiting, err = a.next(ctx, ctx); err == nil {
			t = waiting[0]
		}
	}
	return s.close(ctx, err)
}

func isQuery(c binlog.Change) bool { return c.Op == binlog.Query }

func (a *Applier) newStreamer(ctx context.Context, first *binlog.Transaction, careful bool) (s *streamer, err error) {
	room := 4 * queue.Budget / binlog.PartSize // enough that only the queue's budget holds the planner back
	if careful {
		room, err = 1, a.State.AwaitCommits(ctx)
	}
	open, uncommitted := a.backlog()
	a.planner.Begin(open)
	j := &job{first: first, count: 1, stream: &stream{steps: make(chan step, room), careful: careful}}
	a.join(j)
	return &streamer{Applier: a, job: j, free: first.Slack >= int64(uncommitted)}, err
}

func (s *streamer) start() {
	if !s.started {
		s.started = true
		s.jobs <- s.job
	}
}

func (s *streamer) send(ctx context.Context, next step) error {
	s.start()
	select {
	case s.job.stream.steps <- next:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close ends the job, with a commit unless there is an error, which it returns.
func (s *streamer) close(ctx context.Context, err error) error {
	if s.closed {
		return err
	}
	s.closed, s.job.after, s.job.stream.abandoned = true, s.tracker.Place(), err != nil
	close(s.job.stream.steps)
	s.start()
	if err == nil && s.job.stream.careful {
		return s.State.AwaitCommits(ctx)
	}
	return err
}

func (s *streamer) statements(ctx context.Context, statements ...string) error {
	return s.send(ctx, step{statements: statements})
}

// part passes on the changes of one part.
func (s *streamer) part(ctx context.Context, t *binlog.Transaction) error {
	if t.Part == 0 && t.XID != "" && (t.Outcome == binlog.Continues || t.Outcome == binlog.XAPrepared) {
		var statements []string
		s.holder, statements = s.Store.Hold(t.XID)
		if err := s.statements(ctx, statements...); err != nil {
			return err
		}
	}
	from := 0
	for i := range t.Changes {
		if t.Changes[i].Op.IsRows() {
			continue
		}
		if err := s.rows(ctx, t.Changes[from:i]); err != nil {
			return err
		}
		if err := s.other(ctx, t, i); err != nil {
			return err
		}
		from = i + 1
	}
	return s.rows(ctx, t.Changes[from:])
}

func (s *streamer) rows(ctx context.Context, changes []binlog.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if s.holder != nil {
		return s.hold(ctx, changes)
	}
	if err := s.learnUnknown(ctx, s.noteUnknown(nil, changes)); err != nil {
		return err
	}
	start := time.Now()
	items, stop := s.appendItems(nil, changes, s.free, &s.job.tally)
	if stop != nil {
		return stop
	}
	var plan batch.Plan
	if s.job.stream.careful {
		plan.Late = batch.InOrder(items)
	} else {
		plan = s.planner.Part(items)
	}
	s.job.tally.Compacted += plan.Compacted
	s.Meter.Transform.Since(start)
	return s.send(ctx, step{Plan: plan})
}

// hold stores a prepared transaction's changes, but for the rows of tables that must not reach the target.
func (s *streamer) hold(ctx context.Context, changes []binlog.Change) error {
	var kept []*binlog.Change
	for i := range changes {
		if c := &changes[i]; c.Table == nil || !s.leftOut(c) {
			kept = append(kept, c)
		}
	}
	return s.statements(ctx, s.holder.Add(kept)...)
}

// leftOut reports whether the rules leave out a change's table, and counts it if so.
func (s *streamer) leftOut(c *binlog.Change) bool {
	reason := s.Catalog.Rules.Map(ddl.Name{Schema: c.Table.Schema, Table: c.Table.Name}).LeftOut
	if reason != "" {
		s.job.tally.Skip(reason, max(c.Count, 1))
	}
	return reason != ""
}

const byHand = "make its changes on the target by hand, then skip this transaction"

// other handles the i-th change, which holds no rows.
func (s *streamer) other(ctx context.Context, t *binlog.Transaction, i int) error {
	switch c := &t.Changes[i]; {
	case c.Op == binlog.Query:
		return s.query(ctx, t, i)
	case c.Op == binlog.Unsupported:
		stop := fault.Stopf(byHand, "it holds %s", c.Statement.Text)
		if c.Table == nil {
			return stop
		} else if !s.leftOut(c) {
			return stop.On(c.Table)
		}
		return nil
	case s.holder != nil:
		return s.hold(ctx, t.Changes[i:i+1])
	default:
		// How the log quotes a name depends on the source's session, so the target gets a digest of it.
		name := fmt.Sprintf("s%x", xxhash.Sum64String(strings.ToLower(strings.Trim(c.Statement.Text, "`\""))))
		return s.statements(ctx, map[binlog.Op]string{binlog.Savepoint: "SAVEPOINT ", binlog.RollbackTo: "ROLLBACK TO SAVEPOINT "}[c.Op]+name)
	}
}

func (s *streamer) query(ctx context.Context, t *binlog.Transaction, i int) error {
	outcome, err := s.DDL.Apply(ctx, s.statementJob(t, i))
	switch {
	case err != nil:
		return err
	case outcome.LeftOut != "":
		s.job.tally.Skip(outcome.LeftOut, 1)
	case outcome.Ran != nil:
		s.Catalog.Forget(outcome.Ran)
	default:
		s.Catalog.ForgetAll()
	}
	return nil
}

// statementJob describes the i-th change, which is a statement.
func (s *streamer) statementJob(t *binlog.Transaction, i int) ddlexec.Job {
	past := checkpoint.NewTracker(s.tracker.Place())
	past.Pass(t)
	job := ddlexec.Job{
		Logged: t.Changes[i].Statement, Transaction: t.ID(), ServerID: t.ServerID, Start: t.Start,
		Before: s.tracker.Place(), Past: past.Place(), AfterRows: s.started,
		Started: func(conn *target.Conn) {
			s.State.locked(func() { s.job.conn, s.job.inDDL = conn, true })
		},
	}
	if t.Outcome == binlog.Committed && i == len(t.Changes)-1 {
		job.After = new(past.Place())
	}
	return job
}

// skipPart passes over one part of a transaction, at the operator's word.
func (s *streamer) skipPart(ctx context.Context, t *binlog.Transaction) error {
	s.job.tally.Skip(meter.Operator, max(t.Rows, 1))
	for i := range t.Changes {
		if !isQuery(t.Changes[i]) {
			continue
		}
		if err := s.DDL.Pass(ctx, s.statementJob(t, i)); err != nil {
			return err
		}
	}
	return nil
}

// saveInventory has the changes to the inventory committed with the checkpoint.
func (s *streamer) saveInventory(ctx context.Context) error {
	statements, err := s.DDL.Inventory().Save(ctx)
	if err != nil || len(statements) == 0 {
		return err
	}
	return s.statements(ctx, statements...)
}

// finish acts on the outcome in a transaction's last part, and moves past it.
func (s *streamer) finish(ctx context.Context, last *binlog.Transaction, skip bool) (err error) {
	if s.holder != nil {
		err = s.statements(ctx, s.holder.End()...)
	}
	switch {
	case err != nil:
	case last.Outcome == binlog.RolledBack:
		s.job.tally, err = meter.Tally{}, s.statements(ctx, "ROLLBACK", "BEGIN")
	case last.Outcome == binlog.XARolledBack, last.Outcome == binlog.XACommitted && skip:
		err = s.statements(ctx, s.Store.Release(last.XID))
	case last.Outcome == binlog.XACommitted:
		err = s.replay(ctx, last.XID)
	case last.Outcome == binlog.Committed && s.holder != nil:
		// Only its end shows that a large XA transaction commits in one phase. Store it without moving, then apply it.
		if err = s.close(ctx, nil); err == nil {
			var next *streamer
			next, err = s.newStreamer(ctx, s.job.first, true)
			*s = *next
		}
		if err == nil {
			err = s.replay(ctx, last.XID)
		}
	}
	if err == nil && s.job.stream.careful {
		err = s.saveInventory(ctx)
	}
	if err == nil {
		s.job.tally.Transactions = 1
		s.tracker.Pass(last)
	}
	return err
}

// replay applies a held transaction and releases it.
func (s *streamer) replay(ctx context.Context, xid string) error {
	held, err := s.Store.Held(ctx, xid)
	for err == nil {
		var t *binlog.Transaction
		if t, err = held.Next(); err == nil {
			err = s.part(ctx, t)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return s.statements(ctx, s.Store.Release(xid))
}
