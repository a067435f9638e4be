package status

import "github.com/truelag/truelag/internal/lag"

// What names an episode in one word: its anomaly, "outage", or the cause of its lag.
func (e Episode) What() string {
	switch {
	case e.Anomaly.Known:
		return e.Anomaly.Value.String()
	case e.Kind == lag.OutageEpisode:
		return string(e.Kind)
	}
	return e.Cause.String()
}

// EpisodeMaintenance is the maintenance in which an episode fell.
type EpisodeMaintenance struct {
	Server    string `json:"server"` // the episode's own, or one upstream
	Reason    string `json:"reason"`
	IsPartial bool   `json:"partial"` // the episode began before the maintenance, or outlasted it
}

// MaintenanceNote says for people that the episode fell in a maintenance. It is empty if it did not.
func (e Episode) MaintenanceNote() string {
	m := e.Maintenance
	if m == nil {
		return ""
	}
	note := "in maintenance"
	if m.Server != e.Server {
		note = "in the maintenance of " + m.Server
	}
	if m.IsPartial {
		note = "partly " + note
	}
	return note + " (" + m.Reason + ")"
}
