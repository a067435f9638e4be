package relay

import (
	"context"
	"errors"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
)

// overlap drops what lies between a segment's start and the place wanted.
type overlap struct {
	from checkpoint.ResumePosition
	// awaited holds the last GTID of each MariaDB domain in which that place has yet to go by. Their numbers need not rise.
	awaited map[position.Stream]position.GTID
}

func newOverlap(start, from checkpoint.ResumePosition) *overlap {
	o := &overlap{from: from, awaited: map[position.Stream]position.GTID{}}
	for _, last := range from.GTIDs.Ranges() {
		if last.MariaDB && start.GTIDs.Last(last.Stream) != last {
			o.awaited[last.Stream] = last
		}
	}
	return o
}

func (o *overlap) has(g position.GTID) bool {
	if g.MariaDB {
		return !o.awaited[g.Stream].IsZero()
	}
	return o.from.GTIDs.Has(g)
}

// filter returns t, or nil, or a mark that moves only the file position.
func (o *overlap) filter(t *binlog.Transaction) *binlog.Transaction {
	switch {
	case !o.from.ByGTID && t.End.Compare(o.from.File) <= 0:
		return nil
	case !o.from.ByGTID || t.GTID.IsZero() || !o.has(t.GTID):
		return t
	case t.Outcome == binlog.Continues:
		return nil
	}
	if t.GTID == o.awaited[t.GTID.Stream] {
		delete(o.awaited, t.GTID.Stream)
	}
	return &binlog.Transaction{Start: t.End, End: t.End, Outcome: binlog.Idle}
}

// prove looks for a place's last transaction, and on MariaDB for its GTID in each domain. After a failover or a reset,
// the log can have others with their numbers. If one is missing, the log is fetched again from that place,
// and so it is the source that has the last word.
func (l *Log) prove(ctx context.Context, first segment, from checkpoint.ResumePosition) error {
	o := newOverlap(first.Start, from)
	// A log from before there were fingerprints does not know the transaction before its start.
	before := first.Start.Last
	recognised := !from.Last.IsTransaction() || from.Last.Matches(before) || !before.IsTransaction() && first.Start.Covers(from.Position)
	proven := func() bool { return recognised && len(o.awaited) == 0 }
	if proven() {
		return nil
	}
	errProven := errors.New("proven")
	err := l.walk(ctx, first, false, func(t *binlog.Transaction) error {
		o.filter(t)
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
