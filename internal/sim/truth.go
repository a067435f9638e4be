package sim

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file says what each replica really lacks. It works on sets of transactions, and shares nothing with internal/lag.
//
// In two cases no monitor could know whether a transaction is still to come: around a promotion, and before offsets
// have shown that a GTID is never going to be sent. So the truth is a pair of sets, one certain and one possible.

// channelTruth is what the model knows of a channel beyond what its server shows.
type channelTruth struct {
	skipped    transactionSet // the server has passed over them for good
	passedOver transactionSet // the part of skipped that the source has listed since calmSince
	// cleared are the GTIDs that will never come, and that truelag has had the time to recognise as such.
	cleared transactionSet
	// promotionShown says that its server has taken a write or a replica since the receiver stopped.
	promotionShown bool
	// staleOffset says that the source's binlog has been replaced under its offset.
	staleOffset bool
	wasInRing   bool
	createdAt   time.Time
	replaced    []*channel // those that it took the place of
	calmSince   time.Time  // since when it has been connected and drained, and in truelag's view
	emptySince  time.Time  // since when it has had nothing that may still come
}

// upstream returns the servers above a channel. With removed, it also goes through channels that truelag may remember.
func upstream(s *server, c *channel, removed bool) []*server {
	above := []*server{c.source}
	for i := 0; i < len(above); i++ {
		for _, feed := range above[i].feeds(removed) {
			if feed.source != s && !slices.Contains(above, feed.source) {
				above = append(above, feed.source)
			}
		}
	}
	return above
}

func (s *server) feeds(removed bool) []*channel {
	switch {
	case !s.logsUpdates:
		return nil
	case removed && len(s.removed) > 0:
		return slices.Concat(s.channels, s.removed)
	}
	return s.channels
}

func (s *server) isInRing(c *channel) bool {
	return slices.ContainsFunc(upstream(s, c, true), func(above *server) bool {
		return slices.ContainsFunc(above.feeds(true), func(feed *channel) bool { return feed.source == s })
	})
}

// certainlyFollows reports whether one server is upstream of s by channels that no promotion may have ended.
func (s *server) certainlyFollows(above *server, below []*server) bool {
	return slices.ContainsFunc(s.channels, func(c *channel) bool {
		if c.promotionShown || slices.Contains(below, c.source) {
			return false
		}
		return c.source == above || (c.source.logsUpdates && c.source.certainlyFollows(above, append(below, s)))
	})
}

// certain returns the committed transactions that a channel lacks, and would bring if every thread ran.
func (w *world) certain(s *server, c *channel, below []*server) transactionSet {
	source := c.source
	coming := source.logged.intersect(source.handled)
	below = append(below, s)
	for _, feed := range source.feeds(false) {
		if !feed.promotionShown && !slices.Contains(below, feed.source) {
			coming = coming.union(w.certain(source, feed, below))
		}
	}
	if s.config.Has(Filter) {
		coming = coming.minus(w.filtered)
	}
	return coming.minus(s.handled).minus(s.rows).minus(c.skipped).minus(s.written).minus(w.passedOverAtConnect(s, c))
}

// passedOverAtConnect is what a MariaDB source is going to leave out, because of the position that it is asked for.
func (w *world) passedOverAtConnect(s *server, c *channel) (skipped transactionSet) {
	if !s.mariadb || c.byOffset {
		return skipped
	}
	if c.receiver.State == reading.ThreadRunning {
		return s.passedOver(*c)
	}
	// With current_pos, a write before it connects changes the position that it asks for.
	for _, start := range [][]position.GTID{s.startPosition(c), s.slavePos} {
		trial := *c
		trial.ioPos, trial.next = start, 0
		trial.findStart()
		skipped = skipped.union(s.passedOver(trial))
	}
	return skipped
}

// passedOver lets a copy of a connected channel read on, and returns what its source leaves out.
func (s *server) passedOver(trial channel) (skipped transactionSet) {
	binlog := trial.source.binlog
	for _, e := range binlog[min(trial.next, len(binlog)):] {
		if len(trial.skipTo) == 0 {
			break
		}
		if e.transaction != nil && s.isBeforeStart(&trial, e) {
			skipped.add(e.transaction)
		}
	}
	return skipped
}

// oldestPossible is the time of the oldest thing that a channel, or one above it, may be thought to lack. It is zero for none.
func (w *world) oldestPossible(s *server, c *channel) time.Time {
	oldest := w.oldestOnHop(s, c)
	for _, above := range upstream(s, c, true) {
		for _, feed := range above.feeds(true) {
			oldest = earliest(oldest, w.oldestOnHop(above, feed))
		}
		// A server in between may have lost what it had passed on, or have it from elsewhere.
		oldest = earliest(oldest, w.oldestOf(above.logged.union(above.unlogged).intersect(above.written).minus(s.handled).minus(c.cleared).minus(w.filteredAbove(s, c))))
	}
	return oldest
}

func (w *world) filteredAbove(s *server, c *channel) transactionSet {
	dropped := c.skipped
	for _, above := range upstream(s, c, true) {
		if above.config.Has(Filter) {
			dropped = dropped.union(w.filtered)
		}
		for _, feed := range above.feeds(true) {
			dropped = dropped.union(feed.cleared)
		}
	}
	return dropped
}

func (w *world) oldestOnHop(s *server, c *channel) time.Time {
	source := c.source
	oldest := w.oldestOf(source.logged.union(source.unlogged).minus(s.handled).minus(c.cleared))
	oldest = earliest(oldest, w.oldestOf(s.rows.minus(s.handled).minus(c.cleared)))
	oldest = earliest(oldest, w.oldestOf(w.resetAway.minus(s.handled)))
	if i := slices.IndexFunc(c.relay, func(e entry) bool { return e.transaction != nil }); i >= 0 {
		oldest = earliest(oldest, c.relay[i].loggedAt)
	}
	byGTIDsAlone := s.usesGTIDs(source) && !c.byOffset && !s.mariadb
	if byGTIDsAlone {
		return oldest
	}
	// Otherwise a position counts, even if the replica has the transaction already or it is only a new file.
	countsFiles := !source.listed || !s.usesGTIDs(source) || c.byOffset || len(s.channels) > 1 || !slices.Equal(c.ioPos, s.slavePos) || c.cleared != c.skipped
	countsFiles = countsFiles || slices.ContainsFunc(s.slavePos, func(g position.GTID) bool { return !source.hasLogged(g) })
	pending := source.binlog
	if i := slices.IndexFunc(pending, func(e entry) bool { return e.end == c.applied }); i >= 0 {
		pending = pending[i+1:]
	}
	for _, entries := range [][]entry{c.unrecorded, c.relay, pending} {
		for _, e := range entries {
			if e.transaction != nil {
				oldest = earliest(oldest, e.loggedAt)
			} else if countsFiles {
				oldest = earliest(oldest, e.at)
			}
		}
	}
	return oldest
}

func (w *world) oldestOf(set transactionSet) time.Time {
	if set.isEmpty() {
		return time.Time{}
	}
	return w.transactions[set.first()].loggedAt
}

// firstCommit is the earliest time at which one of the transactions was committed. It is zero for none.
func (w *world) firstCommit(set transactionSet) (first time.Time) {
	for ; !set.isEmpty(); set = set.minus(setOf(w.transactions[set.first()])) {
		first = earliest(first, w.transactions[set.first()].committedAt)
	}
	return first
}

// earliest takes the zero time for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// holdsDropped reports whether a server has, or has received, a transaction that its writer has dropped,
// or goes by an offset in a binlog that is gone.
func (w *world) holdsDropped(s *server) bool {
	if !s.everHandled.minus(s.written).intersect(w.dropped).isEmpty() {
		return true
	}
	return slices.ContainsFunc(s.channels, func(c *channel) bool {
		return c.staleOffset || slices.ContainsFunc(c.relay, func(e entry) bool { return e.transaction != nil && w.dropped.has(e.transaction) })
	})
}
