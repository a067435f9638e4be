package server

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/reading"
)

// word spells a variable's name, given as in MySQL 8.4, for this server.
func (i Info) word(name string) string {
	if i.IsMySQL(8, 0, 26) {
		return name
	}
	return strings.Replace(name, "replica", "slave", 1)
}

// advisedVariables are those that the doctor's advice may name.
var advisedVariables = []string{
	"sync_binlog", "innodb_flush_log_at_trx_commit", "transaction_write_set_extraction", "binlog_group_commit_sync_no_delay_count",
	"replica_compressed_protocol", "replica_parallel_type", "replica_preserve_commit_order",
}

var settingVariables = []string{
	"max_connections", "binlog_format", "binlog_transaction_dependency_tracking",
	"replica_parallel_workers", "replica_checkpoint_period", "binlog_group_commit_sync_delay",
	"replica_parallel_threads", "binlog_commit_wait_count", "binlog_commit_wait_usec",
}

// variables holds global variables by their names in MySQL 8.4. Each version and each fork lacks some.
type variables map[string]string

// number is 0 for a variable that the server does not have.
func (v variables) number(name string) float64 {
	n, _ := strconv.ParseFloat(v[name], 64)
	return n
}

func (v variables) count(name string) reading.Maybe[uint64] {
	n, err := strconv.ParseUint(v[name], 10, 64)
	return reading.Maybe[uint64]{Value: n, Known: err == nil}
}

func (i Info) readVariables(ctx context.Context, q Querier, names []string) (variables, error) {
	spelled := make([]string, len(names))
	for n, name := range names {
		spelled[n] = i.word(name)
	}
	found, err := Variables(ctx, q, spelled...)
	all := variables{}
	for name, value := range found {
		all[newWords.Replace(name)] = value
	}
	return all, err
}

// Settings reads the variables that seldom change.
func (c *Conn) Settings(ctx context.Context) (s reading.Settings, kept Retention, err error) {
	err = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		v, err := c.readVariables(ctx, conn, slices.Concat(settingVariables, advisedVariables, retentionVariables))
		if err != nil {
			return err
		}
		kept, err = c.readRetention(ctx, conn, v)
		s = c.settingsOf(v)
		s.RetentionSetting = kept.Setting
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

// ThreadsRunning is the function of that name, on this connection.
func (c *Conn) ThreadsRunning(ctx context.Context) (n uint64, err error) {
	err = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		n, err = ThreadsRunning(ctx, conn)
		return err
	})
	return n, err
}
