package lag

import (
	"time"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// A replica on MySQL 8 and later keeps the commit times of the last transactions that it has handled, even once it has stopped.
// What it lacks is no older than one that it has applied, and no younger than one that it has only received.

// keptCommits are a link's reading.ChannelCommits, on truelag's clock.
type keptCommits struct {
	applied, applying, queued datedCommit
	source                    *node
	readAt                    time.Time
	isWanted                  bool
}

// ObserveCommitTimes takes a reading of the commit times that a replica has kept, by channel.
func (t *Tracker) ObserveCommitTimes(name string, channels map[string]reading.ChannelCommits, read time.Time) {
	for _, l := range t.byName[name].links {
		kept := keptCommits{source: l.source, readAt: read, isWanted: l.dated.kept.isWanted}
		if l.source != nil && !l.repointed {
			c := channels[l.Name]
			dated := t.dateCommits(l, []reading.Commit{c.Applied, c.Applying, c.Queued})
			kept.applied, kept.applying, kept.queued = dated[0], dated[1], dated[2]
		}
		l.dated.kept = kept
	}
}

// byKeptCommits bounds the age of the first transaction that l lacks: since its source logged it, and since its origin did.
func (ev evaluation) byKeptCommits(l *link, s shortfall) (logged, origin estimate) {
	kept := &l.dated.kept
	// The times stay good for as long as the replica has not moved. If it has, they are read again.
	isStale := l.appliedAt.After(kept.readAt) && ev.now.Sub(kept.readAt) > nearFor
	if kept.source != l.source || isStale {
		return estimate{}, estimate{}
	}
	var missing position.Set
	if have, ok := l.appliedGTIDs(); ok {
		missing = l.source.gtids.head.Set.Minus(have)
	}
	var loggedOn, originOn date
	if before, ok := kept.notAfter(missing); ok {
		loggedOn.earliest, originOn.earliest = before.logged.earliest, l.originsAfter(before)
	}
	for _, lacked := range [...]datedCommit{kept.queued, kept.applying} {
		if !lacked.GTID.IsZero() && missing.Has(lacked.GTID) {
			loggedOn.latest, originOn.latest = lacked.logged.latest, lacked.origin.latest
		}
	}
	if isFirstOf(missing, kept.applying.GTID) {
		loggedOn = kept.applying.logged
		if !originOn.earliest.IsZero() {
			originOn = kept.applying.origin
		}
	}
	return ev.ageOf(l, s, s.logged, loggedOn), ev.ageOf(l, s, l.originCommitOf(s), originOn)
}

// notAfter returns a transaction that comes no later in the source's binlog than the first missing one.
func (k *keptCommits) notAfter(missing position.Set) (datedCommit, bool) {
	c := k.applied
	hasApplying := !k.applying.Logged.IsZero()
	if hasApplying && (isFirstOf(missing, k.applying.GTID) || k.applying.Logged.Before(c.Logged)) {
		c = k.applying
	}
	// Workers that commit out of order can leave a gap before it.
	for first := range missing.Ranges() {
		if first.Stream == c.GTID.Stream && first.Seq < c.GTID.Seq {
			return datedCommit{}, false
		}
	}
	return c, !c.Logged.IsZero()
}

// isFirstOf reports whether g certainly comes before all the other transactions of a set.
func isFirstOf(set position.Set, g position.GTID) bool {
	for first := range set.Ranges() {
		return set.Streams() == 1 && first == g
	}
	return false
}
