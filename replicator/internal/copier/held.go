package copier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// takeInHeld gives the held tables to the copy, with their definitions at the checkpoint. It then returns ErrRestart,
// and the next run has the config's rules. It returns nil if this is not the moment.
func (c *Copier) takeInHeld(ctx context.Context) error {
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	err := c.step(ctx, func(stepper *apply.Stepper) error {
		// A prepared XA transaction was stored without the rows of the held tables.
		isPrepared, err := c.Store.HoldsAny(ctx)
		if err != nil || isPrepared {
			return err
		}
		plan, err := c.planHeld(ctx, stepper)
		if err != nil {
			return err
		}
		return c.recordHeld(ctx, plan)
	})
	if err != nil && !errors.Is(err, ErrDDLSince) {
		return err
	}
	return fault.Sleep(ctx, 20*time.Millisecond)
}

func (c *Copier) planHeld(ctx context.Context, stepper *apply.Stepper) (*objects.Plan, error) {
	fresh := c.Source.Fresh() // An old connection keeps the privileges that it logged in with.
	defer fresh.Close()
	db, _, err := fresh.DB()
	if err != nil {
		return nil, err
	}
	held := c.Progress.currentOrder().Held
	wanted := func(o ddl.Object) bool {
		if o.Type == ddl.TableObject {
			return c.DDL.Rules.Map(o.Name).LeftOut != ""
		}
		return slices.ContainsFunc(held, func(p rules.Pattern) bool {
			p.Table = "*"
			return p.Matches(o.Name)
		})
	}
	definitions := c.definitions()
	definitions.Source = db
	definitions.SourceInfo = c.from.info
	plan, err := PlanAt(ctx, c.Source, definitions, stepper.Position(), wanted)
	if err != nil {
		return nil, err
	}
	LogWarnings(c.Log, plan)
	var own []ddl.Name
	for _, t := range plan.Tables {
		hasOtherShards := len(c.DDL.Inventory().Tables(t.To)) > 0
		if !hasOtherShards {
			own = append(own, t.To)
		}
	}
	return plan, definitions.CheckEmpty(ctx, own)
}

func (c *Copier) recordHeld(ctx context.Context, plan *objects.Plan) error {
	p := c.Progress
	var sources []ddl.Name
	for _, t := range plan.Tables {
		sources = append(sources, t.Sources...)
	}
	if err := c.DDL.Shapes().Forget(ctx, sources); err != nil {
		return err
	}
	p.locked(func() { p.order.Held = nil })
	p.Remember(c.DDL.Inventory().AssumedOnTarget(), c.DDL.Inventory().WasListed())
	p.add(plan)
	// Whether or not this commits, the run ends here, and the next one loads the progress.
	err := c.Store.SaveCopy(ctx, p.Statements()...)
	c.ended = true
	if err != nil {
		return err
	}
	return ErrRestart
}
