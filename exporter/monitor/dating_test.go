package monitor_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// datingChain is an origin under load, an intermediate and a leaf. Each of its tests starts truelag in mid-incident.
type datingChain struct {
	origin, middle, leaf *lab.Server
	link                 *lab.Link // between the origin and the intermediate
	load                 *lab.Load
	hasGTIDs             bool
}

// lateBy is how far behind a replica is when truelag starts. It is above every tolerance, so a floor alone cannot pass.
const lateBy = 3

func TestDatingWhatWasNotWatched(t *testing.T) {
	t.Parallel()
	type kind struct {
		version  lab.Version
		byOffset bool
	}
	usual := []kind{{lab.MySQL84, false}, {lab.MariaDB, false}, {lab.MySQL57, true}}
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB, lab.MySQL57) {
		for _, k := range []kind{{v, false}, {v, true}} {
			if lab.Full() || slices.Contains(usual, k) {
				t.Run(fmt.Sprintf("%s,offsets=%v", v, k.byOffset), func(t *testing.T) { testDating(t, v, k.byOffset) })
			}
		}
	}
}

func testDating(t *testing.T, v lab.Version, byOffset bool) {
	t.Parallel()
	c := startDatingChain(t, v, byOffset)
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a stopped replica is dated by one read, which displaces no replica", c.testStopped},
		{"a chain is dated from its origin", c.testChain},
		{"a slow link stays dated while it moves", c.testSlowLink},
		{"a long statement is dated by its commit", c.testLongStatement},
		{"without the grant there are bounds, and advice", c.testWithoutGrant},
		{"a failed transaction is dated without the grant", c.testFailed},
		{"a purged binlog leaves a floor", c.testPurged},
	} {
		t.Run(test.name, test.run)
	}
}

// startDatingChain gives each server a clock of its own, hours apart.
func startDatingChain(t *testing.T, v lab.Version, byOffset bool) *datingChain {
	var flags []string
	if byOffset {
		flags = append(flags, lab.WithoutGTIDs)
	}
	var servers []*lab.Server
	for _, shift := range []time.Duration{-2 * time.Hour, 3 * time.Hour, 0} {
		s := lab.Prepare(t, v, flags...)
		if shift != 0 {
			s.FakeClock().Shift(shift)
		}
		s.Launch()
		servers = append(servers, s)
	}
	for _, s := range servers {
		s.Await()
	}
	c := &datingChain{origin: servers[0], middle: servers[1], leaf: servers[2], hasGTIDs: !byOffset}
	c.link = lab.NewLink(t, c.origin.Address)
	c.middle.FollowOn(c.origin, lab.Channel{ByOffset: byOffset, Via: c.link})
	c.leaf.FollowOn(c.middle, lab.Channel{ByOffset: byOffset})
	c.middle.Exec("SET GLOBAL read_only = ON")
	c.leaf.Exec("SET GLOBAL read_only = ON")
	c.load = lab.StartLoad(t, c.origin)
	c.catchUp()
	return c
}

func (c *datingChain) catchUp() {
	c.middle.CatchUp(c.origin)
	c.leaf.CatchUp(c.middle)
}

// stop runs a STOP statement, and starts the replica again when the test ends.
func (c *datingChain) stop(t *testing.T, replica *lab.Server, statement string) {
	replica.Replica(statement)
	t.Cleanup(func() {
		replica.Replica("START REPLICA")
		c.catchUp()
	})
}

func (c *datingChain) awaitLag(t *testing.T, replica *lab.Server, seconds reading.Seconds) {
	lab.Wait(t, "lag", func() bool { return c.load.Truth(replica) > seconds })
}

// watch logs in with the least grants and REPLICATION SLAVE.
func (c *datingChain) watch(t *testing.T) *watcher {
	o := options()
	for _, s := range []*lab.Server{c.origin, c.middle, c.leaf} {
		o.Servers = append(o.Servers, s.MonitorAccount(inspect.ReadBinlog))
	}
	return watch(t, o)
}

func (c *datingChain) watchWithoutGrant(t *testing.T) *watcher {
	o := options(c.origin, c.middle, c.leaf)
	c.origin.ExecUnlogged("REVOKE REPLICATION SLAVE ON *.* FROM truelag")
	return watch(t, o)
}

// tolerance is how near to the truth a date from the server's binlog must be.
func tolerance(s *lab.Server) float64 {
	if s.Info.IsMySQL(8, 0, 0) {
		return 0.1
	}
	return 1.5
}

// truthAround returns a replica's status, with the true lag just before it and just after it. The replica must stand still.
func truthAround(w *watcher, name string, truth func() reading.Seconds) (r status.Replica, least, most float64) {
	const statusAge = 0.02 // A status is served for a moment after it was made.
	least = float64(truth()) - statusAge
	replicas := w.topology().Replicas
	r = replicas[slices.IndexFunc(replicas, func(r status.Replica) bool { return r.Server == name })]
	return r, least, float64(truth())
}

func assertDated(t *testing.T, w *watcher, name string, truth func() reading.Seconds, within float64) status.Replica {
	t.Helper()
	lab.Wait(t, "a date", func() bool {
		r, _, _ := truthAround(w, name, truth)
		return r.ByPosition.Known
	})
	r, least, most := truthAround(w, name, truth)
	assert.Equal(t, lag.Position, r.Method)
	assert.InDelta(t, (least+most)/2, float64(r.Lag.Value), min(within, float64(r.Uncertainty.Value))+(most-least)/2)
	assert.LessOrEqual(t, float64(r.Floor.Value), most)
	assert.GreaterOrEqual(t, float64(r.Ceiling.Value), least)
	return r
}

func (c *datingChain) assertDated(t *testing.T, w *watcher, replica *lab.Server) status.Replica {
	t.Helper()
	return assertDated(t, w, replica.Name(), func() reading.Seconds { return c.load.Truth(replica) }, tolerance(c.origin))
}

func (c *datingChain) testStopped(t *testing.T) {
	c.stop(t, c.middle, "STOP REPLICA SQL_THREAD")
	c.awaitLag(t, c.middle, lateBy)
	const dumpThread = "SELECT MIN(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' AND user = 'root'"
	replicasThread := c.origin.Int(dumpThread)
	w := c.watch(t)
	r := c.assertDated(t, w, c.middle)
	assert.Equal(t, lag.Stopped, r.State)
	w.await(c.middle, func(r status.Replica) bool { return float64(r.Uncertainty.Value) < tolerance(c.origin)+0.5 })
	c.assertDated(t, w, c.leaf)
	w.await(c.middle, func(r status.Replica) bool { return r.Headroom.Known && r.Receive.Known && r.Receive.Value < 1 })

	w.throughout(c.middle, 12, func(status.Replica) {})
	logins := func() uint64 { return c.origin.Rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0].Uint("value") }
	before := logins()
	w.throughout(c.middle, 25, func(r status.Replica) { assert.True(t, r.Lag.Known) })
	assert.Equal(t, before, logins(), "the date is kept while the replica stands still")
	assert.Zero(t, c.origin.Int("SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' AND user = 'truelag'"))
	assert.Equal(t, replicasThread, c.origin.Int(dumpThread))
	w.assertNoStatementFailed()
}

// testChain stops the leaf where the intermediate has logged the next transaction long after the origin did.
func (c *datingChain) testChain(t *testing.T) {
	c.stop(t, c.middle, "STOP REPLICA")
	c.leaf.CatchUp(c.middle)
	c.stop(t, c.leaf, "STOP REPLICA")
	c.awaitLag(t, c.leaf, lateBy)
	c.middle.Replica("START REPLICA")
	c.middle.CatchUp(c.origin)
	w := c.watch(t)
	r := c.assertDated(t, w, c.leaf)
	if c.origin.Info.IsMySQL(8, 0, 0) {
		assert.True(t, r.Hop.Known)
		assert.Less(t, r.Hop.Value, r.Lag.Value-lateBy+0.5)
	}
	w.await(c.leaf, func(r status.Replica) bool { return r.Headroom.Known })
}

func (c *datingChain) testSlowLink(t *testing.T) {
	c.link.Slow(lab.LoadBytesPerSecond / 10)
	t.Cleanup(func() {
		c.link.Heal()
		c.catchUp()
	})
	c.awaitLag(t, c.middle, lateBy)
	w := c.watch(t)
	w.await(c.middle, func(r status.Replica) bool { return r.ByPosition.Known })
	for _, replica := range []*lab.Server{c.middle, c.leaf} {
		w.await(replica, behind(lateBy), agrees(c.load, replica))
		w.throughout(replica, 10, func(r status.Replica) { assert.True(t, r.Lag.Known, "%s: %s", replica.Name(), r.Reason) })
	}
	w.await(c.middle, cause(lag.CauseSlowReceive))
}

// testLongStatement makes the replica fail on an autocommitted statement, which older servers stamp with its start.
func (c *datingChain) testLongStatement(t *testing.T) {
	c.origin.Exec("CREATE TABLE lab.slow (id INT PRIMARY KEY, n INT); INSERT INTO lab.slow VALUES (1, 0)")
	if c.hasGTIDs && !c.origin.Info.IsMySQL(8, 0, 0) {
		// So deep in a file, the transaction before it has to be found by GTID.
		c.origin.Exec("CREATE TABLE lab.filler (pad LONGBLOB)")
		for range 18 {
			c.origin.Exec("INSERT INTO lab.filler VALUES (REPEAT('f', 1 << 20))")
		}
	}
	c.catchUp()
	c.middle.ExecUnlogged("RENAME TABLE lab.slow TO lab.hidden")
	t.Cleanup(func() {
		c.middle.ExecUnlogged("RENAME TABLE lab.hidden TO lab.slow")
		c.middle.Replica("START REPLICA")
		c.catchUp()
	})
	c.origin.Exec("UPDATE lab.slow SET n = 1 + SLEEP(4)")
	committed := time.Now()
	lab.Wait(t, "lag", func() bool { return c.load.Truth(c.middle) > lateBy })
	within := tolerance(c.origin)
	if !c.hasGTIDs {
		within += 0.3 // A parallel applier that fails leaves its offset at its last checkpoint.
	}
	assertDated(t, c.watch(t), c.middle.Name(), func() reading.Seconds { return reading.InSeconds(time.Since(committed)) }, within)
}

func (c *datingChain) testWithoutGrant(t *testing.T) {
	c.stop(t, c.middle, "STOP REPLICA SQL_THREAD")
	c.awaitLag(t, c.middle, lateBy)
	c.middle.Replica("STOP REPLICA")
	c.awaitLag(t, c.middle, lateBy+2)
	w := c.watchWithoutGrant(t)
	finding := w.awaitFinding("binlog_unreadable")
	assert.Contains(t, finding.Advice, "GRANT REPLICATION SLAVE ON *.* TO")
	assert.Equal(t, c.origin.Name(), finding.Server)
	w.assertNoStatementFailed()

	keepsTimes := c.middle.Info.IsMySQL(8, 0, 0)
	for _, replica := range []*lab.Server{c.middle, c.leaf} {
		w.await(replica, func(r status.Replica) bool { return r.Floor.Value > 0 && r.Ceiling.Known == keepsTimes })
		r, least, most := truthAround(w, replica.Name(), func() reading.Seconds { return c.load.Truth(replica) })
		assert.False(t, r.Lag.Known)
		assert.LessOrEqual(t, float64(r.Floor.Value), most)
		if keepsTimes {
			assert.GreaterOrEqual(t, float64(r.Ceiling.Value), least)
			assert.Less(t, float64(r.Ceiling.Value), most+1)
		}
		if keepsTimes && c.hasGTIDs {
			assert.Greater(t, float64(r.Floor.Value), 1.5, "the last transaction in the relay log is that old")
		}
	}
}

func (c *datingChain) testFailed(t *testing.T) {
	if !c.middle.Info.IsMySQL(8, 0, 0) || !c.hasGTIDs {
		t.Skip("only MySQL 8 and later keep the time of a failed transaction, and it takes a GTID to match it")
	}
	c.stop(t, c.middle, "STOP REPLICA SQL_THREAD")
	c.middle.ExecUnlogged("RENAME TABLE " + c.load.Table + " TO lab.hidden")
	has := int(c.middle.Int("SELECT MAX(id) FROM lab.hidden"))
	t.Cleanup(func() { c.middle.ExecUnlogged("RENAME TABLE lab.hidden TO " + c.load.Table) })
	c.middle.Replica("START REPLICA")
	truth := func() reading.Seconds { return c.load.Age(has, time.Now()) }
	lab.Wait(t, "lag", func() bool { return truth() > lateBy })
	r := assertDated(t, c.watchWithoutGrant(t), c.middle.Name(), truth, tolerance(c.origin))
	assert.Equal(t, lag.CauseApplyError, r.Cause)
}

// testPurged breaks the chain for good, so it comes last.
func (c *datingChain) testPurged(t *testing.T) {
	c.middle.Replica("STOP REPLICA")
	c.awaitLag(t, c.middle, 1)
	c.origin.Exec("FLUSH BINARY LOGS")
	lab.Wait(t, "the purge", func() bool {
		c.origin.Exec("PURGE BINARY LOGS TO ?", c.origin.BinlogFile().Name)
		return len(c.origin.Rows("SHOW BINARY LOGS")) == 1
	})
	purgedAt := c.load.Truth(c.middle)
	c.awaitLag(t, c.middle, purgedAt+lateBy+2)
	started := time.Now()
	r := c.watch(t).await(c.middle, func(r status.Replica) bool { return r.Floor.Value > reading.InSeconds(time.Since(started))+2 })
	assert.False(t, r.Lag.Known)
	assert.Less(t, r.Floor.Value, c.load.Truth(c.middle))
}

func TestAPausedPipelineIsDatedAfterARestart(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 2)
		source, target := servers[0], servers[1]
		o := monitor.Options{Name: "lab", Interval: options().Interval}
		o.Servers = append(o.Servers, source.Options())
		o.Pipelines = []replicator.Options{{Name: "copy", Target: target.Options(), Start: replicator.Start{File: source.BinlogFile()}}}
		load := lab.StartLoad(t, source)
		first := watch(t, o)
		lab.Wait(t, "the pipeline to catch up", func() bool { return load.Rows() > 10 && well(first.topology().Replicas[0]) })
		pipeline, err := first.Pipeline("copy")
		require.NoError(t, err)
		require.NoError(t, pipeline.Pause(context.Background()))
		first.Close()

		truth := func() reading.Seconds { return load.Truth(target) }
		lab.Wait(t, "lag", func() bool { return truth() > lateBy })
		r := assertDated(t, watch(t, o), "copy", truth, tolerance(source))
		assert.Equal(t, lag.Stopped, r.State)
	}, lab.MariaDB)
}
