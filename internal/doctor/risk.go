package doctor

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/snapshot"
)

// lowHeadroom matches the default of TruelagBinlogHeadroomLow.
const lowHeadroom lag.Seconds = 3600

// risks are what may cost data, whatever the lag's cause.
func (p patient) risks() (found []Finding) {
	if p.Headroom.Known && p.Headroom.Value < lowHeadroom && p.State != lag.CaughtUp {
		found = find(Critical, "binlog_headroom", "its source may soon purge a binlog that it still needs",
			p.retentionAdvice(),
			fmt.Sprintf("%v left", p.Headroom.Value), p.progress())
	}
	found = slices.Concat(found, lostTransactions(p.topology.Name, p.Server, p.Lost))
	if p.Unsent.Value > 0 {
		found = slices.Concat(found, find(Warning, "unsent_transactions", "a server upstream lists GTIDs that it is never going to send",
			"A dump was loaded there, or a channel was started past them. Copy any rows that it lacks, then add the GTIDs to its gtid_purged. "+
				"Until then, a connection by GTID is refused or sends them again.",
			"GTIDs that its source has passed over: "+count(p.Unsent.Value)))
	}
	if p.Errant.Value > 0 {
		found = slices.Concat(found, find(Warning, "errant_transactions", "someone wrote on it, so it is not safe to promote",
			"Find the GTIDs that its source lacks, undo their changes, and commit empty transactions under them on the origin. Keep it read-only.",
			"transactions that its source lacks: "+count(p.Errant.Value)))
	}
	return found
}

func lostTransactions(topology, server string, lost lag.Maybe[uint64]) []Finding {
	if lost.Value == 0 {
		return nil
	}
	found := find(Warning, "lost_transactions", "a failover left transactions behind",
		fmt.Sprintf("Save the old source's binlogs, and decide what to replay before it rejoins. Then run `truelag acknowledge %s/%s`.", topology, server),
		"committed on the old source and never received: "+count(lost.Value))
	found[0].Server = server
	return found
}

// retentionAdvice names the setting by which the source purges.
func (p patient) retentionAdvice() string {
	const rebuild = " After a purge it must be rebuilt."
	setting := p.servers[p.Source].Settings.RetentionSetting
	switch setting {
	case "":
		return p.sourceName() + " purges no binlog by itself. Find the job or the person that runs PURGE BINARY LOGS." + rebuild
	case snapshot.RDSRetention:
		return fmt.Sprintf("Raise %s on %s now, with CALL mysql.rds_set_configuration('%[1]s', HOURS).", setting, p.sourceName()) + rebuild
	}
	return fmt.Sprintf("Raise %s on %s now.", setting, p.sourceName()) + rebuild
}
