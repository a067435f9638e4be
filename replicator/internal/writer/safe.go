package writer

import (
	"cmp"
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// SafeMode is what a Safe writer has to know of its pipeline.
type SafeMode struct {
	// InOverlap reports whether the target may already have the rows that come next.
	InOverlap func() bool
	// CountMissing is called for each row that is not there to update or delete.
	CountMissing func()
}

// Safe wraps a writer for a target that may already have some of the changes, or later ones. Each row that
// cannot be written as logged is forced to its after-image, so the target is exact once the overlap is past.
// It stops on a change for which that does not hold. Past the overlap it forces nothing. It needs its runs in source order,
// and those of one Write must all be on the same side of the overlap's end.
func Safe(w Writer, mode SafeMode) Writer { return safeWriter{w, mode} }

type safeWriter struct {
	Writer
	mode SafeMode
}

const (
	// FixSafe is the way out for a table that safe mode cannot write.
	FixSafe = "start from an exact position instead, or exclude the table"
	// fixOverlap is the way out for a change that safe mode cannot repeat.
	fixOverlap = "if the target's data is from before this transaction, turn safe_mode off; if not, load the target again and start from an exact position"
)

// NoKey is why safe mode refuses a table without a key.
const NoKey = "it has no key, so safe mode cannot tell whether the target already has a row"

func (w safeWriter) Accept(t *schema.Table) error {
	if t.KeyColumns == nil {
		return fault.Stopf(FixSafe, NoKey)
	}
	return w.Writer.Accept(t)
}

func (w safeWriter) Attach(ctx context.Context, conn *target.Conn) (Session, error) {
	inner, err := w.Writer.Attach(ctx, conn)
	if err != nil {
		return nil, err
	}
	plain, err := sqlWriter{}.Attach(ctx, conn)
	if err != nil {
		return nil, err
	}
	return &safeSession{SafeMode: w.mode, conn: conn, inner: inner, sql: plain.(*sqlSession)}, nil
}

type safeSession struct {
	SafeMode
	conn  *target.Conn
	inner Session
	sql   *sqlSession
	// referenced holds what referencedColumns has read.
	referenced map[*schema.Table]referenced
}

// overlapErrors are those that a target which is ahead can cause. Each undoes only its own statement.
var overlapErrors = map[uint16]bool{
	errno.MissingRow: true, errno.DuplicateKey: true, errno.HasChildren: true, errno.NoParent: true,
	errno.CascadeDuplicate: true, errno.CascadeDuplicateOther: true,
}

func isOverlap(err error) bool { return overlapErrors[server.Errno(err)] }

// Write tries all the rows together first, because the overlap is often shorter than the pipeline can know.
func (s *safeSession) Write(ctx context.Context, runs []Run) error {
	cascades := false
	for i := range runs {
		if runs[i].PartialJSON {
			return fault.Stopf(FixSafe, "safe mode cannot repeat a partial JSON update").On(runs[i].Table.Name)
		}
		cascades = cascades || deleteCascades(&runs[i])
	}
	if !s.InOverlap() {
		return s.inner.Write(ctx, runs)
	}
	if cascades {
		return s.repeat(ctx, runs)
	}
	if err := s.checkRepeatable(ctx, runs); err != nil {
		return err
	}
	refused, err := withSavepoint(ctx, s.conn, "safe_mode", func() error { return s.inner.Write(ctx, runs) })
	if err != nil || !isOverlap(refused) {
		return cmp.Or(err, refused)
	}
	return s.repeat(ctx, runs)
}

// repeat writes rows one by one, over a target that may be ahead of them.
func (s *safeSession) repeat(ctx context.Context, runs []Run) error {
	// What is queued goes first, because a conflict drops the statements that travel with it.
	if err := s.conn.Flush(ctx); err != nil {
		return err
	}
	if err := s.checkRepeatable(ctx, runs); err != nil {
		return err
	}
	for _, run := range runs {
		write := s.repeatRow
		if deleteCascades(&run) {
			write = s.deleteParent
		}
		for _, row := range run.Rows {
			if err := write(ctx, run, row); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeRow writes one row of a run as the given operation.
func (s *safeSession) writeRow(ctx context.Context, run Run, op binlog.Op, row binlog.Row) error {
	run.Op = op
	run.Rows = []binlog.Row{row}
	err := s.inner.Write(ctx, []Run{run})
	if isOverlap(err) {
		s.conn.Discard()
	}
	return err
}

// repeatRow writes one row as it was logged, and forces it to its after-image if the target refuses that.
func (s *safeSession) repeatRow(ctx context.Context, run Run, row binlog.Row) error {
	err := s.writeRow(ctx, run, run.Op, row)
	if !isOverlap(err) {
		return err
	}
	isMissing := server.Errno(err) == errno.MissingRow
	if run.Op == binlog.Update && run.After != binlog.AllColumns && (!isMissing || mayHaveBeenRemoved(run.Table)) {
		return needsWholeRows("settle a conflict").On(run.Table.Name)
	}
	if isMissing {
		s.CountMissing()
	}
	if isMissing && (run.Op == binlog.Delete || run.After != binlog.AllColumns) {
		return nil // The source deletes the row before the overlap ends.
	}
	// From here on no constraint may refuse, and no cascade may take rows that are not coming back.
	run.Flags |= binlog.NoForeignKeyChecks
	if !isMissing && run.Op == binlog.Update {
		err = s.writeRow(ctx, run, binlog.Update, row)
		if !isOverlap(err) {
			return err
		}
	}
	if !isMissing && run.Op != binlog.Insert {
		err := s.writeRow(ctx, run, binlog.Delete, binlog.Row{Before: row.Before})
		if err != nil && !isOverlap(err) {
			return err
		}
	}
	if run.Op == binlog.Delete {
		return nil
	}
	if run.HasOtherRows {
		return s.insertUnlessThere(ctx, run, row.After)
	}
	_, err = s.upsert(ctx, run, row.After)
	return err
}

// upsert gives a key its row, and reports whether it had none. The run's After are the image's columns, and its foreign key checks are off.
func (s *safeSession) upsert(ctx context.Context, run Run, image []byte) (wasMissing bool, err error) {
	run.Before = run.After
	run.Cause = binlog.ByUpdate
	if !run.Table.HasKey(run.After) {
		return false, needsWholeRows("find a row whose key is a default").On(run.Table.Name)
	}
	err = s.writeRow(ctx, run, binlog.Update, binlog.Row{Before: image, After: image})
	wasMissing = server.Errno(err) == errno.MissingRow
	if wasMissing {
		err = s.writeRow(ctx, run, binlog.Insert, binlog.Row{After: image})
	}
	if !isOverlap(err) {
		return wasMissing, err
	}
	// Another row holds one of its unique values. If that row is the source table's, it is from later on, and will be written again.
	if run.HasOtherRows {
		return false, fault.Stopf(fixOverlap, "safe mode has to REPLACE the row that holds a unique value, and that may be one which a filter has kept, or another shard's")
	}
	if run.Table.Triggers > 0 {
		return false, fault.Stopf(FixTriggers, "safe mode has to REPLACE a row, which would fire the target's triggers")
	}
	if run.Table.NeedsProof() {
		return false, fault.Stopf(fixOverlap, "safe mode has to REPLACE a row, and the target may compute other values for it than the source did")
	}
	run.Op = binlog.Insert
	run.Rows = []binlog.Row{{After: image}}
	if err := checkDefaults(&run); err != nil {
		return false, err
	}
	if err := s.sql.writeRun(ctx, &run, "REPLACE"); err != nil {
		return false, err
	}
	return wasMissing, s.sql.explain(s.conn.Flush(ctx))
}
