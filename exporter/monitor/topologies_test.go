package monitor_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func readOnly(servers ...*lab.Server) {
	for _, s := range servers {
		s.Exec("SET GLOBAL read_only = ON")
	}
}

func lagUnknown(r status.Replica) bool { return !r.Lag.Known && r.State == lag.StateUnknown }

func testChain(t *testing.T, v lab.Version, c lab.Channel, flags ...string) {
	servers := lab.StartAll(t, v, 3, flags...)
	source, middle, leaf := servers[0], servers[1], servers[2]
	readOnly(middle, leaf)
	middle.FollowOn(source, c)
	leaf.FollowOn(middle, c)
	load := lab.StartLoad(t, source)
	w := watch(t, options(servers...))
	w.await(leaf, well, follows(middle))
	middle.CatchUp(source)
	leaf.CatchUp(middle)
	assert.Equal(t, status.RoleIntermediate, w.server(middle).Role)

	middle.Replica("STOP REPLICA SQL_THREAD")
	r := w.await(leaf, behind(2.5), cause(lag.CauseUpstream), agrees(load, leaf), func(r status.Replica) bool { return r.Hop.Known })
	assert.Zero(t, r.Hop.Value)
	assert.Empty(t, r.Anomalies.Raised(), "its own figure is about one hop, and is true")
	w.await(middle, cause(lag.CauseThreadStopped))
	assert.Equal(t, middle.Name(), w.awaitFinding("upstream").Server)

	// What the leaf lacks now reaches the middle late. It still dates from the origin.
	leaf.Replica("STOP REPLICA SQL_THREAD")
	middle.Replica("START REPLICA SQL_THREAD")
	w.await(middle, well)
	w.await(leaf, behind(3), agrees(load, leaf), func(r status.Replica) bool { return r.Hop.Known && r.Hop.Value < r.Lag.Value-2 })
	leaf.Replica("START REPLICA SQL_THREAD")
	w.await(leaf, well)

	middle.Replica("STOP REPLICA")
	middle.Replica("RESET REPLICA ALL")
	w.await(middle, lagUnknown, cause(lag.CauseDetached))
	assert.Equal(t, middle.Name(), w.awaitFinding("detached").Server)
	w.await(leaf, cause(lag.CauseUpstream), func(r status.Replica) bool { return !r.Lag.Known || r.Lag.Value > 1 })
	w.assertNoStatementFailed()

	w.Apply([]monitor.Options{options(servers...)})
	w.throughout(middle, 3, func(r status.Replica) { assert.Equal(t, lag.CauseDetached, r.Cause, "a reload clears no fault") })
	cleared, err := w.Acknowledge("lab", middle.Name())
	require.NoError(t, err)
	assert.Contains(t, cleared, "a missing source")
	_, kept := w.channel(middle, "")
	assert.False(t, kept)
}

func TestChainWithGTIDs(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) { testChain(t, v, lab.Channel{}) }, lab.MariaDB)
}

func TestChainByOffset(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) { testChain(t, v, lab.Channel{ByOffset: true}, lab.WithoutGTIDs) }, lab.MySQL57)
}

// ownDomains lets several MariaDB servers write at once.
func ownDomains(servers ...*lab.Server) {
	for _, s := range servers {
		if s.Version == lab.MariaDB {
			s.Restart(fmt.Sprint("--gtid-domain-id=", s.ID))
		}
	}
}

func TestEachChannelHasItsOwnLag(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 3)
		east, west, replica := servers[0], servers[1], servers[2]
		ownDomains(east, west)
		replica.FollowOn(east, lab.Channel{Name: "east"})
		replica.FollowOn(west, lab.Channel{Name: "west"})
		lab.StartLoad(t, east)
		replica.CatchUp(east)
		load := lab.StartLoad(t, west)
		replica.CatchUp(west)
		w := watch(t, options(servers...))
		w.awaitOn(replica, "west", well, follows(west))

		replica.ReplicaOn("west", "STOP REPLICA")
		w.awaitOn(replica, "west", behind(1), state(lag.Stopped), agrees(load, replica))
		r := w.awaitOn(replica, "east", well, follows(east), func(r status.Replica) bool { return r.Errant.Known })
		assert.Zero(t, r.Errant.Value, "the other channel's transactions are not errant")
		w.assertNoStatementFailed()
	}, lab.MySQL80, lab.MariaDB)
}

func TestDualMaster(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 2)
		a, b := servers[0], servers[1]
		ownDomains(a, b)
		a.Follow(b)
		b.Follow(a)
		load := lab.StartLoad(t, a)
		b.CatchUp(a)
		otherLoad := lab.StartLoad(t, b)
		w := watch(t, options(a, b))
		w.await(a, well, follows(b))
		w.await(b, well, follows(a))

		// From here on, any lag of a would be false.
		otherLoad.Pause()
		a.CatchUp(b)
		peak := w.await(a, well).Peak.Value
		b.Replica("STOP REPLICA")
		w.await(b, behind(2.5), agrees(load, b))
		r := w.await(a, well, func(r status.Replica) bool { return r.Errant.Known })
		assert.Zero(t, r.Errant.Value, "its own writes are on their way")
		assert.Equal(t, status.RoleOrigin, w.server(a).Role)
		b.Replica("START REPLICA")
		w.await(b, well)
		assert.Less(t, w.await(a, well).Peak.Value, peak+2, "its own writes coming back late are no lag")
	}, lab.MySQL57, lab.MariaDB)
}

func testFailover(t *testing.T, v lab.Version, lost int) {
	servers := lab.StartAll(t, v, 3)
	old, promoted, replica := servers[0], servers[1], servers[2]
	readOnly(promoted, replica)
	promoted.Follow(old)
	replica.Follow(old)
	o := options(servers...)
	writing := beat
	writing.Write = true
	if lost == 0 { // or the beats would be lost too
		o.Heartbeat = reading.Some(writing)
		for _, s := range servers {
			s.MonitorAccount(writing.WriteAction())
		}
	}
	old.Exec("CREATE DATABASE shop; CREATE TABLE shop.t (n INT)")
	w := watch(t, o)
	w.await(replica, well, follows(old), func(r status.Replica) bool { return r.ByHeartbeat.Known || lost > 0 })
	if lost == 0 {
		readOnly(old)
		lab.Wait(t, "the writer to stop", func() bool { return !w.topology().HeartbeatStale.Known })
	}
	for _, s := range servers[1:] {
		s.CatchUp(old)
		s.Replica("STOP REPLICA")
	}
	for range lost {
		old.Exec("INSERT INTO shop.t VALUES (1)")
	}
	w.await(replica, func(r status.Replica) bool { return r.Behind == reading.Some(uint64(lost)) })

	old.Kill()
	lab.Wait(t, "its reading to expire", func() bool { return !w.server(old).Up })
	if lost > 0 {
		r := w.await(replica, behind(1.5))
		assert.EqualValues(t, lost, r.Behind.Value, "the known distance is kept")
	} else {
		w.await(replica, func(r status.Replica) bool { return !r.Lag.Known && !r.Behind.Known })
	}

	promoted.Replica("RESET REPLICA ALL")
	promoted.Exec("SET GLOBAL read_only = OFF")
	replica.Follow(promoted)
	load := lab.StartLoad(t, promoted)
	w.await(replica, well, follows(promoted), func(r status.Replica) bool {
		_, stillListed := w.channel(promoted, "")
		return !stillListed && r.Lost == reading.Some(uint64(lost)) && r.Errant == reading.Some[uint64](0)
	})
	assert.Equal(t, status.RoleOrigin, w.server(promoted).Role)
	if lost == 0 {
		w.await(replica, func(r status.Replica) bool { return r.ByHeartbeat.Known && r.ByHeartbeat.Value < 1 })
		assert.Equal(t, fmt.Sprintf("%d,%d", old.ID, promoted.ID), replica.Text("SELECT GROUP_CONCAT(server_id ORDER BY server_id) FROM percona.heartbeat"))
		assert.Equal(t, reading.Some(false), w.topology().HeartbeatStale)
	} else {
		w.awaitFinding("lost_transactions")
	}
	replica.Replica("STOP REPLICA")
	w.await(replica, behind(0.5), agrees(load, replica))
}

func TestFailover(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) { testFailover(t, v, 0) }, lab.MariaDB)
}

func TestFailoverThatLosesTransactions(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) { testFailover(t, v, 3) }, lab.MySQL57, lab.MariaDB)
}

func testReset(t *testing.T, p lab.Pair) {
	w := watchPair(t, p)
	p.Load.Pause()
	p.Replica.CatchUp(p.Source)
	p.Replica.Replica("STOP REPLICA")
	p.Source.Replica("RESET BINARY LOGS AND GTIDS")
	p.Source.Exec("CREATE DATABASE afterwards")
	// By numbers alone the replica now seems to have everything.
	w.await(p.Replica, lagUnknown, cause(lag.CauseDiverged))
	w.awaitFinding("diverged")
	watch(t, options(p.Source, p.Replica)).await(p.Replica, lagUnknown, cause(lag.CauseDiverged))

	p.Replica.Replica("RESET REPLICA")
	p.Replica.Replica("RESET BINARY LOGS AND GTIDS")
	if p.Replica.Version == lab.MariaDB {
		p.Replica.Exec("SET GLOBAL gtid_slave_pos = ''")
	}
	p.Replica.FollowOn(p.Source, lab.Channel{ByOffset: p.Source.GTIDs().IsEmpty()})
	w.await(p.Replica, well)
}

func TestResetSourceWithGTIDs(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) { testReset(t, lab.StartPair(t, v, lab.Channel{})) }, lab.MySQL57, lab.MariaDB)
}

func TestResetSourceByOffset(t *testing.T) {
	t.Parallel()
	testReset(t, lab.StartPair(t, lab.MySQL57, lab.Channel{ByOffset: true}, lab.WithoutGTIDs))
}

func TestOldGTIDsAreNoLagOnALinkStartedByOffset(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 2)
		source, replica := servers[0], servers[1]
		source.Exec("CREATE DATABASE never_sent")
		replica.FollowOn(source, lab.Channel{ByOffset: true})
		w := watch(t, options(servers...))
		w.await(replica, well, func(r status.Replica) bool { return r.Behind == reading.Some[uint64](0) })
		replica.Replica("STOP REPLICA SQL_THREAD")
		source.Exec("CREATE DATABASE a; CREATE DATABASE b")
		w.await(replica, behind(0.5), func(r status.Replica) bool { return r.Behind.Value == 2 })
	}, lab.MySQL57, lab.MariaDB)
}

func TestErrantTransactionsAndHeadroom(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{}, "--loose-expire-logs-days=1", "--loose-binlog-expire-logs-seconds=86400")
		w := watchPair(t, p)
		w.await(p.Replica, func(r status.Replica) bool { return r.Errant == reading.Some[uint64](0) && r.Headroom.Value == 86400 })
		p.Replica.Exec("CREATE DATABASE stray")
		w.await(p.Replica, well, func(r status.Replica) bool { return r.Errant.Value == 1 })
		w.awaitFinding("errant_transactions")

		p.Replica.Replica("STOP REPLICA IO_THREAD")
		w.await(p.Replica, func(r status.Replica) bool { return r.Headroom.Value < 86399.5 && r.Headroom.Value > 86000 })
		p.Source.Exec("FLUSH BINARY LOGS")
		lab.Wait(t, "the purge", func() bool { // a dump thread that has not noticed its replica's leaving holds its file
			p.Source.Exec("PURGE BINARY LOGS TO ?", p.Source.BinlogFile().Name)
			return len(p.Source.Rows("SHOW BINARY LOGS")) == 1
		})
		p.Replica.Replica("START REPLICA IO_THREAD")
		w.await(p.Replica, cause(lag.CauseConnectionError), state(lag.Stopped), func(r status.Replica) bool {
			return r.Headroom == reading.Some[reading.Seconds](0)
		})
		w.awaitFinding("binlog_headroom")
		assert.Contains(t, w.awaitFinding("connection_error").Advice, "no longer has the binlog")
	}, lab.MySQL57, lab.MariaDB)
}

func TestTagsGapsAndSeveralUUIDsAreCounted(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MySQL84, lab.Channel{})
	p.Load.Pause()
	p.Replica.CatchUp(p.Source)
	w := watchPair(t, p)
	p.Replica.Replica("STOP REPLICA")
	const other = "40404040-1111-2222-3333-444455550000"
	for _, gtid := range []string{other + ":7", other + ":3", other + ":nightly:1", "AUTOMATIC:probe", "AUTOMATIC"} {
		p.Source.Exec("SET gtid_next = ?; UPDATE "+p.Load.Table+" SET pad = UUID() WHERE id = 1; SET gtid_next = 'AUTOMATIC'", gtid)
	}
	w.await(p.Replica, func(r status.Replica) bool { return r.Behind.Value == 5 })
	p.Replica.Replica("START REPLICA")
	w.await(p.Replica, well, func(r status.Replica) bool { return r.Behind == reading.Some[uint64](0) })
}

func TestStartingWhileAReplicaIsFarBehind(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.SetApplierWorkers(0)
		session := p.Load.Block(p.Replica)
		lab.Wait(t, "lag", func() bool { return p.Load.Truth(p.Replica) > 4 })
		w := watch(t, options(p.Source, p.Replica))
		method := lag.MySQL
		if p.Replica.Info.IsMySQL(8, 0, 0) {
			method = lag.Position // dated by performance_schema
		}
		w.await(p.Replica, behind(3), cause(lag.CauseLockWait), agrees(p.Load, p.Replica), func(r status.Replica) bool { return r.Method == method })
		session.Close()
		w.await(p.Replica, well)

		// A stopped applier reports nothing that dates what it lacks.
		p.Replica.Replica("STOP REPLICA")
		lab.Wait(t, "lag", func() bool { return p.Load.Truth(p.Replica) > 1 })
		r := watch(t, options(p.Source, p.Replica)).await(p.Replica, func(r status.Replica) bool { return r.Floor.Value > 1 })
		assert.False(t, r.Lag.Known)
		assert.Less(t, r.Floor.Value, p.Load.Truth(p.Replica))
		assert.Equal(t, lag.Stopped, r.State)
	}, lab.MySQL80, lab.MariaDB)
}

func TestASourceThatIsNotListed(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		w := watch(t, options(p.Replica))
		r := w.await(p.Replica, lagUnknown, func(r status.Replica) bool { return r.ByMySQL.Known })
		assert.Contains(t, r.Reason, "not listed")
		assert.Empty(t, r.Source)
		w.awaitFinding("lag_unknown")

		p.Replica.CatchUp(p.Source) // past what it had at the first reading, whose arrival nobody saw
		defer p.Load.Block(p.Replica).Close()
		r = w.await(p.Replica, cause(lag.CauseLockWait), func(r status.Replica) bool { return r.Floor.Value > 1 && r.Apply.Value > 1 })
		assert.LessOrEqual(t, r.Floor.Value, p.Load.Truth(p.Replica))
	}, lab.MariaDB)
}
