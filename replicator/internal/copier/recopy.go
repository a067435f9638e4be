package copier

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// OtherRules returns the rules of the other pipelines that have begun on the target.
type OtherRules func(context.Context) ([]rules.Rules, error)

// WhyIrreplaceable says why one of the target's tables may hold rows that no copy brings back, or returns "".
// IsFresh says that a filter has kept no rows from before the present copy.
func WhyIrreplaceable(ctx context.Context, to *target.Server, m rules.Mapping, isFresh bool, others OtherRules) (why string, err error) {
	if m.KeepsRows() && !isFresh {
		why = "a filter may have kept rows in it that the source no longer has"
	}
	if m.Merged {
		all, err := others(ctx)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(all, func(r rules.Rules) bool { return r.RoutesTo(m.To) }) {
			why = "another pipeline merges its shards into it too"
		}
	}
	if why == "" {
		return "", nil
	}
	hasRows, err := HasRows(ctx, to, m.To)
	if !hasRows {
		return "", err
	}
	return why, nil
}

// HasRows reports whether one of the target's tables exists, and has a row.
func HasRows(ctx context.Context, to *target.Server, table ddl.Name) (bool, error) {
	rows, err := server.Query(ctx, to.DB, "SELECT 1 FROM "+table.Quoted()+" LIMIT 1")
	if schema.IsMissing(err) {
		return false, nil
	}
	return len(rows) > 0, err
}

// Together returns the source's tables that must be copied together with some chosen ones, those included.
// Shards cannot be told apart in their merged table. And the stream cannot leave out only one end of a cascade.
func Together(ctx context.Context, to *target.Server, r rules.Rules, chosen, onSource []ddl.Name, sourceKeys schema.ForeignKeys) ([]ddl.Name, error) {
	targetKeys, err := schema.ReadForeignKeys(ctx, to.DB)
	if err != nil {
		return nil, fmt.Errorf("reading the target's foreign keys: %w", err)
	}
	var all []copyplan.Cascade
	for _, k := range cascadingKeys(targetKeys) {
		all = append(all, copyplan.Cascade{Child: k.Child.Folded(), Parent: k.Parent.Folded()})
	}
	for _, k := range cascadingKeys(sourceKeys) {
		all = append(all, copyplan.Cascade{Child: r.Map(k.Child).To.Folded(), Parent: r.Map(k.Parent).To.Folded()})
	}
	cascades := copyplan.NewCascades(all)
	reached := map[ddl.Name]bool{}
	for _, name := range chosen {
		place := r.Map(name).To.Folded()
		for _, tied := range append(cascades.Tied(place), place) {
			reached[tied] = true
		}
	}
	together := slices.Clone(chosen)
	for _, name := range onSource {
		m := r.Map(name)
		if m.LeftOut == "" && reached[m.To.Folded()] && !slices.Contains(chosen, name) {
			together = append(together, name)
		}
	}
	return together, nil
}
