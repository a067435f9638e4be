package rules

import (
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// filteredBy gives the filters that leave out each way to remove rows.
var filteredBy = map[ddl.Action][]Action{
	ddl.Drops:           {Drop},
	ddl.Truncates:       {Truncate},
	ddl.DropsPartitions: {Drop, Truncate},
}

func (p *planner) tableEffect(e ddl.Effect) (Reason, error) {
	if e.Action == ddl.Renames || e.Action == ddl.MovesRows {
		return p.planMove(e)
	}
	m := p.Map(e.Name)
	switch {
	case m.LeftOut != "":
		return m.LeftOut, p.checkLookalike(e)
	case e.Action == ddl.Creates && e.Optional && !p.isMerged(e.Name) && p.mayBeTargetsOwn(e.Object):
		return "", unknownOrigin(e.Name, m.To)
	case e.Action == ddl.Creates:
		return p.planCreate(e), nil
	case e.Action == ddl.Alters:
		p.Shared = p.Statement.Verb == ddl.Alter && p.isMerged(e.Name)
		return "", nil
	}
	return p.planRemoval(e, m)
}

func (p *planner) planCreate(e ddl.Effect) Reason {
	model := p.Statement.Named(ddl.Model)
	if model != (ddl.Name{}) && model != e.Name && p.Map(model).To == p.Map(e.Name).To && p.Map(model).LeftOut == "" {
		return Excluded // The table is a new shard, like one that is merged already.
	}
	return ""
}

// mayExist reports whether the target may rightly have a table that the source creates.
func (p *planner) mayExist(name ddl.Name) bool {
	return p.Map(name).Skips(Drop) && p.sourceHas(table(name)) != Absent || p.isMerged(name)
}

// planRemoval handles every effect that removes rows of a replicated table.
func (p *planner) planRemoval(e ddl.Effect, m Mapping) (Reason, error) {
	drops := e.Action == ddl.Drops
	switch {
	case p.dropsNothing(e):
		return Excluded, nil
	case slices.ContainsFunc(filteredBy[e.Action], m.Skips) && (!drops || !p.isDisposable(e.Name)):
		return Filtered, nil
	case p.isMerged(e.Name):
		if (drops || e.Action == ddl.Truncates) && !p.facts.TargetHasRows(m.To) {
			return Excluded, nil
		}
		return "", removesShard(e.Name, m.To)
	case len(m.Skip) > 0 && e.Action == ddl.PrunesRows:
		return "", prunesFiltered(e.Name)
	case len(m.Skip) > 0 && drops && p.hasCopy(e.Name):
		return "", replacesFiltered(e.Name)
	case e.Optional && p.mayBeTargetsOwn(e.Object):
		return "", unknownOwner(e.Name, m.To)
	case drops && p.Statement.Kind == ddl.Table && p.hasCopy(e.Name):
		p.CutOvers = append(p.CutOvers, CutOver{Table: e.Name, Copy: perconaCopy(e.Name)})
	}
	return "", nil
}

// planMove handles a rename, and rows that pass between a partition and a table.
func (p *planner) planMove(e ddl.Effect) (Reason, error) {
	from := p.Map(e.Name)
	to := p.Map(e.To)
	keepsFilters := !slices.ContainsFunc(from.Skip, func(a Action) bool { return !to.Skips(a) })
	switch {
	case from.LeftOut != "" && (to.LeftOut != "" || Retires(e)):
		return from.LeftOut, nil
	case from.LeftOut != "" || to.LeftOut != "":
		return "", movesAcrossRules(e.Name, e.To)
	case p.IsZero() && !Retires(e):
		return "", nil
	case p.facts.TargetType(from.To) != ddl.TableObject && p.renamesView(e):
		return p.renameView(e)
	case from.To == to.To && e.Name != e.To && e.Action == ddl.Renames && keepsFilters:
		return Excluded, nil // The rows stay in the same table of the target's.
	case p.isMerged(e.Name):
		return "", movesShard(e.Name, from.To)
	case p.isMerged(e.To):
		return "", movesShard(e.To, to.To)
	case Retires(e):
		return "", p.planRetirement(e)
	case !keepsFilters:
		return "", leavesFilter(e.Name, e.To)
	case e.Action == ddl.Renames && p.isNameOfKeptTable(e.To):
		return "", renamesOntoKept(e.Name, to.To)
	}
	return "", nil
}

// isNameOfKeptTable reports whether a name that a RENAME takes is free on the source, but not on the target, where a filter left out its drop.
func (p *planner) isNameOfKeptTable(name ddl.Name) bool {
	m := p.Map(name)
	freesName := func(e ddl.Effect) bool { return e.Name == name }
	return m.Skips(Drop) && !slices.ContainsFunc(p.effects, freesName) && p.facts.TargetType(m.To) != ""
}

// isMerged reports whether a table's place on the target may hold rows from elsewhere.
// Where the routes are written to merge, it always may: another pipeline can bring more shards.
func (p *planner) isMerged(name ddl.Name) bool {
	if len(p.Routes) == 0 {
		return false
	}
	m := p.Map(name)
	routes := slices.DeleteFunc(slices.Clone(p.Routes), func(route Route) bool { return !route.leadsTo(m.To) })
	if m.Merged && (len(routes) > 1 || slices.ContainsFunc(routes, Route.merges)) {
		return true
	}
	isOther := func(other ddl.Name) bool { return other != name && !p.isDroppedWithDatabase(other) }
	mayHaveExisted := func(other ddl.Name) bool { return isOther(other) && p.sourceHas(table(other)) == Unknown }
	return slices.ContainsFunc(p.facts.SourceTables(m.To), isOther) || slices.ContainsFunc(p.Origins(m.To), mayHaveExisted)
}

// isDroppedWithDatabase reports whether the statement drops the database of a table, and no filter keeps the table.
func (p *planner) isDroppedWithDatabase(name ddl.Name) bool {
	first := p.effects[0]
	return first.Type == ddl.DatabaseObject && first.Schema == name.Schema && !p.Map(name).Skips(Drop)
}

// Origins lists the names on the source that the rules would lead to a table of the target's.
// A route that merges gives its own pattern, which stands for all its shards.
func (r Rules) Origins(to ddl.Name) []ddl.Name {
	names := []ddl.Name{to}
	for _, route := range r.Routes {
		from := ddl.Name(route.From)
		if route.To.Schema == "*" {
			from.Schema = to.Schema
		}
		if route.To.Table == "*" {
			from.Table = to.Table
		}
		if !slices.Contains(names, from) {
			names = append(names, from)
		}
	}
	return slices.DeleteFunc(names, func(name ddl.Name) bool { return !r.leadsTo(name, to) })
}

func (r Rules) leadsTo(from, to ddl.Name) bool {
	m := r.Map(from)
	return m.LeftOut == "" && m.To.Folded() == to.Folded()
}
