package server

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/reading"
)

// Both queries give one row for each applier thread. A statement's start is read only to tell DDL, and is not kept.
const (
	workersSQL = `SELECT w.channel_name AS channel, w.applying_transaction AS gtid,
 UNIX_TIMESTAMP(w.applying_transaction_immediate_commit_timestamp) AS committed,
 UNIX_TIMESTAMP(c.queueing_transaction_immediate_commit_timestamp) AS arriving,
 c.thread_id AS receiver, t.thread_id AS thread, t.processlist_id AS id, t.processlist_state AS state, LEFT(t.processlist_info, 1000) AS statement, x.trx_state AS trx
FROM performance_schema.replication_applier_status_by_worker w
JOIN performance_schema.threads t ON t.thread_id = w.thread_id
LEFT JOIN performance_schema.replication_connection_status c ON c.channel_name = w.channel_name
LEFT JOIN information_schema.innodb_trx x ON x.trx_mysql_thread_id = t.processlist_id
ORDER BY w.applying_transaction = '', committed`

	// Without PROCESS the process list is merely short, but innodb_trx fails.
	processListSQL = `SELECT COUNT(*) FROM information_schema.innodb_trx;
SELECT p.id, p.state, LEFT(p.info, 1000) AS statement, x.trx_state AS trx
FROM information_schema.processlist p LEFT JOIN information_schema.innodb_trx x ON x.trx_mysql_thread_id = p.id
WHERE p.user = 'system user' OR p.command IN ('Slave_SQL', 'Slave_worker')` // Inside a trigger, MariaDB shows the trigger's definer as the user.
)

// Work reads what the appliers of the named channels are doing. Only MySQL 8 and later, with performance_schema on,
// say which thread serves which channel. Elsewhere each channel gets the combined result of all threads.
func (c *Conn) Work(ctx context.Context, channels []string) (map[string]reading.Work, error) {
	work := map[string]reading.Work{}
	err := c.Do(ctx, ReadWork, func(conn *sql.Conn) error {
		if c.IsMySQL(8, 0, 2) && c.traits.performanceSchema {
			return c.workByChannel(ctx, conn, work)
		}
		all, err := c.workOfAll(ctx, conn)
		for _, name := range channels {
			work[name] = all
		}
		return err
	})
	return work, err
}

// CheckWorkAccess returns the error that Work would give, now or during a lock wait.
func (c *Conn) CheckWorkAccess(ctx context.Context) error {
	_, err := c.Work(ctx, nil)
	if err != nil || !c.IsMySQL(8, 0, 2) {
		return err
	}
	return c.Do(ctx, ReadWork, func(conn *sql.Conn) error {
		_, err := Query(ctx, conn, "SELECT 1 FROM performance_schema.data_lock_waits, performance_schema.metadata_locks LIMIT 0")
		return err
	})
}

func (c *Conn) workByChannel(ctx context.Context, conn *sql.Conn, work map[string]reading.Work) error {
	threads, err := Query(ctx, conn, workersSQL)
	if err != nil {
		return err
	}
	for _, thread := range threads {
		// A channel's first row has its oldest transaction, for which any others have to wait.
		if _, ok := work[thread.Text("channel")]; ok {
			continue
		}
		w, err := c.workOf(ctx, conn, thread)
		if err != nil {
			return err
		}
		w.Committed = thread.time("committed")
		w.Arriving = thread.time("arriving")
		w.Receiver = thread.Uint("receiver")
		gtid := thread.Text("gtid")
		if gtid != "ANONYMOUS" {
			w.Transaction = gtid
		}
		work[thread.Text("channel")] = w
	}
	return nil
}

// workOfAll returns the work of the most telling applier thread, for a server that does not say which channel a thread serves.
func (c *Conn) workOfAll(ctx context.Context, conn *sql.Conn) (all reading.Work, err error) {
	results, err := QueryAll(ctx, conn, processListSQL)
	if err != nil {
		return all, err
	}
	threads := results[len(results)-1]
	var receiver uint64 // This becomes the id of the newest receiver thread.
	for _, thread := range threads {
		if receiveState.MatchString(thread.Text("state")) {
			receiver = max(receiver, thread.Uint("id"))
		}
		w, err := c.workOf(ctx, conn, thread)
		if err != nil {
			return all, err
		}
		waitsForSibling := slices.ContainsFunc(threads, func(t Row) bool { return t.Uint("id") == w.Blocker })
		if w.Activity > all.Activity && !waitsForSibling {
			all = w
		}
	}
	all.Receiver = receiver
	return all, nil
}

func (c *Conn) workOf(ctx context.Context, conn *sql.Conn, thread Row) (reading.Work, error) {
	w := reading.Work{Activity: activity(thread.Text("state"), thread.Text("statement"), thread.Text("trx"))}
	query := c.blockerSQL(thread)
	if w.Activity != reading.WaitingForLock || query == "" {
		return w, nil
	}
	err := conn.QueryRowContext(ctx, query).Scan(&w.Blocker)
	if errors.Is(err, sql.ErrNoRows) {
		return w, nil // The wait has ended, or its holder is no connection.
	}
	return w, err
}

// blockerSQL finds the connection that holds what a thread waits for. It is empty where the server does not tell.
func (c *Conn) blockerSQL(thread Row) string {
	const rowLock = `SELECT b.trx_mysql_thread_id FROM %s w
JOIN information_schema.innodb_trx r ON r.trx_id = w.requesting_%s JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_%[2]s
WHERE r.trx_mysql_thread_id = %d ORDER BY b.trx_started LIMIT 1`
	const metadataLock = `SELECT t.processlist_id FROM performance_schema.metadata_locks w
JOIN performance_schema.metadata_locks h ON h.object_type = w.object_type AND h.object_schema <=> w.object_schema
 AND h.object_name <=> w.object_name AND h.lock_status = 'GRANTED' AND h.owner_thread_id <> w.owner_thread_id
JOIN performance_schema.threads t ON t.thread_id = h.owner_thread_id
WHERE w.owner_thread_id = %d AND w.lock_status = 'PENDING' AND t.processlist_id IS NOT NULL
ORDER BY h.lock_type IN ('INTENTION_EXCLUSIVE', 'SHARED_READ', 'SHARED_WRITE'), t.processlist_time DESC LIMIT 1`

	onRow := thread.Text("trx") == "LOCK WAIT"
	switch {
	case onRow && c.IsMySQL(8, 0, 1):
		return fmt.Sprintf(rowLock, "performance_schema.data_lock_waits", "engine_transaction_id", thread.Uint("id"))
	case onRow:
		return fmt.Sprintf(rowLock, "information_schema.innodb_lock_waits", "trx_id", thread.Uint("id"))
	case thread.Uint("thread") != 0:
		return fmt.Sprintf(metadataLock, thread.Uint("thread"))
	}
	return ""
}

var (
	receiveState = regexp.MustCompile(`to send event$|^Queueing`)
	lockState    = regexp.MustCompile(`^waiting for .*( lock|table flush)$`)
	applyState   = regexp.MustCompile(`rows_log_event|applying batch|^system lock|handler commit`)
	ddl          = regexp.MustCompile(`(?is)^(\s|/\*.*?\*/|(#|-- )[^\n]*\n)*(alter|create|drop|truncate|rename|optimize|repair|analyze)\b`)
)

// activity tells what an applier thread is doing, from its state and statement in the process list and its state in innodb_trx.
func activity(state, statement, trx string) reading.Activity {
	state = strings.ToLower(state)
	switch {
	case trx == "LOCK WAIT" || lockState.MatchString(state):
		return reading.WaitingForLock
	case applyState.MatchString(state) && !ddl.MatchString(statement):
		return reading.ApplyingRows
	case strings.HasPrefix(state, "waiting") && !strings.Contains(state, "handler commit"), strings.Contains(state, "has read all"):
		return reading.Idle
	case ddl.MatchString(statement) || strings.Contains(state, "alter") || strings.Contains(state, "copy to tmp"):
		return reading.RunningDDL
	case trx != "" || statement != "":
		return reading.ApplyingRows
	}
	return reading.Idle
}
