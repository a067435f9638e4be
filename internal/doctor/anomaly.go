package doctor

import (
	"fmt"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const distrustAdvice = "Believe truelag's figure. Load balancers and throttlers that read the server's are being misled. " +
	"Point load balancers at /health/TOPOLOGY/SERVER, and throttlers at /check."

// anomalyTexts holds the finding's severity and words for each lag.Anomaly.
var anomalyTexts = [len(lag.AllAnomalies)]struct {
	severity        Severity
	summary, advice string
}{
	lag.FalseZero:    {Warning, "Seconds_Behind said 0 while there was lag, as it counts only what has arrived", distrustAdvice},
	lag.ZeroFlapping: {Warning, "Seconds_Behind drops to 0 whenever the relay log runs dry, and then comes back", distrustAdvice},
	lag.BigTransactionJump: {
		Note, "Seconds_Behind leapt, as it counts from a statement's start and not from its commit",
		"Nothing, if true lag stayed low. Otherwise have the job work in chunks.",
	},
	lag.ClockSkew: {
		Warning, "a clock has moved since the replica connected, and Seconds_Behind is off by as much",
		"Fix time synchronisation on both hosts. Reconnecting to the source then samples the clocks again.",
	},
}

// anomalies explains why Seconds_Behind misleads. One fault often raises the same anomaly on every replica, so there is
// one finding for each kind of anomaly.
func (index *topologyIndex) anomalies() (found []Finding) {
	for _, anomaly := range lag.AllAnomalies {
		var flagged []*status.Replica
		var names []string
		for i := range index.topology.Replicas {
			replica := &index.topology.Replicas[i]
			if isReported(anomaly, replica) {
				flagged = append(flagged, replica)
				names = append(names, replica.Server)
			}
		}
		if len(flagged) == 0 {
			continue
		}
		text := anomalyTexts[anomaly]
		f := newFinding(text.severity, anomaly.String(), text.summary, text.advice,
			"within the last minute, on "+listFirstFew(names), replicaContext{flagged[0], index}.anomalyEvidence(anomaly))
		if len(flagged) == 1 {
			f.Server = flagged[0].Server
			f.Channel = flagged[0].Channel
		}
		found = append(found, f)
	}
	return found
}

// isReported leaves out a false zero on a replica that is flapping, because the finding for flapping already covers it.
func isReported(anomaly lag.Anomaly, replica *status.Replica) bool {
	if anomaly == lag.FalseZero && replica.Anomalies[lag.ZeroFlapping].Raised {
		return false
	}
	return replica.Anomalies[anomaly].Raised
}

func (c replicaContext) anomalyEvidence(a lag.Anomaly) string {
	switch a {
	case lag.ClockSkew:
		return fmt.Sprintf("the clocks of %s and its source differ by %v, and did by %v then", c.Server, c.ClockDiff.Value, c.ClockDiffAtConnect.Value)
	case lag.BigTransactionJump:
		const anomalyStaysRaised reading.Seconds = 60
		if culprit, ok := c.topology.Inspections.FindTransaction("", c.now, anomalyStaysRaised+c.Peak.Value).Get(); ok {
			return "the biggest transaction of that time: " + culprit.String()
		}
	}
	return formatIf(c.Peak.Known && c.ByMySQL.Known, "true lag on %s reached %v; the server now says %v", c.Server, c.Peak.Value, c.ByMySQL.Value)
}
