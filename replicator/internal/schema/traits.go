package schema

import (
	"context"
	"reflect"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Traits say what a target does by itself when a row is written, as far as its own table does not show that.
type Traits struct {
	// ComputesOtherwise says that a stored generated column may get another value than on the source, whatever the session.
	// The expressions differ, or the collations, or the servers' versions.
	ComputesOtherwise bool
	// DivergentDefaults are the logged columns that may get another value than on the source, if an insert's image lacks them.
	DivergentDefaults []int

	// ForeignKeys are the target's constraints that have the table at either end.
	ForeignKeys []ForeignKey
	// CascadesTwice says that a delete can set off a cascade that sets off another.
	CascadesTwice bool
}

// withTraits gives a table its Traits. It returns a copy if the table already has others, as those of another shard.
// Source is nil if the source no longer has the table.
func (cr *comparer) withTraits(ctx context.Context, t *Table, name ddl.Name, source *Definition) (*Table, error) {
	traits := Traits{
		ComputesOtherwise: cr.computesOtherwise(t, source),
		DivergentDefaults: otherDefaults(t, source),
		ForeignKeys:       cr.targetKeys[t.Folded()],
		CascadesTwice:     cr.targetKeys.CascadesTwice(t.Name),
	}
	if traits.DivergentDefaults != nil {
		// The source's defaults are those of today. After any DDL that is still to come they are compared again.
		later, err := cr.Source.ChangesLater(ctx, cr.at, name)
		if err != nil {
			return nil, err
		}
		if later {
			traits.DivergentDefaults = nil
		}
	}
	if t.hasTraits && reflect.DeepEqual(t.Traits, traits) {
		return t, nil
	}
	if t.hasTraits {
		t = new(*t)
	}
	t.Traits = traits
	t.hasTraits = true
	t.Reorderable = t.Reorderable && !t.NeedsProof()
	return t, nil
}

func (cr *comparer) computesOtherwise(t *Table, source *Definition) bool {
	if !slices.ContainsFunc(t.Logged, (*Column).IsStoredGenerated) {
		return false
	}
	sameRelease := cr.info.Flavor == cr.Target.Flavor && slices.Equal(cr.info.Version[:2], cr.Target.Version[:2])
	if source == nil || !sameRelease {
		return true
	}
	return slices.ContainsFunc(t.Logged, func(c *Column) bool {
		i := source.column(c.Name)
		return i < 0 || c.Collation != source.Columns[i].Collation || !sameExpression(c.Expression, source.Columns[i].Expression)
	})
}

// otherDefaults returns the numbers of the logged columns that Definition.OtherDefaults names.
func otherDefaults(t *Table, source *Definition) (columns []int) {
	if source == nil {
		return nil
	}
	for _, name := range t.OtherDefaults(source) {
		i := t.LoggedColumn(name)
		if i >= 0 {
			columns = append(columns, i)
		}
	}
	return columns
}

// OtherDefaults names the columns of a target's table that would not get the source's value if an insert's image lacked them.
func (d *Definition) OtherDefaults(source *Definition) (names []string) {
	for _, c := range d.Columns {
		i := source.column(c.Name)
		if i >= 0 && !c.sameDefault(&source.Columns[i]) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (c *Column) sameDefault(source *Column) bool {
	switch {
	case c.Generated || source.DefaultIsExpression || source.AutoIncrement:
		return true // The source logs these values, or the target computes them.
	case c.DefaultIsExpression || c.AutoIncrement || c.HasDefault != source.HasDefault:
		return false
	case c.HasDefault:
		return c.Default == source.Default
	}
	return c.Nullable == source.Nullable
}
