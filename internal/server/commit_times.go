package server

import (
	"context"
	"database/sql"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// commitTimesSQL gives one row for each worker. A stopped channel keeps its rows.
const commitTimesSQL = `SELECT w.channel_name AS channel,
 w.last_applied_transaction AS applied,
 UNIX_TIMESTAMP(w.last_applied_transaction_immediate_commit_timestamp) AS applied_logged,
 UNIX_TIMESTAMP(w.last_applied_transaction_original_commit_timestamp) AS applied_original,
 w.applying_transaction AS applying,
 UNIX_TIMESTAMP(w.applying_transaction_immediate_commit_timestamp) AS applying_logged,
 UNIX_TIMESTAMP(w.applying_transaction_original_commit_timestamp) AS applying_original,
 c.last_queued_transaction AS queued,
 UNIX_TIMESTAMP(c.last_queued_transaction_immediate_commit_timestamp) AS queued_logged,
 UNIX_TIMESTAMP(c.last_queued_transaction_original_commit_timestamp) AS queued_original
FROM performance_schema.replication_applier_status_by_worker w
LEFT JOIN performance_schema.replication_connection_status c ON c.channel_name = w.channel_name`

var readCommitTimes = Action{"read the commit times that it has kept", func(i Info) []string {
	return i.selectGrants("replication_applier_status_by_worker", "replication_connection_status")
}}

// CommitTimes reads the commit times that a replica has kept, by channel. It needs no more grants than Work does.
// Only MySQL 8 and later keep any, and only with performance_schema on.
func (c *Conn) CommitTimes(ctx context.Context) (map[string]reading.ChannelCommits, error) {
	all := map[string]reading.ChannelCommits{}
	err := c.Do(ctx, readCommitTimes, func(conn *sql.Conn) error {
		if !c.IsMySQL(8, 0, 2) || !c.traits.performanceSchema {
			return nil
		}
		workers, err := Query(ctx, conn, commitTimesSQL)
		for _, worker := range workers {
			name := worker.Text("channel")
			all[name] = withWorker(all[name], worker)
		}
		return err
	})
	return all, err
}

func withWorker(kept reading.ChannelCommits, worker Row) reading.ChannelCommits {
	applied := parseCommit(worker, "applied")
	if applied.Logged.After(kept.Applied.Logged) {
		kept.Applied = applied
	}
	applying := parseCommit(worker, "applying")
	if !applying.Logged.IsZero() && (kept.Applying.Logged.IsZero() || applying.Logged.Before(kept.Applying.Logged)) {
		kept.Applying = applying
	}
	kept.Queued = parseCommit(worker, "queued")
	return kept
}

func parseCommit(row Row, column string) reading.Commit {
	c := reading.Commit{Logged: row.time(column + "_logged"), Original: row.time(column + "_original")}
	// Without GTIDs the column says ANONYMOUS, which is no set.
	set, err := position.ParseSet(row.Text(column))
	if err == nil && set.Count() == 1 {
		c.GTID = set.Lasts()[0]
	}
	return c
}
