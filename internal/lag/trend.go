package lag

import (
	"sort"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const (
	trendSpan = time.Minute
	trendStep = 200 * time.Millisecond
)

type sample struct {
	at      time.Time
	lag     reading.Maybe[reading.Seconds]
	hop     reading.Seconds
	backlog reading.Seconds // the floor of hop lag
}

// trend is the last minute of a channel's lag. Its last sample is always the latest.
type trend []sample

func (t *trend) record(s sample) {
	if n := len(*t); n >= 2 && (*t)[n-1].at.Sub((*t)[n-2].at) < trendStep {
		(*t)[n-1] = s
		return
	}
	*t = append(t.since(s.at.Add(-trendSpan)), s)
}

// since starts with the last sample before a time, so that it spans at least that long.
func (t trend) since(from time.Time) trend {
	firstAfter := sort.Search(len(t), func(i int) bool { return t[i].at.After(from) })
	return t[max(0, firstAfter-1):]
}

func (t trend) latest() sample {
	if len(t) == 0 {
		return sample{}
	}
	return t[len(t)-1]
}

// rate is the change in lag, in seconds a second.
func (t trend) rate(over time.Duration) reading.Maybe[reading.Seconds] {
	last := t.latest()
	for _, first := range t.since(last.at.Add(-over)) {
		if first.lag.Known && last.lag.Known && last.at.Sub(first.at) >= trendStep {
			return reading.Some((last.lag.Value - first.lag.Value) / reading.InSeconds(last.at.Sub(first.at)))
		}
	}
	return reading.Maybe[reading.Seconds]{}
}

func (t trend) highest(over time.Duration) reading.Seconds {
	var top reading.Seconds
	for _, s := range t.since(t.latest().at.Add(-over)) {
		top = max(top, s.lag.Value, s.hop)
	}
	return top
}
