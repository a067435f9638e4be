// Package batch turns the row changes of consecutive transactions into the fewest writes with the same result,
// and finds those that need not wait for earlier batches. It runs no SQL and reads no clock.
//
// The planner of package apply gives it Items, and gets back a Plan of Runs, which package writer sends to the target.
// plan.go decides what may be written early, compact.go reduces a table's changes to one write for each key,
// and run.go keeps in source order what cannot be compacted.
package batch

import (
	"github.com/truelag/truelag/internal/binlog"
)

// Item is one rows event, and the table that it goes to.
type Item[T Table] struct {
	*binlog.Change
	To T
	// Independent says that, by the source's logical clock, its transaction depends on none that the target has yet to commit.
	Independent bool
	Divergence
}

// Divergence says how the rules can make a target's table differ from its source table. It is set only in safe mode.
type Divergence struct {
	// HasOtherRows says that it may hold rows that the source's does not: kept by a filter, or of another shard.
	HasOtherRows bool
	// LacksRows says that a filter leaves out inserts.
	LacksRows bool
}

// Run is rows of one table and one shape, to be written in order.
type Run[T Table] struct {
	binlog.Shape
	Table T
	Rows  []binlog.Row
	// Settings are those of the source's session, if the binlog has them. They hold for all the rows only if the table NeedsProof.
	Settings *binlog.Settings
	// Compacted says that the rows have different keys, and that no update changes a unique value.
	Compacted bool
	// ZeroesNulls has the sql writer store the type's zero where a generated NOT NULL column comes out as NULL, as INSERT IGNORE does.
	ZeroesNulls bool
	// Divergence is that of its items. It is not set in a run that is Compacted.
	Divergence
	// closed says that no more rows may join it.
	closed bool
}

// InOrder returns the items as they are, and joins neighbours of one table and shape into one run.
func InOrder[T Table](items []Item[T]) (runs []Run[T]) {
	total := 0
	for _, item := range items {
		total += item.Count
	}
	// All the runs share one array of rows. The last run's rows begin at start.
	rows := make([]binlog.Row, 0, total)
	start := 0
	for _, item := range items {
		if item.Cause == binlog.ByReplace {
			runs = item.appendReplaces(runs)
			continue
		}
		if len(runs) == 0 || !runs[len(runs)-1].canAppend(item) {
			runs = append(runs, item.emptyRun())
			start = len(rows)
		}
		oneRunPerRow := item.needsSingleRows()
		for row := range item.Rows() {
			if oneRunPerRow && len(rows) > start {
				runs = append(runs, item.emptyRun())
				start = len(rows)
			}
			rows = append(rows, row)
			runs[len(runs)-1].Rows = rows[start:]
		}
	}
	return runs
}

func (item Item[T]) emptyRun() Run[T] {
	return Run[T]{Shape: item.Shape, Table: item.To, Settings: item.Settings, Divergence: item.Divergence}
}

// appendReplaces appends a delete and an insert for each row, so that the columns which its after-image lacks take their defaults.
func (item Item[T]) appendReplaces(runs []Run[T]) []Run[T] {
	for row := range item.Rows() {
		// A source logs a REPLACE as an update only if no foreign key refers to the table, so nothing cascades.
		remove := binlog.Shape{Op: binlog.Delete, Flags: item.Flags | binlog.NoForeignKeyChecks, Before: item.Before}
		insert := binlog.Shape{Op: binlog.Insert, Flags: item.Flags, After: item.After}
		runs = append(runs,
			Run[T]{Shape: remove, Table: item.To, Rows: []binlog.Row{{Before: row.Before}}, Divergence: item.Divergence},
			Run[T]{Shape: insert, Table: item.To, Rows: []binlog.Row{{After: row.After}}, Divergence: item.Divergence, closed: true})
	}
	return runs
}

// needsSingleRows reports whether even the rows of one event must be kept apart: a server that has no key
// to find them by takes them in the order of its scan, and a constraint could refuse that order.
func (item Item[T]) needsSingleRows() bool {
	t := item.To.RowLayout()
	constrained := t.Linked || item.Op == binlog.Update && (t.KeyColumns != nil || t.hasOtherUnique())
	return item.Op != binlog.Insert && constrained && !t.HasKey(item.Before)
}

// canAppend reports whether an item's rows may join the end of r.
func (r *Run[T]) canAppend(item Item[T]) bool {
	switch {
	case r.Table != item.To || r.Shape != item.Shape || r.Divergence != item.Divergence || r.closed:
		return false
	case r.Settings != item.Settings && r.Table.NeedsProof():
		return false
	case r.Op == binlog.Insert:
		return len(item.Data) > 0 // rows of no bytes cannot be told apart
	}
	// Without a key, a server looks for all the rows of an event in one scan, so in no order.
	layout := r.Table.RowLayout()
	return layout.HasKey(r.Before) || r.Op == binlog.Delete && !layout.Linked
}
