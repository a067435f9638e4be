package sim

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file keeps account of what truelag has been shown. It is held only to that.

// serverTruth is what the model knows of a server beyond what it shows.
type serverTruth struct {
	written transactionSet // those that started on it
	removed []*channel     // its former channels, for as long as truelag may remember them

	changedAt time.Time // its last restructuring
	seen      snapshot  // the latest that truelag has been given
	// seenByOffset are its own writes that a reading of its binlog's end has covered. Without GTIDs nothing else shows them.
	seenByOffset transactionSet

	// due are the commits that truelag has seen on a server while that was upstream of this one.
	due          transactionSet
	acknowledged transactionSet
	// everDiverged says that it has held a dropped transaction since truelag started.
	everDiverged bool
	// provedDropped are those of them that truelag has seen on this server, and then seen gone from their writer.
	provedDropped transactionSet
	// strandedFrom is the origin that was still taking writes when this server lost its last channel.
	strandedFrom  *server
	strandedAt    time.Time
	removalSeenAt time.Time // when truelag first had a reading without that channel
	evidenceAt    time.Time // of the last write on it, or replica pointed at it
	// gainedFollower says that a replica has been pointed at it since truelag started.
	gainedFollower bool
	// strandingSeen says that truelag has seen that.
	strandingSeen bool
}

// snapshot is the truth about a server at the moment of a reading.
type snapshot struct {
	at, answered time.Time
	identity     reading.Identity
	writable     bool
	ownWrites    transactionSet
	ownLogged    transactionSet // those too that wait for semi-sync
	applied      transactionSet
	oldest       time.Time // oldestPossible of any of its channels, or else the moment of the reading
	slavePos     []position.GTID
	isReplica    bool
}

func (w *world) snapshot(s *server) snapshot {
	snap := snapshot{at: w.now, oldest: w.now, writable: !s.readOnly, ownWrites: s.written.intersect(s.logged).intersect(s.handled), applied: s.handled}
	snap.slavePos = s.slavePos
	snap.ownLogged = s.written.intersect(s.logged)
	for _, c := range s.channels {
		snap.oldest = earliest(snap.oldest, w.oldestPossible(s, c))
		// Two readings cannot tell a write just before a stop from one just after it.
		c.promotionShown = (c.promotionShown || (!s.evidenceAt.IsZero() && !s.evidenceAt.Before(s.seen.at.Add(-w.lateness())))) && c.receiver.State == reading.ThreadStopped
	}
	snap.isReplica = s.isReplica()
	for _, c := range s.removed {
		snap.oldest = earliest(snap.oldest, w.oldestPossible(s, c))
	}
	return snap
}

// isReplica reports whether s has a channel that no promotion has ended, and that does not lead round a ring.
func (s *server) isReplica() bool {
	return slices.ContainsFunc(s.channels, func(c *channel) bool {
		c.wasInRing = c.wasInRing || s.isInRing(c)
		return !c.promotionShown && !c.wasInRing
	})
}

func (w *world) noteDelivery(r reply) {
	s, snap := r.server, r.snapshot
	if snap.at.Before(s.seen.at) {
		return
	}
	snap.answered = r.arrives
	if s.isUnconfirmed && r.reading.Identity != s.seen.identity {
		// A saved state is not applied to another server. If the old one has answered first, truelag may remember its channels.
		removed := s.removed
		w.noteListing(s)
		s.removed = removed
	}
	s.isUnconfirmed, snap.identity = s.isUnconfirmed && !w.isListening(), r.reading.Identity
	// A writer that has dropped transactions may have given their GTIDs to new ones already.
	gone := s.seen.ownWrites.minus(snap.ownWrites)
	if !gone.isEmpty() && w.isListening() && s.hasGTIDs && snap.ownLogged.minus(s.seen.ownWrites).isEmpty() && w.transactions[gone.first()].gtid.Stream == s.nextGTID().Stream {
		for _, other := range w.servers {
			if other != s && other.showsWritesOf(s) && other.certainlyFollows(s, nil) && other.seen.answered.Before(r.asked) && w.isPathCurrent(other) {
				other.provedDropped = other.provedDropped.union(gone.intersect(other.seen.applied))
			}
		}
	}
	s.seen = snap
}

// notePosition runs before a MariaDB replica's position moves. No reading tells one that goes back from a restore.
func (s *server) notePosition(next position.GTID) {
	last := lastIn(s.slavePos, next.Stream)
	if last.Server == next.Server && next.Seq < last.Seq {
		s.provedDropped = transactionSet{}
	}
}

// showsWritesOf is false on MariaDB unless the last transaction that s was seen to apply is that server's.
func (s *server) showsWritesOf(writer *server) bool {
	return !s.mariadb || slices.ContainsFunc(s.seen.slavePos, func(g position.GTID) bool { return g.Server == writer.id })
}

// isCurrent reports whether truelag has read a server since its last restructuring.
func (w *world) isCurrent(s *server) bool { return s.listed && s.seen.at.After(s.changedAt) }

// hasChangedUnseen reports whether truelag holds a reading of a server from before its last restructuring.
func (w *world) hasChangedUnseen(s *server) bool {
	return s.listed && !s.seen.at.IsZero() && !w.isCurrent(s)
}

// isPathCurrent is isCurrent for a server and all above it, but for a root.
func (w *world) isPathCurrent(s *server) bool {
	return w.isCurrent(s) && !slices.ContainsFunc(s.channels, func(c *channel) bool {
		return slices.ContainsFunc(upstream(s, c, false), func(above *server) bool { return len(above.channels) > 0 && !w.isCurrent(above) })
	})
}

// inView reports whether truelag also has a good reading of it now.
func (w *world) inView(s *server) bool {
	return w.isCurrent(s) && w.now.Sub(s.seen.answered) <= lag.Expiry(w.interval)
}

func (w *world) allInView(servers []*server) bool {
	return !slices.ContainsFunc(servers, func(s *server) bool { return !w.inView(s) })
}

func (w *world) below(top *server) (servers []*server) {
	for _, s := range w.servers {
		isBelow := slices.ContainsFunc(s.channels, func(c *channel) bool { return slices.Contains(upstream(s, c, true), top) })
		if s == top || isBelow {
			servers = append(servers, s)
		}
	}
	return servers
}

func (s *server) noteWrite(t *transaction) {
	s.written.add(t)
	s.noteEvidenceOfPromotion(t.loggedAt)
}

// noteEvidenceOfPromotion is for a write on s, or a replica that has been pointed at it.
func (s *server) noteEvidenceOfPromotion(at time.Time) {
	s.strandedFrom, s.evidenceAt = nil, at
	for _, c := range s.channels {
		c.promotionShown = c.promotionShown || c.receiver.State == reading.ThreadStopped
	}
}

// noteFollow runs before the channel is added.
func (w *world) noteFollow(s *server, c *channel) {
	c.source.noteEvidenceOfPromotion(w.now)
	c.source.gainedFollower = !s.seen.at.IsZero()
	w.endStrandings(s)
	c.createdAt = w.now
	if len(s.channels) == 0 {
		c.replaced, s.removed = s.removed, nil
	}
	// Without GTIDs, nothing tells whether the operator has chosen the right offset.
	for _, below := range w.servers {
		wasBelow := slices.ContainsFunc(slices.Concat(below.channels, below.removed), func(c *channel) bool { return slices.Contains(upstream(below, c, true), s) })
		if !w.sharesGTIDs() && (below == s || wasBelow) {
			below.due = transactionSet{}
		}
	}
}

// sharesGTIDs reports whether all the servers have GTIDs of one flavour.
func (w *world) sharesGTIDs() bool {
	return !slices.ContainsFunc(w.servers, func(s *server) bool { return !s.usesGTIDs(w.servers[0]) })
}

// noteRemoval runs before the channel is removed.
func (w *world) noteRemoval(s *server, c *channel) {
	above := upstream(s, c, false)
	origin := slices.IndexFunc(above, func(o *server) bool { return o.alive && !o.readOnly && len(o.channels) == 0 })
	if len(s.channels) == 1 && origin >= 0 && !c.promotionShown && w.isListening() && w.inView(s) && w.allInView(above) && !s.gainedFollower && s.evidenceAt.Before(s.seen.at) {
		s.strandedFrom, s.strandedAt, s.strandingSeen = above[origin], w.now, false
	}
	if !w.sharesGTIDs() {
		// An offset goes with its channel, so nothing shows whether the last commits had arrived.
		for _, source := range above {
			w.everSkipped = w.everSkipped.union(source.logged.minus(w.olderThan(source.logged, w.now.Add(-2*w.interval))))
		}
	}
	c.relay, c.receiver.State = nil, reading.ThreadStopped
	s.removed = append(s.removed, c)
	if s.seen.at.Before(c.createdAt) {
		for _, replaced := range c.replaced {
			w.noteRemoval(s, replaced.clone()) // truelag never saw c, so it remembers these
		}
	}
}

// rewrite replaces a server's history.
func (w *world) rewrite(s *server, change func()) {
	before, channels := s.logged, s.channels
	s.due = s.due.minus(s.handled)
	for _, c := range channels {
		w.noteRemoval(s, c.clone())
	}
	change()
	s.removed = slices.DeleteFunc(s.removed, func(c *channel) bool { return s.channel(c.name) != nil })
	if len(s.channels) > 0 {
		s.strandedFrom = nil
	}
	w.dropped = w.dropped.union(before.minus(s.logged).intersect(s.written))
	s.provedDropped = transactionSet{}
	for _, other := range w.servers {
		for _, c := range other.channels {
			c.cleared, c.calmSince = transactionSet{}, w.now
			c.staleOffset = c.staleOffset || (c.source == s && c.byOffset)
		}
	}
}

func (w *world) noteAcknowledgement(s *server) {
	for _, below := range w.below(s) {
		below.acknowledged = below.acknowledged.union(below.due).union(s.due)
	}
	s.provedDropped = transactionSet{}
	w.endStrandings(s)
	if w.isCurrent(s) {
		s.removed = nil
	}
}

// endStrandings is for a server whose role an operator has decided anew.
func (w *world) endStrandings(s *server) {
	for _, other := range w.servers {
		if other == s || other.strandedFrom == s {
			other.strandedFrom = nil
		}
	}
}

// forget is for a server of which truelag starts afresh.
func (s *server) forget() {
	s.seen, s.due, s.provedDropped, s.removed = snapshot{}, transactionSet{}, transactionSet{}, nil
	s.everDiverged, s.strandingSeen, s.seenByOffset = false, false, transactionSet{}
	for _, c := range s.channels {
		c.cleared = transactionSet{}
	}
	s.unsettle()
}

// unsettle gives truelag its time to draw conclusions anew.
func (s *server) unsettle() {
	for _, c := range s.channels {
		c.calmSince, c.emptySince = time.Time{}, time.Time{}
	}
}

func (w *world) noteListing(s *server) {
	lost := s.due.minus(s.handled)
	for _, below := range w.below(s) {
		for _, c := range below.channels {
			c.cleared = transactionSet{}
		}
		if !w.sharesGTIDs() {
			below.due = transactionSet{}
		}
		below.due = below.due.minus(lost) // what a server has lost is cleared when it leaves the config
	}
	s.forget()
	s.strandedAt, s.watchedSince = time.Time{}, w.now
}

// noteRestart leaves a stranding standing only where the servers themselves show it.
func (w *world) noteRestart() {
	for _, s := range w.servers {
		s.strandedAt, s.watchedSince = time.Time{}, w.now
	}
}

// settleTime is how long truelag may take to draw its conclusions from readings that do not change.
func (w *world) settleTime() time.Duration { return 2*filePeriod + 5*w.interval }

// updateKnowledge runs after each evaluation.
func (w *world) updateKnowledge(s *server) {
	if s.flaky || s.hidden {
		w.unsteadyAt = w.now
	}
	w.updateStranding(s)
	for _, c := range s.channels {
		above := upstream(s, c, false)
		inView := w.inView(s) && w.allInView(above)
		c.wasInRing = c.wasInRing && (s.isInRing(c) || !w.allInView(w.servers))
		if inView && c.receiver.State == reading.ThreadRunning && c.connection == c.source.connections {
			s.due = s.due.union(w.seenWritesAbove(c, []*server{s}))
		}
		isDrained := len(c.relay) == 0 && c.lastRead.end == c.source.binlogEnd() && c.receiver.State == reading.ThreadRunning
		// Offsets show that a GTID was passed over only while the source lists it.
		passedOver := c.skipped.intersect(c.source.logged.intersect(c.source.handled).union(c.source.unlogged))
		if !inView || !isDrained || s.flaky || c.source.flaky || !c.source.alive || c.calmSince.IsZero() || passedOver != c.passedOver {
			c.calmSince, c.passedOver = w.now, passedOver
		}
		if w.now.Sub(c.calmSince) >= w.settleTime() {
			c.cleared = passedOver.union(w.olderThan(c.source.unlogged, c.calmSince))
		}
	}
}

// updateStranding notes whether truelag has seen s without its channel, and then its origin still writable.
func (w *world) updateStranding(s *server) {
	origin := s.strandedFrom
	if origin == nil || s.strandedAt.IsZero() || s.strandingSeen {
		return
	}
	if s.removalSeenAt.Before(s.strandedAt) {
		s.removalSeenAt = s.seen.answered
	}
	if s.seen.at.Before(s.strandedAt) {
		s.removalSeenAt = time.Time{}
	}
	switch {
	case !w.inView(origin) || !origin.seen.writable:
		s.strandedFrom = nil // the readings cannot tell which came first
	case !s.removalSeenAt.IsZero():
		s.strandingSeen = origin.seen.at.After(s.removalSeenAt.Add(w.interval / 2))
	}
}

func (w *world) olderThan(set transactionSet, limit time.Time) (older transactionSet) {
	for ; !set.isEmpty(); set = set.minus(setOf(w.transactions[set.first()])) {
		t := w.transactions[set.first()]
		if t.loggedAt.Before(limit) && t.committedAt.Before(limit) {
			older.add(t)
		}
	}
	return older
}

// seenWritesAbove are the commits that truelag has seen on the servers that feed a channel.
func (w *world) seenWritesAbove(c *channel, below []*server) transactionSet {
	source := c.source
	seen := source.seen.ownWrites
	if !source.hasGTIDs {
		seen = seen.intersect(source.seenByOffset)
	}
	for _, feed := range source.feeds(false) {
		if feed.receiver.State == reading.ThreadRunning && !slices.Contains(below, feed.source) {
			seen = seen.union(w.seenWritesAbove(feed, append(below, source)))
		}
	}
	if source.logsUpdates {
		seen = seen.union(source.due.minus(source.acknowledged))
	}
	return seen
}

// sharesFollower reports whether a server follows both of two others, which makes each of them a source.
func (w *world) sharesFollower(a, b *server) bool {
	return slices.ContainsFunc(w.servers, func(s *server) bool { return s.leadsTo(a, nil) && s.leadsTo(b, nil) })
}

// leadsTo reports whether channels lead from s to another server, whether or not anything gets through them.
func (s *server) leadsTo(above *server, below []*server) bool {
	return s == above || slices.ContainsFunc(slices.Concat(s.channels, s.removed), func(c *channel) bool {
		return !slices.Contains(below, c.source) && c.source.leadsTo(above, append(below, s))
	})
}

// lateness is how long truelag may take to hear of a change.
func (w *world) lateness() time.Duration {
	if w.now.Sub(w.unsteadyAt) <= 4*w.interval {
		return time.Minute
	}
	return 0
}
