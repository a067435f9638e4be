package replicator

import (
	"context"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/meter"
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
