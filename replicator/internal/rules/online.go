package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// workingName matches the names that gh-ost and pt-online-schema-change give their tables.
var workingName = regexp.MustCompile(`^(_+?)(.+?)((?:_\d{14})?_del|_gho|_ghc|_ghk|_new|_old)$`)

// working is a table that is named as a part of an online schema change of base. It may be an ordinary table all the same.
type working struct {
	base           ddl.Name
	prefix, suffix string
}

// isRetired reports whether w has the name that the original table gets at the end. No tool writes rows to that.
func (w working) isRetired() bool { return w.suffix == "_old" || strings.HasSuffix(w.suffix, "_del") }

// workingTable reports false for a table whose own name is spelled out by a rule.
func (r Rules) workingTable(name ddl.Name) (working, bool) {
	parts := workingName.FindStringSubmatch(name.Table)
	spellsOut := func(p Pattern) bool { return !isWild(p.Table) && p.Matches(name) }
	if parts == nil || slices.ContainsFunc(r.patterns(), spellsOut) {
		return working{}, false
	}
	w := working{base: ddl.Name{Schema: name.Schema, Table: parts[2]}, prefix: parts[1], suffix: parts[3]}
	// pt-online-schema-change adds underscores until its name is free.
	bare := strings.TrimLeft(w.base.Table, "_")
	if len(r.Include) > 0 && r.mapOwn(w.base).LeftOut == Excluded {
		w.prefix += strings.TrimSuffix(w.base.Table, bare)
		w.base.Table = bare
	}
	return w, true
}

// mapWorking sends a working table where its base goes. Own is where its own name would send it, and gives its filters.
func (r Rules) mapWorking(w working, own Mapping) Mapping {
	base := r.mapOwn(w.base)
	switch {
	case base.LeftOut == "" && !base.Merged:
		base.To.Table = w.prefix + base.To.Table + w.suffix
		return Mapping{To: base.To, Skip: own.Skip}
	case base.LeftOut != "" && own.LeftOut == "" && !w.isRetired():
		// It may hold a copy of rows that must not reach the target.
		name := ddl.Name{Schema: w.base.Schema, Table: w.prefix + w.base.Table + w.suffix}
		return Mapping{To: name, LeftOut: base.LeftOut, ShadowOf: w.base}
	}
	return own
}

// isWorkingTableOf reports whether name is that of a working table of base, with any number of underscores before it.
func isWorkingTableOf(name, base ddl.Name) (w working, ok bool) {
	parts := workingName.FindStringSubmatch(name.Table)
	if parts == nil || name.Schema != base.Schema {
		return working{}, false
	}
	return working{base, parts[1], parts[3]}, strings.TrimLeft(parts[2], "_") == strings.TrimLeft(base.Table, "_")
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
	return strings.HasPrefix(w.suffix, "_gh") || p.has(table(name)) == Retired || !p.facts.TargetHasRows(p.Map(name).To)
}

// retireFiltered handles the end of an online schema change of a filtered table. The copy holds only the source's rows.
func (p *planner) retireFiltered(e ddl.Effect) error {
	m := p.Map(e.Name)
	incoming := slices.IndexFunc(p.effects, func(other ddl.Effect) bool {
		_, isCopy := isWorkingTableOf(other.Name, e.Name)
		return other.Action == ddl.Renames && other.To == e.Name && isCopy
	})
	if incoming < 0 || m.Skips(Insert) || m.Skips(Update) {
		return replacesFiltered(e.Name)
	}
	p.Carries = append(p.Carries, Carry{From: m.To, To: p.Map(p.effects[incoming].Name).To})
	return nil
}

// hasCopy reports whether pt-online-schema-change is at work on a table. Its drop_swap method drops the original.
func (p *planner) hasCopy(name ddl.Name) bool {
	return p.has(table(ddl.Name{Schema: name.Schema, Table: "_" + name.Table + "_new"})) == Present
}
