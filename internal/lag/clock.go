package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// clockSample ties a server's wall clock to truelag's monotonic one.
type clockSample struct {
	wall, local time.Time
	error       time.Duration // how far local may be off
}

// slowestClockSample is the longest reply that a clock is read from. A slow one says little about when the server read its clock.
const slowestClockSample = 500 * time.Millisecond

func (c *clockSample) observe(r reading.Reading) {
	if !r.Clock.IsZero() && (r.Width() <= slowestClockSample || c.wall.IsZero()) {
		*c = clockSample{r.Clock, r.Middle(), r.Width() / 2}
	}
}

func (c clockSample) toLocal(wall time.Time) time.Time { return c.local.Add(wall.Sub(c.wall)) }

// connection is a receiver's present connection to its source. The server compares the two clocks only when it connects.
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
func (ev evaluation) clockDiffs(l *link) (now, atConnect reading.Maybe[reading.Seconds]) {
	if l.node.Clock.IsZero() {
		return l.ClockDiff, l.ClockDiffAtConnect
	}
	if l.source != nil && ev.up(l.source) {
		mine, theirs := l.node.clock, l.source.clock
		now = reading.Some(reading.InSeconds(mine.wall.Sub(theirs.wall) - mine.local.Sub(theirs.local)))
	}
	if !l.connection.clockDiff.Known && l.Receiver.State == reading.ThreadRunning {
		return now, now
	}
	return now, l.connection.clockDiff
}

// noteClockDiff keeps the first difference that is seen on a connection.
func (c *connection) noteClockDiff(r *ReplicaStatus) {
	if !c.clockDiff.Known {
		c.clockDiff = r.ClockDiffAtConnect
	}
}

// skew is how far the clocks have put the `mysql` figure off since the link connected.
func (r *ReplicaStatus) skew() reading.Seconds {
	if !r.ClockDiff.Known || !r.ClockDiffAtConnect.Known {
		return 0
	}
	return r.ClockDiff.Value - r.ClockDiffAtConnect.Value
}
