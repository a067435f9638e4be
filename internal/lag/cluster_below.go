package lag

import (
	"cmp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/reading"
)

// A replica that has all of its source's binlog still lacks what that source lacks of its cluster.
// And a whole cluster lacks what the channels that feed it have not brought yet.

// upstreamLag is the worst lag of some cluster members, and of the channels that feed them.
type upstreamLag struct {
	lag    estimate
	delay  reading.Seconds // the longest configured delay of those channels
	reason string          // why lag is unknown
}

func noUpstreamLag() upstreamLag {
	return upstreamLag{lag: estimate{Maybe: reading.Some[reading.Seconds](0), method: Position}}
}

func (u *upstreamLag) add(lag estimate, reason string) {
	u.lag = worst(u.lag, lag)
	if !lag.Known {
		u.reason = cmp.Or(u.reason, reason)
	}
}

// addMembers adds the lag of each of these servers that is in a cluster. Their binlogs are what is passed on.
func (ev evaluation) addMembers(u *upstreamLag, sources []*node) {
	for _, n := range sources {
		if n.membership == nil {
			continue
		}
		if n.Galera != nil && !n.LogsUpdates {
			u.add(estimate{}, n.Name+" does not log what the other nodes write; set log_slave_updates there")
			continue
		}
		measured := ev.measureMember(n)
		if !ev.up(n) {
			// The cluster may write on, and the replica then lacks all that the member was not seen to have.
			measured.lag.unseen = reading.Some(reading.InSeconds(ev.now.Sub(n.Asked)))
		}
		what, _, _ := strings.Cut(measured.reason, "; ")
		u.add(measured.lag, "the lag of "+n.Name+" is unknown: "+what)
	}
}

// lagOfFeeds measures the channels that feed c, and all that is upstream of them. It leaves out those that do not count.
func (ev evaluation) lagOfFeeds(c *cluster, counts func(feed *link) bool) upstreamLag {
	u := noUpstreamLag()
	if len(c.feeds) == 0 {
		return u
	}
	ev.walkUpFrom(c, map[*cluster]bool{}, func(feed *link) {
		if !counts(feed) {
			return
		}
		var lag estimate
		if ev.up(feed.node) && !feed.isBroken() {
			_, byHeartbeat := ev.byHeartbeat(feed, feed.SecondsBehind)
			lag = ev.byPosition(feed).or(byHeartbeat)
		}
		u.add(lag, "the lag of the channel on "+feed.node.Name+", which feeds the cluster, is unknown")
		u.delay = max(u.delay, feed.upstream.delay)
		if c.isFed {
			ev.addMembers(&u, feed.upstream.nodes) // in a ring, that would be the cluster's own lag again
		}
	})
	return u
}

// addClusterLag raises l's lag to that of the cluster members upstream of it.
func (ev evaluation) addClusterLag(l *link, f *measurement, byPosition *estimate) {
	if len(ev.clusters) == 0 {
		return
	}
	for i, n := range l.upstream.nodes {
		if n.membership == nil {
			continue
		}
		// A member's own channels are part of l's ancestry, and l is not measured against itself.
		above := ev.lagOfFeeds(ev.clusterOf(n), func(feed *link) bool { return feed.node != n && feed != l })
		ev.addMembers(&above, l.upstream.nodes[i:i+1])
		above.lag.floor = max(above.lag.floor, ev.floorBelowAbsentNode(l, n))
		f.lag, *byPosition = worst(f.lag, above.lag), worst(*byPosition, above.lag)
		f.delay = max(f.delay, above.delay)
		f.isHeldByCluster = f.isHeldByCluster || !above.lag.Known || above.lag.Value > noticeable
		f.clusterReason = cmp.Or(f.clusterReason, above.reason)
	}
}

// floorBelowAbsentNode is the least lag of l while a Galera node upstream of it does not answer. A replica that is cut off from
// that node lacks whatever the other nodes have committed since anything last arrived.
func (ev evaluation) floorBelowAbsentNode(l *link, absent *node) reading.Seconds {
	if ev.up(absent) || !absent.isGaleraNode() {
		return 0
	}
	ways := slices.DeleteFunc(append([]*link{l}, l.upstream.links...), func(way *link) bool { return way.source != absent })
	// With a second channel, the transactions may arrive by another way.
	if len(ways) != 1 || len(ways[0].node.sources()) != 1 || ways[0].Receiver.State == reading.ThreadRunning {
		return 0
	}
	cutOff := ways[0]
	for _, m := range ev.clusterOf(absent).commits.marks {
		if m.logged.earliest.After(cutOff.receivedAt) {
			return reading.InSeconds(max(0, cutOff.node.Asked.Sub(m.logged.latest)))
		}
	}
	return 0
}

// feedsClusterOf reports whether a server's transactions reach n through a channel of n's cluster.
func (t *Tracker) feedsClusterOf(source, n *node) (feeds bool) {
	if n.membership != nil {
		t.walkUpFrom(t.clusterOf(n), map[*cluster]bool{}, func(feed *link) {
			feeds = feeds || slices.Contains(feed.upstream.nodes, source)
		})
	}
	return feeds
}

// lacksOfCluster reports whether a Galera node is behind its peers. They often share its server_id, and so
// a replica may hold GTIDs that seem to be this node's own and that it has yet to log.
func (t *Tracker) lacksOfCluster(n *node) bool {
	return n.isGaleraNode() && t.clusterOf(n).commits.head > n.membership.committed
}
