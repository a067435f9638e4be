package monitor

import (
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// WithTracker lets a test ask a topology's tracker what no status shows, at the moment of a new status.
func (m *Monitor) WithTracker(topology string, use func(*lag.Tracker, status.Topology, time.Time)) {
	t, _ := m.find(topology)
	t.track(func(tracker *lag.Tracker) {
		latest := t.refresh()
		use(tracker, latest.Topology, latest.at)
	})
}
