package monitor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/check"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

// galera is three nodes that share a server_id, and a replica of the last.
type galera struct {
	*watcher
	first, second, last, replica *lab.Server
	options                      monitor.Options
}

func TestGalera(t *testing.T) {
	t.Parallel()
	nodes := lab.StartGalera(t, 3)
	g := galera{first: nodes[0], second: nodes[1], last: nodes[2], replica: lab.Start(t, lab.MariaDB)}
	g.options = options(g.first, g.second, g.last, g.replica)
	g.first.Exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT AUTO_INCREMENT PRIMARY KEY)")
	g.replica.PointAt(g.last, lab.Channel{})

	for _, step := range []struct {
		name string
		test func(galera)
	}{
		{"a healthy cluster", galera.testHealthy},
		{"a desynced node and its replica have their true lag", galera.testDesynced},
		{"flow control is the cause on the node that asks for it", galera.testFlowControl},
		{"a partly listed cluster", galera.testPartlyListed},
		{"one node writes the heartbeat", galera.testHeartbeat},
		{"a node outside the primary component is never healthy", galera.testNonPrimary},
		{"a node rejoins by state transfer, and then starts a cluster of its own", galera.testRejoin},
	} {
		if !t.Run(step.name, func(t *testing.T) {
			g.watcher = watch(t, g.options)
			g.awaitAllWell()
			step.test(g)
		}) {
			return
		}
	}
}

func (w *watcher) awaitNode(node *lab.Server, conditions ...condition) status.Replica {
	w.t.Helper()
	return w.awaitOn(node, "galera", conditions...)
}

func (g galera) awaitAllWell() {
	g.t.Helper()
	for _, node := range []*lab.Server{g.first, g.second, g.last} {
		g.awaitNode(node, well)
	}
	g.await(g.replica, well, follows(g.last))
}

// write commits a row on the first node, and returns the times between which it did.
func (g galera) write() (commit reading.Bracket) {
	commit.Asked = time.Now()
	g.first.Exec("INSERT INTO shop.t VALUES ()")
	commit.Answered = time.Now()
	return commit
}

// lockLast takes a lock on the last node, and returns the function that ends it.
func (g galera) lockLast(statement string) (unlock func()) {
	conn, err := g.last.DB.Conn(g.t.Context())
	require.NoError(g.t, err)
	_, err = conn.ExecContext(g.t.Context(), statement)
	require.NoError(g.t, err)
	return func() {
		_, err := conn.ExecContext(g.t.Context(), "UNLOCK TABLES")
		require.NoError(g.t, err)
		require.NoError(g.t, conn.Close())
	}
}

// assertAge checks that a lag, with its own uncertainty, is the age of a commit.
func (g galera) assertAge(commit reading.Bracket, server *lab.Server, channel string) {
	g.t.Helper()
	lab.Wait(g.t, "a known lag", func() bool {
		least := time.Since(commit.Answered).Seconds()
		r, _ := g.channel(server, channel)
		most := time.Since(commit.Asked).Seconds()
		if r.Lag.Known {
			const statusLife = 0.1
			assert.GreaterOrEqual(g.t, float64(r.Lag.Value+r.Uncertainty.Value), least-statusLife, server.Name())
			assert.LessOrEqual(g.t, float64(r.Lag.Value-r.Uncertainty.Value), most, server.Name())
			g.t.Logf("%s: lag %v ± %v, truth %.3f to %.3f", server.Name(), r.Lag.Value, r.Uncertainty.Value, least, most)
		}
		return r.Lag.Known
	})
}

func reason(part string) condition {
	return func(r status.Replica) bool { return strings.Contains(r.Reason, part) }
}

func (g galera) testHealthy() {
	assert.Equal(g.t, status.RoleOrigin, g.server(g.second).Role)
	lab.Wait(g.t, "an open throttle", func() bool {
		admission, _ := g.Admit("lab", throttle.Request{App: "job"})
		return admission.Result == status.ThrottleOK
	})
	for _, c := range check.All(g.t.Context(), []monitor.Options{g.options})[0] {
		assert.NotEqual(g.t, status.Failed, c.Result, c.What)
		assert.NotContains(g.t, c.What, "unknown")
	}
	g.assertNoStatementFailed()
}

func (g galera) testDesynced() {
	// Under this setting, every statement on a node that is behind would wait.
	g.last.Exec("SET GLOBAL wsrep_sync_wait = 15")
	g.watcher = watch(g.t, g.options)
	g.awaitAllWell()
	g.last.Exec("SET GLOBAL wsrep_sync_wait = 0")

	unlock := g.lockLast("FLUSH TABLES WITH READ LOCK")
	commit := g.write()
	r := g.awaitNode(g.last, behind(2), cause(lag.CauseDesynced))
	assert.Equal(g.t, reading.Some[uint64](1), r.Behind)
	g.assertAge(commit, g.last, "galera")
	g.await(g.replica, behind(2), cause(lag.CauseUpstream))
	g.assertAge(commit, g.replica, "")
	g.awaitNode(g.second, well)
	g.awaitFinding("desynced")

	// The node now logs the transaction. For its replica, that is still as old as its commit on the first node.
	g.replica.Replica("STOP REPLICA")
	unlock()
	g.awaitNode(g.last, well)
	g.assertAge(commit, g.replica, "")
	g.replica.Replica("START REPLICA")
}

func (g galera) testFlowControl() {
	unlock := g.lockLast("FLUSH TABLES shop.t WITH READ LOCK")
	commit := g.write()
	done := make(chan error, 1)
	go func() {
		_, err := g.first.DB.Exec(strings.Repeat("INSERT INTO shop.t VALUES ();", 60))
		done <- err
	}()
	g.awaitNode(g.last, behind(1), cause(lag.CauseFlowControl))
	g.assertAge(commit, g.last, "galera")
	g.awaitNode(g.first, well)
	assert.Equal(g.t, g.last.Name(), g.awaitFinding("flow_control").Server)
	assert.Positive(g.t, g.server(g.last).Galera.ReceiveQueue)
	assert.Positive(g.t, g.server(g.first).Galera.Paused)
	unlock()
	require.NoError(g.t, <-done)
}

func (g galera) testPartlyListed() {
	o := g.options
	o.Servers = o.Servers[2:]
	w := watch(g.t, o)
	w.awaitNode(g.last, well)
	w.await(g.replica, well)

	// The node's queue stays empty and its state Synced, though it lacks this row.
	unlock := g.lockLast("FLUSH TABLES shop.t WITH READ LOCK")
	g.write()
	w.awaitNode(g.last, lagUnknown, reason("list all 3 nodes"))
	w.await(g.replica, lagUnknown, cause(lag.CauseUpstream))
	unlock()
	w.awaitNode(g.last, well)
	w.await(g.replica, well)
}

func (g galera) testHeartbeat() {
	writing := beat
	writing.Write = true
	o := withBeat(monitor.Options{Name: "lab", Interval: g.options.Interval}, writing)
	for _, s := range []*lab.Server{g.last, g.second, g.first, g.replica} {
		o.Servers = append(o.Servers, s.Options())
	}
	writes := func(node *lab.Server) int64 {
		return node.Int("SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'wsrep_replicated'")
	}
	nodes := []*lab.Server{g.first, g.second, g.last}
	slices.SortFunc(nodes, func(a, b *lab.Server) int { return strings.Compare(a.Name(), b.Name()) })
	before := []int64{writes(nodes[0]), writes(nodes[1]), writes(nodes[2])}
	watch(g.t, o).await(g.replica, well, freshBeat)
	lab.Wait(g.t, "more heartbeats", func() bool { return writes(nodes[0]) > before[0]+5 })
	assert.Equal(g.t, before[1:], []int64{writes(nodes[1]), writes(nodes[2])})
}

func (g galera) testNonPrimary() {
	g.last.Exec("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
	assert.False(g.t, g.awaitNode(g.last, cause(lag.CauseNonPrimary), state(lag.Stopped)).Lag.Known)
	g.await(g.replica, lagUnknown, cause(lag.CauseUpstream), reason("outside the primary component"))
	admission, _ := g.Admit("lab", throttle.Request{App: "job"})
	assert.NotEqual(g.t, status.ThrottleOK, admission.Result)
	g.awaitFinding("non_primary")
	g.write()
	g.awaitNode(g.first, well)
	g.awaitNode(g.last, func(r status.Replica) bool { return !r.Lag.Known && r.Floor.Value > 1 })

	g.last.Exec("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=0'")
	g.awaitAllWell()
}

func (g galera) testRejoin() {
	g.second.Shutdown()
	g.write()
	g.awaitNode(g.second, lagUnknown)
	g.awaitNode(g.first, well)
	g.second.RejoinByStateTransfer()
	g.write()
	g.awaitAllWell()

	g.second.Shutdown()
	g.second.StartNewCluster()
	g.awaitNode(g.second, lagUnknown, cause(lag.CauseDetached), reason("not connected with "+g.first.Name()))
	g.awaitNode(g.first, well)
	g.await(g.replica, well)
}
