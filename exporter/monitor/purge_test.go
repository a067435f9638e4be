package monitor_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// purging is a source that keeps its binlog for a day, and a replica.
type purging struct{ source, replica *lab.Server }

func TestHeadroomIsZeroOnceANeededBinlogIsGone(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 2, "--loose-expire-logs-days=1", "--loose-binlog-expire-logs-seconds=86400")
		p := purging{servers[0], servers[1]}
		p.replica.Exec("SET GLOBAL read_only = ON")
		p.replica.Follow(p.source)
		p.source.Exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT AUTO_INCREMENT PRIMARY KEY)")
		p.replica.CatchUp(p.source)

		t.Run("a healthy source does not list its files", p.testHealthy)
		t.Run("by GTID, lacking nothing of the purged file", p.testNothingLacked)
		t.Run("by GTID, with the purged file in the relay log", p.testRelayLog)
		t.Run("by GTID, lacking a transaction of the purged file", p.testByGTID)
		if v != lab.MariaDB {
			p.replica.Replica("STOP REPLICA")
			for _, s := range servers {
				s.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE")
			}
			p.replica.Replica("CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION=0")
			for _, s := range servers {
				s.Exec("SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
			}
		}
		t.Run("by offset, while truelag watches", p.testByOffset)
		t.Run("by offset, at the very end of the purged file", p.testAtTheEnd)
		t.Run("a pipeline", p.testPipeline)
	}, lab.MySQL57, lab.MariaDB)
}

func cutOff(r status.Replica) bool {
	return r.NeedsPurged && r.Headroom == reading.Some[reading.Seconds](0)
}

func hasHeadroom(r status.Replica) bool { return !r.NeedsPurged && r.Headroom.Value > 86000 }

func refused(r status.Replica) bool { return errno.IsCannotSend(r.ReceiverErrno.Value) }

func (p purging) write() { p.source.Exec("INSERT INTO shop.t VALUES ()") }

func (p purging) rotate() {
	p.source.Exec("FLUSH LOCAL BINARY LOGS")
	p.write()
}

// purge leaves only the newest file. A dump thread that has not noticed its replica's leaving holds its file for a moment.
func (p purging) purge(t *testing.T) {
	lab.Wait(t, "the purge", func() bool {
		p.source.Exec("PURGE BINARY LOGS TO ?", p.source.BinlogFile().Name)
		return len(p.source.Rows("SHOW BINARY LOGS")) == 1
	})
}

func (p purging) listings() string {
	return p.source.Rows("SHOW GLOBAL STATUS LIKE 'Com_show_binlogs'")[0].Text("value")
}

func (p purging) watch(t *testing.T) *watcher { return watch(t, options(p.source, p.replica)) }

// assertNotCutOff watches for longer than truelag takes to notice a purge after its start.
func (p purging) assertNotCutOff(t *testing.T, w *watcher) {
	w.await(p.replica, func(r status.Replica) bool { return r.State == lag.Stopped })
	w.throughout(p.replica, 20, func(r status.Replica) { assert.False(t, r.NeedsPurged) })
	w.assertNoStatementFailed()
}

func (p purging) followByOffset() {
	p.replica.Replica("STOP REPLICA")
	p.replica.FollowOn(p.source, lab.Channel{ByOffset: true})
}

func (p purging) testHealthy(t *testing.T) {
	w := p.watch(t)
	w.await(p.replica, well, hasHeadroom)
	before := p.listings()
	for range 5 {
		p.rotate()
		w.throughout(p.replica, 4, func(r status.Replica) { assert.True(t, hasHeadroom(r)) })
	}
	assert.Equal(t, before, p.listings())
}

func (p purging) testNothingLacked(t *testing.T) {
	p.replica.CatchUp(p.source)
	p.replica.Replica("STOP REPLICA")
	p.rotate()
	p.purge(t)
	w := p.watch(t)
	p.assertNotCutOff(t, w)
	p.replica.Replica("START REPLICA")
	w.await(p.replica, well, hasHeadroom)
}

func (p purging) testRelayLog(t *testing.T) {
	p.replica.Replica("STOP REPLICA SQL_THREAD")
	p.write()
	p.rotate()
	p.purge(t)
	w := p.watch(t)
	p.assertNotCutOff(t, w)

	p.replica.Replica("STOP REPLICA")
	if p.source.Version != lab.MariaDB {
		p.assertNotCutOff(t, w)
		p.replica.Replica("START REPLICA")
		w.await(p.replica, well)
		return
	}
	w.await(p.replica, cutOff)
	p.replica.Replica("START REPLICA")
	w.await(p.replica, refused, cutOff)

	p.replica.Replica("STOP REPLICA")
	p.replica.Exec("SET GLOBAL gtid_slave_pos = ?", p.source.GTIDs().String())
	p.replica.Replica("START REPLICA")
	w.await(p.replica, well, hasHeadroom)
}

func (p purging) testByGTID(t *testing.T) {
	p.write()
	p.replica.CatchUp(p.source)
	p.replica.Replica("STOP REPLICA")
	p.write()
	p.rotate()
	p.purge(t)
	w := p.watch(t)
	w.await(p.replica, cause(lag.CauseThreadStopped), cutOff)
	assert.NotContains(t, w.awaitFinding("binlog_headroom").Advice, "oldest file")
	p.replica.Replica("START REPLICA")
	w.await(p.replica, refused, cutOff)
}

func (p purging) testByOffset(t *testing.T) {
	p.followByOffset()
	w := p.watch(t)
	w.await(p.replica, well)
	p.replica.Replica("STOP REPLICA")
	p.write()
	before := p.listings()
	p.rotate()
	lab.Wait(t, "truelag to list the files", func() bool { return p.listings() != before })
	w.throughout(p.replica, 5, func(r status.Replica) { assert.True(t, hasHeadroom(r)) })

	p.purge(t)
	w.await(p.replica, cause(lag.CauseThreadStopped), cutOff)
	assert.Contains(t, w.awaitFinding("binlog_headroom").Advice, "Point it at a server that still has the binlog, or rebuild it")
	assert.NotContains(t, w.awaitFinding("thread_stopped").Advice, "START")
	w.assertNoStatementFailed()

	p.followByOffset()
	w.await(p.replica, hasHeadroom)
}

func (p purging) testAtTheEnd(t *testing.T) {
	p.followByOffset()
	p.replica.Replica("STOP REPLICA")
	p.source.Exec("FLUSH LOCAL BINARY LOGS")
	p.purge(t)
	w := p.watch(t)
	w.await(p.replica, cutOff)
	assert.Contains(t, w.awaitFinding("binlog_headroom").Advice, "from the start of the oldest file")
	p.replica.Replica("START REPLICA")
	w.await(p.replica, refused, cutOff)
}

func (p purging) testPipeline(t *testing.T) {
	p.replica.Replica("STOP REPLICA")
	p.replica.Replica("RESET REPLICA ALL")
	p.replica.Exec("SET GLOBAL read_only = OFF")
	o := monitor.Options{Name: "lab", Interval: options().Interval}
	o.Servers = append(o.Servers, p.source.Options())
	o.Pipelines = []replicator.Options{{Name: "copy", Target: p.replica.Options(), Start: replicator.Start{File: p.source.BinlogFile()}}}
	holds := func(w *watcher, c condition) func() bool {
		return func() bool {
			all := w.topology().Replicas
			return len(all) == 1 && all[0].Server == "copy" && c(all[0])
		}
	}
	first := watch(t, o)
	p.write()
	lab.Wait(t, "the pipeline to catch up", holds(first, well))
	pipeline, err := first.Pipeline("copy")
	require.NoError(t, err)
	require.NoError(t, pipeline.Pause(context.Background()))
	first.Close()

	p.write()
	p.rotate()
	p.purge(t)
	w := watch(t, o)
	lab.Wait(t, "the pipeline to be cut off", holds(w, cutOff))
	assert.Contains(t, w.awaitFinding("binlog_headroom").Advice, "rebuild its target")
}
