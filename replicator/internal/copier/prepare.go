package copier

import (
	"context"
	"slices"
	"time"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Prepare makes the target's tables what the Progress says that they are. It must come before the stream applies anything.
// Each of its steps can be repeated after a crash.
func (c *Copier) Prepare(ctx context.Context) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	if c.Stream.Status().Paused {
		// Without the estimates, the progress would seem nearly whole during the pause.
		if err := c.estimateRows(ctx); err != nil {
			return err
		}
	}
	for c.Stream.Status().Paused {
		if err := fault.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	if err := c.drop(ctx); err != nil {
		return err
	}
	if err := c.create(ctx); err != nil {
		return err
	}
	return c.emptyStale(ctx)
}

func (c *Copier) definitions() objects.Copier {
	return objects.Copier{
		Target: c.Target, Rules: c.Progress.wanted, NoTriggers: c.Writer.FiresTriggers(),
		Register: func(ctx context.Context, conn *target.Conn, number int) error {
			return c.Store.RegisterCopySession(ctx, conn, ddlSlots+number)
		},
	}
}

// drop removes from the target what a new copy replaces, and forgets the tables that the rules no longer take in.
func (c *Copier) drop(ctx context.Context) error {
	p := c.Progress
	o := p.currentOrder()
	if len(o.Drop)+len(o.Empty)+len(p.leftOut) == 0 {
		return nil
	}
	if err := c.definitions().Drop(ctx, o.Drop); err != nil {
		return err
	}
	if err := c.truncate(ctx, o.Empty); err != nil {
		return err
	}
	o.Drop = nil
	o.Empty = nil
	statements := []string{p.saveOrder(o)}
	for _, name := range p.leftOut {
		statements = append(statements, p.deleteTable(name))
	}
	if err := c.Store.SaveCopy(ctx, statements...); err != nil {
		return err
	}
	p.locked(func() { p.order = o })
	return nil
}

func (c *Copier) create(ctx context.Context) error {
	p := c.Progress
	if len(p.creates) == 0 {
		return nil
	}
	c.Log.Info().Int("objects", len(p.creates)).Msg("creating the source's objects on the target")
	if err := c.definitions().Create(ctx, p.creates); err != nil {
		return err
	}
	if err := c.Store.SaveCopy(ctx, p.deleteKind(createRow)); err != nil {
		return err
	}
	p.locked(func() { p.creates = nil })
	return nil
}

// emptyStale empties the stale tables, and with them all tables that cascades reach from them. Their shards all start again.
func (c *Copier) emptyStale(ctx context.Context) error {
	stale := c.Progress.where(func(t *table) bool { return t.state.Stale })
	if len(stale) == 0 {
		return nil
	}
	tables, err := c.withDependents(ctx, stale)
	if err != nil {
		return err
	}
	var targets []ddl.Name
	for _, t := range tables {
		if err := c.checkMayEmpty(ctx, t); err != nil {
			return err
		}
		if !slices.Contains(targets, t.To) {
			targets = append(targets, t.To)
		}
	}
	if err := c.markStale(ctx, tables); err != nil {
		return err
	}
	if err := c.truncate(ctx, targets); err != nil {
		return err
	}
	return c.save(ctx, tables, func(s *tableState) { s.Stale = false })
}

// withDependents returns all the source's tables that go where the given ones go, or where a cascade from there leads.
func (c *Copier) withDependents(ctx context.Context, tables []*table) (all []*table, err error) {
	cascades, err := c.loadCascades(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.DDL.Inventory().List(ctx, c.DDL.Source, c.Store.Position().ByGTID); err != nil {
		return nil, err
	}
	reached := map[ddl.Name]bool{}
	for _, t := range tables {
		for _, to := range append(cascades.Descendants(t.To.Folded()), t.To.Folded()) {
			reached[to] = true
		}
	}
	for _, o := range c.DDL.Inventory().OnTarget() {
		if o.Type != ddl.TableObject || !reached[o.Folded()] {
			continue
		}
		for _, name := range c.DDL.Inventory().Tables(o.Name) {
			c.track(name)
		}
	}
	return c.Progress.where(func(t *table) bool { return reached[t.To.Folded()] }), nil
}

// track returns one of the source's tables. If the copy does not know it, it is added as complete.
func (c *Copier) track(name ddl.Name) *table {
	t, state := c.Progress.lookUp(name)
	if t == nil {
		t = c.Progress.put(name, state)
	}
	return t
}

func (c *Copier) checkMayEmpty(ctx context.Context, t *table) error {
	why, err := WhyIrreplaceable(ctx, c.Target, t.Mapping, c.Progress.currentOrder().Fresh, c.OtherRules)
	if why == "" {
		return err
	}
	return fault.Stopf("save the rows that must be kept, empty the table on the target, and resume",
		"its copy has to start again, and %s", why).On(t.To)
}

func (c *Copier) truncate(ctx context.Context, tables []ddl.Name) error {
	described, err := schema.Describe(ctx, c.Target.DB, tables)
	if err != nil {
		return err
	}
	conn, err := c.openSession(ctx, ddlSlots)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Queue("SET foreign_key_checks = 0")
	for _, name := range tables {
		d := schema.FindOnTarget(described, c.Target, name)
		switch {
		case d == nil || d.Type == "SEQUENCE": // A sequence's one row is overwritten.
		case d.Type == "SYSTEM VERSIONED":
			conn.Queue("DELETE FROM " + name.Quoted())
			conn.Queue("DELETE HISTORY FROM " + name.Quoted())
		default:
			conn.Queue("TRUNCATE TABLE " + name.Quoted())
		}
		if err := conn.Flush(ctx); err != nil {
			return stopIfRefused(err, "empty it", name)
		}
	}
	return nil
}

// stopIfRefused turns the target's refusal of some work on a table into a Stop.
func stopIfRefused(err error, work string, table ddl.Name) error {
	switch {
	case fault.AsStop(err) != nil:
		return fault.AsStop(err).On(table)
	case fault.IsRefusal(err):
		return fault.Stopf("remove the cause on the target or in the source's rows, then resume; or exclude the table", "the copy cannot %s: %w", work, err).On(table)
	}
	return err
}
