package replicator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// stopAndEnd takes the steps during which the pipeline must apply nothing.
func (c *cutOver) stopAndEnd(ctx context.Context, pair verify.Pair) error {
	if err := checkpoint.CheckLease(ctx, c.to, c.source.TargetMark); err != nil {
		return c.ofTarget(err)
	}
	release := c.runs.interrupt()
	defer release()
	copier := objects.Copier{Source: pair.Source, SourceInfo: pair.SourceInfo, Target: c.to, Rules: pair.Rules}
	triggers, err := copier.CreateTriggers(ctx)
	if err == nil && len(triggers) > 0 {
		c.OnStep("created " + english.Plural(len(triggers), "trigger", "") + " on the target")
	}
	if err == nil {
		err = c.finalChecks(ctx, pair)
	}
	if err != nil {
		return errors.Join(withoutResume(err), dropTriggers(ctx, copier, triggers))
	}
	return c.end(ctx)
}

// withoutResume rewords a Stop, whose advice is for a pipeline that has failed.
func withoutResume(err error) error {
	if fault.AsStop(err) == nil {
		return err
	}
	return errors.New(strings.ReplaceAll(server.Mask(err), "then resume", "then run the cut-over again"))
}

// dropTriggers undoes the work of a cut-over that has failed, because the sql writer stops at a table with a trigger.
func dropTriggers(ctx context.Context, copier objects.Copier, triggers []ddl.Name) error {
	if len(triggers) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	asObject := func(name ddl.Name) ddl.Object { return ddl.Object{Type: ddl.TriggerObject, Name: name} }
	if err := copier.Drop(ctx, convert(triggers, asObject)); err != nil {
		return fmt.Errorf("the triggers that it has created are still on the target: %w", err)
	}
	return nil
}

// finalChecks proves again all that may have changed while the rows were compared, and prepares the report.
func (c *cutOver) finalChecks(ctx context.Context, pair verify.Pair) (err error) {
	pair.TriggersWait = false
	if _, err := c.requireSame(ctx, pair.VerifyDefinitions); err != nil {
		return err
	}
	c.OnStep("all definitions are the same")
	c.report.Advice, err = pair.AdviseOnCutOver(ctx)
	if err != nil {
		return err
	}
	c.report.WayBack, err = c.planWayBack(ctx, pair)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.checkReady(), c.checkHasEverything(ctx, c.goal)); err != nil {
		return err
	}
	if err := c.confirmOrigin(ctx, c.goal, c.to.Info, c.Ignored); err != nil {
		return err
	}
	return c.checkSourceIsStill(ctx)
}

// checkHasEverything returns an error unless the target's checkpoint is at a goal.
func (c *cutOver) checkHasEverything(ctx context.Context, goal source.Goal) error {
	stored, err := c.readCheckpoint(ctx, c.to)
	if err != nil {
		return c.ofTarget(err)
	}
	reached, err := c.source.Reached(ctx, stored.Position, goal)
	if err == nil && !reached {
		return fmt.Errorf("the source has logged up to %.300s, and the target has only %.300s", goal.Position, stored.Position)
	}
	return err
}

// end records the cut-over on the target. That is the one step which cannot be undone.
func (c *cutOver) end(ctx context.Context) error {
	c.report.At = time.Now().UTC().Truncate(time.Second)
	c.report.Reached = c.goal.String()
	record, err := json.Marshal(c.report.CutOverRecord)
	if err != nil {
		return err
	}
	// A caller that gives up now must not leave the commit in doubt.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkpoint.LeaseTime)
	defer cancel()
	err = checkpoint.End(ctx, c.to, c.options.Name, record)
	if err == nil {
		// If the lease has lasted until now, every later owner will find the record before it applies anything.
		err = checkpoint.CheckLease(ctx, c.to, c.source.TargetMark)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errEndInDoubt, c.ofTarget(err))
	}
	c.ended.Store(true)
	c.log.Info().Str("reached", c.report.Reached).Msg("a cut-over has ended the pipeline")
	return nil
}
