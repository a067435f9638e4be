package replicator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// pauseWish keeps the pause in memory and the pause on the target in step.
type pauseWish struct {
	mu sync.Mutex
	// unsaved says that the target does not yet have the operator's last pause or resume. The next run saves it.
	unsaved bool
}

// drop forgets an unsaved pause or resume, when another instance owns the pipeline.
func (w *pauseWish) drop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unsaved = false
}

// Pause stops applying, and returns once the open batches have been committed.
// The target records it, so it outlasts a restart, a reload and a takeover.
func (p *Pipeline) Pause(ctx context.Context) error {
	if err := p.checkControllable(); err != nil {
		return err
	}
	p.requestPause(true)
	p.log.Info().Msg("the pipeline is paused")
	if p.isCopying() {
		p.runs.interrupt()() // That ends the snapshots on the source, and the next run begins paused.
	}
	ph, changed := p.present()
	if ph.state == status.PipelineRunning {
		p.apply.AwaitPlanner(ctx, changed)
	}
	if err := p.asOwner(ctx, p.syncPause); err != nil {
		return fmt.Errorf("it is paused here, but a restart or a takeover would end the pause until the target can record it: %w", err)
	}
	return cmp.Or(ctx.Err(), p.apply.AwaitCommits(ctx))
}

// Resume ends a pause, and tries a pipeline that has failed again.
func (p *Pipeline) Resume() error {
	if err := p.checkControllable(); err != nil {
		return err
	}
	wasPaused := p.apply.Status().Paused
	p.requestPause(false)
	p.log.Info().Msg("the pipeline is resumed")
	p.tryAgain()
	if !wasPaused {
		return nil
	}
	if err := p.asOwner(context.Background(), p.syncPause); err != nil {
		return fmt.Errorf("it is resumed here, but a restart or a takeover would bring the pause back until the target can record that: %w", err)
	}
	return nil
}

// tryAgain has a pipeline that has failed start a new run.
func (p *Pipeline) tryAgain() {
	ph, _ := p.present()
	if ph.state == status.PipelineFailed {
		p.enter(phase{state: status.PipelineRetrying})
	}
}

func (p *Pipeline) isStandby() bool {
	ph, _ := p.present()
	return ph.state == status.PipelineStandby
}

func (p *Pipeline) requestPause(paused bool) {
	p.pause.mu.Lock()
	defer p.pause.mu.Unlock()
	p.apply.SetPaused(paused)
	p.pause.unsaved = true
}

// syncPause saves an unsaved pause or resume on the target. If there is none, it takes over the target's setting.
func (p *Pipeline) syncPause(ctx context.Context, to *target.Server) error {
	ctx, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	p.pause.mu.Lock()
	defer p.pause.mu.Unlock()
	if p.pause.unsaved {
		err := checkpoint.SetPaused(ctx, to, p.options.Name, p.apply.Status().Paused)
		p.pause.unsaved = err != nil
		return err
	}
	paused, err := checkpoint.Paused(ctx, to, p.options.Name)
	if err == nil {
		p.apply.SetPaused(paused)
	}
	return err
}

// asOwner calls use with a new connection to the target, once this instance is known to own the pipeline there.
func (p *Pipeline) asOwner(ctx context.Context, use func(context.Context, *target.Server) error) error {
	connecting, cancel := context.WithTimeout(ctx, checkpoint.LeaseTime)
	defer cancel()
	to, err := target.Reach(connecting, p.options.Target)
	if err != nil {
		return p.ofTarget(err)
	}
	defer to.Close()
	for {
		err := checkpoint.CheckLease(connecting, to, p.source.TargetMark)
		switch {
		case err == nil:
			return p.ofTarget(use(ctx, to))
		case p.isStandby():
			return errStandby
		case !errors.Is(err, checkpoint.ErrNotOwner):
			return p.ofTarget(err)
		}
		// An instance that has only just started may be about to take the lease.
		if fault.Sleep(connecting, 20*time.Millisecond) != nil {
			return p.ofTarget(err)
		}
	}
}
