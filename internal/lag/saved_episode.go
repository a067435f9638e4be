package lag

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// This file is the saved form of episodes and counters. saved.go has the rules for changing it.

// episodePeriod is the time whose episodes share a record.
const episodePeriod = 6 * time.Hour

func (j *episodeLog) code(c *codec) {
	c.prefix = trackerKey
	period := func(i int) int64 { return j.kept[i].Start.Truncate(episodePeriod).Unix() }
	longList(c, 1, "episodes", &j.kept, period, func(e **Episode, c *codec) {
		if c.restoring {
			*e = &Episode{}
		}
		(*e).code(c)
	})
	integer(c, 3, &j.added)
	if c.restoring {
		c.episodes = map[string]*Episode{}
		for _, e := range j.kept {
			c.episodes[e.ID] = e
		}
	}

	var outages []outage
	for _, name := range slices.Sorted(maps.Keys(j.outages)) {
		outages = append(outages, *j.outages[name])
	}
	list(c, 4, &outages, (*outage).code)
	for _, o := range outages {
		if c.restoring && o.Episode != nil {
			j.outages[o.Server] = &o
		}
	}
}

func (e *Episode) code(c *codec) {
	text(c, 1, &e.ID)
	text(c, 2, &e.Event)
	text(c, 3, &e.Kind)
	text(c, 4, &e.Server)
	text(c, 5, &e.Channel)
	text(c, 6, &e.Source)
	maybe(c, 7, &e.Anomaly, func(a *Anomaly, c *codec) { c.name(1, a) })
	c.wallTime(8, &e.Start)
	c.wallTime(9, &e.End)
	c.maybeSeconds(10, &e.Peak)
	c.name(11, &e.Cause)
	text(c, 12, &e.Reason)
	text(c, 13, &e.Transaction)
	integer(c, 14, &e.Blocker)
	c.flag(15, &e.StartUnseen)
	c.flag(16, &e.EndUnseen)
}

// episode codes a pointer to an episode of the log, by its ID.
func (c *codec) episode(n number, e **Episode) {
	var id string
	if *e != nil {
		id = (*e).ID
	}
	text(c, n, &id)
	if c.restoring && id != "" {
		*e = c.episodes[id]
	}
}

func (o *outage) code(c *codec) {
	c.episode(1, &o.Episode)
	c.instant(2, &o.answersSince)
	c.instant(3, &o.last)
	c.flag(4, &o.interrupted)
}

func (s *openEpisodes) code(c *codec) {
	c.name(1, &s.cause)
	c.instant(2, &s.causeSince)
	message(c, 3, &s.trouble, (*openEpisode).code)
	array(c, 4, s.anomalies[:], (*openEpisode).code)
	c.flag(5, &s.isWatched)
}

func (e *openEpisode) code(c *codec) {
	c.episode(1, &e.Episode)
	if e.Episode == nil {
		return
	}
	c.instant(2, &e.last)
	c.seconds(3, &e.top)
	c.byCause(4, &e.rise)
	c.byCause(5, &e.riseAtProgress)
	c.name(6, &e.lastCause)
	text(c, 7, &e.lastReason)
	c.flag(8, &e.interrupted)
}

func (c *codec) byCause(n number, figures *[causeCount]reading.Seconds) {
	type entry struct {
		cause  Cause
		figure reading.Seconds
	}
	var entries []entry
	for cause, figure := range figures {
		if figure != 0 {
			entries = append(entries, entry{Cause(cause), figure})
		}
	}
	list(c, n, &entries, func(e *entry, c *codec) {
		c.name(1, &e.cause)
		c.seconds(2, &e.figure)
	})
	for _, e := range entries {
		figures[e.cause] = e.figure
	}
}

func (t *Tracker) codeCounters(c *codec) {
	names := slices.SortedFunc(maps.Keys(t.counters), func(a, b channelName) int {
		return cmp.Or(cmp.Compare(a.server, b.server), cmp.Compare(a.channel, b.channel))
	})
	list(c, 1, &names, func(name *channelName, c *codec) {
		text(c, 1, &name.server)
		text(c, 2, &name.channel)
		counts := t.countersOf(*name)
		integer(c, 3, &counts.watched)
		array(c, 4, counts.within[:], codeInteger)
		array(c, 5, counts.anomalies[:], codeInteger)
	})
}
