package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/lag"
)

// byCause explains a native replica's cause.
func (p patient) byCause() []Finding {
	switch p.Cause {
	case lag.CauseApplyError:
		return find(Critical, "apply_error", "the applier has stopped on an error", applyErrorAdvice(p.ApplierErrno.Value), p.Reason, p.progress())
	case lag.CauseConnectionError:
		if p.isRefusedForUnsent() {
			return find(Critical, "connection_error", "its source refuses it, because it lacks GTIDs that were never sent", unsentAdvice, p.Reason, p.progress())
		}
		return find(Critical, "connection_error", "it cannot fetch from its source", connectionAdvice(p.ReceiverErrno.Value), p.Reason, p.progress())
	case lag.CauseThreadStopped:
		return find(Critical, "thread_stopped", "replication was stopped, with no error",
			"Unless a backup or maintenance is under way, run "+p.statement("START %s")+".", p.Reason, p.progress())
	case lag.CauseDetached:
		return find(Critical, "detached", "it has no source, so its data may be going stale",
			"Take it out of the read pool and point it at its source. If it has left for good, remove it from the config. "+
				"If it needs no source, run "+p.acknowledgeCommand()+".", p.Reason, p.progress())
	case lag.CauseSilentLink:
		return p.silentLink("Reconnect with " + p.statement("STOP %s IO_THREAD") + "; " + p.statement("START %s IO_THREAD") +
			", and look for a firewall or proxy that drops packets. A lower " + p.variable("replica_net_timeout") + " finds a dead link sooner.")
	case lag.CauseSlowReceive:
		return p.slowReceive("Check the bandwidth to " + p.sourceName() + " and its load." + p.compressionAdvice())
	case lag.CauseLockWait:
		return p.lockWait()
	case lag.CauseBigTransaction:
		return p.bigTransaction()
	case lag.CauseDDL:
		return find(Warning, "ddl", "it is running a schema change, and all that follows waits",
			"Let it finish: it takes about as long as it did on the source. Next time use gh-ost, with truelag as its throttle.",
			p.progress(), when(p.Transaction != "", "transaction %s", p.Transaction))
	case lag.CauseSlowApply:
		return p.slowApply()
	case lag.CauseConfiguredDelay:
		return find(Note, "configured_delay", "it is behind on purpose", "Nothing. Alerts and the throttle leave the delay out.",
			fmt.Sprintf("lag is %v, and the configured delay %v", p.Lag.Value, p.Delay.Value))
	}
	return p.doubt()
}

// doubt covers a replica whose lag, or its cause, cannot be told.
func (p patient) doubt() []Finding {
	switch {
	case p.Cause == lag.CauseDiverged:
		return find(Critical, "diverged", "it follows a history that its source no longer has",
			"Its source was reset or restored. Rebuild it from a fresh backup. If that has been done, run "+p.acknowledgeCommand()+".", p.Reason, p.progress())
	case p.Cause != lag.CauseUnknown:
		return nil
	case p.State == lag.Stalled:
		return find(Critical, "stalled", "it makes no progress, for a reason that truelag cannot see",
			"SHOW PROCESSLIST shows what the applier waits for. Also check for a full disk.", p.Reason, p.progress())
	}
	return find(Warning, "lag_unknown", "its lag cannot be measured", p.unknownLagAdvice(), p.Reason, p.progress())
}

func (p patient) acknowledgeCommand() string {
	return fmt.Sprintf("`truelag acknowledge %s/%s`", p.topology.Name, p.Server)
}

func (p patient) unknownLagAdvice() string {
	// A reason that knows its fix ends with it.
	if _, fix, hasFix := strings.Cut(p.Reason, "; "); hasFix && fix != "" {
		return strings.ToUpper(fix[:1]) + fix[1:] + "."
	}
	advice := "Run `truelag check`, which tests the connections and the grants"
	switch {
	case p.Source == "":
		advice = "List its source in the config and make it reachable"
	case !p.servers[p.Source].Up:
		advice = "Make " + p.Source + " reachable"
	}
	return advice + when(!p.topology.Configured.Heartbeat, ", or add a heartbeat") + "."
}

func (p patient) compressionAdvice() string {
	missing := notInForce(p.server(), "replica_compressed_protocol=ON")
	return when(len(missing) > 0, " %s sends less.", strings.Join(missing, ""))
}

func applyErrorAdvice(number uint16) string {
	switch number {
	case errno.MissingRow, errno.DuplicateKey, errno.HasChildren, errno.NoParent:
		return "Its data differs from the source's. Repair the row that Last_SQL_Error names and start it again, then compare the table: a skip would only hide the difference."
	case errno.NoDatabase, errno.TableExists, errno.NoColumn, errno.DuplicateColumn, errno.NoTable, errno.ColumnType, errno.ColumnType8:
		return "Its schema differs from the source's. Make the table match, with sql_log_bin=0, and start it again."
	}
	return "Read Last_SQL_Error in its replica status, remove the cause, and start it again."
}

func connectionAdvice(number uint16) string {
	switch number {
	case errno.CannotSend, errno.CannotSend8:
		return "The source no longer has the binlog that it needs. Point it at a server that does, or rebuild it."
	case errno.LoginDenied, errno.SourceLoginError:
		return "The source refuses its login. Check the replication account's password, host and TLS settings."
	}
	return "Check that the source is up, and that this server can reach it."
}

// blockage is critical only once it has lasted: brief ones are part of a normal day.
func (p patient) blockage() Severity {
	if p.State == lag.Stalled {
		return Critical
	}
	return Warning
}

func (p patient) silentLink(advice string) []Finding {
	return find(p.blockage(), "silent_link", "its connection is open, but nothing arrives", advice, p.progress(), p.split())
}

func (p patient) slowReceive(advice string, evidence ...string) []Finding {
	return find(Warning, "slow_receive", "the binlog arrives slower than it is written: the network or the source is the limit", advice,
		append([]string{p.progress(), p.split()}, evidence...)...)
}

func (p patient) lockWait() []Finding {
	advice := "Find the oldest open transaction or LOCK TABLES in SHOW PROCESSLIST, and end it."
	if p.Blocker != 0 {
		advice = fmt.Sprintf("Look at connection %d, and if it can be ended, run KILL %[1]d.", p.Blocker)
	}
	return find(p.blockage(), "lock_wait", "the applier waits for a lock", advice,
		p.progress(), when(p.Blocker != 0, "connection %d holds the lock", p.Blocker), when(p.Transaction != "", "transaction %s waits", p.Transaction))
}

func (p patient) bigTransaction() []Finding {
	culprit, named := p.topology.Inspections.Culprit(p.Transaction, p.now, p.behind()).Get()
	// A small transaction is slow too when each of its rows costs a scan.
	return slices.Concat(p.keyless(culprit.Tables), find(Warning, "big_transaction", "one big transaction holds up all that follows",
		"Let it finish: stopping would roll it back. Have the job commit every few thousand rows, and ask the throttle in between."+
			when(!named, " %s", p.inspectAdvice("name its table")),
		p.progress(), when(p.Transaction != "", "transaction %s", p.Transaction), when(named, "%v", culprit)), p.unknownKeys(culprit.Tables))
}

func (p patient) sourceName() string { return cmp.Or(p.Source, "its source") }
