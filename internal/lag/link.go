package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
)

// link is the memory of one channel.
type link struct {
	Channel        // the latest reading
	node     *node // the replica
	detached bool  // the latest reading no longer has this channel

	source    *node // nil if it is not a member
	formerly  *node // the source before that
	repointed bool  // its address has changed since source was found

	// Each Rule works these out for every link before it judges any, since a link is judged by those above it.
	upstream        ancestry
	hop, sinceBirth estimate

	progress
	lineage
	arrivals struct { // stand in for the source's timelines when there are none
		gtids timeline[position.Set]
		files timeline[offset]
	}
	zone       beatZone
	connection connection
	trend      trend
	history    history
	detector   detector
	spell      spell
}

// progress is when each part of a channel last moved.
type progress struct {
	done       uint64    // how many of the source's transactions it has applied
	appliedAt  time.Time // the reading at which that last changed
	receivedAt time.Time

	work     Work
	workAt   time.Time // when work was read
	sameWork time.Time // since when work.Transaction has been the same
	idleAt   time.Time // the last time that the applier was not busy with rows that were there for it
}

func (l *link) observe(c Channel) {
	before, now := l.Channel, l.node.Answered
	l.Channel, l.detached = c, false

	arrived := c.Received.File != before.Received.File || (c.Received.File.IsZero() && !c.Received.GTIDs.Equal(before.Received.GTIDs))
	if arrived || l.receivedAt.IsZero() {
		l.receivedAt = now
	}
	moved := c.Applied.File != before.Applied.File
	if l.source != nil && l.comparesGTIDs(l.source) {
		// The applied set belongs to the whole server, so count only this source's part of it.
		done := l.source.gtids.head.Intersect(c.Applied.GTIDs).Count()
		moved, l.done = done != l.done, done
	}
	if moved || l.appliedAt.IsZero() {
		l.appliedAt = now
	}
	if c.Receiver.State != ThreadRunning || c.Source != before.Source {
		l.connection = connection{}
	}
	if l.drained() || c.Applier.State != ThreadRunning || l.idleAt.IsZero() {
		l.idleAt = now
	}
	if work, ok := c.Work.Get(); ok {
		l.observeWork(work, now)
	}
	l.noteRepair(before)
	l.observeArrivals()
}

func (l *link) observeWork(w Work, now time.Time) {
	if w.Transaction != l.work.Transaction || w.Transaction == "" {
		l.sameWork = now
	}
	if w.Activity != ApplyingRows {
		l.idleAt = now
	}
	l.work, l.workAt = w, now
	if l.detector.present[ClockSkew] {
		l.connection.observe(w.Receiver)
	}
}

func (l *link) observeArrivals() {
	coarse := limits{Expiry(0), leafGrain}
	switch {
	case l.source != nil:
	case l.AutoPosition:
		l.arrivals.gtids.observe(l.Received.GTIDs, l.node.Bracket, nil, coarse)
	default:
		l.arrivals.files.observe(offset(l.Received.File), l.node.Bracket, nil, coarse)
	}
}

// drained reports whether all that has arrived is applied.
func (l *link) drained() bool {
	if l.AutoPosition {
		return l.Applied.GTIDs.Contains(l.Received.GTIDs)
	}
	return l.Applied.File.Compare(l.Received.File) >= 0
}

// hasBacklog is false for the few transactions that a busy but healthy applier always has in hand.
func (l *link) hasBacklog() bool {
	const worthAsking = 0.2
	return !l.detached && l.Applier.State == ThreadRunning && !l.drained() && l.trend.latest().backlog > worthAsking
}

// moving reports whether the latest reading showed progress.
func (l *link) moving() bool { return l.appliedAt.Equal(l.node.Answered) }

// applyingFor is how long the applier has been busy with one transaction's rows.
func (m moment) applyingFor(l *link) time.Duration {
	if !m.fresh(l.workAt) || l.work.Activity != ApplyingRows {
		return 0
	}
	since := l.appliedAt
	if l.sameWork.Before(since) && l.work.Transaction != "" {
		since = l.sameWork // other workers may have moved on
	}
	return min(l.workAt.Sub(since), l.workAt.Sub(l.idleAt))
}

// WorkInterval is the least time between readings of Work. InnoDB's list of transactions is refreshed only after
// nobody has read it for 100 ms.
const WorkInterval = 200 * time.Millisecond

func (l *link) comparesGTIDs(n *node) bool {
	theirs, ok := n.Logged.Get()
	return ok && l.HasGTIDs && (theirs.IsEmpty() || l.Applied.GTIDs.IsEmpty() || theirs.IsMariaDB() == l.Applied.GTIDs.IsMariaDB())
}

// covered widens a replica's set by what it is not expected to get from n.
func (l *link) covered(have position.Set, n *node) position.Set {
	if len(l.OnlyDomains)+len(l.IgnoredDomains) > 0 {
		have = have.Union(n.gtids.head.Only(func(s position.Stream) bool {
			return slices.Contains(l.IgnoredDomains, s.Domain) || (len(l.OnlyDomains) > 0 && !slices.Contains(l.OnlyDomains, s.Domain))
		}))
	}
	return have.Union(l.excused)
}

// byGTID reports whether l can be looked up in n's GTID timeline. A link that was started by offset cannot, until it
// is known which old GTIDs it was never going to get.
func (l *link) byGTID(n *node) bool {
	return l.comparesGTIDs(n) && len(n.gtids.marks) > 0 &&
		(l.AutoPosition || l.covered(l.Applied.GTIDs, n).Contains(n.gtids.marks[0].upTo))
}

// shortfall looks up what l has applied in its source's timeline.
func (l *link) shortfall() shortfall {
	switch {
	case l.source == nil:
		return shortfall{}
	case l.byGTID(l.source):
		return l.source.gtids.lookup(l.covered(l.Applied.GTIDs, l.source))
	case l.Applied.File.IsZero():
		return shortfall{}
	}
	return l.source.files.lookup(offset(l.Applied.File))
}

// unreceived looks up what l has received.
func (l *link) unreceived() shortfall {
	switch {
	case l.source == nil:
		return shortfall{}
	case l.AutoPosition && l.byGTID(l.source):
		return l.source.gtids.lookup(l.covered(l.Received.GTIDs, l.source))
	case l.Received.File.IsZero():
		return shortfall{}
	}
	return l.source.files.lookup(offset(l.Received.File))
}

// unapplied looks up what l has applied in its own record of arrivals.
func (l *link) unapplied() shortfall {
	if l.AutoPosition {
		return l.arrivals.gtids.lookup(l.Applied.GTIDs)
	}
	return l.arrivals.files.lookup(offset(l.Applied.File))
}
