package histories_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/rules"
)

// This file is a naive model of the rules. It maps whole states, and knows nothing of statements.

// The tables and databases that the rules speak of.
var (
	auditTable  = name{"app", "audit"}
	auditCopy   = name{"app", "audit_copy"}
	shardTables = []name{{"shard_1", "orders"}, {"shard_2", "orders"}}
	mergedTable = name{"merged", "orders"}
)

const scratchPrefix = "tmp"

// ruleSet is a pipeline's rules, as the model sees them.
type ruleSet struct {
	excludeScratch bool
	excludeAux     bool
	byInclude      bool   // aux is left out by naming all else
	auxTo          string // the database that aux is routed to, if any
	renameAudit    bool
	mergeShards    bool
	auditSkips     []rules.Action
}

func drawRules(r *rand.Rand) ruleSet {
	if chance(r, 55) {
		return ruleSet{}
	}
	set := ruleSet{excludeScratch: chance(r, 40), renameAudit: chance(r, 15), mergeShards: chance(r, 25)}
	switch r.IntN(4) {
	case 0:
		set.excludeAux, set.byInclude = true, chance(r, 60)
	case 1:
		set.auxTo = "moved"
	}
	if chance(r, 30) {
		set.auditSkips = pick(r, [][]rules.Action{
			{rules.Delete}, {rules.Delete, rules.Truncate}, {rules.Delete, rules.Truncate, rules.Drop},
			{rules.Truncate, rules.Drop}, {rules.Update}, {rules.Insert, rules.Update, rules.Delete},
		})
	}
	return set
}

// onlyExcludes reports whether a native replica's filters can do what the rules do.
func (s ruleSet) onlyExcludes() bool {
	return s.auxTo == "" && !s.renameAudit && !s.mergeShards && len(s.auditSkips) == 0
}

func (s ruleSet) isZero() bool { return s.onlyExcludes() && !s.excludeScratch && !s.excludeAux }

func (n name) pattern() rules.Pattern { return rules.Pattern{Schema: n.database, Table: n.table} }

// config spells the rules for the pipeline.
func (s ruleSet) config() (c rules.Rules) {
	route := func(from, to name) { c.Routes = append(c.Routes, rules.Route{From: from.pattern(), To: to.pattern()}) }
	if s.excludeScratch {
		c.Exclude = append(c.Exclude, name{"*", scratchPrefix + "*"}.pattern())
	}
	if s.excludeAux && s.byInclude {
		c.Include = append(c.Include, name{"app", "*"}.pattern(), name{"shard_?", "*"}.pattern())
	} else if s.excludeAux {
		c.Exclude = append(c.Exclude, name{"aux", "*"}.pattern())
	}
	if s.auxTo != "" {
		route(name{"aux", "*"}, name{s.auxTo, "*"})
	}
	if s.renameAudit {
		route(auditTable, auditCopy)
	}
	if s.mergeShards {
		route(name{"shard_*", "orders"}, mergedTable)
	}
	if len(s.auditSkips) > 0 {
		c.Filters = []rules.Filter{{Tables: auditTable.pattern(), Skip: s.auditSkips}}
	}
	return c
}

// destination says where a source table goes, and is false if it is left out.
func (s ruleSet) destination(n name) (name, bool) {
	switch {
	case s.excludeAux && n.database == "aux", s.excludeScratch && strings.HasPrefix(n.table, scratchPrefix):
		return name{}, false
	case s.auxTo != "" && n.database == "aux":
		return name{s.auxTo, n.table}, true
	case s.renameAudit && n == auditTable:
		return auditCopy, true
	case s.mergeShards && slices.Contains(shardTables, n):
		return mergedTable, true
	}
	return n, true
}

// expectation is the state that a target should be in.
type expectation struct {
	state
	// commonColumns lists, for a merged table whose shards differ, the columns that all of them have.
	commonColumns map[name][]string
	// anyDatabases says that a database without tables may be there or not.
	anyDatabases bool
	// ignored are the names of which the model says nothing.
	ignored func(name) bool
}

func (e expectation) ignores(n name) bool { return e.ignored != nil && e.ignored(n) }

// expect returns the target that belongs to a moment of the source.
func expect(m moment, withTriggers bool) expectation {
	e := expectation{state: state{databases: m.source.databases, tables: maps.Clone(m.foreign)}, commonColumns: map[name][]string{}}
	for _, n := range m.source.names() {
		to, replicated := m.rules.destination(n)
		if replicated {
			e.add(to, m.source.tables[n])
		}
	}
	if len(m.rules.auditSkips) > 0 {
		to, _ := m.rules.destination(auditTable)
		delete(e.tables, to)
		if m.keptAudit != nil {
			e.tables[to] = *m.keptAudit
		}
	}
	for _, o := range m.source.objects {
		subject := name{o.name.database, o.host}
		to, replicated := m.rules.destination(subject)
		if replicated && to == subject && (withTriggers || o.kind != "TRIGGER") {
			e.objects = append(e.objects, o)
		}
	}
	if !m.rules.isZero() {
		e.anyDatabases, e.ignored = true, m.isUnmodelled
	}
	return e
}

// isUnmodelled is true of the working tables of an online schema change, which live for a few statements,
// and of what the target keeps of a database that a reload has excluded, but for its tables.
func (m moment) isUnmodelled(n name) bool {
	_, isTable := m.foreign[n]
	return strings.HasPrefix(n.table, "_") || m.auxAbandoned && n.database == "aux" && !isTable
}

// add puts a source table into the target, or merges it with the shard that is there.
func (e *expectation) add(to name, t table) {
	first, merging := e.tables[to]
	if !merging {
		e.tables[to] = t
		return
	}
	all := table{created: first.created, indexes: first.indexes, columns: slices.Clone(first.columns)}
	var common []string
	for _, c := range t.columns {
		if slices.Contains(first.columnNames(), c.name) {
			common = append(common, c.name)
		} else {
			all.columns = append(all.columns, c)
		}
	}
	for _, shard := range []table{first, t} {
		for _, row := range shard.rows {
			wide := make([]string, len(all.columns))
			for i, c := range shard.columns {
				wide[slices.Index(all.columnNames(), c.name)] = row[i]
			}
			all.rows = append(all.rows, wide)
		}
	}
	if first.created != t.created {
		e.commonColumns[to] = common
	}
	e.tables[to] = all
}
