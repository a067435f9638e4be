package replicator

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/objects"
)

// checkCopy plans the copy that the first run would make, and reports all that stands in its way.
func (c *checker) checkCopy(ctx context.Context, usesSQLWriter bool) {
	copier := objects.Copier{Source: c.db, SourceInfo: c.facts.Info, Target: c.to, Rules: c.options.Rules, NoTriggers: usesSQLWriter}
	plan, err := copier.Plan(ctx, nil)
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
	tables := make([]ddl.Name, len(plan.Tables))
	for i, table := range plan.Tables {
		tables[i] = table.To
	}
	isEmpty := c.record(copier.CheckEmpty(ctx, tables), "the target has no rows in the tables to copy", "")
	if isEmpty && len(plan.Problems) == 0 {
		c.Pass(fmt.Sprintf("it can copy; tables to fill: %d, objects to create: %d", len(tables), len(plan.Objects)))
	}
}
