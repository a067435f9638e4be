package lag

import (
	"github.com/truelag/truelag/internal/reading"
)

// auroraRowLife is how long the lag that Aurora has measured for a reader stays good.
const auroraRowLife reading.Seconds = 10

// measureAurora takes Aurora's own figure for an instance that is up. Aurora shows no position that truelag could date.
func (ev evaluation) measureAurora(n *node) memberLag {
	a := n.Aurora
	lag := estimate{Maybe: a.Lag, uncertainty: reading.InSeconds(ev.now.Sub(n.Asked)), method: Aurora}
	switch {
	case a.IsWriter():
		lag.Maybe = reading.Some[reading.Seconds](0)
	case !a.Lag.Known:
		return memberLag{reason: a.Failure}
	case a.Writer == "":
		// The figure is then against the storage of its own region only.
		return memberLag{reason: "its cluster has no writer: it is failing over, or is a secondary cluster of a global database"}
	case max(a.Age, -a.Age) > auroraRowLife:
		return memberLag{reason: "Aurora has not updated its row in information_schema.replica_host_status lately"}
	default:
		lag.uncertainty += max(0, a.Age) // it may have stood still since Aurora measured it
	}
	return memberLag{lag: lag, hop: lag}
}

// auroraWriterOf returns the listed writer of a reader's cluster, or nil.
func (t *Tracker) auroraWriterOf(reader *node) *node {
	for _, n := range t.clusterOf(reader).nodes {
		if n != reader && n.Aurora != nil && n.Aurora.IsWriter() {
			return n
		}
	}
	return nil
}
