package candidates

import (
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
)

// Offsets are needed without GTIDs, and for a MariaDB channel that goes by offset: its GTIDs show only what it has applied.
// They can be compared only within the binlog of one server, so each replica is placed in that of the origin.

// placeByOffset fills in the replicas' places, if some replica needs them.
func (g *group) placeByOffset() {
	if !slices.ContainsFunc(g.replicas, g.needsOffsets) || !g.hasOneOrigin() {
		return
	}
	// The servers further down are placed by those above them.
	topFirst := slices.SortedFunc(slices.Values(g.replicas), func(a, b *member) int { return len(a.above) - len(b.above) })
	for _, m := range topFirst {
		g.place(m)
		m.isCompared = !m.receivedTo.IsZero()
		if g.needsOffsets(m) {
			g.furthest = later(g.furthest, m.receivedTo)
		}
	}
	if len(g.origins) == 1 {
		g.furthest = later(g.furthest, g.origins[0].BinlogEnd)
	}
}

func (g *group) needsOffsets(m *member) bool {
	hidesGTIDs := func(c *status.Replica) bool { return !c.AutoPosition && hasBacklog(c) }
	return !g.hasGTIDs || (m.isMariaDB() && slices.ContainsFunc(m.channels, hidesGTIDs))
}

// hasOneOrigin goes by server ids too, because replicas may know one source by different addresses.
func (g *group) hasOneOrigin() bool {
	ids := map[uint32]bool{}
	for _, m := range g.replicas {
		for _, c := range m.channels {
			if g.followsOrigin(c) {
				ids[c.SourceID] = true
			}
		}
	}
	return len(g.origins)+len(g.unlisted) == 1 || (len(ids) == 1 && !ids[0] && len(g.origins) <= 1)
}

func (g *group) followsOrigin(c *status.Replica) bool {
	source := g.byName[c.Source]
	return c.SourceAddress != "" && (source == nil || source.isOrigin)
}

func (g *group) place(m *member) {
	c := m.onlyChannel()
	switch {
	case c == nil:
	case g.followsOrigin(c) && m.dropsRelayLog(c):
		m.receivedTo, m.appliedTo = c.Applied.File, c.Applied.File
	case g.followsOrigin(c):
		m.receivedTo, m.appliedTo = c.Received.File, c.Applied.File
	default:
		// A server further down has a known place only if it has all that its source has applied.
		source := g.byName[c.Source]
		hasAll := func(at position.File) bool {
			return source.Up && source.LogsUpdates && !source.BinlogEnd.IsZero() && at.Compare(source.BinlogEnd) >= 0
		}
		if hasAll(c.Received.File) {
			m.receivedTo = source.appliedTo
		}
		if hasAll(c.Applied.File) {
			m.appliedTo = source.appliedTo
		}
	}
}

// gtidsWithinOffset returns the GTIDs that other servers show to lie within what a replica has received.
func (g *group) gtidsWithinOffset(m *member) (within position.Set) {
	if !g.needsOffsets(m) {
		return within
	}
	isWithin := func(at position.File) bool { return !at.IsZero() && at.Compare(m.receivedTo) <= 0 }
	for _, other := range g.all() {
		switch {
		case isWithin(other.receivedTo), other.isOrigin && isWithin(other.BinlogEnd):
			within = within.Union(other.keeps())
		case isWithin(other.appliedTo):
			within = within.Union(other.fromOrigins(other.applied))
		}
	}
	return within
}

// aheadByOffset lists the best servers that answer, and have more of the origin's binlog than a replica has.
func (g *group) aheadByOffset(m *member) []*member {
	return g.firstThatAnswer(func(other *member) bool { return other.isOrigin || other.receivedTo.Compare(m.receivedTo) > 0 })
}

func later(a, b position.File) position.File {
	if b.Compare(a) > 0 {
		return b
	}
	return a
}
