package schema

import (
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// withScales completes a layout that lacks the scales of its old temporal columns, as a native replica does: from the target's table.
func (d *Definition) withScales(log *binlog.Table, columns []int) *binlog.Table {
	if !log.LacksScales {
		return log
	}
	const rowPeriodScale = 6
	return log.WithScales(func(i int) int {
		if i >= len(columns) {
			return rowPeriodScale
		}
		return d.Columns[columns[i]].Scale
	})
}

// Split returns a change whose rows can be told apart. Only one whose table LacksScales needs any work.
func (b *Binding) Split(c *binlog.Change) (*binlog.Change, *fault.Stop) {
	if !c.Table.LacksScales {
		return c, nil
	}
	sameType := func(a, b binlog.Column) bool { return a.Type == b.Type }
	if slices.EqualFunc(c.Table.Columns, b.Table.Log.Columns, sameType) {
		split, err := c.SplitBy(b.Table.Log)
		if err == nil {
			return split, nil
		}
	}
	return nil, fault.Stopf(FixTable,
		"its times are in the format of MariaDB 5.3, whose size is not in the binlog, and its rows do not fit the target's columns").On(b.To)
}
