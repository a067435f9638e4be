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
}

// keepEpisodes starts, extends and ends a link's episodes: one for lag or a fault, and one for each anomaly.
func (ev evaluation) keepEpisodes(l *link, f measurement, r *ReplicaStatus) {
	s := &l.episodes
	if r.Cause != s.cause || s.causeSince.IsZero() {
		s.cause = r.Cause
		s.causeSince = ev.now
	}
	broken := r.Cause == CauseApplyError || r.Cause == CauseThreadStopped || r.Cause == CauseDetached || r.Cause == CauseDiverged ||
		r.Cause == CauseNonPrimary || (r.Cause == CauseConnectionError && l.Receiver.Failed())
	switch {
	case broken || f.excess() >= episodeLag || (s.trouble.Episode != nil && r.State != CaughtUp):
		ev.extendEpisode(&s.trouble, l, r, reading.Maybe[Anomaly]{})
	case ev.now.Sub(s.trouble.last) >= episodeGap:
		s.trouble.end()
	}
	for i, anomaly := range AllAnomalies {
		if l.detector.present[i] {
			if s.anomalies[i].Episode == nil {
				ev.countersOf(channelName{l.node.Name, l.Name}).anomalies[i]++
			}
			ev.extendEpisode(&s.anomalies[i], l, r, reading.Some(anomaly))
		} else if !r.Anomalies[i].Raised {
			s.anomalies[i].end()
		}
	}
}

// extendEpisode adds a status to an episode, which it starts if need be.
func (ev evaluation) extendEpisode(e *openEpisode, l *link, r *ReplicaStatus, anomaly reading.Maybe[Anomaly]) {
	top := max(r.Lag.Value, r.Floor.Value)
	if e.Episode == nil {
		*e = openEpisode{Episode: l.newEpisode(anomaly, ev.now), last: ev.now, top: top}
		e.Cause = r.Cause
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
	e.last = ev.now
	e.top = max(e.top, top)
	raise(&e.Peak, r.Lag)
	hasNoCause := e.Cause == CauseUnknown || e.Cause == CauseNone
	explainsMore := r.Cause > CauseNone && e.rise[r.Cause] > e.rise[e.Cause]
	if r.Cause == e.Cause || hasNoCause || explainsMore {
		e.Cause = r.Cause
		e.Reason = r.Reason
		e.Transaction = cmp.Or(r.Transaction, e.Transaction)
		e.Blocker = cmp.Or(r.Blocker, e.Blocker)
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
		e.End = e.last
		e.Episode = nil
	}
}

func (l *link) endEpisodes() {
	l.episodes.trouble.end()
	for i := range l.episodes.anomalies {
		l.episodes.anomalies[i].end()
	}
}
