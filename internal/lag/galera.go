package lag

import (
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// All the nodes of a Galera cluster commit one sequence of transactions, and any node may be the first to commit one.
// So the cluster has one timeline, which says when each number was first seen on any node.
//
// A node that has all of that timeline may still lack what an unseen node has committed. Either of these rules that out:
//
//   - Every node of the present view has been read.
//   - One node has answered a causal read, which waits for all that was committed before it.

// seqno is wsrep_last_committed as a place.
type seqno uint64

func (s seqno) Contains(other seqno) bool { return s >= other }
func (s seqno) Minus(seqno) seqno         { return s }

func (t *Tracker) observeGalera(n *node, before *reading.Galera) {
	g, m := n.Galera, n.membership
	if g.PausesCluster || (before != nil && g.PausesSent > before.PausesSent) {
		m.pausedAt = n.Answered
	}
	if !g.IsServing() {
		return
	}
	if seqno(g.LastCommitted) != m.committed || m.link.appliedAt.IsZero() {
		m.link.appliedAt = n.Answered
	}
	m.committed = seqno(g.LastCommitted)

	c := t.clusterOf(n)
	end, asOf := c.sampledEnd(n.Answered.Add(-Expiry(t.opts.Interval)))
	c.sampledUpTo = later(c.sampledUpTo, asOf)
	t.observeEnd(c, end, reading.Bracket{Asked: asOf, Answered: n.Answered})
}

// ObserveGaleraEnd takes the result of a causal read: the cluster had committed no more than this when it was asked for.
func (t *Tracker) ObserveGaleraEnd(name string, g *reading.Galera, read reading.Bracket) {
	n := t.byName[name]
	if n.membership != nil && g.IsServing() && g.ClusterUUID == n.membership.clusterID {
		t.observeEnd(t.clusterOf(n), seqno(g.LastCommitted), read)
	}
}

// sampledEnd returns the highest position in the readings since a time. If those cover every node of the view,
// asOf is when the oldest of them was asked for. Otherwise it is zero.
func (c *cluster) sampledEnd(since time.Time) (end seqno, asOf time.Time) {
	isRecent := func(n *node) bool { return n.Galera != nil && n.Galera.IsServing() && !n.Answered.Before(since) }
	// A node that is behind also learns late of a new view, so the one that is furthest ahead says which view it is.
	leader := &reading.Galera{}
	for _, n := range c.nodes {
		if isRecent(n) && n.Galera.LastCommitted >= leader.LastCommitted {
			leader = n.Galera
		}
	}
	var seen []string // One node may be listed under two addresses.
	for _, n := range c.nodes {
		if !isRecent(n) || n.Galera.ViewID != leader.ViewID || slices.Contains(seen, n.Galera.NodeID) {
			continue
		}
		seen = append(seen, n.Galera.NodeID)
		if asOf.IsZero() || n.Asked.Before(asOf) {
			asOf = n.Asked
		}
	}
	if uint64(len(seen)) < leader.Size {
		asOf = time.Time{}
	}
	return seqno(leader.LastCommitted), asOf
}

// observeEnd adds a position to the timeline. No node was beyond it when read was asked for, unless that time is zero.
func (t *Tracker) observeEnd(c *cluster, end seqno, read reading.Bracket) {
	commits := &c.commits
	if len(commits.marks) > 0 {
		// A cluster goes back when it is bootstrapped from a node that was behind. The timeline then starts again.
		headSeenAt := commits.marks[len(commits.marks)-1].logged.latest
		if !read.Asked.After(headSeenAt) {
			end = max(end, commits.head)
		}
	}
	read = reading.Bracket{Asked: later(read.Asked, commits.read.Asked), Answered: later(read.Answered, commits.read.Answered)}
	expiry := Expiry(t.opts.Interval)
	commits.observe(end, read, c.upcoming, limits{expiry, sourceGrain})
	c.upcoming = c.nextFedCommit(read.Asked, expiry)
}

// nextFedCommit bounds when the origin committed what the channels bring after a time. It is nil if no channel does.
func (c *cluster) nextFedCommit(after time.Time, expiry time.Duration) *nextCommit {
	if !c.isFed {
		return nil
	}
	oldest := nextCommit{commitTime: commitTime{earliest: after, watched: true}}
	for _, feed := range c.feeds {
		for _, l := range append([]*link{feed}, feed.upstream.links...) {
			if l.source != nil {
				oldest.commitTime = oldest.orOlder(l.nextOriginCommit(after, expiry))
			}
		}
	}
	return oldest.orNewer() // a client of the cluster may write first
}

// needsGaleraEnd reports whether n should be asked for a causal read, because some node of its cluster cannot be read.
func (ev evaluation) needsGaleraEnd(n *node) bool {
	if n.Galera == nil || !ev.isServing(n) {
		return false
	}
	return ev.now.Sub(ev.clusterOf(n).sampledUpTo) > Expiry(ev.opts.Interval)/2
}

// isSplit reports whether more nodes are in a primary component than any one component has.
func (ev evaluation) isSplit(c *cluster) bool {
	var serving []string
	for _, n := range c.nodes {
		if n.Galera != nil && ev.isServing(n) && !slices.Contains(serving, n.Galera.NodeID) {
			serving = append(serving, n.Galera.NodeID)
		}
	}
	return uint64(len(serving)) > ev.sizeOf(c)
}

// measureGalera measures a node that is up against its cluster.
func (ev evaluation) measureGalera(n *node) memberLag {
	g, m, c := n.Galera, n.membership, ev.clusterOf(n)
	switch {
	case !g.Primary:
		reason := "it is outside the primary component, so it gets no transactions"
		return memberLag{cause: CauseNonPrimary, reason: reason, lag: ev.floorOfAbsent(n)}
	case !g.IsServing():
		return memberLag{cause: CauseDesynced, reason: "it is joining its cluster, and accepts no queries yet", lag: ev.floorOfAbsent(n)}
	}
	s := c.commits.lookup(m.committed)
	measured := memberLag{hop: ev.age(m.link, s, s.logged), lag: ev.age(m.link, s, s.originCommit)}
	if s.missing || measured.lag.Known {
		measured.behind = reading.Some(uint64(max(c.commits.head, m.committed) - m.committed))
	}
	switch {
	case ev.fresh(m.pausedAt):
		measured.cause, measured.reason = CauseFlowControl, "it cannot keep up, so it pauses the writes on every node"
	case g.State != reading.GaleraSynced:
		measured.cause = CauseDesynced
	}
	switch {
	case measured.lag.Known || measured.reason != "":
	case !s.missing:
		measured.reason = fmt.Sprintf("it may lack what an unseen node has committed; list all %d nodes of its cluster, and make them reachable", g.Size)
	default:
		measured.reason = unseenCommits
	}
	return measured
}

// floorOfAbsent is the least lag of a node that is not serving. It is judged by the last position that it had in the cluster.
func (ev evaluation) floorOfAbsent(n *node) estimate {
	m := n.membership
	if m.committed == 0 {
		return estimate{}
	}
	s := ev.clusterOf(n).commits.lookup(max(m.committed, seqno(n.Galera.LastCommitted)))
	return estimate{floor: ev.age(m.link, s, s.logged).floor}
}

// nextGaleraCommit dates the transaction that a node commits next, by when the first node did so.
// A node commits in the cluster's order, so that holds for its own clients' writes too.
func (t *Tracker) nextGaleraCommit(n *node, after time.Time) *nextCommit {
	c := t.clusterOf(n)
	s := c.commits.lookup(n.membership.committed)
	if s.missing {
		return &nextCommit{commitTime: s.originCommit}
	}
	next := commitTime{earliest: s.asOf, watched: after.Sub(s.asOf) <= Expiry(t.opts.Interval)}
	if c.upcoming != nil {
		next = next.orOlder(c.upcoming.commitTime)
	}
	return &nextCommit{commitTime: next}
}

func (n *node) isGaleraNode() bool {
	return n.membership != nil && n.membership.kind == GaleraCluster && !n.membership.hasLeft
}
