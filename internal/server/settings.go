package server

import (
	"context"
	"database/sql"
	"strings"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/snapshot"
)

// word spells a variable's name, given as in MySQL 8.4, for this server.
func (i Info) word(name string) string {
	if i.IsMySQL(8, 0, 26) {
		return name
	}
	return strings.Replace(name, "replica", "slave", 1)
}

// Settings reads the variables that seldom change.
func (c *Conn) Settings(ctx context.Context) (s snapshot.Settings, kept lag.Retention, err error) {
	err = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		var purged string
		if err := conn.QueryRowContext(ctx, c.settingsSQL()).Scan(&s.MaxConnections.Value, &s.BinlogFormat,
			&s.ApplierWorkers.Value, (*float64)(&s.Checkpoint), &s.DependencyTracking, &s.GroupCommitDelay.Value, (*float64)(&kept.Expiry), &purged); err != nil {
			return err
		}
		s.MaxConnections.Known, s.ApplierWorkers.Known, s.GroupCommitDelay.Known = true, true, true
		if kept.Expiry == 0 {
			kept.Expiry = lag.Never
		}
		return kept.Purged.UnmarshalText([]byte(purged))
	})
	return s, kept, err
}

func (i Info) settingsSQL() string {
	const common = "SELECT @@max_connections, @@GLOBAL.binlog_format, "
	if i.Flavor == MariaDB {
		return common + "@@slave_parallel_threads, 0, '', IF(@@binlog_commit_wait_count > 0, @@binlog_commit_wait_usec, 0), @@expire_logs_days * 86400, ''"
	}
	tracking := "'COMMIT_ORDER'"
	switch {
	case i.IsMySQL(8, 4, 0):
		tracking = "'WRITESET'"
	case i.IsMySQL(5, 7, 22):
		tracking = "@@binlog_transaction_dependency_tracking"
	}
	expiry := "@@expire_logs_days * 86400"
	switch {
	case i.IsMySQL(8, 2, 0):
		expiry = "@@binlog_expire_logs_seconds"
	case i.IsMySQL(8, 0, 1):
		expiry = "GREATEST(@@binlog_expire_logs_seconds, " + expiry + ")"
	}
	if i.IsMySQL(8, 0, 29) {
		expiry += " * @@binlog_expire_logs_auto_purge"
	}
	workers := "@@" + i.word("replica_parallel_workers")
	checkpoint := "(" + workers + " > 0) * @@" + i.word("replica_checkpoint_period") + " / 1000"
	return common + strings.Join([]string{
		workers, checkpoint, tracking, "@@binlog_group_commit_sync_delay", expiry, "@@GLOBAL.gtid_purged",
	}, ", ")
}

// ThreadsRunning is the function of that name, on this connection.
func (c *Conn) ThreadsRunning(ctx context.Context) (n uint64, err error) {
	err = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		n, err = ThreadsRunning(ctx, conn)
		return err
	})
	return n, err
}
