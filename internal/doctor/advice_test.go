package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

func (f fixture) advice() (all string) {
	for _, found := range f.examine() {
		all += found.Advice + "\n"
	}
	return all
}

func TestAdviceNeverNamesASettingThatIsInForce(t *testing.T) {
	onReplica := func(name, value string) func(fixture) {
		return func(f fixture) { f.db2.Settings.Variables = map[string]string{name: value} }
	}
	serialOn57 := func(f fixture) {
		f.inspected(3, 4, 4)
		f.db2.Settings.ApplierWorkers = serial
		f.db2.Version = "5.7.20"
	}
	commitOrder := func(f fixture) {
		f.inspected(1.1, 1.1, 1.1)
		f.db1.Version = "5.7.44"
		f.db1.Settings = reading.Settings{DependencyTracking: "COMMIT_ORDER", Variables: map[string]string{"transaction_write_set_extraction": "OFF"}}
	}
	unknown := func(f fixture) {
		f.native.ReplicaStatus = lag.ReplicaStatus{}
		f.native.Source = ""
	}
	inspecting := func(f fixture) { f.Configured.Inspect = true }

	for _, c := range []struct {
		setting        string
		arrange, apply func(fixture)
	}{
		{"inspect: true", cause(lag.CauseBigTransaction), inspecting},
		{"inspect: true", cause(lag.CauseSlowApply), inspecting},
		{"write: true", func(f fixture) { f.HeartbeatStale = reading.Some(true) }, func(f fixture) { f.Configured.HeartbeatWrite = true }},
		{"add a heartbeat", unknown, func(f fixture) { f.Configured.Heartbeat = true }},
		{"List its source", unknown, func(f fixture) { f.native.Source = "db1" }},
		{
			"max_threads_running",
			func(f fixture) { f.inspected(1, 1, 1).Workload.Value.HottestShare = 0.9 },
			func(f fixture) { f.Configured.MaxThreadsRunning = true },
		},
		{"compressed_protocol", cause(lag.CauseSlowReceive), onReplica("replica_compressed_protocol", "ON")},
		{"sync_binlog", cause(lag.CauseSlowApply), onReplica("sync_binlog", "0")},
		{"innodb_flush_log", cause(lag.CauseSlowApply), onReplica("innodb_flush_log_at_trx_commit", "2")},
		{"innodb_flush_log", cause(lag.CauseSlowApply), onReplica("innodb_flush_log_at_trx_commit", "0")},
		{"slave_parallel_type", serialOn57, onReplica("replica_parallel_type", "LOGICAL_CLOCK")},
		{"slave_preserve_commit_order", serialOn57, onReplica("replica_preserve_commit_order", "ON")},
		{"XXHASH64", commitOrder, func(f fixture) { f.db1.Settings.Variables["transaction_write_set_extraction"] = "XXHASH64" }},
		{"sync_delay", commitOrder, func(f fixture) { f.db1.Settings.GroupCommitDelay = reading.Some[uint64](1000) }},
		{"no_delay_count", commitOrder, func(f fixture) { f.db1.Settings.Variables["binlog_group_commit_sync_no_delay_count"] = "16" }},
		{
			"lower `workers`",
			func(f fixture) { f.backlog(200, 0.1); f.run.Recent.Retries = map[string]float64{"deadlock": 5} },
			func(f fixture) { f.run.Workers = 1 },
		},
		{
			"`batch: 2500`",
			func(f fixture) {
				f.backlog(5000, 0.5)
				f.retuned()
				f.run.Earlier.BatchLimit = 2500
				f.stage("transaction", 1, 4)
			},
			func(f fixture) { f.run.BatchLimit = 2500 },
		},
	} {
		f := healthy()
		c.arrange(f)
		assert.Contains(t, f.advice(), c.setting)
		c.apply(f)
		assert.NotEmpty(t, f.advice(), c.setting)
		assert.NotContains(t, f.advice(), c.setting)
	}
}

func TestHeadroomAdviceNamesTheSourcesOwnSetting(t *testing.T) {
	for setting, want := range map[string]string{
		"expire_logs_days":   "Raise expire_logs_days on db1",
		reading.RDSRetention: "CALL mysql.rds_set_configuration('binlog retention hours', HOURS)",
		"":                   "PURGE BINARY LOGS",
	} {
		f := healthy()
		fallBehind(f.native, lag.CauseSlowReceive)
		f.native.Headroom = secs(0)
		f.db1.Settings.RetentionSetting = setting
		assert.Contains(t, f.advice(), want)
	}
}
