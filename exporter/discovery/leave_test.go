package discovery_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/maintenance"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

func TestADeadOriginStaysWhileItIsNeededAndItsLossOutlivesIt(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 1)
	origin := servers[0]
	promoted := lab.Start(t, lab.MariaDB, "--read-only")
	link := lab.NewLink(t, origin.Address)
	promoted.FollowOn(origin, lab.Channel{Via: link})
	e := newExporter(t)
	e.apply(fmt.Sprintf(`servers: [{name: seed, address: %q}], discover: {replication: true, allow: [127.0.0.1], refresh: 100ms, forget_after: 100ms}`,
		promoted.Address))
	e.awaitState("seed", lag.CaughtUp)

	// The channel goes through the link, so the walk knows the origin by the link's address.
	promoted.Replica("STOP REPLICA")
	origin.Exec("INSERT INTO shop.t VALUES (1); INSERT INTO shop.t VALUES (2)")
	e.await("two transactions behind", func(s snapshot) bool { return s.replica("seed").Behind.Value == 2 })
	origin.Kill()
	e.await("the origin to be down", func(s snapshot) bool { return !s.server(link.Address).Up })
	e.afterRefresh()
	s := e.afterRefresh()
	assert.Equal(t, link.Address, s.replica("seed").Source)
	assert.Equal(t, uint64(2), s.replica("seed").Behind.Value)

	promoted.Replica("RESET REPLICA ALL")
	promoted.Exec("SET GLOBAL read_only = OFF")
	s = e.await("the promotion, and the old origin to be forgotten", func(s snapshot) bool {
		return s.server("seed").Role == status.RoleOrigin && !s.has(link.Address)
	})
	assert.Equal(t, reading.Some[uint64](2), s.server("seed").Lost)
}

func TestNothingIsWatchedOrAdmittedBeforeTheFirstSearchHasEnded(t *testing.T) {
	t.Parallel()
	seed := lab.Start(t, lab.MariaDB)
	slow := lab.NewLink(t, seed.Address)
	slow.Silence()
	e := newExporter(t)
	e.writeTargets("a.json", nil, slow.Address)
	e.apply(fmt.Sprintf(`servers: [{address: %q}], throttle: {mode: selects}, discover: {files: [a.json], refresh: 40s}`, seed.Address))
	answer, _ := e.Admit("lab", throttle.Request{App: "job"})
	assert.Equal(t, status.ThrottleUnknown, answer.Result)
	assert.Empty(t, e.now().Servers)

	slow.Heal()
	assert.Equal(t, []string{seed.Address}, e.await("the search", func(s snapshot) bool { return s.Discovery.Refreshes > 0 }).names())
}

func TestAHostThatHangsDoesNotSlowEveryRefresh(t *testing.T) {
	t.Parallel()
	origin := startChain(t, lab.MariaDB, 1)[0]
	hanging := lab.NewLink(t, origin.Address)
	hanging.Silence()
	_, port, _ := strings.Cut(hanging.Address, ":")
	follow(lab.Start(t, lab.MariaDB, "--report-port="+port), origin)
	e := newExporter(t)
	e.apply(walkFrom(origin, "allow: [127.0.0.1]"))
	e.afterRefresh()

	started := time.Now()
	s := e.afterRefresh()
	assert.Less(t, time.Since(started), 5*time.Second, "one full timeout")
	require.Len(t, s.Discovery.Unwatched, 1)
	assert.Equal(t, hanging.Address+", a replica of seed, is not watched: it does not answer", s.Discovery.Unwatched[0].What)

	// The address leads to the origin, and so the replica has lied.
	hanging.Heal()
	s = e.await("the visit", func(s snapshot) bool {
		return len(s.Discovery.Unwatched) == 1 && strings.Contains(s.Discovery.Unwatched[0].What, "no server at that address replicates with seed")
	})
	assert.Equal(t, []string{"seed"}, s.names())
}

func TestAServerKeepsItsMaintenanceThroughRoutineChanges(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 2)
	origin, replica := servers[0], servers[1]
	const discover = `discover: {replication: true, allow: [127.0.0.1], refresh: 100ms, forget_after: 100ms}`
	found := fmt.Sprintf(`servers: [{name: seed, address: %q}], %s`, origin.Address, discover)
	e := newExporter(t)
	e.apply(found)
	e.awaitState(replica.Address, lag.CaughtUp)
	_, err := e.Maintain("lab", replica.Address, maintenance.Request{For: time.Hour, Reason: "disks"})
	require.NoError(t, err)
	replica.Replica("STOP REPLICA")
	origin.Exec("INSERT INTO shop.t VALUES (1)")
	e.await("its lag", func(s snapshot) bool { return s.replica(replica.Address).Lag.Value > 0 })

	for _, name := range []string{"db2", "db3"} {
		e.apply(fmt.Sprintf(`servers: [{name: seed, address: %q}, {name: %s, address: %q}], %s`, origin.Address, name, replica.Address, discover))
		assert.NotNil(t, e.afterRefresh().server(name).Maintenance, name)
	}
	replica.Replica("START REPLICA")
	e.awaitState("db3", lag.CaughtUp)
	e.apply(found)
	assert.NotNil(t, e.afterRefresh().server(replica.Address).Maintenance)

	replica.Kill()
	e.await("it to be down", func(s snapshot) bool { return !s.server(replica.Address).Up })
	origin.Exec("INSERT INTO shop.t VALUES (2); INSERT INTO shop.t VALUES (3)") // The origin now notices that its replica has gone.
	e.afterRefresh()
	e.afterRefresh()
	assert.True(t, e.afterRefresh().has(replica.Address), "forget_after does not run in a maintenance")
	_, err = e.Maintain("lab", replica.Address, maintenance.Request{End: true, CatchUp: reading.Some(time.Duration(0))})
	require.NoError(t, err)
	e.await("it to be forgotten", func(s snapshot) bool { return !s.has(replica.Address) })
}

func TestAFileThatIsDeletedAndWrittenAgainDropsNoServer(t *testing.T) {
	e := newExporter(t)
	finder := discovery.NewFinder(crowded{}, discovery.Memory{})
	e.load("user: root, " + fromFiles)[0].ConfigureFinder(finder)
	e.writeTargets("a.json", nil, lab.StartDecoy(t).Address)
	start := time.Now()
	serversAfter := func(elapsed time.Duration) int {
		finder.Refresh(t.Context(), start.Add(elapsed))
		return len(finder.Servers())
	}
	require.Equal(t, 1, serversAfter(0))
	require.NoError(t, os.Remove(filepath.Join(e.dir, "a.json")))
	assert.Equal(t, 1, serversAfter(10*time.Second))
	assert.Equal(t, 1, serversAfter(11*time.Second))
	assert.Equal(t, 0, serversAfter(12*time.Second))
}

// crowded is a watcher with room for two servers.
type crowded struct{}

func (crowded) IsNeeded(string) bool    { return false }
func (crowded) Room() int               { return 2 }
func (crowded) StandsApart(string) bool { return false }

func (crowded) Borrow(_ context.Context, o server.Options, use func(*server.Conn) error) error {
	conn := server.NewConn(o)
	defer conn.Close()
	return use(conn)
}

func TestServersBeyondTheLimitAreListedAndTheOldestStay(t *testing.T) {
	e := newExporter(t)
	first, second, third := lab.StartDecoy(t).Address, lab.StartDecoy(t).Address, lab.StartDecoy(t).Address
	finder := discovery.NewFinder(crowded{}, discovery.Memory{})
	e.load("user: root, " + fromFiles)[0].ConfigureFinder(finder)
	e.writeTargets("a.json", nil, first, second)
	finder.Refresh(t.Context(), time.Now())
	e.writeTargets("a.json", nil, third, second, first)
	finder.Refresh(t.Context(), time.Now())

	require.Len(t, finder.Servers(), 2)
	require.Len(t, finder.Status().Unwatched, 1)
	assert.Equal(t, third, finder.Status().Unwatched[0].Address)
	assert.Equal(t, status.OverLimit, finder.Status().Unwatched[0].Reason)
}
