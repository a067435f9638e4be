package replicator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

// phase is the state of Run, with its cause.
type phase struct {
	state status.PipelineState // running, retrying, standby or failed
	err   error                // why it is retrying or has failed
}

// retryForever repeats attempt until ctx ends. After a Stop it waits for the operator to resume, and after any other error it backs off.
func (p *Pipeline) retryForever(ctx context.Context, attempt func(context.Context) error) {
	pause := fault.NewBackOff()
	for {
		began := time.Now()
		err := attempt(ctx)
		if time.Since(began) > time.Second {
			pause.Reset()
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, apply.ErrRedo), errors.Is(err, errInterrupted): // The next attempt begins at once.
		case fault.AsStop(err) != nil:
			resumed := p.enter(phase{status.PipelineFailed, err})
			select {
			case <-resumed:
			case <-ctx.Done():
			}
		default:
			p.noteRetry(err)
			_ = fault.Sleep(ctx, pause.NextBackOff())
		}
	}
}

// noteRetry counts a retry under its reason, and shows the error with any advice.
func (p *Pipeline) noteRetry(err error) {
	reason := meter.TargetError
	if isSourceError(err) {
		reason = meter.SourceError
	} else {
		if fault.IsConflict(err) {
			reason = meter.Conflict
		}
		switch server.Errno(err) {
		case errno.LoginDenied:
			err = fmt.Errorf("%w; check the pipeline's user and password", err)
		case errno.PluginNotLoaded: // MySQL 8.4 refuses an unknown user under a random login plug-in
			err = fmt.Errorf("%w; check the pipeline's user and password, and that the server has loaded the account's login plug-in", err)
		}
		err = p.ofTarget(err)
	}
	p.meter.Retried(reason)
	p.enter(phase{status.PipelineRetrying, err})
}

// enter makes next the present phase, and logs it if it is a change. It returns a channel that closes when the phase ends.
func (p *Pipeline) enter(next phase) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next.state == p.phase.state && next.text() == p.phase.text() {
		return p.changed
	}
	close(p.changed)
	p.phase = next
	p.changed = make(chan struct{})
	switch {
	case next.state == status.PipelineFailed:
		p.log.Error().Str("error", next.text()).Msg("the pipeline has stopped")
	case next.err != nil:
		p.log.Warn().Str("error", next.text()).Msg("the pipeline is retrying")
	case next.state == status.PipelineStandby:
		p.log.Info().Msg("the pipeline is on standby: another instance owns it")
	case next.state == status.PipelineRunning:
		p.log.Info().Msg("the pipeline is running")
	}
	return p.changed
}

func (ph phase) text() string {
	if ph.err == nil {
		return ""
	}
	return server.Mask(ph.err)
}

// present returns the phase, and a channel that closes when it ends.
func (p *Pipeline) present() (phase, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.phase, p.changed
}
