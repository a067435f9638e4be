package lag

import (
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// heartbeatTable is the memory of one server's heartbeat table.
type heartbeatTable struct {
	rows        map[uint32]*heartbeatRow
	first, read reading.Bracket
}

// heartbeatRow is the memory of one row.
type heartbeatRow struct {
	stamp     time.Time
	changedAt time.Time        // zero until it has been seen to change
	steps     [2]time.Duration // between its last stamps
	clocks    []steadyClock    // oldest first; they mean something only on the server where the row is written
}

// steadyClock ties stamps to truelag's clock. A new one starts when the writer's clock or zone steps, so that neither matters.
type steadyClock struct {
	first, last time.Time // stamps
	local       time.Time // when first was written
}

func (e steadyClock) toLocal(stamp time.Time) time.Time { return e.local.Add(stamp.Sub(e.first)) }

const (
	maxClockSteps = 16
	// beatSlack is how far a stamp may be from its commit without counting as a step of the writer's clock.
	beatSlack = time.Second
)

func (b *heartbeatTable) observe(rows []reading.Beat, read reading.Bracket) {
	known := b.rows
	b.rows = make(map[uint32]*heartbeatRow, len(rows))
	for _, row := range rows {
		p := known[row.ServerID]
		if p == nil {
			p = &heartbeatRow{stamp: row.Stamp}
		}
		if !p.stamp.Equal(row.Stamp) {
			p.advance(row.Stamp, reading.Bracket{Asked: b.read.Asked, Answered: read.Answered})
		}
		b.rows[row.ServerID] = p
	}
	if b.read = read; known == nil {
		b.first = read
	}
}

func (p *heartbeatRow) advance(stamp time.Time, within reading.Bracket) {
	p.steps = [2]time.Duration{p.steps[1], stamp.Sub(p.stamp)}
	p.stamp, p.changedAt = stamp, within.Answered
	if n := len(p.clocks); n > 0 {
		e := &p.clocks[n-1]
		at := e.toLocal(stamp)
		if off := max(within.Asked.Sub(at), 0) + min(within.Answered.Sub(at), 0); off.Abs() <= beatSlack {
			e.last, e.local = stamp, e.local.Add(off)
			return
		}
	}
	p.clocks = append(p.clocks[max(0, len(p.clocks)-maxClockSteps):], steadyClock{stamp, stamp, within.Middle()})
}

// date says when the origin wrote a stamp, on truelag's clock.
func (p *heartbeatRow) date(stamp, now time.Time) time.Time {
	for i, e := range slices.Backward(p.clocks) {
		// The replica may have been read after the origin.
		justWritten := i == len(p.clocks)-1 && !e.toLocal(stamp).After(now.Add(beatSlack))
		if !stamp.Before(e.first) && (justWritten || !stamp.After(e.last)) {
			return e.toLocal(stamp)
		}
	}
	return p.clocks[0].toLocal(stamp)
}

// row returns the row that a server writes. Some tables have one row that does not say whose it is.
func (b *heartbeatTable) row(serverID uint32) *heartbeatRow {
	if p := b.rows[serverID]; p != nil {
		return p
	}
	return b.rows[0]
}

func (ev evaluation) period(p *heartbeatRow) time.Duration {
	return max(ev.opts.BeatInterval, min(p.steps[0], p.steps[1]))
}

func (ev evaluation) stopped(b *heartbeatTable, p *heartbeatRow) bool {
	since, period := b.first.Answered, ev.opts.BeatInterval
	if p != nil && !p.changedAt.IsZero() {
		since, period = p.changedAt, ev.period(p)
	}
	return b.read.Asked.Sub(since) > max(3*period, 3*time.Second)
}

// HeartbeatStale reports whether the heartbeat has stopped on the origin itself.
func (t *Tracker) HeartbeatStale(now time.Time) reading.Maybe[bool] {
	ev := t.at(now)
	var stale reading.Maybe[bool]
	for _, n := range t.nodes {
		if !ev.fresh(n.heartbeats.read.Answered) || !ev.takesWrites(n) {
			continue
		}
		p := n.heartbeats.row(n.ServerID)
		switch seen, stopped := p != nil && !p.changedAt.IsZero(), ev.stopped(&n.heartbeats, p); {
		case seen && stopped:
			return reading.Some(true)
		case seen:
			stale = reading.Some(false)
		case stopped && !stale.Known: // it is enough that one of several origins has a writer
			stale = reading.Some(true)
		}
	}
	return stale
}

// byHeartbeat returns the age of the origins' rows on l's server, and the lag that follows from it.
func (ev evaluation) byHeartbeat(l *link, mysql reading.Maybe[reading.Seconds]) (age reading.Maybe[reading.Seconds], lag estimate) {
	a, mine := l.upstream, &l.node.heartbeats
	if !ev.fresh(mine.read.Answered) {
		return age, lag
	}
	consider := func(row *heartbeatRow, written time.Time, period time.Duration, dates bool) {
		old := reading.InSeconds(max(0, mine.read.Middle().Sub(written)))
		if age.Known && old <= age.Value {
			return
		}
		// A row that a filter drops looks just like one that is late.
		if age, lag = reading.Some(old), (estimate{}); dates && (!l.Filtered || !row.changedAt.IsZero()) {
			// What is missing was committed after this row, and no later than the next.
			half, slack := reading.InSeconds(period/2), reading.InSeconds(ev.opts.Interval+WorkInterval)
			lag = estimate{Maybe: reading.Some(max(0, old-half)), uncertainty: half + slack, floor: max(0, old-2*half-slack), method: Heartbeat}
		}
	}
	for _, origin := range a.origins {
		theirs, row := origin.heartbeats.row(origin.ServerID), mine.row(origin.ServerID)
		if theirs == nil || row == nil || len(theirs.clocks) == 0 {
			continue
		}
		if row.stamp.Equal(theirs.stamp) && ev.stopped(&origin.heartbeats, theirs) {
			continue // a dead writer says nothing of the replica
		}
		stillComing := !row.changedAt.IsZero() && !ev.stopped(mine, row)
		consider(row, theirs.date(row.stamp, ev.now), ev.period(theirs), stillComing || row.stamp.Before(theirs.stamp))
	}
	if !age.Known && l.reachesUnlisted() {
		if row := mine.likeliest(l.Source.ServerID); row != nil && l.zone.fit(l.node, row, mysql, ev.opts.BeatsInUTC) {
			// If other transactions arrive and are applied while the row stands still, its writer is dead.
			orphaned := ev.stopped(mine, row) && l.drained() && l.receivedAt.Sub(row.changedAt) > 2*ev.opts.BeatInterval+beatSlack
			consider(row, l.node.clock.toLocal(row.stamp.Add(-l.zone.offset)), ev.opts.BeatInterval, !orphaned)
		}
	}
	return age, lag
}

// likeliest picks the row of an origin that is out of sight: the source's own if that is alive, else the liveliest.
func (b *heartbeatTable) likeliest(source uint32) *heartbeatRow {
	best := b.row(source)
	if best != nil && !best.changedAt.IsZero() {
		return best
	}
	for _, p := range b.rows {
		if !p.changedAt.IsZero() && (best == nil || p.changedAt.After(best.changedAt)) {
			best = p
		}
	}
	return best
}

// comeFrom reports whether that row is the source's own, so that its age is about one hop.
func (b *heartbeatTable) comeFrom(source uint32) bool {
	return b.rows[source] != nil && b.likeliest(source) == b.rows[source]
}

// beatZone is the time zone of stamps that cannot be watched on their origin.
type beatZone struct {
	offset time.Duration
	known  bool
	stamp  time.Time // the last one that it was fitted to
}

const zoneStep = 15 * time.Minute // every zone is a multiple of this from UTC

// fit finds the zone in which a live row's age agrees best with the `mysql` figure, and follows daylight saving.
func (z *beatZone) fit(n *node, row *heartbeatRow, mysql reading.Maybe[reading.Seconds], utc bool) bool {
	if utc {
		return true
	}
	stepped := row.stamp.Sub(z.stamp).Abs() > zoneStep
	if figure, ok := mysql.Get(); ok && !row.changedAt.IsZero() && !row.stamp.Equal(z.stamp) && (!z.known || stepped) {
		ahead := n.clock.toLocal(row.stamp).Sub(row.changedAt) + figure.Duration()
		// The figure errs low far more than high, so lean that way.
		z.offset, z.known = (ahead + zoneStep/2 - time.Minute).Round(zoneStep), true
	}
	if z.known && (!stepped || mysql.Known) {
		z.stamp = row.stamp
	}
	return z.known
}
