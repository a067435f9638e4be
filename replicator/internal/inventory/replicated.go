package inventory

import "github.com/truelag/truelag/replicator/internal/ddl"

// IsYetToCome reports whether the source is known to have had no such table at the pipeline's position, although the rules take it in.
func (inv *Inventory) IsYetToCome(table ddl.Name) bool {
	_, wasListed := inv.get(firstListing)
	e, found := inv.get(ddl.Object{Type: ddl.TableObject, Name: table})
	return wasListed && !inv.isLeftOut(table) && (!found || e.ListedLater)
}

// OnTarget lists the tables, views, routines and events that the target has from the source, under the target's names.
func (inv *Inventory) OnTarget() (objects []ddl.Object) {
	for to := range inv.tables {
		objects = append(objects, ddl.Object{Type: ddl.TableObject, Name: to})
	}
	for o, e := range inv.entries {
		if !e.LeftOut && (o.Type == ddl.ViewObject || isRoutineOrEvent(o.Type)) {
			objects = append(objects, o)
		}
	}
	return objects
}
