package doctor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var now = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

// fixture is a healthy origin, db1, with a native replica, db2, and a pipeline, dw.
type fixture struct {
	*status.Topology
	db1, db2   *status.Server
	native, dw *status.Replica
	run        *status.Pipeline
}

func healthy() fixture {
	server := func(name string) status.Server {
		return status.Server{Name: name, Up: true, Flavor: "mysql", Version: "8.4.2", Settings: reading.Settings{
			ApplierWorkers: reading.Some[uint64](4), DependencyTracking: "WRITESET",
		}}
	}
	well := lag.ReplicaStatus{Lag: secs(0), State: lag.CaughtUp, Cause: lag.CauseNone, Headroom: secs(86400)}
	t := &status.Topology{
		Name:     "shop",
		Servers:  []status.Server{server("db1"), server("db2")},
		Replicas: []status.Replica{{Server: "db2", Source: "db1", ReplicaStatus: well}, {Server: "dw", Source: "db1", ReplicaStatus: well}},
		Pipelines: []status.Pipeline{{
			Name: "dw", State: status.PipelineRunning, Workers: 4, ActiveWorkers: 4, BatchLimit: 5000,
			Recent: status.PipelineRates{QPS: 50, IdealQPS: reading.Some(2000.), BatchRows: reading.Some(1.), Stages: map[string]status.StageRate{"transaction": {MeanSeconds: 0.002}}},
		}},
	}
	return fixture{t, &t.Servers[0], &t.Servers[1], &t.Replicas[0], &t.Replicas[1], &t.Pipelines[0]}
}

func secs(s reading.Seconds) reading.Maybe[reading.Seconds] { return reading.Some(s) }

func fallBehind(r *status.Replica, cause lag.Cause) {
	r.Lag = secs(40)
	r.State = lag.FallingBehind
	r.Cause = cause
	r.Receive = secs(1)
	r.Apply = secs(39)
	if cause == lag.CauseSlowReceive || cause == lag.CauseSilentLink {
		r.Receive, r.Apply = r.Apply, r.Receive
	}
}

func (f fixture) examine() []Finding {
	return Examine(status.Status{At: now, Topologies: []status.Topology{*f.Topology}})
}

// inspected gives db2 a slow applier, and db1 a log with these speed-ups on 4, 16 and 64 workers.
func (f fixture) inspected(on4, on16, on64 float64) *status.Inspection {
	fallBehind(f.native, lag.CauseSlowApply)
	f.Inspections = status.Inspections{{Server: "db1", Workload: reading.Some(status.Workload{
		Transactions: 9000, Rows: 9000, Clock: status.LogicalClock,
		Speedups: []status.Speedup{{Workers: 1, Factor: 1}, {Workers: 4, Factor: on4}, {Workers: 16, Factor: on16}, {Workers: 64, Factor: on64}},
	})}}
	return &f.Inspections[0]
}

func (f fixture) stage(name string, mean, busy float64) {
	f.run.Recent.Stages[name] = status.StageRate{MeanSeconds: mean, Busy: busy}
}

// backlog gives the pipeline a standing queue, and batches of that size and time.
func (f fixture) backlog(rows, seconds float64) {
	fallBehind(f.dw, lag.CauseSlowApply)
	r := &f.run.Recent
	f.run.QueueRows = 20000
	r.QueueRows = 20000
	r.BatchRows = reading.Some(rows)
	r.QPS = 4 * rows / seconds
	r.IdealQPS = reading.Some(r.QPS)
	r.WorkerRows = []float64{r.QPS / 4, r.QPS / 4, r.QPS / 4, r.QPS / 4}
	f.stage("transaction", seconds, 4)
	f.stage("statement", seconds/2, 3.5)
}

// retuned makes the present rates those from before workers were doubled.
func (f fixture) retuned() {
	f.run.Earlier = &status.Tuning{Workers: 2, BatchLimit: 5000, Recent: f.run.Recent}
	f.run.Recent.Stages = map[string]status.StageRate{}
}

func cause(c lag.Cause) func(fixture) { return func(f fixture) { fallBehind(f.native, c) } }
func member(kind lag.ClusterKind, c lag.Cause) func(fixture) {
	return func(f fixture) {
		fallBehind(f.native, c)
		f.native.Cluster = kind
	}
}

func state(s status.PipelineState) func(fixture) {
	return func(f fixture) {
		f.run.State = s
		f.run.Error = "the reason"
		f.run.FailedAt = "u:7"
	}
}
func anomaly(a lag.Anomaly) func(fixture) {
	return func(f fixture) { f.native.Anomalies[a] = lag.Flag{Anomaly: a, Raised: true, Episodes: 3} }
}

var serial = reading.Some[uint64](0)

// A branch has the codes of all its findings, in order, and words that the first must hold.
var branches = []struct {
	name, codes, says string
	arrange           func(fixture)
}{
	{"healthy", "", "", func(fixture) {}},
	{"origin down", "server_unreachable connection_error", "refused", func(f fixture) {
		f.db1.Up = false
		f.db1.Error = "connection refused"
		fallBehind(f.native, lag.CauseConnectionError)
	}},
	{"replica down", "server_unreachable", "db2", func(f fixture) {
		f.db2.Up = false
		f.native.ReplicaStatus = lag.ReplicaStatus{}
	}},
	{"duplicate key", "apply_error", "data differs", func(f fixture) { cause(lag.CauseApplyError)(f); f.native.ApplierErrno = reading.Some[uint16](1062) }},
	{"missing table", "apply_error", "schema differs", func(f fixture) { cause(lag.CauseApplyError)(f); f.native.ApplierErrno = reading.Some[uint16](1146) }},
	{"other error", "apply_error", "Last_SQL_Error", cause(lag.CauseApplyError)},
	{"purged binlog", "connection_error", "rebuild", func(f fixture) {
		cause(lag.CauseConnectionError)(f)
		f.native.ReceiverErrno = reading.Some[uint16](13114)
	}},
	{"refused login", "connection_error", "password", func(f fixture) {
		cause(lag.CauseConnectionError)(f)
		f.native.ReceiverErrno = reading.Some[uint16](1045)
	}},
	{"stopped", "thread_stopped", "START REPLICA.", func(f fixture) {
		cause(lag.CauseThreadStopped)(f)
		f.native.State = lag.Stopped
		f.native.Behind = reading.Some[uint64](9)
	}},
	{"stopped channel on 5.7", "thread_stopped", "START SLAVE FOR CHANNEL 'o''k'", func(f fixture) {
		cause(lag.CauseThreadStopped)(f)
		f.db2.Version = "5.7.20"
		f.native.Channel = "o'k"
	}},
	{"silent connection on MariaDB", "silent_link", "STOP SLAVE 'eu' IO_THREAD", func(f fixture) {
		cause(lag.CauseSilentLink)(f)
		f.db2.Flavor = "mariadb"
		f.db2.Version = "10.11.6"
		f.native.Channel = "eu"
	}},
	{"detached", "detached", "lag is unknown", func(f fixture) { f.native.ReplicaStatus = lag.ReplicaStatus{Cause: lag.CauseDetached} }},
	{"diverged", "diverged", "Rebuild", cause(lag.CauseDiverged)},
	{"semi-sync has fallen back", "semi_sync_fallback", "failover may lose", func(f fixture) {
		f.Servers[0].Role, f.Servers[0].SemiSync = status.RoleOrigin, reading.Some(reading.SemiSync{})
	}},
	{"semi-sync on a replica that nobody follows", "", "", func(f fixture) { f.db2.SemiSync = reading.Some(reading.SemiSync{}) }},
	{"flow control", "flow_control", "wsrep_slave_threads", member(lag.GaleraCluster, lag.CauseFlowControl)},
	{"a donor", "desynced", "wsrep_desync", member(lag.GaleraCluster, lag.CauseDesynced)},
	{"outside the primary component", "non_primary", "pc.bootstrap", member(lag.GaleraCluster, lag.CauseNonPrimary)},
	{"a slow node", "slow_apply", "wsrep_slave_threads", member(lag.GaleraCluster, lag.CauseSlowApply)},
	{"a slow Aurora reader", "slow_apply", "instance class", member(lag.AuroraCluster, lag.CauseSlowApply)},
	{"a split cluster", "diverged", "right data", member(lag.GaleraCluster, lag.CauseDiverged)},
	{"a cluster apart", "detached", "read pool", member(lag.GaleraCluster, lag.CauseDetached)},
	{"a cluster behind its source", "upstream", "feeds", member(lag.GaleraCluster, lag.CauseUpstream)},
	{"unknown", "lag_unknown", "at least 7.0s", func(f fixture) { f.native.ReplicaStatus = lag.ReplicaStatus{Floor: secs(7)} }},
	{"stalled unseen", "stalled", "PROCESSLIST", func(f fixture) { cause(lag.CauseUnknown)(f); f.native.State = lag.Stalled }},
	{"slow link", "slow_receive", "39.0s of it has yet to arrive", cause(lag.CauseSlowReceive)},
	{"lock", "lock_wait", "KILL 42", func(f fixture) { cause(lag.CauseLockWait)(f); f.native.Blocker = 42 }},
	{"lock, holder unknown", "lock_wait", "oldest open transaction", cause(lag.CauseLockWait)},
	{"a brief lock is no worse than a backlog", "raise_batch lock_wait", "dw", func(f fixture) { cause(lag.CauseLockWait)(f); f.backlog(5000, 0.1); f.dw.Lag = secs(90) }},
	{"a lasting lock is", "lock_wait raise_batch", "db2", func(f fixture) {
		cause(lag.CauseLockWait)(f)
		f.backlog(5000, 0.1)
		f.dw.Lag = secs(90)
		f.native.State = lag.Stalled
	}},
	{"ddl", "ddl", "gh-ost", cause(lag.CauseDDL)},
	{"delay", "configured_delay", "on purpose", cause(lag.CauseConfiguredDelay)},
	{"big transaction", "big_transaction", "inspect: true", cause(lag.CauseBigTransaction)},
	{"big transaction, named", "big_transaction", "500,000 rows (95 MiB) in shop.orders", func(f fixture) {
		i := f.inspected(4, 16, 64)
		i.Big = []status.Transaction{{ID: "u:7", Rows: 500000, Bytes: 1e8, Tables: []string{"shop.orders"}}, {ID: "u:9", At: now, Bytes: 2e8}}
		i.Keyless = []status.Keyless{{Table: "shop.other", Last: now}}
		f.native.Cause = lag.CauseBigTransaction
		f.native.Transaction = "u:7"
	}},
	{"scans that look like a big transaction", "keyless_table big_transaction", "shop.log: 900 rows", func(f fixture) {
		f.inspected(4, 16, 64).Keyless = []status.Keyless{{Table: "shop.log", Rows: 900, Last: now.Add(-40 * time.Second)}}
		f.native.Cause = lag.CauseBigTransaction
	}},
	{"a key that truelag may not see", "big_transaction key_unknown", "Let it finish", func(f fixture) {
		f.inspected(4, 16, 64).UnknownKeys = []status.Keyless{{Table: "shop.log", Rows: 900, Last: now}}
		f.native.Cause = lag.CauseBigTransaction
	}},
	{"a keyless table that was applied long ago", "slow_apply", "sync_binlog", func(f fixture) {
		f.inspected(3, 3.5, 3.5).Keyless = []status.Keyless{{Table: "shop.log", Last: now.Add(-time.Hour)}}
	}},
	{"slow, not inspected", "slow_apply", "truelag binlog", cause(lag.CauseSlowApply)},
	{"serial, not inspected", "serial_applier", "replica_parallel_workers=16", func(f fixture) { cause(lag.CauseSlowApply)(f); f.db2.Settings.ApplierWorkers = serial }},
	{"serial on 5.7", "serial_applier", "slave_parallel_workers=4, slave_parallel_type=LOGICAL_CLOCK", func(f fixture) {
		f.inspected(3, 4, 4)
		f.db2.Settings.ApplierWorkers = serial
		f.db2.Version = "5.7.20"
	}},
	{"serial on MariaDB, whose log shows no parallelism", "serial_applier", "slave_parallel_threads=16", func(f fixture) {
		f.inspected(1, 1, 1).Workload.Value.Clock = status.GroupCommit
		f.db2.Settings.ApplierWorkers = serial
		f.db2.Flavor = "mariadb"
	}},
	{"too few workers", "too_few_workers", "14.0x with 16 workers, against 3.9x", func(f fixture) { f.inspected(3.9, 14, 40) }},
	{"too few workers, two hops down", "too_few_workers", "workers=16", func(f fixture) { f.inspected(3.9, 14, 40); f.native.Source = "dw" }},
	{"commit order on 8.0", "low_parallelism", "=WRITESET", func(f fixture) {
		f.inspected(1.1, 1.1, 1.1)
		f.db1.Version = "8.0.33"
		f.db1.Settings.DependencyTracking = "COMMIT_ORDER"
		f.db2.Settings.ApplierWorkers = serial
	}},
	{"commit order on old 5.7", "low_parallelism", "set binlog_group_commit_sync_delay=1000 and binlog_group_commit_sync_no_delay_count", func(f fixture) {
		f.inspected(1.1, 1.1, 1.1)
		f.db1.Version = "5.7.20"
		f.db1.Settings.DependencyTracking = "COMMIT_ORDER"
	}},
	{"true dependencies", "low_parallelism", "do depend", func(f fixture) { f.inspected(1.1, 1.1, 1.1) }},
	{"flash sale", "hot_row", "one row of shop.stock takes 90%", func(f fixture) {
		w := &f.inspected(1.1, 1.1, 1.1).Workload.Value
		w.HottestTable = "shop.stock"
		w.HottestShare = 0.9
		f.db2.Settings.ApplierWorkers = serial
	}},
	{"upstream", "thread_stopped upstream", "db2", func(f fixture) {
		cause(lag.CauseThreadStopped)(f)
		fallBehind(f.dw, lag.CauseUpstream)
		f.dw.Source = "db2"
	}},
	{"headroom", "binlog_headroom slow_receive", "10m0s left", func(f fixture) { cause(lag.CauseSlowReceive)(f); f.native.Headroom = secs(600) }},
	{"short retention, caught up", "", "", func(f fixture) { f.native.Headroom = secs(600) }},
	{"errant", "errant_transactions", "lacks: 3", func(f fixture) { f.native.Errant = reading.Some[uint64](3) }},
	{"unsent", "unsent_transactions", "passed over: 7", func(f fixture) { f.native.Unsent = reading.Some[uint64](7) }},
	{"lost", "lost_transactions", "1,200", func(f fixture) { f.native.Lost = reading.Some[uint64](1200) }},
	{"false zero, after its cause", "slow_receive false_zero", "network", func(f fixture) { cause(lag.CauseSlowReceive)(f); anomaly(lag.FalseZero)(f) }},
	{"flapping", "zero_flapping", "runs dry", func(f fixture) { anomaly(lag.ZeroFlapping)(f); anomaly(lag.FalseZero)(f) }},
	{"one jump on all replicas", "big_transaction_jump", "on db2, dw\nthe biggest transaction of that time: 9 rows", func(f fixture) {
		anomaly(lag.BigTransactionJump)(f)
		f.dw.Anomalies = f.native.Anomalies
		f.Inspections = status.Inspections{{Big: []status.Transaction{{ID: "u:7", At: now.Add(-time.Minute), Rows: 9, Bytes: 1, Tables: []string{"shop.t"}}}}}
	}},
	{"jump", "big_transaction_jump", "chunks", anomaly(lag.BigTransactionJump)},
	{"skew", "clock_skew", "differ by -30.0s", func(f fixture) { anomaly(lag.ClockSkew)(f); f.native.ClockDiff = secs(-30) }},
	{"heartbeat", "heartbeat_stale", "pt-heartbeat", func(f fixture) { f.HeartbeatStale = reading.Some(true) }},
	{"heartbeat that truelag writes", "heartbeat_stale", "`truelag run` is running", func(f fixture) {
		f.HeartbeatStale = reading.Some(true)
		f.Configured.HeartbeatWrite = true
	}},
	{"truelag's own problems", "query_fails few_connections retention_unknown binlog_unreadable", "db1", func(f fixture) {
		for _, kind := range []status.ProblemKind{status.FewConnections, status.RetentionUnknown, status.BinlogUnreadable, status.QueryFails} {
			f.db1.Problems = append(f.db1.Problems, status.Problem{Kind: kind, What: "the cause"})
		}
	}},
	{"a broken file", "discovery_failing", "a.json: line 3", func(f fixture) {
		f.Discovery.Mechanisms = []status.MechanismStatus{{Mechanism: status.ByFiles, Errors: []string{"a.json: line 3: expected a list"}}}
	}},
	{"nothing discovered", "discovery_incomplete", "found no server", func(f fixture) {
		f.Discovery.Incomplete = "discovery has found no server"
	}},
	{"servers that are not watched", "server_not_watched replica_not_listed server_not_allowed", "and 2 more", func(f fixture) {
		for _, reason := range []status.UnwatchedReason{status.NotListed, status.NotAllowed, status.Unreachable} {
			for i := range 12 {
				f.Discovery.Unwatched = append(f.Discovery.Unwatched, status.Unwatched{Reason: reason, What: "db" + strconv.Itoa(i), Fix: "list it"})
			}
		}
	}},
	{"busy origin", "origin_busy", "No client asks", func(f fixture) {
		f.Throttle.Admission = status.Admission{Result: status.ThrottleBusy, ThreadsRunning: 400, Watermark: 300}
	}},
	{"shut gate", "ddl throttle_shut", "gh-ost", func(f fixture) {
		cause(lag.CauseDDL)(f)
		f.Throttle = status.Throttle{InUse: true, Admission: status.Admission{Result: status.ThrottleLag, Server: "db2", Value: 40, Threshold: 1}}
	}},
	{"a shut gate that nobody asks", "", "", func(f fixture) { f.Throttle.Result = status.ThrottleLag }},
	{"inspection", "inspection_failed", "GRANT", func(f fixture) { f.Inspections = status.Inspections{{Server: "db1", Error: "run: GRANT"}} }},
	{"the further behind first", "raise_batch ddl", "dw", func(f fixture) { cause(lag.CauseDDL)(f); f.backlog(5000, 0.1); f.dw.Lag = secs(90) }},

	{"failed", "pipeline_failed", "skip --gtid=u:7 dw", state(status.PipelineFailed)},
	{"paused", "pipeline_paused", "resume dw", state(status.PipelinePaused)},
	{"retrying", "pipeline_retrying", "the reason", state(status.PipelineRetrying)},
	{"throttled", "pipeline_throttled", "max_threads_running", state(status.PipelineThrottled)},
	{"standby", "pipeline_standby", "another instance", func(f fixture) {
		f.run.State = status.PipelineStandby
		f.Replicas = f.Replicas[:1]
	}},
	{"ended", "pipeline_ended", "out of the config", func(f fixture) {
		f.run.State = status.PipelineEnded
		f.Replicas = f.Replicas[:1]
	}},
	{"copying", "pipeline_copying", "40%", func(f fixture) {
		f.dw.ReplicaStatus = lag.ReplicaStatus{}
		f.run.State, f.run.Copy = status.PipelineCopying, &status.Copy{Ratio: 0.4}
	}},
	{"a copy that stands still", "copy_stalled", "no progress for 10m0s", func(f fixture) {
		f.run.State, f.run.Copy = status.PipelineCopying, &status.Copy{Idle: 600}
	}},
	{"locked target", "lock_wait", "dw", func(f fixture) { fallBehind(f.dw, lag.CauseLockWait) }},
	{"ddl on the target", "ddl", "dw", func(f fixture) { fallBehind(f.dw, lag.CauseDDL) }},
	{"silent source", "silent_link", "reconnects by itself", func(f fixture) { fallBehind(f.dw, lag.CauseSilentLink) }},
	{"big transaction in a pipeline", "big_transaction", "dw", func(f fixture) { f.backlog(300000, 5); f.dw.Cause = lag.CauseBigTransaction }},

	{"gap to the relay", "slow_receive", "to the relay log: 3", func(f fixture) {
		fallBehind(f.dw, lag.CauseSlowReceive)
		f.run.Relay = &status.Relay{FileGap: reading.Some(3)}
	}},
	{"gap after the relay, empty queue", "slow_read", "50 rows a second, of an ideal 2,000", func(f fixture) {
		fallBehind(f.dw, lag.CauseSlowApply)
		f.run.Relay = &status.Relay{}
	}},
	{"a slow link, just after a queue", "slow_receive", "0 rows wait", func(f fixture) {
		f.backlog(200, 0.1)
		fallBehind(f.dw, lag.CauseSlowReceive)
		f.run.QueueRows = 0
	}},
	{"a reader held up by a full queue", "raise_batch", "20,000 rows wait", func(f fixture) { f.backlog(5000, 0.1); fallBehind(f.dw, lag.CauseSlowReceive) }},
	{"a gap in the open transactions", "slow_commit", "target", func(f fixture) { fallBehind(f.dw, lag.CauseSlowApply) }},
	{"relay disk", "slow_relay", "90% of the time", func(f fixture) { fallBehind(f.dw, lag.CauseSlowReceive); f.stage("relay_write", 0.01, 0.9) }},
	{"transform, empty queue", "slow_transform", "CPU", func(f fixture) { fallBehind(f.dw, lag.CauseSlowReceive); f.stage("transform", 0.01, 0.9) }},
	{"transform, with a queue", "slow_transform", "CPU", func(f fixture) { f.backlog(5000, 0.1); f.run.Recent.QPS /= 5; f.stage("transform", 0.1, 0.9) }},
	{"small batches", "raise_workers", "workers: 8", func(f fixture) { f.backlog(200, 0.1) }},
	{"full and quick", "raise_batch", "batch: 20000", func(f fixture) { f.backlog(5000, 0.1) }},
	{"full and slow", "raise_workers", "workers: 8", func(f fixture) { f.backlog(5000, 1) }},
	{"full, slow and many", "target_limit", "buffer pool", func(f fixture) { f.backlog(5000, 1); f.run.Workers = 16 }},
	{"a change of no use", "target_limit", "Go back to `workers: 2`", func(f fixture) {
		f.backlog(5000, 0.5)
		f.retuned()
		f.stage("transaction", 1, 4)
	}},
	{"a change that helped", "raise_workers", "workers: 8", func(f fixture) {
		f.backlog(5000, 0.5)
		f.retuned()
		f.backlog(5000, 0.3)
	}},
	{"uneven", "uneven_workers", "one of 4 workers writes 94%", func(f fixture) { f.backlog(200, 0.1); f.run.Recent.WorkerRows = []float64{7500, 200, 200, 100} }},
	{"uneven by chance", "raise_workers", "workers: 8", func(f fixture) { f.backlog(5000, 8); f.run.Recent.WorkerRows = []float64{500, 0, 0, 0} }},
	{"keyless in a pipeline", "keyless_table", "shop.log", func(f fixture) { f.backlog(200, 1); f.run.KeylessTables = []string{"shop.log"} }},
	{"a small keyless table", "raise_batch", "batch", func(f fixture) { f.backlog(5000, 0.1); f.run.KeylessTables = []string{"shop.log"} }},
	{"retries", "frequent_retries", "deadlock 5.0", func(f fixture) { f.backlog(200, 0.1); f.run.Recent.Retries = map[string]float64{"deadlock": 5} }},
	{"a rare retry", "raise_workers", "workers: 8", func(f fixture) { f.backlog(200, 0.1); f.run.Recent.Retries = map[string]float64{"deadlock": 0.1} }},
	{"safe mode, behind", "safe_mode", "remove", func(f fixture) { f.backlog(200, 0.1); f.run.SafeMode = true }},
	{"safe mode, left on", "safe_mode", "remove", func(f fixture) { f.run.SafeMode = true }},
	{"relay full", "raise_batch relay_full", "batch", func(f fixture) { f.backlog(5000, 0.1); f.run.Relay = &status.Relay{Waiting: "at max_size"} }},

	{"long transactions", "lower_batch", "batch: 1000", func(f fixture) {
		f.dw.Lag = secs(3)
		f.run.Recent.BatchRows = reading.Some(4000.)
		f.stage("transaction", 2, 1)
	}},
	{"slow small commits", "slow_commit", "800 ms", func(f fixture) { f.dw.Lag = secs(1); f.stage("transaction", 0.8, 1) }},
	{"late relay", "slow_relay", "700 ms", func(f fixture) { f.dw.Lag = secs(1); f.stage("relay_write", 0.7, 0.1) }},
	{"long transactions that have caught up", "", "", func(f fixture) { f.stage("transaction", 2, 1) }},
	{"far target", "distant_target", "round trip takes 200 ms", func(f fixture) {
		f.run.TargetRoundTrip = reading.Some(0.2)
		f.dw.Lag = secs(0.7)
		f.stage("transaction", 0.4, 1)
	}},
}

func TestBranches(t *testing.T) {
	for _, b := range branches {
		t.Run(b.name, func(t *testing.T) {
			f := healthy()
			b.arrange(f)
			var codes, texts []string
			for _, found := range f.examine() {
				text := strings.Join(append([]string{found.Subject(), found.Summary, found.Advice}, found.Evidence...), "\n")
				codes = append(codes, found.Code)
				texts = append(texts, text)
				assert.NotEmpty(t, found.Evidence)
				assert.NotEmpty(t, found.Advice)
				assert.NotRegexp(t, `%!|NaN|Inf`, text)
			}
			require.Equal(t, b.codes, strings.Join(codes, " "))
			if b.says != "" {
				assert.Contains(t, texts[0], b.says)
			}
		})
	}
}

// `truelag doctor --url` examines a snapshot that has been through JSON.
func TestFindingsSurviveJSON(t *testing.T) {
	for _, b := range branches {
		f := healthy()
		b.arrange(f)
		text, err := json.Marshal(f.Topology)
		require.NoError(t, err, b.name)
		sent := fixture{Topology: new(status.Topology)}
		require.NoError(t, json.Unmarshal(text, sent.Topology), b.name)
		assert.Equal(t, f.examine(), sent.examine(), b.name)
	}
}

func TestEveryCodeHasABranchAndIsDocumented(t *testing.T) {
	var tested string
	for _, b := range branches {
		tested += " " + b.codes
	}
	manual, err := os.ReadFile("../../docs/diagnosis.md")
	require.NoError(t, err)
	sources, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range sources {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, code := range regexp.MustCompile(`(?:new|one)Finding\([\w.()]+, "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
			assert.Contains(t, strings.Fields(tested), code[1])
			assert.True(t, strings.Contains(string(manual), "`"+code[1]+"`"), "%s is not in the manual", code[1])
		}
	}
}

func BenchmarkTwoThousandSlowReplicas(b *testing.B) {
	f := healthy()
	fallBehind(f.native, lag.CauseSlowApply)
	for i := range 2000 {
		server := *f.db2
		replica := *f.native
		server.Name = strconv.Itoa(i)
		replica.Server = strconv.Itoa(i)
		f.Servers = append(f.Servers, server)
		f.Replicas = append(f.Replicas, replica)
	}
	for b.Loop() {
		require.Len(b, f.examine(), 2001)
	}
}
