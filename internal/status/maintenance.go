package status

import (
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// Maintenance says that an operator has taken a server or a pipeline out of the alerts and the throttle.
type Maintenance struct {
	Reason       string          `json:"reason"`
	Since        time.Time       `json:"since"`
	Until        time.Time       `json:"until"`             // when the work ends, or ended
	CatchUpUntil time.Time       `json:"catch_up_until"`    // when the maintenance ends at the latest
	CatchingUp   bool            `json:"catching_up"`       // Until has passed
	Remaining    reading.Seconds `json:"remaining_seconds"` // to Until, and after that to CatchUpUntil
}

func (m Maintenance) String() string {
	remaining := m.Remaining.Duration().Round(time.Second)
	if m.CatchingUp {
		return fmt.Sprintf("catching up after maintenance (%s), at most %s left", m.Reason, remaining)
	}
	return fmt.Sprintf("in maintenance (%s), %s left", m.Reason, remaining)
}

// MaintenanceNote says why the alerts and the throttle leave a replica out. It is empty if they do not.
func (r *Replica) MaintenanceNote() string {
	switch {
	case r.Maintenance != nil:
		return r.Maintenance.String()
	case r.UpstreamMaintenance != "":
		return "behind because of the maintenance of " + r.UpstreamMaintenance
	}
	return ""
}

// AffectedByMaintenance reports whether a replica is in maintenance, or is behind because a server above it is.
func (r *Replica) AffectedByMaintenance() bool {
	return r.Maintenance != nil || r.UpstreamMaintenance != ""
}
