package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// A tool's copy holds the source's rows. So it lacks the rows that a filter has kept, and it has the inserts and the updates
// that a filter has left out. The original on the target has the right rows.

// filterSteps returns the statements that give the copy the rows of a filtered table, or a Stop.
// Own lists the target's own columns, which the copy is about to get.
func (d *Executor) filterSteps(ctx context.Context, job Job, c cutOver, mapping rules.Mapping, own []string) (steps []string, err error) {
	if len(mapping.Skip) == 0 {
		return nil, nil
	}
	if err := d.checkRowsFitCopy(ctx, job, c, mapping, own); err != nil {
		return nil, err
	}
	if mapping.SkipsWrites() {
		steps = append(steps, c.deleteLeftOutRows(), c.copyValues(c.copiedColumns(own)))
	}
	if mapping.KeepsRows() {
		steps = append(steps, c.insertKeptRows(own))
	}
	return steps, nil
}

// checkRowsFitCopy returns a Stop unless the original's rows can be copied unchanged, as far as the copy needs them.
func (d *Executor) checkRowsFitCopy(ctx context.Context, job Job, c cutOver, mapping rules.Mapping, own []string) error {
	stop := func(problem string) error {
		return fault.Stopf(rules.FixOnlineChange, "the rows of a filtered table cannot follow an online schema change: %s", problem).On(c.original.Name)
	}
	problem := c.whyNotCopyRows(own)
	if problem != "" {
		return stop(problem)
	}
	rows := c.isKeptRow()
	if mapping.SkipsWrites() {
		rows = allRows
	}
	for i := range c.changed.Columns {
		column := &c.changed.Columns[i]
		if column.Generated || !c.original.Has(column.Name) {
			continue
		}
		// Strict mode refuses most values that do not fit, but it rounds numbers and times in silence.
		old := c.original.Column(column.Name)
		if old.Type().Fits(column.Type()) {
			continue
		}
		trial := valueTrial{table: c.original, column: old, rows: rows, clauses: []string{modifyTo(column, quote.Name)}}
		survive, err := d.valuesSurvive(ctx, inOwnSession(job), trial)
		if err != nil {
			return err
		}
		if !survive {
			return stop(fmt.Sprintf("the new type of column %s would change some of their values", column.Name))
		}
	}
	return nil
}

// whyNotCopyRows says what keeps rows from being copied by their columns' names, or returns "".
func (c cutOver) whyNotCopyRows(own []string) string {
	problem := c.whyNotWriteCopy()
	if problem != "" {
		return problem
	}
	losesColumn := slices.ContainsFunc(c.original.Columns, func(old schema.Column) bool {
		return !c.changed.Has(old.Name) && !slices.Contains(own, old.Name)
	})
	for _, column := range c.changed.Columns {
		isNew := !c.original.Has(column.Name)
		switch {
		case isNew && losesColumn:
			return "a column may have been renamed"
		case isNew && column.AutoIncrement:
			return "they would take numbers that the source gives to later rows"
		case !isNew && (column.DataType == "timestamp") != (c.original.Column(column.Name).DataType == "timestamp"):
			return "a column changes from or to TIMESTAMP, in a time zone that is not logged"
		}
	}
	return ""
}

// copiedColumns names the columns whose values can pass from the original to the copy.
func (c cutOver) copiedColumns(own []string) (columns []string) {
	for _, old := range c.original.Columns {
		isWritable := c.changed.Has(old.Name) && !c.changed.Column(old.Name).Generated
		if isWritable || slices.Contains(own, old.Name) && !old.Generated {
			columns = append(columns, old.Name)
		}
	}
	return columns
}

// insertKeptRows spells the INSERT that gives the copy the rows which only the original has.
func (c cutOver) insertKeptRows(own []string) string {
	var columns []string
	for _, name := range c.copiedColumns(own) {
		columns = append(columns, quote.Name(name))
	}
	list := strings.Join(columns, ", ")
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s o WHERE %s", c.changed.Quoted(), list, list, c.original.Quoted(), c.isKeptRow())
}

// deleteLeftOutRows spells the DELETE of the rows which only the copy has. Older servers take no alias for its table.
func (c cutOver) deleteLeftOutRows() string {
	table := c.changed.Quoted()
	return fmt.Sprintf("DELETE FROM %s WHERE NOT EXISTS (SELECT 1 FROM %s o WHERE %s)", table, c.original.Quoted(), c.isSameRow(table))
}

// isKeptRow spells the condition that the copy lacks a row of the original, whose alias is o.
func (c cutOver) isKeptRow() string {
	return fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s n WHERE %s)", c.changed.Quoted(), c.isSameRow("n"))
}
