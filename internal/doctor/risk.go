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
