package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// clockFix ties a server's wall clock to truelag's monotonic one.
type clockFix struct {
	wall, local time.Time
	error       time.Duration // how far local may be off
}

// A slow reply says little about when the server read its clock.
const slowestFix = 500 * time.Millisecond

func (c *clockFix) observe(r reading.Reading) {
	if !r.Clock.IsZero() && (r.Width() <= slowestFix || c.wall.IsZero()) {
		*c = clockFix{r.Clock, r.Middle(), r.Width() / 2}
	}
}

func (c clockFix) toLocal(wall time.Time) time.Time { return c.local.Add(wall.Sub(c.wall)) }

// connection is one spell of a receiver with its source. The server compares the two clocks only at its start.
type connection struct {
	clockDiff reading.Maybe[reading.Seconds] // when it was first seen
	receiver  uint64                         // its thread, if that has been read since the clocks moved apart
}

// observe catches a restart that was over before the next status reading. Thread numbers only rise.
func (c *connection) observe(receiver uint64) {
	if c.receiver != 0 && receiver > c.receiver {
		*c = connection{}
	}
	c.receiver = max(c.receiver, receiver)
}

// clockDiffs returns replica clock - source clock, now and as the `mysql` figure uses it.
func (m moment) clockDiffs(l *link) (now, atConnect reading.Maybe[reading.Seconds]) {
	if l.node.Clock.IsZero() {
		return l.ClockDiff, l.ClockDiffAtConnect
	}
	if l.source != nil && m.up(l.source) {
		mine, theirs := l.node.clock, l.source.clock
		now = reading.Some(reading.InSeconds(mine.wall.Sub(theirs.wall) - mine.local.Sub(theirs.local)))
	}
	c := &l.connection
	if !c.clockDiff.Known && l.Receiver.State == reading.ThreadRunning {
		c.clockDiff = now
	}
	return now, c.clockDiff
}

// skew is how far the clocks have put the `mysql` figure off since the link connected.
func (r *ReplicaStatus) skew() reading.Seconds {
	if !r.ClockDiff.Known || !r.ClockDiffAtConnect.Known {
		return 0
	}
	return r.ClockDiff.Value - r.ClockDiffAtConnect.Value
}
