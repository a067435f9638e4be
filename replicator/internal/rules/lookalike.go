package rules

import (
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// Lookalike is a table that is left out only because it is named like a working table of a shard.
// Applications also use the names _T_new and _T_del, so it may be an ordinary table.
type Lookalike struct {
	Name, Shard ddl.Name
	// MayBeCopy says that it has the name of pt-online-schema-change's copy. Otherwise no tool writes to it.
	MayBeCopy bool
}

// Lookalike reports whether a table is one. SourceTables is as for MapAmong.
func (r Rules) Lookalike(name ddl.Name, sourceTables func(to ddl.Name) []ddl.Name) (Lookalike, bool) {
	if r.MapAmong(name, sourceTables).LeftOut == "" || r.Map(name).LeftOut != "" {
		return Lookalike{}, false
	}
	w, _ := r.workingTable(name)
	return Lookalike{Name: name, Shard: w.base, MayBeCopy: w.suffix == "_new"}, w.suffix == "_new" || w.suffix == "_del"
}

// Stop is the stop for a change to l that no online schema change explains.
func (l Lookalike) Stop() *fault.Stop {
	return fault.Stopf("if it is a tool's table, exclude it; if not, create it on the target unless it is there, and spell out its name in include; then resume",
		"it is named like a working table of shard %s, but no known online schema change makes this change to it", l.Shard).On(l.Name)
}

// checkLookalike returns a Stop for an effect on a table that is left out as a shard's working table, and is shown to be an ordinary one.
func (p *planner) checkLookalike(e ddl.Effect) error {
	l, isLookalike := p.Lookalike(e.Name, p.facts.SourceTables)
	if !isLookalike || e.Action == ddl.Creates {
		return nil
	}
	if e.Action != ddl.Alters && e.Action != ddl.Drops {
		return l.Stop() // No tool removes rows by DDL.
	}
	// The pipeline never creates a shard's working table, so the target has one only if it was loaded with it.
	to := p.Rules.Map(e.Name).To
	if to != p.Map(l.Shard).To && p.facts.TargetType(to) != "" {
		return l.Stop()
	}
	return nil
}
