package apply

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/throttle"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
	"github.com/truelag/truelag/replicator/internal/target"
)

const (
	checkInterval = 100 * time.Millisecond
	// Threads_running is read on every Nth check of the target.
	checksPerLoadReading = 10
	// A statement that runs for longer than stuckAfter is taken for a deadlock that the server's counters do not show.
	stuckAfter = 5 * time.Second
)

// watchdog throttles the planner on the target's load, and breaks deadlocks that run through the commit order.
// InnoDB cannot see those: a later job holds the lock, and waits for its turn in this process.
type watchdog struct {
	target            *target.Server
	maxThreadsRunning int
	order             *commitOrder
	throttled         *watched[bool]
	concurrency       *concurrencyLimit
	meter             *meter.Meter

	// minLockWaits is the lowest Innodb_row_lock_current_waits so far. That counter is known to drift, even below 0.
	minLockWaits int64
}

func (d *watchdog) run(ctx context.Context) (err error) {
	d.minLockWaits, err = d.readLockWaits(ctx)
	if err != nil {
		return err
	}
	for check := 0; ; check++ {
		if check%checksPerLoadReading == 0 {
			if err := d.checkLoad(ctx); err != nil {
				return err
			}
		}
		if err := fault.Sleep(ctx, checkInterval); err != nil {
			return err
		}
		if err := d.checkFirstJob(ctx); err != nil {
			return err
		}
	}
}

func (d *watchdog) readLockWaits(ctx context.Context) (int64, error) {
	n, err := server.Counter(ctx, d.target.DB, "Innodb_row_lock_current_waits")
	return int64(n), err
}

// checkLoad never throttles for a target that lacks Threads_running.
func (d *watchdog) checkLoad(ctx context.Context) error {
	running, err := server.Counter(ctx, d.target.DB, "Threads_running")
	// The pipeline's own sessions, this one included, are no reason to hold it back.
	own := uint64(d.statementsInFlight().count) + 1
	others := running - min(own, running)
	d.throttled.set(throttle.Busy(others, uint64(d.maxThreadsRunning), uint64(d.target.MaxConnections)))
	return err
}

// inFlight describes the statements that the open jobs are running.
type inFlight struct {
	count int
	// first is the first job, or nil if that has no session yet. Its statement has run for firstDuration.
	first         *job
	firstDuration time.Duration
}

func (d *watchdog) statementsInFlight() (statements inFlight) {
	open, _ := d.order.Open()
	for i, j := range open {
		conn := j.conn.Load()
		if conn == nil {
			continue
		}
		duration := conn.Busy()
		if duration > 0 {
			statements.count++
		}
		if i == 0 {
			statements.first = j
			statements.firstDuration = duration
		}
	}
	return statements
}

// checkFirstJob preempts the later jobs if the first one waits for a lock.
func (d *watchdog) checkFirstJob(ctx context.Context) (err error) {
	statements := d.statementsInFlight()
	first := statements.first
	if first == nil {
		return nil
	}
	waits := false
	if statements.firstDuration > checkInterval {
		waits, err = d.waitsForLock(ctx, first)
		if err != nil {
			return err
		}
	}
	first.waitsForLock.Store(waits)
	isBlocked := waits || statements.firstDuration > stuckAfter
	if isBlocked && d.order.PreemptLater(first) {
		d.meter.Retried(meter.LockCycle)
		d.concurrency.noteConflict()
	}
	return nil
}

// waitsForLock needs no privilege. In a deadlock, each statement of the pipeline's that is still running waits for a row lock,
// and the server counts those waits. A wait for any other lock shows in the session's own row of the process list.
func (d *watchdog) waitsForLock(ctx context.Context, first *job) (bool, error) {
	lockWaits, err := d.readLockWaits(ctx)
	if err != nil {
		return false, err
	}
	d.minLockWaits = min(d.minLockWaits, lockWaits)
	statements := d.statementsInFlight()
	if statements.first != first || statements.firstDuration < checkInterval {
		return false, nil // The statement has ended meanwhile.
	}
	if lockWaits-d.minLockWaits >= int64(statements.count) {
		return true, nil
	}
	query := fmt.Sprintf("SELECT state FROM information_schema.processlist WHERE id = %d", first.conn.Load().ID)
	rows, err := server.Query(ctx, d.target.DB, query)
	if len(rows) == 0 {
		return false, err
	}
	state := rows[0].Text("state")
	return strings.HasPrefix(state, "Waiting for") && strings.HasSuffix(state, "lock"), nil
}
