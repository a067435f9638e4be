package lag

import (
	"slices"
	"time"
)

// This file is the saved form of a link. saved.go has the rules for changing it.

func (l *link) code(c *codec) {
	message(c, 1, &l.Channel, codeChannel)
	c.node(2, &l.node)
	c.instant(3, &l.readAt)
	c.flag(4, &l.removed)
	c.flag(5, &l.wasLast)
	c.flag(6, &l.placeholder)
	message(c, 7, &l.removal, (*removal).code)
	c.flag(8, &l.endedByPromotion)
	message(c, 9, &l.ending, (*ending).code)

	c.node(10, &l.source)
	c.node(11, &l.formerSource)
	c.instant(12, &l.sourceSince)
	c.flag(13, &l.hasConnected)
	c.flag(14, &l.repointed)
	text(c, 15, &l.ambiguity)

	message(c, 16, &l.received, (*gtidProgress).code)
	message(c, 17, &l.applied, (*gtidProgress).code)
	message(c, 18, &l.offsetsBefore, (*offsetReading).code)
	c.set(19, &l.unsent)
	message(c, 20, &l.divergence, (*divergence).code)
	message(c, 21, &l.dated, (*datedLag).code)

	message(c, 22, &l.progress, (*progress).code)
	l.arrivals.gtids.code(c, 23, "gtids", codeSet)
	l.arrivals.files.code(c, 24, "files", (*offset).code)
	message(c, 25, &l.zone, (*beatZone).code)
	message(c, 26, &l.connection, (*connection).code)
	message(c, 27, &l.trend, (*trend).code)
	l.history.seconds.code(c, 28, "seconds")
	l.history.minutes.code(c, 29, "minutes")
	message(c, 30, &l.detector, (*detector).code)
	message(c, 31, &l.episodes, (*openEpisodes).code)
	c.flag(32, &l.sharedDomain)
	c.require(l.node != nil, "a channel has no server")
}

func (r *removal) code(c *codec) {
	c.name(1, &r.cause)
	text(c, 2, &r.reason)
}

func (e *ending) code(c *codec) {
	c.instant(1, &e.endedAt)
	c.instant(2, &e.originActiveAt)
	c.flag(3, &e.lostData)
}

func (p *gtidProgress) code(c *codec) {
	c.set(1, &p.set)
	list(c, 2, &p.domains, (*domainEnd).code)
}

func (end *domainEnd) code(c *codec) {
	message(c, 1, &end.gtid, codeGTID)
	c.instant(2, &end.seenAt)
	c.flag(3, &end.arrived)
}

func (o *offsetReading) code(c *codec) {
	message(c, 1, &o.received, codeFile)
	message(c, 2, &o.applied, codeFile)
	integer(c, 3, &o.receiver)
	c.instant(4, &o.at)
}

func (d *divergence) code(c *codec) {
	c.flag(1, &d.byOffset)
	c.flag(2, &d.staleOffsets)
	integer(c, 3, &d.fileResets)
	integer(c, 4, &d.gtidResets)
	message(c, 5, &d.suspect, (*heldGTIDs).code)
	message(c, 6, &d.suspectFile, codeFile)
	c.instant(7, &d.comparedSince)
	c.flag(8, &d.staleApplied)
}

func (d *datedLag) code(c *codec) {
	message(c, 1, &d.lag, (*estimate).code)
	message(c, 2, &d.hop, (*estimate).code)
	c.instant(3, &d.at)
	c.instant(4, &d.appliedAt)
}

func (e *estimate) code(c *codec) {
	c.maybeSeconds(1, &e.Maybe)
	c.seconds(2, &e.uncertainty)
	c.seconds(3, &e.floor)
	c.name(4, &e.method)
	c.maybeSeconds(5, &e.unseen)
}

func (p *progress) code(c *codec) {
	integer(c, 1, &p.done)
	c.instant(2, &p.appliedAt)
	c.instant(3, &p.receivedAt)
	c.instant(4, &p.runsSince)
	text(c, 5, &p.work.Transaction)
	c.instant(6, &p.sameWork)
	c.instant(7, &p.idleAt)
}

func (z *beatZone) code(c *codec) {
	integer(c, 1, &z.offset)
	c.flag(2, &z.known)
	c.wallTime(3, &z.stamp)
}

func (conn *connection) code(c *codec) {
	c.maybeSeconds(1, &conn.clockDiff)
	integer(c, 2, &conn.receiver)
}

func (t *trend) code(c *codec) {
	if !c.restoring {
		t = t.thinned()
	}
	list(c, 1, t, (*sample).code)
}

// thinned keeps enough samples to tell the rate of a replica that is behind, and of any other only the latest.
func (t trend) thinned() *trend {
	const step = 2 * time.Second
	var kept trend
	for _, s := range slices.Backward(t) {
		isBehind := max(s.lag.Value, s.hop) > noticeable
		if len(kept) == 0 || (isBehind && kept.latest().at.Sub(s.at) >= step) {
			kept = append(kept, s)
		}
	}
	slices.Reverse(kept)
	return &kept
}

func (s *sample) code(c *codec) {
	c.instant(1, &s.at)
	c.maybeSeconds(2, &s.lag)
	c.seconds(3, &s.hop)
	c.seconds(4, &s.backlog)
}

// code gives each block but the last a record of its own. Those never change, so their bytes are shared and not copied.
func (s *series) code(c *codec, n number, name string) {
	list(c, n, s, func(b *block, c *codec) {
		integer(c, 1, &b.first)
		var key string
		if !c.restoring && b != &(*s)[len(*s)-1] {
			key = c.addRecord(name, b.first, b.slots)
		}
		text(c, 2, &key)
		if c.restoring {
			b.slots = make([]byte, slotsPerBlock*slotSize)
		}
		switch {
		case key == "":
			c.fixed(3, b.slots)
		case c.restoring:
			c.require(copy(b.slots, c.records[key]) == len(b.slots), "a part of a history is missing")
		}
	})
}

func (d *detector) code(c *codec) {
	array(c, 1, d.present[:], codeFlag)
	integer(c, 2, &d.falseZeros)
	c.flag(3, &d.wasNumber)
	array(c, 4, d.flaps[:], codeInstant)
	array(c, 5, d.lastSeen[:], codeInstant)
}
