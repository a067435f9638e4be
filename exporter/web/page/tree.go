package page

import (
	"cmp"
	"slices"

	"github.com/truelag/truelag/internal/lag"
)

const (
	// maxRows limits the size of a page. Members in trouble come before healthy ones.
	maxRows = 250
	// A tree deeper than roomyDepth is drawn with small indents, and maxDepth is the most indents that a row gets.
	roomyDepth = 3
	maxDepth   = 10
)

// tree is one topology as it is drawn.
type tree struct {
	*topology
	ID      string
	Link    address
	Rows    []row
	Omitted int // members that match, and for which there is no room
	IsDeep  bool
}

// row is one line of a tree.
type row struct {
	*member // nil for a heading
	ID      string
	Link    address
	Heading string
	Note    string

	Level int // 1 at the top
	// Guides has one item for each level between the top and the row. It is true where a line passes on to a later row.
	Guides      []bool
	IsLast      bool // among the rows with the same source
	HasChildren bool

	IsContext bool // It does not match the filter, and is shown because a row below it does.
	IsCurrent bool // The page is about it.
	Trend     sparkline
}

// HopText is the lag on the row's link: how far the replica is behind its direct source.
func (r row) HopText() string {
	switch {
	case !r.Replica.Hop.Known:
		return "?"
	case r.Replica.Lag.Known && r.LagText() != r.Replica.Lag.Value.String():
		return "~" + r.Replica.Hop.Value.String() // The lag is shown as a range.
	}
	return r.Replica.Hop.Value.String()
}

// HopTone keeps the colour of trouble for the link that has it, and not for every link below.
func (r row) HopTone() string {
	if r.Replica.Cause == lag.CauseUpstream && r.Replica.Hop.Known {
		return noLag.Tone()
	}
	return r.Condition.Tone()
}

// trees draws the topologies that have any of these members. It returns apart those for which there is no room at all.
func (b *builder) trees(matching []*member) (drawn, others []*tree) {
	isMatching, hasRoom := setOf(matching), setOf(b.membersWithRoom(matching))
	for _, t := range b.fleet.topologies {
		view := &tree{topology: t, ID: elementID("topology", t.Name), Link: b.links.OfTopology(t.Name)}
		view.Omitted = len(membersWhere(t.members, func(m *member) bool { return isMatching[m] }))
		b.addRows(view, prune(t.tops, hasRoom), 1, nil)
		for i, r := range view.Rows {
			if isMatching[r.member] {
				view.Omitted--
			} else {
				view.Rows[i].IsContext = true
			}
		}
		hasNoServers := len(t.members) == 0 && len(b.filter) == 0
		switch {
		case len(view.Rows) > 0 || hasNoServers:
			drawn = append(drawn, view)
		case view.Omitted > 0:
			others = append(others, view)
		}
	}
	return drawn, others
}

func (b *builder) membersWithRoom(matching []*member) []*member {
	if len(matching) <= maxRows || b.address.Rows == allRows {
		return matching
	}
	// An origin ranks with the healthy replicas, so that healthy topologies are drawn whole and in order.
	rank := func(m *member) condition { return min(m.Condition.severity(), caughtUp) }
	worstFirst := slices.SortedStableFunc(slices.Values(matching), func(a, b *member) int { return cmp.Compare(rank(a), rank(b)) })
	return worstFirst[:maxRows]
}

func setOf(members []*member) map[*member]bool {
	set := make(map[*member]bool, len(members))
	for _, m := range members {
		set[m] = true
	}
	return set
}

// prune returns a copy of the trees that has only the wanted members, and the nodes above them.
func prune(nodes []*node, wanted map[*member]bool) (kept []*node) {
	for _, n := range nodes {
		children := prune(n.children, wanted)
		if wanted[n.member] || len(children) > 0 {
			pruned := *n
			pruned.children = children
			kept = append(kept, &pruned)
		}
	}
	return kept
}

func (b *builder) addRows(t *tree, nodes []*node, level int, guides []bool) {
	for i, n := range nodes {
		r := b.newRow(t, n)
		r.Level, r.Guides, r.IsLast, r.HasChildren = level, guides, i == len(nodes)-1, len(n.children) > 0
		if level > maxDepth && r.Replica != nil {
			r.Note = cmp.Or(r.Note, "follows "+r.Replica.Source) // The indent no longer tells.
		}
		t.Rows = append(t.Rows, r)
		t.IsDeep = t.IsDeep || level > roomyDepth

		below := guides
		if level > 1 && level < maxDepth {
			below = append(slices.Clip(guides), !r.IsLast)
		}
		b.addRows(t, n.children, level+1, below)
	}
}

func (b *builder) newRow(t *tree, n *node) row {
	m := n.member
	if m == nil {
		return row{ID: elementID("heading", t.Name, n.heading), Heading: n.heading}
	}
	r := row{member: m, Note: n.note, Link: b.links.OfServer(t.Name, m.Name), IsCurrent: m.Name == b.server}
	r.ID = elementID("top", t.Name, m.Name)
	if m.Replica != nil {
		r.ID = elementID("row", t.Name, m.Name, m.Channel())
		r.Trend = newSparkline(b.steps(m.channelName()), b.shown)
		if b.shown.IsLive && m.Replica.Lag.Value > r.Trend.Peak.Value {
			r.Trend.Peak = m.Replica.Lag // The history is up to one reading older than the status.
		}
	}
	return r
}
