package replicator_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// The tables in these tests have no key, so a transaction that is applied twice shows, and stops nothing.
func TestHistory(t *testing.T) {
	scenes(t, map[string]func(scene){
		"the source is reset while it is stopped":    withAndWithoutRelay(testSourceResetWhileStopped),
		"the source is reset while it runs":          withAndWithoutRelay(testSourceResetWhileRunning),
		"the source is reset before the first row":   testSourceResetBeforeFirstRow,
		"the source is reset to the same position":   testSourceResetToSamePosition,
		"the binlog before the checkpoint is purged": withAndWithoutRelay(testPurgedBeforeCheckpoint),
		"another start":                         withAndWithoutRelay(testAnotherStart),
		"the checkpoint is deleted":             testCheckpointDeleted,
		"rules that need earlier changes":       testRulesNeedEarlierChanges,
		"rules that need none":                  testRulesNeedNoEarlierChanges,
		"a pause lasts":                         testPauseLasts,
		"a pause that the target cannot record": testPauseUnrecorded,
		"a renamed pipeline":                    testRenamed,
		"reset":                                 testReset,
		"the relay directory is deleted":        testRelayDeleted,
	})
}

// A checkpoint of offsets has only the source's own binlog to go by. This one has no checksums either.
func TestHistoryWithoutGTIDs(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MySQL57, lab.MySQL57, lab.WithoutGTIDs, "--binlog-checksum=NONE"), t, "d"}
	s.source.Exec("CREATE DATABASE d")
	s.target.Exec("CREATE DATABASE d")
	withAndWithoutRelay(func(s scene, options replicator.Options) {
		r := s.run(s.T, options)
		s.insert(2)
		r.catchUp()
		purge(s.T, s.source) // while it runs: an offset in a purged file cannot be known to be that file's end
		r.catchUp()
		r.stop()
		s.applyThenStop(options, 2)
		s.same(s.T, s.db)
	})(s)
	withAndWithoutRelay(testSourceResetWhileStopped)(s)
}

func withAndWithoutRelay(test func(scene, replicator.Options)) func(scene) {
	return func(s scene) {
		for name, dir := range map[string]string{"direct": "", "relayed": s.TempDir()} {
			s.Run(name, func(t *testing.T) {
				s := scene{s.pair, t, s.db}
				s.both("DROP TABLE IF EXISTS t; CREATE TABLE t (n INT)")
				options := s.options()
				options.Relay.Dir = dir
				test(s, options)
			})
		}
	}
}

// insert commits so many rows into table t, one at a time.
func (s scene) insert(n int) {
	s.Helper()
	s.write("%s", strings.Repeat("INSERT INTO t VALUES (1);", n))
}

func (s scene) resetSource() { s.source.Replica("RESET BINARY LOGS AND GTIDS") }

// stopsAtEachStart requires a pipeline to stop with a message, again after a restart, and to leave table t as it is.
func (s scene) stopsAtEachStart(options replicator.Options, message string) {
	s.Helper()
	before := s.count("t")
	for range 2 {
		r := s.run(s.T, options)
		assert.Contains(s, r.await(status.PipelineFailed).Error, message)
		_, err := r.Wait(patiently(s.T))
		assert.ErrorContains(s, err, message)
		r.stop()
	}
	require.Equal(s, before, s.count("t"))
}

// startOver empties table t on both sides, resets the pipeline to the present, and requires it to work.
func (s scene) startOver(options replicator.Options) {
	s.Helper()
	s.both("TRUNCATE t")
	options.Start = s.options().Start
	_, err := replicator.ResetStopped(patiently(s.T), options)
	require.NoError(s, err)
	s.insert(3)
	s.converges(s.run(s.T, options))
}

// applyThenStop has a pipeline apply so many new rows.
func (s scene) applyThenStop(options replicator.Options, n int) {
	s.Helper()
	r := s.run(s.T, options)
	s.insert(n)
	r.catchUp()
	r.stop()
}

// The new history has the same GTIDs at the same offsets, with the same rows, and mostly within the same second.
func testSourceResetWhileStopped(s scene, options replicator.Options) {
	s.resetSource()
	options.Start = s.options().Start
	s.applyThenStop(options, 5)
	s.resetSource()
	s.insert(20)
	s.stopsAtEachStart(options, "another history")
	s.startOver(options)
}

func testSourceResetWhileRunning(s scene, options replicator.Options) {
	s.resetSource()
	options.Start = s.options().Start
	r := s.run(s.T, options)
	s.insert(5)
	r.catchUp()
	s.resetSource()
	s.insert(20)
	assert.Contains(s, r.await(status.PipelineFailed).Error, "pipeline reset")
	r.stop()
	require.EqualValues(s, 5, s.count("t"))
	s.stopsAtEachStart(options, "another history")
}

func testSourceResetBeforeFirstRow(s scene) {
	s.both("CREATE TABLE t (n INT)")
	s.resetSource()
	s.insert(3)
	options := s.options()
	options.Start = replicator.Start{ByGTID: true, GTIDs: s.source.GTIDs()}
	s.applyThenStop(options, 0)
	s.resetSource()
	s.insert(10)
	s.stopsAtEachStart(options, "another history")
}

// Nothing is left to apply, so only the source can tell `wait` that the answer is no.
func testSourceResetToSamePosition(s scene) {
	s.both("CREATE TABLE t (n INT)")
	s.resetSource()
	r := s.start()
	s.insert(5)
	r.catchUp()
	require.NoError(s, r.Pause(patiently(s.T)))
	s.resetSource()
	s.insert(5)
	_, err := r.Wait(patiently(s.T))
	assert.ErrorContains(s, err, "another history")
}

func testPurgedBeforeCheckpoint(s scene, options replicator.Options) {
	s.applyThenStop(options, 2)
	for range 2 { // the second time, the checkpoint has moved and its last transaction has not
		purge(s.T, s.source)
		s.applyThenStop(options, 0)
	}
	s.applyThenStop(options, 2)
	s.same(s.T, s.db)

	// A start at the head of the oldest file has no transaction before it.
	purge(s.T, s.source)
	options = s.options()
	s.applyThenStop(options, 0)
	purge(s.T, s.source)
	s.applyThenStop(options, 2)
	s.same(s.T, s.db)
}

func testAnotherStart(s scene, options replicator.Options) {
	first := s.source.GTIDs()
	s.applyThenStop(options, 2)
	for _, same := range []replicator.Start{{}, {ByGTID: true, GTIDs: first}} {
		options.Start = same
		s.applyThenStop(options, 1)
	}

	// The target is loaded anew, with rows that the old checkpoint has yet to apply.
	s.both("INSERT INTO t VALUES (2)")
	options.Start = s.options().Start
	s.stopsAtEachStart(options, "pipeline reset")
	assert.Contains(s, failedChecks(s, options), "`start:` is now")
	r := s.run(s.T, options)
	_, err := r.Reset(patiently(s.T))
	require.NoError(s, err)
	s.insert(1)
	s.converges(r)
}

func testRenamed(s scene) {
	s.both("CREATE TABLE t (n INT); CREATE TABLE u (n INT); INSERT INTO t VALUES (0); INSERT INTO u VALUES (0)")
	options, beside := s.options(), s.options()
	options.Rules.Include, beside.Rules.Include = patterns(s.T, s.db+".t"), patterns(s.T, s.db+".u")
	s.applyThenStop(options, 2)
	s.applyThenStop(beside, 0) // the same start is no fault where the tables differ

	old := options.Name
	options.Name += "_renamed"
	s.stopsAtEachStart(options, fmt.Sprintf("pipeline %q has already applied", old))
	s.on(s.target, "DELETE FROM t WHERE n > 0")
	_, err := replicator.ResetStopped(patiently(s.T), options)
	require.NoError(s, err)
	s.converges(s.run(s.T, options))
}

func failedChecks(s scene, options replicator.Options) (text string) {
	for _, check := range replicator.Check(patiently(s.T), options, s.source.Options()) {
		if check.Result == status.Failed {
			text += check.What + "\n"
		}
	}
	return text
}

func testCheckpointDeleted(s scene) {
	s.both("CREATE TABLE t (n INT)")
	for _, deletion := range []string{"DELETE FROM truelag.checkpoint", "DROP TABLE truelag.checkpoint", "DROP DATABASE truelag"} {
		options := s.options()
		r := s.run(s.T, options)
		s.insert(1)
		r.catchUp()
		before := s.count("t")
		s.target.Exec(deletion)
		_, err := r.Wait(patiently(s.T))
		assert.ErrorContains(s, err, "checkpoint", deletion)
		s.insert(1)
		assert.Empty(s, r.fails("checkpoint has gone").FailedAt, "there is nothing to skip")
		require.NoError(s, r.Resume())
		r.fails("checkpoint has gone")
		r.stop()
		require.Equal(s, before, s.count("t"))
		s.stopsAtEachStart(options, "checkpoint has gone")
		assert.Contains(s, failedChecks(s, options), "checkpoint has gone")
	}
}

func (s scene) route(from, to string) []rules.Route {
	ends := patterns(s.T, s.db+"."+from, s.db+"."+to)
	return []rules.Route{{From: ends[0], To: ends[1]}}
}

func testRulesNeedEarlierChanges(s scene) {
	s.both("CREATE TABLE t (n INT); CREATE TABLE u (n INT); CREATE TABLE v (n INT)")
	t, u := patterns(s.T, s.db+".t"), patterns(s.T, s.db+".u")
	for _, test := range []struct {
		before, now rules.Rules
		want        string
	}{
		{rules.Rules{Include: t}, rules.Rules{Include: append(u, t...)}, ".u: the rules have changed, and take in this table"},
		{rules.Rules{Exclude: u}, rules.Rules{}, "take in this table"},
		{rules.Rules{Routes: s.route("t", "u")}, rules.Rules{Routes: s.route("t", "v")}, fmt.Sprintf("its earlier rows are in %s.u", s.db)},
		{rules.Rules{Filters: []rules.Filter{{Tables: t[0], Skip: []rules.Action{rules.Delete}}}}, rules.Rules{}, "no longer skip delete"},
	} {
		options := s.options()
		options.Rules = test.before
		s.applyThenStop(options, 1)
		options.Rules = test.now
		s.insert(1)
		s.stopsAtEachStart(options, test.want)
		assert.Contains(s, failedChecks(s, options), "the rules have changed")
		options.Rules = test.before
		s.applyThenStop(options, 1)
	}
}

func testRulesNeedNoEarlierChanges(s scene) {
	s.both("CREATE TABLE t (n INT); CREATE TABLE u (n INT)")
	options := s.options()
	for _, step := range []struct {
		include []string
		rows    int
	}{
		{[]string{"u"}, 0},
		{[]string{"t", "u"}, 1},          // nothing has been passed over yet
		{[]string{"u", "T", "later"}, 1}, // that table does not exist
		{[]string{"t"}, 1},
	} {
		options.Rules.Include = nil
		for _, table := range step.include {
			options.Rules.Include = append(options.Rules.Include, patterns(s.T, s.db+"."+table)...)
		}
		s.applyThenStop(options, step.rows)
	}
	s.same(s.T, s.db)
	options.Rules.Include = patterns(s.T, s.db+".*")
	s.stopsAtEachStart(options, "take in this table")
}

// awaitQueued returns once a paused pipeline has read so many rows, and requires that it has applied none of them.
func (s scene) awaitQueued(r *running, rows int) {
	s.Helper()
	lab.Wait(s.T, "the rows to be queued", func() bool { return r.Stats().QueueRows == rows || s.count("t") > 0 })
	require.Zero(s, s.count("t"))
	require.Equal(s, status.PipelinePaused, r.Stats().State)
}

func testPauseLasts(s scene) {
	s.both("CREATE TABLE t (n INT)")
	options := s.options()
	r := s.run(s.T, options)
	require.NoError(s, r.Pause(patiently(s.T)))
	s.insert(2)
	r.stop()

	link, behindLink := lab.NewLink(s.T, s.target.Address), options
	behindLink.Workers, behindLink.Target.Address = 2, link.Address
	owner := s.run(s.T, behindLink)
	s.awaitQueued(owner, 2)
	standby := s.run(s.T, options)
	standby.await(status.PipelineStandby)
	link.Cut()
	s.awaitQueued(standby, 2)
	owner.stop()

	require.NoError(s, standby.Resume())
	standby.stop()
	s.converges(s.run(s.T, options))
}

func testPauseUnrecorded(s scene) {
	s.both("CREATE TABLE t (n INT)")
	link, options := lab.NewLink(s.T, s.target.Address), s.options()
	options.Target.Address = link.Address
	r := s.run(s.T, options)
	r.catchUp()
	link.Cut()
	assert.ErrorContains(s, r.Pause(patiently(s.T)), "paused here, but")
	link.Heal()
	lab.Wait(s.T, "the target to record it", func() bool {
		return s.target.Int("SELECT paused FROM truelag.history WHERE pipeline = ?", options.Name) == 1
	})
	r.stop()
	s.insert(1)
	s.awaitQueued(s.run(s.T, options), 1)
}

func testReset(s scene) {
	s.both("CREATE TABLE t (n INT)")
	options := s.options()
	r := s.run(s.T, options)
	s.insert(2)
	r.catchUp()
	_, err := r.Reset(patiently(s.T))
	assert.ErrorContains(s, err, "pause it")
	_, err = replicator.ResetStopped(patiently(s.T), options)
	assert.ErrorContains(s, err, "an exporter is running")

	require.NoError(s, r.Pause(patiently(s.T)))
	s.on(s.target, "TRUNCATE t")
	report, err := r.Reset(patiently(s.T))
	require.NoError(s, err)
	assert.Contains(s, report.String(), s.source.GTIDs().String())
	assert.True(s, report.Paused)
	s.awaitQueued(r, 2)
	require.NoError(s, r.Resume())
	s.converges(r)
}

func testRelayDeleted(s scene) {
	r, options := s.relayed(0)
	for _, next := range []string{"FLUSH BINARY LOGS", "DO 0"} {
		require.NoError(s, os.RemoveAll(options.Relay.Dir))
		s.write("%s; INSERT INTO t VALUES (1, '')", next)
		s.converges(r)
		s.target.Exec("UPDATE truelag.checkpoint SET owner = owner + 1") // so that a new run has to open the files
		s.write("INSERT INTO t VALUES (2, '')")
		s.converges(r)
		assert.NotEmpty(s, relayFiles(s.T, options))
	}
}
