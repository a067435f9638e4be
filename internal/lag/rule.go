package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/position"
)

// findings are what a Ruling rests on, beyond its own figures.
type findings struct {
	ancestry
	lag, hop estimate
}

func unknown(cause Cause, reason string) Ruling {
	r := Ruling{Cause: cause, Reason: reason}
	for i, a := range AllAnomalies {
		r.Anomalies[i].Anomaly = a
	}
	return r
}

func (m moment) rule(l *link) Ruling {
	var r Ruling
	var f findings
	diverged := l.divergedFrom()
	switch {
	case !m.up(l.node):
		r = unknown(CauseUnknown, "it does not answer")
	case l.removed:
		r = unknown(l.removal.cause, l.removal.reason)
		r.Lost = m.lost(l.node)
	case diverged != nil:
		r = unknown(CauseDiverged, "it has transactions from a history that "+diverged.Name+" no longer has")
		m.describe(l, &r)
	case l.twin() != nil && l.Receiver.State == ThreadRunning:
		r = unknown(CauseUnknown, "it has the server_id of "+l.twin().Name+", so it discards that server's transactions; give it an id of its own, and rebuild it")
		m.describe(l, &r)
	default:
		r = unknown(CauseUnknown, "")
		m.describe(l, &r)
		f = m.measure(l, &r)
		m.distances(l, f, &r)
		m.diagnose(l, f, &r)
	}
	r.Delayed = l.upstream.delay > 0
	evidence := m.detect(l, f, &r)
	l.history.record(m.now, &r, evidence)
	if r.Lag.Known { // or an unknown lag would have a peak of 0
		r.Peak = l.history.peak(m.now)
	}
	m.keepEpisodes(l, f, &r)
	return r
}

// describe fills in what the channel says of itself.
func (m moment) describe(l *link, r *Ruling) {
	r.ByMySQL, r.Delay = l.SecondsBehind, Some(l.Delay)
	r.ReceiverErrno, r.ApplierErrno = Some(l.Receiver.Errno), Some(l.Applier.Errno)
	r.ClockDiff, r.ClockDiffAtConnect = m.clockDiffs(l)
}

// measure fills in the lags.
func (m moment) measure(l *link, r *Ruling) findings {
	f, hop, byPosition := findings{ancestry: l.upstream}, l.hop, m.byPosition(l)
	if l.InGroup && f.cyclic {
		hop = byPosition
	}
	age, heartbeat := m.byHeartbeat(l, r.ByMySQL)
	f.lag, f.hop = byPosition.or(heartbeat), hop
	hasMissing := l.source == nil || !l.drained() || hop.floor > 0
	if hasMissing && m.isOldestInHand(l) {
		f.lag = f.lag.or(m.byMySQL(l, r))
	}
	if len(f.links) == 0 && (l.source != nil || l.node.beats.comeFrom(l.Source.ServerID)) {
		f.hop = hop.or(f.lag)
	}
	m.keepDated(l, &f)

	r.Lag, r.Method, r.Floor = f.lag.Maybe, f.lag.method, Some(f.lag.floor)
	r.ByPosition, r.ByHeartbeat, r.Hop = byPosition.Maybe, age, f.hop.Maybe
	r.Receive, r.Apply = m.split(l, f.hop)
	if r.Lag.Known {
		r.Uncertainty, r.Excess = Some(f.lag.uncertainty), Some(max(0, r.Lag.Value-f.delay))
	}
	l.trend.record(sample{at: m.now, lag: r.Lag, hop: max(f.hop.Value, f.hop.floor), backlog: hop.floor})
	return f
}

// isOldestInHand reports whether the transaction that l applies may be taken for the oldest that it lacks.
// It may not if older ones can be held up further upstream, for a reason that truelag knows.
func (m moment) isOldestInHand(l *link) bool {
	return l.upstream.deadEnd() == nil && !slices.ContainsFunc(l.upstream.links, func(feed *link) bool {
		return feed.isBroken() || (feed.source != nil && !m.up(feed.source))
	})
}

// isBroken reports whether l lacks transactions that its positions cannot show.
func (l *link) isBroken() bool { return l.removed || l.divergedFrom() != nil || l.twin() != nil }

// distances fills in the figures that are not lags.
func (m moment) distances(l *link, f findings, r *Ruling) {
	r.Lost, r.Unsent = m.lost(l.node), l.countUnsent()
	source := l.source
	if source == nil {
		return
	}
	r.Errant = l.node.errant.count
	// Against a source that is down, only a distance above 0 is still known.
	if count, ok := l.countBehind(); ok && (count > 0 || r.Lag.Known) {
		r.Behind = Some(count)
	}
	switch last, at := source.files.head.file().Index(), l.Applied.File.Index(); {
	case f.hop.Known && f.hop.Value == 0:
		r.FileGap = Some[uint64](0)
	case last > 0 && at > 0 && (f.hop.Known || last > at):
		r.FileGap = Some(max(last, at) - at)
	}
	r.Headroom = m.headroom(l, r)
}

// countBehind counts what l lacks of all the servers upstream. It is false without GTIDs.
func (l *link) countBehind() (uint64, bool) {
	have, ok := l.appliedGTIDs()
	if !ok {
		return 0, false
	}
	logged := l.source.gtids.head.Set
	if accounted, ok := l.accountedUpstream(); ok {
		have = accounted
		for _, n := range l.upstream.nodes {
			logged = logged.Union(n.gtids.head.Set)
		}
	}
	return countMissing(logged.Minus(have), have), true
}

// needsPurged reports whether l has yet to receive something that its source has purged.
func (l *link) needsPurged(purged position.Set) bool {
	have, ok := l.receivedGTIDs()
	return ok && !have.Contains(purged)
}

// headroom errs low: a file expires by the time of its last write, which is no earlier than any transaction in it.
func (m moment) headroom(l *link, r *Ruling) Maybe[Seconds] {
	kept, ok := l.source.retention.Get()
	switch {
	case !ok || !m.up(l.source):
		return Maybe[Seconds]{}
	case l.Receiver.Errno == errCannotSend || l.Receiver.Errno == errCannotSend8,
		l.needsPurged(kept.Purged):
		return Some[Seconds](0)
	case kept.ExpiryUnknown:
		return Maybe[Seconds]{}
	case kept.Expiry == Never:
		return Some(Never)
	case r.Receive.Known:
		return Some(max(0, kept.Expiry-r.Receive.Value))
	}
	return Maybe[Seconds]{}
}

// The source cannot send the binlog that the replica asks for, before and from MySQL 8.
const errCannotSend, errCannotSend8 = 1236, 13114
