package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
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
	steps, own, err := d.ownPartSteps(ctx, job, c, names)
	if err != nil {
		return nil, err
	}
	filterSteps, err := d.filterSteps(ctx, job, c, mapping, own)
	if err != nil {
		return nil, err
	}
	steps = append(steps, filterSteps...)
	if len(steps) == 0 {
		return nil, nil
	}
	return append([]string{"SET NAMES utf8mb4, sql_mode = " + target.StrictMode}, steps...), nil
}

// whyNotWriteCopy says what keeps truelag from writing the original's values into the copy, or returns "".
func (c cutOver) whyNotWriteCopy() string {
	switch {
	case c.original.Key() == nil || c.changed.Key() == nil || !slices.Equal(rowKey(c.original), rowKey(c.changed)):
		return "the copy has another key, or none"
	case c.changed.Triggers > 0:
		return "the copy has triggers, which would fire"
	case c.changed.DependsOnSession():
		return "the copy computes values that depend on the session which writes its rows"
	}
	return ""
}

// copyValues spells the UPDATE that gives the copy the original's values of some columns, in each row that both have.
func (c cutOver) copyValues(columns []string) string {
	var assignments []string
	for _, name := range columns {
		assignments = append(assignments, fmt.Sprintf("n.%s = o.%[1]s", quote.Name(name)))
	}
	// A column with ON UPDATE keeps its value only if the statement assigns it.
	for _, column := range c.changed.Columns {
		isAssigned := slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, column.Name) })
		if column.SelfUpdating && !isAssigned {
			assignments = append(assignments, fmt.Sprintf("n.%s = n.%[1]s", quote.Name(column.Name)))
		}
	}
	return fmt.Sprintf("UPDATE %s n JOIN %s o ON %s SET %s", c.changed.Quoted(), c.original.Quoted(), c.isSameRow("n"), strings.Join(assignments, ", "))
}

// isSameRow spells the condition that joins the original, as o, with the copy, which has the given name or alias.
func (c cutOver) isSameRow(copyName string) string {
	var equalities []string
	for _, name := range rowKey(c.changed) {
		equalities = append(equalities, fmt.Sprintf("%s.%s = o.%[2]s", copyName, quote.Name(name)))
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
