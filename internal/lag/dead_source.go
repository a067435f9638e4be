package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// The lag below a server that does not answer is unknown, because that server may have committed more.
// A read pool needs an answer all the same. This file gives one where the replicas confirm that the server is dead.
// It changes no lag, state or cause.

// ChannelID names a channel within a topology.
type ChannelID struct{ Server, Channel string }

// deadSource is what is known of a dead server.
type deadSource struct {
	isStandby bool
	// writers may have taken writes since it died, or have been promoted in its place.
	writers []*node

	// These are the most that it has sent to any replica.
	gtids position.Set // These are its own writes only.
	file  position.File
	// isFileNeeded says that some replica has no GTIDs to show what it has received.
	isFileNeeded bool
}

// CeilingsBelowDeadSources returns the most that a channel's lag can be, if the dead servers upstream have committed nothing unseen.
// It has only the channels that lack nothing of those servers. unreachable names the servers from which truelag gets no reply at all.
func (t *Tracker) CeilingsBelowDeadSources(unreachable []string, now time.Time) map[ChannelID]reading.Seconds {
	ev := t.at(now)
	dead := map[*node]deadSource{}
	for _, name := range unreachable {
		n := t.byName[name]
		if ev.isStandby(n) || ev.isConfirmedDead(n) {
			dead[n] = ev.describeDead(n)
		}
	}
	if len(dead) == 0 {
		return nil
	}
	isDead := func(n *node) bool {
		_, found := dead[n]
		return found
	}
	ceilings := map[ChannelID]reading.Seconds{}
	for _, n := range t.nodes {
		for _, l := range n.sources() {
			if !slices.ContainsFunc(l.upstream.nodes, isDead) {
				continue
			}
			if ceiling, ok := ev.ceilingBelow(l, dead).Get(); ok {
				ceilings[ChannelID{n.Name, l.Name}] = ceiling
			}
		}
	}
	return ceilings
}

// isConfirmedDead reports whether some replica has failed to reach a server, and none reaches it.
func (ev evaluation) isConfirmedDead(source *node) bool {
	isConfirmed := false
	for _, l := range source.followers {
		if !ev.up(l.node) {
			continue
		}
		hasFailed := isUnreachable(l.Receiver.Errno) && l.node.Kind != Pipeline // A pipeline takes truelag's own way to the server.
		switch {
		case l.Receiver.State == reading.ThreadRunning:
			return false
		case l.Receiver.State == reading.ThreadStopped:
			// A stopped receiver keeps its last error, however old that is.
			isConfirmed = isConfirmed || (hasFailed && l.endedAt.After(source.Answered))
		case hasFailed:
			isConfirmed = true
		case l.Receiver.Errno != 0 && l.node.Kind != Pipeline:
			return false // The server is there to refuse the login.
		}
	}
	return isConfirmed
}

func isUnreachable(number uint16) bool {
	const cannotConnectLocally = 2002 // MariaDB gives this for a refused TCP connection too.
	return slices.Contains([]uint16{cannotConnectLocally, errno.CannotConnect, errno.UnknownHost, errno.ServerGone, errno.ConnectionLost}, number)
}

// isStandby reports whether a server was last seen read-only, in a ring with a source that is writable now.
// Such a server commits nothing of its own, whether or not it is dead.
func (ev evaluation) isStandby(n *node) bool {
	return n.ReadOnly && slices.ContainsFunc(n.sources(), func(l *link) bool {
		return l.upstream.isRing && !l.removed && ev.up(l.source) && !l.source.ReadOnly
	})
}

func (ev evaluation) describeDead(n *node) deadSource {
	sent := deadSource{isStandby: ev.isStandby(n)}
	for _, other := range ev.nodes {
		mayHaveWritten := other != n && other.Kind == Server && (other.ownWrites.seenAt.After(n.Answered) || other.mayHideWrites())
		if other == n.role.successor || (mayHaveWritten && !sent.isStandby) {
			sent.writers = append(sent.writers, other)
		}
	}
	for _, l := range n.followers {
		if l.comparesGTIDs(n) {
			sent.gtids = sent.gtids.Union(l.received.set.WrittenBy(n.writer))
		} else {
			sent.isFileNeeded = true
		}
		if l.Received.File.Compare(sent.file) > 0 {
			sent.file = l.Received.File
		}
	}
	return sent
}

// mayHideWrites reports whether n is a writable replica without GTIDs. Its binlog's end does not tell its own writes from its applier's.
func (n *node) mayHideWrites() bool {
	return len(n.Channels) > 0 && !n.ReadOnly && n.HasBinlog && !n.Logged.Known
}

// ceilingBelow is the worst ceiling of any link on the way to l.
func (ev evaluation) ceilingBelow(l *link, dead map[*node]deadSource) (ceiling reading.Maybe[reading.Seconds]) {
	// The rest of a cluster or a group writes on without its dead member.
	inCluster := l.InGroup || slices.ContainsFunc(l.upstream.nodes, func(n *node) bool { return n.membership != nil })
	if !ev.up(l.node) || inCluster || l.reachesUnlisted() || l.upstream.nonLoggingServer() != nil {
		return ceiling
	}
	var most reading.Seconds
	for _, hop := range append([]*link{l}, l.upstream.links...) {
		lag := hop.originLag
		_, isNodeDead := dead[hop.node]
		sent, isSourceDead := dead[hop.source]
		switch {
		case hop.isBroken(), isSourceDead && !l.node.getsWritesOf(sent.writers):
			return ceiling
		case isNodeDead && slices.Index(l.upstream.nodes, hop.source) < slices.Index(l.upstream.nodes, hop.node):
			continue // In a ring, this link leads away from l.
		case isNodeDead:
			lag = ev.pastDeadServer(l, hop)
		case isSourceDead:
			isComplete := ev.up(hop.node) && hop.hasAllOf(sent)
			lag = estimate{Maybe: reading.Maybe[reading.Seconds]{Known: isComplete}, uncertainty: reading.InSeconds(ev.now.Sub(hop.node.Asked))}
		}
		if !lag.Known {
			return ceiling
		}
		most = max(most, lag.Value+lag.uncertainty)
	}
	return reading.Some(most)
}

// getsWritesOf reports whether each of these servers is n or is upstream of it, so that its writes count as n's lag.
func (n *node) getsWritesOf(writers []*node) bool {
	return !slices.ContainsFunc(writers, func(w *node) bool { return w != n && !n.isBelow(w) })
}

// pastDeadServer measures l against the source of a dead intermediate. feed is the link between those two.
func (ev evaluation) pastDeadServer(l, feed *link) estimate {
	have, ok := l.accountedUpstream()
	if ok {
		s := feed.source.gtids.lookup(gtidPlace{Set: have})
		return ev.age(l, s, s.originCommit)
	}
	// Without GTIDs, l is known to lack nothing only while that source has logged no more than the intermediate had passed on.
	s := feed.shortfall()
	if s.missing || !feed.node.files.read.Asked.After(feed.appliedAt) {
		return estimate{}
	}
	return ev.age(l, s, s.logged)
}

// hasAllOf reports whether l has applied all that truelag or any replica has seen of its dead source.
func (l *link) hasAllOf(sent deadSource) bool {
	s := l.shortfall()
	switch {
	case s.missing || s.asOf.IsZero():
		return false
	case sent.isStandby:
		return true // All that it can have sent since is measured against the server where it started.
	case !l.drained():
		return false
	}
	hasFile := l.Applied.File.Compare(sent.file) >= 0
	have, byGTID := l.appliedGTIDs()
	if !byGTID {
		return hasFile
	}
	return have.Contains(sent.gtids) && (hasFile || !sent.isFileNeeded)
}
