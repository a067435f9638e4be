package inventory

import "github.com/truelag/truelag/replicator/internal/ddl"

// WasListed reports whether any run has listed the source for this inventory. Until then, a missing entry means nothing.
func (inv *Inventory) WasListed() bool {
	_, found := inv.get(firstListing)
	return found
}

// TakesIn reports whether the inventory's rules replicate one of the source's tables.
func (inv *Inventory) TakesIn(table ddl.Name) bool { return !inv.isLeftOut(table) }

// OnTarget lists the tables, views, routines and events that the target has or will get from the source, under the target's names.
// A merged table is listed once for each shard.
func (inv *Inventory) OnTarget() []ddl.Object {
	return inv.onTarget(func(entry) bool { return true })
}

// AssumedOnTarget is OnTarget without the objects that have appeared since the first listing, and that the stream has yet to create.
func (inv *Inventory) AssumedOnTarget() []ddl.Object {
	return inv.onTarget(func(e entry) bool { return !e.ListedLater })
}

// SeenOnTarget is OnTarget without the objects that only a listing shows.
func (inv *Inventory) SeenOnTarget() []ddl.Object {
	return inv.onTarget(func(e entry) bool { return !e.ListedLater && !e.ListedFirst })
}

func (inv *Inventory) onTarget(counts func(entry) bool) (objects []ddl.Object) {
	for o, e := range inv.entries {
		switch {
		case e.LeftOut || !counts(e):
		case o.Type == ddl.TableObject:
			objects = append(objects, ddl.Object{Type: ddl.TableObject, Name: inv.destination(o.Name)})
		case o.Type == ddl.ViewObject || isRoutineOrEvent(o.Type):
			objects = append(objects, o)
		}
	}
	return objects
}
