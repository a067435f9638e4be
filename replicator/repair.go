package replicator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Repair is Verify, but it rewrites the rows that differ, and then compares their table again. It reports only the differences that remain.
// The pipeline must be running: the source can show its rows only as they are now, so the target has to be able to catch up.
func (p *Pipeline) Repair(ctx context.Context, report func(VerifyProgress)) error {
	if err := p.checkControllable(); err != nil {
		return err
	}
	s := p.Stats()
	switch {
	case s.Copy != nil:
		return errCopying
	case s.State == status.PipelinePaused:
		return errors.New("the pipeline is paused; resume it first")
	case s.State == status.PipelineFailed:
		return errors.New("the pipeline has stopped, and a repair needs it to catch up; " +
			"skip the transaction and repair then, or copy the table again with `truelag pipeline recopy`")
	}
	if _, err := p.CatchUp(ctx); err != nil {
		return err
	}
	return p.compare(ctx, func(pair verify.Pair) error {
		applied, _ := p.apply.Applied()
		chosen, err := p.chooseWriter(ctx, pair.Target, applied.Value)
		if err != nil {
			return p.ofTarget(err)
		}
		// Safe mode is left out, because it would overwrite another shard's row.
		pair.Repair = &verify.RepairOptions{
			Writer:      writer.Exact(chosen, p.source),
			OtherRowsIn: func(ctx context.Context, table ddl.Name) (string, error) { return p.otherRowsIn(ctx, pair, table) },
		}
		return pair.Verify(ctx, report)
	})
}

// otherRowsIn says why a table of the target's may rightly hold rows that the pipeline's source does not have, or returns "".
func (p *Pipeline) otherRowsIn(ctx context.Context, pair verify.Pair, table ddl.Name) (string, error) {
	sourceTables, err := schema.Tables(ctx, pair.Source)
	if err != nil {
		return "", err
	}
	reason := pair.Rules.OtherRowsIn(table, sourceTables)
	if reason != "" {
		return reason, nil
	}
	histories, err := checkpoint.Histories(ctx, pair.Target)
	if err != nil {
		return "", err
	}
	delete(histories, p.options.Name)
	for _, other := range slices.Sorted(maps.Keys(histories)) {
		brings, err := p.bringsOtherRows(ctx, pair.Target, other, histories[other], table)
		if brings || err != nil {
			return fmt.Sprintf("pipeline %.100q may have written them", other), err
		}
	}
	return "", nil
}

// bringsOtherRows reports whether another pipeline may write rows to a table that this one does not write there too.
func (p *Pipeline) bringsOtherRows(ctx context.Context, to *target.Server, other string, history checkpoint.History, table ddl.Name) (bool, error) {
	_, stored, err := decodeHistory(history)
	if err != nil {
		return true, nil //nolint:nilerr // Its rules are unknown, so they may lead anywhere.
	}
	theirRules := stored.rules()
	leadsHere := func(r Rules, name ddl.Name) bool {
		m := r.Map(name)
		return m.LeftOut == "" && m.To.Folded() == table.Folded()
	}
	theirs, err := inventory.StoredTables(ctx, to, other)
	theirs = slices.DeleteFunc(theirs, func(name ddl.Name) bool { return !leadsHere(theirRules, name) })
	switch {
	case err != nil:
		return false, err
	case len(theirs) == 0:
		return theirRules.RoutesTo(table), nil
	case theirRules.OtherRowsIn(table, nil) != "", slices.ContainsFunc(theirs, func(name ddl.Name) bool { return !leadsHere(p.options.Rules, name) }):
		return true, nil
	}
	// Its tables have the names of this pipeline's. They are the same tables if it has read the same source, as under an earlier name.
	at, found, err := checkpoint.Read(ctx, to, other)
	applied, _ := p.apply.Applied()
	if err != nil || !found || at.Server != applied.Value.Server || !at.Last.IsTransaction() {
		return true, err
	}
	isSameSource, err := p.source.Holds(ctx, at)
	return !isSameSource, err
}
