package lag

import (
	"slices"
	"time"
)

// resolveSources works out who follows whom.
func (t *Tracker) resolveSources() {
	t.relink = false
	for _, n := range t.nodes {
		n.followers = nil
	}
	for _, n := range t.nodes {
		for _, l := range n.links {
			// A link that has not connected since a restart names no source, but still has the same one.
			if !l.detached && (l.Source != Identity{} || l.repointed) {
				l.follow(t.find(l))
			}
			if !l.detached && l.source != nil {
				l.source.followers = append(l.source.followers, l)
			}
		}
	}
}

// find returns the member that l names, or nil if there is none or its server id is ambiguous.
func (t *Tracker) find(l *link) *node {
	var found *node
	for _, n := range t.nodes {
		if n != l.node && n.Is(l.Source) {
			if found != nil && found.Identity == n.Identity && n.UUID != "" {
				continue // one server under two addresses
			}
			if found != nil {
				return nil
			}
			found = n
		}
	}
	return found
}

func (l *link) follow(source *node) {
	l.repointed = false
	if source == l.source {
		return
	}
	if l.source != nil {
		l.formerly = l.source
	}
	l.source, l.diffAtLink = source, Maybe[Seconds]{}
	l.restart(source)
}

// feeds returns the links whose transactions n passes on to its followers.
func (m moment) feeds(n *node) []*link {
	if !n.LogsUpdates {
		return nil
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
}

func (m moment) ancestry(l *link) ancestry {
	if l.source == nil {
		return ancestry{}
	}
	a := ancestry{nodes: []*node{l.source}}
	var topmost []*node
	for i := 0; i < len(a.nodes); i++ {
		n, known := a.nodes[i], len(a.nodes)
		for _, feed := range m.feeds(n) {
			if feed.source == l.node {
				a.cyclic = true
				continue
			}
			a.links = append(a.links, feed)
			if feed.source != nil && !slices.Contains(a.nodes, feed.source) {
				a.nodes = append(a.nodes, feed.source)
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

// delay is the longest that transactions are held back on purpose on their way to l.
func (m moment) delay(l *link, passed ...*node) Seconds {
	var upstream Seconds
	if l.source != nil && !slices.Contains(passed, l.source) {
		for _, feed := range m.feeds(l.source) {
			if feed.source != l.node {
				upstream = max(upstream, m.delay(feed, append(passed, l.node)...))
			}
		}
	}
	return l.Delay + upstream
}

// deathDelay is how long a source must be silent before a writable replica that left it counts as its successor.
const deathDelay = 5 * time.Second

// promoted reports whether l was removed because its server took its source's place, and not by mistake.
func (m moment) promoted(l *link) bool {
	if !l.detached || l.node.ReadOnly || l.source == nil {
		return false
	}
	old := l.source
	succeeds := func(n *node) bool {
		return slices.ContainsFunc(n.followers, func(f *link) bool { return f.formerly == old || f.node == old })
	}
	if succeeds(l.node) {
		return true
	}
	retired := m.now.Sub(old.Answered) > deathDelay || (old.ReadOnly && len(old.links) == 0)
	return retired && !slices.ContainsFunc(m.nodes, succeeds)
}

// isOrigin reports whether transactions start on n, and not further up.
func (m moment) isOrigin(n *node) bool {
	return n.ServerID != 0 && !slices.ContainsFunc(n.links, func(l *link) bool {
		return l.detached || (!m.abandoned(l) && (n.ReadOnly || !m.ancestry(l).cyclic))
	})
}

// takesWrites reports whether a write on n would reach the topology, and be errant nowhere.
func (m moment) takesWrites(n *node) bool {
	writable := func(n *node) bool { return m.up(n) && !n.ReadOnly && m.isOrigin(n) }
	if !writable(n) {
		return false
	}
	// Without followers it could be a replica that has lost its channel, unless there is no other candidate.
	return len(n.followers) > 0 || !slices.ContainsFunc(m.nodes, func(o *node) bool {
		return o != n && (writable(o) || o.Answered.IsZero() || len(o.followers) > 0 && m.up(o))
	})
}

// Standing is a member's place in its topology.
type Standing struct {
	Origin   bool // transactions start on it
	Writable bool // it is the origin, or one of the origins, that applications should write to now
	Followed bool
}

// Standing says what a member is. It is zero until the member has answered.
func (t *Tracker) Standing(name string, now time.Time) Standing {
	m, n := t.at(now), t.byName[name]
	return Standing{Origin: m.isOrigin(n), Writable: m.takesWrites(n), Followed: len(n.followers) > 0}
}
