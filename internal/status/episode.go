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
