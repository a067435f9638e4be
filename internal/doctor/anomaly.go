package doctor

import (
	"fmt"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

const distrust = "Believe truelag's figure. Load balancers and throttlers that read the server's are being misled."

var explanations = [len(lag.AllAnomalies)]struct {
	severity        Severity
	summary, advice string
}{
	lag.FalseZero:    {Warning, "Seconds_Behind said 0 while there was lag, as it counts only what has arrived", distrust},
	lag.ZeroFlapping: {Warning, "Seconds_Behind drops to 0 whenever the relay log runs dry, and then comes back", distrust},
	lag.BigTransactionJump: {
		Note, "Seconds_Behind leapt, as it counts from a statement's start and not from its commit",
		"Nothing, if true lag stayed low. Otherwise have the job work in chunks.",
	},
	lag.ClockSkew: {
		Warning, "a clock has moved since the replica connected, and Seconds_Behind is off by as much",
		"Fix time synchronisation on both hosts. Reconnecting to the source then samples the clocks again.",
	},
}

// anomalies say why the servers' own figure is not to be believed. One fault often raises
// the same flag on every replica, so there is one finding for each kind.
func (w *ward) anomalies() (found []Finding) {
	t := w.topology
	for _, a := range lag.AllAnomalies {
		var flagged []*status.Replica
		var names []string
		for i := range t.Replicas {
			// Flapping is a false zero, told better.
			if r := &t.Replicas[i]; r.Anomalies[a].Raised && (a != lag.FalseZero || !r.Anomalies[lag.ZeroFlapping].Raised) {
				flagged, names = append(flagged, r), append(names, r.Server)
			}
		}
		if len(flagged) == 0 {
			continue
		}
		e := explanations[a]
		f := find(e.severity, a.String(), e.summary, e.advice, "within the last minute, on "+some(names), anomalyEvidence(a, patient{flagged[0], w}))[0]
		if len(flagged) == 1 {
			f.Server, f.Channel = flagged[0].Server, flagged[0].Channel
		}
		found = append(found, f)
	}
	return found
}

func anomalyEvidence(a lag.Anomaly, p patient) string {
	switch a {
	case lag.ClockSkew:
		return fmt.Sprintf("the clocks of %s and its source differ by %v, and did by %v then", p.Server, p.ClockDiff.Value, p.ClockDiffAtConnect.Value)
	case lag.BigTransactionJump:
		const flagHeld = 60
		if culprit, ok := p.topology.Inspections.Culprit("", p.now, flagHeld+p.Peak.Value).Get(); ok {
			return "the biggest transaction of that time: " + culprit.String()
		}
	}
	return when(p.Peak.Known && p.ByMySQL.Known, "true lag on %s reached %v; the server now says %v", p.Server, p.Peak.Value, p.ByMySQL.Value)
}
