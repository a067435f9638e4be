package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/exporter/wait"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/pool"
	"github.com/truelag/truelag/internal/status"
)

// fan is a source with two replicas. Each step of the test leaves it caught up.
type fan struct {
	*front
	source, a, b *lab.Server
}

func TestWaitNeverSaysYesEarly(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		all := startFan(t, v, 2)
		f := fan{serve(t, options(all...)), all[0], all[1], all[2]}
		for _, step := range []struct {
			name string
			run  func(fan)
		}{
			{"a read after a wait has the write", fan.readsItsWrites},
			{"a stopped replica", fan.stoppedReplica},
			{"spellings and flavours", fan.spellings},
			{"an errant write is not the source's", fan.errantWrite},
			{"a restored replica", fan.restoredReplica},
			{"a reset replica", fan.resetReplica},
			{"a chain", fan.chain},
			{"a switchover that loses a write", fan.switchover},
			{"a source that is reset", fan.divergence},
		} {
			hasPassed := t.Run(step.name, func(t *testing.T) {
				f.t = t
				step.run(f)
			})
			require.True(t, hasPassed)
		}
	}, lab.MySQL84, lab.MariaDB)
}

func (f fan) readsItsWrites() {
	f.await(f.a, well)
	f.await(f.b, well)
	for i := range 40 {
		paths := []string{waitFor(f.a, write(f.source)), waitAll(f.a)}
		f.gives(paths[i%2]+patiently, 200, `{"servers":["`+f.a.Name()+`"]}`)
		require.EqualValues(f.t, i+1, rowCount(f.a))
	}
	f.gives(waitAll(f.source)+patiently, 200, "")
	f.gives(waitFor(f.source, write(f.source))+patiently, 200, "")
	f.gives("/wait/lab/"+f.a.Address+"?"+patiently, 200, f.a.Name())
	f.comesTo("/wait/lab", 200, `","`) // It names both.
}

func (f fan) stoppedReplica() {
	f.a.CatchUp(f.source)
	f.a.Replica("STOP REPLICA SQL_THREAD")
	f.gives(waitFor(f.a, f.source.GTIDs().String())+patiently, 200, "")
	gtids := write(f.source)
	f.refusesUntil(waitFor(f.a, gtids), "its applier is stopped")
	f.refusesUntil(waitAll(f.a), "its applier is stopped")
	f.gives("/wait/lab?"+patiently, 200, `["`+f.b.Name()+`"]`)
	f.gives("/wait/lab?gtid="+gtids+patiently, 200, `["`+f.b.Name()+`"]`)

	reply := make(chan string)
	go func() { reply <- f.get(waitFor(f.a, gtids) + patiently) }()
	f.awaitWaiters(1)
	f.a.Replica("START REPLICA SQL_THREAD")
	assert.True(f.t, isReply(<-reply, 200, ""))
}

func (f fan) spellings() {
	const mySQL, mariaDB = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "7-1-1"
	second, other := "SET gtid_next = '"+mySQL+":1'", mariaDB
	switch {
	case f.source.Version == lab.MariaDB:
		second, other = "SET gtid_domain_id = 5", mySQL+":1"
	case f.source.Info.IsMySQL(8, 3, 0):
		second = "SET gtid_next = '" + mySQL + ":Blue:1'"
	}
	session := f.source.Session()
	session.Exec(second + "; INSERT INTO lab.t VALUES ()")
	session.Close()
	gtids := f.source.GTIDs().String()
	require.Contains(f.t, gtids, ",")
	for _, comma := range []string{",", ",+", ",%0A", "%2C%5Cn"} {
		f.gives(waitAll(f.a)+"gtid="+strings.ReplaceAll(strings.ToUpper(gtids), ",", comma)+patiently, 200, "")
	}
	f.gives(waitFor(f.a, other)+patiently, 400, "and these are")
	f.gives("/wait/lab?gtid="+other+patiently, 400, "and these are")
	if f.source.Version != lab.MariaDB {
		f.refusesUntil(waitFor(f.a, gtids+","+mySQL+":red:1"), "has not applied "+mySQL+":red:1")
	}
}

func (f fan) errantWrite() {
	f.a.Replica("STOP REPLICA")
	f.a.Exec("CREATE DATABASE errant; DROP DATABASE errant")
	gtids := write(f.source)
	f.refusesUntil(waitFor(f.a, gtids), "has not applied")
	f.refusesUntil(waitAll(f.a), "has not applied")
	f.a.Replica("START REPLICA")
	f.gives(waitFor(f.a, gtids)+patiently, 200, "")
	f.gives(waitAll(f.a)+patiently, 200, "")
	f.comesTo(health(f.a), 200, "")
}

func (f fan) restoredReplica() {
	f.b.Backup()
	gtids := write(f.source)
	f.gives(waitFor(f.b, gtids)+patiently, 200, "")
	f.b.Restart("--skip-slave-start")
	f.gives(waitFor(f.b, gtids)+patiently, 200, "")
	f.throughout(f.b, 2, func(status.Replica) {})
	f.b.Restore()
	f.refusesUntil(waitFor(f.b, gtids), "reset or restored")
	f.b.Exec("SET GLOBAL read_only = ON")
	f.b.Replica("START REPLICA")
	f.gives(waitFor(f.b, gtids)+patiently, 200, "")
}

// resetReplica sets the position before any rows would be loaded, as a dump does.
func (f fan) resetReplica() {
	gtids := write(f.source)
	f.gives(waitFor(f.a, gtids)+patiently, 200, "")
	f.a.Replica("STOP REPLICA")
	f.await(f.a, state(lag.Stopped))
	f.a.Replica("RESET BINARY LOGS AND GTIDS")
	variable := "gtid_purged"
	if f.a.Version == lab.MariaDB {
		variable = "gtid_slave_pos"
		f.a.Exec("SET GLOBAL gtid_slave_pos = ''")
	}
	f.refusesUntil(waitFor(f.a, gtids), "reset or restored")
	f.a.Exec("SET GLOBAL "+variable+" = ?", gtids)
	f.refusesUntil(waitFor(f.a, gtids), "reset or restored")
	f.keepsGiving(f.a, 3, health(f.a), 503)

	f.a.Replica("RESET REPLICA ALL")
	f.a.Follow(f.source)
	f.gives(waitFor(f.a, gtids)+patiently, 200, "")
}

// chain asks at once after each change, before the monitor can have seen it.
func (f fan) chain() {
	f.gives(waitAll(f.b)+patiently, 200, "")
	repoint(f.a, f.b, lab.Channel{})
	f.b.Replica("STOP REPLICA")
	write(f.source)
	f.refusesUntil(waitAll(f.a), f.b.Name()+": it has not applied")
	f.b.Replica("RESET REPLICA ALL")
	f.refusesUntil(waitAll(f.a), "no longer has this channel")
	f.refusesUntil(waitAll(f.b), "no longer has this channel")
	f.b.Follow(f.source)
	f.gives(waitAll(f.a)+patiently, 200, "")
	assert.Equal(f.t, rowCount(f.source), rowCount(f.a))
	repoint(f.a, f.source, lab.Channel{})
}

func (f fan) switchover() {
	kept := write(f.source)
	f.gives(waitAll(f.a)+patiently, 200, "")
	f.gives(waitAll(f.b)+patiently, 200, "")
	f.source.Exec("SET GLOBAL read_only = ON")
	f.gives(waitAll(f.a)+patiently, 200, "")

	promote(f.b)
	write(f.b)
	f.refusesUntil(waitAll(f.a), f.b.Name())
	f.a.Replica("STOP REPLICA")
	lost := write(f.source)
	f.a.Follow(f.b)
	write(f.b)
	f.gives(waitAll(f.a)+patiently, 200, "")
	assert.Equal(f.t, rowCount(f.b), rowCount(f.a))
	f.gives(waitFor(f.a, kept)+patiently, 200, "")
	f.refusesUntil(waitFor(f.a, lost), "has not applied")
	f.refusesUntil(waitAll(f.source), "promoted in its place")
	f.comesTo(health(f.a), 200, "will never arrive")
}

func (f fan) divergence() {
	f.a.Replica("STOP REPLICA")
	f.await(f.a, state(lag.Stopped))
	gtids := f.b.GTIDs().String()
	f.b.Replica("RESET BINARY LOGS AND GTIDS")
	write(f.b)
	f.refusesUntil(waitAll(f.a), "a history that")
	f.refusesUntil(waitFor(f.a, gtids), "a history that")
	f.gives(health(f.a), 503, "diverged")
}

func TestWaitersShareReadingsAndAreLimited(t *testing.T) {
	t.Parallel()
	all := startFan(t, lab.MariaDB, 1)
	source, replica := all[0], all[1]
	link := lab.NewLink(t, replica.Address)
	o := options(all...)
	o.Servers[1] = through(link, o.Servers[1])
	f := serve(t, o)
	f.await(replica, well)
	future := fmt.Sprintf("0-%d-1000", source.ID)

	t.Run("a waiter that hangs up leaves no connection", func(t *testing.T) {
		lab.Wait(t, "the pollers to connect", func() bool { return f.server(replica).ThreadsRunning.Known })
		before := link.Connections()
		ctx, hangUp := context.WithCancel(t.Context())
		go f.reply(ctx, waitFor(replica, future)+patiently)
		lab.Wait(t, "its connection", func() bool { return link.Connections() > before })
		hangUp()
		f.comesTo("/metrics", 200, `truelag_wait_duration_seconds_count{result="abandoned"} 1`)
		f.awaitWaiters(0)
		lab.Wait(t, "the connection to close", func() bool { return link.Connections() <= before })
	})

	t.Run("the most waiters cost what one does, and outlast a reload", func(t *testing.T) {
		topology, err := f.Pool("lab")
		require.NoError(t, err)
		gtids, err := pool.ParseGTIDs(future)
		require.NoError(t, err)
		request := wait.Request{Server: replica.Name(), GTIDs: gtids}
		queries := func() int64 {
			return replica.Int("SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'Questions'")
		}
		started, queriesBefore, connections := time.Now(), queries(), link.Connections()
		waiters := wait.New()
		errs := make([]error, wait.MaxWaiters)
		var waiting sync.WaitGroup
		for i := range errs {
			waiting.Go(func() { _, errs[i] = waiters.Await(t.Context(), topology, request) })
		}
		lab.Wait(t, "all to wait", func() bool { return waiters.Count() == wait.MaxWaiters })
		_, err = waiters.Await(t.Context(), topology, request)
		require.ErrorIs(t, err, wait.ErrFull)
		f.throughout(replica, 5, func(status.Replica) {})
		assert.Less(t, float64(queries()-queriesBefore), 800*time.Since(started).Seconds()) // A reading is two statements.
		assert.LessOrEqual(t, link.Connections(), connections+1)

		o.Servers[1].Address = replica.Address
		f.Apply([]monitor.Options{o})
		source.Exec("SET gtid_seq_no = 1000; INSERT INTO lab.t VALUES ()")
		waiting.Wait()
		assert.NoError(t, errors.Join(errs...))
	})

	t.Run("a server that hangs delays no reply", func(*testing.T) {
		replica.Freeze()
		defer replica.Thaw()
		f.refusesUntil(waitFor(replica, future), "has not answered")
		f.gives(waitFor(source, future)+patiently, 200, "")
	})
}
