package lag

import (
	"maps"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// LagLimits are the excess lags for which time is counted. Their counters are saved by position, so a new limit goes last.
var LagLimits = [...]reading.Seconds{0.1, 0.5, 1, 5, 30}

// TimeWithin is the part of the time watched in which a channel's excess lag was known to be within a limit.
type TimeWithin struct {
	Limit reading.Seconds `json:"limit_seconds"`
	Time  reading.Seconds `json:"seconds"`
}

type channelName struct{ server, channel string }

// counters only ever rise. They go by name, as their metrics do, so they outlast a channel that is removed and made again.
type counters struct {
	watched   time.Duration
	within    [len(LagLimits)]time.Duration
	anomalies [len(AllAnomalies)]uint64
}

func (t *Tracker) countersOf(name channelName) *counters {
	c := t.counters[name]
	if c == nil {
		c = &counters{}
		t.counters[name] = c
	}
	return c
}

func (t *Tracker) dropCountersOfFormerMembers() {
	maps.DeleteFunc(t.counters, func(name channelName, _ *counters) bool { return t.byName[name.server] == nil })
	maps.DeleteFunc(t.watch.warmUps, func(name channelName, _ time.Time) bool { return t.byName[name.server] == nil })
}

// countTime adds the time since the last Record to each channel's counters.
func (ev evaluation) countTime(all []ChannelStatus) {
	elapsed := max(0, ev.now.Sub(ev.recordedAt))
	// Nothing was watched before the first Record of this process, nor during a pause.
	followsGap := ev.recordedAt.IsZero() || ev.recordedAt.Before(ev.watch.since) || !ev.recordedAt.After(ev.restart.at)
	for i := range all {
		status := &all[i]
		if ev.isWarmingUp(ev.byName[status.Server], status.Channel, &status.ReplicaStatus) || followsGap {
			continue
		}
		c := ev.countersOf(channelName{status.Server, status.Channel})
		c.watched += elapsed
		for j, limit := range LagLimits {
			if ev.isWithin(&status.ReplicaStatus, limit) {
				c.within[j] += elapsed
			}
		}
	}
}

// isWithin reports whether excess lag is known to be within a limit. Sampling alone leaves about two intervals of doubt,
// which errs both ways and so evens out. Any more counts against the replica.
func (ev evaluation) isWithin(r *ReplicaStatus, limit reading.Seconds) bool {
	doubt := max(0, r.Uncertainty.Value-reading.InSeconds(2*ev.opts.Interval))
	return r.Excess.Known && r.Excess.Value+doubt <= limit
}

func (t *Tracker) addCounters(all []ChannelStatus) {
	for i := range all {
		status := &all[i]
		c := t.countersOf(channelName{status.Server, status.Channel})
		status.Watched = reading.InSeconds(c.watched)
		for j, limit := range LagLimits {
			status.Within[j] = TimeWithin{limit, reading.InSeconds(c.within[j])}
		}
		for j, count := range c.anomalies {
			status.Anomalies[j].Episodes = count
		}
	}
}
