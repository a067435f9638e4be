package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// The members of a Galera or Aurora cluster replicate without channels. Each gets one more lag series, against its cluster.
//
//   - cluster.go works out which servers form a cluster, and which channels feed it.
//   - cluster_fault.go finds a cluster that is split, or is not where the writes go.
//   - galera.go and aurora.go measure a member against its cluster.
//   - cluster_status.go puts a member's status together.
//   - cluster_below.go adds a member's lag to that of the replicas below it.
//   - cluster_writes.go says which members are origins, and which of them the heartbeat and a pipeline use.

// ClusterKind is a kind of cluster. It is also the name of its members' lag series.
type ClusterKind string

// The kinds of cluster.
const (
	GaleraCluster ClusterKind = "galera"
	AuroraCluster ClusterKind = "aurora"
)

// cluster is the servers that share one history.
type cluster struct {
	id string // Galera's cluster UUID, or the name of Aurora's writer; empty for the members that do not say

	// commits is for Galera only. The time at which its latest reading was asked for has a wider meaning here:
	// no node had committed more by then, whether truelag can read that node or not.
	commits timeline[seqno]
	// sampledUpTo is the latest such time that came from reading every node.
	sampledUpTo time.Time
	upcoming    *nextCommit // dates, on its origin, what a channel brings next

	nodes []*node
	feeds []*link // the channels of its members
	isFed bool    // its transactions start further up
	fault removal // why no member can be trusted; the reason is empty if they can
}

// membership is a server's part in a cluster.
type membership struct {
	kind      ClusterKind
	clusterID string
	// link has the history and the episodes of the lag series. It is not among the server's links, because it is no channel.
	link      *link
	committed seqno     // Galera only: the last position that it had in the primary component
	pausedAt  time.Time // Galera only: the latest reading which showed that it had paused the cluster
	hasLeft   bool      // it has come back as a server without a cluster
	isOrigin  bool      // transactions start on it, as of the latest evaluation at which it was up
}

// reportedLinks returns the links that have a lag series and a history.
func (n *node) reportedLinks() []*link {
	if n.membership == nil {
		return n.links
	}
	return append(slices.Clip(n.links), n.membership.link)
}

func (n *node) leaveCluster() {
	if n.membership != nil {
		n.membership.link.endEpisodes()
		n.membership = nil
	}
}

// clusterOf needs a node that has a membership.
func (t *Tracker) clusterOf(n *node) *cluster {
	for _, c := range t.clusters {
		if c.id == n.membership.clusterID {
			return c
		}
	}
	c := &cluster{id: n.membership.clusterID}
	t.clusters = append(t.clusters, c)
	return c
}

// observeCluster runs after n.Reading is replaced. before is what the previous reading said of Galera.
func (t *Tracker) observeCluster(n *node, before *reading.Galera) {
	switch {
	case n.Galera != nil:
		t.join(n, GaleraCluster, n.Galera.ClusterUUID)
		t.observeGalera(n, before)
	case n.Aurora != nil:
		t.join(n, AuroraCluster, n.Aurora.Writer)
		n.membership.link.appliedAt = n.Answered // Aurora shows no position, so no stall can be seen
	case n.membership != nil:
		t.observeFormerMember(n)
	}
}

// join keeps a member in its former cluster for as long as it names none.
func (t *Tracker) join(n *node, kind ClusterKind, id string) {
	if n.membership == nil || n.membership.kind != kind {
		n.leaveCluster()
		n.membership = &membership{kind: kind, link: &link{node: n}}
		t.relink = true
	}
	m := n.membership
	if id != "" && id != m.clusterID {
		m.clusterID, m.committed = id, 0
		t.relink = true
	}
	m.hasLeft = false
	m.link.readAt = n.Answered
	m.link.Name = string(kind)
	for n.findLink(m.link.Name, 0) != nil {
		m.link.Name += "_" // a channel has that name
	}
	t.at(n.Answered).relinkIfNeeded()
}

// observeFormerMember keeps a server that has dropped out of its cluster as a fault, until it follows a source.
func (t *Tracker) observeFormerMember(n *node) {
	n.membership.hasLeft = true
	hasPeers := slices.ContainsFunc(t.clusterOf(n).nodes, func(peer *node) bool { return peer.membership != nil && !peer.membership.hasLeft })
	if len(n.Channels) > 0 || !hasPeers {
		n.leaveCluster()
		t.relink = true
	}
}

func (ev evaluation) acknowledgeLeftCluster(n *node) bool {
	if n.membership == nil || !n.membership.hasLeft {
		return false
	}
	n.leaveCluster()
	n.role = role{standalone: len(n.sources()) == 0}
	ev.relink = true
	return true
}

// groupClusters lists each cluster's members, and joins them into one tree. It is part of working out who follows whom.
func (t *Tracker) groupClusters() {
	for _, c := range t.clusters {
		c.nodes = nil
	}
	for _, n := range t.nodes {
		if n.membership != nil {
			c := t.clusterOf(n)
			c.nodes = append(c.nodes, n)
			n.treeHead().tree = c.nodes[0].treeHead()
		}
	}
	t.clusters = slices.DeleteFunc(t.clusters, func(c *cluster) bool { return len(c.nodes) == 0 })
}

// findFeeds needs the ancestry of every link.
func (t *Tracker) findFeeds() {
	for _, c := range t.clusters {
		var all []*link
		for _, n := range c.nodes {
			all = append(all, n.sources()...)
		}
		c.feeds = slices.DeleteFunc(slices.Clone(all), func(l *link) bool { return l.isSpareAmong(all) })
	}
	for _, c := range t.clusters {
		isInRing := false
		t.walkUpFrom(c, map[*cluster]bool{}, func(feed *link) {
			isInRing = isInRing || slices.ContainsFunc(feed.upstream.nodes, c.has)
		})
		c.isFed = len(c.feeds) > 0 && !isInRing
	}
}

func (c *cluster) has(n *node) bool { return slices.Contains(c.nodes, n) }

// isSpareAmong reports whether l has ended, and another member's channel receives from the same source in its place.
func (l *link) isSpareAmong(all []*link) bool {
	hasEnded := func(l *link) bool { return l.removed || l.Receiver.State == reading.ThreadStopped }
	return hasEnded(l) && slices.ContainsFunc(all, func(other *link) bool {
		isSameSource := other.Address == l.Address || (l.source != nil && other.source == l.source)
		return isSameSource && !hasEnded(other)
	})
}

// walkUpFrom visits the channels that feed c, and those that feed any cluster upstream of it, once each.
func (t *Tracker) walkUpFrom(c *cluster, seen map[*cluster]bool, visit func(feed *link)) {
	if seen[c] {
		return
	}
	seen[c] = true
	for _, feed := range c.feeds {
		visit(feed)
		for _, above := range feed.upstream.nodes {
			if above.membership != nil {
				t.walkUpFrom(t.clusterOf(above), seen, visit)
			}
		}
	}
}

// withPeers adds to some servers the other members of their clusters.
func (t *Tracker) withPeers(nodes []*node) []*node {
	all := slices.Clip(nodes)
	for _, n := range nodes {
		if n.membership != nil {
			all = append(all, t.clusterOf(n).nodes...)
		}
	}
	return all
}

// isServing reports whether a member is up, and its own reading says that it is a working part of its cluster.
func (ev evaluation) isServing(n *node) bool {
	switch {
	case !ev.up(n):
		return false
	case n.Galera != nil:
		return n.Galera.IsServing()
	}
	return n.Aurora != nil && n.Aurora.Writer != ""
}
