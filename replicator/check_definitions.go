package replicator

import (
	"context"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// checkDefinitions reports what `verify` would find in the definitions. What can end in wrong rows fails.
func (c *checker) checkDefinitions(ctx context.Context) {
	pair := verify.Pair{Name: c.options.Name, Source: c.db, SourceInfo: c.facts.Info, Target: c.to, Rules: c.options.Rules}
	findings, err := pair.CompareDefinitions(ctx)
	if err != nil {
		c.judge(err, "the definitions can be compared", "")
		return
	}
	before := len(c.checks)
	ddlToCome := c.ddlToCome(ctx)
	for _, f := range findings {
		what := f.Object.String() + ": " + f.Text
		switch {
		case f.Unsafe && ddlToCome(f):
			c.add(status.Warned, what, "DDL on it is still to come; check again when the pipeline has caught up")
		case f.Unsafe:
			c.add(status.Failed, what, f.Fix)
		case f.Verdict == verify.NotCompared:
			c.add(status.Warned, "`verify` will not pass: "+what, f.Fix)
		case f.Verdict == verify.Differs && !c.faulted[f.Object.Name]:
			c.add(status.Warned, what, f.Fix)
		}
	}
	if len(c.checks) == before && len(c.faulted) == 0 {
		c.judge(nil, "the target's definitions are the source's", "")
	}
}

// ddlToCome returns a test for whether the binlog holds DDL on a table that the pipeline has yet to apply.
func (c *checker) ddlToCome(ctx context.Context) func(verify.Finding) bool {
	scout := c.scout(c.to)
	scout.Feed = c.source // The relay log belongs to the running exporter.
	return func(f verify.Finding) bool {
		if c.start == nil || f.Object.Kind != verify.Table {
			return false
		}
		found, err := scout.ChangesLater(ctx, *c.start, f.Sources...)
		return found && err == nil
	}
}
