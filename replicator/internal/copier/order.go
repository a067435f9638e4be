package copier

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
)

// ErrDDLSince says that the source has run DDL since a position, so that its present definitions are not those of that position.
var ErrDDLSince = errors.New("it has run DDL while its definitions were read")

// PlanAt reads the definitions that the source had at a recent position. Wanted is as for objects.Copier.Plan.
func PlanAt(ctx context.Context, from *source.Source, definitions objects.Copier, at checkpoint.ResumePosition, wanted func(ddl.Object) bool) (*objects.Plan, error) {
	plan, planErr := definitions.Plan(ctx, wanted)
	matters := func(ref ddl.Ref, s *ddl.Statement) bool {
		isLeftOut := !definitions.Rules.TakesFrom(ref.Schema) || s.Kind == ddl.Table && definitions.Rules.Map(ref.Name).LeftOut != ""
		return !isLeftOut && (wanted == nil || wanted(ddl.Object{Type: s.Type, Name: ref.Name}))
	}
	err := from.Scan(ctx, at, func(t *binlog.Transaction) error {
		for _, s := range statementsIn(t, definitions.Target) {
			changesDefinition := s.Type != "" && s.Type != ddl.TemporaryTable && s.Verb != ddl.Truncate && s.Verb != ddl.Maintain
			if changesDefinition && slices.ContainsFunc(s.Refs, func(ref ddl.Ref) bool { return matters(ref, s) }) {
				return ErrDDLSince
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case planErr != nil:
		return nil, fmt.Errorf("reading the definitions to copy: %w", planErr)
	}
	if err := plan.Err(); err != nil {
		return plan, err
	}
	return plan, checkNoneWasHidden(ctx, definitions, plan, wanted)
}

// checkNoneWasHidden returns ErrDDLSince if a plan has missed a table. MariaDB and MySQL 5.7 do not list a table for the moment
// in which an ALTER swaps its files, and they log that ALTER only afterwards.
func checkNoneWasHidden(ctx context.Context, definitions objects.Copier, plan *objects.Plan, wanted func(ddl.Object) bool) error {
	tables, err := schema.Tables(ctx, definitions.Source)
	if err != nil {
		return err
	}
	planned := plan.Sources()
	unplanned := slices.DeleteFunc(tables, func(table ddl.Name) bool {
		isWanted := wanted == nil || wanted(ddl.Object{Type: ddl.TableObject, Name: table})
		return planned[table] || !isWanted || definitions.Rules.Map(table).LeftOut != ""
	})
	if len(unplanned) == 0 {
		return nil
	}
	// A plan leaves out some tables on purpose, such as the copy that an online schema change makes of a shard.
	second, err := definitions.Plan(ctx, wanted)
	if err != nil {
		return err
	}
	planned = second.Sources()
	if slices.ContainsFunc(unplanned, func(table ddl.Name) bool { return planned[table] }) {
		return ErrDDLSince
	}
	return nil
}

// LogWarnings logs what a plan will not make quite as it is on the source.
func LogWarnings(log zerolog.Logger, plan *objects.Plan) {
	for _, warning := range plan.Warnings {
		log.Warn().Str("warning", server.Mask(&warning)).Msg("the copy will differ from the source")
	}
}

func statementsIn(t *binlog.Transaction, to *target.Server) (all []*ddl.Statement) {
	for i := range t.Changes {
		if t.Changes[i].Op == binlog.Query {
			all = append(all, ddlexec.Parse(t.Changes[i].Statement, to))
		}
	}
	return all
}

// Begin orders a copy of everything in a plan, into tables that are empty or missing.
func (p *Progress) Begin(plan *objects.Plan) {
	p.locked(func() { p.order.Fresh = true })
	p.add(plan)
}

// BeginAgain is like Begin, and first has the target's objects dropped: those that the plan creates, and those in old.
func (p *Progress) BeginAgain(plan *objects.Plan, old []ddl.Object) {
	p.Begin(plan)
	p.Replace(plan)
	isPlanned := map[ddl.Name]bool{}
	for _, t := range plan.Tables {
		isPlanned[t.To] = true
	}
	old = slices.DeleteFunc(old, func(o ddl.Object) bool { return o.Type == ddl.TableObject && isPlanned[o.Name] })
	p.locked(func() { p.order.Drop = append(p.order.Drop, old...) })
}

// Replace has the target rid of what a plan would create, and of the rows of the tables that the plan keeps.
func (p *Progress) Replace(plan *objects.Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range plan.Objects {
		if o.Type != ddl.DatabaseObject {
			p.order.Drop = append(p.order.Drop, o.Object)
		}
	}
	for _, t := range plan.Tables {
		if t.Kept {
			p.order.Empty = append(p.order.Empty, t.To)
		}
	}
}

// add has a plan's objects created, and its tables filled.
func (p *Progress) add(plan *objects.Plan) {
	p.locked(func() { p.creates = plan.Objects })
	for _, t := range plan.Tables {
		for _, name := range t.Sources {
			p.put(name, tableState{})
		}
	}
}

// Hold orders a copy of the source's tables that match some patterns.
func (p *Progress) Hold(patterns []rules.Pattern) {
	p.locked(func() {
		for _, pattern := range patterns {
			if !slices.Contains(p.order.Held, pattern) {
				p.order.Held = append(p.order.Held, pattern)
			}
		}
	})
	for _, t := range p.where(func(t *table) bool { return matchesAny(patterns, t.name) }) {
		p.remove(t.name)
	}
}

// Remember keeps a list of what the pipeline has put on the target, and whether that list is complete.
func (p *Progress) Remember(replicated []ddl.Object, isComplete bool) {
	p.locked(func() { p.order.Replicated, p.order.KnowsReplicated = replicated, isComplete })
}

// Placed lists what the copy knows to be the pipeline's on the target, and says whether nothing else was when the copy was ordered.
func (p *Progress) Placed() (placed []ddl.Object, isComplete bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	placed = slices.Concat(p.order.Replicated, p.order.Drop)
	for _, t := range p.tables {
		placed = append(placed, ddl.Object{Type: ddl.TableObject, Name: t.To})
	}
	return placed, p.order.Fresh || p.order.KnowsReplicated
}

// Held matches the source's tables whose copy has been ordered, and has yet to begin.
func (p *Progress) Held() []rules.Pattern { return p.currentOrder().Held }

// IsHeld reports whether a copy of one of the source's tables has been ordered, and has yet to begin.
func (p *Progress) IsHeld(table ddl.Name) bool { return matchesAny(p.currentOrder().Held, table) }

// IsCreating reports whether some of the objects that have been planned may not exist yet.
func (p *Progress) IsCreating() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.creates) > 0
}

func matchesAny(patterns []rules.Pattern, table ddl.Name) bool {
	return slices.ContainsFunc(patterns, func(p rules.Pattern) bool { return p.Matches(table) })
}
