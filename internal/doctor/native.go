package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const (
	// hotRowShare is the share of changes at which one row limits any applier to a fivefold speed-up.
	hotRowShare = 0.2
	// minGain is the least speed-up for which a change of settings is advised.
	minGain = 1.5
	// minSampleTransactions is how many transactions must have been inspected before the workload is trusted.
	minSampleTransactions = 100
	// defaultWorkers is the number to advise when the binlog does not show how many workers would help.
	defaultWorkers = 16
)

// slowApply asks why a native applier cannot keep up, from the most particular reason to the most general.
func (c replicaContext) slowApply() []Finding {
	workload, inspected := c.workload()
	found := slices.Concat(c.keylessTables(nil), c.hotRow(workload))
	if inspected && workload.HottestShare < hotRowShare {
		found = append(found, c.parallelism(workload)...)
	}
	// MariaDB's optimistic applier finds parallelism that its log does not show.
	if len(found) == 0 && c.workers() == reading.Some(1) && (!inspected || workload.Clock == status.GroupCommit) {
		found = c.moreWorkers(defaultWorkers, "")
	}
	if len(found) > 0 {
		return append(found, c.tablesWithUnknownKeys(nil)...)
	}
	found = oneFinding(Warning, "slow_apply", "it applies slower than its source writes",
		formatIf(!inspected, "%s ", c.inspectAdvice("look for hot rows, keyless tables and parallelism"))+"Look at its disk and CPU."+c.flushAdvice(),
		c.lagEvidence(), c.lagSplitEvidence(), formatIf(c.workers().Known, "applier workers: %d", c.workers().Value))
	return append(found, c.tablesWithUnknownKeys(nil)...)
}

// inspectAdvice says how to inspect a backlog about which the inspector knows nothing.
func (c replicaContext) inspectAdvice(purpose string) string {
	if !c.topology.Configured.Inspect {
		return "Run `truelag binlog` on the origin, or set `inspect: true`, to " + purpose + "."
	}
	return "Inspection sees only what is committed while truelag runs. " +
		"Run `truelag binlog` on the origin, with this replica's GTID set as --gtid, to " + purpose + "."
}

// flushAdvice names the settings that would make commits flush less, unless the replica already has them.
func (c replicaContext) flushAdvice() string {
	missing := missingSettings(c.server(), "sync_binlog=0")
	if c.server().Settings.Variables["innodb_flush_log_at_trx_commit"] != "0" { // The value 0 flushes even less than 2.
		missing = append(missing, missingSettings(c.server(), "innodb_flush_log_at_trx_commit=2")...)
	}
	return formatIf(len(missing) > 0, " If it can be rebuilt after a crash, set %s, so that commits flush less.", strings.Join(missing, " and "))
}

func (c replicaContext) workers() reading.Maybe[int] {
	n, ok := c.server().Settings.ApplierWorkers.Get()
	return reading.Maybe[int]{Value: max(1, int(n)), Known: ok}
}

// inspection returns the binlog inspection of the origin that the replica descends from.
func (c replicaContext) inspection() status.Inspection {
	visited := map[string]bool{} // In a ring, the walk comes back to a server that it has visited.
	for source := c.Source; !visited[source]; source = c.sources[source][0] {
		inspection, inspected := c.inspections[source]
		if inspected || len(c.sources[source]) == 0 {
			return inspection
		}
		visited[source] = true
	}
	return status.Inspection{}
}

func (c replicaContext) workload() (status.Workload, bool) {
	w := c.inspection().Workload.Value
	if w.Transactions >= minSampleTransactions {
		return w, true
	}
	return status.Workload{}, false
}

// keylessTables reports the tables without a primary key that the replica's backlog changes. If among is not empty, only those
// tables count.
func (c replicaContext) keylessTables(among []string) []Finding {
	evidence := c.backlogEvidence(c.inspection().Keyless, among)
	if evidence == nil {
		return nil
	}
	return keylessFinding(evidence...)
}

// tablesWithUnknownKeys is like keylessTables, for the tables whose definition truelag is not allowed to see.
func (c replicaContext) tablesWithUnknownKeys(among []string) []Finding {
	i := c.inspection()
	evidence := c.backlogEvidence(i.UnknownKeys, among)
	if evidence == nil {
		return nil
	}
	return oneFinding(Warning, "key_unknown", "a table without a primary key may be the cause, but truelag may not see these tables' keys",
		fmt.Sprintf("Look at SHOW CREATE TABLE. Or let truelag see every definition, and no row: on %s, run: %s", i.Server, i.KeyGrant), evidence...)
}

// backlogEvidence describes those of the tables that the replica has yet to change. It returns nil if there is none.
func (c replicaContext) backlogEvidence(tables []status.Keyless, among []string) []string {
	const slack = 5 * time.Second
	const maxTables = 5
	var evidence []string
	for _, k := range tables {
		isInBacklog := c.now.Sub(k.Last) <= c.lagOrFloor().Duration()+slack
		isWanted := len(among) == 0 || slices.Contains(among, k.Table)
		if isInBacklog && isWanted {
			evidence = append(evidence, fmt.Sprintf("%s: %s rows updated or deleted", k.Table, formatCount(k.Rows)))
		}
	}
	if len(evidence) == 0 {
		return nil
	}
	return append([]string{c.lagEvidence()}, evidence[:min(len(evidence), maxTables)]...)
}

func keylessFinding(evidence ...string) []Finding {
	return oneFinding(Warning, "keyless_table", "it must search a table without a primary key for each changed row",
		"Add a primary key on the origin; it can be INVISIBLE. For relief now, an index on a selective column here, made with sql_log_bin=0, ends the scans.",
		evidence...)
}

func (c replicaContext) hotRow(w status.Workload) []Finding {
	if w.HottestShare < hotRowShare {
		return nil
	}
	origin := c.servers[c.inspection().Server]
	return oneFinding(Warning, "hot_row", "one row takes so many of the changes that workers cannot share them",
		"More workers will not help. Spread the value over several rows or batch its updates, and have clients ask the throttle"+
			formatIf(!c.topology.Configured.MaxThreadsRunning, ", with `max_threads_running` set")+". `truelag binlog` shows the row's key.",
		c.lagEvidence(), fmt.Sprintf("one row of %s takes %s of %s row changes", w.HottestTable, formatPercent(w.HottestShare), formatCount(w.Rows)),
		formatIf(origin.ThreadsRunning.Known, "threads running on %s: %d", origin.Name, origin.ThreadsRunning.Value))
}

// parallelism compares the parallelism that the origin's binlog allows with the replica's number of workers.
func (c replicaContext) parallelism(w status.Workload) []Finding {
	workers, ok := c.workers().Get()
	if len(w.Speedups) == 0 || !ok {
		return nil
	}
	best := w.Speedups[len(w.Speedups)-1]

	// The speed-up is known only for a few worker counts. Rounding the count up never promises a gain that is not there.
	current := best
	i := slices.IndexFunc(w.Speedups, func(s status.Speedup) bool { return s.Workers >= workers })
	if i >= 0 {
		current = w.Speedups[i]
	}

	isEnough := func(s status.Speedup) bool {
		isNearBest := s.Factor*minGain > best.Factor
		isLargeStep := s.Workers >= defaultWorkers && s.Workers > workers
		return isNearBest || isLargeStep
	}
	advised := w.Speedups[slices.IndexFunc(w.Speedups, isEnough)]
	switch {
	case advised.Factor >= current.Factor*minGain:
		return c.moreWorkers(advised.Workers,
			fmt.Sprintf("the binlog allows %.1fx with %d workers, against %.1fx now", advised.Factor, advised.Workers, current.Factor))
	case best.Factor < 2 && w.Clock == status.LogicalClock:
		return c.lowParallelism(
			fmt.Sprintf("in %s transactions, even %d workers would gain only %.1fx", formatCount(w.Transactions), best.Workers, best.Factor))
	}
	return nil
}

func (c replicaContext) moreWorkers(n int, speedupEvidence string) []Finding {
	code := "too_few_workers"
	summary := "it has fewer applier workers than the binlog could keep busy"
	if c.workers().Value == 1 {
		code = "serial_applier"
		summary = "it applies one transaction at a time"
	}
	return oneFinding(Warning, code, summary, "Run: "+c.setWorkersSQL(n), c.lagEvidence(), fmt.Sprintf("applier workers: %d", c.workers().Value), speedupEvidence)
}

func (c replicaContext) lowParallelism(speedupEvidence string) []Finding {
	origin := c.servers[c.inspection().Server]
	tracking := origin.Settings.DependencyTracking
	return oneFinding(Warning, "low_parallelism", "the binlog lets almost no transactions be applied at once", parallelismAdvice(origin),
		c.lagEvidence(), speedupEvidence,
		formatIf(tracking != "", "%s tracks dependencies by %s, with a group commit delay of %d µs", origin.Name, tracking, origin.Settings.GroupCommitDelay.Value))
}

func parallelismAdvice(origin status.Server) string {
	const dependent = "A few big transactions hold most of the work, or the transactions do depend on each other, " +
		"or their tables have foreign keys or no primary key. `truelag binlog` shows which."
	groupCommit := groupCommitAdvice(origin)
	switch {
	case origin.Settings.DependencyTracking == "WRITESET":
		return dependent
	case isMySQLAtLeast(origin, 5, 7, 22):
		settings := []string{"binlog_transaction_dependency_tracking=WRITESET"}
		if origin.Settings.Variables["transaction_write_set_extraction"] == "OFF" {
			settings = slices.Insert(settings, 0, "transaction_write_set_extraction=XXHASH64")
		}
		return fmt.Sprintf("On %s, set %s. It costs a hash for each row.", origin.Name, strings.Join(settings, " and ")) +
			formatIf(groupCommit != "", " Failing that, set %s", groupCommit)
	case groupCommit != "":
		return fmt.Sprintf("On %s, set %s", origin.Name, groupCommit)
	}
	return "Too few commits arrive together for the group commit delay to help. From MySQL 5.7.22, the origin can track dependencies by WRITESET."
}

// groupCommitAdvice advises a group commit delay. It is empty if the origin's commits already wait that long.
func groupCommitAdvice(origin status.Server) string {
	const microseconds = 1000
	if origin.Settings.GroupCommitDelay.Value >= microseconds {
		return ""
	}
	settings := []string{fmt.Sprint("binlog_group_commit_sync_delay=", microseconds)}
	settings = append(settings, missingSettings(origin, "binlog_group_commit_sync_no_delay_count=16")...)
	return strings.Join(settings, " and ") + ": every commit then waits up to 1 ms for others, and a lone writer only loses by it."
}
