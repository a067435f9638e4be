package replicator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// CutOverOptions are the operator's choices for a cut-over, and where it reports as it goes.
type CutOverOptions struct {
	// Ignored is as for Wait.
	Ignored []string
	// SkipRowCheck compares only the definitions.
	SkipRowCheck bool

	// OnStep is told of each step that has succeeded, and OnProgress of what the comparisons find.
	OnStep     func(text string)
	OnProgress func(VerifyProgress)
}

// CutOverReport is the result of a cut-over.
type CutOverReport struct {
	CutOverRecord
	// Repeated says that an earlier cut-over had ended the pipeline already.
	Repeated bool
	// Advice is what is left for the operator to do or to know.
	Advice []CutOverAdvice
}

// CutOverRecord is what the target keeps of a cut-over.
type CutOverRecord struct {
	At time.Time `json:"at"`
	// Reached is the end of the source's binlog, up to which the target has everything.
	Reached string  `json:"reached"`
	WayBack WayBack `json:"way_back"`
}

// CutOver proves that the target can take the source's place, and ends the pipeline for good. It changes nothing on the source.
//
// If it returns an error, the pipeline goes on as before, and CutOver can be called again. On a pipeline that has ended,
// it proves again that the source has logged nothing since, and returns the same way back.
func (p *Pipeline) CutOver(ctx context.Context, options CutOverOptions) (CutOverReport, error) {
	if !p.cuttingOver.TryLock() {
		return CutOverReport{}, errors.New("another cut-over of this pipeline is under way")
	}
	defer p.cuttingOver.Unlock()
	to, err := p.openTarget(ctx)
	if err != nil {
		return CutOverReport{}, p.ofTarget(err)
	}
	defer to.Close()
	c := &cutOver{Pipeline: p, CutOverOptions: options, to: to, noted: map[string]bool{}}
	record, err := checkpoint.ReadEnd(ctx, to, p.options.Name)
	switch {
	case err != nil:
		return c.report, p.ofTarget(err)
	case record != nil:
		err = c.repeat(ctx, record)
		return c.report, err
	}
	err = c.carryOut(ctx)
	if err != nil && !errors.Is(err, errEndInDoubt) && !errors.Is(err, errEnded) {
		err = fmt.Errorf("the pipeline has not ended: %w", err)
	}
	return c.report, err
}

var errEndInDoubt = errors.New("the pipeline may or may not have ended, so keep the source read-only and run the cut-over again")

// cutOver is the state of one call of CutOver.
type cutOver struct {
	*Pipeline
	CutOverOptions
	to *target.Server
	// goal is the end of the source's binlog when the cut-over began. It must not move.
	goal source.Goal
	// noted has the notes that have been passed on. The second comparison finds most of them again.
	noted  map[string]bool
	report CutOverReport
}

func (c *cutOver) carryOut(ctx context.Context) (err error) {
	if err := c.checkReady(); err != nil {
		return err
	}
	c.goal, err = c.readOnlyGoal(ctx)
	if err != nil {
		return err
	}
	c.OnStep("the source is read-only")
	if _, err := c.Wait(ctx, c.Ignored...); err != nil {
		return err
	}
	if err := cmp.Or(c.checkSourceIsStill(ctx), c.checkNonePrepared(ctx)); err != nil {
		return err
	}
	c.OnStep(fmt.Sprintf("the target has applied all up to %s", c.goal.Position))
	return c.compareWith(ctx, c.to, func(pair verify.Pair) error {
		pair.NeedsDefiners = true
		if err := pair.RaiseSequences(ctx); err != nil {
			return err
		}
		c.OnStep("no counter on the target is below the source's")
		if err := c.compareRows(ctx, pair); err != nil {
			return err
		}
		return c.stopAndEnd(ctx, pair)
	})
}

// checkReady refuses at once what Wait would wait for, because the source takes no writes meanwhile.
func (c *cutOver) checkReady() error {
	if err := c.checkControllable(); err != nil {
		return err
	}
	s := c.Stats()
	switch {
	case s.Copy != nil:
		return errCopying
	case s.State == status.PipelinePaused:
		return errors.New("the pipeline is paused; resume it first")
	}
	return nil
}

// readOnlyGoal returns the end of the source's binlog, if the source takes no writes.
func (c *cutOver) readOnlyGoal(ctx context.Context) (source.Goal, error) {
	goal, err := c.source.Goal(ctx)
	switch {
	case err != nil:
		return goal, err
	case goal.Writable:
		return goal, errors.New("the source is not read-only; stop the application's writes, " +
			"and run SET GLOBAL super_read_only = ON there (on MariaDB: read_only)")
	case goal.Replicating:
		return goal, errors.New("the source is a replica, and its applier runs; stop the writes on its own source, let it catch up, and run STOP REPLICA on it")
	}
	return goal, nil
}

// checkSourceIsStill returns an error if the source has logged anything since the cut-over began, or could do so now.
func (c *cutOver) checkSourceIsStill(ctx context.Context) error {
	now, err := c.readOnlyGoal(ctx)
	if err == nil && now.String() != c.goal.String() {
		return errors.New("the source has logged more since the cut-over began, although it is read-only; " +
			"stop the administrator's session, the tool or the event that writes there")
	}
	return err
}

// checkNonePrepared refuses a source on which an XA transaction may still commit.
func (c *cutOver) checkNonePrepared(ctx context.Context) error {
	count, err := checkpoint.CountPrepared(ctx, c.to, c.options.Name)
	if count > 0 {
		return fmt.Errorf("the source has prepared XA transactions that the target would never get: %d; "+
			"find them there with XA RECOVER, and commit them or roll them back", count)
	}
	return c.ofTarget(err)
}

func (c *cutOver) compareRows(ctx context.Context, pair verify.Pair) error {
	if c.SkipRowCheck {
		c.OnStep("the rows are not compared, as you asked")
		return nil
	}
	pair.TriggersWait = true
	last, err := c.requireSame(ctx, pair.Verify)
	if err == nil {
		c.OnStep("the rows are the same: " + last.Compared())
	}
	return err
}

var errNotSame = errors.New("the target is not proved to be the same as the source; " +
	"`truelag pipeline verify` lists all that differs, and its --repair rewrites rows")

// requireSame runs a comparison, and returns its last report. It gives up at the first thing that is not proved the same.
func (c *cutOver) requireSame(ctx context.Context, compare func(context.Context, func(VerifyProgress)) error) (last VerifyProgress, err error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	isSame := true
	err = compare(ctx, func(p VerifyProgress) {
		last = p
		if p.Note == "" || !c.noted[p.Note] {
			c.noted[p.Note] = true
			c.OnProgress(p)
		}
		if p.Difference != nil || p.Unchecked != nil {
			isSame = false
			giveUp()
		}
	})
	if !isSame {
		return last, errNotSame
	}
	return last, err
}

// repeat is for a pipeline that has ended. The reply to the first cut-over may have been lost.
func (c *cutOver) repeat(ctx context.Context, record []byte) error {
	if err := json.Unmarshal(record, &c.report.CutOverRecord); err != nil {
		return c.ofTarget(fmt.Errorf("the pipeline has ended, and its row in truelag.ended cannot be read: %w", err))
	}
	c.report.Repeated = true
	if !c.ended.Swap(true) {
		release := c.runs.interrupt()
		release()
	}
	goal, err := c.readOnlyGoal(ctx)
	if err == nil {
		err = c.checkHasEverything(ctx, goal)
	}
	if err == nil {
		err = c.compareWith(ctx, c.to, func(pair verify.Pair) (err error) {
			c.report.Advice, err = pair.AdviseOnCutOver(ctx)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("a cut-over ended the pipeline at %s, and the target gets nothing that the source has logged since: %s",
			c.report.At.Format(time.RFC3339), server.Mask(err))
	}
	return nil
}
