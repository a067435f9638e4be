package discovery_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/discovery"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

func TestADeadOriginStaysWhileItIsFollowedAndItsLossOutlivesIt(t *testing.T) {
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

// crowded is a watcher with room for two servers.
type crowded struct{}

func (crowded) IsFollowed(string) bool  { return false }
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
