package maintenance

import (
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const (
	// By default, a server may take as long to catch up as its maintenance lasted, within these bounds.
	// That is enough for a replica that applies twice as fast as its source writes.
	minDefaultCatchUp = time.Minute
	maxDefaultCatchUp = 24 * time.Hour

	// stoppedPatience, and two intervals, is how long a replica may be seen stopped after the stated time.
	// A script runs START REPLICA and ends the window at once, before any reading has shown the threads running.
	stoppedPatience = 3 * time.Second
	// stuckPatience is how long it may apply nothing, or not answer. A receiver may wait 60 s before it connects again.
	stuckPatience = 75 * time.Second
)

// Window is one maintenance of one server or pipeline. Its JSON is stored in the state file.
type Window struct {
	Server  string                       `json:"server"`
	Reason  string                       `json:"reason"`
	Since   time.Time                    `json:"since"`
	Until   time.Time                    `json:"until"`
	CatchUp reading.Maybe[time.Duration] `json:"catch_up"` // unknown for the default
	Waiting []Channel                    `json:"waiting"`  // the channels below the server that it has made fall behind

	progress      progress // as last seen after Until
	progressSince time.Time
}

// Outcome says, for the log, why a window has ended.
type Outcome string

// The outcomes.
const (
	goesOn    Outcome = ""
	CaughtUp  Outcome = "it has caught up"
	Stopped   Outcome = "its replication is stopped"
	Stuck     Outcome = "it makes no progress, or does not answer"
	OutOfTime Outcome = "its time to catch up is over"
)

func (w *Window) setCatchUp(r Request) {
	if r.CatchUp.Known {
		w.CatchUp = r.CatchUp
	}
}

func (w *Window) catchUpUntil() time.Time {
	if w.CatchUp.Known {
		return w.Until.Add(w.CatchUp.Value)
	}
	lasted := w.Until.Sub(w.Since)
	return w.Until.Add(min(max(lasted, minDefaultCatchUp), maxDefaultCatchUp))
}

// outcome notes the server's progress, and says whether the window ends with it.
func (w *Window) outcome(p progress, interval time.Duration, now time.Time) Outcome {
	if now.Before(w.Until) {
		return goesOn
	}
	if p != w.progress || w.progressSince.Before(w.Until) {
		w.progress = p
		w.progressSince = now
	}
	unchangedFor := now.Sub(w.progressSince)
	switch {
	case p == finished:
		return CaughtUp
	case !now.Before(w.catchUpUntil()):
		return OutOfTime
	case p == halted && unchangedFor >= stoppedPatience+2*interval:
		return Stopped
	case p == blocked && unchangedFor >= stuckPatience:
		return Stuck
	}
	return goesOn
}

func (w *Window) describe(now time.Time) *status.Maintenance {
	m := &status.Maintenance{Reason: w.Reason, Since: w.Since, Until: w.Until, CatchUpUntil: w.catchUpUntil()}
	m.CatchingUp = !now.Before(w.Until)
	m.Remaining = reading.InSeconds(m.Until.Sub(now))
	if m.CatchingUp {
		m.Remaining = reading.InSeconds(m.CatchUpUntil.Sub(now))
	}
	return m
}
