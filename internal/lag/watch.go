package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// truelag does not watch all the time: it is restarted, or its process or its virtual machine is paused.
// No server may be blamed for such a gap, nor for the warm-up after it, in which the readings are not yet complete.
// This bears only on episodes and counters. Lag is judged as after any other break in the readings.

// watch says since when this process has watched without a gap.
type watch struct {
	since    time.Time // the end of the latest gap
	calledAt time.Time // the latest call of Record, even one that recorded nothing
	// warmUps has, for each channel, when it was first recorded after the gap. The time is zero once its warm-up is over.
	warmUps map[channelName]time.Time
}

// beginWatch is for the end of a gap.
func (t *Tracker) beginWatch(now time.Time) {
	t.watch = watch{since: now, calledAt: now, warmUps: map[channelName]time.Time{}}
}

// notePause runs first in each Record.
func (ev evaluation) notePause() {
	if ev.wasPaused() {
		ev.interruptEpisodes()
		ev.beginWatch(ev.now)
	}
	ev.watch.calledAt = ev.now
}

// wasPaused reports whether Record is so late that the readings of healthy servers may have expired.
// They can be an interval old even when it is on time.
func (ev evaluation) wasPaused() bool {
	return !ev.watch.calledAt.IsZero() && ev.now.Sub(ev.watch.calledAt) > Expiry(ev.opts.Interval)-ev.opts.Interval
}

// maxWarmUp allows for a replica without GTIDs. Its source's binlog position is read only in the third round.
func (ev evaluation) maxWarmUp() time.Duration { return max(StartGrace, 4*ev.opts.Interval) }

func (ev evaluation) isSoonAfterGap() bool { return ev.now.Sub(ev.watch.since) <= ev.maxWarmUp() }

// isReadSinceGap is false for a reading that was in flight during the gap.
func (ev evaluation) isReadSinceGap(n *node) bool { return !n.Asked.Before(ev.watch.since) }

// isWarmingUp reports whether it is too early to call a channel good or bad. It ends the warm-up when that is no longer so.
func (ev evaluation) isWarmingUp(n *node, channel string, r *ReplicaStatus) bool {
	name := channelName{n.Name, channel}
	began, isKnown := ev.watch.warmUps[name]
	if !isKnown {
		began = ev.now
	}
	if began.IsZero() {
		return false
	}
	hasVerdict := ev.isReadSinceGap(n) && ev.isConclusive(r)
	if hasVerdict || ev.now.Sub(began) > ev.maxWarmUp() {
		began = time.Time{}
	}
	ev.watch.warmUps[name] = began
	return !began.IsZero()
}

// isConclusive reports whether a status has a precise lag, or shows that something is wrong.
func (ev evaluation) isConclusive(r *ReplicaStatus) bool {
	isPrecise := r.Lag.Known && r.Uncertainty.Value <= reading.InSeconds(2*ev.opts.Interval)
	hasOwnCause := r.Cause != CauseUnknown && r.Cause != CauseNone && r.Cause != CauseUpstream
	return isPrecise || hasOwnCause || r.Floor.Value > noticeable
}
