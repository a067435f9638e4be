package monitor

import (
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/maintenance"
	"github.com/truelag/truelag/internal/status"
)

// maintenanceValue is the key under which a topology's schedule is saved.
const maintenanceValue = "maintenance"

// Maintain begins or ends a maintenance of a server or a pipeline. The request must be valid. Once the change is on disk,
// it returns the maintenance that the server is then in, or nil.
func (m *Monitor) Maintain(topology, server string, r maintenance.Request) (current *status.Maintenance, err error) {
	t, ok := m.find(topology)
	if !ok {
		return nil, fmt.Errorf("%w: there is no topology %.100q", ErrNoServer, topology)
	}
	t.track(func(*lag.Tracker) { current, err = t.changeMaintenance(server, r) })
	if err != nil {
		return nil, err
	}
	return current, m.saveDecision(t.snapshot)
}

// changeMaintenance needs the mutex.
func (t *topology) changeMaintenance(server string, r maintenance.Request) (*status.Maintenance, error) {
	now := time.Now()
	// Discovery may drop a server while it is being worked on. Its maintenance can still be extended or ended.
	if t.maintenance.Of(server, now) == nil {
		if err := t.requireMember(server); err != nil {
			return nil, err
		}
	}
	if t.tracker.Resuming() {
		return nil, ErrResuming
	}
	if err := t.maintenance.Change(server, r, now); err != nil {
		return nil, err
	}
	event := t.log.Info().Str("server", server).Str("reason", r.Reason)
	if r.End {
		event.Msg("an operator has asked to end the maintenance")
	} else {
		event.Stringer("for", r.For).Msg("maintenance begins")
	}
	refreshed := t.refresh()
	return t.maintenance.Of(server, refreshed.at), nil
}

// applyMaintenance marks the servers that are in maintenance. It needs the mutex.
func (t *topology) applyMaintenance(s *status.Topology, now time.Time) {
	// Until the servers have been read again, the status says nothing about who has caught up or who waits.
	if !t.tracker.Resuming() {
		t.advanceMaintenance(s, now)
	}
	t.maintenance.Mark(s, now)
}

func (t *topology) advanceMaintenance(s *status.Topology, now time.Time) {
	ended := t.maintenance.Advance(s, now)
	for _, e := range ended {
		event := t.log.Warn()
		if e.Outcome == maintenance.CaughtUp {
			event = t.log.Info()
		}
		event.Str("server", e.Server).Str("reason", e.Reason).Str("because", string(e.Outcome)).Msg("maintenance has ended")
	}
	if len(ended) > 0 {
		t.keepMaintenance(now)
	}
}

// keepMaintenance needs the mutex.
func (t *topology) keepMaintenance(now time.Time) {
	t.memory.keep(maintenanceValue, t.maintenance.Save(now))
}

// restoreMaintenance needs the mutex, and the time that has passed since the state was saved.
func (t *topology) restoreMaintenance(now time.Time, elapsed time.Duration) {
	var saved maintenance.Saved
	if t.memory.recall(maintenanceValue, &saved) {
		// The moment of saving is moved to today's clock in the same way as the end of an override.
		t.maintenance.Restore(saved, savedOverride{Until: saved.At}.end(now, elapsed))
	}
}
