package apply

import (
	"context"
	"maps"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// router pairs each rows event with its table on the target, and drops those that the rules leave out. It belongs to the planner.
type router struct {
	catalog *schema.Catalog
	ddl     *ddlexec.Executor
	meter   *meter.Meter
}

// The types of package batch, for the catalog's tables.
type (
	rowsItem = batch.Item[*schema.Table]
	rowsRun  = batch.Run[*schema.Table]
)

type tableSet map[*binlog.Table]bool

// fixByHand is the way out for a transaction that the pipeline cannot apply.
const fixByHand = "make its changes on the target by hand, then skip this transaction"

// addUnknown adds to a set, which may be nil, the tables of changes that are new to the catalog.
func (r router) addUnknown(unknown tableSet, changes []binlog.Change) tableSet {
	for i := range changes {
		c := &changes[i]
		if !c.Op.IsRows() || r.catalog.Lookup(c.Table) != nil {
			continue
		}
		if unknown == nil {
			unknown = tableSet{}
		}
		unknown[c.Table] = true
	}
	return unknown
}

// learn has the catalog bind tables whose rows come just after the tracker's position.
func (r router) learn(ctx context.Context, unknown tableSet, tracker *checkpoint.Tracker) error {
	if len(unknown) == 0 {
		return nil
	}
	for table := range unknown {
		r.ddl.Inventory().SawRows(ddl.Name{Schema: table.Schema, Table: table.Name})
	}
	tables := slices.Collect(maps.Keys(unknown))
	at := tracker.Position()
	if err := r.catalog.Learn(ctx, tables, at, r.ddl.Inventory().CheckLeftOutRows); err != nil {
		return err
	}
	r.ddl.Inventory().NoteCompared(ctx, r.ddl.Source, tables, at.ByGTID)
	for _, table := range tables {
		parent := ddl.Name{Schema: table.Schema, Table: table.Name}
		if err := r.ddl.DoubtChildren(ctx, parent, r.catalog.Lookup(table).UnprovedChildren); err != nil {
			return err
		}
	}
	return nil
}

var filterActions = [...]rules.Action{binlog.Insert: rules.Insert, binlog.Update: rules.Update, binlog.Delete: rules.Delete}

// appendItems routes and filters the rows among changes, and counts them in tally. The catalog must know their tables.
// See batch.Item for the meaning of independent.
func (r router) appendItems(items []rowsItem, changes []binlog.Change, independent bool, tally *meter.Tally) ([]rowsItem, *fault.Stop) {
	for i := range changes {
		c := &changes[i]
		if !c.Op.IsRows() || c.Count == 0 {
			continue
		}
		binding := r.catalog.Lookup(c.Table)
		switch {
		case binding.LeftOut != "":
			tally.Skip(binding.LeftOut, c.Count)
		case binding.Skips(filterActions[c.Op]):
			tally.Skip(rules.Filtered, c.Count)
		case binding.Stop != nil:
			return nil, binding.Stop
		default:
			adapted, stop := r.adapt(binding, c)
			if stop != nil {
				return nil, stop
			}
			items = append(items, rowsItem{Change: adapted, To: binding.Table, Independent: independent, Divergence: r.divergence(binding)})
			tally.Rows[adapted.Op] += adapted.Count
		}
	}
	return items, nil
}

// adapt returns a change in the layout of its table on the target, which differs for some shards of a merged table.
func (r router) adapt(binding *schema.Binding, c *binlog.Change) (*binlog.Change, *fault.Stop) {
	if c.Op != binlog.Insert && binding.Table.KeyColumns == nil {
		r.meter.Keyless(binding.To)
	}
	isPartial := c.Op != binlog.Insert && c.Before != binlog.AllColumns
	c, stop := binding.Split(c)
	if stop != nil {
		return nil, stop
	}
	c, stop = binding.Reshape(c)
	if stop != nil {
		return nil, stop
	}
	if isPartial && !binding.Table.HasKey(c.Before) {
		return c, r.checkAmbiguous(binding)
	}
	return c, nil
}

// divergence says how the rules can make a table differ. Only safe mode uses that, so other rows are spared the look-up.
func (r router) divergence(binding *schema.Binding) batch.Divergence {
	if r.ddl.MayOverlap == nil {
		return batch.Divergence{}
	}
	return batch.Divergence{HasOtherRows: r.hasOtherRows(binding), LacksRows: binding.Skips(rules.Insert)}
}

// hasOtherRows reports whether the rules can leave rows in a target table that its source table does not have.
// Only the inventory shows that a route leads to the name of another replicated table.
func (r router) hasOtherRows(binding *schema.Binding) bool {
	return binding.Merged || len(binding.Skip) > 0 || len(r.ddl.Inventory().Tables(binding.To)) > 1
}

// checkAmbiguous is for a row that is logged by the source's key alone, which is no key on the target.
// It returns a Stop if the target's table can hold other rows with those values: another shard's, or rows that a filter has kept.
func (r router) checkAmbiguous(binding *schema.Binding) *fault.Stop {
	if !r.hasOtherRows(binding) {
		return nil
	}
	return fault.Stopf("give the target's table the source's key, then resume; or set binlog_row_image=FULL on the source, and "+fixByHand,
		"the table is merged or filtered, and the logged row holds neither its key on the target nor all its columns, so another row could match").On(binding.To)
}
