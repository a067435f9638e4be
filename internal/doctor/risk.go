package doctor

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// lowHeadroom matches the default threshold of the alert TruelagBinlogHeadroomLow.
const lowHeadroom reading.Seconds = 3600

// risks reports what may cost data, whatever the cause of the lag is.
func (c replicaContext) risks() (found []Finding) {
	switch {
	case c.isCutOff():
		found = c.purgedBinlog()
	case c.Headroom.Known && c.Headroom.Value < lowHeadroom && c.State != lag.CaughtUp && !c.isRefusedForUnsent():
		found = oneFinding(Critical, "binlog_headroom", "its source may soon purge a binlog that it still needs",
			c.retentionAdvice(),
			fmt.Sprintf("%v left", c.Headroom.Value), c.lagEvidence())
	}
	found = slices.Concat(found, lostTransactions(c.topology.Name, c.Server, c.Lost))
	if c.Unsent.Value > 0 {
		found = slices.Concat(found, oneFinding(Warning, "unsent_transactions", "a server upstream lists GTIDs that it is never going to send",
			unsentAdvice+" Until then, a connection by GTID is refused or sends them again.",
			"GTIDs that its source has passed over: "+formatCount(c.Unsent.Value)))
	}
	if c.Errant.Value > 0 {
		found = slices.Concat(found, oneFinding(Warning, "errant_transactions", "it has transactions that its sources lack, so it is not safe to promote",
			c.errantAdvice(), "transactions that its source lacks: "+formatCount(c.Errant.Value)))
	}
	return found
}

func (c replicaContext) errantAdvice() string {
	if isMariaDB(c.server()) {
		return "Its gtid_binlog_state shows its own writes; loading a dump or ANALYZE TABLE also makes some. Undo any that changed rows. " +
			"Then, if no replica follows it, run RESET MASTER there, which keeps its place in replication. Keep it read-only."
	}
	return "Find the GTIDs that its source lacks. If someone wrote them here, undo their changes, and keep it read-only. " +
		"Then commit empty transactions under them on the origin."
}

// isRefusedForUnsent reports whether the source refuses the replica because it asks for GTIDs that were never in a binlog.
func (c replicaContext) isRefusedForUnsent() bool {
	return c.Unsent.Value > 0 && errno.IsCannotSend(c.ReceiverErrno.Value)
}

const unsentAdvice = "A dump was loaded upstream, or a channel was started past them. Copy any rows that it lacks, then add the GTIDs to its gtid_purged."

func lostTransactions(topology, server string, lost reading.Maybe[uint64]) []Finding {
	if lost.Value == 0 {
		return nil
	}
	found := oneFinding(Warning, "lost_transactions", "a failover left transactions behind",
		fmt.Sprintf("Save the old source's binlogs, and decide what to replay before it rejoins. Then run `truelag acknowledge %s/%s`.", topology, server),
		"committed on the old source and never received: "+formatCount(lost.Value))
	found[0].Server = server
	return found
}

// retentionAdvice names the setting that decides when the source purges its binlog.
func (c replicaContext) retentionAdvice() string {
	const rebuild = " After a purge it must be rebuilt."
	setting := c.servers[c.Source].Settings.RetentionSetting
	switch setting {
	case "":
		return c.sourceName() + " purges no binlog by itself. Find the job or the person that runs PURGE BINARY LOGS." + rebuild
	case reading.RDSRetention:
		return fmt.Sprintf("Raise %s on %s now, with CALL mysql.rds_set_configuration('%[1]s', HOURS).", setting, c.sourceName()) + rebuild
	}
	return fmt.Sprintf("Raise %s on %s now.", setting, c.sourceName()) + rebuild
}
