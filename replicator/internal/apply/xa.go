package apply

import (
	"context"
	"errors"
	"io"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// The binlog has an XA transaction's rows at XA PREPARE, and its outcome in a later transaction. The target must not show
// the rows before XA COMMIT, and the checkpoint must move on meanwhile. So the rows are stored in truelag.prepared,
// with the checkpoint, and are applied from there when the commit arrives.

// PreparedFinder passes use the parts of a prepared XA transaction, from the source's binlog before its commit.
// It is for a pipeline whose start was taken at a moment of truelag's choosing, at which some may have been prepared.
type PreparedFinder func(ctx context.Context, commit *binlog.Transaction, use func(*binlog.Transaction) error) error

// beginsXA reports whether a part is the first of an XA transaction that may end in XA PREPARE.
func beginsXA(part *binlog.Transaction) bool {
	return part.Part == 0 && part.XID != "" && (part.Outcome == binlog.Continues || part.Outcome == binlog.XAPrepared)
}

// beginPrepared has the changes that follow stored instead of applied.
func (s *streamPlanner) beginPrepared(ctx context.Context, xid string) error {
	holder, statements := s.planner.store.Hold(xid)
	s.prepared = holder
	return s.sendStatements(ctx, statements...)
}

// storePrepared stores changes, but for the rows of tables that must not reach the target.
func (s *streamPlanner) storePrepared(ctx context.Context, changes []binlog.Change) error {
	var kept []*binlog.Change
	for i := range changes {
		c := &changes[i]
		if c.Table == nil || !s.countIfLeftOut(c) {
			kept = append(kept, c)
		}
	}
	return s.sendStatements(ctx, s.prepared.Add(kept)...)
}

// finishXA acts on the outcome of an XA transaction. It does nothing for any other transaction.
func (s *streamPlanner) finishXA(ctx context.Context, last *binlog.Transaction, skip bool) error {
	if s.prepared != nil {
		if err := s.sendStatements(ctx, s.prepared.End()...); err != nil {
			return err
		}
	}
	switch {
	case last.Outcome == binlog.XARolledBack, last.Outcome == binlog.XACommitted && skip:
		return s.sendStatements(ctx, s.planner.store.Release(last.XID))
	case last.Outcome == binlog.XACommitted:
		return s.applyPrepared(ctx, last.XID)
	case last.Outcome == binlog.Committed && s.prepared != nil:
		return s.commitOnePhase(ctx, last.XID)
	}
	return nil
}

// commitOnePhase is for a large XA transaction that was never prepared, which only its last part shows.
// Its rows have been stored by then. One job commits them without moving the checkpoint, and a second applies them.
func (s *streamPlanner) commitOnePhase(ctx context.Context, xid string) error {
	if err := s.closeJob(ctx); err != nil {
		return err
	}
	const serial = true
	if err := s.openJob(ctx, s.job.first, serial); err != nil {
		return err
	}
	return s.applyPrepared(ctx, xid)
}

// applyPrepared applies a stored transaction, and deletes it from truelag.prepared.
func (s *streamPlanner) applyPrepared(ctx context.Context, xid string) error {
	stored, err := s.planner.store.Held(ctx, xid)
	if errors.Is(err, checkpoint.ErrNotHeld) && s.planner.prepared != nil {
		return s.planner.prepared(ctx, s.job.first, func(part *binlog.Transaction) error { return s.planChanges(ctx, part) })
	}
	for err == nil {
		var part *binlog.Transaction
		part, err = stored.Next()
		if err == nil {
			err = s.planChanges(ctx, part)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return s.sendStatements(ctx, s.planner.store.Release(xid))
}
