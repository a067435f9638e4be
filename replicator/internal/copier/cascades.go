package copier

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// loadCascades returns the target's cascades, which are the source's as of the checkpoint. It is for the planner's goroutine.
func (c *Copier) loadCascades(ctx context.Context) (*copyplan.Cascades, error) {
	if c.cascades != nil {
		return c.cascades, nil
	}
	keys, err := schema.ReadForeignKeys(ctx, c.Target.DB)
	if err != nil {
		return nil, fmt.Errorf("reading the target's foreign keys: %w", err)
	}
	var all []copyplan.Cascade
	for _, k := range cascadingKeys(keys) {
		cascade := copyplan.Cascade{Child: k.Child.Folded(), Parent: k.Parent.Folded(), OnDelete: k.OnDelete != ""}
		if k.OnUpdate != "" {
			if err := c.addColumns(ctx, &cascade, k); err != nil {
				return nil, fmt.Errorf("reading the target's foreign keys: %w", err)
			}
		}
		all = append(all, cascade)
	}
	c.cascades = new(copyplan.NewCascades(all))
	c.hasCascades = len(all) > 0
	return c.cascades, nil
}

func (c *Copier) addColumns(ctx context.Context, cascade *copyplan.Cascade, k schema.ForeignKey) error {
	constraints, err := k.ReadReferences(ctx, c.Target.DB)
	for _, references := range constraints {
		for _, r := range references {
			cascade.ChildColumns = append(cascade.ChildColumns, r.Child)
			cascade.ParentColumns = append(cascade.ParentColumns, r.Parent)
		}
	}
	return err
}

// cascadingKeys returns each constraint that cascades, once.
func cascadingKeys(keys schema.ForeignKeys) (cascading []schema.ForeignKey) {
	for name, atTable := range keys {
		for _, k := range atTable {
			if k.Cascades() && k.Child.Folded() == name {
				cascading = append(cascading, k)
			}
		}
	}
	return cascading
}
