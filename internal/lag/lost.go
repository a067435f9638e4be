package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// When a server is no longer upstream of a member, what it had logged and the member lacks stops being lag. So that it
// does not vanish, it is reported as lost, unless a server that is upstream now has it.

// LossLife is how long lost transactions are reported.
const LossLife = 24 * time.Hour

// losses is a member's memory of the servers that were upstream of it.
type losses struct {
	upstream []upstreamServer // as of the last evaluation
	records  []loss
	// acknowledged is what an operator has dismissed for this member, though a server upstream still reports it.
	acknowledged position.Set
	// compared are the roots that this one has been compared with for a failover that truelag did not see.
	compared []*node
}

// upstreamServer is a server that feeds a member, and the link by which it does.
type upstreamServer struct {
	*node
	through *link
	had     position.Set // what the member had at the last evaluation. Its next position may be one of another binlog.
}

// loss is what one former source left behind.
type loss struct {
	from       *node
	since      time.Time
	gtids      position.Set // what the member lacks of it
	considered position.Set // all that it is known to have logged
	had        position.Set // MariaDB only: what the member had of it
	// uncounted says that it left something behind, and that there are no GTIDs to tell how much.
	uncounted bool
	through   *link // the member's link to it
}

func (ev evaluation) checkLosses(n *node) {
	n.losses.records = slices.DeleteFunc(n.losses.records, func(r loss) bool {
		resumed := r.uncounted && !r.through.endedByPromotion
		return resumed || ev.feedsClusterOf(r.from, n) || ev.now.Sub(r.since) > LossLife
	})
	ev.noteWritesSeenElsewhere(n)
	if ev.topologyChanged {
		ev.noteFormerSources(n)
	}
	n.noteWhatItHas()
	if n.isRoot() && len(n.followers) > 0 && ev.topologyChanged {
		ev.noteUnseenFailover(n)
	}
	for i := range n.losses.records {
		ev.updateLoss(n, &n.losses.records[i])
	}
}

// noteWhatItHas is needed on MariaDB only, where a position means nothing without its source.
func (n *node) noteWhatItHas() {
	for i := range n.losses.upstream {
		above := &n.losses.upstream[i]
		if l := above.through; l.Applied.GTIDs.IsMariaDB() {
			if have, ok := l.appliedGTIDs(); ok {
				above.had = have
			}
		}
	}
}

// updateLoss takes out what n has got after all, and puts in what has come to light since.
func (ev evaluation) updateLoss(n *node, r *loss) {
	// A dead origin may come back with more, and one that is alive may write on.
	// That is no loss to a server that has itself been left behind.
	isCurrent := ev.up(n) && !n.hasBeenReplaced()
	if !r.uncounted && isCurrent && (r.from.isRoot() || !ev.up(r.from)) {
		written := r.from.ownWrites.set.Union(r.from.writesSeenElsewhere)
		r.gtids, r.considered = r.gtids.Union(written.Minus(r.considered)), r.considered.Union(written)
	}
	if !r.gtids.IsEmpty() {
		r.gtids = r.gtids.Minus(n.contents())
	}
}

// hasBeenReplaced reports whether a server has been promoted in place of n, or of one upstream of it.
func (n *node) hasBeenReplaced() bool {
	return n.role.successor != nil || slices.ContainsFunc(n.losses.upstream, func(above upstreamServer) bool { return above.role.successor != nil })
}

// noteWritesSeenElsewhere keeps the last writes of a dead server, which only its replicas can show.
func (ev evaluation) noteWritesSeenElsewhere(n *node) {
	if ev.up(n) {
		n.writesSeenElsewhere = position.Set{}
	}
	for _, above := range n.losses.upstream {
		if !ev.up(above.node) && !n.holdsAbandonedWritesOf(above.node) {
			above.writesSeenElsewhere = above.writesSeenElsewhere.Union(n.history.held.set.WrittenBy(above.writer))
		}
	}
}

// noteFormerSources makes a record for each server that has stopped being upstream of n.
func (ev evaluation) noteFormerSources(n *node) {
	var now []upstreamServer
	isUpstream := map[*node]bool{}
	for _, l := range n.sources() {
		for _, above := range l.upstream.nodes {
			if !isUpstream[above] {
				isUpstream[above] = true
				now = append(now, upstreamServer{node: above, through: l})
			}
		}
	}
	for _, former := range n.losses.upstream {
		if isUpstream[former.node] || !former.through.comparesGTIDs(former.node) {
			continue
		}
		left := former.gtids.head.Set.Minus(former.had)
		had, ok := former.through.accounted(former.through.applied, former.node)
		if ok && !former.through.applied.mayBeFromAny(now) {
			left = left.Minus(had.Minus(former.through.countedUnsent()))
		}
		n.losses.records = slices.DeleteFunc(n.losses.records, func(r loss) bool { return r.from == former.node && r.gtids.IsEmpty() })
		n.losses.records = append(n.losses.records, loss{from: former.node, since: ev.now, gtids: left, considered: former.gtids.head.Set, had: former.had, through: former.through})
	}
	n.losses.upstream = now
}

// mayBeFromAny reports whether one of these servers can have brought a MariaDB position.
// Then the position says nothing of what comes before it in another server's binlog.
func (p gtidProgress) mayBeFromAny(servers []upstreamServer) bool {
	return slices.ContainsFunc(p.domains, func(end domainEnd) bool {
		return slices.ContainsFunc(servers, func(above upstreamServer) bool { return end.gtid.Server == above.ServerID })
	})
}

// noteForgottenGTIDs is for a MySQL server that has been reset, restored or replaced. It will no longer send what it had.
func (t *Tracker) noteForgottenGTIDs(from *node, had position.Set, now time.Time) {
	if had.IsEmpty() || had.IsMariaDB() {
		return // a MariaDB replica's position does not tell what it has of the earlier writers
	}
	for _, n := range t.nodes {
		for _, above := range n.losses.upstream {
			lacks := had.Minus(n.contents())
			if above.node == from && above.through.comparesGTIDs(from) && !lacks.IsEmpty() {
				n.losses.records = append(n.losses.records, loss{from: from, since: now, gtids: lacks, considered: had, through: above.through})
			}
		}
	}
}

// noteUnseenFailover finds, after a start of truelag, the old origin of a server that was promoted before it.
func (ev evaluation) noteUnseenFailover(n *node) {
	if n.role.standalone || n.role.successor != nil || !n.Logged.Known {
		return
	}
	for _, other := range ev.nodes {
		if other.tree == n.tree || !other.isRoot() || !other.Logged.Known || slices.Contains(n.losses.compared, other) {
			continue
		}
		n.losses.compared = append(n.losses.compared, other)
		if other.isMariaDB() == n.isMariaDB() && n.mayHaveFollowed(other) {
			n.losses.records = append(n.losses.records, loss{from: other, since: ev.now})
		}
	}
}

// noteUncountedLoss is for a promotion where only offsets say that the new origin lacks something.
func (ev evaluation) noteUncountedLoss(ended *link) {
	// If the new origin has come no further than its source was seen to, it has nothing that arrived there later.
	isWithinSight := ended.source != nil && ended.source.files.head.Contains(offset(ended.Applied.File))
	lacks := func(l *link) bool {
		s, readAt := l.shortfallFrom(l.Applied.File), l.readAt
		if isWithinSight && !ev.up(l.node) {
			readAt = ended.readAt
		}
		leftRelayLog := l.Applier.State == reading.ThreadStopped && !l.drained()
		return leftRelayLog || (s.missing && readAt.After(s.logged.latest))
	}
	isUncounted := func(l *link) bool { return l.source != nil && !ended.comparesGTIDs(l.source) && lacks(l) }
	lostEarlier := slices.ContainsFunc(ended.upstream.nodes, (*node).hasUncountedLoss)
	if lostEarlier || isUncounted(ended) || slices.ContainsFunc(ended.upstream.links, isUncounted) {
		records := &ended.node.losses.records
		*records = append(*records, loss{from: ended.source, since: ev.now, uncounted: true, through: ended})
	}
}

func (n *node) hasUncountedLoss() bool {
	return slices.ContainsFunc(n.losses.records, func(r loss) bool { return r.uncounted })
}

// lost counts what n lacks of its former sources, or of theirs. Without GTIDs it is 1 for any loss.
func (ev evaluation) lost(n *node) reading.Maybe[uint64] {
	gtids, uncounted := n.lostGTIDs()
	count := countMissing(gtids, n.contents())
	if uncounted {
		count = max(count, 1)
	}
	hasGTIDs := n.Logged.Known || slices.ContainsFunc(n.links, func(l *link) bool { return l.HasGTIDs })
	// What comes from a server that truelag cannot see may still arrive.
	mayStillArrive := slices.ContainsFunc(n.sources(), func(l *link) bool { return !l.placeholder && l.reachesUnlisted() })
	if mayStillArrive || (!hasGTIDs && !uncounted) {
		return reading.Maybe[uint64]{}
	}
	return reading.Some(count)
}

func (n *node) lostGTIDs() (lost position.Set, uncounted bool) {
	add := func(records []loss) {
		for _, r := range records {
			lost, uncounted = lost.Union(r.gtids), uncounted || r.uncounted
		}
	}
	add(n.losses.records)
	for _, above := range n.losses.upstream {
		add(above.losses.records)
	}
	if lost.IsEmpty() {
		return lost, uncounted
	}
	lost = lost.Minus(n.contents()).Minus(n.losses.acknowledged)
	for _, above := range n.losses.upstream {
		lost = lost.Minus(above.gtids.head.Set)
		lost = lost.Minus(above.provedByConnection(n.losses.got()))
		lost = lost.Minus(lost.WrittenBy(above.writer)) // its own reading may be the older one
	}
	return lost, uncounted
}

// got is what the member has of its former sources.
func (ls losses) got() (got position.Set) {
	for _, r := range ls.records {
		got = got.Union(r.had)
	}
	return got
}

// provedByConnection returns what a MariaDB server has only applied, and its replica must have too.
// The server refuses a replica that lacks any of it, but not before it has a transaction of that domain to send.
// It refuses none that asks for a domain from its start, so the replica must have got some of it before.
func (above upstreamServer) provedByConnection(got position.Set) position.Set {
	l := above.through
	if !above.isMariaDB() || !l.AutoPosition || l.Receiver.State != reading.ThreadRunning {
		return position.Set{}
	}
	return above.contents().Only(func(s position.Stream) bool {
		received := l.Received.GTIDs.Last(position.Domain(s.Domain))
		wasSent := received.Server == above.ServerID || above.gtids.head.Has(received.ByWriter())
		return wasSent && !inDomain(got, s).IsEmpty()
	})
}

// acknowledgeLosses dismisses what n has lost, for n and for all below it.
func (ev evaluation) acknowledgeLosses(n *node) bool {
	if ev.lost(n).Value == 0 {
		return false
	}
	for _, other := range ev.nodes {
		if other == n || other.isBelow(n) {
			lost, _ := other.lostGTIDs()
			other.losses.acknowledged = other.losses.acknowledged.Union(lost)
		}
	}
	n.losses.records = slices.DeleteFunc(n.losses.records, func(r loss) bool { return r.uncounted })
	return true
}
