package replicator

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/objects"
)

// willCopy reports whether the next run would begin to copy one of the source's tables.
func (c *checker) willCopy(table ddl.Name) bool {
	return c.beginsCopy || slices.ContainsFunc(c.added, func(p Pattern) bool { return p.Matches(table) })
}

// checkCopy plans the copy that the next run would make, and reports all that stands in its way.
func (c *checker) checkCopy(ctx context.Context, usesSQLWriter bool) {
	copier := objects.Copier{Source: c.db, SourceInfo: c.facts.Info, Target: c.to, Rules: c.options.Rules, NoTriggers: usesSQLWriter}
	wanted := func(o ddl.Object) bool { return c.willCopy(o.Name) }
	if c.beginsCopy {
		wanted = nil
	}
	plan, err := copier.Plan(ctx, wanted)
	if err != nil {
		c.record(err, "the copy can be planned", "")
		return
	}
	for _, problem := range plan.Problems {
		c.Fail("cannot copy: "+server.Mask(problem.Cause), problem.Fix)
	}
	for _, warning := range plan.Warnings {
		c.Warn(server.Mask(warning.Cause), warning.Fix)
	}
	var tables []ddl.Name
	for _, table := range plan.Tables {
		tables = append(tables, table.To)
	}
	// For wider rules, checkStart has looked for rows. It knows that a new shard's rows may join those of the others.
	isEmpty := !c.beginsCopy || c.record(copier.CheckEmpty(ctx, tables), "the target has no rows in the tables to copy", "")
	if isEmpty && len(plan.Problems) == 0 {
		c.Pass(fmt.Sprintf("it can copy; tables to fill: %d, objects to create: %d", len(tables), len(plan.Objects)))
	}
}
