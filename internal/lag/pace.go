package lag

import (
	"iter"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// Between two readings of a replica its lag is a guess, and that guess is worst when the lag starts to rise or falls at once.
// So a replica that is behind is read more often. This file says when that is worth its cost.

const (
	// maxCloseLag is the highest lag at which some milliseconds still matter.
	maxCloseLag reading.Seconds = 30
	// usualSpan is the time over which a replica's lowest lag is taken to be its usual one.
	usualSpan = 5 * time.Second
)

// Pace says whether a server should be read more often than once an interval.
type Pace struct {
	Server   string
	IsBehind bool
	// Sources are the origins that it is behind. More readings of those date their commits more exactly.
	Sources []string
}

// Paces yields the pace of each server that the latest reading of one server bears on: its own, and that of its replicas.
func (t *Tracker) Paces(name string) iter.Seq[Pace] {
	return func(yield func(Pace) bool) {
		n := t.byName[name]
		if !yield(t.pace(n)) {
			return
		}
		for _, l := range n.followers {
			// A replica whose reading of this round is still to come will be looked at then.
			isOfThisRound := n.Asked.Sub(l.node.Asked) < t.opts.Interval/2
			if isOfThisRound && l.node.Kind != Pipeline && !yield(t.pace(l.node)) {
				return
			}
		}
	}
}

func (t *Tracker) pace(n *node) Pace {
	p := Pace{Server: n.Name}
	// Offsets further down are dated by pairs of this server's readings, one of each kind from the same round.
	if len(n.links) == 0 || slices.ContainsFunc(n.followers, func(l *link) bool { return !l.byGTID() }) {
		return p
	}
	for _, l := range n.links {
		if !t.isSlipping(l) {
			continue
		}
		p.IsBehind = true
		if len(l.source.links) == 0 {
			p.Sources = append(p.Sources, l.source.Name)
		}
	}
	return p
}

// isSlipping reports whether l is behind by more than is usual for it, and may move at any moment.
func (t *Tracker) isSlipping(l *link) bool {
	if l.removed || l.Applier.State != reading.ThreadRunning || l.Delay > 0 || l.checkpoint() > 0 {
		return false
	}
	// This spares a healthy replica the look-up.
	if l.source == nil || (l.AutoPosition && l.source.Logged.Known && l.applied.set.Contains(l.source.gtids.head.Set)) {
		return false
	}
	s := l.shortfall()
	if !s.missing || !s.logged.watched {
		return false
	}
	// A healthy replica often lacks the very last commit. If that is the only one of its interval, nothing says that it is old.
	if s.lean == 0 && !s.logged.latest.Before(l.node.Asked) {
		return false
	}
	lag := reading.InSeconds(l.node.Middle().Sub(s.likely(t.opts.Interval)))
	least := reading.InSeconds(t.opts.Interval / 4)
	switch {
	case lag <= least || lag > maxCloseLag:
		return false
	case lag > noticeable:
		return true
	}
	return lag > least+2*l.trend.lowest(usualSpan)
}

// lowest is the least hop lag of the recent past.
func (t trend) lowest(over time.Duration) reading.Seconds {
	least := t.latest().hop
	for _, s := range t.since(t.latest().at.Add(-over)) {
		least = min(least, s.hop)
	}
	return least
}
