package replicator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// scene is one test's own database, on servers that it shares with the tests before and after it.
type scene struct {
	pair
	*testing.T
	db string
}

// scenes runs tests one after another on a pair of each usual version.
func scenes(t *testing.T, tests map[string]func(scene)) {
	t.Parallel()
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, version, version)
			for _, name := range slices.Sorted(maps.Keys(tests)) {
				t.Run(name, func(t *testing.T) {
					s := scene{p, t, fmt.Sprint("d", pipelines.Add(1))}
					p.source.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4")
					p.target.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4")
					tests[name](s)
				})
			}
		})
	}
}

// on runs statements in the scene's database, on a connection of their own.
func (s scene) on(server *lab.Server, sql string) {
	s.Helper()
	session := server.Session()
	defer session.Close()
	session.Exec("USE " + s.db + ";" + sql)
}

func (s scene) write(format string, args ...any) {
	s.Helper()
	s.on(s.source, fmt.Sprintf(format, args...))
}
func (s scene) both(sql string) { s.Helper(); s.on(s.source, sql); s.on(s.target, sql) }
func (s scene) count(table string) int64 {
	return s.target.Int("SELECT COUNT(*) FROM " + s.db + "." + table)
}

// start runs a pipeline from the source's present position.
func (s scene) start(adjust ...func(*replicator.Options)) *running {
	options := s.options()
	for _, change := range adjust {
		change(&options)
	}
	return s.run(s.T, options)
}

func (s scene) converges(r *running) {
	s.Helper()
	r.catchUp()
	s.same(s.T, s.db)
}

func bothWriters(test func(scene, writer.Kind)) func(scene) {
	return func(s scene) {
		for _, kind := range []writer.Kind{writer.Rows, writer.SQL} {
			s.both(fmt.Sprintf("DROP DATABASE %s; CREATE DATABASE %[1]s CHARSET utf8mb4", s.db))
			s.Run(string(kind), func(t *testing.T) { test(scene{s.pair, t, s.db}, kind) })
		}
	}
}

func using(kind writer.Kind) func(*replicator.Options) {
	return func(o *replicator.Options) { o.Writer = kind }
}

// thousand is the numbers n from 0 to 999.
const thousand = `(SELECT a.n * 100 + b.n * 10 + c.n AS n FROM ` + ten + ` a, ` + ten + ` b, ` + ten + ` c) numbers`
const ten = `(SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)`

func TestPassingFaults(t *testing.T) {
	scenes(t, map[string]func(scene){
		"lost replies":           testLostReplies,
		"lost reply in XA":       testLostOnePhase,
		"pause with one in hand": testPauseInHand,
		"cut in a large one":     testCutTransaction,
		"restarts":               testRestarts,
		"prepared XA is kept":    testPreparedXA,
		"lock cycle":             testLockCycle,
		"standby":                testStandby,
		"outside lock":           testOutsideLock,
		"throttle":               testThrottle,
		"large and failing":      testLargeRedo,
	})
}

// testLostReplies loses the reply to a COMMIT, and to DDL that would go wrong in silence if it ran twice.
func testLostReplies(s scene) {
	s.both("CREATE TABLE a (n INT); CREATE TABLE b (n INT); INSERT INTO b VALUES (0)")
	trap := lab.NewTrap(s.T, s.target.Address)
	for i, account := range []replicator.Options{s.options(), {Target: s.target.TableAccount()}} {
		r := s.start(func(o *replicator.Options) { o.Target = account.Target; o.Target.Address = trap.Address })
		for _, step := range [][2]string{
			{"COMMIT", "INSERT INTO a VALUES (1)"},
			{"RENAME", "RENAME TABLE a TO c, b TO a, c TO b"},
			{"ALTER", fmt.Sprintf("ALTER TABLE a ADD x%d INT; ALTER TABLE a DROP x%[1]d", i)},
			{"CREATE TABLE `", fmt.Sprintf("CREATE TABLE copy%d SELECT * FROM b", i)},
			{"DROP TABLE `", fmt.Sprintf("DROP TABLE copy%d", i)},
		} {
			if r.catchUp(); s.source.Version == lab.MySQL57 && strings.Contains(step[1], "copy") {
				continue // it forbids CREATE ... SELECT with GTIDs
			}
			trap.LoseReplyTo(step[0])
			s.write("%s", step[1])
			s.converges(r)
			require.True(s, trap.ReplyLost(), step[0])
		}
		r.stop()
	}
}

func testCutTransaction(s scene) {
	s.both("CREATE TABLE t (n INT, pad TEXT)")
	for _, relay := range []string{"", s.TempDir()} {
		link, options, before := lab.NewLink(s.T, s.source.Address), s.options(), s.count("t")
		source := s.source.Options()
		source.Address, options.Relay.Dir = link.Address, relay
		link.Slow(8 << 20)
		r := runFrom(s.T, source, options)
		r.await(status.PipelineRunning)
		s.write("INSERT INTO t SELECT n, REPEAT('r', 12000) FROM %s", thousand)
		for range 2 {
			received := func() uint64 { c, _ := r.Channel(); return c.Received.File.Offset }
			lab.Wait(s.T, "the start of the transaction", func() bool { return received() < options.Start.File.Offset+2<<20 })
			lab.Wait(s.T, "a part of it", func() bool { return received() > options.Start.File.Offset+2<<20 || s.count("t") > before })
			link.Cut()
			lab.Wait(s.T, "the cut to be noticed", func() bool { return r.Stats().Error != "" })
			require.Contains(s, []int64{before, before + 1000}, s.count("t"))
			if link.Slow(8 << 20); s.count("t") > before {
				break
			}
		}
		s.converges(r)
		r.stop()
	}
}

func testRestarts(s scene) {
	s.both("CREATE TABLE t (n INT)")
	r := s.start()
	for _, restart := range []func(){func() { s.source.Restart() }, func() { s.target.Restart() }} {
		s.write("INSERT INTO t VALUES (1)")
		restart()
		s.write("INSERT INTO t VALUES (2)")
		s.converges(r)
	}
	assert.Positive(s, r.Stats().Totals.Retries["target"])
}

func testPreparedXA(s scene) {
	s.both("CREATE TABLE t (n INT, pad TEXT)")
	options := s.options()
	r := s.run(s.T, options)
	large := fmt.Sprintf("INSERT INTO t SELECT n, REPEAT('x', 3000) FROM %s", thousand)
	session := s.source.Session()
	session.Exec("USE " + s.db + "; XA START 'held'; " + large + "; XA END 'held'; XA PREPARE 'held'")
	s.write("INSERT INTO t VALUES (-1, ''); XA START 'one'; %s; XA END 'one'; XA COMMIT 'one' ONE PHASE", large)
	r.catchUp()
	require.EqualValues(s, 1001, s.count("t"), "prepared rows are not visible")
	r.stop()
	session.Exec("XA COMMIT 'held'")
	s.converges(s.run(s.T, options))
	assert.Zero(s, s.target.Int("SELECT COUNT(*) FROM truelag.prepared"))
}

// testLockCycle has later batches take, early, a unique value that only the collation ties to the oldest batch's.
func testLockCycle(s scene) {
	s.both("CREATE TABLE gate (id INT PRIMARY KEY, n INT); INSERT INTO gate VALUES (1, 0); CREATE TABLE t (id INT PRIMARY KEY, u VARCHAR(5), UNIQUE (u))")
	gate := s.target.Session()
	r := s.start(func(o *replicator.Options) { o.Batch = 1 })
	s.write("UPDATE gate SET n = 1; INSERT INTO t VALUES (9, 'z')")
	r.catchUp()
	require.NoError(s, r.Pause(patiently(s.T)))
	s.write("BEGIN; UPDATE gate SET n = 2; INSERT INTO t VALUES (1, 'a'); COMMIT; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (2, 'A')")
	lab.Wait(s.T, "the rows to be queued", func() bool { return r.Stats().QueueRows == 4 })
	gate.Exec("BEGIN; SELECT * FROM " + s.db + ".gate FOR UPDATE")
	require.NoError(s, r.Resume())
	dirty := "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SELECT COUNT(*) FROM " + s.db + ".t WHERE id = 2"
	reader := lab.Connect(s.T, s.target.Options())
	lab.Wait(s.T, "the early write", func() bool {
		var early int
		return reader.QueryRow(dirty).Scan(&early) == nil && early == 1 || r.Stats().Totals.Retries["lock_cycle"] > 0
	})
	gate.Close()
	s.converges(r)
	stats := r.Stats()
	assert.EqualValues(s, 1, stats.Totals.Retries["lock_cycle"])
	assert.Zero(s, stats.Totals.Retries["lock_wait"], "no lock timed out")
	assert.Less(s, stats.ActiveWorkers, stats.Workers)
}

func testStandby(s scene) {
	s.both("CREATE TABLE t (n INT)")
	options := s.options()
	owner := s.run(s.T, options)
	owner.await(status.PipelineRunning)
	standby := s.run(s.T, options)
	standby.await(status.PipelineStandby)
	assert.ErrorContains(s, standby.Resume(), "standby")
	s.write("INSERT INTO t VALUES (1)")
	owner.stop()
	s.write("INSERT INTO t VALUES (2)")
	s.converges(standby)
}

func testOutsideLock(s scene) {
	s.both("CREATE TABLE t (n INT)")
	r, lock := s.start(), s.target.Session()
	lock.Exec("LOCK TABLES " + s.db + ".t WRITE")
	s.write("SET timestamp = UNIX_TIMESTAMP() - 100; INSERT INTO t VALUES (1)")
	var c reading.Channel
	lab.Wait(s.T, "the wait to show", func() bool { c, _ = r.Channel(); return c.Work.Value.Activity == reading.WaitingForLock })
	assert.GreaterOrEqual(s, c.SecondsBehind.Value, reading.Seconds(100), "the server's formula goes by the event's time")
	assert.EqualValues(s, 1, c.Received.GTIDs.Minus(c.Applied.GTIDs).Count())
	lock.Close()
	s.converges(r)
	lab.Wait(s.T, "the figure to reset", func() bool { c, _ = r.Channel(); return c.SecondsBehind == reading.Some(reading.Seconds(0)) })
}

func testThrottle(s scene) {
	s.both("CREATE TABLE t (n INT)")
	r, holder := s.start(func(o *replicator.Options) { o.MaxThreadsRunning = 3 }), s.target.Session()
	r.await(status.PipelineRunning)
	holder.Exec("DO GET_LOCK('crowd', 0)")
	var crowd sync.WaitGroup
	for range 5 {
		crowd.Go(func() { _, _ = s.target.DB.Exec("DO GET_LOCK('crowd', 60), RELEASE_LOCK('crowd')") })
	}
	r.await(status.PipelineThrottled)
	s.write("INSERT INTO t VALUES (1)")
	lab.Wait(s.T, "the row to be queued", func() bool { return r.Stats().QueueRows == 1 })
	c, _ := r.Channel()
	assert.Equal(s, reading.Throttled, c.Work.Value.Activity)
	assert.Zero(s, s.count("t"))
	holder.Close()
	crowd.Wait()
	s.converges(r)
}

// testLargeRedo fails a transaction that is too large to keep, so that it has to be read again to be blamed.
func testLargeRedo(s scene) {
	s.both("CREATE TABLE t (id INT PRIMARY KEY, pad TEXT)")
	s.on(s.target, "INSERT INTO t VALUES (999, '')")
	r := s.start()
	s.write("INSERT INTO t SELECT n, REPEAT('x', 4000) FROM %s ORDER BY n", thousand)
	r.fails(s.db+".t", "1062")
	require.EqualValues(s, 1, s.count("t"))
	s.on(s.target, "DELETE FROM t")
	require.NoError(s, r.Resume())
	s.converges(r)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			servers := lab.StartAll(t, version, 3)
			old, promoted, target := servers[0], servers[1], servers[2]
			promoted.Follow(old)
			var all []*running
			for _, db := range []string{"direct", "relayed"} {
				options := setup{relay: db == "relayed"}.options(t, pair{old, target})
				options.Rules.Include = patterns(t, db+".*")
				all = append(all, runFrom(t, old.Options(), options))
				old.Exec(fmt.Sprintf("CREATE DATABASE %s; CREATE TABLE %[1]s.t (n INT)", db))
			}
			const insert = "INSERT INTO direct.t VALUES (1); INSERT INTO relayed.t VALUES (1)"
			old.Exec(insert)
			for _, r := range all {
				r.catchUp()
			}
			promoted.CatchUp(old)
			old.Kill()
			promoted.Replica("STOP REPLICA")
			promoted.Exec(insert)
			for _, r := range all {
				r.topology.Store(new(promoted.Options()))
				r.catchUp()
			}
			pair{promoted, target}.same(t, "direct", "relayed")

			// The old source lacks what the target now has.
			old.Restart()
			all[0].topology.Store(new(old.Options()))
			assert.Contains(t, all[0].await(status.PipelineFailed).Error, "lacks transactions")
		})
	}
}

// TestIdealQPS checks what the gauge is for: telling a slow target from a slow reader.
func TestIdealQPS(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MariaDB, lab.MariaDB), t, "d"}
	s.source.Exec("CREATE DATABASE d")
	s.target.Exec("CREATE DATABASE d")
	s.both("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, pad TEXT)")
	options := s.options()
	options.Workers, options.Batch = 1, 10
	s.write("%s", strings.Repeat("INSERT INTO t (pad) SELECT REPEAT('x', 100) FROM "+ten+" d;", 3000))
	measure := func(r *running) (stats status.Pipeline) {
		lab.Wait(t, "the first commit", func() bool { return r.Stats().Recent.IdealQPS.Known })
		first := time.Now()
		lab.Wait(t, "a full window", func() bool { return time.Since(first) > status.PipelineWindow })
		defer r.stop()
		return r.Stats()
	}
	toTarget, toSource := lab.NewLink(t, s.target.Address), lab.NewLink(t, s.source.Address)

	toTarget.Delay(50 * time.Millisecond)
	options.Target.Address = toTarget.Address
	slow := measure(s.run(t, options))
	assert.InEpsilon(t, slow.Recent.IdealQPS.Value, slow.Recent.QPS, 0.25)
	assert.Greater(t, slow.QueueRows, 10_000)
	assert.InDelta(t, 10, slow.Recent.BatchRows.Value, 0.01)

	toSource.Slow(10_000)
	source := s.source.Options()
	source.Address, options.Target = toSource.Address, s.target.Options()
	starved := measure(runFrom(t, source, options))
	assert.Less(t, starved.Recent.QPS, starved.Recent.IdealQPS.Value/3)
	assert.Less(t, starved.Recent.QueueRows, 100.0)
}

// testLostOnePhase loses the reply to the first of the two commits that a large one-phase XA transaction takes.
func testLostOnePhase(s scene) {
	s.both("CREATE TABLE t (n INT, pad TEXT)")
	trap, options := lab.NewTrap(s.T, s.target.Address), s.options()
	options.Target.Address = trap.Address
	r := s.run(s.T, options)
	s.write("INSERT INTO t VALUES (0, '')")
	r.catchUp()
	trap.LoseReplyTo("COMMIT")
	s.write("XA START 'one'; INSERT INTO t SELECT n, REPEAT('x', 2000) FROM %s; XA END 'one'; XA COMMIT 'one' ONE PHASE", thousand)
	s.converges(r)
	require.True(s, trap.ReplyLost())
}

// testPauseInHand pauses while the planner, with a transaction in hand, waits for a distant source to describe its table.
func testPauseInHand(s scene) {
	s.both("CREATE TABLE t (n INT)")
	link, source := lab.NewLink(s.T, s.source.Address), s.source.Options()
	source.Address = link.Address
	r := runFrom(s.T, source, s.options())
	r.await(status.PipelineRunning)
	link.Delay(100 * time.Millisecond)
	s.write("INSERT INTO t VALUES (1)")
	lab.Wait(s.T, "the row to arrive", func() bool { return r.Stats().QueueRows == 1 || s.count("t") == 1 })
	require.NoError(s, r.Pause(patiently(s.T)))
	paused := s.count("t")
	s.write("INSERT INTO t VALUES (2)")
	lab.Wait(s.T, "all else to be queued", func() bool { return int64(r.Stats().QueueRows)+s.count("t") == 2 })
	for range 5 { // more round trips than the planner needs
		_, err := lab.Connect(s.T, source).Exec("DO 1")
		require.NoError(s, err)
	}
	assert.Equal(s, paused, s.count("t"))
}
