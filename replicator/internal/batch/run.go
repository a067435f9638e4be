// Package batch turns the row changes of consecutive transactions into the fewest writes with the same result,
// and finds those that need not wait for earlier batches. It is pure.
package batch

import (
	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Item is one rows event, and the table that it goes to.
type Item struct {
	*binlog.Change
	To *schema.Table
	// Free says that, by the source's logical clock, its transaction depends on none that the target has yet to commit.
	Free bool
}

// Run is rows of one table and one shape, to be written in order.
type Run struct {
	binlog.Shape
	Table *schema.Table
	Rows  []binlog.Row
	// Settings are those of the source's session, if the binlog has them. They hold for all the rows only if the table NeedsProof.
	Settings *binlog.Settings
	// Compacted says that the rows have different keys, and that no update changes a unique value.
	Compacted bool
	// ZeroesNulls has the sql writer store the type's zero where a generated NOT NULL column comes out as NULL, as INSERT IGNORE does.
	ZeroesNulls bool
	// closed says that no more rows may join it.
	closed bool
}

// InOrder returns the items as they are, with like neighbours joined.
func InOrder(items []Item) (runs []Run) {
	total := 0
	for _, item := range items {
		total += item.Count
	}
	rows, start := make([]binlog.Row, 0, total), 0
	for _, item := range items {
		if item.Cause == binlog.ByReplace {
			runs = item.appendReplaces(runs)
			continue
		}
		if len(runs) == 0 || !runs[len(runs)-1].takes(item) {
			runs, start = append(runs, item.emptyRun()), len(rows)
		}
		apart := item.needsSingleRows()
		for row := range item.Rows() {
			if apart && len(rows) > start {
				runs, start = append(runs, item.emptyRun()), len(rows)
			}
			rows = append(rows, row)
			runs[len(runs)-1].Rows = rows[start:]
		}
	}
	return runs
}

func (item Item) emptyRun() Run {
	return Run{Shape: item.Shape, Table: item.To, Settings: item.Settings}
}

// appendReplaces appends a delete and an insert for each row, so that the columns which its after-image lacks take their defaults.
func (item Item) appendReplaces(runs []Run) []Run {
	for row := range item.Rows() {
		// A source logs a REPLACE as an update only if no foreign key refers to the table, so nothing cascades.
		remove := binlog.Shape{Op: binlog.Delete, Flags: item.Flags | binlog.NoForeignKeyChecks, Before: item.Before}
		insert := binlog.Shape{Op: binlog.Insert, Flags: item.Flags, After: item.After}
		runs = append(runs,
			Run{Shape: remove, Table: item.To, Rows: []binlog.Row{{Before: row.Before}}},
			Run{Shape: insert, Table: item.To, Rows: []binlog.Row{{After: row.After}}, closed: true})
	}
	return runs
}

// needsSingleRows reports whether even the rows of one event must be kept apart: a server that has no key
// to find them by takes them in the order of its scan, and a constraint could refuse that order.
func (item Item) needsSingleRows() bool {
	t := item.To
	constrained := t.Linked || item.Op == binlog.Update && (t.HiddenUnique || len(t.Uniques) > 0)
	return item.Op != binlog.Insert && constrained && !t.HasKey(item.Before)
}

func (r *Run) takes(item Item) bool {
	switch {
	case r.Table != item.To || r.Shape != item.Shape || r.closed:
		return false
	case r.Settings != item.Settings && r.Table.NeedsProof():
		return false
	case r.Op == binlog.Insert:
		return len(item.Data) > 0 // rows of no bytes cannot be told apart
	}
	// Without a key, a server looks for all the rows of an event in one scan, so in no order.
	return r.Table.HasKey(r.Before) || r.Op == binlog.Delete && !r.Table.Linked
}
