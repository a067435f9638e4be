package lag

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// A transaction that no timeline covers is dated by what the replica tells while it runs: performance_schema, the
// heartbeat or Seconds_Behind. Those go quiet when the applier stops, and the transaction is no younger for that.

// datedLag is the last lag that was known for a link while it certainly lacked something.
type datedLag struct {
	lag, hop  estimate
	at        time.Time
	appliedAt time.Time // the link's, which changes when it applies anything
}

// dateGrace is how long a date outlasts its transaction. Seconds_Behind blinks to 0 between two transactions.
const dateGrace = time.Second

// rememberDate keeps a lag that has just been dated, for as long as the link certainly lacks something.
func (ev evaluation) rememberDate(l *link, f measurement) {
	switch {
	case f.hop.floor == 0:
		l.dated = datedLag{}
	case f.lag.Known && !f.isRemembered:
		l.dated = datedLag{lag: f.lag, hop: f.hop, at: ev.now, appliedAt: l.appliedAt}
	}
}

// useRememberedDate fills in a lag that nothing dates now, from the one that was last dated.
func (ev evaluation) useRememberedDate(l *link, f *measurement) {
	if f.lag.Known || f.hop.floor == 0 {
		return
	}
	elapsed := ev.now.Sub(l.dated.at)
	moved := !l.appliedAt.Equal(l.dated.appliedAt)
	if !l.dated.lag.Known || (moved && elapsed > dateGrace) || len(f.links) > 0 {
		return
	}
	f.isRemembered = true
	f.lag = f.lag.or(l.dated.lag.after(elapsed, moved))
	f.hop = f.hop.or(l.dated.hop.after(elapsed, moved))
}

// after ages an estimate. If the replica has moved on, the old date is only the earliest that the new one can be.
func (e estimate) after(elapsed time.Duration, moved bool) estimate {
	if !e.Known {
		return estimate{}
	}
	e.Value += reading.InSeconds(elapsed)
	if moved {
		e.uncertainty, e.floor = e.Value, 0
	}
	return e
}
