package lag

import (
	"slices"

	"github.com/truelag/truelag/internal/reading"
)

// measurement is what a ReplicaStatus rests on, beyond its own figures.
type measurement struct {
	ancestry
	lag, hop     estimate
	isRemembered bool // nothing dates the lag now, so it is carried on from an earlier evaluation
	// presumed is the lag, less the most uncertainty that may be counted in the replica's favour.
	presumed reading.Seconds

	isHeldByCluster bool   // a cluster upstream is behind, or may be
	clusterReason   string // why the lag of that cluster is unknown
}

func unknown(cause Cause, reason string) ReplicaStatus {
	r := ReplicaStatus{Cause: cause, Reason: reason}
	for i, a := range AllAnomalies {
		r.Anomalies[i].Anomaly = a
	}
	return r
}

// status works out all that is reported of a link. It changes nothing.
func (ev evaluation) status(l *link) (ReplicaStatus, measurement) {
	r, f := ev.statusFromReadings(l)
	r.Delayed = l.upstream.delay > 0 || f.delay > 0
	ev.addRecorded(l, &r)
	return r, f
}

func (ev evaluation) statusFromReadings(l *link) (r ReplicaStatus, f measurement) {
	diverged := l.divergedFrom()
	twin := l.upstreamWithSameID()
	switch {
	case !ev.up(l.node):
		r = unknown(CauseUnknown, "it does not answer")
	case l.removed:
		r = unknown(l.removal.cause, l.removal.reason)
		r.Lost = ev.lost(l.node)
	case diverged != nil:
		r = unknown(CauseDiverged, "it has transactions from a history that "+diverged.Name+" no longer has")
		ev.describe(l, &r)
	case twin != nil && l.Receiver.State == reading.ThreadRunning:
		r = unknown(CauseUnknown, "it has the server_id of "+twin.Name+", so it discards that server's transactions; give it an id of its own, and rebuild it")
		ev.describe(l, &r)
	default:
		r = unknown(CauseUnknown, "")
		ev.describe(l, &r)
		f = ev.measure(l, &r)
		ev.distances(l, &r)
		ev.diagnose(l, f, &r)
	}
	return r, f
}

// addRecorded fills in the figures that come from earlier evaluations: the peak and the anomalies.
func (ev evaluation) addRecorded(l *link, r *ReplicaStatus) {
	if r.Lag.Known { // or an unknown lag would have a peak of 0
		r.Peak = l.history.peak(ev.second(ev.now))
		raise(&r.Peak, r.Lag)
	}
	for i := range r.Anomalies {
		r.Anomalies[i].Raised = ev.now.Sub(l.detector.lastSeen[i]) < flagHold
	}
}

// remember adds a link's status to its trend, its anomalies, its history and its episodes.
func (ev evaluation) remember(l *link, f measurement, r *ReplicaStatus) {
	l.connection.noteClockDiff(r)
	if r.Floor.Known {
		l.trend.record(sample{at: ev.now, lag: r.Lag, hop: max(f.hop.Value, f.hop.floor), backlog: l.hop.floor})
		ev.rememberDate(l, f)
	}
	ev.detect(l, f, r)
	l.history.record(ev.second(ev.now), r, l.detector.present)
	ev.keepEpisodes(l, f, r)
	ev.addRecorded(l, r)
}

// describe fills in what the channel says of itself.
func (ev evaluation) describe(l *link, r *ReplicaStatus) {
	r.ByMySQL = l.SecondsBehind
	r.Delay = reading.Some(l.Delay)
	r.ReceiverErrno = reading.Some(l.Receiver.Errno)
	r.ApplierErrno = reading.Some(l.Applier.Errno)
	r.ClockDiff, r.ClockDiffAtConnect = ev.clockDiffs(l)
}

// measure fills in the lags. It tries the methods in turn: position, heartbeat, and Seconds_Behind.
func (ev evaluation) measure(l *link, r *ReplicaStatus) measurement {
	byPosition := ev.byPosition(l)
	heartbeatAge, byHeartbeat := ev.byHeartbeat(l, r.ByMySQL)
	f := measurement{ancestry: l.upstream, lag: byPosition.or(byHeartbeat), hop: l.hop}
	if l.InGroup && f.cyclic {
		f.hop = byPosition // every member's writes come straight to it
	}
	hasMissing := l.source == nil || !l.drained() || f.hop.floor > 0
	if hasMissing && ev.appliesOldestMissing(l) {
		f.lag = f.lag.or(ev.byMySQL(l, r))
	}
	isOneHop := len(f.links) == 0 && (l.source != nil || l.node.heartbeats.isFromSource(l.Source.ServerID))
	if isOneHop {
		f.hop = f.hop.or(f.lag)
	}
	ev.useRememberedDate(l, &f)
	ev.addClusterLag(l, &f, &byPosition)
	if f.lag.Known && f.lag.method == Position {
		f.presumed = f.lag.Value - max(benefitOfDoubt, reading.InSeconds(Expiry(ev.opts.Interval)))
	}

	r.setLag(f)
	r.ByPosition = byPosition.Maybe
	r.ByHeartbeat = heartbeatAge
	r.Receive, r.Apply = ev.split(l, f.hop)
	return f
}

// setLag fills in the lag, its bounds and the hop lag.
func (r *ReplicaStatus) setLag(f measurement) {
	r.Lag = f.lag.Maybe
	r.Method = f.lag.method
	r.Floor = reading.Some(f.lag.floor)
	r.Ceiling = f.lag.most()
	r.Hop = f.hop.Maybe
	if r.Lag.Known {
		r.Uncertainty = reading.Some(f.lag.uncertainty)
		r.Excess = reading.Some(max(0, r.Lag.Value-f.delay))
	}
}

// appliesOldestMissing reports whether the transaction that l applies may be taken for the oldest that it lacks.
// It may not if older ones can be held up further upstream, for a reason that truelag knows.
func (ev evaluation) appliesOldestMissing(l *link) bool {
	return l.upstream.nonLoggingServer() == nil && !slices.ContainsFunc(l.upstream.links, func(feed *link) bool {
		// A writable intermediate can log its own transactions before older ones that it still lacks.
		mayReorder := feed.source != nil && !feed.node.ReadOnly && !feed.hop.Known
		return feed.isBroken() || mayReorder || (feed.source != nil && !ev.up(feed.source))
	})
}

// isBroken reports whether l lacks transactions that its positions cannot show.
func (l *link) isBroken() bool {
	return l.removed || l.divergedFrom() != nil || l.upstreamWithSameID() != nil
}
