package monitor

import (
	"fmt"
	"slices"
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

// provoke repeats some work, at twice the size each time, until the replica is slow enough for all the conditions to
// hold at once. So it depends on no machine's speed.
func (p pair) provoke(t *testing.T, w *watcher, work func(size int), conditions ...condition) (r snapshot.Replica) {
	t.Helper()
	for size := 1; size <= 8; size *= 2 {
		work(size)
		logged, seen := p.source.GTIDs(), false
		lab.Wait(t, "the work to be applied", func() bool {
			r, _ = w.channel(p.replica, "")
			seen = !slices.ContainsFunc(conditions, func(c condition) bool { return !c(r) })
			return seen || p.replica.GTIDs().Contains(logged)
		})
		if seen {
			return r
		}
	}
	t.Fatalf("the conditions never held: %+v", r)
	return r
}

// dear is a column that takes milliseconds to compute.
const dear = "CHAR(128) AS (SHA2(REPEAT(CONCAT(n, 'x'), 900000), 512)) STORED"

func rows(n int) string { return strings.Repeat("(1), ", n-1) + "(1)" }

// slowToApply makes a table in which each row costs the replica milliseconds, and the source next to nothing.
// It returns a maker of statements that change so many rows, and run for at least so many seconds.
func (p pair) slowToApply() func(n, seconds int) string {
	const size = 20000
	p.source.Exec("CREATE TABLE lab.big (id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL); INSERT INTO lab.big (n) VALUES " + rows(size))
	p.replica.CatchUp(p.source)
	switch p.replica.Version {
	case lab.MySQL57: // it scans the table for each row
		p.replica.ExecUnlogged("ALTER TABLE lab.big MODIFY id INT NOT NULL, DROP PRIMARY KEY")
		return func(n, seconds int) string {
			return fmt.Sprintf("UPDATE lab.big SET n = n + 1 + IF(id = %d, SLEEP(%d), 0) ORDER BY id DESC LIMIT %d", size, seconds, n)
		}
	case lab.MariaDB:
		p.replica.ExecUnlogged("SET GLOBAL slave_run_triggers_for_rbr = YES; CREATE TRIGGER lab.slow AFTER INSERT ON lab.big FOR EACH ROW DO SLEEP(0.01)")
	default:
		p.replica.ExecUnlogged("TRUNCATE lab.big; ALTER TABLE lab.big ADD sum " + dear)
	}
	return func(n, seconds int) string {
		return fmt.Sprintf("INSERT INTO lab.big (n) VALUES (SLEEP(%d))%s", seconds, strings.Repeat(", (1)", n-1))
	}
}

func TestWorkThatIsSlowToApply(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := startPair(t, v, lab.Channel{})
		p.replica.SetApplierWorkers(0)
		p.source.Exec("CREATE TABLE lab.altered (n INT)")
		change := p.slowToApply()
		var enough int

		t.Run("one transaction", func(t *testing.T) {
			w := p.watch(t)
			r := p.provoke(t, w, func(size int) {
				enough = 400 * size
				p.load.Transaction(change(enough, 0))
			}, cause(lag.CauseBigTransaction), flagged(lag.BigTransactionJump), agrees(p.load, p.replica))
			assert.Equal(t, p.replica.Info.IsMySQL(8, 0, 0), r.Transaction != "")
			w.await(p.replica, well)
			w.assertNoStatementFailed()
		})
		t.Run("a long statement counts from its commit, and the jump is flagged", func(t *testing.T) {
			if v == lab.MySQL9 {
				t.Skip("its applier is always parallel, and dates a transaction by its COMMIT")
			}
			seconds := 6
			if lab.Full() {
				seconds = 30
			}
			w, committed := p.watch(t), time.Time{}
			p.provoke(t, w, func(size int) {
				p.load.Transaction(change(enough*size/4, seconds))
				committed = time.Now()
			}, flagged(lag.BigTransactionJump), func(r snapshot.Replica) bool { return r.Lag.Known && r.ByMySQL.Value > r.Lag.Value+3 })
			w.throughout(p.replica, 2, func(r snapshot.Replica) { assert.Less(t, r.Lag.Value, lag.InSeconds(time.Since(committed))+3) })
		})
		t.Run("many transactions", func(t *testing.T) {
			p.provoke(t, p.watch(t), func(size int) {
				p.source.Exec(strings.Repeat(change(1, 0)+";", 200*size) + "DO 0")
			}, cause(lag.CauseSlowApply), behind(1))
		})
		t.Run("DDL", func(t *testing.T) {
			w := p.watch(t)
			p.provoke(t, w, func(size int) {
				p.replica.ExecUnlogged("INSERT INTO lab.altered (n) VALUES " + rows(700*size))
				p.source.Exec(fmt.Sprintf("/* a tool's comment */ ALTER TABLE lab.altered ADD sum%d %s", size, dear))
			}, cause(lag.CauseDDL), behind(2.5))
			assert.False(t, w.await(p.replica, well).Anomalies[lag.BigTransactionJump].Raised)
		})
	}, lab.MySQL84, lab.MariaDB)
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
