package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// sources returns the links through which n gets transactions, or should.
func (n *node) sources() []*link {
	isLeftOver := func(l *link) bool { return l.endedByPromotion }
	if !slices.ContainsFunc(n.links, isLeftOver) {
		return n.links
	}
	return slices.DeleteFunc(slices.Clone(n.links), isLeftOver)
}

// feeds returns the links whose transactions n passes on to its followers.
func (n *node) feeds() []*link {
	if !n.LogsUpdates {
		return nil
	}
	return n.sources()
}

// isBelow reports whether another server is upstream of any channel of n.
func (n *node) isBelow(above *node) bool {
	return slices.ContainsFunc(n.sources(), func(l *link) bool { return slices.Contains(l.upstream.nodes, above) })
}

// ancestry is all that lies between a link and the servers where its transactions start.
type ancestry struct {
	nodes   []*node         // its source first
	links   []*link         // into those nodes
	origins []*node         // the nodes that are writable, or that have no listed source
	cyclic  bool            // the link's own server feeds one of the nodes
	isRing  bool            // it does so through a channel that still exists
	delay   reading.Seconds // the longest that an origin's transactions are held back on purpose, on the way of fewest hops
}

// ancestry visits each server once: the ways through a mesh are too many to follow.
func (l *link) ancestry() ancestry {
	if l.source == nil {
		return ancestry{delay: l.Delay}
	}
	a := ancestry{nodes: []*node{l.source}, delay: l.Delay}
	delayFrom := map[*node]reading.Seconds{l.source: l.Delay}
	for i := 0; i < len(a.nodes); i++ {
		n, isTopmost := a.nodes[i], true
		for _, feed := range n.feeds() {
			if feed.source == l.node {
				a.cyclic, a.isRing = true, a.isRing || !feed.removed
				continue
			}
			a.links = append(a.links, feed)
			isTopmost = isTopmost && feed.source == nil
			if _, seen := delayFrom[feed.source]; seen {
				continue
			}
			delay := delayFrom[n] + feed.Delay
			a.delay = max(a.delay, delay)
			if feed.source != nil {
				a.nodes = append(a.nodes, feed.source)
				delayFrom[feed.source] = delay
			}
		}
		if isTopmost || !n.ReadOnly {
			a.origins = append(a.origins, n)
		}
	}
	return a
}

func (l *link) isBelowRing() bool {
	return slices.ContainsFunc(l.upstream.links, func(feed *link) bool { return feed.upstream.cyclic })
}

// loggedBelow is what the servers have logged that are nearer to the link than one of them is.
func (a ancestry) loggedBelow(above *node) (logged position.Set) {
	for _, n := range a.nodes[:slices.Index(a.nodes, above)] {
		logged = logged.Union(n.gtids.head.Set)
	}
	return logged
}

// unlisted reports whether l leads to a source that truelag cannot see.
func unlisted(l *link) bool { return l.source == nil }

// reachesUnlisted reports whether some of l's transactions come from a server that truelag cannot see.
func (l *link) reachesUnlisted() bool {
	return unlisted(l) || slices.ContainsFunc(l.upstream.links, unlisted)
}

// upstreamWithSameID returns a server upstream that has the server_id of l's own server, or nil. A replica takes that server's
// transactions for its own and discards them, while its position moves on.
func (l *link) upstreamWithSameID() *node {
	for _, n := range l.upstream.nodes {
		if n.ServerID == l.node.ServerID {
			return n
		}
	}
	return nil
}

// nonLoggingServer returns a server upstream that has a source, and passes on nothing: it neither logs what it applies nor takes
// writes of its own. All below it would look caught up for ever.
func (a ancestry) nonLoggingServer() *node {
	for _, n := range a.nodes {
		if !n.LogsUpdates && len(n.sources()) > 0 && (n.ReadOnly || !n.hasOwnWrites()) {
			return n
		}
	}
	return nil
}
