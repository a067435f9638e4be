package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/reading"
)

// checkMembers notes which members are origins. It needs the clusters' faults.
func (ev evaluation) checkMembers() {
	for _, c := range ev.clusters {
		for _, n := range c.nodes {
			if ev.up(n) {
				isReader := n.Aurora != nil && !n.Aurora.IsWriter()
				n.membership.isOrigin = ev.isServing(n) && !isReader && !c.isFed && c.fault.reason == ""
			}
		}
	}
}

// galeraTakesWrites is takesWrites for a Galera node. The nodes of a cluster often share a server_id, and so a heartbeat row.
// Their writes to it would conflict. So the first by name writes, and two exporters choose the same node.
func (ev evaluation) galeraTakesWrites(n *node) bool {
	canWrite := func(n *node) bool {
		isSynced := n.Galera != nil && n.Galera.State == reading.GaleraSynced
		return !n.ReadOnly && ev.isLiveOrigin(n) && isSynced && n.role.successor == nil
	}
	// A server that has yet to answer may be the one whose channel feeds the cluster.
	if !canWrite(n) || (ev.unanswered() != nil && !ev.isPastStart()) {
		return false
	}
	return !slices.ContainsFunc(ev.clusterOf(n).nodes, func(peer *node) bool {
		return peer.Name < n.Name && peer.ServerID == n.ServerID && canWrite(peer)
	})
}

// galeraFeedsPipeline reports whether a pipeline may choose a Galera node. Each node has offsets of its own, and often GTIDs too.
// So a pipeline stays with its node, and is given one only where there is nothing to choose between.
func (ev evaluation) galeraFeedsPipeline(n *node, current string) bool {
	if !ev.isLiveOrigin(n) || !n.LogsUpdates {
		return false
	}
	if n.Name == current {
		return true
	}
	nodes := ev.clusterOf(n).nodes
	isOtherChoice := func(peer *node) bool {
		return peer != n && (peer.Name == current || len(peer.followers) > 0 || len(n.followers) == 0)
	}
	return ev.unanswered() == nil && !slices.ContainsFunc(nodes, isOtherChoice)
}
