package replicator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// trio is a scene with a third server, and table t on all three.
type trio struct {
	scene
	third *lab.Server
}

// trios runs tests one after another, in their order, on three servers of each version.
func trios(t *testing.T, versions []lab.Version, tests []trioTest) {
	t.Parallel()
	for _, version := range lab.Versions(versions...) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			servers := lab.StartAll(t, version, 3, "--loose-gtid-strict-mode=OFF")
			for _, test := range tests {
				t.Run(test.name, func(t *testing.T) {
					s := trio{scene{pair{servers[0], servers[1]}, t, fmt.Sprint("d", pipelines.Add(1))}, servers[2]}
					for _, each := range servers {
						each.Replica("STOP REPLICA")
					}
					for _, each := range servers {
						s.wipe(each)
					}
					test.run(s)
				})
			}
		})
	}
}

type trioTest struct {
	name string
	run  func(trio)
}

// wipe leaves a server with no channel, no checkpoint, an empty binlog and an empty table t.
func (s trio) wipe(each *lab.Server) {
	each.Replica("RESET REPLICA ALL")
	each.Exec(fmt.Sprintf("DROP DATABASE IF EXISTS truelag; CREATE DATABASE %s; CREATE TABLE %[1]s.t (n INT)", s.db))
	each.Replica("RESET BINARY LOGS AND GTIDS")
	if each.Version == lab.MariaDB {
		each.Exec("SET GLOBAL gtid_slave_pos = ''")
	}
}

func (s trio) rowsOn(each *lab.Server) int64 { return each.Int("SELECT COUNT(*) FROM " + s.db + ".t") }

// link runs a pipeline between any two servers.
func (s trio) link(from, to *lab.Server) *running {
	p := pair{from, to}
	return p.run(s.T, p.options())
}

// blindAccount can read the binlog and the test's database, and neither truelag's tables nor the channels of MariaDB.
func (s trio) blindAccount(on *lab.Server) server.Options {
	options := on.Options()
	options.User = s.db
	on.ExecUnlogged(fmt.Sprintf("CREATE USER %s@'127.0.0.1'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s@'127.0.0.1';"+
		"GRANT SELECT ON %[1]s.* TO %[1]s@'127.0.0.1'", s.db))
	return options
}

func TestLoops(t *testing.T) {
	trios(t, []lab.Version{lab.MySQL84, lab.MariaDB}, []trioTest{
		{"a pipeline back", testPipelineBack},
		{"a pipeline back that cannot see the first", testBlindPipelineBack},
		{"a chain works, and a ring stops", testRing},
		{"the way back after a cut-over", testWayBack},
		{"a way back passes over the move of another database", testMoveOfAnotherDatabase},
		{"pipelines for other databases do not run both ways at once", testUnrelatedPipelinesAtOnce},
		{"a native replica of the target", testNativeBack},
		{"a native way back through another server", testNativeRing},
		{"a native way back that filters", testFilteredNativeRing},
		{"a shared server_id is no loop", testSharedServerID},
	})
}

func testPipelineBack(s trio) {
	forth := s.link(s.source, s.target)
	s.insert(1)
	forth.catchUp()
	back := s.link(s.target, s.source)
	assert.Contains(s, back.await(status.PipelineFailed).Error, "loop")
	s.insert(1)
	s.converges(forth)
	assert.EqualValues(s, 2, s.rowsOn(s.source))
}

// awaitLoop returns once any of the pipelines has stopped on a loop.
func (s trio) awaitLoop(all ...*running) {
	s.Helper()
	problem := ""
	lab.Wait(s.T, "a pipeline to stop", func() bool {
		for _, r := range all {
			if stats := r.Stats(); stats.State == status.PipelineFailed {
				problem = stats.Error
			}
		}
		return problem != ""
	})
	require.Contains(s, problem, "loop")
}

func testBlindPipelineBack(s trio) {
	s.target.Exec("SET GLOBAL binlog_row_image = MINIMAL")
	defer s.target.Exec("SET GLOBAL binlog_row_image = FULL")
	account, back := s.blindAccount(s.target), pair{s.target, s.source}.options()
	forth := s.link(s.source, s.target)
	s.write("INSERT INTO t SELECT 1 FROM %s, %s a, %[2]s b, %[2]s c", thousand, "(SELECT 0 UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5)")
	forth.catchUp() // the transaction is too large to be held whole, and the checkpoint comes last in it
	forth.stop()
	s.awaitLoop(runFrom(s.T, account, back))
	assert.EqualValues(s, 216_000, s.rowsOn(s.source))
}

func testRing(s trio) {
	first, second := s.link(s.source, s.target), s.link(s.target, s.third)
	closing := pair{s.third, s.source}.options()
	s.write("INSERT INTO t VALUES (1); ALTER TABLE t ADD m INT; INSERT INTO t VALUES (2, 2)")
	first.catchUp()
	second.catchUp()
	pair{s.source, s.third}.same(s.T, s.db)

	s.awaitLoop(first, second, runFrom(s.T, s.blindAccount(s.third), closing))
	assert.EqualValues(s, 2, s.rowsOn(s.source))
}

func testWayBack(s trio) {
	forth := s.link(s.source, s.target)
	s.insert(1)
	forth.catchUp()
	require.NoError(s, forth.Pause(patiently(s.T)))
	back := s.link(s.target, s.source)
	s.on(s.target, "INSERT INTO t VALUES (2)")
	s.converges(back)
}

// wayBackAndOtherMove returns a running way back for the test's database, and the options that move another database forward.
func (s trio) wayBackAndOtherMove() (*running, replicator.Options) {
	reversed := pair{s.target, s.source}
	options := reversed.options()
	s.ownDatabase(&options)
	back := reversed.run(s.T, options)
	back.catchUp()
	s.source.ExecUnlogged(fmt.Sprintf("CREATE DATABASE %s_other; CREATE TABLE %[1]s_other.t (n INT); INSERT INTO %[1]s_other.t VALUES (7)", s.db))
	return back, s.copyOptions(s.db + "_other")
}

func testMoveOfAnotherDatabase(s trio) {
	back, move := s.wayBackAndOtherMove()
	require.NoError(s, back.Pause(patiently(s.T)))
	s.on(s.target, "INSERT INTO t VALUES (1)")
	forth := s.run(s.T, move)
	forth.catchUp()
	forth.stop()
	s.on(s.target, "INSERT INTO t VALUES (2)")
	require.NoError(s, back.Resume())
	s.converges(back)
	assert.EqualValues(s, 2, s.rowsOn(s.source))
}

func testUnrelatedPipelinesAtOnce(s trio) {
	back, move := s.wayBackAndOtherMove()
	forth := s.run(s.T, move)
	s.awaitLoop(forth)
	forth.stop()

	// A pipeline that cannot see the other begins, and one of the two stops later.
	move.Start = replicator.Start{File: s.source.BinlogFile()}
	forth = runFrom(s.T, s.blindAccount(s.source), move)
	forth.catchUp()
	s.on(s.target, "INSERT INTO t VALUES (1)")
	s.awaitLoop(back, forth)
}

func testNativeBack(s trio) {
	options := s.options()
	r := s.run(s.T, options)
	r.catchUp()
	s.source.FollowOn(s.target, lab.Channel{ByOffset: true})
	s.awaitLoop(r)
	_, err := r.Recopy(patiently(s.T), s.db+".t")
	assert.ErrorContains(s, err, "the table would stay missing")
	r.stop()
	s.insert(1)
	s.stopsAtEachStart(options, "the source is a replica of the target")
	assert.Contains(s, failedChecks(s.scene, options), "loop")
}

// The way back is not the pipeline's to stop, so the first row comes back once. It must not go round.
func (s trio) requireNoSecondRound(r *running) {
	s.insert(1)
	s.awaitLoop(r)
	assert.LessOrEqual(s, s.rowsOn(s.target), int64(1))
}

func testNativeRing(s trio) {
	s.third.Follow(s.target)
	s.source.Follow(s.third)
	s.requireNoSecondRound(s.link(s.source, s.target))
}

func testFilteredNativeRing(s trio) {
	if s.third.Version == lab.MariaDB {
		s.third.Exec("SET GLOBAL replicate_wild_ignore_table = 'truelag.%'")
		defer s.third.Exec("STOP SLAVE; SET GLOBAL replicate_wild_ignore_table = ''")
	} else {
		s.third.Exec("CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE = ('truelag.%')")
		defer s.third.Exec("CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE = ()")
		defer s.third.Replica("STOP REPLICA")
	}
	testNativeRing(s)
}

// The source is a replica, and its own source has the target's server_id, as two servers with default settings do.
func testSharedServerID(s trio) {
	s.target.Exec("SET GLOBAL server_id = ?", s.third.ID)
	defer s.target.Exec("SET GLOBAL server_id = ?", s.target.ID)
	s.source.Follow(s.third)
	s.on(s.third, "INSERT INTO t VALUES (1)")
	s.source.CatchUp(s.third)
	s.on(s.target, "INSERT INTO t VALUES (1)")
	r := s.start()
	s.on(s.third, "INSERT INTO t VALUES (2)")
	s.source.CatchUp(s.third)
	s.converges(r)
}
