package replicator

import (
	"context"
	"errors"
	"time"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copier"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// beginCopy makes the first checkpoint of a pipeline whose start is a copy. It writes last, so a copy that cannot be made writes nothing.
func (p *Pipeline) beginCopy(ctx context.Context, to *target.Server) (checkpoint.Stored, error) {
	definitions := objects.Copier{Target: to, Rules: p.options.Rules}
	at, plan, err := p.planCopy(ctx, definitions, nil)
	if err != nil {
		return checkpoint.Stored{}, err
	}
	var tables []ddl.Name
	for _, t := range plan.Tables {
		tables = append(tables, t.To)
	}
	if err := definitions.CheckEmpty(ctx, tables); err != nil {
		return checkpoint.Stored{}, err
	}
	progress := copier.New(p.options.Name, p.options.Rules)
	progress.Begin(plan)
	return p.createCopy(ctx, to, startRecord{Copy: true}, at, progress)
}

// planCopy returns the source's present position, and the definitions that it has there. Wanted is as for objects.Copier.Plan.
func (p *Pipeline) planCopy(ctx context.Context, definitions objects.Copier, wanted func(ddl.Object) bool) (at checkpoint.ResumePosition, plan *objects.Plan, err error) {
	fresh := p.source.Fresh() // An old connection keeps the privileges that it logged in with.
	defer fresh.Close()
	if definitions.Source, _, err = fresh.DB(); err != nil {
		return at, nil, err
	}
	if _, definitions.SourceInfo, err = fresh.Connect(ctx); err != nil {
		return at, nil, err
	}
	kind, _, err := writer.Foresee(ctx, p.options.Writer, definitions.SourceInfo.Flavor, definitions.Target)
	if err != nil {
		return at, nil, err
	}
	definitions.NoTriggers = kind == writer.SQL
	const patience = 10 * time.Second
	for began := time.Now(); ; {
		if at, err = p.presentPosition(ctx); err != nil {
			return at, nil, err
		}
		plan, err = copier.PlanAt(ctx, p.source, definitions, at, wanted)
		if err == nil {
			copier.LogWarnings(p.log, plan)
		}
		if !errors.Is(err, copier.ErrDDLSince) || time.Since(began) > patience {
			return at, plan, source.ExplainDenial(err, definitions.SourceInfo)
		}
	}
}

// presentPosition returns the position of all that the source has committed.
func (p *Pipeline) presentPosition(ctx context.Context) (at checkpoint.ResumePosition, err error) {
	db, options, err := p.source.DB()
	if err != nil {
		return at, err
	}
	facts, err := p.source.Examine(ctx, db)
	if err != nil {
		return at, source.Named(options, err)
	}
	at = checkpoint.ResumePosition{Flavor: facts.Flavor, ByGTID: facts.HasGTIDs, Server: checkpoint.ServerName(facts.Identity)}
	end, err := source.End(ctx, db, facts.Info)
	switch {
	case err != nil:
		return at, source.Named(options, err)
	case at.ByGTID:
		at.GTIDs = end.GTIDs // The offset was read later, and may be past more transactions.
		return at, nil
	}
	at.File = end.File
	// MySQL logs DDL a moment before it lists the result. Only its GTIDs would say when that moment is over.
	return at, fault.Sleep(ctx, 100*time.Millisecond)
}

// createCopy stores a new copy with its checkpoint, in place of any other.
func (p *Pipeline) createCopy(ctx context.Context, to *target.Server, start startRecord, at checkpoint.ResumePosition, progress *copier.Progress) (stored checkpoint.Stored, err error) {
	p.log.Info().Int("tables", progress.Status().Tables).Stringer("from", at).Msg("a copy begins")
	p.copy.progress.Store(progress)
	p.enter(phase{state: status.PipelineCopying}) // The fingerprint can take minutes, over a slow link.
	if at.Last, err = p.source.Fingerprint(ctx, at); err != nil {
		return stored, err
	}
	history, err := encodeHistory(start, recordRules(p.options.Rules))
	if err == nil {
		err = checkpoint.Install(ctx, to)
	}
	if err == nil {
		err = copier.Install(ctx, to)
	}
	if err != nil {
		return stored, err
	}
	stored = checkpoint.Stored{Found: true, Position: at, History: history, Copying: true}
	return stored, checkpoint.CreateCopying(ctx, to, p.options.Name, at, history, progress.Statements())
}

// orderCopy stores the order to copy the tables that match some patterns, and first to drop what a plan replaces.
func (p *Pipeline) orderCopy(ctx context.Context, to *target.Server, store *checkpoint.Store, patterns []Pattern, replaced *objects.Plan) error {
	if err := copier.Install(ctx, to); err != nil {
		return err
	}
	progress := p.ensureProgress()
	progress.Hold(patterns)
	progress.Replace(replaced)
	return store.SaveCopy(ctx, progress.Statements()...)
}
