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
}

// keepOutages starts an episode for each server that has fallen silent, and ends those of servers that answer steadily again.
func (ev evaluation) keepOutages() {
	for _, n := range ev.nodes {
		o := ev.episodes.outages[n.Name]
		switch {
		case n.Kind == Pipeline:
		case o == nil:
			ev.startOutageIfSilent(n)
		case !ev.up(n):
			o.answersSince = time.Time{}
		case o.answersSince.IsZero():
			o.answersSince = n.Answered
		case n.Answered.Sub(o.answersSince) >= episodeGap:
			o.End = o.answersSince
			delete(ev.episodes.outages, n.Name)
		}
	}
}

func (ev evaluation) startOutageIfSilent(n *node) {
	// The time before truelag watched the server is no part of its outage.
	silentSince := later(n.Answered, ev.restart.at)
	patience := max(episodeGap, Expiry(ev.opts.Interval))
	if !n.hasAnswered() {
		silentSince = cmp.Or(ev.episodes.soughtSince[n.Name], ev.now)
		ev.episodes.soughtSince[n.Name] = silentSince
		patience = max(patience, StartGrace)
	}
	if ev.now.Sub(silentSince) <= patience {
		return
	}
	e := &Episode{Kind: OutageEpisode, Server: n.Name, Start: silentSince, Reason: "it does not answer"}
	ev.episodes.add(e)
	ev.episodes.outages[n.Name] = &outage{Episode: e}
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
	for name, o := range t.episodes.outages {
		if t.byName[name] == nil {
			o.End = later(o.Start, t.recordedAt)
			delete(t.episodes.outages, name)
		}
	}
}
