package writer

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Safe mode converges because each row that it gets wrong is written again by a later change in the overlap.
// That takes a whole after-image, and a change that is in the binlog. Partial images lack the first, and cascades the second.
// This file says which of those can still be repeated.

func needsWholeRows(purpose string) *fault.Stop {
	return fault.Stopf(fixOverlap, "safe mode needs whole rows to %s, and binlog_row_image is not FULL", purpose)
}

// mayHaveBeenRemoved reports whether safe mode itself can remove a row of a table that the source keeps:
// to free a unique value, or by a cascade. Only a whole image brings such a row back.
func mayHaveBeenRemoved(t *schema.Table) bool {
	isCascadeChild := func(k schema.ForeignKey) bool { return k.OnDelete == "CASCADE" && k.Child.Folded() == t.Folded() }
	return len(t.OtherUniques) > 0 || t.HiddenUnique || slices.ContainsFunc(t.ForeignKeys, isCascadeChild)
}

// cascadesOnTarget reports whether a run's cascades are left to the target.
func cascadesOnTarget(run *Run) bool {
	return run.Flags&(binlog.NoForeignKeyChecks|binlog.CascadesLogged) == 0
}

func deleteCascades(run *Run) bool {
	acts := func(k schema.ForeignKey) bool { return k.OnDelete != "" && k.From(run.Table.Name) }
	return run.Op == binlog.Delete && cascadesOnTarget(run) && slices.ContainsFunc(run.Table.ForeignKeys, acts)
}

// checkRepeatable returns a Stop for a change that can go wrong without any conflict, if the target already has it.
func (s *safeSession) checkRepeatable(ctx context.Context, runs []Run) error {
	for i := range runs {
		run := &runs[i]
		// The rows in the middle may be from later on. The cascade would then miss some rows below them, or take too many.
		if deleteCascades(run) && run.Table.CascadesTwice {
			return fault.Stopf(fixOverlap, "safe mode cannot repeat a delete that may cascade through more than one level").On(run.Table.Name)
		}
		if run.Op != binlog.Update {
			continue
		}
		// If keys have been swapped, each would land on the other's row.
		if run.After != binlog.AllColumns && changesAny(run, run.Table.KeyColumns) {
			return needsWholeRows("repeat a change of a key").On(run.Table.Name)
		}
		columns, err := s.referencedColumns(ctx, run.Table)
		if err != nil {
			return err
		}
		if cascadesOnTarget(run) && changesAny(run, columns.onUpdate) {
			return fault.Stopf(fixOverlap, "safe mode cannot repeat an update that cascades, since the children may have followed it already").On(run.Table.Name)
		}
	}
	return nil
}

// changesAny reports whether some update of a run may give one of the columns another value.
func changesAny(run *Run, columns []int) bool {
	if len(columns) == 0 {
		return false
	}
	width := slices.Max(columns) + 1
	before := make([]binlog.Field, width)
	after := make([]binlog.Field, width)
	changes := func(i int) bool {
		return !after[i].Absent && (before[i].Absent || !bytes.Equal(before[i].Raw, after[i].Raw))
	}
	for _, row := range run.Rows {
		run.Table.Log.Split(before, row.Before, run.Before)
		run.Table.Log.Split(after, row.After, run.After)
		if slices.ContainsFunc(columns, changes) {
			return true
		}
	}
	return false
}

// referenced lists the columns of a table that cascades start from.
type referenced struct{ onDelete, onUpdate []int }

func (s *safeSession) referencedColumns(ctx context.Context, t *schema.Table) (referenced, error) {
	columns, cached := s.referenced[t]
	if cached || len(t.ForeignKeys) == 0 {
		return columns, nil
	}
	for _, k := range t.ForeignKeys {
		if !k.From(t.Name) || !k.Cascades() {
			continue
		}
		constraints, err := k.ReadReferences(ctx, s.conn.Server.DB)
		if err != nil {
			return columns, err
		}
		for _, r := range slices.Concat(slices.Collect(maps.Values(constraints))...) {
			i := t.LoggedColumn(r.Parent)
			if i >= 0 && k.OnDelete != "" {
				columns.onDelete = append(columns.onDelete, i)
			}
			if i >= 0 && k.OnUpdate != "" {
				columns.onUpdate = append(columns.onUpdate, i)
			}
		}
	}
	// Each DDL statement on these tables leaves some entries behind.
	const maxTables = 4096
	if s.referenced == nil || len(s.referenced) > maxTables {
		s.referenced = map[*schema.Table]referenced{}
	}
	s.referenced[t] = columns
	return columns, nil
}

// deleteParent deletes a row whose delete cascades. The overlap may have written its children again, though the target
// no longer has the row, or has a later one. So the row is first put back as it was, and the cascade finds them.
func (s *safeSession) deleteParent(ctx context.Context, run Run, row binlog.Row) error {
	columns, err := s.referencedColumns(ctx, run.Table)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(columns.onDelete, func(i int) bool { return !run.Before.Has(i) }) {
		return needsWholeRows("repeat a delete that cascades").On(run.Table.Name)
	}
	if run.Before == binlog.AllColumns {
		restore := run
		restore.After = run.Before
		restore.Flags = run.Flags | binlog.NoForeignKeyChecks
		wasMissing, err := s.upsert(ctx, restore, row.Before)
		if err != nil {
			return err
		}
		if wasMissing {
			s.CountMissing()
		}
	}
	err = s.writeRow(ctx, run, binlog.Delete, row)
	switch {
	case server.Errno(err) == errno.MissingRow:
		return needsWholeRows("repeat a delete that cascades").On(run.Table.Name)
	case isOverlap(err):
		return fault.Stopf(fixOverlap, "safe mode cannot repeat a delete that cascades, because later rows on the target refer to its row").On(run.Table.Name)
	}
	return err
}
