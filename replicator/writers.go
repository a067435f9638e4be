package replicator

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// chooseWriter picks the rows writer or the sql writer, and logs the choice when it is new.
func (p *Pipeline) chooseWriter(ctx context.Context, to *target.Server, from checkpoint.ResumePosition) (writer.Writer, error) {
	w, why, err := writer.Choose(ctx, p.options.Writer, from.Flavor, to)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writer != w.Kind() {
		p.writer = w.Kind()
		p.log.Info().Str("writer", string(p.writer)).Stringer("reason", why).Stringer("from", from).Msg("chose a writer")
	}
	return w, nil
}

// wrapWriter wraps the chosen writer in what keeps it exact, and in safe mode if that is on.
func (p *Pipeline) wrapWriter(w writer.Writer, executor *ddlexec.Executor) writer.Writer {
	w = writer.Exact(w, p.source)
	if !p.options.SafeMode {
		return w
	}
	return writer.Safe(w, writer.SafeMode{
		// Safe mode has one worker, so the checkpoint stands just before the rows that it writes.
		InOverlap:    func() bool { return executor.MayOverlap(executor.Store.Position()) },
		CountMissing: func() { p.meter.Skipped(meter.MissingRow, 1) },
	})
}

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
