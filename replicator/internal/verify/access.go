package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// access is what an account can see on one server. A server leaves all else out of its lists, without an error.
type access struct {
	grants grants.Set
	info   server.Info
	side   string // source or target
}

// sees reports whether the server would list an object.
func (a access) sees(e *entry) bool {
	switch e.Kind.family() {
	case Database:
		return a.listsAllDatabases() || a.grants.OnDatabase("SELECT", e.Name.Schema)
	case Table:
		return a.grants.OnTable("SELECT", e.Name)
	case Trigger:
		return a.grants.OnTable("TRIGGER", ddl.Name{Schema: e.Name.Schema, Table: e.table})
	case Event:
		return a.grants.OnDatabase("EVENT", e.Name.Schema)
	}
	onDatabase := func(privilege string) bool { return a.grants.OnDatabase(privilege, e.Name.Schema) }
	if onDatabase("EXECUTE") || onDatabase("ALTER ROUTINE") {
		return true
	}
	if a.info.IsMySQL(8, 0, 0) {
		return a.grants.Global("SHOW_ROUTINE") || a.grants.Global("SELECT") && onDatabase("SELECT")
	}
	return a.grants.OnTable("SELECT", ddl.Name{Schema: "mysql", Table: "proc"})
}

func (a access) listsAllDatabases() bool {
	return a.grants.Global("SELECT") || a.grants.Global("SHOW DATABASES")
}

// routineGrant returns the statement that lets an account see all routines with their bodies.
func routineGrant(info server.Info) string {
	switch {
	case info.IsMySQL(8, 0, 20):
		return "GRANT SHOW_ROUTINE ON *.* TO " + info.Account
	case info.IsMySQL(8, 0, 0):
		return "GRANT SELECT ON *.* TO " + info.Account
	}
	return "GRANT SELECT ON mysql.proc TO " + info.Account
}

// includes returns the patterns of all that may be replicated.
func includes(r rules.Rules) []rules.Pattern {
	if len(r.Include) == 0 {
		return []rules.Pattern{{Schema: "*", Table: "*"}}
	}
	return r.Include
}

func hasWildcard(half string) bool { return strings.ContainsAny(half, "*?") }

// sampleName returns a name that one half of a pattern matches, and that only a grant as wide as the pattern covers.
func sampleName(half string) string {
	return strings.NewReplacer("*", anyName, "?", "\uffff").Replace(half)
}

// hiddenDatabases returns a finding for each pattern that could match a database which the account does not know of.
func (a access) hiddenDatabases(r rules.Rules, databases []string) []Finding {
	if a.listsAllDatabases() {
		return nil
	}
	var findings []Finding
	for _, pattern := range includes(r) {
		isListed := slices.ContainsFunc(databases, func(database string) bool { return strings.EqualFold(database, pattern.Schema) })
		if isListed || a.grants.OnDatabase("SELECT", sampleName(pattern.Schema)) || !r.TakesFrom(sampleName(pattern.Schema)) {
			continue
		}
		on := quote.Name(pattern.Schema)
		if hasWildcard(pattern.Schema) {
			on = "*"
		}
		findings = append(findings, Finding{
			Object: Object{Database, ddl.Name{Schema: pattern.Schema}}, Verdict: NotCompared,
			Text: fmt.Sprintf("the %s hides from %s the databases that it has no grant on", a.side, a.info.Account),
			Fix:  fmt.Sprintf("on the %s: GRANT SELECT ON %s.* TO %s", a.side, on, a.info.Account),
		})
	}
	return findings
}

// hiddenIn returns a finding for each kind of object that the rules replicate from a database, and that the account may not see there.
func (a access) hiddenIn(r rules.Rules, database string, listed []*entry) []Finding {
	var findings []Finding
	needs := []struct {
		kind      Kind
		privilege string
	}{{Table, "SELECT"}, {Trigger, "TRIGGER"}, {Event, "EVENT"}, {routine, ""}}
	for _, need := range needs {
		if !slices.ContainsFunc(sampleEntries(r, need.kind, database, listed), func(e *entry) bool { return a.misses(r, e) }) {
			continue
		}
		grant := fmt.Sprintf("GRANT %s ON %s.* TO %s", need.privilege, quote.Name(database), a.info.Account)
		if need.kind == routine {
			grant = routineGrant(a.info)
		}
		findings = append(findings, Finding{
			Object: Object{Database, ddl.Name{Schema: database}}, Verdict: NotCompared,
			Text: fmt.Sprintf("the %s may hide %ss in it from %s", a.side, need.kind, a.info.Account),
			Fix:  fmt.Sprintf("on the %s: %s", a.side, grant),
		})
	}
	return findings
}

// misses reports whether the account could not see the source's object, or its copy on the target.
func (a access) misses(r rules.Rules, e *entry) bool {
	to, replicated := destination(r, e)
	// A routed table that the target hides is reported as missing there.
	return replicated && !a.sees(e) && (a.side == "source" || to == e.Name)
}

// sampleEntries returns the listed objects of a kind in a database, and one more for each pattern that includes something there.
func sampleEntries(r rules.Rules, kind Kind, database string, listed []*entry) []*entry {
	entries := slices.DeleteFunc(slices.Clone(listed), func(e *entry) bool { return e.Kind.family() != kind })
	for _, pattern := range includes(r) {
		name := ddl.Name{Schema: database, Table: sampleName(pattern.Table)}
		// A pattern has any letter case and a grant has not, so a table is named as the server lists it.
		i := slices.IndexFunc(listed, func(e *entry) bool { return e.Kind.family() == Table && strings.EqualFold(e.Name.Table, name.Table) })
		if i >= 0 {
			name = listed[i].Name
		}
		if pattern.Matches(name) {
			entries = append(entries, &entry{Object: Object{kind, name}, table: name.Table})
		}
	}
	return entries
}

// entriesByDatabase sorts the source's objects by their database. A database that a partial revoke hides has none.
func entriesByDatabase(source access, listed []*entry) map[string][]*entry {
	byDatabase := map[string][]*entry{}
	for _, database := range source.grants.Revoked("SELECT") {
		byDatabase[database] = nil
	}
	for _, e := range listed {
		byDatabase[e.Name.Schema] = append(byDatabase[e.Name.Schema], e)
	}
	return byDatabase
}

// hiddenObjects returns findings on all that the rules replicate and that one of the accounts may not see.
func hiddenObjects(r rules.Rules, source, target access, listed []*entry) []Finding {
	byDatabase := entriesByDatabase(source, listed)
	databases := slices.Sorted(maps.Keys(byDatabase))
	findings := source.hiddenDatabases(r, databases)
	for _, database := range databases {
		findings = append(findings, source.hiddenIn(r, database, byDatabase[database])...)
		findings = append(findings, target.hiddenIn(r, database, byDatabase[database])...)
	}
	return findings
}
