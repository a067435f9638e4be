package writer

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// A DELETE of several tables can read a child row, delete its parent, and then delete the child. If the parent's cascade
// has set the child's reference to NULL meanwhile, MySQL still logs the child as it was read. A key finds such a row all the same.

// mayBeStale reports whether a run deletes rows by all their values, some of which a cascade may have changed.
func mayBeStale(run *Run) bool {
	return run.Op == binlog.Delete && !run.Table.HasKey(run.Before) && len(nullingKeys(run.Table)) > 0
}

func nullingKeys(t *schema.Table) (keys []schema.ForeignKey) {
	for _, k := range t.ForeignKeys {
		if k.OnDelete == "SET NULL" && k.Child.Folded() == t.Folded() {
			keys = append(keys, k)
		}
	}
	return keys
}

// deleteStale deletes rows one by one. It looks again for one that is missing, with NULL for its references to deleted parents.
func (s *exactSession) deleteStale(ctx context.Context, run Run) error {
	for row := range slices.Chunk(run.Rows, 1) {
		run.Rows = row
		// A delete that finds no row has nothing to undo.
		err := s.inner.Write(ctx, []Run{run})
		if server.Errno(err) == errno.MissingRow {
			s.conn.Discard()
			err = s.deleteOrphan(ctx, run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *exactSession) deleteOrphan(ctx context.Context, run Run) error {
	var render statements
	render.use(&run)
	fields := make([]binlog.Field, len(run.Table.Log.Columns))
	run.Table.Log.Split(fields, run.Rows[0].Before, run.Before)
	render.split(run.Rows[0].Before, run.Before)
	for _, k := range nullingKeys(run.Table) {
		orphaned, err := s.orphanedColumns(ctx, &render, k)
		if err != nil {
			return err
		}
		for _, i := range orphaned {
			fields[i] = binlog.Field{}
		}
	}
	run.Rows = []binlog.Row{{Before: run.Table.Log.AppendImage(nil, fields, run.Before)}}
	return s.inner.Write(ctx, []Run{run})
}

// orphanedColumns returns the columns of the row in render.fields that refer to a row that k's parent no longer has.
func (s *exactSession) orphanedColumns(ctx context.Context, render *statements, k schema.ForeignKey) (orphaned []int, err error) {
	constraints, err := k.ReadReferences(ctx, s.conn.Server.DB)
	if err != nil {
		return nil, err
	}
	for _, references := range constraints {
		var columns []int
		query := []byte("SELECT COUNT(*) FROM " + k.Parent.Quoted() + " WHERE TRUE")
		for _, r := range references {
			i := render.Table.LoggedColumn(r.Child)
			// A reference with a NULL in it has no parent, and no cascade reaches it.
			if i >= 0 && render.fields[i].Raw != nil {
				columns = append(columns, i)
				query = render.append(append(query, " AND "+quote.Name(r.Parent)+"="...), render.Table, i, render.fields[i])
			}
		}
		if len(columns) < len(references) {
			continue
		}
		var parents int
		if err := queryRow(ctx, s.conn, string(query), &parents); err != nil {
			return nil, err
		}
		if parents == 0 {
			orphaned = append(orphaned, columns...)
		}
	}
	return orphaned, nil
}
