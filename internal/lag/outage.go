package lag

import (
	"cmp"
	"maps"
	"time"
)

// outage is the episode of a server that does not answer, while it lasts.
type outage struct {
	*Episode
	answersSince time.Time // zero while it is silent
	last         time.Time // when it was last seen to be silent
	// interrupted says that a gap in the watch began while it lasted, and that it has not been seen since.
	interrupted bool
}

// keepOutages starts an episode for each server that has fallen silent, and ends those of servers that answer steadily again.
func (ev evaluation) keepOutages() {
	for _, n := range ev.nodes {
		o := ev.episodes.outages[n.Name]
		switch {
		case n.Kind == Pipeline:
		case o == nil:
			ev.startOutageIfSilent(n)
		case o.interrupted && (ev.up(n) || !o.answersSince.IsZero()):
			ev.endOutage(n.Name)
		case o.interrupted && ev.now.Sub(ev.watch.since) <= ev.patience():
			// It has not had the time to answer since the gap.
		case !ev.up(n):
			*o = outage{Episode: o.Episode, last: ev.now}
		case o.answersSince.IsZero():
			o.answersSince = n.Answered
		case n.Answered.Sub(o.answersSince) >= episodeGap:
			ev.endOutage(n.Name)
		}
	}
}

// patience is how long a server may be silent without an outage.
func (ev evaluation) patience() time.Duration { return max(episodeGap, Expiry(ev.opts.Interval)) }

func (ev evaluation) startOutageIfSilent(n *node) {
	silentSince, patience := n.Answered, ev.patience()
	if !n.hasAnswered() {
		silentSince = cmp.Or(ev.episodes.soughtSince[n.Name], ev.now)
		ev.episodes.soughtSince[n.Name] = silentSince
		patience = max(patience, StartGrace)
	}
	// The time before truelag watched the server is no part of its outage.
	silentSince = later(silentSince, ev.watch.since)
	if ev.now.Sub(silentSince) <= patience {
		return
	}
	e := &Episode{Kind: OutageEpisode, Server: n.Name, Start: silentSince, Reason: "it does not answer"}
	e.StartUnseen = silentSince.After(n.Answered)
	ev.episodes.add(e)
	ev.episodes.outages[n.Name] = &outage{Episode: e, last: ev.now}
}

// endOutage ends an outage at the server's first answer. If truelag has not seen that, it ends when it was last seen.
func (t *Tracker) endOutage(name string) {
	o := t.episodes.outages[name]
	o.End = o.answersSince
	if o.End.IsZero() {
		o.End, o.EndUnseen = later(o.Start, o.last), true
	}
	delete(t.episodes.outages, name)
}

// ExplainOutage gives the reason why a server does not answer. It does nothing unless the server has an outage.
func (t *Tracker) ExplainOutage(name, reason string) {
	o := t.episodes.outages[name]
	if o != nil && reason != "" {
		o.Reason = reason
	}
}

func (t *Tracker) endOutagesOfFormerMembers() {
	maps.DeleteFunc(t.episodes.soughtSince, func(name string, _ time.Time) bool { return t.byName[name] == nil })
	for name := range t.episodes.outages {
		if t.byName[name] == nil {
			t.endOutage(name)
		}
	}
}
