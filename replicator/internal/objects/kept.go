package objects

import (
	"context"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// A copy never replaces what the target has. This file decides whether that can stay.

const fixKept = "drop it there, so that the copy creates it; or give it the source's definition"

// checkKeptTables refuses the target's tables that cannot take the source's rows, or that would treat them in another way.
func (p *planner) checkKeptTables(ctx context.Context, kept []*table) error {
	var from, to []ddl.Name
	for _, t := range kept {
		from = append(from, t.Sources[0].Name)
		to = append(to, t.Name)
	}
	sources, err := schema.Describe(ctx, p.Source, from)
	if err != nil {
		return err
	}
	targets, err := schema.Describe(ctx, p.Target.DB, to)
	if err != nil {
		return err
	}
	for i, t := range kept {
		p.checkKeptTable(t, sources[from[i]], schema.FindOnTarget(targets, p.Target, t.Name))
	}
	return nil
}

func (p *planner) checkKeptTable(t *table, source, target *schema.Definition) {
	const format = "table %s is on the target already, and %s"
	if stop := fault.AsStop(schema.CheckWritable(p.Target, t.Name, target)); stop != nil {
		p.refuse(fixKept, format, t.Name, stop.Cause)
		return
	}
	if p.NoTriggers && target.Triggers > 0 {
		p.refuse(writer.FixTriggers, format, t.Name, "it has triggers there, which the sql writer would fire")
		return
	}
	// A shard's rows are converted for the merged table, so the two need not agree.
	isShard := len(t.Sources) > 1 || p.Rules.Map(t.Sources[0].Name).Merged
	if source != nil && !isShard {
		if err := target.Compare(source, p.NoTriggers); err != nil {
			p.refuse(fixKept, format, t.Name, err)
			return
		}
	}
	for _, f := range t.Findings {
		switch {
		case f.Unsafe, f.Verdict == verify.NotCompared:
			p.refuse(fixKept, format, t.Name, f.Text)
		case f.Verdict == verify.Differs:
			p.warn(fixKept, format, t.Name, f.Text)
		}
	}
}

// checkKeptProgram refuses a view or a stored program that the target has in another form.
func (p *planner) checkKeptProgram(e *verify.Expected) {
	i := slices.IndexFunc(e.Findings, func(f verify.Finding) bool { return f.Unsafe || f.Verdict != verify.Noted })
	if i >= 0 {
		p.refuse(fixKept, "%s is on the target already, and %s", e.Object, e.Findings[i].Text)
	}
}
