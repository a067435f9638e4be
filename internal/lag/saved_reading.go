package lag

import (
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// This file is the saved form of readings and positions. saved.go has the rules for changing it.

func codeGTID(g *position.GTID, c *codec) {
	c.fixed(1, g.UUID[:])
	text(c, 2, &g.Tag)
	integer(c, 3, &g.Domain)
	c.flag(4, &g.MariaDB)
	integer(c, 5, &g.Server)
	integer(c, 6, &g.Seq)
}

func codeRange(r *position.Range, c *codec) {
	codeGTID(&r.Last, c)
	integer(c, 7, &r.First)
}

func (c *codec) set(n number, s *position.Set) {
	if c.restoring {
		var ranges []position.Range
		list(c, n, &ranges, codeRange)
		*s = position.SetOf(ranges)
		return
	}
	for first, last := range s.Ranges() {
		c.nest(n, func() { codeRange(&position.Range{First: first.Seq, Last: last}, c) })
	}
}

func codeSet(s *position.Set, c *codec) { c.set(1, s) }

func codeFile(f *position.File, c *codec) {
	text(c, 1, &f.Name)
	integer(c, 2, &f.Offset)
}

func codePosition(p *position.Position, c *codec) {
	c.set(1, &p.GTIDs)
	message(c, 2, &p.File, codeFile)
}

func codeBracket(b *reading.Bracket, c *codec) {
	c.instant(1, &b.Asked)
	c.instant(2, &b.Answered)
}

func codeIdentity(i *reading.Identity, c *codec) {
	integer(c, 1, &i.ServerID)
	text(c, 2, &i.UUID)
}

func codeReading(r *reading.Reading, c *codec) {
	message(c, 1, &r.Bracket, codeBracket)
	message(c, 2, &r.Identity, codeIdentity)
	list(c, 3, &r.Addresses, codeText)
	c.wallTime(4, &r.Clock)
	c.flag(5, &r.ReadOnly)
	c.flag(6, &r.HasBinlog)
	c.flag(7, &r.LogsUpdates)
	// Number 8 belonged to a field that is gone.
	maybe(c, 9, &r.Logged, codeSet)
	maybe(c, 10, &r.Committing, codeSet)
	c.set(11, &r.Replayed)
	list(c, 12, &r.LastWrites, codeGTID)
	list(c, 13, &r.Channels, codeChannel)
}

func codeChannel(ch *reading.Channel, c *codec) {
	text(c, 1, &ch.Name)
	message(c, 2, &ch.Source, codeIdentity)
	text(c, 3, &ch.Address)
	message(c, 4, &ch.Receiver, codeThread)
	message(c, 5, &ch.Applier, codeThread)
	message(c, 6, &ch.Received, codePosition)
	message(c, 7, &ch.Applied, codePosition)
	integer(c, 8, &ch.Checkpoint)
	c.flag(9, &ch.HasGTIDs)
	c.flag(10, &ch.AutoPosition)
	list(c, 11, &ch.OnlyDomains, codeInteger)
	list(c, 12, &ch.IgnoredDomains, codeInteger)
	c.flag(13, &ch.InGroup)
	c.flag(14, &ch.Filtered)
	c.seconds(15, &ch.Delay)
}

func codeThread(t *reading.Thread, c *codec) {
	integer(c, 1, &t.State)
	integer(c, 2, &t.Errno)
	text(c, 3, &t.Error)
}

func codeRetention(r *reading.Retention, c *codec) {
	c.seconds(1, &r.Expiry)
	c.set(2, &r.Purged)
	c.flag(3, &r.ExpiryUnknown)
}
