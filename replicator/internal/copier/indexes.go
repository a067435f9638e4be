package copier

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// A server builds an index from sorted rows several times as fast as it adds rows to one. So a large table loses its plain indexes
// just before its first range, and gets them back after its last, or before any DDL on it.

// deferIndexes drops the plain indexes of those tables that are still empty on the target. It is for the planner's goroutine.
func (c *Copier) deferIndexes(ctx context.Context, tables []*table) error {
	var group errgroup.Group
	shares := make([][]*table, objects.Sessions)
	seen := map[ddl.Name]bool{}
	for i, t := range tables {
		if !seen[t.To] {
			seen[t.To] = true
			shares[i%len(shares)] = append(shares[i%len(shares)], t)
			defer c.Catalog.ForgetTable(t.To)
		}
	}
	for i, share := range shares {
		group.Go(func() (err error) {
			for _, t := range share {
				if err == nil {
					err = c.dropIndexes(ctx, t, ddlSlots+i)
				}
			}
			return err
		})
	}
	return group.Wait()
}

func (c *Copier) dropIndexes(ctx context.Context, t *table, slot int) error {
	hasRows, err := HasRows(ctx, c.Target, t.To)
	if err != nil || hasRows {
		return err
	}
	indexes, err := objects.PlainIndexes(ctx, c.Target, t.To)
	if err != nil || len(indexes) == 0 {
		return stopIfRefused(err, "read its indexes", t.To)
	}
	err = c.save(ctx, []*table{t}, func(s *tableState) {
		isRecorded := func(x objects.Index) bool { return slices.Contains(s.Indexes, x) }
		s.Indexes = slices.Concat(s.Indexes, slices.DeleteFunc(slices.Clone(indexes), isRecorded))
	})
	if err != nil {
		return err
	}
	conn, err := c.openSession(ctx, slot)
	if err != nil {
		return err
	}
	defer conn.Close()
	return stopIfRefused(objects.DropIndexes(ctx, conn, t.To, indexes), "put off its indexes", t.To)
}

// startIndexBuilds begins to build the indexes of each table that has all its rows.
func (c *Copier) startIndexBuilds(ctx context.Context, background *errgroup.Group) error {
	isReady := func(t *table) bool {
		isBuilding := func(shard *table) bool { return shard.building }
		return len(t.state.Indexes) > 0 && !c.Progress.lacksRowsLocked(t.To) && !slices.ContainsFunc(c.Progress.byTarget[t.To.Folded()], isBuilding)
	}
	if len(c.freeBuilders) == 0 || len(c.Progress.where(isReady)) == 0 {
		return nil
	}
	return c.step(ctx, func(*apply.Stepper) error {
		for len(c.freeBuilders) > 0 {
			ready := c.Progress.where(isReady)
			if len(ready) == 0 {
				break
			}
			t := ready[0]
			slot := <-c.freeBuilders
			c.Progress.locked(func() { t.building = true })
			release := c.gate.close(&claim{tables: map[ddl.Name]bool{t.To.Folded(): true}})
			background.Go(func() error { return c.buildInBackground(ctx, t, slot, release) })
		}
		return nil
	})
}

func (c *Copier) buildInBackground(ctx context.Context, t *table, slot int, release func()) error {
	defer c.Progress.locked(func() { t.building = false })
	if err := c.buildIndexes(ctx, t, slot); err != nil {
		return err
	}
	c.freeBuilders <- slot
	return c.step(ctx, func(*apply.Stepper) error {
		c.Catalog.ForgetTable(t.To)
		release()
		return nil
	})
}

func (c *Copier) buildIndexes(ctx context.Context, t *table, slot int) error {
	conn, err := c.openSession(ctx, slot)
	if err != nil {
		return err
	}
	defer conn.Close()
	// With its default of 1 MiB, MySQL 8 merges the sorted rows many times over. Other servers refuse the setting.
	err = conn.Exec(ctx, "SET innodb_ddl_buffer_size = GREATEST(@@innodb_ddl_buffer_size, 16 << 20)")
	if err != nil && !fault.IsRefusal(err) {
		return err
	}
	_, state := c.Progress.lookUp(t.name)
	if err := objects.BuildIndexes(ctx, conn, t.To, state.Indexes); err != nil {
		return stopIfRefused(err, "build its indexes", t.To)
	}
	return c.save(ctx, []*table{t}, func(s *tableState) { s.Indexes = nil })
}

// restoreIndexes builds the missing indexes of the tables that a statement names, since it may use them or their columns.
func (c *Copier) restoreIndexes(ctx context.Context, s *ddl.Statement) error {
	isNamed := func(t *table) bool {
		return slices.ContainsFunc(s.Refs, func(ref ddl.Ref) bool {
			return c.DDL.Rules.Map(ref.Name).To.Folded() == t.To.Folded() || s.Kind == ddl.Database && ref.Schema == t.name.Schema
		})
	}
	for _, t := range c.Progress.where(func(t *table) bool { return len(t.state.Indexes) > 0 && isNamed(t) }) {
		goes := s.Verb == ddl.Drop && !t.Skips(rules.Drop) && !c.DDL.Rules.RoutesTo(t.To)
		if goes || s.Verb == ddl.Truncate || s.Verb == ddl.Maintain {
			continue
		}
		c.Progress.locked(func() { t.building = true })
		err := c.buildIndexes(ctx, t, ddlSlots)
		c.Progress.locked(func() { t.building = false })
		c.Catalog.ForgetTable(t.To)
		if err != nil {
			return err
		}
	}
	return nil
}
