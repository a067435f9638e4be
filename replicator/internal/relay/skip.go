package relay

import (
	"context"
	"errors"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// skipper drops the transactions between a segment's start and the position that a reader has asked for.
type skipper struct {
	from checkpoint.ResumePosition
	// awaited holds the last GTID of each MariaDB domain in which that position has not been reached yet.
	// Sequence numbers cannot be compared instead, because they need not rise.
	awaited map[position.Stream]position.GTID
}

func newSkipper(start, from checkpoint.ResumePosition) *skipper {
	s := &skipper{from: from, awaited: map[position.Stream]position.GTID{}}
	for _, last := range from.GTIDs.Ranges() {
		if last.MariaDB && start.GTIDs.Last(last.Stream) != last {
			s.awaited[last.Stream] = last
		}
	}
	return s
}

func (s *skipper) has(g position.GTID) bool {
	if g.MariaDB {
		return !s.awaited[g.Stream].IsZero()
	}
	return s.from.GTIDs.Has(g)
}

// filter returns t, or nil, or a mark that moves only the file position.
func (s *skipper) filter(t *binlog.Transaction) *binlog.Transaction {
	switch {
	case !s.from.ByGTID && t.End.Compare(s.from.File) <= 0:
		return nil
	case !s.from.ByGTID || t.GTID.IsZero() || !s.has(t.GTID):
		return t
	case t.Outcome == binlog.Continues:
		return nil
	}
	if t.GTID == s.awaited[t.GTID.Stream] {
		delete(s.awaited, t.GTID.Stream)
	}
	return &binlog.Transaction{Start: t.End, End: t.End, Outcome: binlog.Idle}
}

// prove looks for a position's last transaction, and on MariaDB for its GTID in each domain. After a failover or a reset,
// the log can have others with their numbers. If one is missing, the log is fetched again from that position,
// and the source then proves its own history.
func (l *Log) prove(ctx context.Context, first segment, from checkpoint.ResumePosition) error {
	s := newSkipper(first.Start, from)
	// A log from before there were fingerprints does not know the transaction before its start.
	before := first.Start.Last
	startsThere := !before.IsTransaction() && first.Start.Covers(from.Position)
	recognised := !from.Last.IsTransaction() || from.Last.Matches(before) || startsThere
	proven := func() bool { return recognised && len(s.awaited) == 0 }
	if proven() {
		return nil
	}
	errProven := errors.New("proven")
	err := l.walk(ctx, first, false, func(t *binlog.Transaction) error {
		s.filter(t)
		recognised = recognised || t.Outcome != binlog.Idle && from.Last.Matches(checkpoint.FingerprintOf(t))
		if proven() {
			return errProven
		}
		return nil
	})
	switch {
	case errors.Is(err, errProven):
		return nil
	case err != nil:
		return err
	}
	l.update(func() { l.damaged = true })
	return errGone
}
