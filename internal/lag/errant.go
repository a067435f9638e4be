package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
)

// errant is what a replica has and no server upstream of any of its channels has.
type errant struct {
	count Maybe[uint64]

	// The suspects are all that it had at one reading. They are counted once its sources have been read well after it.
	applied position.Set
	writes  []position.GTID // MariaDB's
	since   time.Time
}

func (m moment) checkErrant(n *node) {
	incomparable := func(l *link) bool { return l.source == nil || !m.up(l.source) || !l.comparesGTIDs(l.source) }
	attached := slices.IndexFunc(n.links, func(l *link) bool { return !l.detached })
	e := &n.errant
	if attached < 0 || !m.up(n) || slices.ContainsFunc(n.links, incomparable) {
		*e = errant{}
		return
	}
	if slices.ContainsFunc(n.links, func(l *link) bool { return l.source.Asked.Sub(e.since) < benefitOfDoubt }) {
		return
	}
	if !e.since.IsZero() {
		e.count = Some(n.countErrant())
	}
	e.applied, e.writes, e.since = n.links[attached].Applied.GTIDs, n.LastWrites, n.Answered
}

func (n *node) countErrant() uint64 {
	extra := n.errant.applied
	own := slices.DeleteFunc(slices.Clone(n.errant.writes), func(g position.GTID) bool { return !n.wrote(g) })
	seen := map[*node]bool{}
	for _, l := range n.links {
		if l.upstream.cyclic {
			extra, own = extra.Only(func(s position.Stream) bool { return !n.wrote(position.GTID{Stream: s}) }), nil
		}
		for _, upstream := range l.upstream.nodes {
			if !seen[upstream] {
				seen[upstream], extra, own = true, upstream.lacking(extra), slices.DeleteFunc(own, upstream.hasWrite)
			}
		}
	}
	if n.links[0].source.UUID == "" {
		return uint64(len(own)) // MariaDB keeps only the last in each domain
	}
	return extra.Count()
}

// lacking is the part of a set that has not even reached n. In a group, a member's writes do not bear its UUID, and
// only their arrival elsewhere tells them from errant ones.
func (n *node) lacking(s position.Set) position.Set {
	s = s.Minus(n.Replayed)
	for _, l := range n.links {
		s = s.Minus(l.Received.GTIDs)
	}
	return s
}

func (n *node) hasWrite(g position.GTID) bool {
	covers := func(w position.GTID) bool { return w.Stream == g.Stream && w.Server == g.Server && w.Seq >= g.Seq }
	return slices.ContainsFunc(n.LastWrites, covers) || covers(n.Replayed.Last(g.Stream))
}
