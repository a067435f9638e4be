package rules

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Reverse returns the rules of a pipeline in the other direction. They take each replicated table back to where it came from,
// and leave out the target's own. It is given the tables that each end has now, and proves the result on them.
func (r Rules) Reverse(sourceTables, targetTables []ddl.Name) (Rules, error) {
	back := Rules{Include: r.routePatterns(r.Include), Exclude: r.routePatterns(r.Exclude)}
	for _, route := range r.Routes {
		if route.merges() {
			return Rules{}, fmt.Errorf("the route from %s merges tables, and a row does not say which of them it came from", route.From)
		}
		reversed := route.reverse()
		if reversed.Check(back.Routes) != nil {
			return Rules{}, fmt.Errorf("several routes lead to %s, and a row does not say which of them it came by", route.To)
		}
		back.Routes = append(back.Routes, reversed)
	}
	destinations := map[ddl.Name]ddl.Name{}
	for _, table := range sourceTables {
		m := r.Map(table)
		if m.LeftOut == "" {
			destinations[table] = m.To
		}
	}
	back.excludeOwn(targetTables, destinations)
	for _, table := range sourceTables {
		to, isReplicated := destinations[table]
		m := back.Map(to)
		if isReplicated && (m.LeftOut != "" || m.To.Folded() != table.Folded()) {
			return Rules{}, fmt.Errorf("truelag finds no rules that lead from %s back to %s", to, table)
		}
	}
	return back, nil
}

// reverse returns the opposite of a route that merges nothing.
func (route Route) reverse() Route {
	to := route.From
	if route.To.Schema == "*" {
		to.Schema = "*"
	}
	if route.To.Table == "*" {
		to.Table = "*"
	}
	return Route{From: route.destinations(), To: to}
}

// routePatterns returns patterns for the target's names of the tables that some patterns match on the source.
func (r Rules) routePatterns(patterns []Pattern) (routed []Pattern) {
	for _, p := range patterns {
		isAllRouted := false
		for _, route := range r.Routes {
			if route.From.overlaps(p) {
				both := ddl.Name{Schema: narrower(p.Schema, route.From.Schema), Table: narrower(p.Table, route.From.Table)}
				routed = append(routed, Pattern(route.apply(both)))
				isAllRouted = isAllRouted || route.From.Matches(ddl.Name(p))
			}
		}
		if !isAllRouted {
			routed = append(routed, p)
		}
	}
	return routed
}

// narrower returns the one of two overlapping halves that the other covers, or else the first.
func narrower(a, b string) string {
	if canMatchSameText(a, b, false) {
		return b
	}
	return a
}

// excludeOwn leaves out each of the target's tables that did not come from the source.
// If none in its database did, it leaves out the database.
func (r *Rules) excludeOwn(targetTables []ddl.Name, destinations map[ddl.Name]ddl.Name) {
	arrived := map[ddl.Name]bool{}
	for _, to := range destinations {
		arrived[to.Folded()] = true
		arrived[ddl.Name{Schema: to.Schema}.Folded()] = true
	}
	for _, table := range targetTables {
		if arrived[table.Folded()] || r.Map(table).LeftOut != "" {
			continue
		}
		own := Pattern(table)
		if !arrived[ddl.Name{Schema: table.Schema}.Folded()] {
			own.Table = "*"
		}
		if !slices.Contains(r.Exclude, own) {
			r.Exclude = append(r.Exclude, own)
		}
	}
}
