package lag

import "github.com/truelag/truelag/internal/reading"

// This file decides what becomes of an episode that lasted when a gap in the watch began. watch.go finds the gaps.

// interruptEpisodes is for the start of a gap.
func (t *Tracker) interruptEpisodes() {
	for _, n := range t.nodes {
		t.interruptEpisodesOf(n)
	}
	for _, o := range t.episodes.outages {
		o.interrupted = true
	}
}

// interruptEpisodesOf marks the episodes of a member's channels for which the latest Record still found evidence.
func (t *Tracker) interruptEpisodesOf(n *node) {
	interrupt := func(e *openEpisode) {
		if e.Episode != nil && !e.last.Before(t.recordedAt) {
			e.interrupted = true
		}
	}
	for _, l := range n.reportedLinks() {
		l.episodes.isWatched = false
		interrupt(&l.episodes.trouble)
		for i := range l.episodes.anomalies {
			interrupt(&l.episodes.anomalies[i])
		}
	}
}

// settleInterruptedTrouble lets an episode of lag go on after a gap if it is plainly the same one, and ends it otherwise.
func (ev evaluation) settleInterruptedTrouble(l *link, f measurement, r *ReplicaStatus) {
	e := &l.episodes.trouble
	if !ev.isSameTrouble(l, f, r) {
		e.end()
		return
	}
	// The cause that is seen now may have begun at the very end of the gap.
	top := max(e.top, r.Lag.Value, r.Floor.Value)
	e.credit(e.lastCause, top-e.top, reading.InSeconds(ev.now.Sub(e.last)))
	e.top = top
}

func (ev evaluation) isSameTrouble(l *link, f measurement, r *ReplicaStatus) bool {
	e := &l.episodes.trouble
	// A replica that is 10 s behind has been behind for the last 10 s.
	wasBehindThroughout := f.behind() && ev.now.Sub(e.last)-f.excess().Duration() < episodeGap
	hasApplied := l.appliedAt.After(e.last)
	if !l.hasFault(r) {
		return wasBehindThroughout || (r.State != CaughtUp && !hasApplied)
	}
	// The text of an error can change with each retry. That of a stop names the thread.
	isSameFault := r.Cause == e.lastCause && (r.Cause != CauseThreadStopped || r.Reason == e.lastReason)
	wasMended := r.Cause.isThreadFault() && hasApplied && l.receivedAt.After(e.last)
	return isSameFault && (wasBehindThroughout || !wasMended)
}

// isSameAnomaly is for an anomaly that is there both before and after a gap. Nobody sets a clock right and then wrong again.
func (ev evaluation) isSameAnomaly(l *link, anomaly Anomaly) bool {
	last, trouble := l.episodes.anomalies[anomaly].last, l.episodes.trouble
	troubleGoesOn := trouble.Episode != nil && !trouble.Start.After(last)
	return ev.now.Sub(last) < flagHold || troubleGoesOn || anomaly == ClockSkew
}
