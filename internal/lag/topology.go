package lag

import (
	"slices"
	"time"
)

// resolveSources works out who follows whom.
func (t *Tracker) resolveSources() {
	t.relink = false
	named := map[Identity][]*node{}
	for _, n := range t.nodes {
		n.followers = nil
		for _, name := range []Identity{{UUID: n.UUID}, {ServerID: n.ServerID}} {
			if name != (Identity{}) {
				named[name] = append(named[name], n)
			}
		}
	}
	for _, n := range t.nodes {
		for _, l := range n.links {
			// A link that has not connected since a restart names no source, but still has the same one.
			if !l.detached && (l.Source != Identity{} || l.repointed) {
				l.follow(l.find(named))
			}
			if !l.detached && l.source != nil {
				l.source.followers = append(l.source.followers, l)
			}
		}
	}
}

// find returns the member that l names, or nil if there is none or its server id is ambiguous.
func (l *link) find(named map[Identity][]*node) *node {
	candidates := named[Identity{UUID: l.Source.UUID}]
	if candidates == nil {
		candidates = named[Identity{ServerID: l.Source.ServerID}]
	}
	var found *node
	for _, n := range candidates {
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
	l.source, l.connection = source, connection{}
	l.restart()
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
		return l.detached || (!m.abandoned(l) && (n.ReadOnly || !l.upstream.cyclic))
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
	Followed bool
}

// Standing says what a member is. It is zero until the member has answered.
func (t *Tracker) Standing(name string, now time.Time) Standing {
	m, n := t.at(now), t.byName[name]
	return Standing{Origin: m.isOrigin(n), Followed: len(n.followers) > 0}
}

// TakesWrites reports whether a member is the origin, or one of the origins, that applications should write to now.
func (t *Tracker) TakesWrites(name string, now time.Time) bool {
	return t.at(now).takesWrites(t.byName[name])
}
