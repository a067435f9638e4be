package lag

import "slices"

// feeds returns the links whose transactions n passes on to its followers.
func (m moment) feeds(n *node) []*link {
	if !n.LogsUpdates {
		return nil
	}
	if !slices.ContainsFunc(n.links, m.abandoned) {
		return n.links
	}
	return slices.DeleteFunc(slices.Clone(n.links), m.abandoned)
}

// abandoned reports whether l is only left over from before its server was made writable in a failover.
func (m moment) abandoned(l *link) bool {
	return !l.node.ReadOnly && (l.Receiver.State != ThreadRunning || l.detached) && (l.source == nil || !m.up(l.source))
}

// ancestry is all that lies between a link and the servers where its transactions start.
type ancestry struct {
	nodes   []*node // its source first
	links   []*link // into those nodes
	origins []*node // the writable nodes, or else the topmost
	cyclic  bool    // the link's own server feeds one of the nodes
	delay   Seconds // the longest that an origin's transactions are held back on purpose, on the way of fewest hops
}

// ancestry visits each server once: the ways through a mesh are too many to follow.
func (m moment) ancestry(l *link) ancestry {
	if l.source == nil {
		return ancestry{delay: l.Delay}
	}
	a := ancestry{nodes: []*node{l.source}, delay: l.Delay}
	delayFrom := map[*node]Seconds{l.source: l.Delay}
	var topmost []*node
	for i := 0; i < len(a.nodes); i++ {
		n, known := a.nodes[i], len(a.nodes)
		for _, feed := range m.feeds(n) {
			if feed.source == l.node {
				a.cyclic = true
				continue
			}
			a.links = append(a.links, feed)
			if _, seen := delayFrom[feed.source]; seen {
				continue
			}
			delay := delayFrom[n] + feed.Delay
			if a.delay = max(a.delay, delay); feed.source != nil {
				a.nodes, delayFrom[feed.source] = append(a.nodes, feed.source), delay
			}
		}
		if !n.ReadOnly {
			a.origins = append(a.origins, n)
		}
		if len(a.nodes) == known {
			topmost = append(topmost, n)
		}
	}
	if len(a.origins) == 0 {
		a.origins = topmost
	}
	return a
}
