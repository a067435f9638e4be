package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file measures a replica against all the servers upstream of it, and not only against its source.

// byPosition measures l against its origins.
func (ev evaluation) byPosition(l *link) estimate {
	alongPath := ev.alongPath(l)
	if l.upstream.nonLoggingServer() != nil {
		return estimate{floor: alongPath.floor}
	}
	if len(l.upstream.links) == 0 {
		return alongPath
	}
	direct, ok := ev.direct(l)
	switch {
	case !ok:
		return alongPath
	case l.upstream.cyclic, l.isBelowRing() && l.shortfall().mark > 0:
		return direct // along a ring, each hop dates a transaction anew
	}
	return direct.or(alongPath)
}

// alongPath is the worst lag of any link on the way. It needs no GTIDs, but every server on the way must answer.
func (ev evaluation) alongPath(l *link) estimate {
	lag := l.originLag
	for _, feed := range l.upstream.links {
		lag = worst(lag, feed.originLag)
	}
	return lag
}

// accountedUpstream returns the GTIDs of any server upstream that l has applied, or is not going to get.
// It is false unless GTIDs mean the same on all of those servers.
func (l *link) accountedUpstream() (position.Set, bool) {
	have, ok := l.appliedGTIDs()
	if !ok || (l.dropsDomains() && len(l.upstream.links) > 0) {
		return position.Set{}, false
	}
	for _, feed := range l.upstream.links {
		if feed.source == nil || feed.source == l.source {
			continue
		}
		theirs, ok := feed.appliedGTIDs()
		if !ok || !feed.passesGTIDsOn() {
			return position.Set{}, false
		}
		have = have.Union(l.orderedAbove(feed, theirs))
		if stopped := l.stoppedAt(feed, theirs); !stopped.IsEmpty() {
			have = have.Union(stopped.Minus(l.upstream.loggedBelow(feed.source)).Minus(l.inRelayLog()))
		}
	}
	return have, true
}

// inRelayLog returns the GTIDs that l may yet apply. After a reset, a server also lists as received those that it has forgotten.
func (l *link) inRelayLog() position.Set {
	if !l.Applied.File.IsZero() && l.Applied.File == l.Received.File {
		return position.Set{}
	}
	return l.received.set
}

// orderedAbove is for MariaDB, where the readings of l's own source may not tell what comes before l's position.
// It returns what the binlog of a server further up shows to come before it.
func (l *link) orderedAbove(feed *link, theirs position.Set) (passed position.Set) {
	if l.upstream.cyclic || len(feed.node.sources()) > 1 {
		return passed
	}
	for _, end := range l.applied.domains {
		cameThrough := slices.ContainsFunc(feed.upstream.nodes, func(n *node) bool { return n.ServerID == end.gtid.Server })
		before, found := loggedBefore(&feed.source.gtids, end, position.Set{})
		if cameThrough && found {
			passed = passed.Union(before)
		}
	}
	resetAway := theirs.Minus(feed.node.gtids.head.Set)
	return passed.Minus(resetAway)
}

// stoppedAt returns the GTIDs that will never get past a link upstream of l, whose server accounts for theirs.
func (l *link) stoppedAt(feed *link, theirs position.Set) position.Set {
	stopped := feed.unsent
	if theirs.IsMariaDB() && !feed.node.gtids.head.Set.Contains(theirs) {
		stopped = stopped.Union(l.neverLogged(feed, theirs))
	}
	if stopped.IsEmpty() || slices.Index(l.upstream.nodes, feed.source) < slices.Index(l.upstream.nodes, feed.node) {
		return position.Set{} // in a ring, that link leads away from l
	}
	for _, other := range feed.node.sources() {
		if other != feed {
			stopped = stopped.Minus(other.mayBring())
		}
	}
	return stopped
}

// mayBring returns the GTIDs of all the servers upstream, less those that are known not to get through to l.
func (l *link) mayBring() (gtids position.Set) {
	if l.source == nil {
		return gtids
	}
	for _, above := range l.upstream.nodes {
		gtids = gtids.Union(above.gtids.head.Set)
	}
	for _, feed := range l.upstream.links {
		gtids = gtids.Minus(feed.unsent)
	}
	return gtids.Union(l.source.gtids.head.Set).Minus(l.unsent)
}

// neverLogged returns the part of what a MariaDB server upstream has that was never to reach l: what it has passed over,
// and the writers from before the backup that it was made from. What a reset has taken from its binlog, l still lacks.
func (l *link) neverLogged(feed *link, theirs position.Set) position.Set {
	return theirs.Only(func(s position.Stream) bool {
		logsWriter := !feed.node.gtids.head.Last(s).IsZero()
		isPastWriter := l.applied.set.Last(s).IsZero() && !l.Applied.GTIDs.Last(position.Domain(s.Domain)).IsZero()
		return logsWriter || isPastWriter
	})
}

// direct looks l's GTIDs up on each server upstream. It is false where accountedUpstream is.
func (ev evaluation) direct(l *link) (estimate, bool) {
	have, ok := l.accountedUpstream()
	if !ok {
		return estimate{}, false
	}
	lag := ev.againstUpstream(l, have)
	if unordered := l.unordered().Minus(have); !unordered.IsEmpty() {
		lag = lag.orAsLowAs(ev.againstUpstream(l, have.Union(unordered)))
	}
	return lag, true
}

// orAsLowAs widens the bounds of a lag that may also be a lower one.
func (e estimate) orAsLowAs(lower estimate) estimate {
	e.floor = min(e.floor, lower.floor)
	if e.Known {
		e.uncertainty = max(e.uncertainty, e.Value-e.floor)
	}
	return e
}

// againstUpstream is the worst lag that a replica with these GTIDs has against any server upstream.
func (ev evaluation) againstUpstream(l *link, have position.Set) estimate {
	a, lag := l.upstream, estimate{Maybe: reading.Some[reading.Seconds](0), method: Position}
	// What an origin has logged is dated there, and not where it arrived later.
	var onOrigins position.Set
	if len(a.origins) < len(a.nodes) {
		for _, origin := range a.origins {
			onOrigins = onOrigins.Union(origin.gtids.head.Set)
		}
	}
	for _, n := range a.nodes {
		accounted := have
		if !slices.Contains(a.origins, n) {
			accounted = have.Union(onOrigins.Minus(n.ownWrites.set))
		}
		for _, origin := range a.origins {
			if origin != n && origin.isMariaDB() {
				accounted = accounted.Union(origin.ownWrites.set) // the order of two writers is known only roughly
			}
		}
		s := n.gtids.lookup(gtidPlace{Set: accounted})
		lag = worst(lag, ev.age(l, s, a.commitTimeOn(n, s, accounted)))
	}
	if l.reachesUnlisted() {
		lag = worst(lag, estimate{})
	}
	return lag
}

// commitTimeOn dates the oldest transaction of n that is not accounted for.
func (a ancestry) commitTimeOn(n *node, s shortfall, accounted position.Set) commitTime {
	if len(n.feeds()) == 0 {
		return s.originCommit // it may have been a replica then
	}
	if !s.missing || a.cyclic {
		return s.logged
	}
	fromElsewhere := n.gtids.head.Set.Minus(accounted)
	for _, above := range a.nodes {
		fromElsewhere = fromElsewhere.Minus(fromElsewhere.WrittenBy(above.writer))
	}
	if fromElsewhere.IsEmpty() {
		return s.logged
	}
	// A former source wrote some of it, and may have done so long before n logged it.
	return s.originCommit.through(s.logged)
}

// passesGTIDsOn reports whether each GTID that l's source logs is to reach the binlog of l's server.
// MySQL logs an empty transaction in place of a filtered one, and MariaDB logs nothing.
func (l *link) passesGTIDsOn() bool {
	dropsSome := l.node.isMariaDB() && (l.Filtered || l.dropsDomains())
	return !dropsSome && l.divergedFrom() == nil && l.upstreamWithSameID() == nil
}
