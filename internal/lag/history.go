package lag

import (
	"slices"
	"sort"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

const (
	trendSpan = time.Minute
	trendStep = 200 * time.Millisecond
	// HistorySpan is how far back History goes.
	HistorySpan = 15 * time.Minute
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

// history is a channel's last HistorySpan, oldest first.
type history []Point

func (h *history) record(now time.Time, r *ReplicaStatus, seen evidence) {
	if n := len(*h); n == 0 || (*h)[n-1].Unix != now.Unix() {
		expired := max(0, n+1-int(HistorySpan/time.Second))
		*h = append((*h)[expired:], Point{Unix: now.Unix()})
	}
	p := &(*h)[len(*h)-1]
	raise(&p.Lag, r.Lag)
	raise(&p.Heartbeat, r.ByHeartbeat)
	raise(&p.MySQL, r.ByMySQL)
	for i := range seen {
		p.Evidence[i] = p.Evidence[i] || seen[i]
	}
}

func raise[T, U ~float32 | ~float64](top *reading.Maybe[T], v reading.Maybe[U]) {
	if v.Known {
		*top = reading.Some(max(top.Value, T(v.Value)))
	}
}

func (h history) peak(now time.Time) reading.Maybe[reading.Seconds] {
	var top reading.Maybe[reading.Seconds]
	for _, p := range slices.Backward(h) {
		if now.Unix()-p.Unix > 60 {
			break
		}
		raise(&top, p.Lag)
	}
	return top
}

// History returns a channel's recent lags, one Point a second, oldest first.
func (t *Tracker) History(server, channel string) []Point {
	if n := t.byName[server]; n != nil {
		for _, l := range n.links {
			if l.Name == channel {
				return slices.Clone(l.history)
			}
		}
	}
	return nil
}
