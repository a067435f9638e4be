package candidates

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
)

// group is a topology's servers, with what has been worked out about them.
type group struct {
	origins, replicas []*member
	unlisted          []string // These are the addresses of the sources that are not listed.
	byName            map[string]*member
	incomplete        string // This says why discovery may have missed a server.
	unwatched         []status.Unwatched

	hasGTIDs bool          // Every server that has answered has GTIDs, and of one flavour.
	furthest position.File // This is the furthest offset in the origin's binlog that is known, if offsets are needed.

	// holdersByLack saves a search for each of the many replicas that lack the same GTIDs.
	holdersByLack map[string][]*member
}

// member is one server.
type member struct {
	*status.Server
	channels []*status.Replica
	isOrigin bool
	above    []*member // These are the servers upstream of it.
	ruledOut []string

	// On MariaDB these sets are kept by writer, as position.ByWriter makes them.
	applied  position.Set
	received position.Set // This includes applied.
	errant   position.Set

	// holds is what it has received from the origins. It is empty if its position cannot be trusted.
	holds position.Set

	// These are places in the origin's binlog. They are zero unless offsets are needed, and known.
	receivedTo, appliedTo position.File

	isCompared   bool
	lacks        position.Set
	unapplied    uint64
	cannotFollow []string
}

func newGroup(t *status.Topology) *group {
	g := &group{byName: map[string]*member{}, holdersByLack: map[string][]*member{}, incomplete: t.Discovery.Incomplete, unwatched: t.Discovery.Unwatched}
	members := make([]*member, len(t.Servers))
	for i := range t.Servers {
		members[i] = &member{Server: &t.Servers[i]}
		g.byName[members[i].Name] = members[i]
	}
	for i := range t.Replicas {
		r := &t.Replicas[i]
		if m := g.byName[r.Server]; m != nil && r.Kind == status.KindNative {
			m.channels = append(m.channels, r)
			g.markOrigin(r, members)
		}
	}
	hasOrigin := len(g.unlisted) > 0 || slices.ContainsFunc(members, func(m *member) bool { return m.isOrigin })
	for _, m := range members {
		m.isOrigin = m.isOrigin || (!hasOrigin && m.Role == status.RoleOrigin)
		m.above = g.upstreamOf(m)
		m.readGTIDs()
		if m.isOrigin {
			g.origins = append(g.origins, m)
		} else {
			m.ruledOut = m.whyRuledOut()
			g.replicas = append(g.replicas, m)
		}
	}
	g.hasGTIDs = haveComparableGTIDs(members)
	return g
}

// markOrigin notes the origin that a channel follows, if it follows one directly. An origin that nobody follows is ranked
// with the replicas, because it may be one whose channel has just been removed.
func (g *group) markOrigin(r *status.Replica, members []*member) {
	if source := g.byName[r.Source]; source != nil {
		source.isOrigin = source.isOrigin || source.Role == status.RoleOrigin
		return
	}
	if r.SourceAddress == "" {
		return
	}
	// A server that has never answered is known only by its address.
	i := slices.IndexFunc(members, func(m *member) bool { return !m.hasAnswered() && strings.EqualFold(m.Address, r.SourceAddress) })
	switch {
	case i >= 0:
		members[i].isOrigin = true
	case !slices.Contains(g.unlisted, r.SourceAddress):
		g.unlisted = append(g.unlisted, r.SourceAddress)
	}
}

func (g *group) upstreamOf(m *member) (above []*member) {
	for queue := []*member{m}; len(queue) > 0; queue = queue[1:] {
		for _, c := range queue[0].channels {
			source := g.byName[c.Source]
			if source != nil && source != m && !slices.Contains(above, source) {
				above = append(above, source)
				queue = append(queue, source)
			}
		}
	}
	return above
}

func (g *group) all() []*member { return slices.Concat(g.origins, g.replicas) }

// maxHolders limits the servers that are named as having what a replica lacks. In a large topology, most would be.
const maxHolders = 10

// firstThatAnswer returns up to maxHolders servers that answer and meet a condition. The origins come first.
func (g *group) firstThatAnswer(meets func(*member) bool) (found []*member) {
	for _, m := range g.all() {
		if len(found) == maxHolders {
			break
		}
		if m.Up && meets(m) {
			found = append(found, m)
		}
	}
	return found
}

// originsAreUp reports whether the replicas can still get what they lack.
func (g *group) originsAreUp() bool {
	return len(g.origins) > 0 && len(g.unlisted) == 0 && !slices.ContainsFunc(g.origins, func(m *member) bool { return !m.Up })
}

// originsTakeWrites is false once a failover or a switchover has begun.
func (g *group) originsTakeWrites() bool {
	return g.originsAreUp() && slices.ContainsFunc(g.origins, func(m *member) bool { return !m.ReadOnly.Value })
}

func (m *member) hasAnswered() bool { return m.ReadOnly.Known }

func (m *member) isMariaDB() bool { return m.UUID == "" }

// hasSource is false for a server that has no channel now, whatever truelag remembers of one.
func (m *member) hasSource() bool {
	return slices.ContainsFunc(m.channels, func(c *status.Replica) bool { return c.SourceAddress != "" })
}

// onlyChannel is nil unless the server has exactly one source.
func (m *member) onlyChannel() *status.Replica {
	if len(m.channels) != 1 || !m.hasSource() {
		return nil
	}
	return m.channels[0]
}

// hasFilter reports whether the server leaves out some of what it gets. It takes the GTIDs of those transactions all the same.
func (m *member) hasFilter() bool {
	skipsMarked := strings.HasPrefix(m.Settings.Variables["replicate_events_marked_for_skip"], "FILTER")
	return (skipsMarked && m.hasSource()) || slices.ContainsFunc(m.channels, func(c *status.Replica) bool { return c.Filtered })
}

// filterAbove returns a replica upstream that has a filter, or nil.
func (m *member) filterAbove() *member {
	for _, source := range m.above {
		if source.Role != status.RoleOrigin && source.hasFilter() {
			return source
		}
	}
	return nil
}

// positionShowsData is false if the server may lack rows of the transactions that its position includes.
func (m *member) positionShowsData() bool {
	return m.isOrigin || (m.PositionFault == "" && !m.hasFilter() && m.filterAbove() == nil)
}

func (m *member) canBeFollowed() bool { return m.isOrigin || (m.LogsUpdates && m.positionShowsData()) }

// dropsRelayLog reports whether a channel will throw away what it has received and not applied.
// MariaDB does so when it starts a channel that goes by GTID, if both threads were stopped.
func (m *member) dropsRelayLog(c *status.Replica) bool {
	return m.isMariaDB() && c.AutoPosition && c.Receiver == status.ThreadStopped && c.Applier == status.ThreadStopped
}
