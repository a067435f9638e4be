package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/doubt"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Examine compares the rows of a table that is in doubt. It returns "" if they agree, or if the table is gone.
// Otherwise it says what is wrong. An error means that another attempt may succeed.
func (p Pair) Examine(ctx context.Context, d doubt.Doubt) (problem string, err error) {
	var found Progress
	c := &comparison{Pair: p, definitionDiffers: map[Object]bool{}}
	c.report = func(report Progress) {
		if found.Difference == nil && found.Unchecked == nil {
			found = report
		}
	}
	defer c.closeSnapshots()
	j, err := c.jobFor(ctx, d)
	if err != nil {
		return "", err
	}
	if j != nil {
		err = c.compareTable(ctx, j, []*job{j})
	}
	if j == nil || errors.Is(err, errGone) {
		// The source may have renamed it. The pipeline must pass that statement first, so that the doubt follows the rows.
		err = c.catchUp(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case c.notedBehind:
		return "", errors.New("the pipeline has stopped")
	case found.Unchecked != nil && found.Unchecked.Reason == busyWithDDL:
		return "", errors.New(busyWithDDL)
	case found.Unchecked != nil:
		return "it cannot be compared with the source: " + found.Unchecked.Reason, nil
	case found.Difference == nil:
		return "", nil
	case found.Difference.Problem != "":
		return "it differs from the source: " + found.Difference.Problem, nil
	}
	return "its rows differ from the source's", nil // The range would show values of the key.
}

// jobFor returns the comparison that settles a doubt. It returns nil if either server lacks the table.
func (c *comparison) jobFor(ctx context.Context, d doubt.Doubt) (*job, error) {
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	onTarget, err := schema.Exists(ctx, c.Target.DB, d.Table)
	if err != nil || !onTarget {
		return nil, err
	}
	tables, err := schema.Tables(ctx, c.Source)
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(table ddl.Name) bool {
		m := c.Rules.Map(table)
		return m.LeftOut != "" || c.Target.Stored(m.To) != d.Table
	})
	j := &job{Object: Object{Table, d.Table}, countsOnly: d.Kind == doubt.VanishedRows}
	for _, table := range tables {
		// The working tables of an online schema change can match a shard's route.
		m := c.Rules.MapAmong(table, func(ddl.Name) []ddl.Name { return tables })
		if m.LeftOut == "" && !isOldCopy(table, tables) {
			j.from = append(j.from, table)
			j.hasOtherRows = j.hasOtherRows || m.Merged || m.KeepsRows()
		}
	}
	if len(j.from) == 0 {
		return nil, nil
	}
	return j, nil
}

// newCount returns a comparison of the numbers of rows alone. The shards may be in the middle of any change of their columns.
func newCount(sources []sourceTable, target *schema.Definition) *table {
	t := &table{to: target.Quoted(), digest: "0"}
	for _, source := range sources {
		t.from = append(t.from, source.fromClause(""))
	}
	if !slices.ContainsFunc(sources[0].Columns, func(c schema.Column) bool { return !target.Has(c.Name) }) {
		t.key = rangeKey(sources, target)
	}
	return t
}
