// Package rules decides which of the source's changes reach the target, and under what names.
//
// Rules.Map answers for a table's rows. Rules.PlanFor answers for a statement, by its effects as package ddl lists them.
// The package does no I/O: what it must know of the two servers comes through Facts, which package ddlexec implements.
package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Rules are a pipeline's include, exclude, routes and filters. The zero value passes all but the system schemas.
type Rules struct {
	Include, Exclude []Pattern
	Routes           []Route
	Filters          []Filter
}

// Route renames the tables that match From. A * as a half of To keeps that half.
type Route struct{ From, To Pattern }

// Filter drops some kinds of change to the tables that match.
type Filter struct {
	Tables Pattern
	Skip   []Action
}

// Action is a kind of change that a Filter can drop.
type Action string

const (
	Insert   Action = "insert"
	Update   Action = "update"
	Delete   Action = "delete"
	Truncate Action = "truncate"
	Drop     Action = "drop"
)

// Actions lists every Action.
var Actions = []Action{Insert, Update, Delete, Truncate, Drop}

// Reason says why a change was left out. It labels a metric. The zero value means that it was not.
type Reason string

const (
	SystemSchema Reason = "system_schema"
	Account      Reason = "account"
	Local        Reason = "local_statement"
	Excluded     Reason = "excluded"
	Filtered     Reason = "filter"
	Trigger      Reason = "trigger"
)

// OwnSchema holds truelag's tables on a target. It is never replicated, so pipelines can be chained.
const OwnSchema = "truelag"

// systemSchemas are never replicated.
var systemSchemas = []string{"mysql", "sys", "information_schema", "performance_schema", OwnSchema}

// NotSystem is the rest of an SQL condition on a schema's name. It compares bytes: a database named SYS is a user's.
var NotSystem = " NOT IN (_utf8mb4'" + strings.Join(systemSchemas, "' COLLATE utf8mb4_bin, _utf8mb4'") + "' COLLATE utf8mb4_bin)"

func isSystem(schema string) bool { return slices.Contains(systemSchemas, schema) }

// IsZero reports whether there are no rules.
func (r Rules) IsZero() bool { return len(r.Include)+len(r.Exclude)+len(r.Routes)+len(r.Filters) == 0 }

// Check refuses a route that is ambiguous beside the earlier ones.
func (route Route) Check(earlier []Route) error {
	for _, half := range []string{route.To.Schema, route.To.Table} {
		if half != "*" && isWild(half) {
			return fmt.Errorf("the route to %s: each half of `to` is a name, or * to keep the source's", route.To)
		}
	}
	if isSystem(route.To.Schema) {
		return fmt.Errorf("the route to %s leads into a system schema", route.To)
	}
	for _, other := range earlier {
		if route.From.overlaps(other.From) {
			return fmt.Errorf("the routes from %s and %s overlap: a table could match both", other.From, route.From)
		}
	}
	return nil
}

// Mapping is where a source table goes.
type Mapping struct {
	To      ddl.Name
	LeftOut Reason
	// Merged says that the routes can send other tables to the same place.
	Merged bool
	Skip   []Action
	// ShadowOf is set for a table that is left out only because it is named like an online schema change's copy of this one.
	ShadowOf ddl.Name
}

// Skips reports whether a filter drops this kind of change.
func (m Mapping) Skips(action Action) bool { return slices.Contains(m.Skip, action) }

// SkipsWrites reports whether the source can hold rows, or values, that the target must not get.
func (m Mapping) SkipsWrites() bool { return m.Skips(Insert) || m.Skips(Update) }

// KeepsRows reports whether the target can hold rows, or values, that the source no longer has.
func (m Mapping) KeepsRows() bool {
	return slices.ContainsFunc(m.Skip, func(action Action) bool { return action != Insert })
}

// Map says where a table goes.
func (r Rules) Map(name ddl.Name) Mapping {
	own := r.mapByOwnName(name)
	if w, ok := r.workingTable(name); ok {
		return r.mapWorking(w, own)
	}
	return own
}

// Verbatim reports whether a table is replicated under its own name.
func (r Rules) Verbatim(name ddl.Name) bool {
	m := r.Map(name)
	return m.LeftOut == "" && m.To == name
}

func (r Rules) mapByOwnName(name ddl.Name) Mapping {
	matches := func(p Pattern) bool { return p.Matches(name) }
	m := Mapping{To: name}
	switch {
	case isSystem(name.Schema):
		m.LeftOut = SystemSchema
	case len(r.Include) > 0 && !slices.ContainsFunc(r.Include, matches), slices.ContainsFunc(r.Exclude, matches):
		m.LeftOut = Excluded
	default:
		m.To, m.Merged = r.route(name)
	}
	for _, f := range r.Filters {
		if matches(f.Tables) {
			m.Skip = append(m.Skip, f.Skip...)
		}
	}
	return m
}

func (r Rules) route(name ddl.Name) (to ddl.Name, merged bool) {
	to = name
	taken := slices.IndexFunc(r.Routes, func(route Route) bool { return route.From.Matches(name) })
	if taken >= 0 {
		to = r.Routes[taken].apply(name)
		merged = r.Routes[taken].merges()
	}
	for i, route := range r.Routes {
		merged = merged || i != taken && route.leadsTo(to)
	}
	return to, merged
}

// MayTakeFrom reports whether these rules may take in a database that a pipeline with other rules writes to.
func (r Rules) MayTakeFrom(other Rules) bool {
	if len(r.Include) == 0 || len(other.Include) == 0 {
		return true
	}
	written := slices.Clone(other.Include)
	for _, route := range other.Routes {
		written = append(written, route.destinations())
	}
	return slices.ContainsFunc(written, func(w Pattern) bool {
		return slices.ContainsFunc(r.Include, Pattern{Schema: w.Schema, Table: "*"}.overlaps)
	})
}

// RoutesTo reports whether a route can lead to a table of the target's.
func (r Rules) RoutesTo(to ddl.Name) bool {
	return slices.ContainsFunc(r.Routes, func(route Route) bool { return route.leadsTo(to) })
}

func (route Route) leadsTo(to ddl.Name) bool { return route.destinations().Matches(to) }

func (route Route) apply(name ddl.Name) ddl.Name {
	if route.To.Schema != "*" {
		name.Schema = route.To.Schema
	}
	if route.To.Table != "*" {
		name.Table = route.To.Table
	}
	return name
}

func (route Route) destinations() Pattern { return Pattern(route.apply(ddl.Name(route.From))) }

func (route Route) merges() bool {
	return isWild(route.From.Schema) && route.To.Schema != "*" || isWild(route.From.Table) && route.To.Table != "*"
}

// Unmatched lists the patterns that match none of the given tables.
func (r Rules) Unmatched(tables []ddl.Name) []Pattern {
	return slices.DeleteFunc(r.patterns(), func(p Pattern) bool { return slices.ContainsFunc(tables, p.Matches) })
}

// patterns lists every pattern that is matched against the source's tables.
func (r Rules) patterns() []Pattern {
	all := slices.Concat(r.Include, r.Exclude)
	for _, route := range r.Routes {
		all = append(all, route.From)
	}
	for _, f := range r.Filters {
		all = append(all, f.Tables)
	}
	return all
}

// CheckCascade refuses rules that would separate the ends of a cascading foreign key.
// The source does not log what a cascade does, so the target has to repeat it.
func (r Rules) CheckCascade(parent, child ddl.Name, onDelete, onUpdate bool) error {
	p := r.Map(parent)
	c := r.Map(child)
	switch {
	case (p.LeftOut == "") != (c.LeftOut == ""):
		return fmt.Errorf("the rules cut the cascading foreign key from %s to %s: they replicate only one of the two", child, parent)
	case p.LeftOut == "" && (onDelete && p.Skips(Delete) != c.Skips(Delete) || onUpdate && p.Skips(Update) != c.Skips(Update)):
		return fmt.Errorf("the rules cut the cascading foreign key from %s to %s: a filter drops changes to only one of the two", child, parent)
	}
	return nil
}
