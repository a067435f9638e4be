package doctor

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// pipelineContext is a replicaContext for a pipeline, which also reports what each of its stages is doing.
type pipelineContext struct {
	replicaContext
	run *status.Pipeline
}

// noticeableDelay is the delay, in seconds, from which rows count as late.
const noticeableDelay = 0.25

func (p pipelineContext) examine() []Finding {
	if found, ok := p.explainHalt(); ok {
		return found
	}
	if p.run.Copy != nil {
		return slices.Concat(p.explainCopy(), p.relayFull())
	}
	return slices.Concat(p.explainRunning(), p.safeMode(), p.relayFull())
}

// explainHalt returns the finding for a pipeline that is not applying anything, and false for one that is.
func (p pipelineContext) explainHalt() ([]Finding, bool) {
	name := p.run.Name
	switch p.run.State {
	case status.PipelineFailed:
		return oneFinding(Critical, "pipeline_failed", "the pipeline has stopped on an error",
			fmt.Sprintf("Remove the cause, then run `truelag pipeline resume %s`.", name)+
				formatIf(p.run.FailedAt != "", " `truelag pipeline skip --gtid=%s %s` goes on without that transaction, and leaves the target different.", p.run.FailedAt, name),
			p.run.Error, p.lagEvidence()), true
	case status.PipelinePaused:
		return oneFinding(Critical, "pipeline_paused", "the pipeline is paused", p.pausedAdvice(), p.lagEvidence()), true
	case status.PipelineRetrying:
		return oneFinding(Critical, "pipeline_retrying", "the pipeline is not connected, and keeps trying",
			"Check that its source and its target are up. It resumes from its checkpoint by itself.", p.run.Error, p.lagEvidence()), true
	case status.PipelineThrottled:
		return oneFinding(Warning, "pipeline_throttled", "the pipeline holds back, because its target is too busy",
			"Find what loads the target, or raise the pipeline's `max_threads_running`.", p.run.Error, p.lagEvidence()), true
	}
	return nil, false
}

// explainRunning decides whether the trouble is throughput or latency. Lag that is much longer than the transactions in flight
// is a backlog, and so a matter of throughput.
func (p pipelineContext) explainRunning() []Finding {
	switch p.Cause {
	case lag.CauseLockWait:
		return p.lockWait()
	case lag.CauseDDL:
		return p.explainCause()
	case lag.CauseSilentLink:
		return p.silentLink("Look for a firewall or proxy that drops packets from " + p.sourceName() + ". The pipeline reconnects by itself.")
	case lag.CauseUnknown, lag.CauseDiverged, lag.CauseUpstream:
		return p.explainUnknown()
	}
	inFlight := reading.Seconds(p.stage("transaction").MeanSeconds + p.stage("relay_write").MeanSeconds)
	if p.lagOrFloor() > max(2, 3*inFlight) {
		return p.throughput()
	}
	if min(inFlight, p.lagOrFloor()) >= noticeableDelay {
		return p.latency()
	}
	return nil
}

func (p pipelineContext) stage(name string) status.StageRate { return p.run.Recent.Stages[name] }

func (p pipelineContext) latency() []Finding {
	const roundTrips = 2 // A transaction takes one round trip for its rows, and one for its commit.
	transaction := p.stage("transaction").MeanSeconds
	relay := p.stage("relay_write").MeanSeconds
	trip := p.run.TargetRoundTrip.Value
	switch {
	case relay > transaction:
		return oneFinding(Warning, "slow_relay", "rows are late because the relay log is slow to write",
			"Move `relay.dir` to a faster disk, or run without a relay log.", p.lagEvidence(), "a relay write takes "+formatMillis(relay))
	case roundTrips*trip >= transaction/2:
		return oneFinding(Warning, "distant_target", "rows are late because the target is far away",
			"Run truelag next to the target: the binlog streams well over a distance, and transactions do not.",
			p.lagEvidence(), fmt.Sprintf("a round trip takes %s, and a target transaction %s", formatMillis(trip), formatMillis(transaction)))
	case p.run.Recent.BatchRows.Value >= 100:
		return oneFinding(Warning, "lower_batch", "rows are late because each target transaction is long",
			fmt.Sprintf("Set `batch: %d`. That trades some throughput for delay.", int(p.run.Recent.BatchRows.Value/4)), p.lagEvidence(), p.batchEvidence())
	}
	return oneFinding(Warning, "slow_commit", "rows are late because the target is slow even on small transactions",
		"Look at the target's disk, its lock waits, semi-synchronous replicas and binlog_group_commit_sync_delay.", p.lagEvidence(), p.batchEvidence())
}

func (p pipelineContext) safeMode() []Finding {
	if !p.run.SafeMode {
		return nil
	}
	return oneFinding(Warning, "safe_mode", "safe mode is on: it uses one worker, and tolerates missing rows",
		"Once the pipeline is past the overlap with the target's data, remove `safe_mode` and reload. A restart never needs it.", p.lagEvidence(), p.rateEvidence())
}

func (p pipelineContext) relayFull() []Finding {
	r := p.run.Relay
	if r != nil && r.Waiting != "" {
		return oneFinding(Warning, "relay_full", "fetching has paused, so the source must keep its binlogs for longer",
			"Free the disk or raise `relay.max_size`, and cure the backlog.", r.Waiting, fmt.Sprintf("%s of %s bytes used", formatCount(int(r.Bytes)), formatCount(int(r.MaxBytes))))
	}
	return nil
}

func (p pipelineContext) rateEvidence() string {
	r := p.run.Recent
	return formatCount(r.QPS) + " rows a second" + formatIf(r.IdealQPS.Known, ", of an ideal %s", formatCount(r.IdealQPS.Value))
}

func (p pipelineContext) batchEvidence() string {
	return formatIf(p.run.Recent.BatchRows.Known, "batches hold %s of at most %s rows, and take %s",
		formatCount(p.run.Recent.BatchRows.Value), formatCount(p.run.BatchLimit), formatMillis(p.stage("transaction").MeanSeconds))
}
