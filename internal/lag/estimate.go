package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// estimate is a lag with its bounds. The floor holds even when the value is unknown.
type estimate struct {
	reading.Maybe[reading.Seconds]
	uncertainty, floor reading.Seconds
	method             Method
	// unseen is for an unknown lag behind a server that does not answer. What it has committed since is no older than this.
	unseen reading.Maybe[reading.Seconds]
	// ceiling is the most that the lag can be. A known lag has one only if a server has recorded the date.
	ceiling reading.Maybe[reading.Seconds]
	// isNearCeiling says that the ceiling is the age of a transaction that the replica lacked a moment ago.
	isNearCeiling bool
	// isFromBinlog says that the source's binlog dated the transaction, and no timeline did.
	isFromBinlog bool
}

// most is the most that the lag can be.
func (e estimate) most() reading.Maybe[reading.Seconds] {
	switch {
	case e.Known && e.ceiling.Known:
		return reading.Some(min(max(e.ceiling.Value, e.Value), e.Value+e.uncertainty))
	case e.Known:
		return reading.Some(e.Value + e.uncertainty)
	}
	return e.ceiling
}

// unseenSlack is how much older than a known lag the commits of a silent server may be, for that lag to stand.
const unseenSlack reading.Seconds = 1

// worst is the lag of a replica that is behind in two ways.
func worst(a, b estimate) estimate {
	lag := worstValue(a, b)
	lag.ceiling = reading.Maybe[reading.Seconds]{}
	hasCeiling := !lag.Known || a.ceiling.Known || b.ceiling.Known
	if hasCeiling && a.most().Known && b.most().Known {
		lag.ceiling = reading.Some(max(a.most().Value, b.most().Value))
		lag.isNearCeiling = !lag.Known && (a.Known || a.isNearCeiling) && (b.Known || b.isNearCeiling)
	}
	return lag
}

func worstValue(a, b estimate) estimate {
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
// A heartbeat also replaces a date from the binlog that is less exact.
func (e estimate) or(other estimate) estimate {
	isSharper := e.isFromBinlog && other.method == Heartbeat && other.uncertainty < e.uncertainty
	switch {
	case e.Known && !isSharper:
		return e
	case !other.Known:
		return e.boundedBy(other)
	case other.Value+other.uncertainty < e.floor:
		return e
	}
	other.floor = max(e.floor, other.floor)
	other.Value = max(other.Value, other.floor)
	return other
}

// boundedBy joins the bounds of two estimates of one unknown lag.
func (e estimate) boundedBy(other estimate) estimate {
	both := estimate{floor: max(e.floor, other.floor)}
	for _, one := range [...]estimate{e, other} {
		isLower := !both.ceiling.Known || one.ceiling.Value < both.ceiling.Value
		if one.ceiling.Known && one.ceiling.Value >= both.floor && isLower {
			both.ceiling = one.ceiling
			both.isNearCeiling = both.isNearCeiling || one.isNearCeiling
		}
	}
	return both
}

// age turns the date of what l lacks into a lag.
func (ev evaluation) age(l *link, s shortfall, d commitTime) estimate {
	likely := d.middle()
	if d == s.logged {
		likely = s.likely(ev.opts.Interval)
	}
	return ev.ageAround(l, s, d, likely)
}

// ageAround is age for a commit that most likely happened at one time within d.
func (ev evaluation) ageAround(l *link, s shortfall, d commitTime, likely time.Time) estimate {
	if !s.missing {
		if !ev.fresh(s.asOf) {
			return estimate{unseen: reading.Maybe[reading.Seconds]{Value: reading.InSeconds(ev.now.Sub(s.asOf)), Known: !s.asOf.IsZero()}}
		}
		return estimate{Maybe: reading.Some[reading.Seconds](0), uncertainty: reading.InSeconds(ev.now.Sub(s.asOf)), method: Position}
	}
	read := l.node.Bracket
	checkpoint := l.checkpoint()
	growth := l.growth()
	floor := reading.InSeconds(max(0, read.Asked.Add(-checkpoint).Sub(d.latest)))
	if !d.usable(ev.now) {
		ceiling := reading.Maybe[reading.Seconds]{Value: reading.InSeconds(ev.now.Sub(d.earliest)), Known: !d.earliest.IsZero()}
		return estimate{floor: floor, ceiling: ceiling}
	}
	if checkpoint > 0 && read.Answered.Sub(l.appliedAt) < checkpoint+2*ev.opts.Interval {
		// The applier is only between two checkpoints. Its offset was current when it last moved.
		read = reading.Bracket{Asked: l.appliedAt.Add(-ev.opts.Interval), Answered: l.appliedAt}
		checkpoint = 0
		growth = l.drift()
	}
	value := reading.InSeconds(max(0, read.Middle().Sub(likely)))
	sinceReading := reading.InSeconds(ev.now.Sub(read.Middle()))
	// A running applier that lacks only the latest commits has most likely got them by now.
	if floor > 0 || l.Applier.State == reading.ThreadStopped {
		value += sinceReading * growth
	}
	commitError := max(likely.Sub(d.earliest), d.latest.Sub(likely))
	uncertainty := reading.InSeconds(commitError+read.Width()/2+checkpoint) + sinceReading
	return estimate{Maybe: reading.Some(max(value, floor)), uncertainty: uncertainty, floor: floor, method: Position}
}

// growth is how fast l's lag has presumably risen since its last reading.
func (l *link) growth() reading.Seconds {
	if !l.moving() {
		return 1
	}
	return l.drift()
}

// drift is the recent rise of l's lag, in seconds a second, from 0 to 1.
func (l *link) drift() reading.Seconds { return min(max(l.trend.rate(time.Second).Value, 0), 1) }

// checkpoint is how stale the position that l is judged by may be.
func (l *link) checkpoint() time.Duration {
	if l.AutoPosition || l.byGTID() {
		return 0
	}
	return l.Checkpoint
}

// hop measures l against its direct source, and again by when the oldest missing transaction was committed on its origin.
func (ev evaluation) hop(l *link) (hop, sinceOrigin estimate) {
	if l.isBroken() || !ev.up(l.node) {
		return estimate{}, estimate{}
	}
	if l.source == nil {
		s := l.unapplied()
		hop = estimate{floor: ev.age(l, s, s.logged).floor}
		return hop, hop
	}
	s := l.shortfall()
	hop, sinceOrigin = ev.age(l, s, s.logged), ev.age(l, s, l.originCommitOf(s))
	next := l.source.nextFileCommit
	if !s.missing && sinceOrigin.Known && next != nil && !l.byGTID() {
		// What the source has logged since its binlog was read may be old.
		earliest := next.earliest
		if earliest.IsZero() {
			earliest = l.source.unwatchedBacklogStart()
		}
		sinceOrigin.uncertainty = max(sinceOrigin.uncertainty, reading.InSeconds(ev.now.Sub(earliest)))
		if earliest.IsZero() {
			sinceOrigin = estimate{}
		}
	}
	if !s.missing || (hop.Known && sinceOrigin.Known) {
		return hop, sinceOrigin
	}
	// Where the timeline does not date the transaction, the source's binlog may, or else performance_schema.
	logged, origin := ev.byExcerpt(l, s, l.appliedPlace())
	hop, sinceOrigin = hop.or(logged), sinceOrigin.or(origin)
	if !hop.Known {
		hop = hop.or(ev.byWork(l, s))
		// A promoted server may have logged the transaction as a replica, later than its origin did.
		if len(l.source.feeds()) == 0 && !l.source.role.promoted && hop.Known {
			sinceOrigin = sinceOrigin.or(hop)
		}
	}
	logged, origin = ev.byKeptCommits(l, s)
	return hop.or(logged), sinceOrigin.or(origin)
}

// byWork dates the transaction that a running applier has in hand, or that is just arriving.
func (ev evaluation) byWork(l *link, s shortfall) estimate {
	committed := l.work.Committed
	if committed.IsZero() && l.drained() {
		committed = l.work.Arriving
	}
	if !ev.fresh(l.workAt) || committed.IsZero() {
		return estimate{}
	}
	at, slack := l.source.clock.toLocal(committed), l.source.clock.error
	return ev.age(l, s, commitTime{at.Add(-slack), at.Add(slack + l.node.Answered.Sub(l.workAt).Abs()), true})
}

// receiveLag is the age of the oldest transaction that has not reached l.
func (ev evaluation) receiveLag(l *link, s shortfall) estimate {
	lag := ev.age(l, s, s.logged)
	if s.missing && !lag.Known {
		logged, _ := ev.byExcerpt(l, s, l.receivedPlace())
		lag = lag.or(logged)
	}
	return lag
}

// byMySQL takes the server's own figure, which dates the transaction in hand whenever it is not 0.
func (ev evaluation) byMySQL(l *link, r *ReplicaStatus) estimate {
	figure, ok := r.ByMySQL.Get()
	if !ok || figure == 0 {
		return estimate{}
	}
	// Two whole-second clocks go into it. It is no floor: a long statement on the source inflates it.
	return estimate{Maybe: reading.Some(max(0, figure-r.skew())), uncertainty: 2 + reading.InSeconds(ev.now.Sub(l.node.Asked)), method: MySQL}
}

// split divides hop lag into the part that has not arrived and the part that has.
func (ev evaluation) split(l *link, hop estimate) (receive, apply reading.Maybe[reading.Seconds]) {
	if l.source == nil {
		s := l.unapplied()
		apply = ev.age(l, s, s.logged).Maybe
		if hop.Known && apply.Known {
			apply.Value = min(apply.Value, hop.Value)
			receive = reading.Some(hop.Value - apply.Value)
		}
		return receive, apply
	}
	if !hop.Known {
		return receive, apply
	}
	s := l.unreceived()
	e := ev.receiveLag(l, s)
	inSameMark := s.missing && s.logged == l.shortfall().logged
	switch {
	case l.drained() || (inSameMark && (s.logged.usable(ev.now) || !e.Known)):
		receive = hop.Maybe
	case e.Known || (!s.missing && !s.asOf.IsZero()): // all that a dead source is known to have logged has arrived
		receive = reading.Some(min(e.Value, hop.Value))
	default:
		return receive, apply
	}
	return receive, reading.Some(hop.Value - receive.Value)
}
