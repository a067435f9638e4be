package replicator

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copier"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/target"
)

// This file decides what a recopy drops from the target, and what it must not drop.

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

// replicatedObjects lists what the pipeline has put on the target, so that what the source has dropped since goes too.
// It leaves out what the config's rules no longer replicate, and the tables in which a filter keeps rows.
func (p *Pipeline) replicatedObjects(to *target.Server, inv *inventory.Inventory) (objects []ddl.Object) {
	if inv != nil {
		objects = slices.DeleteFunc(inv.OnTarget(), func(o ddl.Object) bool { return p.mustStay(to, o, inv.Tables(o.Name)) })
	}
	progress := p.copy.progress.Load()
	if progress == nil {
		return objects
	}
	isListed := map[ddl.Object]bool{}
	for _, o := range objects {
		isListed[o] = true
	}
	for _, o := range progress.Remembered() {
		origins := p.options.Rules.Origins(o.Name)
		isTakenIn := o.Type != ddl.TableObject || len(origins) > 0
		if !isListed[o] && isTakenIn && !p.mustStay(to, o, origins) {
			objects = append(objects, o)
		}
	}
	return objects
}

// mustStay reports whether the config's rules keep a recopy from dropping an object. For a table, sources lead to it.
func (p *Pipeline) mustStay(to *target.Server, o ddl.Object, sources []ddl.Name) bool {
	if o.Type != ddl.TableObject {
		return !p.options.Rules.TakesFrom(o.Schema)
	}
	return slices.ContainsFunc(sources, func(table ddl.Name) bool {
		m := p.options.Rules.Map(table)
		return m.LeftOut != "" || m.Merged || m.KeepsRows() || to.Stored(m.To) != o.Name
	})
}

// checkReplaceable returns an error if dropping the target's table of any of the source's would lose rows for good.
func (p *Pipeline) checkReplaceable(ctx context.Context, to *target.Server, inv *inventory.Inventory, tables []ddl.Name) error {
	for _, table := range tables {
		m := p.options.Rules.Map(table)
		const isFresh = false
		why, err := copier.WhyIrreplaceable(ctx, to, m, isFresh, p.otherRules(to))
		if err == nil && why == "" && p.isNewToTarget(inv, table) {
			var hasRows bool
			if hasRows, err = copier.HasRows(ctx, to, m.To); hasRows {
				why = "the target has a table of its own by that name"
			}
		}
		if err != nil {
			return err
		}
		if why != "" {
			return fmt.Errorf("table %s is not dropped, because %s; save those rows, empty or rename it on the target, and try again", m.To, why)
		}
	}
	return nil
}

// isNewToTarget reports whether the pipeline has yet to create the target's table for one of the source's.
func (p *Pipeline) isNewToTarget(inv *inventory.Inventory, table ddl.Name) bool {
	place := p.options.Rules.Map(table).To
	if stop := p.presentStop(); stop != nil && meetsOwnTable(stop) && (stop.Table == place.String() || stop.Table == table.String()) {
		return true
	}
	if inv == nil || !inv.IsYetToCome(table) {
		return false
	}
	hasOtherShards := slices.ContainsFunc(inv.Tables(place), func(shard ddl.Name) bool { return !inv.IsYetToCome(shard) })
	return !hasOtherShards
}

// meetsOwnTable reports whether the source has made a table under a name that is taken on the target.
func meetsOwnTable(stop *fault.Stop) bool { return server.Errno(stop.Cause) == errno.TableExists }
