package replicator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

var errStandby = errors.New("this instance is on standby; ask the one that owns the pipeline")

// Skip passes over the transaction that the pipeline has stopped on, and resumes. It returns once the checkpoint is past it.
// The caller must name it, so that a repeated command cannot skip the next one too.
func (p *Pipeline) Skip(ctx context.Context, id string) error {
	ph, _ := p.present()
	stop := fault.AsStop(ph.err)
	id = strings.TrimSpace(id)
	switch {
	case ph.state == status.PipelineStandby:
		return errStandby
	case stop == nil || stop.Transaction == "":
		return errors.New("the pipeline has not stopped on a transaction, so there is none to skip")
	case !strings.EqualFold(id, stop.Transaction):
		return fmt.Errorf("the pipeline has stopped on %s, not on %.200q", stop.Transaction, id)
	}
	p.log.Warn().Str("transaction", stop.Transaction).Msg("skipping a transaction, as the operator asked")
	skipped := p.apply.Skip(stop.Transaction)
	if err := p.Resume(); err != nil {
		return err
	}
	return p.until(ctx, skipped, func() bool {
		select {
		case <-skipped:
			return true
		default:
			return false
		}
	})
}

// until waits until done reports true. It asks again at each commit and when also closes, and gives up if the pipeline fails.
func (p *Pipeline) until(ctx context.Context, also <-chan struct{}, done func() bool) error {
	for {
		ph, changed := p.present()
		_, moved := p.apply.Applied()
		switch {
		case p.ended.Load():
			return errEnded
		case done():
			return nil
		case ph.state == status.PipelineFailed:
			return fmt.Errorf("the pipeline has stopped: %s", ph.text())
		}
		select {
		case <-moved:
		case <-changed:
		case <-also:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Verify compares the source's tables with the target's, and reports as it goes.
func (p *Pipeline) Verify(ctx context.Context, report func(verify.Progress)) error {
	return p.compare(ctx, func(pair verify.Pair) error { return pair.Verify(ctx, report) })
}

func (p *Pipeline) compare(ctx context.Context, use func(verify.Pair) error) error {
	to, err := p.openTarget(ctx)
	if err != nil {
		return p.ofTarget(err)
	}
	defer to.Close()
	if stored, err := checkpoint.Load(ctx, to, p.options.Name); err == nil && stored.Copying {
		return errCopying
	}
	return p.compareWith(ctx, to, use)
}

func (p *Pipeline) compareWith(ctx context.Context, to *target.Server, use func(verify.Pair) error) error {
	fresh := p.source.Fresh()
	defer fresh.Close()
	db, options, err := fresh.DB()
	if err != nil {
		return err
	}
	info, err := server.Identify(ctx, db)
	if err != nil {
		return source.Named(options, err)
	}
	return use(verify.Pair{
		Name: p.options.Name, Source: db, SourceInfo: info, Target: to, Rules: p.options.Rules, Pipeline: verifiedPipeline{p, to},
		TriggersWait: p.Stats().Writer == string(SQLWriter) && !p.ended.Load(),
	})
}

// ofTarget names the target in an error that is not nil.
func (p *Pipeline) ofTarget(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("target %s: %w", p.options.Target.Address, err)
}

// verifiedPipeline is the pipeline as package verify sees it.
type verifiedPipeline struct {
	*Pipeline
	to *target.Server
}

func (s verifiedPipeline) Halted() (at checkpoint.ResumePosition, failed, halted bool) {
	ph, _ := s.present()
	applying := s.apply.Status()
	failed = ph.state == status.PipelineFailed || s.ended.Load()
	return applying.Applied.Value, failed, applying.Applied.Known && (failed || applying.Paused)
}

func (s verifiedPipeline) RunStepwise(ctx context.Context, drive func(verify.Stepper) error) error {
	if _, err := s.CatchUp(ctx); err != nil {
		return err
	}
	ph, changed := s.present()
	if ph.state != status.PipelineRunning {
		return fmt.Errorf("the pipeline is not running here, but %s", ph.state)
	}
	return s.apply.RunStepwise(ctx, changed, func(stepper *apply.Stepper) error {
		// A later pause waits for these steps to end. After an earlier one, nothing may be applied.
		if s.apply.Status().Paused {
			return errors.New("the pipeline has been paused meanwhile; resume it first")
		}
		return drive(stepper)
	})
}

func (s verifiedPipeline) HasDDL(ctx context.Context, since checkpoint.ResumePosition, tables ...ddl.Name) (bool, error) {
	lookahead := s.scout(s.to)
	lookahead.Truncates = true
	return lookahead.ChangesLater(ctx, since, tables...)
}
