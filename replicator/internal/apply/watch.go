package apply

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/throttle"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/meter"
)

const (
	watchEvery = 100 * time.Millisecond
	// loadEvery is in looks.
	loadEvery = 10
	// stuckAfter breaks a cycle that the server's counters do not show.
	stuckAfter = 5 * time.Second
)

// watch throttles on the target's load, and breaks lock cycles through the commit order.
// InnoDB cannot see those: a later batch holds the lock, and waits for its turn here.
func (a *Applier) watch(ctx context.Context) error {
	floor, err := a.lockWaits(ctx)
	for look := 0; err == nil; look++ {
		if look%loadEvery == 0 {
			err = a.checkLoad(ctx)
		}
		if err == nil {
			err = fault.Sleep(ctx, watchEvery)
		}
		if err == nil {
			err = a.checkOldest(ctx, &floor)
		}
	}
	return err
}

// lockWaits is known to drift, even below 0, so it is read against the least that it has been.
func (a *Applier) lockWaits(ctx context.Context) (int64, error) {
	n, err := server.Counter(ctx, a.Target.DB, "Innodb_row_lock_current_waits")
	return int64(n), err
}

func (a *Applier) checkLoad(ctx context.Context) error {
	running, err := server.Counter(ctx, a.Target.DB, "Threads_running") // a target that lacks it is never held back
	_, _, busy := a.survey()
	// The pipeline's own sessions, this one included, are no reason to hold it back.
	over := throttle.Busy(running-min(uint64(busy)+1, running), uint64(a.MaxThreadsRunning), uint64(a.Target.MaxConnections))
	a.State.locked(func() { a.State.throttled = over })
	return err
}

// survey returns the oldest job, how long its statement has run, and how many jobs have one in flight.
func (a *Applier) survey() (oldest *job, running time.Duration, busy int) {
	a.State.mu.Lock()
	defer a.State.mu.Unlock()
	for i, j := range a.open {
		if j.conn == nil {
			continue
		}
		d := j.conn.Busy()
		if d > 0 {
			busy++
		}
		if i == 0 {
			oldest, running = j, d
		}
	}
	return oldest, running, busy
}

func (a *Applier) checkOldest(ctx context.Context, floor *int64) error {
	oldest, running, _ := a.survey()
	if oldest == nil {
		return nil
	}
	waiting := false
	if running > watchEvery {
		var err error
		if waiting, err = a.isWaiting(ctx, oldest, floor); err != nil {
			return err
		}
	}
	a.State.mu.Lock()
	oldest.waiting = waiting
	wasCleared := a.cleared
	a.State.mu.Unlock()
	if (waiting || running > stuckAfter) && len(a.makeWay(oldest)) > 0 && !wasCleared {
		a.conflict(meter.LockCycle)
	}
	return nil
}

// isWaiting needs no privilege. In a cycle, each statement of the pipeline's that is still running waits for a row lock.
func (a *Applier) isWaiting(ctx context.Context, oldest *job, floor *int64) (bool, error) {
	waits, err := a.lockWaits(ctx)
	if err != nil {
		return false, err
	}
	*floor = min(*floor, waits)
	if j, running, busy := a.survey(); j != oldest || running < watchEvery {
		return false, nil
	} else if waits-*floor >= int64(busy) {
		return true, nil
	}
	a.State.mu.Lock()
	id := oldest.conn.ID
	a.State.mu.Unlock()
	rows, err := server.Query(ctx, a.Target.DB, fmt.Sprintf("SELECT state FROM information_schema.processlist WHERE id = %d", id))
	if len(rows) == 0 {
		return false, err
	}
	state := rows[0].Text("state")
	return strings.HasPrefix(state, "Waiting for") && strings.HasSuffix(state, "lock"), nil
}

// doing is a job's activity, as the lag code sees it. That takes a long spell of ApplyingRows for a big transaction,
// which a slow batch of small ones is not.
func (j *job) doing() reading.Activity {
	const manyRows = 1000
	switch {
	case j.waiting:
		return reading.WaitingForLock
	case j.inDDL:
		return reading.RunningDDL
	case !j.first.Whole() || j.first.Rows >= manyRows:
		return reading.ApplyingRows
	}
	return reading.Idle
}
