package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// An online schema change builds its copy from the source's table. So the copy lacks all that only the target's table has:
// the rows that a filter has kept, and the target's own columns and indexes. They are put into the copy before the cut-over.

// cutOver is a table and its copy on the target, just before the copy takes the table's place.
type cutOver struct {
	original, changed *schema.Definition
	// clauses are those that the tool ran on the copy. There are none if the pipeline did not see them.
	clauses []ddl.Clause
}

// cutOverSteps returns the statements that complete the copy, or a Stop. Each can be repeated.
func (d *Executor) cutOverSteps(ctx context.Context, job Job, names rules.CutOver) ([]string, error) {
	mapping := d.Rules.Map(names.Table)
	originalName := d.Target.Stored(mapping.To)
	copyName := d.Target.Stored(d.Rules.Map(names.Copy).To)
	found, err := schema.Describe(ctx, d.Target.DB, []ddl.Name{originalName, copyName})
	if err != nil {
		return nil, err
	}
	c := cutOver{original: found[originalName], changed: found[copyName]}
	if c.original == nil || c.changed == nil {
		return nil, nil // The target refuses the statement itself.
	}
	for _, logged := range d.inventory.Alters(names.Copy) {
		c.clauses = append(c.clauses, Parse(logged, d.Target).Alteration().Clauses...)
	}
	if job.Statement.Verb == ddl.Drop && len(c.clauses) == 0 {
		return nil, nil // Nothing shows that this drop belongs to an online schema change.
	}
	steps, own, err := d.ownPartSteps(ctx, c, names)
	if err != nil {
		return nil, err
	}
	if mapping.KeepsRows() {
		if err := d.checkKeptRowsFitCopy(ctx, job, c, own); err != nil {
			return nil, err
		}
		steps = append(steps, c.insertKeptRows(own))
	}
	if len(steps) == 0 {
		return nil, nil
	}
	return append([]string{"SET NAMES utf8mb4, sql_mode = " + target.StrictMode}, steps...), nil
}

// checkKeptRowsFitCopy returns a Stop unless the rows that only the original has can be copied unchanged.
// Own lists the target's own columns, which the copy is about to get.
func (d *Executor) checkKeptRowsFitCopy(ctx context.Context, job Job, c cutOver, own []string) error {
	stop := func(problem string) error {
		return fault.Stopf(rules.FixOnlineChange, "the rows that a filter has kept cannot follow an online schema change: %s", problem).On(c.original.Name)
	}
	problem := c.whyNotCopyRows(own)
	if problem != "" {
		return stop(problem)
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
		trial := valueTrial{table: c.original, column: old, rows: c.isKeptRow(), clauses: []string{modifyTo(column, quote.Name)}}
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

// whyNotWriteCopy says what keeps truelag from writing the original's values into the copy, or returns "".
func (c cutOver) whyNotWriteCopy() string {
	switch {
	case c.original.Key() == nil || c.changed.Key() == nil || !slices.Equal(rowKey(c.original), rowKey(c.changed)):
		return "the copy has another key, or none"
	case c.changed.Triggers > 0:
		return "the copy has triggers, which would fire"
	}
	return ""
}

// insertKeptRows spells the INSERT that gives the copy the rows which only the original has.
func (c cutOver) insertKeptRows(own []string) string {
	var columns []string
	for _, old := range c.original.Columns {
		isWritable := c.changed.Has(old.Name) && !c.changed.Column(old.Name).Generated
		if isWritable || slices.Contains(own, old.Name) && !old.Generated {
			columns = append(columns, quote.Name(old.Name))
		}
	}
	list := strings.Join(columns, ", ")
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s o WHERE %s", c.changed.Quoted(), list, list, c.original.Quoted(), c.isKeptRow())
}

// isKeptRow spells the condition that the copy lacks a row of the original, whose alias is o.
func (c cutOver) isKeptRow() string {
	return fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s n WHERE %s)", c.changed.Quoted(), c.isSameRow())
}

// isSameRow spells the condition that joins the original, as o, with the copy, as n.
func (c cutOver) isSameRow() string {
	var equalities []string
	for _, name := range rowKey(c.changed) {
		equalities = append(equalities, fmt.Sprintf("n.%s = o.%[1]s", quote.Name(name)))
	}
	return strings.Join(equalities, " AND ")
}

// rowKey names the columns that tell a table's rows apart.
func rowKey(d *schema.Definition) (names []string) {
	for _, i := range d.Key().Columns {
		names = append(names, strings.ToLower(d.Columns[i].Name))
	}
	return names
}
