package collector

import (
	"strconv"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var (
	perPipeline = scope{"topology", "pipeline"}

	pipelineState = perPipeline.gauge("pipeline_state", "1 for the state that the pipeline is in, 0 for the others.", "state")
	safeMode      = perPipeline.gauge("pipeline_safe_mode", "1 if the pipeline tolerates rows that differ on the target.")
	idealQPS      = perPipeline.gauge("pipeline_ideal_qps", "Source row changes a second if truelag itself took no time, over the last 10 s.")
	batchRows     = perPipeline.gauge("pipeline_batch_rows", "Mean source row changes per target transaction, over the last 10 s.")
	batchLimit    = perPipeline.gauge("pipeline_batch_limit_rows", "The batch setting.")
	queueRows     = perPipeline.gauge("pipeline_queue_rows", "Row changes waiting for a worker.")
	workers       = perPipeline.gauge("pipeline_workers", "The workers setting.")
	activeWorkers = perPipeline.gauge("pipeline_active_workers", "Workers in use; fewer than the setting after lock conflicts.")
	stageFileGap  = perPipeline.gauge("pipeline_binlog_file_gap", "Binlog files from the source's newest to the one that a stage has reached.", "stage")
	relayBytes    = perPipeline.gauge("pipeline_relay_bytes", "Size of the relay log.")
	relayLimit    = perPipeline.gauge("pipeline_relay_limit_bytes", "The relay log's max_size.")
	relayWaiting  = perPipeline.gauge("pipeline_relay_waiting", "1 while fetching waits for room in the relay log.")

	copyProgress  = perPipeline.gauge("pipeline_copy_progress_ratio", "The share of the rows that has been copied, by the source's estimate. It is 1 only when nothing is left to copy.")
	copyRemaining = perPipeline.gauge("pipeline_copy_remaining_seconds", "Time that the remaining rows will take, at the rate of the last minute.")
	copyIdle      = perPipeline.gauge("pipeline_copy_idle_seconds", "Time since the copy last made progress; 0 when nothing is left to copy.")
	copyTables    = perPipeline.gauge("pipeline_copy_remaining_tables", "Tables whose copy is not finished.")
	copiedRows    = perPipeline.counter("pipeline_copy_rows_total", "Rows that copies have written to the target.")

	eventsRead    = perPipeline.counter("pipeline_events_read_total", "Binlog events read.")
	rowsApplied   = perPipeline.counter("pipeline_rows_applied_total", "Source row changes applied, counted before compaction.", "operation")
	rowsCompacted = perPipeline.counter("pipeline_rows_compacted_total", "Source row changes that compaction saved writing.")
	transactions  = perPipeline.counter("pipeline_transactions_applied_total", "Source transactions applied.")
	workerRows    = perPipeline.counter("pipeline_worker_rows_total", "Source row changes applied by each worker.", "worker")
	retries       = perPipeline.counter("pipeline_retries_total", "Batches and connections tried again.", "reason")
	skipped       = perPipeline.counter("pipeline_skipped_total", "Changes that were left out.", "reason")

	stageDuration = perPipeline.histogram("pipeline_stage_duration_seconds", "Time taken by each stage.", "stage")
)

func collectPipeline(out emitter, p *status.Pipeline) {
	for _, state := range status.PipelineStates {
		out.sendBool(pipelineState, p.State == state, string(state))
	}
	out.sendBool(safeMode, p.SafeMode)
	sendIfKnown(out, idealQPS, p.Recent.IdealQPS)
	sendIfKnown(out, batchRows, p.Recent.BatchRows)
	out.send(batchLimit, float64(p.BatchLimit))
	out.send(queueRows, float64(p.QueueRows))
	out.send(workers, float64(p.Workers))
	out.send(activeWorkers, float64(p.ActiveWorkers))
	sendIfKnown(out, stageFileGap, p.ApplyFileGap, "apply")
	if p.Relay != nil {
		sendIfKnown(out, stageFileGap, p.Relay.FileGap, "relay")
		out.send(relayBytes, float64(p.Relay.Bytes))
		out.send(relayLimit, float64(p.Relay.MaxBytes))
		out.sendBool(relayWaiting, p.Relay.Waiting != "")
	}
	collectCopy(out, p)
	collectTotals(out, &p.Totals)
}

// collectCopy also reports a pipeline that has nothing left to copy. The alert rules bridge gaps in a series,
// so only a new value tells them that the copy is over.
func collectCopy(out emitter, p *status.Pipeline) {
	c := p.Copy
	switch {
	case p.State == status.PipelineStandby:
		return // The owner reports the copy.
	case c == nil && !p.Checkpoint.Known:
		return // It has not read the target yet.
	case c == nil:
		c = &status.Copy{Ratio: 1, Remaining: reading.Some[reading.Seconds](0)}
	}
	out.send(copyProgress, c.Ratio)
	sendIfKnown(out, copyRemaining, c.Remaining)
	out.send(copyIdle, float64(c.Idle))
	out.send(copyTables, float64(c.Tables-c.TablesDone))
}

func collectTotals(out emitter, t *status.PipelineTotals) {
	out.send(eventsRead, float64(t.Events))
	out.send(copiedRows, float64(t.CopiedRows))
	out.send(rowsCompacted, float64(t.Compacted))
	out.send(transactions, float64(t.Transactions))
	for m, counts := range map[*metric]map[string]uint64{rowsApplied: t.Rows, retries: t.Retries, skipped: t.Skipped} {
		for label, n := range counts {
			out.send(m, float64(n), label)
		}
	}
	for worker, n := range t.WorkerRows {
		out.send(workerRows, float64(n), strconv.Itoa(worker))
	}
	for stage, h := range t.Stages {
		out.sendHistogram(stageDuration, h, stage)
	}
}
