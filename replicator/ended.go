package replicator

import (
	"context"
	"errors"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/target"
)

var errEnded = errors.New("a cut-over has ended the pipeline for good; take it out of the config")

// runUnlessEnded is run, for a pipeline that no cut-over has ended. One that has ended needs no source, and only waits.
func (p *Pipeline) runUnlessEnded(ctx context.Context, to *target.Server) error {
	// Once it is known to have ended, it stays so even if someone drops the database truelag.
	if !p.ended.Load() {
		if err := p.readEnded(ctx, to); err != nil {
			return err
		}
	}
	if !p.ended.Load() {
		return p.run(ctx)
	}
	if p.relay != nil {
		p.relay.Close()
	}
	if stored, err := checkpoint.Load(ctx, to, p.options.Name); err == nil {
		p.noteCheckpoint(stored)
	}
	p.enter(phase{state: status.PipelineEnded})
	<-ctx.Done()
	return ctx.Err()
}

// readEnded asks the target whether a cut-over has ended the pipeline.
func (p *Pipeline) readEnded(ctx context.Context, to *target.Server) error {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	record, err := checkpoint.ReadEnd(ctx, to, p.options.Name)
	if err == nil {
		p.ended.Store(record != nil)
	}
	return err
}

// checkControllable returns an error unless this instance may pause or resume the pipeline.
func (p *Pipeline) checkControllable() error {
	switch {
	case p.ended.Load():
		return errEnded
	case p.isStandby():
		return errStandby
	}
	return nil
}
