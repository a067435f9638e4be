package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// A transaction that no timeline covers is dated by the source's binlog, if truelag may read it (excerpt.go). Otherwise it
// is dated by what the replica tells while it runs: performance_schema, the heartbeat or Seconds_Behind.
// Those go quiet when the applier stops, and the transaction is no younger for that.

// datedLag is all that dates a link's lag where no timeline does.
type datedLag struct {
	rememberedLag
	excerpts excerpts
	kept     keptCommits
}

// rememberedLag is the last lag that was known for a link while it certainly lacked something.
type rememberedLag struct {
	lag, hop  estimate
	at        time.Time
	appliedAt time.Time // the link's, which changes when it applies anything
}

// dateGrace is how long a date outlasts its transaction. Seconds_Behind blinks to 0 between two transactions.
const dateGrace = time.Second

// rememberDate keeps a lag that has just been dated, for as long as the link certainly lacks something.
// It also notes what is still undated.
func (ev evaluation) rememberDate(l *link, f measurement) {
	ev.noteUndated(l, f)
	switch {
	case f.hop.floor == 0 && (f.lag.floor == 0 || len(f.links) == 0):
		l.dated.rememberedLag = rememberedLag{}
	case f.lag.Known && !f.isRemembered:
		l.dated.rememberedLag = rememberedLag{lag: f.lag, hop: f.hop, at: ev.now, appliedAt: l.appliedAt}
	}
}

// useRememberedDate fills in a lag that nothing dates now, from the one that was last dated.
func (ev evaluation) useRememberedDate(l *link, f *measurement) {
	if !f.lag.Known && f.lag.isNearCeiling {
		f.isRemembered = true
		f.lag = f.lag.atCeiling()
		f.hop = f.hop.atCeiling()
	}
	elapsed := ev.now.Sub(l.dated.at)
	if !f.lag.Known && ev.followsUnwatchedBacklog(l, f) {
		f.isRemembered = true
		f.lag = f.lag.or(l.dated.lag.after(elapsed, true))
	}
	if f.lag.Known || f.hop.floor == 0 {
		return
	}
	moved := !l.appliedAt.Equal(l.dated.appliedAt)
	if !l.dated.lag.Known || (moved && elapsed > dateGrace) || len(f.links) > 0 {
		return
	}
	f.isRemembered = true
	f.lag = f.lag.or(l.dated.lag.after(elapsed, moved))
	f.hop = f.hop.or(l.dated.hop.after(elapsed, moved))
}

// followsUnwatchedBacklog is for a replica that keeps up with an intermediate which works off transactions that no timeline
// dates. Now and then it lacks one that the intermediate has only just logged, and that nothing can have dated yet.
func (ev evaluation) followsUnwatchedBacklog(l *link, f *measurement) bool {
	if !f.hop.Known || f.lag.floor == 0 || l.dated.lag.method != Position || !ev.wasJustDated(l) {
		return false
	}
	hasBacklog := false
	for _, feed := range f.links {
		isDated := feed.originLag.Known || feed.originLag.isNearCeiling || ev.wasJustDated(feed)
		if !isDated || feed.isBroken() || feed.sourceSince.After(l.dated.at) {
			return false
		}
		s := feed.shortfall()
		hasBacklog = hasBacklog || (s.missing && !s.logged.usable(ev.now))
	}
	return hasBacklog
}

func (ev evaluation) wasJustDated(l *link) bool {
	return l.dated.lag.Known && ev.now.Sub(l.dated.at) <= dateGrace && l.sourceSince.Before(l.dated.at)
}

// after ages an estimate. If the replica has moved on, the old date is only the earliest that the new one can be.
func (e estimate) after(elapsed time.Duration, moved bool) estimate {
	if !e.Known {
		return estimate{}
	}
	e.Value += reading.InSeconds(elapsed)
	if e.ceiling.Known {
		e.ceiling.Value += reading.InSeconds(elapsed)
	}
	if moved {
		e.uncertainty, e.floor = max(e.uncertainty, e.Value), 0
	}
	return e
}

// atCeiling is for a replica that moves faster than it can be dated. Its lag is that of a moment ago, or less.
func (e estimate) atCeiling() estimate {
	if e.Known || !e.isNearCeiling {
		return e
	}
	return estimate{Maybe: e.ceiling, uncertainty: e.ceiling.Value - e.floor, floor: e.floor, method: Position, isFromBinlog: true}
}
