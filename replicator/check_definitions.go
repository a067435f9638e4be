package replicator

import (
	"context"

	"github.com/truelag/truelag/replicator/internal/verify"
)

// checkDefinitions reports what `verify` would find in the definitions. What can end in wrong rows fails.
func (c *checker) checkDefinitions(ctx context.Context) {
	pair := verify.Pair{Name: c.options.Name, Source: c.db, SourceInfo: c.facts.Info, Target: c.to, Rules: c.options.Rules}
	findings, err := pair.CompareDefinitions(ctx)
	if err != nil {
		c.record(err, "the definitions can be compared", "")
		return
	}
	before := len(c.Checks)
	ddlToCome := c.ddlToCome(ctx)
	for _, f := range findings {
		what := f.Object.String() + ": " + f.Text
		switch {
		case f.Unsafe && ddlToCome(f):
			c.Warn(what, "DDL on it is still to come; check again when the pipeline has caught up")
		case f.Unsafe:
			c.Fail(what, f.Fix)
		case f.Verdict == verify.NotCompared:
			c.Warn("`verify` will not pass: "+what, f.Fix)
		case f.Verdict == verify.Differs && !c.faultyTables[f.Object.Name]:
			c.Warn(what, f.Fix)
		}
	}
	if len(c.Checks) == before && len(c.faultyTables) == 0 {
		c.Pass("the target's definitions are the source's")
	}
}

// ddlToCome returns a test for whether the binlog holds DDL on a table that the pipeline has yet to apply.
func (c *checker) ddlToCome(ctx context.Context) func(verify.Finding) bool {
	lookahead := c.scout(c.to)
	lookahead.Feed = c.source // The relay log belongs to the running exporter.
	return func(f verify.Finding) bool {
		if c.start == nil || f.Object.Kind != verify.Table {
			return false
		}
		found, err := lookahead.ChangesLater(ctx, *c.start, f.Sources...)
		return found && err == nil
	}
}
