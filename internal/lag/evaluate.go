package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// findings are what a Ruling rests on, beyond its own figures.
type findings struct {
	ancestry
	lag, hop estimate
}

func unknown(cause Cause, reason string) ReplicaStatus {
	r := ReplicaStatus{Cause: cause, Reason: reason}
	for i, a := range AllAnomalies {
		r.Anomalies[i].Anomaly = a
	}
	return r
}

func (m moment) rule(l *link) ReplicaStatus {
	var r ReplicaStatus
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
	case l.twin() != nil && l.Receiver.State == reading.ThreadRunning:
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
func (m moment) describe(l *link, r *ReplicaStatus) {
	r.ByMySQL, r.Delay = l.SecondsBehind, reading.Some(l.Delay)
	r.ReceiverErrno, r.ApplierErrno = reading.Some(l.Receiver.Errno), reading.Some(l.Applier.Errno)
	r.ClockDiff, r.ClockDiffAtConnect = m.clockDiffs(l)
}

// measure fills in the lags.
func (m moment) measure(l *link, r *ReplicaStatus) findings {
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

	r.Lag, r.Method, r.Floor = f.lag.Maybe, f.lag.method, reading.Some(f.lag.floor)
	r.ByPosition, r.ByHeartbeat, r.Hop = byPosition.Maybe, age, f.hop.Maybe
	r.Receive, r.Apply = m.split(l, f.hop)
	if r.Lag.Known {
		r.Uncertainty, r.Excess = reading.Some(f.lag.uncertainty), reading.Some(max(0, r.Lag.Value-f.delay))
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
func (m moment) distances(l *link, f findings, r *ReplicaStatus) {
	r.Lost, r.Unsent = m.lost(l.node), l.countUnsent()
	source := l.source
	if source == nil {
		return
	}
	r.Errant = l.node.errant.count
	// Against a source that is down, only a distance above 0 is still known.
	if count, ok := l.countBehind(); ok && (count > 0 || r.Lag.Known) {
		r.Behind = reading.Some(count)
	}
	switch last, at := source.files.head.file().Index(), l.Applied.File.Index(); {
	case f.hop.Known && f.hop.Value == 0:
		r.FileGap = reading.Some[uint64](0)
	case last > 0 && at > 0 && (f.hop.Known || last > at):
		r.FileGap = reading.Some(max(last, at) - at)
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
func (m moment) headroom(l *link, r *ReplicaStatus) reading.Maybe[reading.Seconds] {
	kept, ok := l.source.retention.Get()
	switch {
	case !ok || !m.up(l.source):
		return reading.Maybe[reading.Seconds]{}
	case errno.IsCannotSend(l.Receiver.Errno),
		l.needsPurged(kept.Purged):
		return reading.Some[reading.Seconds](0)
	case kept.ExpiryUnknown:
		return reading.Maybe[reading.Seconds]{}
	case kept.Expiry == reading.Never:
		return reading.Some(reading.Never)
	case r.Receive.Known:
		return reading.Some(max(0, kept.Expiry-r.Receive.Value))
	}
	return reading.Maybe[reading.Seconds]{}
}
