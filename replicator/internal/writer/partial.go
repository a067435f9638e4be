package writer

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// This file is about images that lack some columns, as with binlog_row_image=MINIMAL or NOBLOB.

// checkDefaults returns a Stop if an insert leaves a column to a default that is not the source's.
func checkDefaults(run *Run) error {
	for _, i := range run.Table.DivergentDefaults {
		if run.Op == binlog.Insert && !run.After.Has(i) {
			return fault.Stopf(FixDefault+", then resume",
				"the binlog leaves column %s to its default, which is another on the target", run.Table.Logged[i].Name).On(run.Table.Name)
		}
	}
	return nil
}

// FixDefault is the way out when partial images meet different defaults.
const FixDefault = "give the column the source's default there"

// isPartialSequence reports whether a run holds only the columns of a MariaDB sequence that have moved.
// The target would take the others for zeros.
func isPartialSequence(run *Run) bool {
	return run.After != binlog.AllColumns && run.Op == binlog.Insert && run.Table.Type == "SEQUENCE"
}

// writeSequence completes a sequence's last row with the values that the target has. All its columns are integers.
func (s *exactSession) writeSequence(ctx context.Context, run Run) error {
	var render statements
	render.use(&run)
	render.split(run.Rows[len(run.Rows)-1].After, run.After)
	query := "SELECT CAST(" + strings.Join(render.names, " AS SIGNED), CAST(") + " AS SIGNED) FROM " + render.table
	values, err := queryIntegers(ctx, s.conn, query, len(render.names))
	if err != nil {
		return err
	}
	for i, f := range render.fields {
		if f.Absent {
			render.fields[i] = binlog.IntegerField(run.Table.Log.Columns[i].Type, values[i])
		}
	}
	run.After = binlog.AllColumns
	run.Rows = []binlog.Row{{After: run.Table.Log.AppendImage(nil, render.fields, binlog.AllColumns)}}
	return s.inner.Write(ctx, []Run{run})
}

// mayBeReplace reports whether a REPLACE could have logged the updates of a run, by their columns.
// Its new row has a whole unique value of the old one, and lacks some column.
func mayBeReplace(run *Run) bool {
	return len(absentColumns(run)) > 0 && (run.Table.HiddenUnique || len(filledUniques(run)) > 0)
}

func absentColumns(run *Run) (absent []int) {
	for i, c := range run.Table.Logged {
		if !run.After.Has(i) && !c.Generated {
			absent = append(absent, i)
		}
	}
	return absent
}

// filledUniques returns the unique indexes that would have a value in a row made from a run's after-image.
func filledUniques(run *Run) (filled [][]int) {
	t := run.Table
	isEmpty := func(i int) bool {
		c := t.Logged[i]
		return !run.After.Has(i) && !c.HasDefault && !c.Generated && (c.Nullable || c.AutoIncrement || !anyZeroBefore(run, i))
	}
	for _, columns := range append(slices.Clip(t.OtherUniques), t.KeyColumns) {
		if columns != nil && !slices.ContainsFunc(columns, isEmpty) {
			filled = append(filled, columns)
		}
	}
	return filled
}

// anyZeroBefore reports whether a column was 0 or empty in some row. A session that is not strict stores that where there is no default.
func anyZeroBefore(run *Run, column int) bool {
	fields := make([]binlog.Field, column+1)
	return run.Before.Has(column) && slices.ContainsFunc(run.Rows, func(row binlog.Row) bool {
		run.Table.Log.Split(fields, row.Before, run.Before)
		return !slices.ContainsFunc(fields[column].Raw, func(b byte) bool { return b != 0 })
	})
}

// writeUnlessReplace writes updates whose cause is not in the binlog. It stops on one that could be a REPLACE with another result.
func (s *exactSession) writeUnlessReplace(ctx context.Context, run Run) error {
	run.Cause = binlog.ByUpdate
	for row := range slices.Chunk(run.Rows, 1) {
		run.Rows = row
		var render statements
		render.use(&run)
		var replaceable int
		if err := queryRow(ctx, s.conn, render.countReplaceable(row[0]), &replaceable); err != nil {
			return err
		}
		if replaceable > 0 {
			return fault.Stopf("copy the rows that it changed to the target by hand, and skip this transaction; on the source, "+FixAnnotations,
				"a partial row image does not tell whether a row was updated or replaced, and MariaDB's annotation is missing or is that of another table's statement").On(run.Table.Name)
		}
		if err := s.Write(ctx, []Run{run}); err != nil {
			return err
		}
	}
	return nil
}

// FixAnnotations is the way out when MariaDB's binlog does not tell a REPLACE from an UPDATE.
const FixAnnotations = "set binlog_row_image=FULL"

// countReplaceable returns a query that finds the row before an update, if a REPLACE could have hit it and would leave other values.
func (s *statements) countReplaceable(row binlog.Row) string {
	var atDefault []string
	for _, i := range absentColumns(s.Run) {
		c := s.Table.Logged[i]
		if c.HasDefault || c.Nullable {
			atDefault = append(atDefault, "CAST("+s.names[i]+" AS BINARY)<=>CAST(DEFAULT("+s.names[i]+") AS BINARY)")
		} else {
			atDefault = append(atDefault, "FALSE")
		}
	}
	query := s.where([]byte("SELECT COUNT(*) FROM "+s.table), row)
	query = append(query, " AND NOT ("+strings.Join(atDefault, " AND ")+")"...)
	// The start of a value can collide though the whole does not.
	if s.Table.HiddenUnique || slices.ContainsFunc(s.Table.Uniques, func(x schema.Index) bool { return x.Prefix }) {
		return string(query)
	}
	s.split(row.After, s.After)
	query = append(query, " AND (FALSE"...)
	for _, columns := range filledUniques(s.Run) {
		query = append(query, " OR TRUE"...)
		for _, i := range columns {
			if s.After.Has(i) {
				query = s.match(append(query, " AND "...), i, false)
			} else if s.Table.Logged[i].HasDefault {
				query = append(query, " AND "+s.names[i]+"=DEFAULT("+s.names[i]+")"...)
			}
		}
	}
	return string(query) + ")"
}
