package sim

import (
	"time"

	"github.com/truelag/truelag/internal/lag"
)

// downtime is a time in which truelag does not run, and its state is on disk.
// A kill -9 also loses the readings since the last save, which is the same as a downtime that began then.
type downtime struct {
	saved lag.Saved
	since time.Time
}

// clockStep is how far the host's clock is set back during a downtime.
const clockStep = time.Hour

// restartTruelag starts truelag with no state.
func (w *world) restartTruelag() {
	w.observer = observer{tracker: lag.NewTracker(), violation: w.violation}
	for _, s := range w.servers {
		s.needs = lag.Needs{}
		s.forget()
	}
	w.noteRestart()
	w.configure()
}

// isListening is false until a truelag that has been started with its state has read its servers again.
// To its users, and for what it must have noticed, that time is a part of the downtime.
func (w *world) isListening() bool { return !w.isDown && !w.tracker.Resuming() }

func (w *world) killTruelag() {
	if w.isListening() {
		w.onDisk = downtime{saved: w.tracker.Save(w.now), since: w.now}
	}
	w.isDown = true
}

// resumeTruelag starts truelag with the state that it had. It is then held to all that it knew before.
func (w *world) resumeTruelag(clockStepped bool) {
	if !w.isDown {
		return
	}
	down := w.onDisk
	w.observer = observer{tracker: lag.NewTracker(), violation: w.violation, unsteadyAt: w.now, onDisk: down}
	for _, s := range w.servers {
		s.needs, s.isUnconfirmed = lag.Needs{}, !s.seen.at.IsZero()
		s.unsettle()
	}
	w.configure()

	length := lag.Downtime{Length: w.now.Sub(down.since), Exact: !clockStepped}
	if clockStepped {
		length.Length = max(0, length.Length-clockStep)
	}
	if err := w.tracker.Restore(down.saved, length, w.now); err != nil {
		w.violate(Expectation, w.servers[0], "the saved state does not load: %v", err)
	}
}
