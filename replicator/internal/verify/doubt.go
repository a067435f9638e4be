package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/doubt"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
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
	before, err := source.End(ctx, c.Source, c.SourceInfo)
	if err != nil {
		return "", err
	}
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
	return c.explainDifference(ctx, j, before)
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
	j := &job{Object: Object{Table, d.Table}}
	for _, table := range tables {
		// The working tables of an online schema change can match a shard's route.
		m := c.Rules.MapAmong(table, func(ddl.Name) []ddl.Name { return tables })
		if m.LeftOut == "" && !isOldCopy(table, tables) {
			j.from = append(j.from, table)
			j.hasOtherRows = j.hasOtherRows || m.Merged || m.KeepsRows()
		}
	}
	if d.Kind == doubt.VanishedRows {
		j.hasOtherRows = false // Other rows are the very thing in doubt.
	}
	if len(j.from) == 0 {
		return nil, nil
	}
	return j, nil
}

// explainDifference says how a table's rows differ, or returns an error if that may be only because the source kept changing them.
// Before is where the source's binlog ended before the comparison.
func (c *comparison) explainDifference(ctx context.Context, j *job, before position.Position) (string, error) {
	sources, err := schema.Describe(ctx, c.Source, j.from)
	if err != nil {
		return "", err
	}
	now, err := source.End(ctx, c.Source, c.SourceInfo)
	if err != nil {
		return "", err
	}
	problem := "its rows differ from the source's" // The range would show values of the key.
	for name, table := range sources {
		m := c.Rules.Map(name)
		switch {
		case !c.Target.Transactional[table.Engine] && now.File != before.File:
			return "", fmt.Errorf("%s is not transactional on the source, so it can be compared only while the source takes no writes", name)
		case m.SkipsWrites():
			problem = "its rows differ from the source's, which may be only because its filter leaves out inserts or updates"
		case m.KeepsRows():
			problem = "its rows differ from the source's in a way that its filter does not explain (`pipeline verify` does not compare a filtered table's rows)"
		}
	}
	return problem, nil
}
