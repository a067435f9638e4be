package copier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Admit implements apply.Copy.
func (c *Copier) Admit(ctx context.Context, passages []copyplan.Passage) error {
	c.note(passages)
	byTable := map[ddl.Name][]copyplan.Item{}
	for _, passage := range passages {
		for _, item := range passage.Items {
			byTable[nameOf(item.Table)] = append(byTable[nameOf(item.Table)], item)
		}
	}
	// Each table's items are admitted together, so that the source is asked about their keys only once.
	admitted := map[ddl.Name][][]copyplan.Item{}
	for name, items := range byTable {
		var err error
		if admitted[name], err = c.admitTable(ctx, name, items); err != nil {
			return err
		}
	}
	for i, passage := range passages {
		passages[i].Items = nil
		for _, item := range passage.Items {
			name := nameOf(item.Table)
			passages[i].Items = append(passages[i].Items, admitted[name][0]...)
			admitted[name] = admitted[name][1:]
		}
	}
	return nil
}

// note keeps what the next snapshots need to know of the stream.
func (c *Copier) note(passages []copyplan.Passage) {
	now := time.Now()
	for _, passage := range passages {
		if passage.First.Outcome == binlog.XACommitted {
			c.lastXA = now
		}
		if c.trail != nil && passage.First.Outcome != binlog.Idle {
			c.trail.Add(passage, now)
		}
	}
}

// admitTable returns what the target must get for each item of one of the source's tables.
func (c *Copier) admitTable(ctx context.Context, name ddl.Name, items []copyplan.Item) ([][]copyplan.Item, error) {
	t, state := c.Progress.lookUp(name)
	switch {
	case state.Ranges.IsComplete():
		return c.admitComplete(ctx, items)
	case state.Ranges.IsEmpty():
		return make([][]copyplan.Item, len(items)), nil
	}
	restricted, err := c.restrict(ctx, items, state.Key, state.Ranges.Copied())
	if !errors.Is(err, copyplan.ErrPartialRow) {
		return restricted, err
	}
	if err := c.save(ctx, []*table{t}, func(s *tableState) { s.OneSnapshot = true }); err != nil {
		return nil, err
	}
	return nil, c.startAgain(ctx, err.Error(), name)
}

// admitComplete passes on the items of a table that has all its rows. While a parent of it has not, foreign key checks are off.
func (c *Copier) admitComplete(ctx context.Context, items []copyplan.Item) (admitted [][]copyplan.Item, err error) {
	lacksParents := c.lacksParents(items[0].To)
	for _, item := range items {
		if lacksParents && item.Op != binlog.Delete {
			cascades, err := c.loadCascades(ctx)
			if err != nil {
				return nil, err
			}
			if cascades.MayFire(item) { // Without the checks, the target would not repeat the cascade.
				return nil, c.startAgain(ctx, "an update cascades from it while its parent is not copied", nameOf(item.Table))
			}
			item.Change = new(*item.Change)
			item.Flags |= binlog.NoForeignKeyChecks
		}
		admitted = append(admitted, []copyplan.Item{item})
	}
	return admitted, nil
}

// lacksParents reports whether a table refers to one that lacks rows on the target, or has been dropped there to be copied again.
func (c *Copier) lacksParents(t *schema.Table) bool {
	return slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool {
		if k.Child.Folded() != t.Folded() {
			return false
		}
		isHeld := len(c.Progress.currentOrder().Held) > 0 && len(c.DDL.Inventory().Tables(k.Parent)) == 0
		return isHeld || c.Progress.lacksRows(k.Parent)
	})
}

// restrict returns what each item does to the rows in some ranges. Any goroutine may call it.
func (c *Copier) restrict(ctx context.Context, items []copyplan.Item, key copyplan.Key, ranges []chunk.Range) ([][]copyplan.Item, error) {
	var keys []copyplan.RowKey
	starts := make([]int, len(items))
	for i, item := range items {
		own, err := key.Keys(item)
		if err != nil {
			return nil, err
		}
		starts[i] = len(keys)
		keys = append(keys, own...)
	}
	within, err := c.within(ctx, key, ranges, keys)
	if err != nil {
		return nil, c.from.named(err)
	}
	restricted := make([][]copyplan.Item, len(items))
	for i, item := range items {
		if restricted[i], err = copyplan.Restrict(item, within[starts[i]:]); err != nil {
			return nil, err
		}
	}
	return restricted, nil
}

// within reports of each key whether it lies in any of the ranges.
func (c *Copier) within(ctx context.Context, key copyplan.Key, ranges []chunk.Range, keys []copyplan.RowKey) (within []bool, err error) {
	const keysPerQuery = 250 // The longest keys then still fit the smallest usual max_allowed_packet.
	if !key.HasText() {
		return key.Within(ranges, keys), nil
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	for some := range slices.Chunk(keys, keysPerQuery) {
		rows, err := server.Query(ctx, c.from.db, key.WithinQuery(ranges, some))
		if err != nil {
			return nil, err
		}
		answers := make([]bool, len(some))
		for _, row := range rows {
			answers[row.Uint("truelag_index")] = true
		}
		within = append(within, answers...)
	}
	return within, nil
}

// sourceTimeout bounds a query that reads no table's rows, since the source may have gone silent.
const sourceTimeout = 2 * time.Minute
