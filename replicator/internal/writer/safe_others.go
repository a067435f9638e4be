package writer

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// insertUnlessThere takes the place of upsert in a table that is filtered or merged. There, a different row with the same key
// need not be a later version of this one, so it is never overwritten.
func (s *safeSession) insertUnlessThere(ctx context.Context, run Run, image []byte) error {
	if run.Op == binlog.Update && run.LacksRows {
		return fault.Stopf(fixOverlap, "safe mode has to insert a row for an update, and that may be one which a filter has left out").On(run.Table.Name)
	}
	err := s.writeRow(ctx, run, binlog.Insert, binlog.Row{After: image})
	if !isOverlap(err) {
		return err
	}
	if run.After != binlog.AllColumns {
		return needsWholeRows("tell a row from one which a filter has kept, or from another shard's").On(run.Table.Name)
	}
	isThere, err := s.hasRow(ctx, run, image)
	if err != nil || isThere {
		return err
	}
	return fault.Stopf(fixOverlap, "safe mode has to overwrite a row with the same key or unique value, "+
		"and that may be one which a filter has kept, or another shard's").On(run.Table.Name)
}

// hasRow reports whether the target has a row with exactly the values of a whole image.
func (s *safeSession) hasRow(ctx context.Context, run Run, image []byte) (bool, error) {
	var sql statements
	sql.use(&run)
	sql.split(image, run.After)
	condition := []byte("TRUE")
	for i, column := range run.Table.Logged {
		if !column.Virtual {
			condition = sql.matchCompactly(append(condition, " AND "...), i)
		}
	}
	if sql.err != nil {
		return false, fault.Stopf(fixOverlap, "safe mode cannot compare a row with the target's: %w", sql.err).On(run.Table.Name)
	}
	var matches int
	err := queryRow(ctx, s.conn, sql.count([]string{"COUNT(*)"}, []string{string(condition)}), &matches)
	return matches > 0, err
}
