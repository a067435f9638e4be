package doctor

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// lowHeadroom matches the default of TruelagBinlogHeadroomLow.
const lowHeadroom reading.Seconds = 3600

// risks are what may cost data, whatever the lag's cause.
func (p patient) risks() (found []Finding) {
	if p.Headroom.Known && p.Headroom.Value < lowHeadroom && p.State != lag.CaughtUp && !p.isRefusedForUnsent() {
		found = find(Critical, "binlog_headroom", "its source may soon purge a binlog that it still needs",
			p.retentionAdvice(),
			fmt.Sprintf("%v left", p.Headroom.Value), p.progress())
	}
	found = slices.Concat(found, lostTransactions(p.topology.Name, p.Server, p.Lost))
	if p.Unsent.Value > 0 {
		found = slices.Concat(found, find(Warning, "unsent_transactions", "a server upstream lists GTIDs that it is never going to send",
			unsentAdvice+" Until then, a connection by GTID is refused or sends them again.",
			"GTIDs that its source has passed over: "+count(p.Unsent.Value)))
	}
	if p.Errant.Value > 0 {
		found = slices.Concat(found, find(Warning, "errant_transactions", "it has transactions that its sources lack, so it is not safe to promote",
			p.errantAdvice(), "transactions that its source lacks: "+count(p.Errant.Value)))
	}
	return found
}

func (p patient) errantAdvice() string {
	if p.server().Flavor == "mariadb" {
		return "Its gtid_binlog_state shows its own writes; loading a dump or ANALYZE TABLE also makes some. Undo any that changed rows. " +
			"Then, if no replica follows it, run RESET MASTER there, which keeps its place in replication. Keep it read-only."
	}
	return "Find the GTIDs that its source lacks. If someone wrote them here, undo their changes, and keep it read-only. " +
		"Then commit empty transactions under them on the origin."
}

// isRefusedForUnsent reports whether the source has turned it away for GTIDs that were never in a binlog.
func (p patient) isRefusedForUnsent() bool {
	return p.Unsent.Value > 0 && errno.IsCannotSend(p.ReceiverErrno.Value)
}

const unsentAdvice = "A dump was loaded upstream, or a channel was started past them. Copy any rows that it lacks, then add the GTIDs to its gtid_purged."

func lostTransactions(topology, server string, lost reading.Maybe[uint64]) []Finding {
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
	case reading.RDSRetention:
		return fmt.Sprintf("Raise %s on %s now, with CALL mysql.rds_set_configuration('%[1]s', HOURS).", setting, p.sourceName()) + rebuild
	}
	return fmt.Sprintf("Raise %s on %s now.", setting, p.sourceName()) + rebuild
}
