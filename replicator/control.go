package replicator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/snapshot"
	"github.com/truelag/truelag/replicator/apply"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/source"
	"github.com/truelag/truelag/replicator/target"
	"github.com/truelag/truelag/replicator/verify"
)

var errStandby = errors.New("this instance is on standby; ask the one that owns the pipeline")

// Pause stops applying, and returns once the batches in hand have been committed. It lasts until Resume or a restart.
func (p *Pipeline) Pause(ctx context.Context) error {
	if ph, _ := p.present(); ph.state == snapshot.PipelineStandby {
		return errStandby
	}
	p.apply.SetPaused(true)
	p.log.Info().Msg("the pipeline is paused")
	if ph, changed := p.present(); ph.state == snapshot.PipelineRunning {
		p.apply.AwaitPlanner(ctx, changed)
	}
	return cmp.Or(ctx.Err(), p.apply.Settle(ctx))
}

// Resume ends a pause, and tries a pipeline that has failed again.
func (p *Pipeline) Resume() error {
	ph, _ := p.present()
	if ph.state == snapshot.PipelineStandby {
		return errStandby
	}
	p.apply.SetPaused(false)
	p.log.Info().Msg("the pipeline is resumed")
	if ph.state == snapshot.PipelineFailed {
		p.started.Store(false)
		p.enter(phase{state: snapshot.PipelineRetrying})
	}
	return nil
}

// Skip passes over the transaction that the pipeline has stopped on, and resumes. It returns once the checkpoint is past it.
// The caller must name it, so that a repeated command cannot skip the next one too.
func (p *Pipeline) Skip(ctx context.Context, id string) error {
	ph, _ := p.present()
	stop := fault.AsStop(ph.err)
	switch id = strings.TrimSpace(id); {
	case ph.state == snapshot.PipelineStandby:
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

// until waits for done to come true. It looks again at each commit, and gives up if the pipeline fails.
func (p *Pipeline) until(ctx context.Context, also <-chan struct{}, done func() bool) error {
	for {
		ph, changed := p.present()
		_, moved := p.apply.Applied()
		switch {
		case done():
			return nil
		case ph.state == snapshot.PipelineFailed:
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

// CatchUp returns once the target has all that the source has logged by now, and returns that position.
func (p *Pipeline) CatchUp(ctx context.Context) (position.Position, error) {
	db, info, err := p.source.Connect(ctx)
	if err != nil {
		return position.Position{}, err
	}
	goal, err := source.End(ctx, db, info)
	if err != nil {
		return goal, err
	}
	err = p.until(ctx, nil, func() bool {
		applied, _ := p.apply.Applied()
		return applied.Known && applied.Value.Covers(goal)
	})
	if ctx.Err() != nil && err != nil {
		s := p.Stats()
		return goal, fmt.Errorf("the pipeline, which is %s, has not reached %.300s; it is at %.300s: %w", s.State, goal, s.Checkpoint.Value, err)
	}
	return goal, err
}

// Wait is for a cut-over: after CatchUp, it raises each AUTO_INCREMENT counter on the target that is below the source's.
// Rows do not carry all of a counter: a rolled-back insert moves it and logs nothing.
func (p *Pipeline) Wait(ctx context.Context) (position.Position, error) {
	goal, err := p.CatchUp(ctx)
	if err != nil {
		return goal, err
	}
	return goal, p.compare(ctx, func(pair verify.Pair) error { return pair.RaiseCounters(ctx) })
}

// Verify compares the source's tables with the target's, and reports as it goes.
func (p *Pipeline) Verify(ctx context.Context, report func(verify.Progress)) error {
	return p.compare(ctx, func(pair verify.Pair) error { return pair.Verify(ctx, report) })
}

func (p *Pipeline) compare(ctx context.Context, use func(verify.Pair) error) error {
	db, options, err := p.source.DB()
	if err != nil {
		return err
	}
	info, err := server.Identify(ctx, db)
	if err != nil {
		return source.Named(options, err)
	}
	to, err := p.openTarget(ctx)
	if err != nil {
		return fmt.Errorf("target %s: %w", p.options.Target.Address, err)
	}
	defer to.Close()
	return use(verify.Pair{Source: db, SourceInfo: info, Target: to, Rules: p.options.Rules, Pipeline: steerer{p, to}})
}

// steerer lends the pipeline to a comparison.
type steerer struct {
	*Pipeline
	to *target.Server
}

func (s steerer) Halted() (at checkpoint.Place, failed, halted bool) {
	ph, _ := s.present()
	status := s.apply.Status()
	failed = ph.state == snapshot.PipelineFailed
	return status.Applied.Value, failed, status.Applied.Known && (failed || status.Paused)
}

func (s steerer) Steer(ctx context.Context, drive func(verify.Stepper) error) error {
	if _, err := s.CatchUp(ctx); err != nil {
		return err
	}
	ph, changed := s.present()
	if ph.state != snapshot.PipelineRunning {
		return fmt.Errorf("the pipeline is not running here, but %s", ph.state)
	}
	return s.apply.Steer(ctx, changed, func(stepper *apply.Stepper) error { return drive(stepper) })
}

func (s steerer) HasDDL(ctx context.Context, since checkpoint.Place, tables ...ddl.Name) (bool, error) {
	scout := s.scout(s.to)
	scout.Truncates = true
	return scout.ChangesLater(ctx, since, tables...)
}
