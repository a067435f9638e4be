package replicator

import (
	"context"

	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// guardWriter wraps the chosen writer in what keeps it exact, and in safe mode if that is on.
func (p *Pipeline) guardWriter(ctx context.Context, w writer.Writer, definer *ddlexec.Executor) (writer.Writer, error) {
	w = writer.Exact(w, p.source)
	if !p.options.SafeMode {
		return w, nil
	}
	overlap := &source.Overlap{Source: p.source}
	if err := overlap.Measure(ctx); err != nil {
		return nil, err
	}
	definer.MayOverlap = overlap.Follows
	return writer.Safe(w, writer.SafeMode{
		// Safe mode has one worker, so the checkpoint stands just before the rows that it writes.
		InOverlap:     func() bool { return overlap.Follows(definer.Store.Place()) },
		ExtendOverlap: overlap.Measure,
		IsRouted:      p.options.Rules.RoutesTo,
		CountMissing:  func() { p.meter.Skipped(meter.MissingRow, 1) },
	}), nil
}
