package discovery_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/check"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/exporter/state"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/internal/throttle"
)

const fromFiles = `discover: {files: ["*.json"], refresh: 100ms}`

func TestFilesAndDNS(t *testing.T) {
	t.Parallel()
	servers := startChain(t, lab.MariaDB, 2)
	for name, test := range map[string]func(*testing.T, *lab.Server, *lab.Server){
		"a file adds and removes at once":                  testFileAddsAndRemoves,
		"a broken file keeps its last good list":           testBrokenFile,
		"a list that was never read shuts the throttle":    testNeverRead,
		"one server under several addresses is one server": testOneServer,
		"a server that moves keeps its faults":             testMove,
		"a restart keeps the list":                         testRestart,
		"SRV records":                                      testSRV,
		"A and AAAA records":                               testHostRecords,
		"a reload keeps what is still wanted and allowed":  testReload,
	} {
		t.Run(name, func(t *testing.T) { test(t, servers[0], servers[1]) })
	}
}

func testFileAddsAndRemoves(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	dead := lab.StartDecoy(t)
	e.writeTargets("a.json", status.Labels{"dc": "fra", "rack": "1"}, origin.Address)
	e.apply(fmt.Sprintf(`labels: {env: prod, dc: none}, servers: [{name: db1, address: %q, labels: {rack: "2"}}], %s`, origin.Address, fromFiles))
	assert.Equal(t, status.Labels{"env": "prod", "dc": "fra", "rack": "2"}, e.afterRefresh().server("db1").Labels)

	e.writeTargets("b.json", status.Labels{"dc": "ams", "env": ""}, replica.Address, dead.Address)
	assert.Equal(t, []string{"db1", replica.Address, dead.Address}, e.afterRefresh().names())
	s := e.awaitState(replica.Address, lag.CaughtUp)
	assert.Equal(t, status.Labels{"dc": "ams"}, s.replica(replica.Address).Labels)
	assert.Equal(t, status.ByFiles, s.server(replica.Address).DiscoveredBy)
	assert.False(t, s.replica(dead.Address).Lag.Known)

	e.writeTargets("b.json", status.Labels{"dc": "lon"}, replica.Address)
	after := e.afterRefresh()
	assert.Equal(t, []string{"db1", replica.Address}, after.names())
	assert.Equal(t, "lon", after.server(replica.Address).Labels["dc"])
	assert.Greater(t, after.server(replica.Address).Samples, s.server(replica.Address).Samples, "its sampler has gone on")

	require.NoError(t, os.Remove(filepath.Join(e.dir, "b.json")))
	e.await("the file's server to go", func(s snapshot) bool { return !s.has(replica.Address) })
	assert.Equal(t, []string{"db1"}, e.now().names())
}

func testBrokenFile(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	e.writeTargets("a.json", nil, origin.Address)
	e.writeTargets("b.json", status.Labels{"dc": "ams"}, replica.Address)
	e.apply(fromFiles)
	e.afterRefresh()
	for text, want := range map[string]string{
		"":                     "b.json: it is empty",
		"[\n{\"targets\": [\"": "b.json: line 2",
		`[{"target": []}]`:     `unknown key "target"`,
		`[{"targets": [], "labels": {"server": "x"}}]`: "reserved",
	} {
		e.write("b.json", text)
		s := e.afterRefresh()
		assert.Equal(t, []string{origin.Address, replica.Address}, s.names())
		assert.Equal(t, "ams", s.server(replica.Address).Labels["dc"])
		assert.Empty(t, s.Discovery.Incomplete)
		require.Len(t, s.Discovery.Errors(), 1)
		assert.Contains(t, s.Discovery.Errors()[0], want)
	}

	// The other file still counts, and a directory that has gone is no empty list.
	e.writeTargets("a.json", status.Labels{"dc": "fra"}, origin.Address)
	assert.Equal(t, "fra", e.afterRefresh().server(origin.Address).Labels["dc"])
	require.NoError(t, os.Rename(e.dir, filepath.Join(t.TempDir(), "gone")))
	assert.Len(t, e.afterRefresh().Servers, 2)

	require.NoError(t, os.Mkdir(e.dir, 0o700))
	e.writeTargets("a.json", nil, origin.Address)
	s := e.await("the other file's server to go", func(s snapshot) bool { return len(s.Discovery.Errors()) == 0 && !s.has(replica.Address) })
	assert.Equal(t, []string{origin.Address}, s.names())
	assert.GreaterOrEqual(t, s.Discovery.Mechanisms[0].Failures, uint64(5))
}

func testNeverRead(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	options := e.load(fmt.Sprintf(`user: root, servers: [{address: %q}], discover: {files: [a.json], refresh: 100ms}`, origin.Address))
	e.Apply(options)
	e.afterRefresh()
	answer, _ := e.Admit("lab", throttle.Request{App: "job"})
	assert.Equal(t, status.ThrottleUnknown, answer.Result)
	assert.Contains(t, answer.Message, "a.json")
	assert.Equal(t, status.Failed, check.All(t.Context(), options)[0][0].Result)

	e.writeTargets("a.json", nil, replica.Address)
	e.await("the throttle to open", func(s snapshot) bool { return s.Throttle.Result == status.ThrottleOK })
	assert.Contains(t, check.All(t.Context(), options)[0], status.Check{Subject: replica.Address, What: "follows " + origin.Address, Result: status.Passed})
}

func testOneServer(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	toOrigin := lab.NewLink(t, origin.Address)
	toReplica := lab.NewLink(t, replica.Address)
	late := lab.NewLink(t, replica.Address)
	late.Cut()
	e.writeTargets("a.json", status.Labels{"dc": "fra"}, toOrigin.Address, replica.Address, toReplica.Address, late.Address)
	e.apply(fmt.Sprintf(`servers: [{name: db1, address: %q}], %s`, origin.Address, fromFiles))
	s := e.afterRefresh()
	assert.Equal(t, []string{"db1", replica.Address, late.Address}, s.names(), "nothing says yet who is at the last address")
	assert.Equal(t, "fra", s.server("db1").Labels["dc"])

	late.Heal()
	e.await("the duplicate to go", func(s snapshot) bool { return !s.has(late.Address) })
	late.Cut()
	toOrigin.Cut()
	assert.Equal(t, []string{"db1", replica.Address}, e.afterRefresh().names(), "a second address that fails is no new server")
}

func testMove(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	before := lab.NewLink(t, replica.Address)
	e.writeTargets("a.json", nil, origin.Address, before.Address)
	e.apply(fromFiles)
	e.awaitState(before.Address, lag.CaughtUp)
	replica.Replica("STOP REPLICA")
	defer replica.Replica("START REPLICA")
	origin.Exec("INSERT INTO shop.t VALUES (1)")
	s := e.await("lag", func(s snapshot) bool { return s.replica(before.Address).Lag.Value > 1 })
	history := e.History("lab", before.Address, "", time.Minute)

	before.Cut()
	e.writeTargets("a.json", nil, origin.Address, replica.Address)
	moved := e.awaitState(replica.Address, lag.Stopped)
	assert.Equal(t, []string{origin.Address, replica.Address}, moved.names())
	assert.Greater(t, moved.replica(replica.Address).Lag.Value, s.replica(before.Address).Lag.Value)
	assert.Equal(t, history[0].Unix, e.History("lab", replica.Address, "", time.Minute)[0].Unix)
}

func testSRV(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	dns := lab.StartDNS(t)
	link := lab.NewLink(t, replica.Address)
	dns.SetHost("db.shop.test", "127.0.0.1")
	dns.SetService("_mysql._tcp.shop.test", "db.shop.test", origin.Address)
	e.apply(fmt.Sprintf(`discover: {dns: [_mysql._tcp.shop.test], dns_server: %q, refresh: 100ms, forget_after: 3s}`, dns.Address))
	assert.Equal(t, []string{"db.shop.test:" + origin.Port()}, e.afterRefresh().names())

	dns.SetService("_mysql._tcp.shop.test", "db.shop.test", origin.Address, link.Address)
	name := e.afterRefresh().names()[1]
	assert.Equal(t, link.Address, e.awaitState(name, lag.CaughtUp).server(name).Address)

	// Neither a failure nor a name that has gone starts the time to forget.
	dns.SetFailing(true)
	assert.Contains(t, e.afterRefresh().Discovery.Errors()[0], "cannot look up _mysql._tcp.shop.test")
	dns.SetFailing(false)
	dns.SetService("_mysql._tcp.shop.test", "db.shop.test")
	assert.Contains(t, e.afterRefresh().Discovery.Errors()[0], "no such host")

	vanished := time.Now()
	link.Cut()
	dns.SetService("_mysql._tcp.shop.test", "db.shop.test", origin.Address)
	assert.False(t, e.awaitState(name, lag.StateUnknown).replica(name).Lag.Known)
	s := e.await("it to be forgotten", func(s snapshot) bool { return !s.has(name) })
	assert.GreaterOrEqual(t, time.Since(vanished), 2900*time.Millisecond)
	assert.Empty(t, s.Discovery.Errors())
}

func testHostRecords(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	dns := lab.StartDNS(t)
	dns.SetHost("mysql.shop.test", "::1", "127.0.0.1")
	e.apply(fmt.Sprintf(`discover: {dns: ["mysql.shop.test:%s", "MYSQL.shop.test:%s"], dns_server: %q, allow: [127.0.0.1], refresh: 100ms}`,
		origin.Port(), replica.Port(), dns.Address))
	s := e.awaitState(replica.Address, lag.CaughtUp)
	assert.Equal(t, []string{origin.Address, replica.Address}, s.names())
	s = e.afterRefresh()
	require.Len(t, s.Discovery.Unwatched, 2)
	assert.Equal(t, "[::1]:"+origin.Port(), s.Discovery.Unwatched[0].Address)
	assert.Equal(t, status.NotAllowed, s.Discovery.Unwatched[0].Reason)
}

func testReload(t *testing.T, origin, replica *lab.Server) {
	e := newExporter(t)
	e.writeTargets("a.json", nil, origin.Address, replica.Address)
	e.apply(fromFiles)
	e.awaitState(replica.Address, lag.CaughtUp)
	e.write("a.json", "broken")
	e.apply("labels: {env: prod}, " + fromFiles)
	assert.Equal(t, lag.CaughtUp, e.now().replica(replica.Address).State)
	assert.Len(t, e.afterRefresh().Servers, 2)

	e.apply(fmt.Sprintf(`discover: {files: ["*.json"], allow: [%q], refresh: 100ms}`, origin.Address))
	assert.Equal(t, []string{origin.Address}, e.now().names())
	e.apply(fmt.Sprintf(`servers: [{name: db2, address: %q}]`, replica.Address))
	assert.Equal(t, []string{"db2"}, e.now().names())
}

func testRestart(t *testing.T, origin, replica *lab.Server) {
	store, err := state.Open(t.TempDir(), zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	e := newExporter(t)
	link := lab.NewLink(t, origin.Address)
	e.writeTargets("a.json", status.Labels{"dc": "fra"}, link.Address)
	const keys = `discover: {files: [a.json], replication: true, allow: [127.0.0.1], refresh: 100ms}`
	e.Remember(store)
	e.apply(keys)
	e.awaitState(replica.Address, lag.CaughtUp)
	e.Close()

	// Now nothing would lead to either server: the file is broken, and the replica is not connected.
	e.write("a.json", "broken")
	replica.Replica("STOP REPLICA")
	defer replica.Replica("START REPLICA")
	e.Monitor = monitor.New(zerolog.Nop())
	e.Remember(store)
	e.apply(keys)
	assert.Equal(t, []string{link.Address, replica.Address}, e.now().names())
	e.awaitState(replica.Address, lag.Stopped)
	s := e.afterRefresh()
	assert.Equal(t, []string{link.Address, replica.Address}, s.names())
	assert.Equal(t, "fra", s.server(link.Address).Labels["dc"])
	assert.Empty(t, s.Discovery.Incomplete)
}
