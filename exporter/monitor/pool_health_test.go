package monitor_test

import (
	"encoding/json"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/maintenance"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

func TestHealthJudgesEachReplicaByItself(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MariaDB, 2)
	source, a, b := all[0], all[1], all[2]
	o := options(all...)
	_, port, _ := net.SplitHostPort(b.Address)
	o.Servers[2].Address = "localhost:" + port
	o.ServerLabels = map[string]status.Labels{a.Name(): {"dc": "fra"}}
	f := serve(t, o)
	const tight = "?max_lag=1s"
	for _, path := range []string{health(source), health(a), health(b), "/health/lab/" + a.Address, "/health/lab/LOCALHOST:" + port, "/health/lab/" + b.Address} {
		f.comesTo(path, 200, `"result":"ok"`)
	}

	// While the monitor is held up, a check is answered from the last status, whose age counts as lag.
	f.WithTracker("lab", func(*lag.Tracker, status.Topology, time.Time) {
		lab.Wait(t, "the answer to age", func() bool {
			var reply struct {
				Ceiling float64 `json:"lag_ceiling_seconds"`
			}
			body, isIn := strings.CutPrefix(f.get(health(a)+"?max_lag=1h"), "200 ")
			return isIn && json.Unmarshal([]byte(body), &reply) == nil && reply.Ceiling > 1
		})
	})
	f.comesTo(health(a)+tight, 200, "")

	a.Replica("STOP REPLICA SQL_THREAD")
	write(source)
	f.comesTo(health(a)+tight, 503, `"cause":"thread_stopped"`)
	f.gives(health(a)+tight+"&keep=1", 503, "over_limit")
	f.gives(health(a)+tight+"&keep=1&among=dc:fra", 200, "kept by keep=1")
	f.gives(health(a)+"?max_lag=1h", 200, "")
	f.gives(health(b), 200, "")

	b.Replica("STOP REPLICA SQL_THREAD")
	write(source)
	f.await(b, behind(1))
	f.gives(health(b)+tight+"&keep=1", 200, "kept by keep=1")
	f.gives(health(a)+tight+"&keep=1", 503, "")

	_, err := f.Maintain("lab", b.Name(), maintenance.Request{For: time.Hour, Reason: "backup"})
	require.NoError(t, err)
	f.gives(health(b)+"?max_lag=1h&keep=2", 503, "in maintenance (backup)")

	a.Replica("START REPLICA SQL_THREAD")
	f.comesTo(health(a)+tight, 200, `"result":"ok"`)
	o.Servers = o.Servers[:2]
	f.Apply([]monitor.Options{o})
	f.gives(health(a), 200, "")
	f.gives(health(b), 404, "has none with the name")

	a.Kill()
	f.comesTo(health(a)+"?keep=1", 503, "its lag is unknown")
	f.gives("/metrics", 200, `truelag_health_checks_total{result="kept"} 2`)
}

func TestHealthWhenTheSourceIsLost(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		all := startFan(t, v, 2)
		source, a, b := all[0], all[1], all[2]
		own, ofA, ofB := lab.NewLink(t, source.Address), lab.NewLink(t, source.Address), lab.NewLink(t, source.Address)
		repoint(a, source, lab.Channel{Via: ofA})
		repoint(b, source, lab.Channel{Via: ofB})
		o := options(all...)
		o.Servers[0] = through(own, o.Servers[0])
		f := serve(t, o)
		f.comesTo(health(a), 200, "")
		f.comesTo(health(b), 200, "")

		// truelag alone has lost it, and then one replica has too.
		own.Cut()
		f.comesTo(health(a), 503, source.Name()+" does not answer")
		ofA.Cut()
		f.await(a, func(r status.Replica) bool { return r.ReceiverErrno.Value != 0 })
		f.keepsGiving(a, 3, health(a), 503)

		// Nobody reaches it, and one replica has more than truelag or the other one has seen.
		write(source)
		b.CatchUp(source)
		ofB.Cut()
		f.comesTo(health(b), 200, "is dead")
		f.keepsGiving(a, 3, health(a), 503)

		// It refuses truelag's login, and so is alive.
		source.ExecUnlogged("RENAME USER truelag TO other")
		own.Heal()
		f.comesTo(health(b), 503, "")
		source.ExecUnlogged("RENAME USER other TO truelag")
		ofA.Heal()
		ofB.Heal()
		f.await(a, well)
		f.await(b, well)

		source.Kill()
		f.keepsGiving(a, 20, health(a), 200)
		f.gives(health(b), 200, "is dead")
		f.gives(health(source), 503, "")

		promote(b)
		write(b)
		f.comesTo(health(a), 503, "")
		f.comesTo(health(b), 200, "")
		repoint(a, b, lab.Channel{})
		f.comesTo(health(a), 200, "")
		f.keepsGiving(a, 3, health(source), 503)
	}, lab.MySQL84, lab.MariaDB)
}

// withAndWithoutGTIDs runs a test on a source with two replicas, and says how to point a channel.
func withAndWithoutGTIDs(t *testing.T, test func(*testing.T, []*lab.Server, lab.Channel)) {
	t.Parallel()
	t.Run("GTIDs", func(t *testing.T) {
		t.Parallel()
		test(t, startFan(t, lab.MariaDB, 2), lab.Channel{})
	})
	t.Run("offsets", func(t *testing.T) {
		t.Parallel()
		test(t, startFan(t, lab.MySQL57, 2, lab.WithoutGTIDs), lab.Channel{ByOffset: true})
	})
}

func TestHealthInAChainWithADeadServer(t *testing.T) {
	withAndWithoutGTIDs(t, func(t *testing.T, all []*lab.Server, channel lab.Channel) {
		source, middle, leaf := all[0], all[1], all[2]
		repoint(leaf, middle, channel)
		f := serve(t, options(all...))
		f.await(leaf, well, follows(middle))
		f.keepsGiving(middle, 3, health(leaf), 200)

		middle.Shutdown()
		f.comesTo(health(leaf), 200, "is dead")
		write(source)
		f.comesTo(health(leaf)+"?max_lag=1s", 503, "")
		middle.Restart()
		f.await(leaf, well)

		source.Kill()
		f.await(leaf, state(lag.StateUnknown))
		f.comesTo(health(leaf), 200, "is dead")
		f.gives(health(middle), 200, "is dead")
	})
}

func TestPoolOfARingWithALostServer(t *testing.T) {
	withAndWithoutGTIDs(t, func(t *testing.T, all []*lab.Server, channel lab.Channel) {
		active, standby, replica := all[0], all[1], all[2]
		active.FollowOn(standby, channel)
		f := serve(t, options(all...))
		f.await(active, well)
		f.await(replica, well)

		standby.Freeze()
		f.comesTo(health(standby), 503, "")
		write(active)
		f.gives(waitAll(replica)+patiently, 200, "")
		require.EqualValues(t, 1, rowCount(replica))
		f.keepsGiving(replica, 10, health(replica), 200)
		f.gives(health(active), 200, "")

		replica.Replica("STOP REPLICA SQL_THREAD")
		write(active)
		f.comesTo(health(replica)+"?max_lag=1s", 503, "over_limit")
		f.refusesUntil(waitAll(replica), "has not applied")
		replica.Replica("START REPLICA SQL_THREAD")
		active.Exec("SET GLOBAL read_only = ON")
		f.refusesUntil(waitAll(replica), standby.Name())
		active.Exec("SET GLOBAL read_only = OFF")
		standby.Thaw()
		f.gives(waitAll(standby)+patiently, 200, "")
		active.CatchUp(standby)
		f.await(active, well)
		f.throughout(active, 3, func(status.Replica) {})

		// The standby takes the writes of a dead active server, whose replica does not get them.
		active.Kill()
		f.comesTo(health(replica), 200, "is dead")
		standby.Exec("SET GLOBAL read_only = OFF")
		write(standby)
		f.comesTo(health(replica)+"?max_lag=1s", 503, "")
		f.comesTo(health(standby), 200, "")
	})
}

func TestPoolRoutesRefuseBadInput(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(lab.FreeAddress(t))
	v6, socket := "[::ffff:127.0.0.1]:"+port, "unix://"+t.TempDir()+"/sock"
	f := serve(t, monitor.Options{Name: "lab", Interval: time.Second, Servers: []server.Options{
		{Name: "db", Address: lab.FreeAddress(t)}, {Name: v6, Address: v6}, {Name: socket, Address: socket},
	}})
	for _, name := range []string{"db", v6, url.PathEscape(v6), "[0:0::FFFF:7f00:1]:" + port, url.PathEscape(socket)} {
		f.gives("/health/lab/"+name, 503, "its lag is unknown")
		f.gives("/wait/lab/"+name+"?timeout=1ms", 504, "it has not answered yet")
	}
	f.gives("/wait/lab?among=dc:fra", 400, "no server has the label")
	f.gives("/wait/lab?timeout=1ms", 504, "no replica answers")
	for path, words := range map[string]string{
		"/health": "the path is", "/health/": "the path is", "/health/lab": "the path is", "/health/lab/": "has none", "/health/lab/db/more": "has none",
		"/health/shop/db": "no topology", "/health/lab/DB": "has none",
		"/wait/shop": "no topology", "/wait/lab/": "has none", "/wait/lab/other": "has none",
	} {
		f.gives(path, 404, words)
	}
	for query, words := range map[string]string{
		"max_lag=5": "a unit", "max_lag=": "a unit", "max_lag=NaN": "a unit", "max_lag=0s": "more than 0", "max_lag=-1s": "more than 0",
		"max_lag=9999h": "at most", "max_lag=1s&max_lag=1h": "more than once", "maxlag=1s": "no parameter", "max_lag=1s;keep=1": "malformed",
		"keep=-1": "keep must be", "keep=one": "keep must be", "keep=": "keep must be", "among=dc": "among must be",
		"among=dc:fra": "does not have the label", "max_lag=1y": "ms, s, m, h or d",
	} {
		f.gives("/health/lab/db?"+query, 400, words)
	}
	for query, words := range map[string]string{
		"timeout=31s": "at most 30s", "timeout=1": "a unit", "timeout=0s": "more than 0", "gtid=": "is empty", "gtid=%0A": "is empty",
		"gtid=binlog.000001:4": "does not start with a UUID", "gtid=%zz": "malformed", "gtids=0-1-5": "no parameter", "gtid=0-1-5&gtid=0-1-6": "more than once",
	} {
		f.gives("/wait/lab/db?"+query, 400, words)
		f.gives("/wait/lab?"+query, 400, words)
	}
	code, _, err := lab.Request("GET", f.http.URL+"/wait/lab", map[string][]string{"Origin": {"http://example.com"}})
	require.NoError(t, err)
	require.Equal(t, 403, code)
}
