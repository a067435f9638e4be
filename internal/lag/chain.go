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
	case l.upstream.cyclic:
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
		if stopped := l.stoppedAt(feed, theirs); !stopped.IsEmpty() {
			have = have.Union(stopped.Minus(l.upstream.loggedBelow(feed.source)).Minus(l.received.set))
		}
	}
	return have, true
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
		if other != feed && other.source != nil {
			stopped = stopped.Minus(other.source.gtids.head.Set.Minus(other.unsent))
		}
	}
	return stopped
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
		s := n.gtids.lookup(gtidPlace{Set: accounted})
		committed := s.logged
		if len(n.feeds()) == 0 {
			committed = s.originCommit // it may have been a replica then
		}
		lag = worst(lag, ev.age(l, s, committed))
	}
	if l.reachesUnlisted() {
		lag = worst(lag, estimate{})
	}
	return lag, true
}

// passesGTIDsOn reports whether each GTID that l's source logs is to reach the binlog of l's server.
// MySQL logs an empty transaction in place of a filtered one, and MariaDB logs nothing.
func (l *link) passesGTIDsOn() bool {
	dropsSome := l.node.isMariaDB() && (l.Filtered || l.dropsDomains())
	return !dropsSome && l.divergedFrom() == nil && l.upstreamWithSameID() == nil
}
