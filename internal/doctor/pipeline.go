package doctor

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// pipeline is a patient that tells what each of its stages is doing.
type pipeline struct {
	patient
	run *status.Pipeline
}

// late is the delay at which rows count as late, in seconds.
const late = 0.25

func (p pipeline) examine() []Finding {
	if halted, ok := p.halted(); ok {
		return halted
	}
	return slices.Concat(p.running(), p.safeMode(), p.relayFull())
}

func (p pipeline) halted() ([]Finding, bool) {
	name := p.run.Name
	switch p.run.State {
	case status.PipelineFailed:
		return find(Critical, "pipeline_failed", "the pipeline has stopped on an error",
			fmt.Sprintf("Remove the cause, then run `truelag pipeline resume %s`.", name)+
				when(p.run.FailedAt != "", " `truelag pipeline skip --gtid=%s %s` goes on without that transaction, and leaves the target different.", p.run.FailedAt, name),
			p.run.Error, p.progress()), true
	case status.PipelinePaused:
		return find(Critical, "pipeline_paused", "the pipeline is paused", fmt.Sprintf("Run `truelag pipeline resume %s`.", name), p.progress()), true
	case status.PipelineRetrying:
		return find(Critical, "pipeline_retrying", "the pipeline is not connected, and keeps trying",
			"Check that its source and its target are up. It resumes from its checkpoint by itself.", p.run.Error, p.progress()), true
	case status.PipelineThrottled:
		return find(Warning, "pipeline_throttled", "the pipeline holds back, because its target is too busy",
			"Find what loads the target, or raise the pipeline's `max_threads_running`.", p.run.Error, p.progress()), true
	}
	return nil, false
}

// running tells throughput from latency: a gap that is wider than the work in flight explains is a backlog.
func (p pipeline) running() []Finding {
	switch p.Cause {
	case lag.CauseLockWait:
		return p.lockWait()
	case lag.CauseDDL:
		return p.byCause()
	case lag.CauseSilentLink:
		return p.silentLink("Look for a firewall or proxy that drops packets from " + p.sourceName() + ". The pipeline reconnects by itself.")
	case lag.CauseUnknown, lag.CauseDiverged, lag.CauseUpstream:
		return p.doubt()
	}
	inFlight := reading.Seconds(p.stage("transaction").MeanSeconds + p.stage("relay_write").MeanSeconds)
	if p.behind() > max(2, 3*inFlight) {
		return p.throughput()
	}
	if min(inFlight, p.behind()) >= late {
		return p.latency()
	}
	return nil
}

func (p pipeline) stage(name string) status.StageRate { return p.run.Recent.Stages[name] }

func (p pipeline) latency() []Finding {
	const roundTrips = 2 // the rows and the commit
	transaction, relay := p.stage("transaction").MeanSeconds, p.stage("relay_write").MeanSeconds
	switch trip := p.run.TargetRoundTrip.Value; {
	case relay > transaction:
		return find(Warning, "slow_relay", "rows are late because the relay log is slow to write",
			"Move `relay.dir` to a faster disk, or run without a relay log.", p.progress(), "a relay write takes "+millis(relay))
	case roundTrips*trip >= transaction/2:
		return find(Warning, "distant_target", "rows are late because the target is far away",
			"Run truelag next to the target: the binlog streams well over a distance, and transactions do not.",
			p.progress(), fmt.Sprintf("a round trip takes %s, and a target transaction %s", millis(trip), millis(transaction)))
	case p.run.Recent.BatchRows.Value >= 100:
		return find(Warning, "lower_batch", "rows are late because each target transaction is long",
			fmt.Sprintf("Set `batch: %d`. That trades some throughput for delay.", int(p.run.Recent.BatchRows.Value/4)), p.progress(), p.batches())
	}
	return find(Warning, "slow_commit", "rows are late because the target is slow even on small transactions",
		"Look at the target's disk, its lock waits, semi-synchronous replicas and binlog_group_commit_sync_delay.", p.progress(), p.batches())
}

func (p pipeline) safeMode() []Finding {
	if !p.run.SafeMode {
		return nil
	}
	return find(Warning, "safe_mode", "safe mode is on: it uses one worker, and tolerates missing rows",
		"Once the pipeline is past the overlap with the target's data, remove `safe_mode` and reload. A restart never needs it.", p.progress(), p.rate())
}

func (p pipeline) relayFull() []Finding {
	if r := p.run.Relay; r != nil && r.Waiting != "" {
		return find(Warning, "relay_full", "fetching has paused, so the source must keep its binlogs for longer",
			"Free the disk or raise `relay.max_size`, and cure the backlog.", r.Waiting, fmt.Sprintf("%s of %s bytes used", count(int(r.Bytes)), count(int(r.MaxBytes))))
	}
	return nil
}

func (p pipeline) rate() string {
	r := p.run.Recent
	return count(r.QPS) + " rows a second" + when(r.IdealQPS.Known, ", of an ideal %s", count(r.IdealQPS.Value))
}

func (p pipeline) batches() string {
	return when(p.run.Recent.BatchRows.Known, "batches hold %s of at most %s rows, and take %s",
		count(p.run.Recent.BatchRows.Value), count(p.run.BatchLimit), millis(p.stage("transaction").MeanSeconds))
}
