package lag

import (
	"slices"
	"time"
)

// estimate is a lag with its bounds. The floor holds even when the value is unknown.
type estimate struct {
	Maybe[Seconds]
	uncertainty, floor Seconds
	method             Method
}

func worst(a, b estimate) estimate {
	floor := max(a.floor, b.floor)
	if !a.Known || !b.Known {
		return estimate{floor: floor}
	}
	if b.Value > a.Value {
		a, b = b, a
	}
	a.floor, a.uncertainty = floor, max(a.uncertainty, b.Value+b.uncertainty-a.Value)
	return a
}

// or falls back on another estimate, unless what is certain already proves that one wrong.
func (e estimate) or(other estimate) estimate {
	switch {
	case e.Known:
		return e
	case !other.Known:
		return estimate{floor: max(e.floor, other.floor)}
	case other.Value+other.uncertainty < e.floor:
		return e
	}
	other.floor = max(e.floor, other.floor)
	other.Value = max(other.Value, other.floor)
	return other
}

// age turns the date of what l lacks into a lag.
func (m moment) age(l *link, s shortfall, d date) estimate {
	if !s.missing {
		if !m.fresh(s.asOf) {
			return estimate{} // anything may have been committed since
		}
		return estimate{Maybe: Some[Seconds](0), uncertainty: InSeconds(m.now.Sub(s.asOf)), method: Position}
	}
	read, checkpoint, growth := l.node.Bracket, l.checkpoint(), l.growth()
	floor := InSeconds(max(0, read.Asked.Add(-checkpoint).Sub(d.latest)))
	if checkpoint > 0 && read.Answered.Sub(l.appliedAt) < checkpoint+2*m.opts.Interval {
		// It is only between checkpoints. Its offset was current when it last moved.
		read, checkpoint, growth = Bracket{l.appliedAt.Add(-m.opts.Interval), l.appliedAt}, 0, l.drift()
	}
	if !d.usable(m.now) {
		return estimate{floor: floor}
	}
	value, stale := InSeconds(max(0, read.middle().Sub(d.middle()))), InSeconds(m.now.Sub(read.middle()))
	if floor > 0 {
		value += stale * growth
	}
	return estimate{Some(max(value, floor)), InSeconds((d.width()+read.width())/2+checkpoint) + stale, floor, Position}
}

// growth is how fast l's lag has presumably risen since its last reading.
func (l *link) growth() Seconds {
	if !l.moving() {
		return 1
	}
	return l.drift()
}

func (l *link) drift() Seconds { return min(max(l.trend.rate(time.Second).Value, 0), 1) }

// checkpoint is how stale the position that l is judged by may be.
func (l *link) checkpoint() time.Duration {
	if l.AutoPosition || (l.source != nil && l.byGTID(l.source)) {
		return 0
	}
	return l.Checkpoint
}

// hop measures l against its direct source, and again by when the oldest missing transaction was born.
func (m moment) hop(l *link) (hop, sinceBirth estimate) {
	if l.detached || l.diverged || !m.up(l.node) {
		return estimate{}, estimate{}
	}
	if l.source == nil {
		s := l.unapplied()
		hop = estimate{floor: m.age(l, s, s.logged).floor}
		return hop, hop
	}
	s := l.shortfall()
	hop, sinceBirth = m.age(l, s, s.logged), m.age(l, s, s.born)
	if s.missing && !hop.Known && m.fresh(l.workAt) && !l.work.Committed.IsZero() {
		at := l.source.clock.toLocal(l.work.Committed)
		hop = hop.or(m.age(l, s, date{at, at.Add(l.node.Answered.Sub(l.workAt).Abs()), true}))
		if len(m.feeds(l.source)) == 0 {
			sinceBirth = sinceBirth.or(hop)
		}
	}
	return hop, sinceBirth
}

// byPosition measures l against its origins.
func (m moment) byPosition(l *link) estimate {
	a, hop, sinceBirth := l.upstream, l.hop, l.sinceBirth
	if a.cyclic {
		sinceBirth = hop // what comes back from the other side was born here
	}
	// Offsets mean something for one hop only, so without GTIDs the lag is the worst along the way.
	alongPath := sinceBirth
	for _, feed := range a.links {
		alongPath = worst(alongPath, feed.sinceBirth)
	}
	if len(a.links) == 0 || slices.ContainsFunc(a.origins, func(n *node) bool { return !l.byGTID(n) }) {
		return alongPath
	}

	direct := estimate{Maybe: Some[Seconds](0), method: Position}
	if hop.Known {
		direct = hop
	}
	for _, origin := range a.origins {
		s := origin.gtids.lookup(l.covered(l.Applied.GTIDs, origin))
		direct = worst(direct, m.age(l, s, s.logged))
	}
	if slices.ContainsFunc(a.links, unlisted) {
		direct = worst(direct, estimate{}) // an origin is out of sight
	}
	if direct.Known {
		return direct
	}
	return direct.or(alongPath)
}

func unlisted(l *link) bool { return l.source == nil }

// byMySQL takes the server's own figure, which dates the transaction in hand whenever it is not 0.
func byMySQL(r *Ruling) estimate {
	figure, ok := r.ByMySQL.Get()
	if !ok || figure == 0 {
		return estimate{}
	}
	// Two whole-second clocks go into it. It is no floor: a long statement on the source inflates it.
	return estimate{Maybe: Some(max(0, figure-r.skew())), uncertainty: 2, method: MySQL}
}

// split divides hop lag into the part that has not arrived and the part that has.
func (m moment) split(l *link, hop estimate) (receive, apply Maybe[Seconds]) {
	if l.source == nil {
		s := l.unapplied()
		if apply = m.age(l, s, s.logged).Maybe; hop.Known && apply.Known {
			apply.Value = min(apply.Value, hop.Value)
			receive = Some(hop.Value - apply.Value)
		}
		return receive, apply
	}
	if !hop.Known {
		return receive, apply
	}
	s := l.unreceived()
	switch e := m.age(l, s, s.logged); {
	case l.drained() || (s.missing && s.logged == l.shortfall().logged):
		receive = hop.Maybe
	case e.Known || (!s.missing && !s.asOf.IsZero()): // all that a dead source is known to have logged has arrived
		receive = Some(min(e.Value, hop.Value))
	default:
		return receive, apply
	}
	return receive, Some(hop.Value - receive.Value)
}
