package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// A replica becomes an origin only on positive evidence. It must be writable, and its channel must have ended:
//
//   - A channel that is removed is enough, if the old origin had retired before and has no other successor.
//     If the old origin was still taking writes, the removal may be a mistake.
//     Then the server must also take over a replica, or take writes after the retirement.
//   - A channel that is only stopped needs the retirement, and after it a replica taken over, or a write with the
//     applier stopped too.
//   - A receiver that is running or reconnecting proves that there was no promotion.

// deathDelay is how long a server must be silent before it counts as dead.
const deathDelay = 5 * time.Second

// ending is what is known of how a channel stopped or was removed.
type ending struct {
	endedAt time.Time // the first reading in which its receiver was stopped, or it was gone; zero while it receives
	// originActiveAt is the latest reading, as asked, in which an origin upstream was writable.
	originActiveAt time.Time
	// lostData says that its server has lost data since the channel last received, as when it is wiped.
	lostData bool
}

// checkPromotions ends the links that a promotion has made needless, or that another channel has replaced.
func (ev evaluation) checkPromotions() {
	for _, n := range ev.nodes {
		ev.checkReturn(n)
		for _, l := range n.links {
			if l.placeholder || l.endedByPromotion || l.endedAt.IsZero() {
				continue
			}
			ev.noteActiveOrigins(l)
			if ev.up(n) && ev.provesPromotion(l) {
				ev.promote(l)
			}
		}
		if n.dropLinks(func(l *link) bool { return l.removed && (l.endedByPromotion || l.isReplaced()) }) {
			ev.relink = true
		}
	}
}

// checkReturn takes a promotion back if the old origin takes writes again, and no replica has gone over to the new one.
// That is a switchover that was given up, or an origin that was only restarting.
func (ev evaluation) checkReturn(old *node) {
	next := old.role.successor
	if next == nil || !old.ownWrites.notBefore.After(old.role.replacedAt) {
		return
	}
	if slices.ContainsFunc(next.followers, func(l *link) bool { return l.node.Kind != Pipeline }) {
		return
	}
	old.role, next.role = role{}, role{}
	for _, l := range next.links {
		l.endedByPromotion = false
	}
	next.losses = losses{}
	ev.relink = true
}

func (ev evaluation) noteActiveOrigins(l *link) {
	for _, origin := range ev.withPeers(l.upstream.origins) {
		if !origin.ReadOnly && origin.Asked.After(l.originActiveAt) {
			l.originActiveAt = origin.Asked
		}
	}
}

func (ev evaluation) provesPromotion(l *link) bool {
	n := l.node
	if n.ReadOnly || l.lostData {
		return false
	}
	tookOverAt := l.tookOverAt()
	if l.removed && !tookOverAt.IsZero() {
		return true
	}
	if slices.ContainsFunc(n.links, func(other *link) bool { return other.endedAt.IsZero() }) {
		return false // it is still a replica of another source
	}
	since := later(l.endedAt, l.originActiveAt)
	tookWrites := n.wroteSince(since)
	tookOver := !tookOverAt.Before(since)
	switch {
	case l.reachesUnlisted() && l.removed:
		return tookWrites
	case l.reachesUnlisted():
		// The source may be alive and out of sight. It can be known to be dead only if it is listed.
		return tookWrites && l.Applier.State == reading.ThreadStopped && len(n.followers) > 0 && ev.hasSilentServer()
	case !ev.originsRetired(l):
		return false
	case l.removed:
		outlivedByOrigin := l.originActiveAt.After(l.endedAt)
		return tookWrites || (!outlivedByOrigin && !ev.hasSuccessor(l.source))
	}
	// In a ring, the other server is this one's replica, and the stopped channel is a fault to show.
	if l.upstream.cyclic && ev.up(l.source) {
		return false
	}
	// A receiver also stops by itself when it has tried for long enough. An applier does not.
	return tookOver || (tookWrites && l.Applier.State == reading.ThreadStopped)
}

// tookOverAt is when l's server last got a replica from the servers that l follows, or one of those as a replica.
func (l *link) tookOverAt() (at time.Time) {
	for _, f := range l.node.followers {
		if f.node.Kind == Pipeline || f.formerSource == l.node {
			continue
		}
		fromUpstream := slices.Contains(l.upstream.nodes, f.formerSource)
		wasUpstream := slices.Contains(l.upstream.nodes, f.node) && !f.sourceSince.Before(l.sourceSince.Add(deathDelay))
		if fromUpstream || wasUpstream {
			at = later(at, f.sourceSince)
		}
	}
	return at
}

// originsRetired reports whether every origin upstream of l is dead or read-only.
func (ev evaluation) originsRetired(l *link) bool {
	return !slices.ContainsFunc(ev.withPeers(l.upstream.origins), func(origin *node) bool {
		return !origin.ReadOnly && ev.now.Sub(origin.Answered) <= max(deathDelay, Expiry(ev.opts.Interval))
	})
}

// hasSuccessor reports whether another server has already taken the place of old.
func (ev evaluation) hasSuccessor(old *node) bool {
	return old.role.successor != nil && ev.isMember(old.role.successor)
}

// hasSilentServer reports whether a listed server has had the time to answer, and never has.
func (ev evaluation) hasSilentServer() bool { return ev.isPastStart() && ev.unanswered() != nil }

// promote makes l's server an origin.
func (ev evaluation) promote(l *link) {
	n := l.node
	n.role = role{promoted: true, promotedAt: later(l.endedAt, l.originActiveAt)}
	for _, old := range l.upstream.nodes {
		if len(old.sources()) == 0 {
			old.role = role{successor: n, replacedAt: ev.now}
		}
	}
	ev.noteUncountedLoss(l)
	l.endedByPromotion = true
	l.endEpisodes()
	ev.relink = true
}

// isReplaced reports whether another channel does the work of a removed one.
func (l *link) isReplaced() bool {
	return slices.ContainsFunc(l.node.links, func(other *link) bool {
		if other.removed || other.endedByPromotion {
			return false
		}
		return l.placeholder || l.wasLast || (l.source != nil && slices.Contains(other.upstream.nodes, l.source))
	})
}

func (ev evaluation) acknowledgeRemovedChannels(n *node) bool {
	if !n.dropLinks(func(l *link) bool { return l.removed }) {
		return false
	}
	n.role = role{standalone: len(n.sources()) == 0}
	n.losses.upstream = nil // it has left those servers on purpose
	ev.relink = true
	return true
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
