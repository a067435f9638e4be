package replicator

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/source"
)

// overlapTest returns nil outside safe mode. Otherwise its result reports whether the target may already have
// the transaction after a position.
//
// A target cannot be ahead of its source, so the overlap ends at the latest where the source's binlog ended when safe mode
// was turned on. That position is stored with the checkpoint. If each run took it anew, a restart would let safe mode
// overwrite the very row that the pipeline had stopped for.
func (p *Pipeline) overlapTest(ctx context.Context, store *checkpoint.Store) (func(checkpoint.ResumePosition) bool, error) {
	start, rules, err := decodeHistory(*p.history.Load())
	if err != nil {
		return nil, err
	}
	wasInSafeMode := start.OverlapEnd != nil
	if p.options.SafeMode != wasInSafeMode {
		start.OverlapEnd, err = p.newOverlapEnd(ctx)
		if err != nil {
			return nil, err
		}
		history, err := encodeHistory(start, rules)
		if err != nil {
			return nil, err
		}
		if err := store.Amend(ctx, history, store.Position().Last); err != nil {
			return nil, err
		}
		p.history.Store(&history)
	}
	if !p.options.SafeMode {
		return nil, nil
	}
	return func(at checkpoint.ResumePosition) bool { return !at.Covers(*start.OverlapEnd) }, nil
}

// newOverlapEnd returns the present end of the source's binlog, or nil outside safe mode.
func (p *Pipeline) newOverlapEnd(ctx context.Context) (*position.Position, error) {
	if !p.options.SafeMode {
		return nil, nil
	}
	db, info, err := p.source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	end, err := source.End(ctx, db, info)
	if err != nil {
		return nil, fmt.Errorf("reading the end of the source's binlog: %w", err)
	}
	return &end, nil
}

// pendingOverlapEnd returns the end of safe mode's overlap, or nil unless a position is still before it.
func (p *Pipeline) pendingOverlapEnd(history checkpoint.History, at checkpoint.ResumePosition) *position.Position {
	start, _, err := decodeHistory(history)
	// A History that cannot be read stops the pipeline when it claims the checkpoint.
	if err != nil || !p.options.SafeMode || start.OverlapEnd == nil || at.Covers(*start.OverlapEnd) {
		return nil
	}
	return start.OverlapEnd
}

// checkOverlapCanEnd refuses a source that has lost transactions of the overlap, as after a failover.
// The target may hold their changes. And the overlap would never end, so that safe mode would go on overwriting rows.
func (p *Pipeline) checkOverlapCanEnd(ctx context.Context, q server.Querier, info server.Info) error {
	history := p.history.Load()
	applied, _ := p.apply.Applied()
	if history == nil || !applied.Value.ByGTID {
		return nil // Without GTIDs, a pipeline follows no failover.
	}
	end := p.pendingOverlapEnd(*history, applied.Value)
	if end == nil {
		return nil
	}
	missing, err := source.Lacking(ctx, q, info, end.GTIDs)
	if err != nil || missing == "" {
		return err
	}
	return &source.LackError{
		Missing: missing,
		Meaning: "lie in safe mode's overlap, so the target may have them",
		Fix: "resume when it has them; if they were lost in a failover and the target's data is older than they are, " +
			"run once with safe_mode off, and then turn it on; otherwise " + checkpoint.StartOver,
	}
}

// checkPastOverlap returns an error for a checkpoint in the overlap. The target's data may then be ahead of it, and of the source.
func (p *Pipeline) checkPastOverlap(stored checkpoint.Stored) error {
	end := p.pendingOverlapEnd(stored.History, stored.Position)
	if end == nil {
		return nil
	}
	return fmt.Errorf("safe mode's overlap lasts until %.300s", end)
}
