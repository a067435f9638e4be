package replicator

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copier"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// copyState is what a pipeline knows of its copy.
type copyState struct {
	// progress is nil unless a copy is not whole.
	progress atomic.Pointer[copier.Progress]
	gauges   copier.Gauges
}

var errCopying = errors.New("the copy is not whole yet; `truelag status` shows how far it is")

func (p *Pipeline) isCopying() bool { return p.copy.progress.Load() != nil }

// ensureProgress returns the progress of the present copy, or else of a new one that has nothing to do yet.
func (p *Pipeline) ensureProgress() *copier.Progress {
	p.copy.progress.CompareAndSwap(nil, copier.New(p.options.Name, p.options.Rules))
	return p.copy.progress.Load()
}

// noteCopy publishes the progress that goes with a checkpoint. Call it before noteCheckpoint, or the lag could read 0 for a moment.
func (p *Pipeline) noteCopy(ctx context.Context, to *target.Server, stored checkpoint.Stored) error {
	if !stored.Copying {
		p.copy.progress.Store(nil)
		return nil
	}
	progress, err := copier.Load(ctx, to, p.options.Name, p.options.Rules)
	if err != nil {
		p.ensureProgress()
		return err
	}
	p.copy.progress.Store(progress)
	return nil
}

// claimCopy reads the progress again, now that no earlier owner can change it. It also orders a copy of the tables that new rules add.
func (p *Pipeline) claimCopy(ctx context.Context, to *target.Server, store *checkpoint.Store, added []Pattern) error {
	err := p.noteCopy(ctx, to, checkpoint.Stored{Copying: store.WasCopying()})
	if err != nil || len(added) == 0 {
		return err
	}
	p.log.Info().Int("tables", len(added)).Msg("the rules take in more tables, which will be copied")
	return p.orderCopy(ctx, to, store, added, &objects.Plan{})
}

// rulesInForce returns the config's rules, less the tables that a copy has yet to give the target.
func (p *Pipeline) rulesInForce() rules.Rules {
	if progress := p.copy.progress.Load(); progress != nil {
		return progress.Rules()
	}
	return p.options.Rules
}

// applyAndCopy runs the stream until an error. If a copy is not whole, it carries that on beside it.
func (p *Pipeline) applyAndCopy(ctx context.Context, applier *apply.Applier) error {
	progress := p.copy.progress.Load()
	if progress == nil {
		return applier.Run(ctx, func() { p.enter(phase{state: status.PipelineRunning}) })
	}
	c := p.newCopier(progress, applier)
	applier.Copy = c
	p.enter(phase{state: status.PipelineCopying})
	if err := c.Prepare(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return applier.Run(ctx, func() {}) })
	group.Go(func() error {
		began := time.Now()
		if err := c.Run(ctx); err != nil {
			return err
		}
		done := progress.Status()
		p.log.Info().Int("tables", done.Tables).Uint64("rows", done.Rows).Stringer("last_run", time.Since(began).Round(time.Millisecond)).Msg("the copy is whole")
		p.copy.progress.Store(nil)
		p.enter(phase{state: status.PipelineRunning})
		return nil
	})
	err := group.Wait()
	if errors.Is(err, copier.ErrRestart) {
		return errInterrupted
	}
	return err
}

func (p *Pipeline) newCopier(progress *copier.Progress, applier *apply.Applier) *copier.Copier {
	return &copier.Copier{
		Progress:          progress,
		Workers:           p.options.Workers,
		BatchRows:         p.options.Batch,
		MaxThreadsRunning: p.options.MaxThreadsRunning,
		OtherRules:        p.otherRules(applier.Target),
		Source:            p.source,
		Target:            applier.Target,
		Store:             applier.Store,
		Stream:            p.apply,
		DDL:               applier.DDL,
		Catalog:           applier.Catalog,
		Writer:            applier.Writer,
		Gauges:            &p.copy.gauges,
		Log:               p.log,
	}
}

func (p *Pipeline) otherRules(to *target.Server) copier.OtherRules {
	return func(ctx context.Context) (all []rules.Rules, err error) {
		histories, err := checkpoint.Histories(ctx, to)
		for name, history := range histories {
			// A damaged row is reported by the pipeline that it belongs to.
			if _, stored, err := decodeHistory(history); err == nil && name != p.options.Name {
				all = append(all, stored.rules())
			}
		}
		return all, err
	}
}

// preparedFinder returns nil unless truelag has chosen the pipeline's start. An XA transaction may then have been prepared before it.
func (p *Pipeline) preparedFinder() apply.PreparedFinder {
	start, _, err := decodeHistory(*p.history.Load())
	if err != nil || !start.hasCopied() {
		return nil
	}
	return p.source.ReadPrepared
}

// describeCopy adds the figures of a copy that is not whole to the pipeline's status.
func (p *Pipeline) describeCopy(s *status.Pipeline) {
	progress := p.copy.progress.Load()
	if progress == nil {
		return
	}
	s.Copy = &status.Copy{Copy: progress.Status()}
	if s.State == status.PipelineCopying && p.copy.gauges.Throttled.Load() {
		s.State = status.PipelineThrottled
	}
}
