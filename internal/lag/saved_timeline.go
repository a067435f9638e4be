package lag

import (
	"time"

	"github.com/truelag/truelag/internal/position"
)

// This file is the saved form of timelines. saved.go has the rules for changing it.

func (d *commitTime) code(c *codec) {
	c.instant(1, &d.earliest)
	c.instant(2, &d.latest)
	c.flag(3, &d.watched)
}

func (b *nextCommit) code(c *codec) {
	message(c, 1, &b.commitTime, (*commitTime).code)
	integer(c, 2, &b.early)
}

func (o *offset) code(c *codec) { codeFile((*position.File)(o), c) }

func (p *gtidPlace) code(c *codec) {
	c.set(1, &p.Set)
	c.set(2, &p.ends)
}

func (t *timeline[P]) code(c *codec, n number, name string, codePlace func(*P, *codec)) {
	codeMark := func(m *mark[P], c *codec) { m.code(c, codePlace) }
	message(c, n, t, func(t *timeline[P], c *codec) {
		longList(c, 1, name, &t.marks, func(i int) int64 { return c.periodOf(t.marks[i].logged.latest) }, codeMark)
		message(c, 3, &t.head, codePlace)
		message(c, 4, &t.read, codeBracket)
		integer(c, 5, &t.thinAt)
		integer(c, 6, &t.loggedEarly)
		integer(c, 7, &t.resets)
	})
}

func (m *mark[P]) code(c *codec, codePlace func(*P, *codec)) {
	message(c, 1, &m.upTo, codePlace)
	message(c, 2, &m.logged, (*commitTime).code)
	isOwn := m.originCommit == m.logged
	c.flag(3, &isOwn)
	if isOwn {
		m.originCommit = m.logged
	} else {
		message(c, 4, &m.originCommit, (*commitTime).code)
	}
}

// periodOf returns the start of the period whose marks share a record, in minutes since the epoch. The older the marks are,
// the more seldom they are thinned, and the longer their period is. Those of the last hour change at almost every save.
func (c *codec) periodOf(at time.Time) int64 {
	age := c.now.Sub(at)
	if age < time.Hour {
		return -1
	}
	length := time.Hour
	for length < age/2 {
		length *= 2
	}
	return int64(at.Sub(c.epoch).Truncate(length) / time.Minute)
}
