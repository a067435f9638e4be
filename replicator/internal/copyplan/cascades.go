package copyplan

import (
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Cascade is a foreign key through which a change of the parent changes the child.
type Cascade struct {
	Child, Parent ddl.Name
	OnDelete      bool
	// ChildColumns and ParentColumns are set only if updates cascade.
	ChildColumns, ParentColumns []string
}

// Cascades is all of a server's cascades, with the tables' names in lower case. The zero value has none.
//
// The source does not log what a cascade does, so the target must repeat it. It can do that only for a parent row that it has.
// So no row of a table is copied until all its ancestors are complete.
type Cascades struct {
	byChild, byParent map[ddl.Name][]Cascade
}

// NewCascades indexes a list of cascades.
func NewCascades(all []Cascade) Cascades {
	cs := Cascades{byChild: map[ddl.Name][]Cascade{}, byParent: map[ddl.Name][]Cascade{}}
	for _, c := range all {
		cs.byChild[c.Child] = append(cs.byChild[c.Child], c)
		cs.byParent[c.Parent] = append(cs.byParent[c.Parent], c)
	}
	return cs
}

// Ancestors returns the tables from which a cascade can reach a table. That includes the table itself if it lies on a cycle.
func (cs Cascades) Ancestors(table ddl.Name) []ddl.Name { return reachable(table, cs.parents) }

// Descendants returns the tables that a cascade can reach from a table.
func (cs Cascades) Descendants(table ddl.Name) []ddl.Name { return reachable(table, cs.children) }

// Tied returns the tables that cascades link to a table, in either direction.
func (cs Cascades) Tied(table ddl.Name) []ddl.Name {
	return reachable(table, func(name ddl.Name) []ddl.Name { return append(cs.parents(name), cs.children(name)...) })
}

// Cycle returns the tables that are both ancestors and descendants of a table. None can be copied first, so they share one snapshot.
func (cs Cascades) Cycle(table ddl.Name) []ddl.Name {
	ancestors := cs.Ancestors(table)
	if !slices.Contains(ancestors, table) {
		return nil
	}
	return slices.DeleteFunc(cs.Descendants(table), func(name ddl.Name) bool { return !slices.Contains(ancestors, name) })
}

// MoveKey reports whether a cascade can change a table's key. It could then move a row into a copied range unseen.
func (cs Cascades) MoveKey(table ddl.Name, key Key) bool {
	return slices.ContainsFunc(cs.byChild[table], func(c Cascade) bool { return slices.ContainsFunc(c.ChildColumns, key.Has) })
}

// MayFire reports whether an event may have set off a cascade that the binlog does not hold.
func (cs Cascades) MayFire(item Item) bool {
	if item.Op == binlog.Insert || item.Flags&(binlog.NoForeignKeyChecks|binlog.CascadesLogged) != 0 {
		return false
	}
	return slices.ContainsFunc(cs.byParent[item.To.Folded()], func(c Cascade) bool {
		if item.Op == binlog.Delete {
			return c.OnDelete
		}
		var columns []int
		for _, name := range c.ParentColumns {
			columns = append(columns, item.To.LoggedColumn(name))
		}
		return columns != nil && MayChange(item.Change, columns)
	})
}

func (cs Cascades) parents(table ddl.Name) (names []ddl.Name) {
	for _, c := range cs.byChild[table] {
		names = append(names, c.Parent)
	}
	return names
}

func (cs Cascades) children(table ddl.Name) (names []ddl.Name) {
	for _, c := range cs.byParent[table] {
		names = append(names, c.Child)
	}
	return names
}

// reachable returns the tables that one or more steps lead to.
func reachable(from ddl.Name, step func(ddl.Name) []ddl.Name) (found []ddl.Name) {
	seen := map[ddl.Name]bool{}
	for next := step(from); len(next) > 0; next = next[1:] {
		if !seen[next[0]] {
			seen[next[0]] = true
			found = append(found, next[0])
			next = append(next, step(next[0])...)
		}
	}
	return found
}
