package verify

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/snapshot"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
)

// snapshots is a snapshot of the source, and snapshots of the target of which one is at exactly the same position.
//
// Without a lock, MySQL can only say that a snapshot lies between two positions. So the pipeline steps
// through the few transactions between them, and a snapshot of the target is taken after each.
type snapshots struct {
	source  *sql.Conn
	targets []*sql.Conn
	// since is at or before the position of every one of the snapshots.
	since checkpoint.ResumePosition
	taken time.Time
	// targetIsBehind says that the pipeline has failed and the source has moved on, so the two cannot be compared exactly.
	targetIsBehind bool
	// described holds table definitions that were read after since.
	described *descriptions
}

const (
	// maxSnapshotAge bounds how long a snapshot holds back purging and DDL.
	maxSnapshotAge     = 5 * time.Second
	maxTargetSnapshots = 32
)

func (s *snapshots) close() {
	target.Disconnect(s.source)
	s.closeTargets()
}

func (s *snapshots) closeTargets() {
	for _, conn := range s.targets {
		target.Disconnect(conn)
	}
	s.targets = nil
}

func (s *snapshots) addTarget(ctx context.Context, to *target.Server) error {
	conn, err := to.DB.Conn(ctx)
	if err != nil {
		return err
	}
	s.targets = append(s.targets, conn)
	return snapshot.Start(ctx, conn)
}

// takeSnapshots takes snapshots of both servers at one position. See snapshot.Take for the margin.
func (p Pair) takeSnapshots(ctx context.Context, margin time.Duration) (*snapshots, error) {
	conn, err := p.Source.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshots{source: conn}
	at, failed, halted := p.Pipeline.Halted()
	if halted {
		err = p.takeWhileHalted(ctx, s, at, failed)
	} else {
		err = p.Pipeline.RunStepwise(ctx, func(stepper Stepper) error { return p.takeStepwise(ctx, s, stepper, margin) })
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.taken = time.Now()
	return s, nil
}

func (p Pair) takeWhileHalted(ctx context.Context, s *snapshots, at checkpoint.ResumePosition, failed bool) error {
	if err := snapshot.Start(ctx, s.source); err != nil {
		return err
	}
	end, err := source.End(ctx, s.source, p.SourceInfo)
	if err != nil {
		return err
	}
	s.since = at
	s.targetIsBehind = !at.Covers(end)
	if s.targetIsBehind && !failed {
		return errors.New("the pipeline is paused and the source has moved on, so they cannot be compared; resume it first")
	}
	return s.addTarget(ctx, p.Target)
}

func (p Pair) takeStepwise(ctx context.Context, s *snapshots, stepper Stepper, margin time.Duration) error {
	const maxAttempts = 50
	const maxWaitsForOffset = 10
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for attempt := range maxAttempts {
		s.closeTargets()
		s.since = stepper.Position()
		window, err := snapshot.Take(ctx, s.source, p.SourceInfo, s.since.ByGTID, margin)
		if err != nil {
			return err
		}
		// The pipeline can be ahead of the snapshot, because a source sends a transaction just before it becomes visible there.
		// An offset may never catch up: MariaDB names the last commit, and the pipeline can be past it with no transaction in between.
		mayCatchUp := window.ByGTID || attempt < maxWaitsForOffset
		if !window.StartsAtOrAfter(s.since) && mayCatchUp {
			if err := fault.Sleep(ctx, 10*time.Millisecond); err != nil {
				return err
			}
			continue
		}
		done, err := p.stepThrough(ctx, s, stepper, window)
		if done || err != nil {
			return err
		}
	}
	return fmt.Errorf("in %d attempts, no snapshot of the source could be placed to within %d transactions; try again at a quieter time",
		maxAttempts, maxTargetSnapshots)
}

// stepThrough takes a snapshot of the target at each position in the window. It reports false if there are too many.
func (p Pair) stepThrough(ctx context.Context, s *snapshots, stepper Stepper, window snapshot.Window) (done bool, err error) {
	for !window.IsReachedBy(stepper.Position()) {
		moved, err := stepper.Step(ctx, window.SurelyHas)
		if err != nil {
			return false, err
		}
		if !moved {
			break
		}
	}
	for len(s.targets) < maxTargetSnapshots {
		if err := s.addTarget(ctx, p.Target); err != nil {
			return false, err
		}
		if stepper.Position().File.Compare(window.Last) >= 0 {
			return true, nil
		}
		moved, err := stepper.Step(ctx, oneTransactionIn(window))
		if !moved {
			return err == nil, err
		}
	}
	return false, nil
}

// oneTransactionIn returns a test for Step that accepts only the next transaction, and only if it starts inside the window.
// It also accepts the events that change nothing.
func oneTransactionIn(window snapshot.Window) func(*binlog.Transaction) bool {
	isFirst := true
	return func(t *binlog.Transaction) bool {
		if t.Outcome == binlog.Idle {
			return true
		}
		wanted := isFirst && t.Start.Compare(window.Last) < 0
		isFirst = false
		return wanted
	}
}
