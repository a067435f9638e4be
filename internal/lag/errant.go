package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/reading"
)

// errant is what a replica has and no server upstream of any of its channels has.
type errant struct {
	// count stays as it is while a server upstream is down, because that is when a replica must be chosen.
	count reading.Maybe[uint64]
	// suspects are all that it had at one reading. They are counted once its sources have been read well after it.
	suspects heldGTIDs
}

func (ev evaluation) checkErrant(n *node) {
	e, sources := &n.errant, n.sources()
	isComparable := func(l *link) bool { return !l.removed && l.source != nil && l.comparesGTIDs(l.source) }
	if len(sources) == 0 || slices.ContainsFunc(sources, func(l *link) bool { return !isComparable(l) }) {
		*e = errant{}
		return
	}
	if !ev.up(n) || slices.ContainsFunc(sources, func(l *link) bool { return !ev.canClear(l.source, e.suspects) }) {
		return
	}
	if !e.suspects.at.IsZero() {
		e.count = reading.Some(n.countErrant())
	}
	e.suspects = heldGTIDs{n.Replayed, n.Answered}
	if sources[0].source.isMariaDB() {
		e.suspects.set = n.ownWrites.set
	}
}

func (n *node) countErrant() uint64 {
	extra := n.errant.suspects.set
	for _, l := range n.sources() {
		if l.upstream.cyclic {
			extra = extra.Minus(n.ownWrites.set) // they are on their way round
		}
	}
	// In a group, a member's writes do not bear its UUID. Only their arrival elsewhere tells them from errant ones.
	for _, above := range n.losses.upstream {
		extra = extra.Minus(above.history.sendable.set).Minus(above.contents())
	}
	if extra.IsMariaDB() {
		return uint64(extra.Streams()) // MariaDB keeps only the last in each domain
	}
	return extra.Count()
}
