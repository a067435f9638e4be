package collector

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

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

	eventsRead    = perPipeline.counter("pipeline_events_read_total", "Binlog events read.")
	rowsApplied   = perPipeline.counter("pipeline_rows_applied_total", "Source row changes applied, counted before compaction.", "operation")
	rowsCompacted = perPipeline.counter("pipeline_rows_compacted_total", "Source row changes that compaction saved writing.")
	transactions  = perPipeline.counter("pipeline_transactions_applied_total", "Source transactions applied.")
	workerRows    = perPipeline.counter("pipeline_worker_rows_total", "Source row changes applied by each worker.", "worker")
	retries       = perPipeline.counter("pipeline_retries_total", "Batches and connections tried again.", "reason")
	skipped       = perPipeline.counter("pipeline_skipped_total", "Changes that were left out.", "reason")

	stageDuration = perPipeline.define(prometheus.UntypedValue, "pipeline_stage_duration_seconds", "Time taken by each stage.", "stage")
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
	collectTotals(out, &p.Totals)
}

func collectTotals(out emitter, t *status.PipelineTotals) {
	out.send(eventsRead, float64(t.Events))
	out.send(rowsCompacted, float64(t.Compacted))
	out.send(transactions, float64(t.Transactions))
	for m, counts := range map[metric]map[string]uint64{rowsApplied: t.Rows, retries: t.Retries, skipped: t.Skipped} {
		for label, n := range counts {
			out.send(m, float64(n), label)
		}
	}
	for worker, n := range t.WorkerRows {
		out.send(workerRows, float64(n), strconv.Itoa(worker))
	}
	for stage, h := range t.Stages {
		out.emit(prometheus.MustNewConstHistogram(stageDuration.desc, h.Count, h.Seconds, h.Buckets, out.withLabels(stage).labels...))
	}
}
