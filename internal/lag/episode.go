package lag

import (
	"cmp"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const (
	// episodeLag is the excess lag that starts an episode.
	episodeLag reading.Seconds = 2
	// episodeGap is how long all must be well for an episode to end.
	episodeGap = 2 * time.Second
)

// openEpisodes is a channel's episodes that still last.
type openEpisodes struct {
	cause      Cause // the channel's latest
	causeSince time.Time
	isWatched  bool // its warm-up is over, so the start of an episode would be seen
	trouble    openEpisode
	anomalies  [len(AllAnomalies)]openEpisode
}

// openEpisode is an episode that still lasts, with what decides its cause.
type openEpisode struct {
	*Episode                                   // nil when there is none
	last           time.Time                   // the latest evidence
	top            reading.Seconds             // the highest lag, or floor
	rise           [causeCount]reading.Seconds // how much of that came under each cause
	riseAtProgress [causeCount]reading.Seconds // the same, when the replica last applied anything

	lastCause  Cause // the latest that was known
	lastReason string
	// interrupted says that a gap in the watch began while it lasted, and that it has not been seen since.
	interrupted bool
}

// keepEpisodes starts, extends and ends a link's episodes: one for lag or a fault, and one for each anomaly.
func (ev evaluation) keepEpisodes(l *link, f measurement, r *ReplicaStatus) {
	// RecordPeak can come before the Record that finds a pause.
	if ev.wasPaused() || ev.isWarmingUp(l.node, l.Name, r) {
		return
	}
	s := &l.episodes
	if r.Cause != s.cause || s.causeSince.IsZero() {
		s.cause = r.Cause
		s.causeSince = ev.now
	}
	ev.keepTrouble(l, f, r)
	for _, anomaly := range AllAnomalies {
		ev.keepAnomaly(l, r, anomaly)
	}
	s.isWatched = s.isWatched || ev.up(l.node)
}

func (ev evaluation) keepTrouble(l *link, f measurement, r *ReplicaStatus) {
	e := &l.episodes.trouble
	if !e.interrupted && e.last.Before(ev.watch.since) {
		e.end() // All was well again before the gap began.
	}
	if e.interrupted {
		if !ev.up(l.node) {
			return // Only its next answer can tell.
		}
		ev.settleInterruptedTrouble(l, f, r)
	}
	switch {
	case l.hasFault(r) || f.excess() >= episodeLag || (e.Episode != nil && r.State != CaughtUp):
		ev.extendEpisode(e, l, r, reading.Maybe[Anomaly]{})
	case ev.now.Sub(e.last) >= episodeGap:
		e.end()
	}
}

func (ev evaluation) keepAnomaly(l *link, r *ReplicaStatus, anomaly Anomaly) {
	e := &l.episodes.anomalies[anomaly]
	if !l.detector.present[anomaly] {
		// An anomaly takes several readings to show again.
		mayShowAgain := e.interrupted && ev.isSoonAfterGap()
		if !r.Anomalies[anomaly].Raised && !mayShowAgain {
			e.end()
		}
		return
	}
	if e.last.Before(ev.watch.since) && !ev.isSameAnomaly(l, anomaly) {
		e.end()
	}
	if e.Episode == nil {
		ev.countersOf(channelName{l.node.Name, l.Name}).anomalies[anomaly]++
	}
	ev.extendEpisode(e, l, r, reading.Some(anomaly))
}

// hasFault reports whether a status is an episode however small the lag is.
func (l *link) hasFault(r *ReplicaStatus) bool {
	return r.Cause == CauseApplyError || r.Cause == CauseThreadStopped || r.Cause == CauseDetached || r.Cause == CauseDiverged ||
		r.Cause == CauseNonPrimary || (r.Cause == CauseConnectionError && l.Receiver.Failed())
}

// extendEpisode adds a status to an episode, which it starts if need be.
func (ev evaluation) extendEpisode(e *openEpisode, l *link, r *ReplicaStatus, anomaly reading.Maybe[Anomaly]) {
	top := max(r.Lag.Value, r.Floor.Value)
	if e.Episode == nil {
		*e = openEpisode{Episode: l.newEpisode(anomaly, ev.now), last: ev.now, top: top}
		e.Cause = r.Cause
		e.Peak = r.Lag
		e.StartUnseen = !l.episodes.isWatched
		e.credit(r.Cause, top, reading.InSeconds(ev.now.Sub(l.episodes.causeSince)))
		ev.episodes.add(e.Episode)
	}
	if l.appliedAt.After(e.last) {
		e.riseAtProgress = e.rise
	}
	e.credit(r.Cause, max(0, top-e.top), reading.InSeconds(ev.now.Sub(e.last)))
	if r.Cause == CauseApplyError {
		e.explainStall()
	}
	e.last, e.interrupted = ev.now, false
	if r.Cause != CauseUnknown {
		e.lastCause, e.lastReason = r.Cause, r.Reason
	}
	e.top = max(e.top, top)
	e.notePeak(r.Lag)
	hasNoCause := e.Cause == CauseUnknown || e.Cause == CauseNone
	explainsMore := r.Cause > CauseNone && e.rise[r.Cause] > e.rise[e.Cause]
	if r.Cause == e.Cause || hasNoCause || explainsMore {
		e.Cause = r.Cause
		e.Reason = r.Reason
		e.Transaction = cmp.Or(r.Transaction, e.Transaction)
		e.Blocker = cmp.Or(r.Blocker, e.Blocker)
	}
}

// notePeak keeps a peak of 0 only if the lag was known throughout.
func (e *openEpisode) notePeak(lag reading.Maybe[reading.Seconds]) {
	switch {
	case lag.Value > 0:
		raise(&e.Peak, lag)
	case !lag.Known && e.Peak.Value == 0:
		e.Peak = lag
	}
}

func (l *link) newEpisode(anomaly reading.Maybe[Anomaly], start time.Time) *Episode {
	e := &Episode{Kind: LagEpisode, Server: l.node.Name, Channel: l.Name, Anomaly: anomaly, Start: start}
	if anomaly.Known {
		e.Kind = AnomalyEpisode
	}
	if l.source != nil {
		e.Source = l.source.Name
	}
	return e
}

// credit adds a rise in lag to its cause. Lag rises no faster than time passes. Any more was there already, and has only
// now been dated. A stopped thread explains that, and otherwise nothing is known to.
func (e *openEpisode) credit(cause Cause, rise, elapsed reading.Seconds) {
	e.rise[cause] += min(rise, elapsed)
	if e.Cause.isThreadFault() {
		e.rise[e.Cause] += max(0, rise-elapsed)
	}
}

func (c Cause) isThreadFault() bool {
	return c == CauseThreadStopped || c == CauseApplyError || c == CauseConnectionError
}

// explainStall is for an applier that reports an error. Since it last applied anything, it was not slow:
// it was waiting for that error, as a pipeline does on a target that hangs.
func (e *openEpisode) explainStall() {
	for _, guess := range []Cause{CauseSlowApply, CauseBigTransaction} {
		e.rise[CauseApplyError] += e.rise[guess] - e.riseAtProgress[guess]
		e.rise[guess] = e.riseAtProgress[guess]
	}
}

func (e *openEpisode) end() {
	if e.Episode != nil {
		e.End, e.EndUnseen = e.last, e.interrupted
		*e = openEpisode{}
	}
}

func (l *link) endEpisodes() {
	l.episodes.trouble.end()
	for i := range l.episodes.anomalies {
		l.episodes.anomalies[i].end()
	}
}
