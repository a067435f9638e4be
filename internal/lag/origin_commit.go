package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// A replica logs a transaction later than its origin did. Without GTIDs that lead back to the origin, the lag of the
// servers below it is dated by this: whatever it logs next is no older than the oldest transaction that it lacks now.

// nextCommit dates, on its origin, the oldest transaction that a server may log next.
// A zero latest time means that the transaction may also be a new one.
type nextCommit struct {
	commitTime
	// early is how long ago the server may have logged it already: a parallel applier shows its offset late.
	early time.Duration
}

// nextCommitOf bounds when the origin committed what n logs after a time. It is nil if n has no source.
func (t *Tracker) nextCommitOf(n *node, after time.Time) *nextCommit {
	if n.isGaleraNode() {
		return t.nextGaleraCommit(n, after)
	}
	feeds := n.feeds()
	if !slices.ContainsFunc(feeds, func(l *link) bool { return !l.placeholder }) {
		return nil
	}
	oldest := nextCommit{commitTime: commitTime{earliest: after, watched: true}}
	for _, l := range feeds {
		oldest.early = max(oldest.early, l.checkpoint())
		oldest.commitTime = oldest.orOlder(l.nextOriginCommit(after, Expiry(t.opts.Interval)))
		// Its source may be behind as well, and then passes on old transactions. They need not come next.
		for _, above := range l.upstream.links {
			next := above.nextOriginCommit(after, Expiry(t.opts.Interval))
			next.latest = time.Time{}
			oldest.commitTime = oldest.orOlder(next)
		}
	}
	if len(feeds) > 1 {
		oldest.latest = time.Time{} // what one channel lacks, another may have brought
	}
	return &oldest
}

// passedOverOldest reports whether what n has just logged holds none of the oldest GTIDs that it lacked.
// Those may never be sent, so their date does not bound that of the others.
func (n *node) passedOverOldest(logged position.Set) bool {
	return slices.ContainsFunc(n.feeds(), func(l *link) bool {
		s := l.shortfall()
		return s.missing && l.byGTID() && l.source.gtids.marks[s.mark].upTo.Intersect(logged).IsEmpty()
	})
}

// sourceChange is how a server's sources differ between two readings.
type sourceChange uint8

const (
	sameSources sourceChange = iota
	otherSources
	noSources
)

// sourceChange compares n's channels with those of its next reading. To start a channel that a promotion had ended is a change too.
func (n *node) sourceChange(next []reading.Channel) sourceChange {
	isSame := slices.EqualFunc(n.Channels, next, func(before, after reading.Channel) bool {
		resumes := before.Receiver.State != after.Receiver.State && n.LogsUpdates && n.role.promoted
		return before.Name == after.Name && before.Address == after.Address && !resumes
	})
	switch {
	case isSame:
		return sameSources
	case len(next) > 0:
		return otherSources
	}
	return noSources
}

// across adjusts the bounds for a change of channels between two readings. A channel that has gone may never have brought
// what it lacked, and a new one may have brought anything.
func (b *nextCommit) across(change sourceChange) *nextCommit {
	switch change {
	case sameSources:
		return b
	case otherSources:
		return &nextCommit{}
	}
	return b.orNewer()
}

// forgetOriginCommitsBelow is for a server that has a new source. The servers below it may have been read first,
// and may then have logged old transactions of that source already.
func (t *Tracker) forgetOriginCommitsBelow(above *node) {
	for _, n := range t.nodes {
		if !n.isBelow(above) {
			continue
		}
		for _, l := range n.links {
			l.dated.excerpts = excerpts{} // they took the former sources for the top of the chain
		}
		if !n.LogsUpdates {
			continue
		}
		n.gtids.forgetOriginCommitSince(above.Asked.Add(-t.opts.Interval / 2))
		n.files.forgetOriginCommitSince(above.Asked.Add(-t.opts.Interval / 2))
	}
}

func (t *timeline[P]) forgetOriginCommitSince(asked time.Time) {
	if len(t.marks) > 1 && t.read.Asked.After(asked) {
		t.forgetLatestOriginCommit()
		t.keepOriginCommitsInOrder()
	}
}

// orNewer returns the bounds for a transaction that need not be the oldest which the server lacked.
func (b *nextCommit) orNewer() *nextCommit {
	if b == nil {
		return nil
	}
	widened := *b
	widened.latest = time.Time{}
	return &widened
}

// shifted adjusts the bounds for a reading of the binlog whose status reading is of another round. previous is the result
// that went with the reading of the binlog before.
func (b *nextCommit) shifted(statusAhead time.Duration, previous *nextCommit, interval time.Duration) *nextCommit {
	if b == nil || statusAhead.Abs() < interval/2 {
		return b
	}
	b.latest = time.Time{} // it may have been logged before the binlog was read
	if statusAhead > 0 && previous != nil {
		b.commitTime = b.orOlder(commitTime{earliest: previous.earliest, watched: previous.watched})
	}
	return b
}

// nextOriginCommit is nextCommitOf for one link.
func (l *link) nextOriginCommit(after time.Time, expiry time.Duration) commitTime {
	s := l.shortfall()
	if !s.missing {
		return commitTime{earliest: s.asOf, watched: after.Sub(s.asOf) <= expiry}
	}
	next := l.originCommitOf(s)
	if l.mayLackOnlyRotation() || l.removed || l.upstream.cyclic || l.Filtered || l.dropsDomains() {
		next.latest = time.Time{} // the server may never log it
	}
	return next
}

// originCommitOf is the date on its origin of the oldest transaction that l lacks.
// What comes round a ring includes the server's own writes, and their age is no lag.
func (l *link) originCommitOf(s shortfall) commitTime {
	if l.upstream.cyclic {
		return s.logged
	}
	return s.originCommit
}

// orOlder dates the older of two transactions.
func (d commitTime) orOlder(other commitTime) commitTime {
	if other.earliest.Before(d.earliest) {
		d.earliest = other.earliest
	}
	if !other.latest.IsZero() && (d.latest.IsZero() || other.latest.Before(d.latest)) {
		d.latest = other.latest
	}
	d.watched = d.watched && other.watched
	return d
}
