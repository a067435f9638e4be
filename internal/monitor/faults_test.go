package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/snapshot"
)

// faults each start and end with a healthy pair, so that they can share one.
var faults = []struct {
	name string
	test func(*testing.T, pair, *watcher)
}{
	{"healthy, then idle", healthyThenIdle},
	{"slow link", slowLink},
	{"silent link", silentLink},
	{"cut link", cutLink},
	{"table lock", tableLock},
	{"row lock", rowLock},
	{"applier stopped", applierStopped},
	{"duplicate key", duplicateKey},
}

func testFaults(t *testing.T, p pair) {
	for _, fault := range faults {
		if !t.Run(fault.name, func(t *testing.T) {
			w := p.watch(t)
			fault.test(t, p, w)
			p.link.Heal()
			w.await(p.replica, well)
			w.assertNoStatementFailed()
		}) {
			return
		}
	}
}

func TestFaultsWithGTIDs(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := startPair(t, v, lab.Channel{})
		p.replica.SetApplierWorkers(0)
		testFaults(t, p)
	}, lab.MySQL84, lab.MariaDB)
}

func TestFaultsByOffset(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := startPair(t, v, lab.Channel{ByOffset: true}, lab.WithoutGTIDs)
		p.replica.SetApplierWorkers(0)
		testFaults(t, p)
	}, lab.MySQL57)
}

func TestFaultsWithAParallelApplier(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := startPair(t, v, lab.Channel{})
		p.replica.SetApplierWorkers(4)
		testFaults(t, p)
	}, lab.MySQL9)
}

func healthyThenIdle(t *testing.T, p pair, w *watcher) {
	noFlags := func(r snapshot.Replica) { assert.Empty(t, r.Anomalies.Raised()) }
	w.throughout(p.replica, 10, noFlags)
	p.load.Pause()
	defer p.load.Resume()
	p.replica.CatchUp(p.source)
	// With nothing to send, a silent link does no harm.
	p.link.Silence()
	w.await(p.replica, well)
	w.throughout(p.replica, 25, func(r snapshot.Replica) {
		assert.Zero(t, r.Lag.Value)
		noFlags(r)
	})
	r := w.await(p.replica, well, follows(p.source), func(r snapshot.Replica) bool { return r.Headroom.Known && r.ClockDiff.Known })
	assert.Equal(t, lag.Position, r.Method)
	assert.Equal(t, lag.Some[lag.Seconds](0), r.ByMySQL)
	assert.Equal(t, lag.Some[uint64](0), r.FileGap)
	assert.InDelta(t, 0, float64(r.ClockDiff.Value), 0.5)
	assert.Equal(t, snapshot.RoleOrigin, w.server(p.source).Role)
	assert.Equal(t, snapshot.RoleReplica, w.server(p.replica).Role)
	assert.Empty(t, w.Episodes())
}

func slowLink(t *testing.T, p pair, w *watcher) {
	p.link.Slow(lab.LoadBytesPerSecond / 4)
	w.await(p.replica, behind(2.5), cause(lag.CauseSlowReceive), state(lag.FallingBehind), agrees(p.load, p.replica), func(r snapshot.Replica) bool {
		return r.Receive.Value > 2 && r.Apply.Value < 0.5 && r.CatchUp.Value == lag.Never
	})
	if workers := w.server(p.replica).Settings.ApplierWorkers.Value; workers == 0 {
		w.await(p.replica, flagged(lag.FalseZero))
	}
	p.link.Slow(2 * lab.LoadBytesPerSecond)
	r := w.await(p.replica, state(lag.CatchingUp))
	assert.Less(t, r.CatchUp.Value, lag.Never)
	assert.False(t, r.Anomalies[lag.BigTransactionJump].Raised)
}

func silentLink(t *testing.T, p pair, w *watcher) {
	p.link.Silence()
	r := w.await(p.replica, behind(3), cause(lag.CauseSilentLink), state(lag.Stalled), flagged(lag.FalseZero), agrees(p.load, p.replica))
	assert.Equal(t, r.Hop, r.Receive)
	p.link.Heal()
	r = w.await(p.replica, well)
	assert.GreaterOrEqual(t, r.Peak.Value, lag.Seconds(3))
	assert.Equal(t, []lag.Anomaly{lag.FalseZero}, r.Anomalies.Raised(), "the flag outlasts the fault")
	assert.EqualValues(t, 1, r.Anomalies[lag.FalseZero].Episodes)
	assert.Equal(t, 1, strings.Count(w.logged(), "false_zero"))
}

func cutLink(t *testing.T, p pair, w *watcher) {
	p.link.Cut()
	r := w.await(p.replica, behind(1), cause(lag.CauseConnectionError), agrees(p.load, p.replica), func(r snapshot.Replica) bool {
		return r.ReceiverErrno.Value != 0
	})
	assert.Contains(t, r.Reason, fmt.Sprint(r.ReceiverErrno.Value))
	p.link.Heal()
	p.replica.Replica("START REPLICA") // some versions give up on an error in the handshake
}

func tableLock(t *testing.T, p pair, w *watcher) {
	session := p.lock()
	r := w.await(p.replica, behind(3), cause(lag.CauseLockWait), state(lag.Stalled), agrees(p.load, p.replica), func(r snapshot.Replica) bool {
		return r.Apply.Value > 2.5 && (r.Blocker == session.ID || !p.replica.Info.IsMySQL(8, 0, 0))
	})
	if r.Behind.Known {
		assert.Positive(t, r.Behind.Value)
	}
	session.Close()
	assert.False(t, w.await(p.replica, well).Anomalies[lag.BigTransactionJump].Raised, "a lock is no big transaction")
}

func rowLock(t *testing.T, p pair, w *watcher) {
	session := p.replica.Session()
	session.Exec("BEGIN; SELECT id FROM " + p.load.Table + " WHERE id = 1 FOR UPDATE")
	p.load.Transaction("UPDATE " + p.load.Table + " SET pad = UUID() WHERE id = 1")
	w.await(p.replica, behind(2.5), cause(lag.CauseLockWait), func(r snapshot.Replica) bool { return r.Blocker == session.ID })
	session.Close()
	w.await(p.replica, well)

	episodes := w.Episodes()
	require.Len(t, episodes, 1)
	assert.Equal(t, lag.CauseLockWait, episodes[0].Cause)
	assert.Equal(t, session.ID, episodes[0].Blocker)
	assert.GreaterOrEqual(t, episodes[0].Peak.Value, lag.Seconds(2.5))
	lab.Wait(t, "the episode to end", func() bool { return !w.Episodes()[0].End.IsZero() })
	assert.Equal(t, 1, strings.Count(w.logged(), "behind or broken"))
}

func applierStopped(t *testing.T, p pair, w *watcher) {
	p.replica.Replica("STOP REPLICA SQL_THREAD")
	p.source.Exec("FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	r := w.await(p.replica, behind(1), state(lag.Stopped), cause(lag.CauseThreadStopped), agrees(p.load, p.replica), func(r snapshot.Replica) bool {
		return r.FileGap.Value == 2
	})
	assert.False(t, r.ByMySQL.Known)
	p.replica.Replica("START REPLICA SQL_THREAD")
}

func duplicateKey(t *testing.T, p pair, w *watcher) {
	const planted = "planted-row-value"
	p.source.Exec("CREATE TABLE lab.dup (k VARCHAR(40) PRIMARY KEY)")
	p.replica.CatchUp(p.source)
	p.replica.ExecUnlogged("INSERT INTO lab.dup VALUES (?)", planted)
	p.load.Transaction("INSERT INTO lab.dup VALUES ('" + planted + "')")
	r := w.await(p.replica, behind(1), state(lag.Stopped), cause(lag.CauseApplyError), agrees(p.load, p.replica))
	assert.EqualValues(t, 1062, r.ApplierErrno.Value)
	assert.Contains(t, r.Reason, "duplicate key")
	assert.NotContains(t, fmt.Sprint(w.Snapshot(), w.Episodes(), w.logged()), planted)
	p.replica.ExecUnlogged("DELETE FROM lab.dup")
	p.replica.Replica("START REPLICA SQL_THREAD")
}

func TestATruthfulParallelApplierIsNotFlagged(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL84, lab.Channel{})
	w := p.watch(t)
	p.link.Slow(lab.LoadBytesPerSecond / 4)
	r := w.await(p.replica, behind(6), cause(lag.CauseSlowReceive), func(r snapshot.Replica) bool { return r.ByMySQL.Value > 4 })
	assert.Empty(t, r.Anomalies.Raised())
}

// On a slow link the figure is a number only while the applier has something in hand. Short locks stretch those moments.
func TestZeroFlapping(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		if v == lab.MySQL9 {
			t.Skip("MySQL 9 has no serial applier")
		}
		p := startPair(t, v, lab.Channel{})
		p.replica.SetApplierWorkers(0)
		w := p.watch(t)
		p.link.Slow(lab.LoadBytesPerSecond / 4)
		for range 2 {
			w.await(p.replica, flagged(lag.FalseZero), func(r snapshot.Replica) bool { return r.ByMySQL == lag.Some[lag.Seconds](0) })
			w.throughout(p.replica, 3, func(snapshot.Replica) {})
			session := p.lock()
			w.await(p.replica, func(r snapshot.Replica) bool { return r.ByMySQL.Value > 0 })
			session.Close()
		}
		r := w.await(p.replica, flagged(lag.ZeroFlapping))
		assert.False(t, r.Anomalies[lag.BigTransactionJump].Raised, "the leaps were to the truth")
	}, lab.MySQL57)
}

func TestWorkThatIsSlowToApply(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := startPair(t, v, lab.Channel{})
		p.replica.SetApplierWorkers(0)
		statement := lab.SlowToApply(p.source, p.replica, 500*time.Millisecond)

		t.Run("a long statement counts from its commit, and the jump is flagged", func(t *testing.T) {
			seconds := 8
			if lab.Full() {
				seconds = 30
			}
			w := p.watch(t)
			p.load.Transaction(fmt.Sprintf("%s + IF(pad = '', SLEEP(%d), 0)", statement, seconds))
			committed := time.Now()
			w.await(p.replica, flagged(lag.BigTransactionJump))
			assert.Less(t, w.await(p.replica, well).Peak.Value, lag.InSeconds(time.Since(committed))+4)
		})
		t.Run("one transaction", func(t *testing.T) {
			w := p.watch(t)
			p.load.Transaction(strings.Repeat(statement+";", 7) + statement)
			r := w.await(p.replica, cause(lag.CauseBigTransaction), flagged(lag.BigTransactionJump), agrees(p.load, p.replica))
			assert.Equal(t, p.replica.Info.IsMySQL(8, 0, 0), r.Transaction != "")
			w.await(p.replica, well)
			w.assertNoStatementFailed()
		})
		t.Run("many transactions", func(t *testing.T) {
			w := p.watch(t)
			p.replica.Replica("STOP REPLICA SQL_THREAD")
			p.source.Exec(strings.Repeat("UPDATE "+p.load.Table+" SET pad = RAND() WHERE id <= 10;", 4000) + "DO 0")
			w.await(p.replica, behind(1))
			p.replica.Replica("START REPLICA SQL_THREAD")
			w.await(p.replica, cause(lag.CauseSlowApply))
			w.await(p.replica, well)
		})
		t.Run("DDL", func(t *testing.T) {
			// The table is far larger on the replica, and the new column is dear to compute.
			p.source.Exec("CREATE TABLE lab.altered (n INT)")
			p.replica.CatchUp(p.source)
			p.replica.ExecUnlogged("INSERT INTO lab.altered SELECT n FROM lab.big LIMIT 400")
			w := p.watch(t)
			p.source.Exec("/* a tool's comment */ ALTER TABLE lab.altered ADD sum CHAR(128) AS (SHA2(REPEAT(CONCAT(n, 'x'), 900000), 512)) STORED")
			w.await(p.replica, cause(lag.CauseDDL))
			assert.Empty(t, w.await(p.replica, well).Anomalies.Raised())
		})
	}, lab.MySQL84)
}

func TestClockSkew(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		source, replica := lab.Start(t, v), lab.Prepare(t, v)
		clock := replica.FakeClock()
		replica.Launch()
		replica.Await()
		replica.Follow(source)
		p := pair{source: source, replica: replica, load: lab.StartLoad(t, source)}
		w := p.watch(t)
		w.await(replica, func(r snapshot.Replica) bool { return r.ClockDiffAtConnect.Known })

		defer p.lock().Close()
		w.await(replica, behind(1))
		clock.Shift(30 * time.Second)
		r := w.await(replica, flagged(lag.ClockSkew), agrees(p.load, replica), func(r snapshot.Replica) bool { return r.ByMySQL.Value > 25 })
		assert.InDelta(t, 30, float64(r.ClockDiff.Value-r.ClockDiffAtConnect.Value), 1)
		w.throughout(replica, 3, func(r snapshot.Replica) {
			assert.False(t, r.Anomalies[lag.BigTransactionJump].Raised, "the clock explains the leap")
		})
	}, lab.MariaDB)
}

func TestConfiguredDelay(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := startPair(t, v, lab.Channel{})
		p.replica.Replica("STOP REPLICA")
		p.replica.FollowOn(p.source, lab.Channel{Delay: 3})
		w := watch(t, options(p.source, p.replica))
		r := w.await(p.replica, behind(2), cause(lag.CauseConfiguredDelay), state(lag.CaughtUp), agrees(p.load, p.replica))
		assert.Equal(t, lag.Some[lag.Seconds](3), r.Delay)
		w.throughout(p.replica, 30, func(r snapshot.Replica) { assert.Empty(t, r.Anomalies.Raised()) })
		w.await(p.replica, behind(2), func(r snapshot.Replica) bool {
			return r.Excess.Value < 1 && w.topology().Throttle.Result == snapshot.ThrottleOK
		})
		p.load.Pause()
		w.await(p.replica, well)
	}, lab.MariaDB)
}
