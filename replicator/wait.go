package replicator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// WaitReport is what Wait has proved.
type WaitReport struct {
	// Reached was the end of the source's binlog when the wait began.
	Reached position.Position
	// Warning says why more transactions may still come. It is empty if none can.
	Warning string
}

// Wait is for a cut-over. It reads the end of the source's binlog, and returns once the checkpoint is there,
// as read through a new connection to the target's address. Unless the options name the source,
// that server must also still be the origin. ignored has the servers that the operator knows not to have replaced it:
// a listed one by its name, and any other by its server_id.
//
// It also raises each AUTO_INCREMENT counter on the target that is below the source's.
// Rows do not carry all of a counter: a rolled-back insert moves it and logs nothing.
//
// If ctx has a deadline, Wait keeps trying while the source is unknown, unreachable or not the origin.
// Without a deadline it returns such an error at once.
func (p *Pipeline) Wait(ctx context.Context, ignored ...string) (WaitReport, error) {
	_, hasDeadline := ctx.Deadline()
	pause := fault.NewBackOff()
	var lastErr error
	for {
		report, err := p.waitOnce(ctx, ignored)
		switch {
		case errors.Is(err, source.ErrMoved):
			continue
		case !isPassingSourceError(err) || !hasDeadline:
			return report, err
		case ctx.Err() == nil || lastErr == nil:
			// An attempt that the deadline cut short says less than the one before it.
			lastErr = err
		}
		if err := fault.Sleep(ctx, pause.NextBackOff()); err != nil {
			return WaitReport{}, fmt.Errorf("%w: %w", lastErr, err)
		}
	}
}

// isPassingSourceError reports whether err is a fault of the source that may end without an operator.
func isPassingSourceError(err error) bool {
	return isSourceError(err) && !fault.IsRefusal(err)
}

func isSourceError(err error) bool {
	_, ok := errors.AsType[*source.Error](err)
	return ok
}

func (p *Pipeline) waitOnce(ctx context.Context, ignored []string) (WaitReport, error) {
	var targetInfo server.Info
	goal, err := p.await(ctx, func(ctx context.Context, goal source.Goal) (bool, error) {
		to, err := p.openTarget(ctx)
		if err != nil {
			return false, p.ofTarget(err)
		}
		defer to.Close()
		targetInfo = to.Info
		return p.targetHasReached(ctx, to, goal)
	})
	if err == nil {
		err = p.confirmOrigin(ctx, goal, targetInfo, ignored)
	}
	if err != nil {
		return WaitReport{}, err
	}
	now, err := p.source.Goal(ctx)
	if err != nil {
		return WaitReport{}, err
	}
	return WaitReport{Reached: goal.Position, Warning: stillWritten(goal, now)}, nil
}

// confirmOrigin returns an error if the pipeline follows the origin, and a goal's server may no longer be that.
func (p *Pipeline) confirmOrigin(ctx context.Context, goal source.Goal, to server.Info, ignored []string) error {
	if p.options.Source != "" {
		return nil
	}
	return p.source.ConfirmOrigin(ctx, goal, source.OriginCheck{Pipeline: p.options.Name, Target: to, Ignored: ignored})
}

// stillWritten compares two readings of the source, and says why more may come after the first.
func stillWritten(first, second source.Goal) string {
	var why string
	switch {
	case first.Writable || second.Writable:
		why = "it is not read-only"
	case second.Replicating:
		why = "it is a replica, and its applier runs"
	case first.String() != second.String():
		why = "it has logged more since, although it is read-only"
	default:
		return ""
	}
	return "the source still takes writes: " + why + ". Before a cut-over, stop them and wait again"
}

// CatchUp returns once this instance has applied all that the source has logged by now, and returns that position.
func (p *Pipeline) CatchUp(ctx context.Context) (position.Position, error) {
	goal, err := p.await(ctx, func(ctx context.Context, goal source.Goal) (bool, error) {
		applied, _ := p.apply.Applied()
		return p.source.Reached(ctx, applied.Value, goal)
	})
	return goal.Position, err
}

// goalCheck reports whether the target has reached a goal.
type goalCheck func(context.Context, source.Goal) (bool, error)

// await reads the source's end, and returns once the pipeline is proved to be there.
func (p *Pipeline) await(ctx context.Context, check goalCheck) (source.Goal, error) {
	for {
		goal, err := p.source.Goal(ctx)
		if err == nil {
			err = p.awaitGoal(ctx, goal, check)
		}
		if !errors.Is(err, source.ErrMoved) {
			return goal, err
		}
	}
}

func (p *Pipeline) awaitGoal(ctx context.Context, goal source.Goal, check goalCheck) error {
	var checkErr error // It says why the last check could not be made.
	pause := fault.NewBackOff()
	for {
		err := p.until(ctx, nil, func() bool { return p.mayHaveReached(goal) })
		if err != nil {
			return p.notReached(ctx, goal, err, checkErr)
		}
		_, moved := p.apply.Applied()
		reached, err := check(ctx, goal)
		if reached || errors.Is(err, source.ErrMoved) || p.isFinal(err) {
			return err
		}
		if ctx.Err() == nil {
			checkErr = err
		}
		select {
		case <-moved:
			_ = fault.Sleep(ctx, 20*time.Millisecond) // A check costs the source more than a commit does.
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return p.notReached(ctx, goal, ctx.Err(), checkErr)
		}
	}
}

// mayHaveReached reports, without asking a server, whether a goalCheck is worth trying.
func (p *Pipeline) mayHaveReached(goal source.Goal) bool {
	ph, _ := p.present()
	applied, _ := p.apply.Applied()
	isHealthy := ph.state == status.PipelineRunning || ph.state == status.PipelineStandby
	return isHealthy && applied.Known && goal.MayBeReached(applied.Value)
}

// isFinal reports whether waiting cannot cure an error from a goalCheck.
// A pipeline that is applying meets a fault of the source's itself, and then says so with more detail.
func (p *Pipeline) isFinal(err error) bool {
	idle := p.isStandby() || p.apply.Status().Paused
	return fault.AsStop(err) != nil && (idle || !isSourceError(err))
}

// notReached adds to err how far the pipeline got, if ctx has ended.
func (p *Pipeline) notReached(ctx context.Context, goal source.Goal, err, checkErr error) error {
	if ctx.Err() == nil {
		return err
	}
	if errors.Is(checkErr, errComparing) {
		return fmt.Errorf("%w: %w", checkErr, err)
	}
	s := p.Stats()
	why := ""
	switch {
	case checkErr != nil:
		why = "; " + server.Mask(checkErr)
	case s.Error != "":
		why = "; " + s.Error
	}
	return fmt.Errorf("the pipeline, which is %s, has not reached %.300s; it is at %.300s%s: %w", s.State, goal.Position, s.Checkpoint.Value, why, err)
}

// targetHasReached is the goalCheck of Wait. It raises the counters on the same server that it has read the checkpoint from.
func (p *Pipeline) targetHasReached(ctx context.Context, to *target.Server, goal source.Goal) (bool, error) {
	stored, err := p.readCheckpoint(ctx, to)
	if err != nil {
		return false, p.ofTarget(err)
	}
	at := stored.Position
	reached, err := p.source.Reached(ctx, at, goal)
	if reached {
		if err := p.checkPastOverlap(stored); err != nil {
			return false, err
		}
		if err := p.checkNoDoubts(ctx, to); err != nil {
			return false, err
		}
		return true, p.compareWith(ctx, to, func(pair verify.Pair) error { return pair.RaiseCounters(ctx) })
	}
	if err != nil {
		return false, err
	}
	owned, err := checkpoint.IsOwned(ctx, to.DB, p.options.Name)
	if err == nil && !owned && !p.isStandby() {
		err = fault.Stopf("point the address back, or restart truelag to go on with the new server",
			"the address now leads to another server than the one that the pipeline writes to, and that server is only at %.300s", at)
	}
	return false, p.ofTarget(err)
}

// readCheckpoint returns the checkpoint on a server, if the pipeline as it is configured could go on from it.
func (p *Pipeline) readCheckpoint(ctx context.Context, to *target.Server) (checkpoint.Stored, error) {
	stored, err := checkpoint.Load(ctx, to, p.options.Name)
	if err != nil {
		return stored, err
	}
	if !stored.Found {
		return stored, fault.Stopf("check where the address leads, and that nobody has deleted its row from truelag.checkpoint",
			"the server at that address has no checkpoint of this pipeline")
	}
	if stored.Copying {
		return stored, errCopying
	}
	_, added, err := p.nextHistory(ctx, to, stored)
	if len(added) > 0 {
		return stored, errCopying
	}
	return stored, err
}
