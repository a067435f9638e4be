package replicator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/target"
)

// ResetReport says what a reset has done.
type ResetReport struct {
	// Was is the checkpoint that has been forgotten, if there was one that could be read.
	Was    reading.Maybe[checkpoint.ResumePosition]
	Paused bool
}

func (r ResetReport) String() string {
	text := "reset"
	if r.Was.Known {
		text += fmt.Sprintf("; its checkpoint was %s", r.Was.Value)
	}
	if r.Paused {
		return text + "; it stays paused, and begins again from `start` when you resume it"
	}
	return text + "; it begins again from `start`"
}

// Reset forgets the checkpoint, so that the pipeline begins again from the start in its options. A pause stays.
// The pipeline must be paused, or have failed or ended: while it runs, the target's data moves past any start.
func (p *Pipeline) Reset(ctx context.Context) (report ResetReport, err error) {
	if err := p.awaitHalt(ctx); err != nil {
		return report, err
	}
	err = p.asOwner(ctx, func(ctx context.Context, to *target.Server) error {
		release := p.runs.interrupt()
		defer release()
		report, err = forget(ctx, to, p.options.Name)
		if err != nil {
			return err
		}
		p.forgetHistory()
		p.apply.Forget()
		p.copy.progress.Store(nil)
		p.ended.Store(false)
		p.enter(phase{state: status.PipelineRetrying})
		return nil
	})
	if err == nil {
		p.log.Warn().Stringer("was", report.Was.Value).Msg("the checkpoint is reset, as the operator asked")
	}
	return report, err
}

// awaitHalt returns nil if the pipeline is paused or has failed. One that is still connecting gets some time to show which it is.
func (p *Pipeline) awaitHalt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	for {
		_, changed := p.present()
		state := p.Stats().State
		switch {
		case p.isStandby():
			return errStandby
		case state == status.PipelineFailed || state == status.PipelinePaused || state == status.PipelineEnded:
			return nil
		case state != status.PipelineRetrying || ctx.Err() != nil:
			return fmt.Errorf("the pipeline is %s, and would apply all since `start` a second time; pause it, load the target, and then reset it", state)
		}
		select {
		case <-changed:
		case <-time.After(100 * time.Millisecond): // A change in the source's state closes no channel.
		}
	}
}

// ResetStopped is Reset for a pipeline that no instance is running.
func ResetStopped(ctx context.Context, options Options) (ResetReport, error) {
	to, err := target.Reach(ctx, options.Target)
	if err != nil {
		return ResetReport{}, err
	}
	defer to.Close()
	// The connection of an exporter that has just ended may take a moment to close.
	const maxRefusals = 2
	acquiring, giveUp := context.WithCancel(ctx)
	defer giveUp()
	refusals := 0
	lease, err := checkpoint.Acquire(acquiring, to, options.Name, newTargetMark(), func(context.Context) {
		refusals++
		if refusals > maxRefusals {
			giveUp()
		}
	})
	if refusals > maxRefusals {
		return ResetReport{}, errors.New("an exporter is running the pipeline; stop it first, or ask it with --url in place of --config.file")
	}
	if err != nil {
		return ResetReport{}, err
	}
	defer lease.Release()
	return forget(ctx, to, options.Name)
}

func forget(ctx context.Context, to *target.Server, name string) (report ResetReport, err error) {
	report.Was.Value, report.Was.Known, _ = checkpoint.Read(ctx, to, name) // A damaged checkpoint is a reason to reset, and no obstacle.
	report.Paused, err = checkpoint.Paused(ctx, to, name)
	if err != nil {
		return report, err
	}
	return report, checkpoint.Forget(ctx, to, name)
}
