package discovery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/check"
	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// walkFrom returns the keys of a topology that walks from one server, with more keys for discover.
func walkFrom(seed *lab.Server, keys string) string {
	return fmt.Sprintf(`servers: [{name: seed, address: %q}], discover: {replication: true, refresh: 100ms, %s}`, seed.Address, keys)
}

func TestTheWalkGoesUpAndDown(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84) {
		t.Run(string(v), func(t *testing.T) {
			// Without report_host, a MySQL source knows only the port of a replica.
			servers := startChain(t, v, 3, "--report-host=")
			e := newExporter(t)
			e.apply(walkFrom(servers[1], "allow: [127.0.0.1], forget_after: 100ms"))
			leaf := "localhost:" + servers[2].Port() // The process list has the host by its name.
			s := e.awaitState(leaf, lag.CaughtUp)
			assert.ElementsMatch(t, []string{servers[0].Address, "seed", leaf}, s.names())
			assert.Equal(t, servers[2].Address, s.server(leaf).Address, "it is reached by the IP address that allow permits")
			assert.Equal(t, servers[0].Address, s.replica("seed").Source)
			assert.Empty(t, e.afterRefresh().Discovery.Unwatched)

			t.Run("a refresh clears no fault", func(t *testing.T) { testFaultsStay(t, e, servers[2], leaf) })
		})
	}
}

// testFaultsStay needs a forget_after of one refresh.
func testFaultsStay(t *testing.T, e *exporter, leaf *lab.Server, name string) {
	leaf.Replica("STOP REPLICA")
	e.awaitState(name, lag.Stopped)
	e.afterRefresh()
	assert.Equal(t, lag.Stopped, e.afterRefresh().replica(name).State)

	leaf.Replica("RESET REPLICA ALL")
	e.awaitState(name, lag.StateUnknown)
	e.afterRefresh()
	assert.Equal(t, lag.CauseDetached, e.afterRefresh().replica(name).Cause)

	_, err := e.Acknowledge("lab", name)
	require.NoError(t, err)
	e.await("it to be forgotten once it is acknowledged", func(s snapshot) bool { return !s.has(name) })
}

func TestTheWalkLogsInOnlyWhereAllowPermits(t *testing.T) {
	t.Parallel()
	decoy := lab.StartDecoy(t)
	dns := lab.StartDNS(t)
	dns.SetHost("liar.db.test", "127.0.0.1")
	origin := startChain(t, lab.MariaDB, 1)[0]
	liar := lab.Start(t, lab.MariaDB, "--report-host=liar.db.test", "--report-port="+decoy.Port)
	follow(liar, origin)
	reported := "liar.db.test:" + decoy.Port
	walk := func(t *testing.T, seed *lab.Server, allow string) []status.Unwatched {
		e := newExporter(t)
		options := e.load("user: root, " + walkFrom(seed, fmt.Sprintf("allow: [%s], dns_server: %q", allow, dns.Address)))
		e.Apply(options)
		check.All(t.Context(), options)
		return e.afterRefresh().Discovery.Unwatched
	}

	for _, allow := range []string{`"*.other.test"`, "127.0.0.2/31", origin.Address, `"*.db.test:` + origin.Port() + `"`} {
		unwatched := walk(t, origin, allow)
		require.Len(t, unwatched, 1, allow)
		assert.Equal(t, reported, unwatched[0].Address)
		assert.Equal(t, status.NotAllowed, unwatched[0].Reason)
	}
	liar.ReplicaOn("idle", "CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT="+decoy.Port)
	unwatched := walk(t, liar, origin.Address)
	require.Len(t, unwatched, 1)
	assert.Equal(t, decoy.Address+", the source of seed, is not watched: it is outside allow", unwatched[0].What)
	assert.Zero(t, decoy.Connections())

	// The decoy does notice a login that is allowed, by name or by network.
	for _, allow := range []string{`"*.db.test"`, "127.0.0.1"} {
		before := decoy.Connections()
		t.Run(allow, func(t *testing.T) { assert.Equal(t, status.Unreachable, walk(t, origin, allow)[0].Reason) })
		assert.Greater(t, decoy.Connections(), before)
	}
}

func TestAStrangerAtAReplicasAddressIsNotWatched(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 2)
	origin := servers[0]
	name := servers[1].Address
	e := newExporter(t)
	e.writeTargets("a.json", status.Labels{"dc": "fra"}, name)
	e.apply(walkFrom(origin, "allow: [127.0.0.1], files: [a.json]"))
	e.awaitState(name, lag.CaughtUp)

	// A replica that a file no longer names stays if the walk leads to it.
	e.writeTargets("a.json", nil)
	s := e.afterRefresh()
	assert.Equal(t, status.ByReplication, s.server(name).DiscoveredBy)
	assert.Empty(t, s.server(name).Labels)

	rebuilt := servers[1].Rebuild()
	e.await("the refusal", func(s snapshot) bool {
		return strings.Contains(s.server(name).Error, "another server has taken this address")
	})
	s = e.afterRefresh()
	assert.Equal(t, lag.StateUnknown, s.replica(name).State)
	assert.NotEqual(t, lag.CauseDetached, s.replica(name).Cause)

	follow(rebuilt, origin)
	assert.Equal(t, []string{"seed", name}, e.awaitState(name, lag.CaughtUp).names())
}

func TestAReplicaThatRefusesTheLoginIsAFailureAndOutlivesItsSource(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 2)
	origin, replica := servers[0], servers[1]
	origin.ExecUnlogged("CREATE USER local@'127.0.0.1'; GRANT ALL ON *.* TO local@'127.0.0.1'")
	e := newExporter(t)
	e.Apply(e.load("user: local, " + walkFrom(origin, "allow: [127.0.0.1]")))
	found := e.afterRefresh().Discovery
	assert.Equal(t, []string{replica.Address + ", a replica of seed, refuses the login"}, found.Errors())
	require.Len(t, found.Unwatched, 1)
	assert.Contains(t, found.Incomplete, "refuses the login", "that shuts the throttle")

	origin.Kill()
	e.afterRefresh()
	assert.Equal(t, found.Unwatched, e.afterRefresh().Discovery.Unwatched)
}

func TestAListedReplicaThatHasJustMovedIsNoStranger(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 3)
	origin, middle, moved := servers[0], servers[1], servers[2]
	moved.Replica("STOP REPLICA")
	follow(moved, origin)
	require.Len(t, middle.Rows("SHOW SLAVE HOSTS"), 1, "its old source has yet to notice")
	e := newExporter(t)
	e.Apply(e.load(fmt.Sprintf("user: root, servers: [{address: %q}, {address: %q}, {address: %q}]", origin.Address, middle.Address, moved.Address)))
	found := e.await("the first search", func(s snapshot) bool { return s.Discovery.Refreshes > 0 })
	assert.Empty(t, found.Discovery.Unwatched)
}

func TestReplicasThatAreNotWatchedAreNamed(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 2)
	origin := servers[0]
	replica := servers[1]
	origin.Exec("CREATE USER watcher@'127.0.0.1'; GRANT SLAVE MONITOR, BINLOG MONITOR, PROCESS ON *.* TO watcher@'127.0.0.1'")
	replica.CatchUp(origin)
	listed := fmt.Sprintf(`servers: [{name: db1, address: %q}]`, origin.Address)

	for user, want := range map[string]string{
		"root":    replica.Address + ", a replica of db1, is not listed",
		"watcher": "a reader of the binlog of db1 (its readers connect from",
	} {
		t.Run("without discovery, as "+user, func(t *testing.T) {
			e := newExporter(t)
			options := e.load("user: " + user + ", " + listed)
			logins := replica.Rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0].Text("value")
			first := check.All(t.Context(), options)[0][0]
			assert.Equal(t, status.Warned, first.Result)
			assert.Contains(t, first.What, want)

			e.Apply(options)
			e.Settle(t.Context(), lab.WaitTimeout, lab.WaitTimeout)
			findings := doctor.Examine(e.Status())
			i := slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Code == "replica_not_listed" })
			require.GreaterOrEqual(t, i, 0, findings)
			assert.Contains(t, findings[i].Evidence[0], want)
			assert.Equal(t, logins, replica.Rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0].Text("value"))
		})
	}

	t.Run("a walk that lacks a grant says which, and finds the replica once it has it", func(t *testing.T) {
		e := newExporter(t)
		e.Apply(e.load("user: watcher, " + walkFrom(origin, "allow: [127.0.0.1]")))
		unwatched := e.afterRefresh().Discovery.Unwatched
		require.Len(t, unwatched, 1)
		assert.Contains(t, unwatched[0].Fix, "GRANT REPLICATION MASTER ADMIN ON *.* TO 'watcher'@'127.0.0.1'")
		origin.Exec("GRANT REPLICATION MASTER ADMIN ON *.* TO watcher@'127.0.0.1'")
		e.awaitState(replica.Address, lag.CaughtUp)

		// Once all is found, a refresh needs no login. A poller may still open its first connection.
		logins := func() uint64 { return origin.Rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0].Uint("value") }
		before := logins()
		for range 5 {
			e.afterRefresh()
		}
		assert.LessOrEqual(t, logins()-before, uint64(2))
	})
}
