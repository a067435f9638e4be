package server

import (
	"context"
	"database/sql"
	"slices"

	"github.com/truelag/truelag/internal/reading"
)

// advisedVariables are those that the doctor's advice may name, or that bear on a promotion.
var advisedVariables = []string{
	"sync_binlog", "innodb_flush_log_at_trx_commit", "transaction_write_set_extraction", "binlog_group_commit_sync_no_delay_count",
	"replica_compressed_protocol", "replica_parallel_type", "replica_preserve_commit_order", "replicate_events_marked_for_skip",
}

// settingVariables are those from which the fields of reading.Settings are worked out.
var settingVariables = []string{
	"max_connections", "binlog_format", "binlog_transaction_dependency_tracking",
	"replica_parallel_workers", "replica_checkpoint_period", "binlog_group_commit_sync_delay",
	"replica_parallel_threads", "binlog_commit_wait_count", "binlog_commit_wait_usec",
}

// settingsPlan says how to read one server's settings cheaply. It is made once for each connection,
// because only a restart changes which variables a server has, or where it is installed.
type settingsPlan struct {
	query variableQuery
	onRDS bool
}

func (c *Conn) planSettings(ctx context.Context, conn *sql.Conn) (*settingsPlan, error) {
	changing := slices.Concat(settingVariables, advisedVariables, retentionVariables)
	shown, err := c.showVariables(ctx, conn, slices.Concat(changing, rdsVariables))
	if err != nil {
		return nil, err
	}
	onRDS, err := isRDS(ctx, conn, shown)
	if err != nil {
		return nil, err
	}
	if c.Flavor == MySQL {
		// Every MySQL has gtid_purged. Only the SELECT reads it, because SHOW VARIABLES cuts a long set short.
		changing = append(changing, gtidPurged)
		shown[gtidPurged] = ""
	}
	plan := &settingsPlan{query: c.newVariableQuery(changing, shown), onRDS: onRDS}
	if c.traits.logsBinlog {
		plan.query.add(semiSyncPluginKey, c.semiSyncPluginSQL())
	}
	return plan, plan.query.prepare(ctx, conn)
}

// Settings reads the variables that seldom change. After the first call on a connection, that takes one SELECT.
// Amazon RDS takes a second one, for its own retention setting.
func (c *Conn) Settings(ctx context.Context) (s reading.Settings, kept Retention, err error) {
	err = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		if c.settingsPlan == nil {
			plan, err := c.planSettings(ctx, conn)
			if err != nil {
				return err
			}
			c.settingsPlan = plan
		}
		v, err := c.settingsPlan.query.read(ctx, conn)
		if err != nil {
			return err
		}
		kept, err = c.readRetention(ctx, conn, v)
		s = c.settingsOf(v)
		s.RetentionSetting = kept.Setting
		s.SemiSyncPlugin = v[semiSyncPluginKey]
		return err
	})
	return s, kept, err
}

func (i Info) settingsOf(v variables) reading.Settings {
	s := reading.Settings{MaxConnections: v.count("max_connections"), BinlogFormat: v["binlog_format"], Variables: map[string]string{}}
	for _, name := range advisedVariables {
		if v[name] != "" {
			s.Variables[name] = v[name]
		}
	}
	if i.Flavor == MariaDB {
		s.ApplierWorkers = v.count("replica_parallel_threads")
		s.GroupCommitDelay = reading.Some[uint64](0)
		if v.number("binlog_commit_wait_count") > 0 {
			s.GroupCommitDelay = v.count("binlog_commit_wait_usec")
		}
		return s
	}
	s.ApplierWorkers = v.count("replica_parallel_workers")
	s.GroupCommitDelay = v.count("binlog_group_commit_sync_delay")
	if s.ApplierWorkers.Value > 0 {
		s.Checkpoint = reading.Seconds(v.number("replica_checkpoint_period") / 1000)
	}
	s.DependencyTracking = v["binlog_transaction_dependency_tracking"]
	switch {
	case i.IsMySQL(8, 4, 0):
		s.DependencyTracking = "WRITESET"
	case s.DependencyTracking == "":
		s.DependencyTracking = "COMMIT_ORDER"
	}
	return s
}

// ThreadsRunning reads Threads_running on this connection.
func (c *Conn) ThreadsRunning(ctx context.Context) (n uint64, err error) {
	err = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		n, err = ThreadsRunning(ctx, conn)
		return err
	})
	return n, err
}
