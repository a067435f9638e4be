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
	// hotShare is the share of changes at which one row caps any applier at a fivefold speed-up.
	hotShare = 0.2
	// worthwhile is the gain for which a change of settings is advised.
	worthwhile = 1.5
	// leastSample is how many transactions it takes to judge a workload.
	leastSample = 100
	// usualWorkers is advised when nothing says how many would help.
	usualWorkers = 16
)

// slowApply asks why a native applier cannot keep up, from the most particular reason to the most general.
func (p patient) slowApply() []Finding {
	workload, inspected := p.workload()
	found := slices.Concat(p.keyless(nil), p.hotRow(workload))
	if inspected && workload.HottestShare < hotShare {
		found = append(found, p.parallelism(workload)...)
	}
	// MariaDB's optimistic applier finds parallelism that its log does not show.
	if len(found) == 0 && p.workers() == reading.Some(1) && (!inspected || workload.Clock == status.GroupCommit) {
		found = p.moreWorkers(usualWorkers, "")
	}
	if len(found) > 0 {
		return append(found, p.unknownKeys(nil)...)
	}
	found = find(Warning, "slow_apply", "it applies slower than its source writes",
		when(!inspected, "%s ", p.inspectAdvice("look for hot rows, keyless tables and parallelism"))+"Look at its disk and CPU."+p.flushAdvice(),
		p.progress(), p.split(), when(p.workers().Known, "applier workers: %d", p.workers().Value))
	return append(found, p.unknownKeys(nil)...)
}

// inspectAdvice is for a backlog about which inspection says nothing.
func (p patient) inspectAdvice(purpose string) string {
	if !p.topology.Configured.Inspect {
		return "Run `truelag binlog` on the origin, or set `inspect: true`, to " + purpose + "."
	}
	return "Inspection sees only what is committed while truelag runs. " +
		"Run `truelag binlog` on the origin, with this replica's GTID set as --gtid, to " + purpose + "."
}

// flushAdvice names the flushes at commit that are still on.
func (p patient) flushAdvice() string {
	missing := notInForce(p.server(), "sync_binlog=0")
	if p.server().Settings.Variables["innodb_flush_log_at_trx_commit"] != "0" { // 0 flushes even less than 2
		missing = append(missing, notInForce(p.server(), "innodb_flush_log_at_trx_commit=2")...)
	}
	return when(len(missing) > 0, " If it can be rebuilt after a crash, set %s, so that commits flush less.", strings.Join(missing, " and "))
}

func (p patient) workers() reading.Maybe[int] {
	n, known := p.server().Settings.ApplierWorkers.Get()
	return reading.Maybe[int]{Value: max(1, int(n)), Known: known}
}

// inspection is that of the origin which the replica descends from.
func (p patient) inspection() status.Inspection {
	passed := map[string]bool{} // a ring has no top
	for source := p.Source; !passed[source]; source = p.sources[source][0] {
		if i, ok := p.inspections[source]; ok || len(p.sources[source]) == 0 {
			return i
		}
		passed[source] = true
	}
	return status.Inspection{}
}

func (p patient) workload() (status.Workload, bool) {
	if w := p.inspection().Workload.Value; w.Transactions >= leastSample {
		return w, true
	}
	return status.Workload{}, false
}

// keyless names the tables without a key that were changed in what the replica has yet to apply.
// If among is not empty, only those count.
func (p patient) keyless(among []string) []Finding {
	evidence := p.inBacklog(p.inspection().Keyless, among)
	if evidence == nil {
		return nil
	}
	return keylessTable(evidence...)
}

// unknownKeys is keyless for the tables whose definition truelag may not see.
func (p patient) unknownKeys(among []string) []Finding {
	i := p.inspection()
	evidence := p.inBacklog(i.UnknownKeys, among)
	if evidence == nil {
		return nil
	}
	return find(Warning, "key_unknown", "a table without a primary key may be the cause, but truelag may not see these tables' keys",
		fmt.Sprintf("Look at SHOW CREATE TABLE. Or let truelag see every definition, and no row: on %s, run: %s", i.Server, i.KeyGrant), evidence...)
}

// inBacklog gives the evidence for those of the tables that the replica has yet to change, or nil if there is none.
func (p patient) inBacklog(tables []status.Keyless, among []string) []string {
	const slack, mostTables = 5 * time.Second, 5
	var evidence []string
	for _, k := range tables {
		if p.now.Sub(k.Last) <= p.behind().Duration()+slack && (len(among) == 0 || slices.Contains(among, k.Table)) {
			evidence = append(evidence, fmt.Sprintf("%s: %s rows updated or deleted", k.Table, count(k.Rows)))
		}
	}
	if len(evidence) == 0 {
		return nil
	}
	return append([]string{p.progress()}, evidence[:min(len(evidence), mostTables)]...)
}

func keylessTable(evidence ...string) []Finding {
	return find(Warning, "keyless_table", "it must search a table without a primary key for each changed row",
		"Add a primary key on the origin; it can be INVISIBLE. For relief now, an index on a selective column here, made with sql_log_bin=0, ends the scans.",
		evidence...)
}

func (p patient) hotRow(w status.Workload) []Finding {
	if w.HottestShare < hotShare {
		return nil
	}
	origin := p.servers[p.inspection().Server]
	return find(Warning, "hot_row", "one row takes so many of the changes that workers cannot share them",
		"More workers will not help. Spread the value over several rows or batch its updates, and have clients ask the throttle"+
			when(!p.topology.Configured.MaxThreadsRunning, ", with `max_threads_running` set")+". `truelag binlog` shows the row's key.",
		p.progress(), fmt.Sprintf("one row of %s takes %s of %s row changes", w.HottestTable, percent(w.HottestShare), count(w.Rows)),
		when(origin.ThreadsRunning.Known, "threads running on %s: %d", origin.Name, origin.ThreadsRunning.Value))
}

// parallelism compares what the origin's log offers with what the replica takes.
func (p patient) parallelism(w status.Workload) []Finding {
	workers, known := p.workers().Get()
	if len(w.Speedups) == 0 || !known {
		return nil
	}
	best := w.Speedups[len(w.Speedups)-1]
	// The log was played for a few counts only. Rounding up never promises a gain that is not there.
	now := best
	if i := slices.IndexFunc(w.Speedups, func(s status.Speedup) bool { return s.Workers >= workers }); i >= 0 {
		now = w.Speedups[i]
	}
	enough := w.Speedups[slices.IndexFunc(w.Speedups, func(s status.Speedup) bool {
		return s.Factor*worthwhile > best.Factor || s.Workers >= usualWorkers && s.Workers > workers
	})]
	switch {
	case enough.Factor >= now.Factor*worthwhile:
		return p.moreWorkers(enough.Workers, fmt.Sprintf("the binlog allows %.1fx with %d workers, against %.1fx now", enough.Factor, enough.Workers, now.Factor))
	case best.Factor < 2 && w.Clock == status.LogicalClock:
		return p.lowParallelism(fmt.Sprintf("in %s transactions, even %d workers would gain only %.1fx", count(w.Transactions), best.Workers, best.Factor))
	}
	return nil
}

func (p patient) moreWorkers(n int, offer string) []Finding {
	code, summary := "too_few_workers", "it has fewer applier workers than the binlog could keep busy"
	if p.workers().Value == 1 {
		code, summary = "serial_applier", "it applies one transaction at a time"
	}
	return find(Warning, code, summary, "Run: "+p.setWorkers(n), p.progress(), fmt.Sprintf("applier workers: %d", p.workers().Value), offer)
}

func (p patient) lowParallelism(offer string) []Finding {
	origin := p.servers[p.inspection().Server]
	tracking := origin.Settings.DependencyTracking
	return find(Warning, "low_parallelism", "the binlog lets almost no transactions be applied at once", parallelismAdvice(origin),
		p.progress(), offer, when(tracking != "", "%s tracks dependencies by %s, with a group commit delay of %d µs", origin.Name, tracking, origin.Settings.GroupCommitDelay.Value))
}

func parallelismAdvice(origin status.Server) string {
	const dependent = "A few big transactions hold most of the work, or the transactions do depend on each other, " +
		"or their tables have foreign keys or no primary key. `truelag binlog` shows which."
	groupCommit := groupCommitAdvice(origin)
	switch {
	case origin.Settings.DependencyTracking == "WRITESET":
		return dependent
	case isMySQL(origin, 5, 7, 22):
		settings := []string{"binlog_transaction_dependency_tracking=WRITESET"}
		if origin.Settings.Variables["transaction_write_set_extraction"] == "OFF" {
			settings = slices.Insert(settings, 0, "transaction_write_set_extraction=XXHASH64")
		}
		return fmt.Sprintf("On %s, set %s. It costs a hash for each row.", origin.Name, strings.Join(settings, " and ")) +
			when(groupCommit != "", " Failing that, set %s", groupCommit)
	case groupCommit != "":
		return fmt.Sprintf("On %s, set %s", origin.Name, groupCommit)
	}
	return "Too few commits arrive together for the group commit delay to help. From MySQL 5.7.22, the origin can track dependencies by WRITESET."
}

// groupCommitAdvice is empty if commits already wait that long.
func groupCommitAdvice(origin status.Server) string {
	const microseconds = 1000
	if origin.Settings.GroupCommitDelay.Value >= microseconds {
		return ""
	}
	settings := []string{fmt.Sprint("binlog_group_commit_sync_delay=", microseconds)}
	settings = append(settings, notInForce(origin, "binlog_group_commit_sync_no_delay_count=16")...)
	return strings.Join(settings, " and ") + ": every commit then waits up to 1 ms for others, and a lone writer only loses by it."
}
