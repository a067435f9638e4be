package rules

import (
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Plan is what the target does for one statement of the source.
type Plan struct {
	// LeftOut says why the target does nothing.
	LeftOut Reason
	// Drops lists the objects that are dropped first, if they exist.
	Drops []ddl.Object
	// CutOvers are prepared next.
	CutOvers []CutOver
	// Statement comes last. It is nil if nothing more is needed.
	Statement *ddl.Statement
	// Shared says that the Statement alters a table which holds the rows of several source tables.
	Shared bool
	// KeepsDatabase says that the Statement creates a database which the target has kept. That one must get its defaults.
	KeepsDatabase bool
	// ShardCutOver is set when an online schema change ends on a shard. Its copy never reached the target,
	// so the merged table gets the tool's ALTER in place of the Statement.
	ShardCutOver *CutOver
}

// planner applies the rules to each effect of one statement.
type planner struct {
	Rules
	Plan
	facts   Facts
	effects []ddl.Effect
}

// PlanFor decides what becomes of a statement, or returns a Stop. It edits the statement, unless no rule touches it.
func (r Rules) PlanFor(s *ddl.Statement, facts Facts) (Plan, error) {
	p := &planner{Rules: r, Plan: Plan{Statement: s}, facts: facts, effects: s.Effects()}
	reason, err := p.planStatement(s)
	if reason != "" || err != nil {
		return Plan{LeftOut: reason}, err
	}
	return p.Plan, nil
}

// Rewrite edits a statement that creates an object for an empty target, or says why it is left out.
func (r Rules) Rewrite(s *ddl.Statement) (Reason, error) {
	plan, err := r.PlanFor(s, noFacts{})
	return plan.LeftOut, err
}

func (p *planner) planStatement(s *ddl.Statement) (Reason, error) {
	switch {
	case s.Kind == ddl.Account:
		return Account, nil
	case s.Kind == ddl.Local && s.MayCallFunction:
		return "", callsFunction()
	case s.Kind == ddl.Local:
		return Local, nil
	case s.Kind == ddl.Data:
		return p.planRowChange(s)
	case len(p.effects) == 0:
		return "", nil
	case s.Kind == ddl.Database:
		return p.planDatabase(s)
	}
	if cutOver, ok := p.shardCutOver(); ok {
		p.ShardCutOver = &cutOver
		return "", nil
	}
	reasons := make([]Reason, len(p.effects))
	for i, e := range p.effects {
		var err error
		if reasons[i], err = p.planEffect(e); err != nil {
			return "", err
		}
		if reasons[i] == "" && p.wouldAdoptOwn(e) {
			return "", adoptsOwn(p.onTarget(e.Object))
		}
	}
	return p.edit(s, reasons)
}

// planEffect says why an effect is left out, or returns a Stop.
func (p *planner) planEffect(e ddl.Effect) (reason Reason, err error) {
	switch e.Type {
	case ddl.TableObject:
		return p.tableEffect(e)
	case ddl.ViewObject:
		reason = p.viewEffect(e)
	case ddl.TriggerObject:
		reason = p.triggerEffect(e)
	default:
		reason, err = p.programEffect(e)
	}
	switch {
	case reason != "" || err != nil || !e.Optional || !p.mayBeTargetsOwn(e.Object):
		return reason, err
	case e.Action == ddl.Creates:
		return "", unknownOrigin(e.Name, e.Name)
	}
	return "", unknownOwner(e.Name, e.Name)
}

// mayBeTargetsOwn reports whether the target has an object, and nothing shows whether that came from the source.
// A statement with IF EXISTS, IF NOT EXISTS or OR REPLACE does not show it: the source logs it either way.
func (p *planner) mayBeTargetsOwn(o ddl.Object) bool {
	return p.targetHas(o) && p.facts.MayBeTargetsOwn(o)
}

// wouldAdoptOwn reports whether a CREATE ... IF NOT EXISTS made a new object on the source, and would find one of the target's own.
// Later statements would then change that object as if it had come from the source.
func (p *planner) wouldAdoptOwn(e ddl.Effect) bool {
	return e.Action == ddl.Creates && e.Optional && p.wouldReplaceOwn(e.Object) && p.sourceHas(e.Object) == Absent
}

// onTarget gives an object the name that it has on the target. Only tables are routed.
func (p *planner) onTarget(o ddl.Object) ddl.Object {
	if o.Type == ddl.TableObject {
		o.Name = p.Map(o.Name).To
	}
	return o
}

// wouldReplaceOwn reports whether the target has an object of its own where the source creates one.
func (p *planner) wouldReplaceOwn(o ddl.Object) bool {
	return p.targetHas(o) && (o.Type != ddl.TableObject || p.sourceHas(o) == Absent && !p.isMerged(o.Name))
}

// targetHas reports whether the place of one of the source's objects is taken on the target.
func (p *planner) targetHas(o ddl.Object) bool {
	switch o.Type {
	case ddl.TableObject:
		return p.facts.TargetType(p.Map(o.Name).To) != ""
	case ddl.TriggerObject:
		return p.facts.TargetTrigger(o.Name) != ddl.Name{}
	}
	return slices.ContainsFunc(p.facts.TargetObjects(o.Schema), func(other ddl.Object) bool {
		return other.Type == o.Type && other.Folded() == o.Folded()
	})
}

// Map says where a table goes, given the tables that the source has now.
func (p *planner) Map(name ddl.Name) Mapping { return p.MapAmong(name, p.facts.SourceTables) }

// sourceHas says whether the source has an object.
func (p *planner) sourceHas(o ddl.Object) Presence { return p.facts.SourceHas(o) }

// dropsNothing reports whether a drop found nothing on the source that had reached the target.
func (p *planner) dropsNothing(e ddl.Effect) bool {
	if e.Action != ddl.Drops {
		return false
	}
	presence := p.sourceHas(e.Object)
	return presence == NotReplicated || e.Optional && presence == Absent
}
