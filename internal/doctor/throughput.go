package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/lag"
)

const (
	// farUnder is the share of ideal QPS, or of the batch limit, below which something else is the limit.
	farUnder = 0.5
	// shortTransaction is one whose fixed costs a larger batch would still spread, in seconds.
	shortTransaction = 0.25
	// frequentRetries is retries for each target transaction.
	frequentRetries = 0.1
	// busyStage is the share of the time from which a stage with one goroutine is the limit.
	busyStage = 0.5
	// scanningRow is seconds a row: ten times what one takes that is found by its key.
	scanningRow = 0.001
	// mostWorkers is where advice to add workers ends.
	mostWorkers = 16
)

// throughput finds the stage that limits a pipeline with a backlog. The queue stands in front of that stage.
func (p pipeline) throughput() []Finding {
	r := p.run.Recent
	switch {
	case p.Cause == lag.CauseBigTransaction && r.BatchRows.Value > float64(2*p.run.BatchLimit), p.Cause == lag.CauseBigTransaction && !r.BatchRows.Known:
		return p.bigTransaction()
	case !p.queueStands():
		return p.starved()
	case r.IdealQPS.Known && r.QPS < farUnder*r.IdealQPS.Value && p.stage("transform").Busy >= busyStage:
		return p.slowTransform()
	case p.run.SafeMode:
		return nil // which has its own finding, and ignores the settings below
	}
	return p.targetBound()
}

// queueStands reports whether the workers leave work behind. They take all that they can,
// so when the target is not the limit, less than a batch is ever waiting.
func (p pipeline) queueStands() bool {
	waiting, batch := float64(p.run.QueueRows), max(1, p.run.Recent.BatchRows.Value)
	if p.Cause == lag.CauseSlowReceive {
		return waiting >= batch // a full queue holds the reader up; the mean may be from before the link slowed
	}
	return max(waiting, p.run.Recent.QueueRows) >= batch
}

func (p pipeline) queue() string {
	return fmt.Sprintf("%s rows wait for a worker", count(p.run.QueueRows))
}

// starved is a pipeline whose queue is empty, so the target is not the limit.
func (p pipeline) starved() []Finding {
	switch relay := p.stage("relay_write"); {
	case relay.Busy >= busyStage:
		return find(Warning, "slow_relay", "the relay log's disk is the limit, not the target",
			"Move `relay.dir` to a faster disk, or run without a relay log.",
			p.progress(), p.rate(), p.queue(), fmt.Sprintf("relay writes take %s of the time", percent(relay.Busy)))
	case p.stage("transform").Busy >= busyStage:
		return p.slowTransform()
	case p.Apply.Value <= p.Receive.Value:
	case p.run.Relay == nil:
		return p.latency() // the gap is neither before the queue nor in it, so it is in the open transactions
	default:
		return find(Warning, "slow_read", "the backlog is in the relay log, and reading it is the limit, not the target",
			"Give truelag more CPU, and look at the disk under `relay.dir`.", p.progress(), p.split(), p.rate(), p.queue())
	}
	gap := ""
	if relay := p.run.Relay; relay != nil {
		gap = when(relay.FileGap.Value > 0, "binlog files from the source to the relay log: %d", relay.FileGap.Value)
	}
	return p.slowReceive("Check the bandwidth to "+p.sourceName()+", its load, and truelag's CPU. More workers or a faster target will not help.",
		gap, p.rate(), p.queue())
}

func (p pipeline) slowTransform() []Finding {
	return find(Warning, "slow_transform", "truelag's own routing and compaction are the limit, not the target",
		"Give truelag more CPU, or split the tables over two pipelines.",
		p.progress(), p.rate(), fmt.Sprintf("the transform stage is busy %s of the time", percent(p.stage("transform").Busy)))
}

// targetBound is a pipeline with a standing queue.
func (p pipeline) targetBound() []Finding {
	evidence := []string{p.progress(), p.queue(), p.rate(), p.batches()}
	// Each of these would make more workers or a larger batch useless.
	if found := slices.Concat(p.changeWasNoUse(evidence), p.retries(evidence), p.uneven(evidence)); len(found) > 0 {
		return found
	}
	run, full := p.run, p.run.Recent.BatchRows.Value >= farUnder*float64(p.run.BatchLimit)
	switch {
	case full && p.stage("transaction").MeanSeconds < shortTransaction:
		return find(Warning, "raise_batch", "batches are full and quick, so commits and round trips are the limit",
			fmt.Sprintf("Set `batch: %d` and reload.", 4*run.BatchLimit), evidence...)
	case run.Workers < mostWorkers:
		return find(Warning, "raise_workers", "every worker is waiting for the target, and a larger batch would not help",
			fmt.Sprintf("Set `workers: %d` and reload. If transactions then only get slower, the target itself is the limit.", max(4, min(2*run.Workers, mostWorkers))),
			append(evidence, fmt.Sprintf("workers: %d", run.Workers))...)
	}
	return targetItself("", append(evidence, fmt.Sprintf("workers: %d", run.Workers)))
}

func targetItself(first string, evidence []string) []Finding {
	return find(Warning, "target_limit", "the target itself is the limit",
		first+"Look at the target's CPU, disk, buffer pool and redo log, and at indexes that it does not need.", evidence...)
}

// changeWasNoUse sees that more workers or a larger batch only made each transaction slower.
func (p pipeline) changeWasNoUse(evidence []string) []Finding {
	was, run := p.run.Earlier, p.run
	if was == nil || run.Workers*run.BatchLimit <= was.Workers*was.BatchLimit {
		return nil
	}
	before, now := was.Recent.Stages["transaction"].MeanSeconds, p.stage("transaction").MeanSeconds
	hadBacklog := was.Recent.QueueRows >= max(1, was.Recent.BatchRows.Value)
	if !hadBacklog || run.Recent.QPS > 1.15*was.Recent.QPS || now < worthwhile*before {
		return nil
	}
	var changed []string
	if was.Workers != run.Workers {
		changed = append(changed, fmt.Sprintf("`workers: %d`", was.Workers))
	}
	if was.BatchLimit != run.BatchLimit {
		changed = append(changed, fmt.Sprintf("`batch: %d`", was.BatchLimit))
	}
	return targetItself("Go back to "+strings.Join(changed, " and ")+". ", append(slices.Clone(evidence),
		fmt.Sprintf("with the earlier settings it did %s rows a second, and a transaction took %s", count(was.Recent.QPS), millis(before))))
}

func (p pipeline) retries(evidence []string) []Finding {
	r := p.run.Recent
	var all float64
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.Retries)) {
		if rate := r.Retries[reason]; rate > 0 {
			all, reasons = all+rate, append(reasons, fmt.Sprintf("%s %.1f", reason, rate))
		}
	}
	if all == 0 || all*r.BatchRows.Value < frequentRetries*r.QPS {
		return nil
	}
	return find(Warning, "frequent_retries", "batches keep being rolled back and redone",
		"Look for other sessions that lock these tables on the target."+
			when(p.run.Workers > 1, " If there are none, the workers block each other: lower `workers`."),
		append(slices.Clone(evidence), "retries a second: "+some(reasons), fmt.Sprintf("%d of %d workers are in use", p.run.ActiveWorkers, p.run.Workers))...)
}

// uneven sees workers that take turns, as they must on a keyless table or a hot row, instead of working together.
func (p pipeline) uneven(evidence []string) []Finding {
	// The list reaches back to the pipeline's start, so the tables are blamed only while rows are slow.
	if tables := p.run.KeylessTables; len(tables) > 0 && p.stage("statement").Busy >= scanningRow*p.run.Recent.QPS {
		return keylessTable(append(slices.Clone(evidence), "changed without a key: "+some(tables))...)
	}
	rows := p.run.Recent.WorkerRows
	if len(rows) < 2 {
		return nil
	}
	var all float64
	for _, r := range rows {
		all += r
	}
	// Over a few batches, shares are uneven by chance.
	share, batches := slices.Max(rows)/all, all/p.run.Recent.BatchRows.Value
	if !(batches >= 1 && share >= 0.5+0.5/float64(len(rows))) {
		return nil
	}
	workload, _ := p.workload()
	return find(Warning, "uneven_workers", "one worker does most of the work",
		"More workers will not help. `truelag binlog` shows the hot rows and big transactions that keep the others waiting.",
		append(slices.Clone(evidence), fmt.Sprintf("one of %d workers writes %s of the rows", len(rows), percent(share)),
			when(workload.HottestShare >= hotShare, "one row of %s takes %s of the changes", workload.HottestTable, percent(workload.HottestShare)))...)
}
