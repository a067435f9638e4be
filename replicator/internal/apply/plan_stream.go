package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/queue"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// streamJob is the content of a job of one transaction, which is written step by step and never held whole.
type streamJob struct {
	// steps runs from the planner to the worker. The planner closes it after the last step.
	steps chan step
	// serial says that the job runs alone and in source order, so that any error is its own.
	serial bool
	// abandoned is set before steps is closed, if the transaction cannot be completed.
	abandoned bool
}

// step is some rows, then some statements, and then a part of the queue's budget to release.
type step struct {
	batch.Plan[*schema.Table]
	statements []string
	cost       int
}

// streamPlanner is the planner's side of a streamJob.
type streamPlanner struct {
	planner *planner
	job     *job
	stream  *streamJob
	// independent has the meaning that it has in batch.Item.
	independent bool
	// started says that a worker has the job. That is put off until the first step, because DDL runs on a session of its own.
	started bool
	closed  bool
	// prepared is set while the rows belong to an XA transaction that has yet to commit. See xa.go.
	prepared *checkpoint.Holder
	// copyProgress holds the statements that record what DDL has done to a copy. They commit with the checkpoint.
	copyProgress []string
}

// planStream passes a transaction to one worker, part by part. It returns when the last part is on its way,
// or for a serial job when that has been committed. With skip, the job only moves the checkpoint.
func (p *planner) planStream(ctx context.Context, first *binlog.Transaction, skip bool) error {
	s := &streamPlanner{planner: p}
	if err := s.openJob(ctx, first, skip || p.needsSerial(first)); err != nil {
		return err
	}
	if err := s.planParts(ctx, first, skip); err != nil {
		s.abandonJob()
		return err
	}
	return s.closeJob(ctx)
}

// needsSerial is false only for a large transaction of plain rows, which may run beside other jobs.
func (p *planner) needsSerial(first *binlog.Transaction) bool {
	return first.Whole() || first.XID != "" || slices.ContainsFunc(first.Changes, isQuery) ||
		p.inSafeMode() || first.ID() == p.redo.get()
}

// openJob adds a new job to the commit order.
func (s *streamPlanner) openJob(ctx context.Context, first *binlog.Transaction, serial bool) error {
	p := s.planner
	// This is so many steps that only the queue's budget holds the planner back.
	capacity := 4 * queue.Budget / binlog.PartSize
	if serial {
		capacity = 1
		if err := p.order.AwaitEmpty(ctx); err != nil {
			return err
		}
	}
	openJobs, uncommitted := p.uncommitted()
	p.batches.Begin(openJobs)
	stream := &streamJob{steps: make(chan step, capacity), serial: serial}
	*s = streamPlanner{
		planner:     p,
		job:         &job{content: stream, first: first, transactions: 1},
		stream:      stream,
		independent: first.Slack >= int64(uncommitted),
	}
	p.order.Add(s.job)
	return nil
}

// closeJob has the worker commit, with the checkpoint at the tracker's position.
func (s *streamPlanner) closeJob(ctx context.Context) error {
	s.job.after = s.planner.tracker.Position()
	s.endSteps()
	if s.stream.serial {
		return s.planner.order.AwaitEmpty(ctx)
	}
	return nil
}

// abandonJob has the worker roll back, unless the job has been closed already.
func (s *streamPlanner) abandonJob() {
	if !s.closed {
		s.stream.abandoned = true
		s.endSteps()
	}
}

func (s *streamPlanner) endSteps() {
	s.closed = true
	close(s.stream.steps)
	s.startWorker()
}

func (s *streamPlanner) startWorker() {
	if !s.started {
		s.started = true
		s.planner.jobs <- s.job
	}
}

func (s *streamPlanner) send(ctx context.Context, next step) error {
	s.startWorker()
	select {
	case s.stream.steps <- next:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *streamPlanner) sendStatements(ctx context.Context, statements ...string) error {
	return s.send(ctx, step{statements: statements})
}

// planParts takes the parts of a transaction from the queue, up to its last.
func (s *streamPlanner) planParts(ctx context.Context, part *binlog.Transaction, skip bool) error {
	planPart := s.planPart
	if skip {
		planPart = s.skipPart
	}
	for {
		if err := planPart(ctx, part); err != nil {
			return err
		}
		if err := s.send(ctx, step{cost: s.planner.queue.Take(1)}); err != nil {
			return err
		}
		if part.Outcome != binlog.Continues {
			return s.finish(ctx, part, skip)
		}
		waiting, err := s.planner.awaitTransactions(ctx, ctx)
		if err != nil {
			return err
		}
		part = waiting[0]
	}
}

// planPart passes on one part of the transaction that is being read.
func (s *streamPlanner) planPart(ctx context.Context, part *binlog.Transaction) error {
	if beginsXA(part) {
		if err := s.beginPrepared(ctx, part.XID); err != nil {
			return err
		}
	}
	return s.planChanges(ctx, part)
}

// planChanges passes on the changes of one part. Rows events that follow each other travel together.
func (s *streamPlanner) planChanges(ctx context.Context, part *binlog.Transaction) error {
	from := 0
	for i := range part.Changes {
		if part.Changes[i].Op.IsRows() {
			continue
		}
		if err := s.planRows(ctx, part.Changes[from:i]); err != nil {
			return err
		}
		if err := s.planNonRows(ctx, part, i); err != nil {
			return err
		}
		from = i + 1
	}
	return s.planRows(ctx, part.Changes[from:])
}

func (s *streamPlanner) planRows(ctx context.Context, changes []binlog.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if s.prepared != nil {
		return s.storePrepared(ctx, changes)
	}
	p := s.planner
	if err := p.router.learn(ctx, p.router.addUnknown(nil, changes), p.tracker); err != nil {
		return err
	}
	start := time.Now()
	items, stop := p.router.appendItems(nil, changes, s.independent, &s.job.tally)
	if stop != nil {
		return stop
	}
	items, err := s.admit(ctx, copyplan.Passage{Changes: changes, Items: items})
	if err != nil {
		return err
	}
	var plan batch.Plan[*schema.Table]
	if s.stream.serial {
		plan.Late = batch.InOrder(items)
	} else {
		plan = p.batches.Part(items)
	}
	s.job.tally.Compacted += plan.Compacted
	p.meter.Transform.Since(start)
	return s.send(ctx, step{Plan: plan})
}

// planNonRows handles the i-th change of a part, which holds no rows.
func (s *streamPlanner) planNonRows(ctx context.Context, part *binlog.Transaction, i int) error {
	c := &part.Changes[i]
	switch {
	case c.Op == binlog.Query:
		return s.runDDL(ctx, part, i)
	case c.Op == binlog.Unsupported:
		return s.refuseUnsupported(c)
	case s.prepared != nil:
		return s.storePrepared(ctx, part.Changes[i:i+1])
	case c.Op == binlog.RollbackTo:
		return s.undo(ctx, "ROLLBACK TO SAVEPOINT "+savepointName(c))
	default:
		return s.sendStatements(ctx, "SAVEPOINT "+savepointName(c))
	}
}

// savepointName returns a digest of the logged name, because how the binlog quotes a name depends on the source's session.
func savepointName(c *binlog.Change) string {
	name := strings.ToLower(strings.Trim(c.Statement.Text, "`\""))
	return fmt.Sprintf("s%x", xxhash.Sum64String(name))
}

// refuseUnsupported returns a Stop for an event that cannot be applied, unless the rules leave out its table.
func (s *streamPlanner) refuseUnsupported(c *binlog.Change) error {
	stop := fault.Stopf(fixByHand, "it holds %s", c.Statement.Text)
	switch {
	case c.Table == nil:
		return stop
	case s.countIfLeftOut(c):
		return nil
	}
	return stop.On(c.Table)
}

// countIfLeftOut reports whether the rules leave out a change's table, and counts the change if so.
func (s *streamPlanner) countIfLeftOut(c *binlog.Change) bool {
	reason := s.planner.catalog.Rules.Map(ddl.Name{Schema: c.Table.Schema, Table: c.Table.Name}).LeftOut
	if reason != "" {
		s.job.tally.Skip(reason, max(c.Count, 1))
	}
	return reason != ""
}

// skipPart passes over one part of a transaction that the operator has asked to skip.
func (s *streamPlanner) skipPart(ctx context.Context, part *binlog.Transaction) error {
	s.job.tally.Skip(meter.Operator, max(part.Rows, 1))
	return s.skipDDL(ctx, part)
}

// finish acts on the outcome in a transaction's last part, and moves the tracker past it.
func (s *streamPlanner) finish(ctx context.Context, last *binlog.Transaction, skip bool) error {
	if err := s.finishXA(ctx, last, skip); err != nil {
		return err
	}
	if last.Outcome == binlog.RolledBack {
		s.job.tally = meter.Tally{}
		if err := s.undo(ctx, "ROLLBACK", "BEGIN"); err != nil {
			return err
		}
	}
	if s.stream.serial {
		if err := s.saveInventory(ctx); err != nil {
			return err
		}
	}
	s.job.tally.Transactions = 1
	s.planner.tracker.Pass(last)
	return nil
}
