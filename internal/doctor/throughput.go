package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/lag"
)

const (
	// underusedShare is the share of the ideal QPS, or of the batch limit, below which something else must be the limit.
	underusedShare = 0.5
	// shortTransaction is the time, in seconds, below which a larger batch would still save on commits and round trips.
	shortTransaction = 0.25
	// frequentRetries is the number of retries for each target transaction from which retries are reported.
	frequentRetries = 0.1
	// busyStage is the share of the time from which a stage that has only one goroutine counts as the limit.
	busyStage = 0.5
	// tableScanSeconds is the time for one row that suggests a table scan. It is ten times that of a lookup by key.
	tableScanSeconds = 0.001
	// maxAdvisedWorkers is the most workers that the doctor advises.
	maxAdvisedWorkers = 16
)

// throughput finds the stage that limits a pipeline with a backlog. Work piles up in front of that stage.
func (p pipelineContext) throughput() []Finding {
	r := p.run.Recent
	isOversized := !r.BatchRows.Known || r.BatchRows.Value > float64(2*p.run.BatchLimit)
	switch {
	case p.Cause == lag.CauseBigTransaction && isOversized:
		return p.bigTransaction()
	case !p.hasQueueBacklog():
		return p.limitBeforeQueue()
	case r.IdealQPS.Known && r.QPS < underusedShare*r.IdealQPS.Value && p.stage("transform").Busy >= busyStage:
		return p.slowTransform()
	case p.run.SafeMode:
		return nil // Safe mode has its own finding, and it ignores the settings that would be advised.
	}
	return p.limitAtTarget()
}

// hasQueueBacklog reports whether at least a batch is waiting for the workers. They take all the work that they can, so less
// than that waits whenever the target keeps up.
func (p pipelineContext) hasQueueBacklog() bool {
	waiting := float64(p.run.QueueRows)
	batch := max(1, p.run.Recent.BatchRows.Value)
	if p.Cause == lag.CauseSlowReceive {
		// Only the present length counts here, because the mean may date from before the link slowed.
		return waiting >= batch
	}
	return max(waiting, p.run.Recent.QueueRows) >= batch
}

func (p pipelineContext) queueEvidence() string {
	return fmt.Sprintf("%s rows wait for a worker", formatCount(p.run.QueueRows))
}

// limitBeforeQueue finds the limit of a pipeline whose queue is empty. The target cannot be that limit.
func (p pipelineContext) limitBeforeQueue() []Finding {
	relay := p.stage("relay_write")
	switch {
	case relay.Busy >= busyStage:
		return oneFinding(Warning, "slow_relay", "the relay log's disk is the limit, not the target",
			"Move `relay.dir` to a faster disk, or run without a relay log.",
			p.lagEvidence(), p.rateEvidence(), p.queueEvidence(), fmt.Sprintf("relay writes take %s of the time", formatPercent(relay.Busy)))
	case p.stage("transform").Busy >= busyStage:
		return p.slowTransform()
	case p.Apply.Value <= p.Receive.Value:
		// Most of the lag has not arrived yet, which is reported below.
	case p.run.Relay == nil:
		// The lag is neither before the queue nor in it, so it is in the open transactions.
		return p.latency()
	default:
		return oneFinding(Warning, "slow_read", "the backlog is in the relay log, and reading it is the limit, not the target",
			"Give truelag more CPU, and look at the disk under `relay.dir`.", p.lagEvidence(), p.lagSplitEvidence(), p.rateEvidence(), p.queueEvidence())
	}
	gap := ""
	relayLog := p.run.Relay
	if relayLog != nil {
		gap = formatIf(relayLog.FileGap.Value > 0, "binlog files from the source to the relay log: %d", relayLog.FileGap.Value)
	}
	return p.slowReceive("Check the bandwidth to "+p.sourceName()+", its load, and truelag's CPU. More workers or a faster target will not help.",
		gap, p.rateEvidence(), p.queueEvidence())
}

func (p pipelineContext) slowTransform() []Finding {
	return oneFinding(Warning, "slow_transform", "truelag's own routing and compaction are the limit, not the target",
		"Give truelag more CPU, or split the tables over two pipelines.",
		p.lagEvidence(), p.rateEvidence(), fmt.Sprintf("the transform stage is busy %s of the time", formatPercent(p.stage("transform").Busy)))
}

// limitAtTarget finds the limit of a pipeline whose workers cannot empty the queue.
func (p pipelineContext) limitAtTarget() []Finding {
	evidence := []string{p.lagEvidence(), p.queueEvidence(), p.rateEvidence(), p.batchEvidence()}
	// Each of these would make more workers or a larger batch useless.
	found := slices.Concat(p.tuningDidNotHelp(evidence), p.retries(evidence), p.unevenWorkers(evidence))
	if len(found) > 0 {
		return found
	}
	run := p.run
	full := p.run.Recent.BatchRows.Value >= underusedShare*float64(p.run.BatchLimit)
	switch {
	case full && p.stage("transaction").MeanSeconds < shortTransaction:
		return oneFinding(Warning, "raise_batch", "batches are full and quick, so commits and round trips are the limit",
			fmt.Sprintf("Set `batch: %d` and reload.", 4*run.BatchLimit), evidence...)
	case run.Workers < maxAdvisedWorkers:
		return oneFinding(Warning, "raise_workers", "every worker is waiting for the target, and a larger batch would not help",
			fmt.Sprintf("Set `workers: %d` and reload. If transactions then only get slower, the target itself is the limit.", max(4, min(2*run.Workers, maxAdvisedWorkers))),
			append(evidence, fmt.Sprintf("workers: %d", run.Workers))...)
	}
	return targetLimitFinding("", append(evidence, fmt.Sprintf("workers: %d", run.Workers)))
}

func targetLimitFinding(firstAdvice string, evidence []string) []Finding {
	return oneFinding(Warning, "target_limit", "the target itself is the limit",
		firstAdvice+"Look at the target's CPU, disk, buffer pool and redo log, and at indexes that it does not need.", evidence...)
}

// tuningDidNotHelp reports that more workers or a larger batch have only made each transaction slower.
func (p pipelineContext) tuningDidNotHelp(evidence []string) []Finding {
	was := p.run.Earlier
	run := p.run
	if was == nil || run.Workers*run.BatchLimit <= was.Workers*was.BatchLimit {
		return nil
	}
	before := was.Recent.Stages["transaction"].MeanSeconds
	now := p.stage("transaction").MeanSeconds
	hadBacklog := was.Recent.QueueRows >= max(1, was.Recent.BatchRows.Value)
	gotFaster := run.Recent.QPS > 1.15*was.Recent.QPS
	if !hadBacklog || gotFaster || now < minGain*before {
		return nil
	}
	var changed []string
	if was.Workers != run.Workers {
		changed = append(changed, fmt.Sprintf("`workers: %d`", was.Workers))
	}
	if was.BatchLimit != run.BatchLimit {
		changed = append(changed, fmt.Sprintf("`batch: %d`", was.BatchLimit))
	}
	return targetLimitFinding("Go back to "+strings.Join(changed, " and ")+". ", append(slices.Clone(evidence),
		fmt.Sprintf("with the earlier settings it did %s rows a second, and a transaction took %s", formatCount(was.Recent.QPS), formatMillis(before))))
}

func (p pipelineContext) retries(evidence []string) []Finding {
	r := p.run.Recent
	var all float64
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.Retries)) {
		rate := r.Retries[reason]
		if rate > 0 {
			all += rate
			reasons = append(reasons, fmt.Sprintf("%s %.1f", reason, rate))
		}
	}
	if all == 0 || all*r.BatchRows.Value < frequentRetries*r.QPS {
		return nil
	}
	return oneFinding(Warning, "frequent_retries", "batches keep being rolled back and redone",
		"Look for other sessions that lock these tables on the target."+
			formatIf(p.run.Workers > 1, " If there are none, the workers block each other: lower `workers`."),
		append(slices.Clone(evidence), "retries a second: "+listFirstFew(reasons), fmt.Sprintf("%d of %d workers are in use", p.run.ActiveWorkers, p.run.Workers))...)
}

// unevenWorkers reports workers that take turns instead of working together, as they must on a hot row or on a table without a
// key.
func (p pipelineContext) unevenWorkers(evidence []string) []Finding {
	// KeylessTables lists every such table since the pipeline started, so they are blamed only while rows are slow.
	tables := p.run.KeylessTables
	if len(tables) > 0 && p.stage("statement").Busy >= tableScanSeconds*p.run.Recent.QPS {
		return keylessFinding(append(slices.Clone(evidence), "changed without a key: "+listFirstFew(tables))...)
	}
	rows := p.run.Recent.WorkerRows
	if len(rows) < 2 {
		return nil
	}
	var all float64
	for _, r := range rows {
		all += r
	}
	share := slices.Max(rows) / all
	// With less than a batch a second, the shares are uneven by chance.
	hasEnoughBatches := all/p.run.Recent.BatchRows.Value >= 1
	isUneven := share >= 0.5+0.5/float64(len(rows))
	if !hasEnoughBatches || !isUneven {
		return nil
	}
	workload, _ := p.workload()
	return oneFinding(Warning, "uneven_workers", "one worker does most of the work",
		"More workers will not help. `truelag binlog` shows the hot rows and big transactions that keep the others waiting.",
		append(slices.Clone(evidence), fmt.Sprintf("one of %d workers writes %s of the rows", len(rows), formatPercent(share)),
			formatIf(workload.HottestShare >= hotRowShare, "one row of %s takes %s of the changes", workload.HottestTable, formatPercent(workload.HottestShare)))...)
}
