package monitor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

func withBeat(o monitor.Options, b heartbeat.Options) monitor.Options {
	o.Heartbeat = reading.Some(b)
	return o
}

func freshBeat(r status.Replica) bool { return r.ByHeartbeat.Known && r.ByHeartbeat.Value < 1 }

// beatAgrees allows for the beat's interval and for how often it is read.
func beatAgrees(p lab.Pair) condition {
	return func(r status.Replica) bool {
		off := r.ByHeartbeat.Value - p.Load.Truth(p.Replica)
		return r.ByHeartbeat.Value > 2 && max(off, -off) < 0.7
	}
}

func (w *watcher) awaitStale(stale bool) {
	w.t.Helper()
	lab.Wait(w.t, fmt.Sprint("heartbeat_stale to be ", stale), func() bool { return w.topology().HeartbeatStale == reading.Some(stale) })
}

func TestBesideTheRealPTHeartbeat(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		p.Replica.Exec("SET GLOBAL time_zone = '-08:00'")
		w := watch(t, withBeat(options(p.Source, p.Replica), beat))
		w.awaitStale(true) // there is no table yet

		// In local time, in a zone that no server has, on a clock that is 12 minutes slow.
		writer := p.Source.PTHeartbeat([]string{"TZ=XXX-05:45", lab.FakeTime(t), "FAKETIME=-12m"}, "--interval=0.2")
		w.await(p.Replica, well, freshBeat)
		w.awaitStale(false)

		// While the replica is behind, the writer's zone steps back as it does when summer time ends.
		p.Replica.Replica("STOP REPLICA SQL_THREAD")
		w.await(p.Replica, behind(1))
		writer.Kill()
		before := p.Source.Text("SELECT MAX(ts) FROM percona.heartbeat")
		writer = p.Source.PTHeartbeat([]string{"TZ=XXX-04:45", lab.FakeTime(t), "FAKETIME=-12m"}, "--interval=0.2")
		lab.Wait(t, "the step", func() bool { return p.Source.Text("SELECT MAX(ts) FROM percona.heartbeat") < before })
		w.throughout(p.Replica, 10, func(r status.Replica) { assert.Less(t, r.ByHeartbeat.Value, reading.Seconds(300)) })
		w.await(p.Replica, beatAgrees(p))

		// A monitor that starts now has no timeline of what the replica lacks, but the row dates it.
		p.Replica.Replica("START REPLICA SQL_THREAD")
		w.await(p.Replica, well, freshBeat)
		p.Replica.Replica("STOP REPLICA SQL_THREAD")
		w.await(p.Replica, behind(2))
		watch(t, withBeat(options(p.Source, p.Replica), beat)).await(p.Replica, behind(2), agrees(p.Load, p.Replica), func(r status.Replica) bool {
			return r.Method == lag.Heartbeat && !r.ByPosition.Known
		})
		p.Replica.Replica("START REPLICA SQL_THREAD")

		writer.Kill()
		w.awaitStale(true)
		w.awaitFinding("heartbeat_stale")
		w.await(p.Replica, well, func(r status.Replica) bool { return !r.ByHeartbeat.Known })
		w.assertNoStatementFailed()
	}, lab.MariaDB)
}

func TestHeartbeatStandsInForASourceThatIsNotListed(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		writer := p.Source.PTHeartbeat([]string{"TZ=XXX+03:30"}, "--interval=0.2")
		w := watch(t, withBeat(options(p.Replica), beat))
		w.await(p.Replica, state(lag.CaughtUp), freshBeat, func(r status.Replica) bool { return r.Method == lag.Heartbeat })
		p.Link.Silence()
		w.await(p.Replica, behind(2), cause(lag.CauseSilentLink), flagged(lag.FalseZero), agrees(p.Load, p.Replica))
		p.Link.Heal()
		w.await(p.Replica, state(lag.CaughtUp))
		writer.Kill()
		w.await(p.Replica, lagUnknown, func(r status.Replica) bool { return r.ByHeartbeat.Value > 3 })
	}, lab.MySQL57)
}

func TestOtherHeartbeatTables(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	p.Source.Exec("CREATE DATABASE percona; SET GLOBAL event_scheduler = ON")
	for name, table := range map[string]struct{ columns, stamp string }{
		"vitess": {"keyspaceShard VARBINARY(256) PRIMARY KEY DEFAULT 'shop:0', ts BIGINT UNSIGNED", "UNIX_TIMESTAMP(NOW(6)) * 1000000000"},
		"old":    {"id INT PRIMARY KEY DEFAULT 1, ts DATETIME", "NOW()"},
	} {
		p.Source.Exec(fmt.Sprintf("CREATE TABLE percona.%s (%s); CREATE EVENT percona.%[1]s ON SCHEDULE EVERY 1 SECOND DO REPLACE INTO percona.%[1]s (ts) VALUES (%[3]s)",
			name, table.columns, table.stamp))
	}
	var watchers []*watcher
	for _, name := range []string{"vitess", "old"} {
		watchers = append(watchers, watch(t, withBeat(options(p.Source, p.Replica), heartbeat.Options{Schema: "percona", Table: name, Interval: time.Second})))
	}
	for _, w := range watchers {
		w.await(p.Replica, freshBeat)
	}
	defer p.Load.Block(p.Replica).Close()
	for _, w := range watchers {
		w.await(p.Replica, func(r status.Replica) bool {
			return r.ByHeartbeat.Value > 2 && r.ByHeartbeat.Value < p.Load.Truth(p.Replica)+1.5
		})
	}
}

func TestAFilterThatDropsTheHeartbeat(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	p.Source.PTHeartbeat(nil, "--interval=0.2", "--utc")
	w := watch(t, withBeat(options(p.Source, p.Replica), beat))
	w.await(p.Replica, freshBeat)
	p.Replica.Exec("STOP SLAVE; SET GLOBAL replicate_wild_ignore_table = 'percona.%'; START SLAVE")
	w.await(p.Replica, well, func(r status.Replica) bool { return r.ByHeartbeat.Value > 2 })
}

func TestTheWriterLeavesReplicasAndReadOnlyServersAlone(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 2)
		source, replica := servers[0], servers[1]
		replica.Follow(source) // and stays writable
		writing := beat
		writing.Write = true
		asRoot := withBeat(monitor.Options{Name: "lab", Interval: 100 * time.Millisecond, Servers: []server.Options{source.Options(), replica.Options()}}, writing)
		w := watch(t, asRoot)
		w.await(replica, well, freshBeat)

		// Without its channel the replica looks like an origin.
		replica.Replica("STOP REPLICA")
		replica.Replica("RESET REPLICA ALL")
		w.await(replica, cause(lag.CauseDetached))
		logged := replica.GTIDs()
		restarted := watch(t, asRoot)
		lab.Wait(t, "readings", func() bool { return restarted.server(replica).Samples > 10 })
		assert.Equal(t, logged.String(), replica.GTIDs().String())
		w.Close()
		restarted.Close()

		// The writer itself checks, since its caller's knowledge is an interval old.
		conn := server.NewConn(source.Options())
		defer conn.Close()
		writer := heartbeat.NewWriter(writing, conn)
		require.NoError(t, writer.Write(context.Background()))
		readOnly(source)
		logged = source.GTIDs()
		for range 2 {
			require.ErrorIs(t, writer.Write(context.Background()), heartbeat.ErrReadOnly)
		}
		assert.Equal(t, logged.String(), source.GTIDs().String())
	}, lab.MySQL57)
}
