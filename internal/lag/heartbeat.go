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

func (clock steadyClock) toLocal(stamp time.Time) time.Time {
	return clock.local.Add(stamp.Sub(clock.first))
}

const (
	maxClockSteps = 16
	// beatSlack is how far a stamp may be from its commit without counting as a step of the writer's clock.
	beatSlack = time.Second
)

func (table *heartbeatTable) observe(rows []reading.Beat, read reading.Bracket) {
	known := table.rows
	table.rows = make(map[uint32]*heartbeatRow, len(rows))
	for _, beat := range rows {
		row := known[beat.ServerID]
		if row == nil {
			row = &heartbeatRow{stamp: beat.Stamp}
		}
		if !row.stamp.Equal(beat.Stamp) {
			row.advance(beat.Stamp, reading.Bracket{Asked: table.read.Asked, Answered: read.Answered})
		}
		table.rows[beat.ServerID] = row
	}
	table.read = read
	if known == nil {
		table.first = read
	}
}

func (row *heartbeatRow) advance(stamp time.Time, within reading.Bracket) {
	row.steps = [2]time.Duration{row.steps[1], stamp.Sub(row.stamp)}
	row.stamp, row.changedAt = stamp, within.Answered
	if n := len(row.clocks); n > 0 {
		clock := &row.clocks[n-1]
		at := clock.toLocal(stamp)
		// The correction is the least that moves the stamp to between the two readings.
		correction := max(within.Asked.Sub(at), 0) + min(within.Answered.Sub(at), 0)
		if correction.Abs() <= beatSlack {
			clock.last = stamp
			clock.local = clock.local.Add(correction)
			return
		}
	}
	row.clocks = row.clocks[max(0, len(row.clocks)-maxClockSteps):]
	row.clocks = append(row.clocks, steadyClock{first: stamp, last: stamp, local: within.Middle()})
}

// date says when the origin wrote a stamp, on truelag's clock.
func (row *heartbeatRow) date(stamp, now time.Time) time.Time {
	for i, clock := range slices.Backward(row.clocks) {
		// The replica may have been read after the origin.
		justWritten := i == len(row.clocks)-1 && !clock.toLocal(stamp).After(now.Add(beatSlack))
		if !stamp.Before(clock.first) && (justWritten || !stamp.After(clock.last)) {
			return clock.toLocal(stamp)
		}
	}
	return row.clocks[0].toLocal(stamp)
}

// row returns the row that a server writes. Some tables have one row that does not say whose it is.
func (table *heartbeatTable) row(serverID uint32) *heartbeatRow {
	if row := table.rows[serverID]; row != nil {
		return row
	}
	return table.rows[0]
}

func (ev evaluation) period(row *heartbeatRow) time.Duration {
	return max(ev.opts.BeatInterval, min(row.steps[0], row.steps[1]))
}

func (ev evaluation) stopped(table *heartbeatTable, row *heartbeatRow) bool {
	since, period := table.first.Answered, ev.opts.BeatInterval
	if row != nil && !row.changedAt.IsZero() {
		since, period = row.changedAt, ev.period(row)
	}
	return table.read.Asked.Sub(since) > max(3*period, 3*time.Second)
}

// HeartbeatStale reports whether the heartbeat has stopped on the origin itself.
func (t *Tracker) HeartbeatStale(now time.Time) reading.Maybe[bool] {
	ev := t.at(now)
	var stale reading.Maybe[bool]
	for _, n := range t.nodes {
		if !ev.fresh(n.heartbeats.read.Answered) || !ev.takesWrites(n) {
			continue
		}
		row := n.heartbeats.row(n.ServerID)
		seen := row != nil && !row.changedAt.IsZero()
		stopped := ev.stopped(&n.heartbeats, row)
		switch {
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
		age = reading.Some(old)
		lag = estimate{}
		// A row that a filter drops looks just like one that is late.
		if dates && (!l.Filtered || !row.changedAt.IsZero()) {
			// What is missing was committed after this row, and no later than the next.
			half := reading.InSeconds(period / 2)
			slack := reading.InSeconds(ev.opts.Interval + WorkInterval)
			lag = estimate{
				Maybe:       reading.Some(max(0, old-half)),
				uncertainty: half + slack,
				floor:       max(0, old-2*half-slack),
				method:      Heartbeat,
			}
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
		if row := mine.originRow(l.Source.ServerID); row != nil && l.zone.fit(l.node, row, mysql, ev.opts.BeatsInUTC) {
			// If other transactions arrive and are applied while the row stands still, its writer is dead.
			orphaned := ev.stopped(mine, row) && l.drained() && l.receivedAt.Sub(row.changedAt) > 2*ev.opts.BeatInterval+beatSlack
			consider(row, l.node.clock.toLocal(row.stamp.Add(-l.zone.offset)), ev.opts.BeatInterval, !orphaned)
		}
	}
	return age, lag
}

// originRow picks the row of an origin that is not listed. That is the source's own row if it changes, and otherwise the
// row that changed last.
func (table *heartbeatTable) originRow(source uint32) *heartbeatRow {
	best := table.row(source)
	if best != nil && !best.changedAt.IsZero() {
		return best
	}
	for _, row := range table.rows {
		if !row.changedAt.IsZero() && (best == nil || row.changedAt.After(best.changedAt)) {
			best = row
		}
	}
	return best
}

// isFromSource reports whether originRow is the source's own, so that its age is about one hop.
func (table *heartbeatTable) isFromSource(source uint32) bool {
	return table.rows[source] != nil && table.originRow(source) == table.rows[source]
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
