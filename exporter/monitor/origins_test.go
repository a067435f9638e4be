package monitor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
	"github.com/truelag/truelag/replicator"
)

// The scripts of the simulator say what truelag would choose. This test lets it act.
func TestNothingIsWrittenOnOrReadFromAReplicaWhoseSourceHasDied(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 4)
		origin, middle, leaf, target := servers[0], servers[1], servers[2], servers[3]
		middle.Follow(origin)
		leaf.Follow(middle)
		writing := beat
		writing.Write = true
		o := withBeat(monitor.Options{Name: "lab", Interval: options().Interval}, writing)
		for _, s := range servers[:3] {
			o.Servers = append(o.Servers, s.Options())
		}
		o.Pipelines = []replicator.Options{{Name: "copy", Target: target.Options(), Start: replicator.Start{File: origin.BinlogFile()}}}
		w := watch(t, o)
		w.await(leaf, well, freshBeat)
		lab.Wait(t, "the pipeline", func() bool { return w.topology().Pipelines[0].Source == origin.Name() })

		origin.Kill()
		w.await(middle, cause(lag.CauseConnectionError))
		w.throughout(middle, 80, func(status.Replica) { require.Equal(t, origin.Name(), w.topology().Pipelines[0].Source) })
		assert.Zero(t, middle.Int("SELECT COUNT(*) FROM percona.heartbeat WHERE server_id = ?", middle.ID))

		middle.Replica("STOP REPLICA")
		middle.Replica("RESET REPLICA ALL")
		lab.Wait(t, "a heartbeat of the new origin", func() bool {
			return leaf.Int("SELECT COUNT(*) FROM percona.heartbeat WHERE server_id = ?", middle.ID) == 1
		})
	}, lab.MariaDB)
}

func (w *watcher) assertThrottleIsUnknown(reason string) {
	w.t.Helper()
	admission, _ := w.Admit("lab", throttle.Request{App: "job", Read: true})
	assert.Equal(w.t, status.ThrottleUnknown, admission.Result)
	assert.Contains(w.t, admission.Message, reason)
}

func TestAServerWhoseStorageIsReadOnlyIsNoOrigin(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL57, 2)
	o := options(servers...)
	reader := servers[1]
	reader.Shutdown()
	reader.Restart("--innodb-read-only", "--skip-log-bin", "--master-info-repository=FILE", "--relay-log-info-repository=FILE")
	require.Zero(t, reader.Int("SELECT @@read_only"))
	w := watch(t, o)
	r := w.await(reader, lagUnknown, cause(lag.CauseDetached))
	assert.Contains(t, r.Reason, "no source and no follower")
	assert.NotEqual(t, status.RoleOrigin, w.server(reader).Role)
	w.assertThrottleIsUnknown("no source and no follower")
}

func TestADeletedDomainIsNoDivergence(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	p.Source.Exec("SET gtid_domain_id = 7; CREATE DATABASE retired; SET gtid_domain_id = 0")
	p.Replica.CatchUp(p.Source)
	w := watchPair(t, p)
	p.Source.Exec("FLUSH BINARY LOGS")
	lab.Wait(t, "the purge", func() bool {
		p.Source.Exec("PURGE BINARY LOGS TO ?", p.Source.BinlogFile().Name)
		return len(p.Source.Rows("SHOW BINARY LOGS")) == 1
	})
	p.Source.Exec("FLUSH BINARY LOGS DELETE_DOMAIN_ID = (7)")
	w.throughout(p.Replica, 50, func(r status.Replica) { assert.NotEqual(t, lag.CauseDiverged, r.Cause) })
	w.await(p.Replica, well)
}
