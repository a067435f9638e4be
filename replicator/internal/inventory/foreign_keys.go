package inventory

import (
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// NoteForeignKeys records the foreign keys that a statement gives a table. Call it after Note.
// The target may have foreign keys of its own, and the source may no longer show which it had.
func (inv *Inventory) NoteForeignKeys(s *ddl.Statement) {
	table := ddl.Object{Type: ddl.TableObject, Name: s.Named(ddl.Subject)}
	for _, columns := range s.ForeignKeyColumns() {
		e, found := inv.get(table)
		isKnown := slices.ContainsFunc(e.ForeignKeys, func(known []string) bool { return slices.Equal(known, columns) })
		if found && !isKnown {
			e.ForeignKeys = append(e.ForeignKeys, columns)
			inv.put(table, e)
		}
	}
}

// ForeignKeys returns the columns of each foreign key that the pipeline has seen the source give a table.
func (inv *Inventory) ForeignKeys(table ddl.Name) [][]string {
	e, _ := inv.get(ddl.Object{Type: ddl.TableObject, Name: table})
	return e.ForeignKeys
}
