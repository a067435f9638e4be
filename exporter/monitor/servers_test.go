package monitor_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/check"
	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// babbler listens on loopback and answers with what is not MySQL's protocol.
func babbler(t *testing.T, reply string) server.Options {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte(reply))
			_ = conn.Close()
		}
	})
	t.Cleanup(func() { _ = listener.Close(); serving.Wait() })
	return server.Options{Name: listener.Addr().String(), Address: listener.Addr().String(), User: "truelag"}
}

func TestABadServerAffectsOnlyItself(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 3)
	source, good, bad := servers[0], servers[1], servers[2]
	good.Follow(source)
	bad.Follow(source)
	lab.StartLoad(t, source)
	o, link := options(servers...), lab.NewLink(t, bad.Address)
	o.Servers[2] = through(link, o.Servers[2])
	o.Servers = append(o.Servers,
		babbler(t, "HTTP/1.1 400 Bad Request\r\n\r\n"),
		babbler(t, "\x02\x00\x00\x00\x0a\x00"), // a greeting that ends too soon
		server.Options{Name: "refused", Address: lab.FreeAddress(t), User: "truelag"})
	w := watch(t, o)
	w.await(bad, well)

	bad.Freeze()
	r := w.await(bad, lagUnknown)
	assert.False(t, r.ByMySQL.Known || r.Floor.Known || r.Peak.Known || w.server(bad).Up || w.server(bad).ThreadsRunning.Known)
	w.await(good, well)
	// Long enough for its queries to be given up on, and for new connections to hang too.
	w.throughout(good, 125, func(status.Replica) { assert.LessOrEqual(t, link.Connections(), 4) })
	bad.Thaw()
	w.await(bad, well)

	bad.Restart()
	w.await(bad, well)
	for _, s := range w.topology().Servers[3:] {
		assert.False(t, s.Up)
		assert.Contains(t, s.Error, "cannot log in")
	}
	for _, r := range w.topology().Replicas[2:] {
		assert.True(t, lagUnknown(r), r.Server)
	}
	assert.Equal(t, 1, strings.Count(w.log.String(), "refused: cannot log in"), "a lasting failure is logged once")
}

// A huge commit holds the binlog's lock for seconds. Here it is held for as long as the test wants.
func TestABlockedBinlogPilesNothingUp(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MySQL84, lab.Channel{ByOffset: true}, lab.WithoutGTIDs,
		"--plugin-load=semisync_source.so", "--rpl-semi-sync-source-timeout=3600000")
	w := watchPair(t, p)
	p.Load.Pause()
	p.Replica.CatchUp(p.Source)

	// A rotation holds the lock until prepared commits end, and this one waits for an acknowledgement that never comes.
	p.Source.Exec("SET GLOBAL rpl_semi_sync_source_enabled = ON")
	var blocked sync.WaitGroup
	defer blocked.Wait()
	defer p.Source.Exec("SET GLOBAL rpl_semi_sync_source_enabled = OFF")
	running := func(statement string) int64 {
		return p.Source.Int("SELECT COUNT(*) FROM information_schema.processlist WHERE info = ?", statement)
	}
	for _, statement := range []string{"DELETE FROM " + p.Load.Table, "FLUSH BINARY LOGS"} {
		blocked.Go(func() { _, _ = p.Source.DB.Exec(statement) })
		lab.Wait(t, statement+" to wait", func() bool {
			return p.Source.Int("SELECT COUNT(*) FROM information_schema.processlist WHERE info = ? AND time >= 1", statement) == 1
		})
	}
	w.await(p.Replica, lagUnknown)
	w.throughout(p.Source, 130, func(status.Replica) { assert.LessOrEqual(t, running("SHOW BINARY LOG STATUS"), int64(1)) })
	lab.Wait(t, "the old query to be noticed", func() bool { return strings.Contains(w.log.String(), "still waiting") })
	assert.EqualValues(t, 1, running("SHOW BINARY LOG STATUS"))

	p.Source.Exec("SET GLOBAL rpl_semi_sync_source_enabled = OFF")
	w.await(p.Replica, well)
}

func TestAMissingGrantIsNamed(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		p := lab.StartPair(t, v, lab.Channel{})
		o := options(p.Source, p.Replica)
		privilege := "REPLICATION CLIENT"
		if v == lab.MariaDB {
			privilege = "SLAVE MONITOR"
		}
		p.Replica.ExecUnlogged("REVOKE " + privilege + " ON *.* FROM truelag")
		w := watch(t, o)
		lab.Wait(t, "the error", func() bool { return strings.Contains(w.server(p.Replica).Error, "denied") })
		assert.Equal(t, fmt.Sprintf("cannot read replica status: access denied; run: GRANT %s ON *.* TO 'truelag'@'%%';", privilege), w.server(p.Replica).Error)
		w.await(p.Replica, lagUnknown)
		assert.Equal(t, status.RoleUnknown, w.server(p.Replica).Role)

		// Without PROCESS, lag is right and its cause is not guessed.
		p.Replica.ExecUnlogged("GRANT " + privilege + " ON *.* TO truelag; REVOKE PROCESS ON *.* FROM truelag")
		w = watch(t, o)
		w.await(p.Replica, well)
		defer p.Load.Block(p.Replica).Close()
		r := w.await(p.Replica, cause(lag.CauseUnknown), state(lag.Stalled), agrees(p.Load, p.Replica))
		assert.Empty(t, r.Anomalies.Raised())
		w.awaitFinding("stalled")
		assert.Contains(t, w.log.String(), "GRANT PROCESS ON *.* TO 'truelag'@'%'")
	}, lab.MariaDB)
}

func TestEachTwinFailsTheCheckOnce(t *testing.T) {
	t.Parallel()
	s := lab.Start(t, lab.MariaDB)
	o := options(s, s, s)
	o.Servers[1].Name, o.Servers[2].Name = "second", "third"
	var failed []string
	for _, c := range check.All(t.Context(), []monitor.Options{o})[0] {
		if c.Result == status.Failed {
			failed = append(failed, c.Subject+": "+c.What)
		}
	}
	assert.Equal(t, []string{"second: it has the same server_id as " + s.Name(), "third: it has the same server_id as " + s.Name()}, failed)
}
