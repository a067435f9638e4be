package lag

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// This file names the cause and the state of a replica. The comment of package doctor lists the steps to add a cause.

const (
	// noticeable is the least certain lag that gets a cause.
	noticeable reading.Seconds = 0.5
	// delayGrain allows for servers that count SOURCE_DELAY in whole seconds, on two clocks.
	delayGrain reading.Seconds = 2
	// benefitOfDoubt is the most uncertainty that can make a replica caught up. A lag of 20 s ± 20 s proves no health.
	benefitOfDoubt reading.Seconds = 2
	// stallAfter is how long a replica that is behind may make no progress.
	stallAfter = 3 * time.Second
	// silenceAfter is how long a link that owes transactions may pass nothing.
	silenceAfter = 2 * time.Second
	// bigAfter is how long one transaction must take to be blamed for the lag.
	bigAfter = 500 * time.Millisecond
	// slowestCatchUp is the least rate, in seconds a second, that is not noise.
	slowestCatchUp reading.Seconds = 0.02
)

// excess is the least that the lag is taken to be, less any configured delay.
func (f measurement) excess() reading.Seconds {
	least := f.lag.floor
	if f.lag.Known {
		least = max(least, f.lag.Value-f.lag.uncertainty, f.presumed)
	}
	if f.delay > 0 {
		return least - f.delay - delayGrain
	}
	return least
}

func (f measurement) behind() bool { return f.excess() > noticeable }

// diagnose fills in the cause and the state.
func (ev evaluation) diagnose(l *link, f measurement, r *ReplicaStatus) {
	r.Cause, r.Reason = threadFault(l.Channel)
	if r.Cause == CauseUnknown {
		r.Cause, r.Reason = ev.lagCause(l, f, r)
	}
	if !r.Lag.Known && r.Reason == "" {
		r.Reason = ev.whyUnknown(l, f)
	}
	if r.Cause == CauseLockWait || r.Cause == CauseBigTransaction || r.Cause == CauseDDL {
		r.Transaction, r.Blocker = l.work.Transaction, l.work.Blocker
	}
	ev.addState(l, f, r)
}

// addState fills in the state and the time to catch up. It needs the lag and the cause.
func (ev evaluation) addState(l *link, f measurement, r *ReplicaStatus) {
	// A longer lag is judged over a longer time, or its state would flap with every burst.
	rate := l.trend.rate(min(max(r.Lag.Value.Duration()/4, 2*time.Second), trendSpan))
	r.State = ev.state(l, f, r.Cause, rate)
	switch {
	case !r.Lag.Known:
	case r.State == CaughtUp:
		r.CatchUp = reading.Some[reading.Seconds](0)
	case r.State == CatchingUp:
		r.CatchUp = reading.Some(r.Excess.Value / -rate.Value)
	default:
		r.CatchUp = reading.Some(reading.Never)
	}
}

// threadFault returns CauseUnknown if both threads run.
func threadFault(c reading.Channel) (Cause, string) {
	switch {
	case c.Applier.State != reading.ThreadRunning && c.Applier.Failed():
		return CauseApplyError, c.Applier.Error
	case c.Receiver.State != reading.ThreadRunning && c.Receiver.Failed():
		return CauseConnectionError, c.Receiver.Error
	case c.Applier.State == reading.ThreadStopped && c.Receiver.State == reading.ThreadStopped:
		return CauseThreadStopped, "replication is stopped"
	case c.Applier.State == reading.ThreadStopped:
		return CauseThreadStopped, "the applier is stopped"
	case c.Receiver.State == reading.ThreadStopped:
		return CauseThreadStopped, "the receiver is stopped"
	case c.Receiver.State == reading.ThreadConnecting:
		return CauseConnectionError, "the receiver is connecting"
	}
	return CauseUnknown, ""
}

// lagCause is for a link whose threads both run. It asks where the lag lies: upstream, in receiving, or in applying.
func (ev evaluation) lagCause(l *link, f measurement, r *ReplicaStatus) (Cause, string) {
	hop := max(f.hop.Value, f.hop.floor)
	switch {
	case !f.behind() && !r.Lag.Known && (len(f.links) > 0 || f.nonLoggingServer() != nil || f.isHeldByCluster) && f.hop.Known:
		return CauseUpstream, ""
	case !f.behind() && !r.Lag.Known:
		return CauseUnknown, ""
	case !f.behind() && f.delay > 0 && r.Lag.Value > noticeable:
		return CauseConfiguredDelay, ""
	case !f.behind():
		return CauseNone, ""
	case f.mayBeHeldUpstream() && hop-l.Delay < f.excess()/2:
		return CauseUpstream, ""
	case !l.Full && waitsForSource(l, r):
		return ev.receiveCause(l, hop), ""
	}
	return ev.applyCause(l)
}

// mayBeHeldUpstream is false if the hop lag is only a floor, and every server upstream is known to be up to date.
func (f measurement) mayBeHeldUpstream() bool {
	return f.isHeldByCluster || slices.ContainsFunc(f.links, func(feed *link) bool {
		return f.hop.Known || !feed.originLag.Known || feed.originLag.Value > noticeable
	})
}

// waitsForSource reports whether most of the lag has not even arrived.
func waitsForSource(l *link, r *ReplicaStatus) bool {
	// Against an unlisted source, apply lag is only the time since arrival, which is short just after a burst.
	if r.Receive.Known && l.source != nil {
		return r.Receive.Value > r.Apply.Value-l.Delay
	}
	return l.drained() || r.ByMySQL == reading.Some[reading.Seconds](0)
}

func (ev evaluation) receiveCause(l *link, hop reading.Seconds) Cause {
	// A young lag is silent too if next to nothing has arrived since it began.
	quiet := l.node.Answered.Sub(l.receivedAt)
	if quiet >= min(silenceAfter, hop.Duration()*2/3) {
		return CauseSilentLink
	}
	return CauseSlowReceive
}

func (ev evaluation) applyCause(l *link) (Cause, string) {
	stuck := l.node.Answered.Sub(l.appliedAt) >= stallAfter
	switch {
	case !ev.fresh(l.workAt) && stuck:
		return CauseUnknown, "the applier makes no progress and its threads cannot be seen; `truelag check` names the grants"
	case !ev.fresh(l.workAt):
	case l.work.Activity == reading.Throttled:
		return CauseThrottled, ""
	case l.work.Activity == reading.WaitingForLock:
		return CauseLockWait, ""
	case l.work.Activity == reading.RunningDDL:
		return CauseDDL, ""
	case ev.applyingFor(l) >= bigAfter:
		return CauseBigTransaction, ""
	}
	return CauseSlowApply, ""
}

// whyUnknown returns the first thing that keeps the lag from being known, for the operator.
func (ev evaluation) whyUnknown(l *link, f measurement) string {
	if l.source == nil {
		return cmp.Or(l.Caveat, l.ambiguity, "its source is not listed, or has not answered yet")
	}
	if i := slices.IndexFunc(f.nodes, func(n *node) bool { return !ev.up(n) }); i >= 0 {
		return f.nodes[i].Name + " does not answer"
	}
	if n := f.nonLoggingServer(); n != nil {
		return n.Name + " does not log what it applies, so nothing gets past it; set log_replica_updates (log_slave_updates) there"
	}
	if f.clusterReason != "" {
		return f.clusterReason
	}
	for _, feed := range f.links {
		switch {
		case feed.removed:
			return feed.node.Name + " has no source"
		case feed.source == nil:
			return "the source of " + feed.node.Name + " is not listed"
		case feed.upstreamWithSameID() != nil:
			return feed.node.Name + " has the server_id of " + feed.upstreamWithSameID().Name
		case feed.divergedFrom() != nil:
			return feed.node.Name + " has diverged from " + feed.divergedFrom().Name
		}
	}
	s := l.shortfall()
	if !s.missing && !ev.fresh(s.asOf) {
		return "the binlog position of " + l.source.Name + " cannot be read now"
	}
	if l.lacksPurged() || slices.ContainsFunc(f.links, (*link).lacksPurged) {
		return "it is behind, and the binlog with the first missing transactions has been purged"
	}
	return unseenCommits
}

const unseenCommits = "it is behind, and truelag did not see when the missing transactions were committed"

func (ev evaluation) state(l *link, f measurement, cause Cause, rate reading.Maybe[reading.Seconds]) State {
	working := cause == CauseBigTransaction || cause == CauseDDL || cause == CauseThrottled
	switch {
	case l.Receiver.State == reading.ThreadStopped || l.Applier.State == reading.ThreadStopped:
		return Stopped
	case f.behind() && !working && l.node.Answered.Sub(l.appliedAt) >= stallAfter:
		return Stalled
	case !f.lag.Known:
		return StateUnknown
	case !f.behind() && l.Receiver.State == reading.ThreadConnecting:
		return Stalled // it lacks nothing yet, but would not get the next transaction
	case !f.behind():
		return CaughtUp
	case rate.Known && rate.Value < -slowestCatchUp:
		return CatchingUp
	}
	return FallingBehind
}
