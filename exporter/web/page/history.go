package page

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
)

// A range that starts before the history of seconds does is drawn by the minute.
// If it is no longer than maxMixedSpan, it still has the seconds that there are.
const maxMixedSpan = 30 * time.Minute

// channelName names one series of lag.
type channelName struct{ topology, server, channel string }

func (m *member) channelName() channelName { return channelName{m.Topology.Name, m.Name, m.Channel()} }

// step is a point of history, with the Unix time at which it ends.
type step struct {
	*lag.Point
	end int64
}

// steps returns a channel's history in the page's time range, oldest first. A time at which truelag did not run has no step.
func (b *builder) steps(c channelName) []step {
	history := func(span time.Duration) []step {
		return toSteps(b.source.History(c.topology, c.server, c.channel, span), lag.HistoryStep(span))
	}
	age := b.now.Sub(b.shown.From)
	var all []step
	switch {
	case age <= lag.HistorySpan:
		all = history(lag.HistorySpan)
	case b.shown.length() <= maxMixedSpan:
		all = joinSteps(history(age+2*time.Minute), history(lag.HistorySpan))
	default:
		all = history(age + 2*time.Minute)
	}
	from, to := b.shown.From.Unix(), b.shown.To.Unix()
	if b.shown.IsLive {
		to++ // The present second counts too.
	}
	return slices.DeleteFunc(all, func(s step) bool { return s.end <= from || s.Unix >= to })
}

// toSteps lets each point last until the next, unless truelag missed readings in between.
// With a long `interval`, points are further apart than the history's resolution, so the usual distance is measured.
func toSteps(points []lag.Point, resolution time.Duration) []step {
	const longestInterval = 60
	usual := int64(resolution.Seconds())
	if len(points) > 1 {
		usual = longestInterval
	}
	for i := 1; i < len(points); i++ {
		usual = min(usual, points[i].Unix-points[i-1].Unix)
	}
	steps := make([]step, len(points))
	for i := range points {
		steps[i] = step{&points[i], points[i].Unix + usual}
		// A reading that is due at the end of one second may come at the start of the next.
		if i+1 < len(points) && points[i+1].Unix <= steps[i].end+1 {
			steps[i].end = points[i+1].Unix
		}
	}
	return steps
}

// joinSteps takes the minutes that began before the first second, and the seconds after those.
func joinSteps(minutes, seconds []step) []step {
	if len(seconds) == 0 {
		return minutes
	}
	minutes = slices.DeleteFunc(minutes, func(m step) bool { return m.Unix >= seconds[0].Unix })
	if len(minutes) == 0 {
		return seconds
	}
	joint := minutes[len(minutes)-1].end
	return append(minutes, slices.DeleteFunc(seconds, func(s step) bool { return s.Unix < joint })...)
}

// fittedRange is the range of a page whose address names none. It grows with the history,
// so that a truelag that has just started still fills its charts.
func (b *builder) fittedRange() timeRange {
	shorterSpans := []time.Duration{time.Minute, 3 * time.Minute, 6 * time.Minute}
	var watched time.Duration
	for _, m := range b.fleet.members {
		points := b.source.History(m.Topology.Name, m.Name, m.Channel(), defaultSpan)
		if len(points) > 0 {
			watched = max(watched, b.now.Sub(time.Unix(points[0].Unix, 0)))
		}
		if watched > slices.Max(shorterSpans) {
			return lastSpan(defaultSpan, b.now)
		}
	}
	fitting := slices.IndexFunc(shorterSpans, func(span time.Duration) bool { return watched <= span })
	return lastSpan(shorterSpans[fitting], b.now)
}
