package rules

import (
	"cmp"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// The bodies of views, triggers, routines and events name the source's tables, and are never rewritten.
// So each is replicated only where those names hold on the target.

// reasonUnlessVerbatim says why something that names a table cannot be replicated.
func (r Rules) reasonUnlessVerbatim(name ddl.Name) Reason {
	if r.Verbatim(name) {
		return ""
	}
	return cmp.Or(r.Map(name).LeftOut, Excluded)
}

func (p *planner) viewEffect(e ddl.Effect) Reason {
	reason := p.reasonUnlessVerbatim(e.Name)
	switch {
	case reason != "":
		return reason
	case p.dropsNothing(e):
		return Excluded
	case p.IsZero():
		return ""
	case e.Action == ddl.Drops && p.facts.TargetType(e.Name) != ddl.ViewObject:
		return Excluded
	case e.Action == ddl.Drops:
		return ""
	}
	for _, ref := range p.Statement.Refs[1:] {
		if !isSystem(ref.Folded().Schema) && (!p.Verbatim(ref.Name) || p.isLeftOutView(ref.Name)) {
			return Excluded
		}
	}
	return ""
}

func (p *planner) isLeftOutView(name ddl.Name) bool {
	presence := p.sourceHas(view(name))
	onTarget := p.facts.TargetType(name)
	return presence == NotReplicated && onTarget != ddl.TableObject || presence == Present && onTarget == ""
}

// renamesView reports whether RENAME TABLE acts on a view. One that was renamed before the pipeline first looked is known by its new name.
func (p *planner) renamesView(e ddl.Effect) bool {
	isView := func(name ddl.Name) bool {
		presence := p.sourceHas(view(name))
		return presence == Present || presence == NotReplicated
	}
	return isView(e.Name) || isView(e.To)
}

func (p *planner) renameView(e ddl.Effect) (Reason, error) {
	switch {
	case p.Verbatim(e.Name) != p.Verbatim(e.To):
		return "", movesAcrossRules(e.Name, e.To)
	case !p.Verbatim(e.Name), p.sourceHas(view(e.Name)) == NotReplicated, p.facts.TargetType(e.Name) == "":
		return Excluded, nil
	}
	return "", nil
}

func (p *planner) triggerEffect(e ddl.Effect) Reason {
	reason := p.mapDatabase(e.Schema).leftOut
	if reason != "" || p.IsZero() && !p.dropsNothing(e) {
		return reason
	}
	// DROP TRIGGER does not name the table.
	hostOnTarget := p.facts.TargetTrigger(e.Name)
	if e.Action == ddl.Drops {
		if hostOnTarget == (ddl.Name{}) || p.dropsNothing(e) {
			return Excluded
		}
		return p.reasonUnlessVerbatim(hostOnTarget)
	}
	// A table that a filter kept still has the triggers that the source dropped with it.
	if hostOnTarget == e.Host && p.Map(e.Host).Skips(Drop) && !e.Optional && p.sourceHas(e.Object) != Absent {
		p.Drops = append(p.Drops, e.Object)
	}
	return p.reasonUnlessVerbatim(e.Host)
}

// programEffect handles routines and events.
func (p *planner) programEffect(e ddl.Effect) (Reason, error) {
	reason := p.ProgramsLeftOut(e.Schema)
	switch {
	case e.Action == ddl.Renames && (reason == "") != (p.ProgramsLeftOut(e.To.Schema) == ""):
		return "", movesAcrossRules(e.Name, e.To)
	case reason == "" && p.dropsNothing(e):
		return Excluded, nil
	}
	return reason, nil
}

// ProgramsLeftOut says why the routines and events of a source database are not replicated.
func (r Rules) ProgramsLeftOut(schema string) Reason {
	p := r.mapDatabase(schema)
	if p.leftOut == "" && (p.name != schema || !p.whole) {
		return Excluded
	}
	return p.leftOut
}
