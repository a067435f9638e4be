package lag

import "slices"

// checkClusters finds the clusters that agree with themselves, and yet are not where the writes go.
func (ev evaluation) checkClusters() {
	for _, c := range ev.clusters {
		c.fault = removal{}
		if ev.isSplit(c) {
			c.fault = removal{CauseDiverged, "its cluster has more than one primary component; stop the nodes of all but one, and let them join it"}
		} else if rival := ev.rivalOf(c); rival != nil {
			c.fault = removal{CauseDetached, "its cluster is not connected with " + rival.Name + ", which takes writes; " +
				"make it rejoin, or list the two in separate topologies"}
		}
	}
}

// rivalOf returns a writable server that has no less of a claim to be the origin than c has, or nil.
func (ev evaluation) rivalOf(c *cluster) *node {
	if len(c.feeds) > 0 || c.isPipelineTarget() {
		return nil
	}
	isFollowed := slices.ContainsFunc(c.nodes, func(n *node) bool { return len(n.followers) > 0 })
	isWritable := slices.ContainsFunc(c.nodes, func(n *node) bool { return ev.isServing(n) && !n.ReadOnly })
	for _, other := range ev.nodes {
		if other.tree == c.nodes[0].tree || other.Kind != Server || other.ReadOnly || !ev.up(other) || other.role.standalone {
			continue
		}
		isSuccessor := slices.ContainsFunc(c.nodes, func(n *node) bool { return n.role.successor == other })
		switch {
		case isSuccessor:
			return other
		case other.membership == nil && other.isOrigin() && len(other.followers) > 0 && !isFollowed:
			return other
		case other.membership != nil && ev.isServing(other) && (!isWritable || ev.outranks(ev.clusterOf(other), c)):
			return other
		}
	}
	return nil
}

func (c *cluster) isPipelineTarget() bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return n.Kind == PipelineTarget })
}

// outranks is for two writable clusters that are not connected. A node that starts a cluster of its own is the usual case.
func (ev evaluation) outranks(a, b *cluster) bool {
	isReplaced := slices.ContainsFunc(a.nodes, func(n *node) bool { return b.has(n.role.successor) })
	return !isReplaced && ev.sizeOf(a) >= ev.sizeOf(b)
}

// sizeOf is the largest size that a serving member reports. For Aurora it is the number of those members.
func (ev evaluation) sizeOf(c *cluster) (size uint64) {
	for _, n := range c.nodes {
		switch {
		case !ev.isServing(n):
		case n.Galera != nil:
			size = max(size, n.Galera.Size)
		default:
			size++
		}
	}
	return size
}
