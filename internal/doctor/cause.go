package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/lag"
)

// explainCause returns the findings for a native replica's lag.Cause. A new cause gets its case here.
func (c replicaContext) explainCause() []Finding {
	switch c.Cause {
	case lag.CauseApplyError:
		return oneFinding(Critical, "apply_error", "the applier has stopped on an error", applyErrorAdvice(c.ApplierErrno.Value), c.Reason, c.lagEvidence())
	case lag.CauseConnectionError:
		if c.isRefusedForUnsent() {
			return oneFinding(Critical, "connection_error", "its source refuses it, because it lacks GTIDs that were never sent", unsentAdvice, c.Reason, c.lagEvidence())
		}
		return oneFinding(Critical, "connection_error", "it cannot fetch from its source", connectionAdvice(c.ReceiverErrno.Value), c.Reason, c.lagEvidence())
	case lag.CauseThreadStopped:
		return oneFinding(Critical, "thread_stopped", "replication was stopped, with no error", c.threadStoppedAdvice(), c.Reason, c.lagEvidence())
	case lag.CauseDetached:
		return oneFinding(Critical, "detached", "it has no source, so its data may be going stale",
			"Take it out of the read pool and point it at its source. If it has left for good, remove it from the config. "+
				"If it needs no source, run "+c.acknowledgeCommand()+".", c.Reason, c.lagEvidence())
	case lag.CauseSilentLink:
		return c.silentLink("Reconnect with " + c.statement("STOP %s IO_THREAD") + "; " + c.statement("START %s IO_THREAD") +
			", and look for a firewall or proxy that drops packets. A lower " + c.variableName("replica_net_timeout") + " finds a dead link sooner.")
	case lag.CauseSlowReceive:
		return c.slowReceive("Check the bandwidth to " + c.sourceName() + " and its load." + c.compressionAdvice())
	case lag.CauseLockWait:
		return c.lockWait()
	case lag.CauseBigTransaction:
		return c.bigTransaction()
	case lag.CauseDDL:
		return oneFinding(Warning, "ddl", "it is running a schema change, and all that follows waits",
			"Let it finish: it takes about as long as it did on the source. Next time use gh-ost, with truelag as its throttle.",
			c.lagEvidence(), formatIf(c.Transaction != "", "transaction %s", c.Transaction))
	case lag.CauseSlowApply:
		return c.slowApply()
	case lag.CauseConfiguredDelay:
		return oneFinding(Note, "configured_delay", "it is behind on purpose", "Nothing. Alerts and the throttle leave the delay out.",
			fmt.Sprintf("lag is %v, and the configured delay %v", c.Lag.Value, c.Delay.Value))
	}
	return c.explainUnknown()
}

// explainUnknown handles a replica whose lag cannot be measured, or whose cause is unknown.
func (c replicaContext) explainUnknown() []Finding {
	switch {
	case c.Cause == lag.CauseDiverged:
		return oneFinding(Critical, "diverged", "it follows a history that its source no longer has",
			"Its source was reset or restored. Rebuild it from a fresh backup. If that has been done, run "+c.acknowledgeCommand()+".", c.Reason, c.lagEvidence())
	case c.Cause != lag.CauseUnknown:
		return nil
	case c.State == lag.Stalled:
		return oneFinding(Critical, "stalled", "it makes no progress, for a reason that truelag cannot see",
			"SHOW PROCESSLIST shows what the applier waits for. Also check for a full disk.", c.Reason, c.lagEvidence())
	}
	return oneFinding(Warning, "lag_unknown", "its lag cannot be measured", c.unknownLagAdvice(), c.Reason, c.lagEvidence())
}

func (c replicaContext) acknowledgeCommand() string {
	return fmt.Sprintf("`truelag acknowledge %s/%s`", c.topology.Name, c.Server)
}

func (c replicaContext) unknownLagAdvice() string {
	// Where package lag knows the fix, it puts it at the end of the reason, after a semicolon.
	_, fix, hasFix := strings.Cut(c.Reason, "; ")
	if hasFix && fix != "" {
		return strings.ToUpper(fix[:1]) + fix[1:] + "."
	}
	advice := "Run `truelag check`, which tests the connections and the grants"
	switch {
	case c.Cluster != "":
		return advice + "."
	case c.Source == "":
		advice = "List its source in the config and make it reachable"
	case !c.servers[c.Source].Up:
		advice = "Make " + c.Source + " reachable"
	}
	return advice + formatIf(!c.topology.Configured.Heartbeat, ", or add a heartbeat") + "."
}

func (c replicaContext) compressionAdvice() string {
	missing := missingSettings(c.server(), "replica_compressed_protocol=ON")
	return formatIf(len(missing) > 0, " %s sends less.", strings.Join(missing, ""))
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

// blockedSeverity is Critical only once the replica has stalled, because short waits are part of a normal day.
func (c replicaContext) blockedSeverity() Severity {
	if c.State == lag.Stalled {
		return Critical
	}
	return Warning
}

func (c replicaContext) silentLink(advice string) []Finding {
	return oneFinding(c.blockedSeverity(), "silent_link", "its connection is open, but nothing arrives", advice, c.lagEvidence(), c.lagSplitEvidence())
}

func (c replicaContext) slowReceive(advice string, evidence ...string) []Finding {
	return oneFinding(Warning, "slow_receive", "the binlog arrives slower than it is written: the network or the source is the limit", advice,
		append([]string{c.lagEvidence(), c.lagSplitEvidence()}, evidence...)...)
}

func (c replicaContext) lockWait() []Finding {
	advice := "Find the oldest open transaction or LOCK TABLES in SHOW PROCESSLIST, and end it."
	if c.Blocker != 0 {
		advice = fmt.Sprintf("Look at connection %d, and if it can be ended, run KILL %[1]d.", c.Blocker)
	}
	return oneFinding(c.blockedSeverity(), "lock_wait", "the applier waits for a lock", advice,
		c.lagEvidence(), formatIf(c.Blocker != 0, "connection %d holds the lock", c.Blocker), formatIf(c.Transaction != "", "transaction %s waits", c.Transaction))
}

func (c replicaContext) bigTransaction() []Finding {
	culprit, named := c.topology.Inspections.FindTransaction(c.Transaction, c.now, c.lagOrFloor()).Get()
	advice := "Let it finish: stopping would roll it back. Have the job commit every few thousand rows, and ask the throttle in between."
	if !named {
		advice += " " + c.inspectAdvice("name its table")
	}
	big := oneFinding(Warning, "big_transaction", "one big transaction holds up all that follows", advice,
		c.lagEvidence(), formatIf(c.Transaction != "", "transaction %s", c.Transaction), formatIf(named, "%v", culprit))
	// A missing key comes first: even a small transaction is slow when each of its rows costs a table scan.
	return slices.Concat(c.keylessTables(culprit.Tables), big, c.tablesWithUnknownKeys(culprit.Tables))
}

func (c replicaContext) sourceName() string { return cmp.Or(c.Source, "its source") }
