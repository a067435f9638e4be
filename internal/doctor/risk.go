package doctor

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/lag"
)

// lowHeadroom matches the default of TruelagBinlogHeadroomLow.
const lowHeadroom lag.Seconds = 3600

// risks are what may cost data, whatever the lag's cause.
func (p patient) risks() (found []Finding) {
	if p.Headroom.Known && p.Headroom.Value < lowHeadroom && p.State != lag.CaughtUp {
		found = find(Critical, "binlog_headroom", "its source may soon purge a binlog that it still needs",
			"Raise binlog_expire_logs_seconds on "+p.sourceName()+" now. After a purge it must be rebuilt.",
			fmt.Sprintf("%v left", p.Headroom.Value), p.progress())
	}
	if p.Lost.Value > 0 {
		found = slices.Concat(found, find(Warning, "lost_transactions", "a failover left transactions behind",
			"Save the old source's binlogs, and decide what to replay before it rejoins.",
			"committed on the old source and never received: "+count(p.Lost.Value)))
	}
	if p.Errant.Value > 0 {
		found = slices.Concat(found, find(Warning, "errant_transactions", "someone wrote on it, so it is not safe to promote",
			"Find the GTIDs that its source lacks, undo their changes, and commit empty transactions under them on the origin. Keep it read-only.",
			"transactions that its source lacks: "+count(p.Errant.Value)))
	}
	return found
}

// anomalies say why the server's own figure is not to be believed.
func (p patient) anomalies() (found []Finding) {
	const distrust = "Believe truelag's figure. Load balancers and throttlers that read the server's are being misled."
	for _, a := range p.Anomalies.Raised() {
		evidence := []string{fmt.Sprintf("episode %d was within the last minute", p.Anomalies[a].Episodes),
			when(p.ByMySQL.Known && p.Lag.Known, "it now says %v, and true lag is %v", p.ByMySQL.Value, p.Lag.Value)}
		var summary, advice string
		switch a {
		case lag.FalseZero:
			summary, advice = "Seconds_Behind said 0 while it was behind, as it counts only what has arrived", distrust
		case lag.ZeroFlapping:
			summary, advice = "Seconds_Behind drops to 0 whenever the relay log runs dry, and then comes back", distrust
		case lag.BigTransactionJump:
			summary = "Seconds_Behind leapt, as it counts from a statement's start and not from its commit"
			advice = "Nothing, if true lag stayed low. Otherwise have the job work in chunks."
		case lag.ClockSkew:
			summary = "a clock has moved since it connected, and Seconds_Behind is off by as much"
			advice = "Fix time synchronisation on both hosts. Reconnecting to the source then samples the clocks again."
			evidence = append(evidence, fmt.Sprintf("the clocks differ by %v, and did by %v then", p.ClockDiff.Value, p.ClockDiffAtConnect.Value))
		}
		found = append(found, find(Warning, a.String(), summary, advice, evidence...)...)
	}
	return found
}
