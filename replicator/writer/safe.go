package writer

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/batch"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/schema"
	"github.com/truelag/truelag/replicator/target"
)

// Safe wraps a writer for a target that may already have some of the changes, or later ones. Each row that
// cannot be written as logged is forced to its after-image, so the target is exact once the overlap is past.
// It needs its runs in source order. Missing is called for each row that is not there to update or delete.
func Safe(w Writer, missing func()) Writer { return safeWriter{w, missing} }

type safeWriter struct {
	Writer
	missing func()
}

const fixSafe = "start from an exact position instead, or exclude the table"

func (w safeWriter) Accept(t *schema.Table) error {
	if t.KeyColumns == nil {
		return fault.Stopf(fixSafe, "it has no key, so safe mode cannot tell whether the target already has a row")
	}
	return w.Writer.Accept(t)
}

func (w safeWriter) Attach(ctx context.Context, conn *target.Conn) (Session, error) {
	inner, err := w.Writer.Attach(ctx, conn)
	if err != nil {
		return nil, err
	}
	conn.Queue("SET character_set_client = utf8mb4") // the rows writer has no need of it
	plain, err := sqlWriter{}.Attach(ctx, conn)
	if err != nil {
		return nil, err
	}
	return &safeSession{conn: conn, inner: inner, sql: plain.(*sqlSession), missing: w.missing}, nil
}

type safeSession struct {
	conn    *target.Conn
	inner   Session
	sql     *sqlSession
	missing func()
}

// overlapErrors are those that a target which is ahead can cause. Each undoes only its own statement.
var overlapErrors = map[uint16]bool{fault.MissingRow: true, fault.DuplicateKey: true, 1451: true, 1452: true, 1761: true, 1762: true}

func isOverlap(err error) bool { return overlapErrors[server.Errno(err)] }

// Write tries all the rows together first, so that safe mode costs little past the overlap.
func (s *safeSession) Write(ctx context.Context, runs []batch.Run) error {
	for i := range runs {
		if runs[i].PartialJSON {
			return fault.Stopf(fixSafe, "safe mode cannot repeat a partial JSON update").On(runs[i].Table.Name)
		}
	}
	s.conn.Queue("SAVEPOINT safe_mode")
	if err := s.conn.Flush(ctx); err != nil {
		return err
	}
	if err := s.inner.Write(ctx, runs); !isOverlap(err) {
		return err
	}
	s.conn.Discard()
	if err := s.conn.Exec(ctx, "ROLLBACK TO SAVEPOINT safe_mode"); err != nil {
		return err
	}
	for _, run := range runs {
		for _, row := range run.Rows {
			if err := s.row(ctx, run, row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *safeSession) write(ctx context.Context, run batch.Run, op binlog.Op, row binlog.Row) error {
	run.Op, run.Rows = op, []binlog.Row{row}
	err := s.inner.Write(ctx, []batch.Run{run})
	if isOverlap(err) {
		s.conn.Discard()
	}
	return err
}

func (s *safeSession) row(ctx context.Context, run batch.Run, row binlog.Row) error {
	err := s.write(ctx, run, run.Op, row)
	if !isOverlap(err) {
		return err
	}
	isMissing := server.Errno(err) == fault.MissingRow
	if isMissing {
		s.missing()
	}
	if run.Op == binlog.Update && run.After != binlog.AllColumns {
		if isMissing {
			return nil
		}
		return fault.Stopf(fixSafe, "safe mode needs whole rows to settle a conflict, and binlog_row_image is not FULL")
	}
	// From here on no constraint may refuse, and no cascade may take rows that are not coming back.
	run.Flags |= binlog.NoForeignKeyChecks
	if !isMissing && run.Op == binlog.Update {
		if err = s.write(ctx, run, binlog.Update, row); !isOverlap(err) {
			return err
		}
	}
	if !isMissing && run.Op != binlog.Insert {
		if err := s.write(ctx, run, binlog.Delete, binlog.Row{Before: row.Before}); err != nil && !isOverlap(err) {
			return err
		}
	}
	if run.Op == binlog.Delete {
		return nil
	}
	return s.upsert(ctx, run, row.After)
}

func (s *safeSession) upsert(ctx context.Context, run batch.Run, image []byte) error {
	run.Before = run.After
	err := s.write(ctx, run, binlog.Update, binlog.Row{Before: image, After: image})
	if server.Errno(err) == fault.MissingRow {
		err = s.write(ctx, run, binlog.Insert, binlog.Row{After: image})
	}
	if !isOverlap(err) {
		return err
	}
	// Another row holds one of its unique values. That row is from later on, and will be written again.
	if run.Table.Triggers > 0 {
		return fault.Stopf(FixTriggers, "safe mode has to REPLACE a row, which would fire the target's triggers")
	}
	run.Op, run.Rows = binlog.Insert, []binlog.Row{{After: image}}
	if err := s.sql.run(ctx, &run, "REPLACE"); err != nil {
		return err
	}
	return s.sql.explain(s.conn.Flush(ctx))
}
