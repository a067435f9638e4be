package replicator_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestProofs(t *testing.T) {
	trios(t, []lab.Version{lab.MySQL84, lab.MariaDB}, []trioTest{
		{"a promoted replica has the same history", testPromotedReplica},
		{"a replica of a reset source has another", testReplicaOfResetSource},
		{"another source with the same server_id", testSameServerID},
		{"another source with other GTIDs", testUnrelatedSource},
		{"a relay log of another history", testRelayOfAnotherHistory},
		{"a commit that waits for semi-sync", testSemiSync},
		{"wait says that the source takes writes", testWaitWarns},
		{"wait with numbers that go back", testWaitNumbersGoBack},
		{"wait with a target that has moved", testWaitTargetMoved},
		{"wait with GTIDs turned off", testWaitWithoutGTIDs},
	})
}

// testPromotedReplica ends the old source's history in each kind of transaction, and in a time that is not the replica's.
func testPromotedReplica(s trio) {
	s.third.Exec("SET GLOBAL binlog_row_image = MINIMAL")
	defer s.third.Exec("SET GLOBAL binlog_row_image = FULL")
	s.third.Follow(s.source)
	options := s.options()
	for _, last := range []string{
		"SET timestamp = UNIX_TIMESTAMP() - 100; INSERT INTO t VALUES (1)",
		"SET timestamp = UNIX_TIMESTAMP() + 100; UPDATE t SET n = 2",
		"BEGIN; SET timestamp = UNIX_TIMESTAMP() - 50; INSERT INTO t VALUES (3); SET timestamp = DEFAULT; INSERT INTO t VALUES (4); COMMIT",
		"SET timestamp = UNIX_TIMESTAMP() - 100; CREATE TABLE u (n INT); FLUSH BINARY LOGS",
		"SET timestamp = UNIX_TIMESTAMP() + 100; DROP TABLE u",
		"SET timestamp = UNIX_TIMESTAMP() - 100; XA START 'x'; INSERT INTO t VALUES (5); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
	} {
		r := s.run(s.T, options)
		s.write("%s", last)
		r.catchUp()
		r.stop()
		s.third.CatchUp(s.source)
		r = runFrom(s.T, s.third.Options(), options)
		s.converges(r)
		r.stop()
	}
}

// refusesThird requires a pipeline to stop, and apply nothing, when the third server becomes its source.
func (s trio) refusesThird(options replicator.Options, message string) {
	s.Helper()
	scene{pair{s.third, s.target}, s.T, s.db}.stopsAtEachStart(options, message)
}

func testReplicaOfResetSource(s trio) {
	options := s.options()
	r := s.run(s.T, options)
	s.write("SET timestamp = UNIX_TIMESTAMP() - 100; INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)")
	r.catchUp()
	r.stop()
	s.resetSource()
	s.third.Follow(s.source)
	s.insert(5)
	s.third.CatchUp(s.source)
	s.refusesThird(options, "another history")
}

func testSameServerID(s trio) {
	if s.source.Version != lab.MariaDB {
		s.Skip("MySQL's GTIDs name their server by its UUID")
	}
	options := s.options()
	s.applyThenStop(options, 3)
	s.third.Exec("SET GLOBAL server_id = ?", s.source.ID)
	defer s.third.Exec("SET GLOBAL server_id = ?", s.third.ID)
	s.third.Replica("RESET BINARY LOGS AND GTIDS")
	for range 6 {
		s.on(s.third, "SET server_id = @@global.server_id; INSERT INTO t VALUES (2)")
	}
	s.refusesThird(options, "another history")
}

// MariaDB itself accepts a position in a domain that it has never heard of, and sends all that it has.
func testUnrelatedSource(s trio) {
	options := s.options()
	s.applyThenStop(options, 1)
	s.on(s.third, "SET @unused = 0 /*M! , gtid_domain_id = 9 */; INSERT INTO t VALUES (2)")
	r := runFrom(s.T, s.third.Options(), options)
	assert.Contains(s, r.await(status.PipelineFailed).Error, "lacks transactions")
	assert.EqualValues(s, 1, s.count("t"))
}

// One instance's relay log is of the history before a reset, and another instance has since applied the one after it.
func testRelayOfAnotherHistory(s trio) {
	options := s.options()
	relayed := options
	relayed.Relay.Dir = s.TempDir()
	r := s.run(s.T, relayed)
	require.NoError(s, r.Pause(patiently(s.T)))
	s.write("INSERT INTO t VALUES (7); INSERT INTO t VALUES (8); INSERT INTO t VALUES (9)")
	s.fetched(r)
	r.stop()

	s.write("TRUNCATE t")
	s.resetSource()
	s.target.Exec("UPDATE truelag.checkpoint SET fingerprint = NULL; UPDATE truelag.history SET paused = FALSE")
	s.applyThenStop(options, 1)
	s.insert(3)
	s.converges(s.run(s.T, relayed))
}

func testSemiSync(s trio) {
	plugin := "rpl_semi_sync_master"
	switch {
	case s.source.Version == lab.MySQL57:
		s.Skip("the lab's MySQL 5.7 cannot load plugins")
	case s.source.Version != lab.MariaDB:
		plugin = "rpl_semi_sync_source"
		s.source.ExecUnlogged("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
	}
	s.source.Exec("SET GLOBAL " + plugin + "_wait_point = AFTER_SYNC, GLOBAL " + plugin + "_timeout = 3600000")
	options := s.options()
	r := s.run(s.T, options)
	r.catchUp()
	var committing sync.WaitGroup
	defer committing.Wait()
	s.source.Exec("SET GLOBAL " + plugin + "_enabled = ON")
	defer s.source.Exec("SET GLOBAL " + plugin + "_enabled = OFF")
	committing.Go(func() {
		_, err := s.source.DB.Exec("INSERT INTO " + s.db + ".t VALUES (1)")
		assert.NoError(s, err)
	})
	lab.Wait(s.T, "the row to be applied", func() bool { return s.count("t") == 1 })
	r.stop()

	r = s.run(s.T, options)
	r.await(status.PipelineRunning)
	_, err := r.Wait(patiently(s.T))
	require.NoError(s, err)
	assert.Zero(s, s.rowsOn(s.source), "the commit still waits")
	assert.Zero(s, r.Stats().Totals.Retries["source"])
}

func testWaitWarns(s trio) {
	r := s.start(func(o *replicator.Options) { o.Source = s.source.Name() })
	warning := func() string {
		report, err := r.Wait(patiently(s.T))
		require.NoError(s, err)
		return report.Warning
	}
	assert.Contains(s, warning(), "still takes writes: it is not read-only")
	s.source.Exec("SET GLOBAL read_only = ON")
	defer s.source.Exec("SET GLOBAL read_only = OFF")
	assert.Empty(s, warning())
	s.source.Follow(s.third)
	assert.Contains(s, warning(), "it is a replica")
}

// waitBriefly is for a Wait that must not succeed.
func waitBriefly(t *testing.T, r *running) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := r.Wait(ctx)
	return err
}

// The source is a MariaDB replica that has taken writes of its own, so its last number is not its highest.
func testWaitNumbersGoBack(s trio) {
	if s.source.Version != lab.MariaDB {
		s.Skip("only MariaDB's numbers go back")
	}
	s.source.Follow(s.third)
	r := s.start(func(o *replicator.Options) { o.Source = s.source.Name() })
	s.insert(10)
	r.catchUp()
	lock := s.target.Session()
	lock.Exec("LOCK TABLES " + s.db + ".t WRITE")
	s.on(s.third, "INSERT INTO t VALUES (2); INSERT INTO t VALUES (2)")
	lab.Wait(s.T, "the source to have them", func() bool { return s.rowsOn(s.source) == 12 })
	assert.ErrorContains(s, waitBriefly(s.T, r), "has not reached")
	lock.Close()
	_, err := r.Wait(patiently(s.T))
	require.NoError(s, err)
	s.same(s.T, s.db)
}

// The address is a symbolic link to a socket, so it can move while the old connections stay open.
func testWaitTargetMoved(s trio) {
	options := s.options()
	path := filepath.Join(lab.TempDir(s.T), "target")
	options.Target.Address = "unix://" + path
	require.NoError(s, os.Symlink(s.target.Socket, path))
	s.third.Follow(s.target)
	r := s.run(s.T, options)
	s.insert(1)
	r.catchUp()
	s.third.CatchUp(s.target)
	s.third.Replica("STOP REPLICA")
	s.insert(4)
	r.catchUp()

	require.NoError(s, os.Remove(path))
	require.NoError(s, os.Symlink(s.third.Socket, path))
	_, err := r.Wait(patiently(s.T))
	assert.ErrorContains(s, err, "leads to another server")

	// Once the old server refuses writes, the pipeline goes on with the new one, from that one's checkpoint.
	s.target.Exec("UPDATE truelag.checkpoint SET owner = owner + 1")
	s.insert(1)
	_, err = r.Wait(patiently(s.T))
	require.NoError(s, err)
	pair{s.source, s.third}.same(s.T, s.db)
}

func testWaitWithoutGTIDs(s trio) {
	if s.source.Version == lab.MariaDB {
		s.Skip("MariaDB always has GTIDs")
	}
	options := s.options()
	r := s.run(s.T, options)
	s.insert(1)
	r.catchUp()
	stopped := s.options()
	s.applyThenStop(stopped, 0)
	require.NoError(s, r.Pause(patiently(s.T)))
	s.source.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE")
	s.insert(1)
	_, err := r.Wait(patiently(s.T))
	assert.ErrorContains(s, err, "GTIDs off")

	s.source.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON")
	_, err = r.Wait(patiently(s.T))
	assert.ErrorContains(s, err, "without a GTID")
	require.NoError(s, r.Resume())
	r.fails()
	r.stop()

	// The source would begin with a later file for these, and say nothing.
	s.insert(1)
	unstarted := stopped
	unstarted.Name += "_new"
	for _, each := range []replicator.Options{options, stopped, unstarted} {
		s.stopsAtEachStart(each, "without a GTID")
	}
	assert.EqualValues(s, 1, s.count("t"))
}
