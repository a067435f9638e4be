package apply

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/target"
)

// DDL commits by itself, so it cannot share a worker's transaction. The planner runs it through package ddlexec,
// in a serial job, when all earlier jobs have committed. The job's worker then only moves the checkpoint.

func isQuery(c binlog.Change) bool { return c.Op == binlog.Query }

// runDDL applies the i-th change of a part, which is a statement, and has the catalog forget what that may have changed.
func (s *streamPlanner) runDDL(ctx context.Context, part *binlog.Transaction, i int) error {
	outcome, err := s.tellCopy(ctx, s.describeDDL(part, i), s.planner.ddl.Apply)
	switch {
	case err != nil:
		return err
	case outcome.LeftOut != "":
		s.job.tally.Skip(outcome.LeftOut, 1)
	case outcome.Ran != nil:
		s.planner.catalog.Forget(outcome.Ran)
	default:
		s.planner.catalog.ForgetAll()
	}
	return nil
}

// skipDDL tells the executor of the statements in a part that the operator has asked to skip.
func (s *streamPlanner) skipDDL(ctx context.Context, part *binlog.Transaction) error {
	for i := range part.Changes {
		if !isQuery(part.Changes[i]) {
			continue
		}
		if _, err := s.tellCopy(ctx, s.describeDDL(part, i), s.planner.ddl.NoteSkipped); err != nil {
			return err
		}
	}
	return nil
}

// describeDDL describes the i-th change of a part, which is a statement, to the executor.
func (s *streamPlanner) describeDDL(part *binlog.Transaction, i int) ddlexec.Job {
	before := s.planner.tracker.Position()
	past := checkpoint.NewTracker(before)
	past.Pass(part)
	statement := ddlexec.Job{
		Logged:           part.Changes[i].Statement,
		Transaction:      part.ID(),
		ServerID:         part.ServerID,
		Start:            part.Start,
		Before:           before,
		AfterTransaction: past.Position(),
		AfterRows:        s.started,
		Started: func(conn *target.Conn) {
			s.job.conn.Store(conn)
			s.job.runsDDL.Store(true)
		},
	}
	if part.Outcome == binlog.Committed && i == len(part.Changes)-1 {
		statement.ResumeAfter = new(past.Position())
	}
	return statement
}

// saveInventory has the changes to the inventory of tables, and to a copy, committed with the checkpoint.
func (s *streamPlanner) saveInventory(ctx context.Context) error {
	statements, err := s.planner.ddl.Inventory().Save(ctx)
	statements = append(statements, s.copyProgress...)
	if err != nil || len(statements) == 0 {
		return err
	}
	return s.sendStatements(ctx, statements...)
}
