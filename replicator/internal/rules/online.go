package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// workingNamePattern matches the names that gh-ost and pt-online-schema-change give their tables.
var workingNamePattern = regexp.MustCompile(`^(_+?)(.+?)((?:_\d{14})?_del|_gho|_ghc|_ghk|_new|_old)$`)

// workingTableName is a table that is named as a part of an online schema change of base. It may be an ordinary table all the same.
type workingTableName struct {
	base           ddl.Name
	prefix, suffix string
}

// isRetired reports whether w has the name that the original table gets at the end. No tool writes rows to that.
func (w workingTableName) isRetired() bool {
	return w.suffix == "_old" || strings.HasSuffix(w.suffix, "_del")
}

// workingTable reports false for a table whose own name is spelled out by a rule.
func (r Rules) workingTable(name ddl.Name) (workingTableName, bool) {
	parts := workingNamePattern.FindStringSubmatch(name.Table)
	spellsOut := func(p Pattern) bool { return !isWild(p.Table) && p.Matches(name) }
	if parts == nil || slices.ContainsFunc(r.patterns(), spellsOut) {
		return workingTableName{}, false
	}
	w := workingTableName{base: ddl.Name{Schema: name.Schema, Table: parts[2]}, prefix: parts[1], suffix: parts[3]}
	// pt-online-schema-change adds underscores until its name is free.
	bare := strings.TrimLeft(w.base.Table, "_")
	if len(r.Include) > 0 && r.mapByOwnName(w.base).LeftOut == Excluded {
		w.prefix += strings.TrimSuffix(w.base.Table, bare)
		w.base.Table = bare
	}
	return w, true
}

// mapWorking sends a working table where its base goes. Own is the mapping of the working table's own name, and gives the filters.
func (r Rules) mapWorking(w workingTableName, own Mapping) Mapping {
	base := r.mapByOwnName(w.base)
	switch {
	case base.LeftOut == "" && !base.Merged:
		base.To.Table = w.prefix + base.To.Table + w.suffix
		return Mapping{To: base.To, Skip: own.Skip}
	case base.LeftOut != "" && own.LeftOut == "" && !w.isRetired():
		// The working table may hold a copy of rows that must not reach the target.
		name := ddl.Name{Schema: w.base.Schema, Table: w.prefix + w.base.Table + w.suffix}
		return Mapping{To: name, LeftOut: base.LeftOut, ShadowOf: w.base}
	}
	return own
}

// isWorkingTableOf reports whether name is that of a working table of base, with any number of underscores before it.
func isWorkingTableOf(name, base ddl.Name) (w workingTableName, ok bool) {
	parts := workingNamePattern.FindStringSubmatch(name.Table)
	if parts == nil || name.Schema != base.Schema {
		return workingTableName{}, false
	}
	return workingTableName{base, parts[1], parts[3]}, strings.TrimLeft(parts[2], "_") == strings.TrimLeft(base.Table, "_")
}

// Retires reports whether an effect is the rename that takes a table out of use at the end of an online schema change.
func Retires(e ddl.Effect) bool {
	w, ok := isWorkingTableOf(e.To, e.Name)
	return e.Action == ddl.Renames && ok && w.isRetired()
}

// isDisposable reports whether a table belongs to an online schema change, and holds no row that a filter has kept.
func (p *planner) isDisposable(name ddl.Name) bool {
	w, ok := p.workingTable(name)
	if !ok {
		return false
	}
	return strings.HasPrefix(w.suffix, "_gh") || p.sourceHas(table(name)) == Retired || !p.facts.TargetHasRows(p.Map(name).To)
}

// CutOver is the end of an online schema change, when Copy takes the place of Table. All its names are the source's.
type CutOver struct {
	Table, Copy ddl.Name
	// Retired is the name that Table gets. It is zero if Table is dropped.
	Retired ddl.Name
}

// IsCopyOf reports whether a table is named as the copy that an online schema change makes of base.
func IsCopyOf(name, base ddl.Name) bool {
	w, ok := isWorkingTableOf(name, base)
	return ok && w.isCopy()
}

// IsCopy reports whether a table is named as the copy that an online schema change makes of some table.
func IsCopy(name ddl.Name) bool {
	parts := workingNamePattern.FindStringSubmatch(name.Table)
	return parts != nil && workingTableName{suffix: parts[3]}.isCopy()
}

func (w workingTableName) isCopy() bool { return w.suffix == "_new" || w.suffix == "_gho" }

// MapAmong is like Map, but it leaves out the working tables of a shard. Only the shard's existence tells them from ordinary
// tables with such names. SourceTables lists the source's tables that lead to one of the target's.
func (r Rules) MapAmong(name ddl.Name, sourceTables func(to ddl.Name) []ddl.Name) Mapping {
	if len(r.Routes) == 0 {
		return r.Map(name)
	}
	// No tool creates a table named _old. Only the rename that retires a shard shows that one is a working table.
	w, ok := r.workingTable(name)
	if ok && w.suffix != "_old" && r.IsShard(w.base, sourceTables) {
		return Mapping{To: name, LeftOut: Excluded, ShadowOf: w.base}
	}
	return r.Map(name)
}

// IsShard reports whether the source has a table, and the rules merge it with others.
func (r Rules) IsShard(name ddl.Name, sourceTables func(to ddl.Name) []ddl.Name) bool {
	m := r.Map(name)
	if m.LeftOut != "" {
		return false
	}
	tables := sourceTables(m.To)
	return slices.Contains(tables, name) && (m.Merged || len(tables) > 1)
}

// cutOverOf finds the copy that takes the place of a table which the statement retires.
func (p *planner) cutOverOf(retirement ddl.Effect) (CutOver, bool) {
	for _, e := range p.effects {
		_, isWorking := isWorkingTableOf(e.Name, retirement.Name)
		if e.Action == ddl.Renames && e.To == retirement.Name && isWorking {
			return CutOver{Table: retirement.Name, Copy: e.Name, Retired: retirement.To}, true
		}
	}
	return CutOver{}, false
}

// shardCutOver reports whether all that the statement does is to end an online schema change of a shard.
func (p *planner) shardCutOver() (CutOver, bool) {
	if len(p.effects) != 2 || !Retires(p.effects[0]) || !p.IsShard(p.effects[0].Name, p.facts.SourceTables) {
		return CutOver{}, false
	}
	cutOver, ok := p.cutOverOf(p.effects[0])
	return cutOver, ok && p.Map(cutOver.Copy).LeftOut != ""
}

// planRetirement plans the end of an online schema change of a table that is not merged.
// A filtered table's rows can be put right in its copy, but only if the copy has got all that the tool wrote to it.
func (p *planner) planRetirement(e ddl.Effect) error {
	m := p.Map(e.Name)
	cutOver, hasCopy := p.cutOverOf(e)
	if len(m.Skip) > 0 && (!hasCopy || p.Map(cutOver.Copy).SkipsWrites()) {
		return replacesFiltered(e.Name)
	}
	if hasCopy {
		p.CutOvers = append(p.CutOvers, cutOver)
	}
	return nil
}

// hasCopy reports whether pt-online-schema-change is at work on a table. Its drop_swap method drops the original.
func (p *planner) hasCopy(name ddl.Name) bool {
	return p.sourceHas(table(perconaCopy(name))) == Present
}

func perconaCopy(name ddl.Name) ddl.Name {
	return ddl.Name{Schema: name.Schema, Table: "_" + name.Table + "_new"}
}
