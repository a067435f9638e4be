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

// deadSource is the most that a dead server is known to have sent to any replica.
type deadSource struct {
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
		if ev.isConfirmedDead(n) && !ev.isWrittenElsewhere(n) {
			dead[n] = n.sentToFollowers()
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

// isWrittenElsewhere reports whether another server has taken over the writes of a dead one.
func (ev evaluation) isWrittenElsewhere(dead *node) bool {
	return dead.role.successor != nil || slices.ContainsFunc(ev.nodes, func(n *node) bool {
		if n == dead || n.Kind != Server || !n.ownWrites.seenAt.After(dead.Answered) {
			return false
		}
		// What a server upstream writes is lag, and so is what another source of a shared replica writes.
		sharesReplica := slices.ContainsFunc(dead.followers, func(l *link) bool { return l.node.isBelow(n) })
		return !sharesReplica || n.isBelow(dead)
	})
}

func (n *node) sentToFollowers() (sent deadSource) {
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
		case hop.isBroken():
			return ceiling
		case isNodeDead:
			lag = ev.pastDeadServer(l, hop.source)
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

// pastDeadServer measures l against a server that lies beyond a dead intermediate. That takes GTIDs.
func (ev evaluation) pastDeadServer(l *link, above *node) estimate {
	have, ok := l.accountedUpstream()
	if !ok {
		return estimate{}
	}
	s := above.gtids.lookup(gtidPlace{Set: have})
	return ev.age(l, s, s.originCommit)
}

// hasAllOf reports whether l has applied all that truelag or any replica has seen of its dead source.
func (l *link) hasAllOf(sent deadSource) bool {
	s := l.shortfall()
	if s.missing || s.asOf.IsZero() || !l.drained() {
		return false
	}
	hasFile := l.Applied.File.Compare(sent.file) >= 0
	have, byGTID := l.appliedGTIDs()
	if !byGTID {
		return hasFile
	}
	return have.Contains(sent.gtids) && (hasFile || !sent.isFileNeeded)
}
