package replicator

import (
	"context"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// checkStartUnused returns a Stop if a pipeline of another name has gone on from the same start, into the same tables.
// The name is the checkpoint's key, so a renamed pipeline would otherwise apply everything again.
func (p *Pipeline) checkStartUnused(ctx context.Context, to *target.Server, at checkpoint.ResumePosition) error {
	histories, err := checkpoint.Histories(ctx, to)
	if err != nil {
		return err
	}
	for name, history := range histories {
		start, otherRules, err := decodeHistory(history)
		if err != nil || !start.isCheckpointAtStart(at) {
			continue // A damaged row is reported by the pipeline that it belongs to.
		}
		moved, err := p.hasMovedOn(ctx, to, name, start, at.Server)
		if moved {
			err = p.checkNoSharedTables(ctx, to, name, otherRules.rules())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasMovedOn reports whether another pipeline has passed its start, in the history of this one's source.
func (p *Pipeline) hasMovedOn(ctx context.Context, to *target.Server, other string, start startRecord, source string) (bool, error) {
	at, found, err := checkpoint.Read(ctx, to, other)
	if err != nil && fault.AsStop(err) == nil {
		return false, err
	}
	if !found || at.Server != source || start.isCheckpointAtStart(at) {
		return false, nil
	}
	return p.source.Holds(ctx, at)
}

// checkNoSharedTables returns a Stop if the other pipeline writes to one of this one's tables.
// It passes over empty tables, since they hold nothing that the other pipeline has applied.
func (p *Pipeline) checkNoSharedTables(ctx context.Context, to *target.Server, other string, otherRules rules.Rules) error {
	tables, _, err := p.sourceTables(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		ours := p.options.Rules.Map(table)
		theirs := otherRules.Map(table)
		if ours.LeftOut != "" || theirs.LeftOut != "" || ours.To != theirs.To {
			continue
		}
		var hasRows bool
		err := to.DB.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+ours.To.Quoted()+")").Scan(&hasRows)
		if err != nil && !fault.IsRefusal(err) {
			return err
		}
		if hasRows {
			return fault.Stopf("if this is that pipeline, give it its old name back; if the target has been loaded anew, run `truelag pipeline reset`",
				"pipeline %.100q has already applied changes from the same start to this table", other).On(ours.To)
		}
	}
	return nil
}
