package replicator

import (
	"context"
	"maps"
	"slices"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/target"
)

// ownership tells the objects that a pipeline has put on its target from the target's own.
type ownership struct {
	target *target.Server
	// inventory is nil if the checkpoint is damaged.
	inventory *inventory.Inventory
	// objects holds the pipeline's objects, under the target's names.
	objects map[ddl.Object]bool
	// isComplete says that any other object is the target's own.
	isComplete bool
}

// readOwnership asks the inventory, and any copy that is not whole.
//
// Ordering a copy starts the inventory anew, with a listing of what the source has then. The stream may be far behind that listing.
// Until it gets there, only the copy knows what the target has.
func (p *Pipeline) readOwnership(ctx context.Context, to *target.Server, stored checkpoint.Stored) (ownership, error) {
	inv, err := p.storedInventory(ctx, to, stored.History)
	owned := ownership{target: to, inventory: inv, objects: map[ddl.Object]bool{}}
	if err != nil {
		return owned, err
	}
	isInventoryCurrent := inv != nil && inv.IsPastFirstListing(stored.Position)
	if progress := p.copy.progress.Load(); progress != nil && !isInventoryCurrent {
		var placed []ddl.Object
		placed, owned.isComplete = progress.Placed()
		owned.add(placed)
	}
	switch {
	case inv == nil:
	case owned.isComplete:
		owned.add(inv.SeenOnTarget())
	default:
		owned.add(inv.AssumedOnTarget())
		owned.isComplete = inv.WasListed()
	}
	return owned, nil
}

// storedInventory returns the source's objects as of the checkpoint. It returns nil if they are not known.
func (p *Pipeline) storedInventory(ctx context.Context, to *target.Server, history checkpoint.History) (*inventory.Inventory, error) {
	lineage, err := checkpoint.ReadLineage(ctx, to, p.options.Name)
	_, recorded, historyErr := decodeHistory(history)
	if fault.AsStop(err) != nil || historyErr != nil {
		return nil, nil //nolint:nilerr // `verify` names what is left over.
	}
	if err != nil {
		return nil, err
	}
	inForce := recorded.rules()
	inForce.Exclude = slices.Concat(inForce.Exclude, p.heldTables())
	return inventory.Load(ctx, to, p.options.Name, lineage, inForce)
}

// heldTables matches the tables that the stream leaves out, because their copy has yet to begin.
func (p *Pipeline) heldTables() []Pattern {
	if progress := p.copy.progress.Load(); progress != nil {
		return progress.Held()
	}
	return nil
}

func (o ownership) add(objects []ddl.Object) {
	for _, object := range objects {
		if object.Type == ddl.TableObject {
			object.Name = o.target.Stored(object.Name)
		}
		o.objects[object] = true
	}
}

func (o ownership) list() []ddl.Object { return slices.Collect(maps.Keys(o.objects)) }

func (o ownership) hasTable(name ddl.Name) bool {
	return o.objects[ddl.Object{Type: ddl.TableObject, Name: o.target.Stored(name)}]
}

// sourcesOf lists the source's tables that are known to lead to one of the target's.
func (o ownership) sourcesOf(place ddl.Name) []ddl.Name {
	if o.inventory == nil {
		return nil
	}
	return o.inventory.Tables(place)
}

// isNewToTarget reports whether the stream has yet to create the place of one of the source's tables.
// That is not so for a table that the stream leaves out, which only a copy can bring.
func (o ownership) isNewToTarget(table, place ddl.Name) bool {
	isStreamed := o.inventory == nil || o.inventory.TakesIn(table)
	return o.isComplete && isStreamed && !o.hasTable(place)
}
