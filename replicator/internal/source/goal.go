package source

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// Goal is the end of the source's binlog at one moment.
type Goal struct {
	position.Position
	// Writable says that the source is not read-only, and Replicating that its own applier runs.
	Writable, Replicating bool

	// mark identifies the server that it was read from. See loop.Mark.
	mark string
}

// Goal reads the source's present end.
func (s *Source) Goal(ctx context.Context) (Goal, error) {
	fresh := s.Fresh()
	defer fresh.Close()
	p, err := fresh.inspectCurrent(ctx)
	if err != nil {
		return Goal{}, Named(p.options, err)
	}
	// The settings were read first, so a source that they show as taking no writes has nothing past this end.
	goal := Goal{Writable: p.isWritable(), Replicating: p.replicating, mark: p.Mark}
	goal.Position, err = End(ctx, p.db, p.Info)
	return goal, Named(p.options, err)
}

// Fresh returns a Source for queries only, which shares no connection with s. The caller must close it.
// An old connection may lead to a server that the address has left, and keeps the privileges that it logged in with.
func (s *Source) Fresh() *Source {
	s.poolMu.Lock()
	defer s.poolMu.Unlock()
	return &Source{Topology: s.Topology, options: s.options}
}

// MayBeReached is a quick test that needs no server. It is true of every position that has reached the goal, and of some others:
// MariaDB's numbers can go back, a transaction can lack a GTID, and an offset can be another server's.
func (g Goal) MayBeReached(at checkpoint.ResumePosition) bool {
	return at.Covers(g.Position) || at.Flavor == server.MariaDB && at.File.Compare(g.File) >= 0
}

// Reached asks the source whether a position is in its history, with no transaction left between it and a goal.
// It returns ErrMoved if the goal was read on another server.
func (s *Source) Reached(ctx context.Context, at checkpoint.ResumePosition, goal Goal) (bool, error) {
	fresh := s.Fresh()
	defer fresh.Close()
	p, err := fresh.inspectCurrent(ctx)
	if err != nil {
		return false, Named(p.options, err)
	}
	if p.Mark != goal.mark {
		return false, ErrMoved
	}
	err = p.checkCanResume(at)
	if err != nil || !goal.MayBeReached(at) {
		return false, Named(p.options, err)
	}
	next, err := p.nextAfter(ctx, at)
	if err != nil {
		return false, Named(p.options, explain(ctx, err, p.db, p.Info, at))
	}
	afterGoal := binlog.CheckOffsets(next) == nil && next.Compare(goal.File) >= 0
	return next.IsZero() || afterGoal, nil
}

// nextAfter proves a position, and returns where the first transaction after it starts. That is zero if there is none.
func (p sourceServer) nextAfter(ctx context.Context, at checkpoint.ResumePosition) (position.File, error) {
	next, sure, err := p.nextAfterLast(ctx, at)
	if sure || err != nil {
		return next, err
	}
	if err := p.prove(ctx, at); err != nil {
		return position.File{}, err
	}
	if at.ByGTID {
		_, next, err := p.resumePoint(ctx, at.GTIDs)
		return next, err
	}
	next = position.File{}
	err = p.scanFile(ctx, at.File, func(t *binlog.Transaction) error {
		if t.Outcome == binlog.Idle {
			return nil
		}
		next = t.Start
		return errFound
	})
	return next, err
}

// nextAfterLast is the quick way, for a source that still has the position's last transaction where the pipeline read it.
// To find a GTID set instead, the server would read a whole file.
func (p sourceServer) nextAfterLast(ctx context.Context, at checkpoint.ResumePosition) (next position.File, sure bool, err error) {
	if !at.Last.IsTransaction() || at.Last.LoggedBy != p.ServerID {
		return next, false, nil
	}
	err = p.scanFile(ctx, at.Last.Start, func(t *binlog.Transaction) error {
		switch {
		case t.Outcome == binlog.Idle:
			return nil
		case t.Start == at.Last.Start:
			sure = t.Digest == at.Last.Digest
			return nil
		}
		// It may have been applied earlier, from a server that had the two in the other order.
		next = t.Start
		sure = sure && !at.GTIDs.Has(t.GTID)
		return errFound
	})
	return next, sure && err == nil, ignoreUnreadable(err)
}
