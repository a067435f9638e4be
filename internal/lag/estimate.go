package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// estimate is a lag with its bounds. The floor holds even when the value is unknown.
type estimate struct {
	reading.Maybe[reading.Seconds]
	uncertainty, floor reading.Seconds
	method             Method
	// unseen is for an unknown lag behind a server that does not answer. What it has committed since is no older than this.
	unseen reading.Maybe[reading.Seconds]
}

// unseenSlack is how much older than a known lag the commits of a silent server may be, for that lag to stand.
const unseenSlack reading.Seconds = 1

// worst is the lag of a replica that is behind in two ways.
func worst(a, b estimate) estimate {
	if !a.Known || (b.Known && b.Value > a.Value) {
		a, b = b, a
	}
	a.floor = max(a.floor, b.floor)
	switch {
	case b.Known:
		a.uncertainty = max(a.uncertainty, b.Value+b.uncertainty-a.Value)
	case !b.unseen.Known || (!a.Known && !a.unseen.Known):
		return estimate{floor: a.floor}
	case a.Known && a.floor > 0 && b.unseen.Value <= a.Value+unseenSlack:
		a.uncertainty = max(a.uncertainty, b.unseen.Value-a.Value)
	default:
		return estimate{floor: a.floor, unseen: reading.Some(max(b.unseen.Value, a.unseen.Value, a.Value+a.uncertainty))}
	}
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
			return estimate{unseen: reading.Maybe[reading.Seconds]{Value: reading.InSeconds(m.now.Sub(s.asOf)), Known: !s.asOf.IsZero()}}
		}
		return estimate{Maybe: reading.Some[reading.Seconds](0), uncertainty: reading.InSeconds(m.now.Sub(s.asOf)), method: Position}
	}
	read, checkpoint, growth := l.node.Bracket, l.checkpoint(), l.growth()
	floor := reading.InSeconds(max(0, read.Asked.Add(-checkpoint).Sub(d.latest)))
	if checkpoint > 0 && read.Answered.Sub(l.appliedAt) < checkpoint+2*m.opts.Interval {
		// It is only between checkpoints. Its offset was current when it last moved.
		read, checkpoint, growth = reading.Bracket{Asked: l.appliedAt.Add(-m.opts.Interval), Answered: l.appliedAt}, 0, l.drift()
	}
	if !d.usable(m.now) {
		return estimate{floor: floor}
	}
	value, stale := reading.InSeconds(max(0, read.Middle().Sub(d.middle()))), reading.InSeconds(m.now.Sub(read.Middle()))
	if floor > 0 {
		value += stale * growth
	}
	return estimate{Maybe: reading.Some(max(value, floor)), uncertainty: reading.InSeconds((d.width()+read.Width())/2+checkpoint) + stale, floor: floor, method: Position}
}

// growth is how fast l's lag has presumably risen since its last reading.
func (l *link) growth() reading.Seconds {
	if !l.moving() {
		return 1
	}
	return l.drift()
}

func (l *link) drift() reading.Seconds { return min(max(l.trend.rate(time.Second).Value, 0), 1) }

// checkpoint is how stale the position that l is judged by may be.
func (l *link) checkpoint() time.Duration {
	if l.AutoPosition || l.byGTID() {
		return 0
	}
	return l.Checkpoint
}

// hop measures l against its direct source, and again by when the oldest missing transaction was born.
func (m moment) hop(l *link) (hop, sinceBirth estimate) {
	if l.isBroken() || !m.up(l.node) {
		return estimate{}, estimate{}
	}
	if l.source == nil {
		s := l.unapplied()
		hop = estimate{floor: m.age(l, s, s.logged).floor}
		return hop, hop
	}
	s := l.shortfall()
	hop, sinceBirth = m.age(l, s, s.logged), m.age(l, s, l.birthOf(s))
	if next := l.source.fileBorn; !s.missing && sinceBirth.Known && next != nil && !l.byGTID() {
		// What the source has logged since its binlog was read may be old.
		sinceBirth.uncertainty = max(sinceBirth.uncertainty, reading.InSeconds(m.now.Sub(next.earliest)))
		if next.earliest.IsZero() {
			sinceBirth = estimate{}
		}
	}
	committed := l.work.Committed
	if committed.IsZero() && l.drained() {
		committed = l.work.Arriving
	}
	if s.missing && !hop.Known && m.fresh(l.workAt) && !committed.IsZero() {
		at, slack := l.source.clock.toLocal(committed), l.source.clock.error
		hop = hop.or(m.age(l, s, date{at.Add(-slack), at.Add(slack + l.node.Answered.Sub(l.workAt).Abs()), true}))
		if len(l.source.feeds()) == 0 {
			sinceBirth = sinceBirth.or(hop)
		}
	}
	return hop, sinceBirth
}

// byPosition measures l against its origins.
func (m moment) byPosition(l *link) estimate {
	alongPath := m.alongPath(l)
	if l.upstream.deadEnd() != nil {
		return estimate{floor: alongPath.floor}
	}
	if len(l.upstream.links) == 0 {
		return alongPath
	}
	direct, ok := m.direct(l)
	switch {
	case !ok:
		return alongPath
	case l.upstream.cyclic:
		return direct // along a ring, each hop dates a transaction anew
	}
	return direct.or(alongPath)
}

// alongPath is the worst lag of any link on the way. It needs no GTIDs, but every server on the way must answer.
func (m moment) alongPath(l *link) estimate {
	lag := l.sinceBirth
	for _, feed := range l.upstream.links {
		lag = worst(lag, feed.sinceBirth)
	}
	return lag
}

// accountedUpstream returns the GTIDs of any server upstream that l has applied, or is not going to get.
// It is false unless GTIDs mean the same on all of those servers.
func (l *link) accountedUpstream() (position.Set, bool) {
	have, ok := l.appliedGTIDs()
	if !ok || (l.dropsDomains() && len(l.upstream.links) > 0) {
		return position.Set{}, false
	}
	for _, feed := range l.upstream.links {
		if feed.source == nil || feed.source == l.source {
			continue
		}
		theirs, ok := feed.appliedGTIDs()
		if !ok || !feed.passesGTIDsOn() {
			return position.Set{}, false
		}
		if stopped := l.stoppedAt(feed, theirs); !stopped.IsEmpty() {
			have = have.Union(stopped.Minus(l.upstream.loggedBelow(feed.source)).Minus(l.received.set))
		}
	}
	return have, true
}

// stoppedAt returns the GTIDs that will never get past a link upstream of l, whose server accounts for theirs.
func (l *link) stoppedAt(feed *link, theirs position.Set) position.Set {
	stopped := feed.unsent
	if theirs.IsMariaDB() && !feed.node.gtids.head.Set.Contains(theirs) {
		stopped = stopped.Union(l.neverLogged(feed, theirs))
	}
	if stopped.IsEmpty() || slices.Index(l.upstream.nodes, feed.source) < slices.Index(l.upstream.nodes, feed.node) {
		return position.Set{} // in a ring, that link leads away from l
	}
	for _, other := range feed.node.sources() {
		if other != feed && other.source != nil {
			stopped = stopped.Minus(other.source.gtids.head.Set.Minus(other.unsent))
		}
	}
	return stopped
}

// neverLogged returns the part of what a MariaDB server upstream has that was never to reach l: what it has passed over,
// and the writers from before the backup that it was made from. What a reset has taken from its binlog, l still lacks.
func (l *link) neverLogged(feed *link, theirs position.Set) position.Set {
	return theirs.Only(func(s position.Stream) bool {
		logsWriter := !feed.node.gtids.head.Last(s).IsZero()
		isPastWriter := l.applied.set.Last(s).IsZero() && !l.Applied.GTIDs.Last(position.Domain(s.Domain)).IsZero()
		return logsWriter || isPastWriter
	})
}

// direct looks l's GTIDs up on each server upstream. It is false where accountedUpstream is.
func (m moment) direct(l *link) (estimate, bool) {
	have, ok := l.accountedUpstream()
	if !ok {
		return estimate{}, false
	}
	a, lag := l.upstream, estimate{Maybe: reading.Some[reading.Seconds](0), method: Position}
	// What an origin has logged is dated there, and not where it arrived later.
	var onOrigins position.Set
	if len(a.origins) < len(a.nodes) {
		for _, origin := range a.origins {
			onOrigins = onOrigins.Union(origin.gtids.head.Set)
		}
	}
	for _, n := range a.nodes {
		accounted := have
		if !slices.Contains(a.origins, n) {
			accounted = have.Union(onOrigins.Minus(n.ownWrites.set))
		}
		s := n.gtids.lookup(gtidPlace{Set: accounted})
		committed := s.logged
		if len(n.feeds()) == 0 {
			committed = s.born // it may have been a replica then
		}
		lag = worst(lag, m.age(l, s, committed))
	}
	if l.reachesUnlisted() {
		lag = worst(lag, estimate{})
	}
	return lag, true
}

// passesGTIDsOn reports whether each GTID that l's source logs is to reach the binlog of l's server.
// MySQL logs an empty transaction in place of a filtered one, and MariaDB logs nothing.
func (l *link) passesGTIDsOn() bool {
	dropsSome := l.node.isMariaDB() && (l.Filtered || l.dropsDomains())
	return !dropsSome && l.divergedFrom() == nil && l.twin() == nil
}

// byMySQL takes the server's own figure, which dates the transaction in hand whenever it is not 0.
func (m moment) byMySQL(l *link, r *ReplicaStatus) estimate {
	figure, ok := r.ByMySQL.Get()
	if !ok || figure == 0 {
		return estimate{}
	}
	// Two whole-second clocks go into it. It is no floor: a long statement on the source inflates it.
	return estimate{Maybe: reading.Some(max(0, figure-r.skew())), uncertainty: 2 + reading.InSeconds(m.now.Sub(l.node.Asked)), method: MySQL}
}

// split divides hop lag into the part that has not arrived and the part that has.
func (m moment) split(l *link, hop estimate) (receive, apply reading.Maybe[reading.Seconds]) {
	if l.source == nil {
		s := l.unapplied()
		if apply = m.age(l, s, s.logged).Maybe; hop.Known && apply.Known {
			apply.Value = min(apply.Value, hop.Value)
			receive = reading.Some(hop.Value - apply.Value)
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
		receive = reading.Some(min(e.Value, hop.Value))
	default:
		return receive, apply
	}
	return receive, reading.Some(hop.Value - receive.Value)
}
