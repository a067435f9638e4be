package monitor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// faults each start and end with a healthy pair, so that they can share one.
var faults = []struct {
	name string
	test func(*testing.T, lab.Pair, *watcher)
}{
	{"healthy, then idle", healthyThenIdle},
	{"slow link", slowLink},
	{"silent link", silentLink},
	{"cut link", cutLink},
	{"table lock", tableLock},
	{"row lock", rowLock},
	{"applier stopped", applierStopped},
	{"duplicate key", duplicateKey},
	{"receiver restarted", receiverRestarted},
}

func testFaults(t *testing.T, p lab.Pair) {
	for _, fault := range faults {
		if !t.Run(fault.name, func(t *testing.T) {
			w := watchPair(t, p)
			fault.test(t, p, w)
			p.Link.Heal()
			w.await(p.Replica, well)
			w.assertNoStatementFailed()
		}) {
			return
		}
	}
}

func TestFaultsWithGTIDs(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.SetApplierWorkers(0)
		testFaults(t, p)
	}, lab.MySQL84, lab.MariaDB)
}

func TestFaultsByOffset(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{ByOffset: true}, lab.WithoutGTIDs)
		p.Replica.SetApplierWorkers(0)
		testFaults(t, p)
	}, lab.MySQL57)
}

func TestFaultsWithAParallelApplier(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.SetApplierWorkers(4)
		testFaults(t, p)
	}, lab.MySQL9)
}

func healthyThenIdle(t *testing.T, p lab.Pair, w *watcher) {
	noFlags := func(r status.Replica) { assert.Empty(t, r.Anomalies.Raised()) }
	w.throughout(p.Replica, 10, noFlags)
	p.Load.Pause()
	defer p.Load.Resume()
	p.Replica.CatchUp(p.Source)
	// With nothing to send, a silent link does no harm.
	p.Link.Silence()
	w.await(p.Replica, well)
	known := 0
	w.throughout(p.Replica, 25, func(r status.Replica) {
		// A reading can expire on a busy machine. Then the lag is unknown, and the state must say so.
		if r.State != lag.StateUnknown {
			assert.Equal(t, reading.Some[reading.Seconds](0), r.Lag)
			known++
		}
		noFlags(r)
	})
	assert.Positive(t, known)
	r := w.await(p.Replica, well, follows(p.Source), func(r status.Replica) bool { return r.Headroom.Known && r.ClockDiff.Known })
	assert.Equal(t, lag.Position, r.Method)
	assert.Equal(t, reading.Some[reading.Seconds](0), r.ByMySQL)
	assert.Equal(t, reading.Some[uint64](0), r.FileGap)
	assert.InDelta(t, 0, float64(r.ClockDiff.Value), 0.5)
	assert.Equal(t, status.RoleOrigin, w.server(p.Source).Role)
	assert.Equal(t, status.RoleReplica, w.server(p.Replica).Role)
	assert.Empty(t, w.Episodes())
}

func slowLink(t *testing.T, p lab.Pair, w *watcher) {
	p.Link.Slow(lab.LoadBytesPerSecond / 4)
	w.await(p.Replica, behind(2.5), cause(lag.CauseSlowReceive), state(lag.FallingBehind), agrees(p.Load, p.Replica), func(r status.Replica) bool {
		return r.Receive.Value > 2 && r.Apply.Value < 0.5 && r.CatchUp.Value == reading.Never
	})
	if workers := w.server(p.Replica).Settings.ApplierWorkers.Value; workers == 0 {
		w.await(p.Replica, flagged(lag.FalseZero))
	}
	p.Link.Slow(2 * lab.LoadBytesPerSecond)
	r := w.await(p.Replica, state(lag.CatchingUp))
	assert.Less(t, r.CatchUp.Value, reading.Never)
	assert.False(t, r.Anomalies[lag.BigTransactionJump].Raised)
}

func silentLink(t *testing.T, p lab.Pair, w *watcher) {
	p.Link.Silence()
	r := w.await(p.Replica, behind(3), cause(lag.CauseSilentLink), state(lag.Stalled), flagged(lag.FalseZero), agrees(p.Load, p.Replica))
	assert.Equal(t, r.Hop, r.Receive)
	w.awaitFinding("false_zero")
	p.Link.Heal()
	r = w.await(p.Replica, well)
	assert.GreaterOrEqual(t, r.Peak.Value, reading.Seconds(3))
	assert.Equal(t, []lag.Anomaly{lag.FalseZero}, r.Anomalies.Raised(), "the flag outlasts the fault")
	assert.EqualValues(t, 1, r.Anomalies[lag.FalseZero].Episodes)
	assert.Equal(t, 1, strings.Count(w.log.String(), "false_zero"))
}

func cutLink(t *testing.T, p lab.Pair, w *watcher) {
	p.Link.Cut()
	r := w.await(p.Replica, behind(1), cause(lag.CauseConnectionError), agrees(p.Load, p.Replica), func(r status.Replica) bool {
		return r.ReceiverErrno.Value != 0
	})
	assert.Contains(t, r.Reason, fmt.Sprint(r.ReceiverErrno.Value))
	w.awaitFinding("connection_error")
	p.Link.Heal()
	p.Replica.Replica("START REPLICA") // some versions give up on an error in the handshake
}

func tableLock(t *testing.T, p lab.Pair, w *watcher) {
	session := p.Load.Block(p.Replica)
	r := w.await(p.Replica, behind(3), cause(lag.CauseLockWait), state(lag.Stalled), agrees(p.Load, p.Replica), func(r status.Replica) bool {
		return r.Apply.Value > 2.5 && (r.Blocker == session.ID || !p.Replica.Info.IsMySQL(8, 0, 0))
	})
	if r.Behind.Known {
		assert.Positive(t, r.Behind.Value)
	}
	session.Close()
	assert.False(t, w.await(p.Replica, well).Anomalies[lag.BigTransactionJump].Raised, "a lock is no big transaction")
}

func rowLock(t *testing.T, p lab.Pair, w *watcher) {
	session := p.Replica.Session()
	session.Exec("BEGIN; SELECT id FROM " + p.Load.Table + " WHERE id = 1 FOR UPDATE")
	p.Load.Transaction("UPDATE " + p.Load.Table + " SET pad = UUID() WHERE id = 1")
	w.await(p.Replica, behind(2.5), cause(lag.CauseLockWait), func(r status.Replica) bool { return r.Blocker == session.ID })
	session.Close()
	w.await(p.Replica, well)

	episodes := w.Episodes()
	require.Len(t, episodes, 1)
	assert.Equal(t, lag.CauseLockWait, episodes[0].Cause)
	assert.Equal(t, session.ID, episodes[0].Blocker)
	assert.GreaterOrEqual(t, episodes[0].Peak.Value, reading.Seconds(2.5))
	lab.Wait(t, "the episode to end", func() bool { return !w.Episodes()[0].End.IsZero() })
	assert.Equal(t, 1, strings.Count(w.log.String(), "behind or broken"))
}

func applierStopped(t *testing.T, p lab.Pair, w *watcher) {
	p.Replica.Replica("STOP REPLICA SQL_THREAD")
	p.Source.Exec("FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	r := w.await(p.Replica, behind(1), state(lag.Stopped), cause(lag.CauseThreadStopped), agrees(p.Load, p.Replica), func(r status.Replica) bool {
		return r.FileGap.Value == 2
	})
	assert.False(t, r.ByMySQL.Known)
	w.follow("thread_stopped", `run (.*)\.$`, p.Replica)
}

// receiverRestarted checks the evidence that ends clock_skew after a restart that no status reading saw.
func receiverRestarted(t *testing.T, p lab.Pair, _ *watcher) {
	conn := server.NewConn(p.Replica.MonitorAccount())
	defer conn.Close()
	receiver := func() (number uint64) {
		lab.Wait(t, "the receiver's thread", func() bool {
			work, err := conn.Work(t.Context(), []string{""})
			require.NoError(t, err)
			number = work[""].Receiver
			return number != 0
		})
		return number
	}
	before := receiver()
	p.Replica.Replica("STOP REPLICA SQL_THREAD; START REPLICA SQL_THREAD")
	require.Equal(t, before, receiver())
	p.Replica.Replica("STOP REPLICA IO_THREAD; START REPLICA IO_THREAD")
	assert.Greater(t, receiver(), before)
}

func duplicateKey(t *testing.T, p lab.Pair, w *watcher) {
	const planted = "planted-row-value"
	p.Source.Exec("CREATE TABLE lab.dup (k VARCHAR(40) PRIMARY KEY)")
	p.Replica.CatchUp(p.Source)
	p.Replica.ExecUnlogged("INSERT INTO lab.dup VALUES (?)", planted)
	p.Load.Transaction("INSERT INTO lab.dup VALUES ('" + planted + "')")
	r := w.await(p.Replica, behind(1), state(lag.Stopped), cause(lag.CauseApplyError), agrees(p.Load, p.Replica))
	assert.EqualValues(t, 1062, r.ApplierErrno.Value)
	assert.Contains(t, r.Reason, "duplicate key")
	assert.NotContains(t, fmt.Sprint(w.Status(), w.Episodes(), w.log.String()), planted)
	p.Replica.ExecUnlogged("DELETE FROM lab.dup")
	p.Replica.Replica("START REPLICA SQL_THREAD")
}

func TestATruthfulParallelApplierIsNotFlagged(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MySQL84, lab.Channel{})
	w := watchPair(t, p)
	p.Link.Slow(lab.LoadBytesPerSecond / 4)
	r := w.await(p.Replica, behind(6), cause(lag.CauseSlowReceive), func(r status.Replica) bool { return r.ByMySQL.Value > 4 })
	assert.Empty(t, r.Anomalies.Raised())
}

// On a slow link the figure is a number only while the applier has something in hand. Short locks stretch those moments.
func TestZeroFlapping(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		if v == lab.MySQL9 {
			t.Skip("MySQL 9 has no serial applier")
		}
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.SetApplierWorkers(0)
		w := watchPair(t, p)
		p.Link.Slow(lab.LoadBytesPerSecond / 4)
		for range 2 {
			w.await(p.Replica, flagged(lag.FalseZero), func(r status.Replica) bool { return r.ByMySQL == reading.Some[reading.Seconds](0) })
			w.throughout(p.Replica, 3, func(status.Replica) {})
			session := p.Load.Block(p.Replica)
			w.await(p.Replica, func(r status.Replica) bool { return r.ByMySQL.Value > 0 })
			session.Close()
		}
		r := w.await(p.Replica, flagged(lag.ZeroFlapping))
		assert.False(t, r.Anomalies[lag.BigTransactionJump].Raised, "the leaps were to the truth")
	}, lab.MySQL57)
}

// provoke repeats some work, at twice the size each time, until the replica is slow enough for all the conditions to
// hold at once. So it depends on no machine's speed.
func provoke(p lab.Pair, t *testing.T, w *watcher, work func(size int), conditions ...condition) (r status.Replica) {
	t.Helper()
	for size := 1; size <= 8; size *= 2 {
		work(size)
		logged, seen := p.Source.GTIDs(), false
		lab.Wait(t, "the work to be applied", func() bool {
			r, _ = w.channel(p.Replica, "")
			seen = !slices.ContainsFunc(conditions, func(c condition) bool { return !c(r) })
			return seen || p.Replica.GTIDs().Contains(logged)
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
func slowToApply(p lab.Pair) func(n, seconds int) string {
	const size = 20000
	p.Source.Exec("CREATE TABLE lab.big (id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL); INSERT INTO lab.big (n) VALUES " + rows(size))
	p.Replica.CatchUp(p.Source)
	switch p.Replica.Version {
	case lab.MySQL57: // it scans the table for each row
		p.Replica.ExecUnlogged("ALTER TABLE lab.big MODIFY id INT NOT NULL, DROP PRIMARY KEY")
		return func(n, seconds int) string {
			return fmt.Sprintf("UPDATE lab.big SET n = n + 1 + IF(id = %d, SLEEP(%d), 0) ORDER BY id DESC LIMIT %d", size, seconds, n)
		}
	case lab.MariaDB:
		p.Replica.ExecUnlogged("SET GLOBAL slave_run_triggers_for_rbr = YES; CREATE TRIGGER lab.slow AFTER INSERT ON lab.big FOR EACH ROW DO SLEEP(0.01)")
	default:
		p.Replica.ExecUnlogged("TRUNCATE lab.big; ALTER TABLE lab.big ADD sum " + dear)
	}
	return func(n, seconds int) string {
		return fmt.Sprintf("INSERT INTO lab.big (n) VALUES (SLEEP(%d))%s", seconds, strings.Repeat(", (1)", n-1))
	}
}

func TestWorkThatIsSlowToApply(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.SetApplierWorkers(0)
		p.Source.Exec("CREATE TABLE lab.altered (n INT)")
		change := slowToApply(p)
		var enough int

		t.Run("one transaction", func(t *testing.T) {
			w := watchPair(t, p)
			r := provoke(p, t, w, func(size int) {
				enough = 400 * size
				p.Load.Transaction(change(enough, 0))
			}, cause(lag.CauseBigTransaction), flagged(lag.BigTransactionJump), agrees(p.Load, p.Replica))
			assert.Equal(t, p.Replica.Info.IsMySQL(8, 0, 0), r.Transaction != "")
			w.await(p.Replica, well)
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
			r := provoke(p, t, watchPair(t, p), func(size int) { p.Load.Transaction(change(enough*size/4, seconds)) },
				flagged(lag.BigTransactionJump), agrees(p.Load, p.Replica), func(r status.Replica) bool { return r.ByMySQL.Value > r.Lag.Value+3 })
			assert.Equal(t, lag.Position, r.Method)
		})
		t.Run("many transactions", func(t *testing.T) {
			provoke(p, t, watchPair(t, p), func(size int) {
				p.Source.Exec(strings.Repeat(change(1, 0)+";", 200*size) + "DO 0")
			}, cause(lag.CauseSlowApply), behind(1))
		})
		t.Run("DDL", func(t *testing.T) {
			w := watchPair(t, p)
			provoke(p, t, w, func(size int) {
				p.Replica.ExecUnlogged("INSERT INTO lab.altered (n) VALUES " + rows(700*size))
				p.Source.Exec(fmt.Sprintf("/* a tool's comment */ ALTER TABLE lab.altered ADD sum%d %s", size, dear))
			}, cause(lag.CauseDDL), behind(2.5))
			assert.False(t, w.await(p.Replica, well).Anomalies[lag.BigTransactionJump].Raised)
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
		p := lab.Pair{Source: source, Replica: replica, Load: lab.StartLoad(t, source)}
		w := watchPair(t, p)
		w.await(replica, func(r status.Replica) bool { return r.ClockDiffAtConnect.Known })

		defer p.Load.Block(p.Replica).Close()
		w.await(replica, behind(1))
		clock.Shift(30 * time.Second)
		r := w.await(replica, flagged(lag.ClockSkew), agrees(p.Load, replica), func(r status.Replica) bool { return r.ByMySQL.Value > 25 })
		assert.InDelta(t, 30, float64(r.ClockDiff.Value-r.ClockDiffAtConnect.Value), 1)
		w.throughout(replica, 3, func(r status.Replica) {
			assert.False(t, r.Anomalies[lag.BigTransactionJump].Raised, "the clock explains the leap")
		})
		w.awaitFinding("clock_skew")
	}, lab.MariaDB)
}

func TestConfiguredDelay(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.Replica("STOP REPLICA")
		p.Replica.FollowOn(p.Source, lab.Channel{Delay: 3})
		w := watch(t, options(p.Source, p.Replica))
		r := w.await(p.Replica, behind(2), cause(lag.CauseConfiguredDelay), state(lag.CaughtUp), agrees(p.Load, p.Replica))
		assert.Equal(t, reading.Some[reading.Seconds](3), r.Delay)
		w.throughout(p.Replica, 30, func(r status.Replica) { assert.Empty(t, r.Anomalies.Raised()) })
		w.await(p.Replica, behind(2), func(r status.Replica) bool {
			return r.Excess.Value < 1 && w.topology().Throttle.Result == status.ThrottleOK
		})
		assert.Equal(t, doctor.Note, w.awaitFinding("configured_delay").Severity)
		p.Load.Pause()
		w.await(p.Replica, well)
	}, lab.MariaDB)
}
