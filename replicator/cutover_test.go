package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestCutOver(t *testing.T) {
	scenes(t, map[string]func(scene){
		"ends the pipeline for good":       testCutOverIsFinal,
		"refuses without proof":            testCutOverRefusals,
		"notices a write meanwhile":        testCutOverNoticesWrites,
		"raises counters and sequences":    testCutOverRaisesCounters,
		"creates the triggers that waited": bothWriters(testCutOverCreatesTriggers),
		"names the events to enable":       testCutOverAdvisesOnEvents,
		"refuses without a definer":        testCutOverNeedsDefiners,
		"warns of the way back's engine":   testCutOverAdvisesOnEngines,
		"survives the loss of its commit":  testCutOverInDoubt,
	})
}

// setReadOnly leaves the tests' own account free to write.
func (s scene) setReadOnly() {
	s.source.Exec("SET GLOBAL read_only = ON")
	s.Cleanup(func() { s.source.Exec("SET GLOBAL read_only = OFF") })
}

// cutOver calls afterStep, if there is one, with the text of each step that has succeeded.
func (r *running) cutOver(afterStep ...func(string)) (replicator.CutOverReport, error) {
	options := replicator.CutOverOptions{OnStep: func(string) {}, OnProgress: func(replicator.VerifyProgress) {}}
	if len(afterStep) > 0 {
		options.OnStep = afterStep[0]
	}
	return r.CutOver(patiently(r.t), options)
}

func (r *running) refusesCutOver(reason string) {
	r.t.Helper()
	_, err := r.cutOver()
	require.ErrorContains(r.t, err, reason)
	assert.NotEqual(r.t, status.PipelineEnded, r.Stats().State)
}

func testCutOverIsFinal(s scene) {
	options := s.options()
	s.ownDatabase(&options)
	owner := s.run(s.T, options)
	owner.await(status.PipelineRunning)
	standby := s.run(s.T, options)
	standby.await(status.PipelineStandby)
	s.write("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	s.setReadOnly()
	before := s.source.BinlogFile()

	standby.refusesCutOver("standby")
	first, err := owner.cutOver()
	require.NoError(s, err)
	assert.Equal(s, before, s.source.BinlogFile(), "the source has changed")
	assert.Equal(s, status.PipelineEnded, owner.Stats().State)
	s.same(s.T, s.db)
	again, err := owner.cutOver()
	require.NoError(s, err)
	assert.True(s, again.Repeated)
	assert.Equal(s, first.CutOverRecord, again.CutOverRecord)

	s.write("INSERT INTO t VALUES (2)")
	_, err = owner.cutOver()
	assert.ErrorContains(s, err, "the target gets nothing that the source has logged since")
	assert.ErrorContains(s, owner.Resume(), "for good")
	_, err = owner.Wait(patiently(s.T))
	assert.ErrorContains(s, err, "for good")
	standby.await(status.PipelineEnded)
	owner.stop()
	lab.Wait(s, "the standby to take over", func() bool { return standby.Stats().TargetRoundTrip.Known })
	standby.stop()

	// After a restart it needs no source.
	gone := s.source.Options()
	gone.Address = lab.FreeAddress(s)
	restarted := runFrom(s.T, gone, options)
	assert.Empty(s, restarted.await(status.PipelineEnded).Error)
	assert.EqualValues(s, 1, s.count("t"))
	restarted.stop()
	assert.Contains(s, fmt.Sprint(replicator.Check(patiently(s.T), options, gone)), "a cut-over has ended the pipeline")

	// Only a reset begins anew, and even then it waits to be resumed.
	restarted = s.run(s.T, options)
	restarted.await(status.PipelineEnded)
	s.on(s.target, "DROP TABLE t")
	_, err = restarted.Reset(patiently(s.T))
	require.NoError(s, err)
	restarted.await(status.PipelinePaused)
	require.NoError(s, restarted.Resume())
	s.converges(restarted)
}

func testCutOverRefusals(s scene) {
	r := s.start(s.ownDatabase)
	s.write("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1); CREATE VIEW v AS SELECT 1")
	r.catchUp()
	r.refusesCutOver("the source is not read-only")

	prepared := s.source.Session()
	defer prepared.Close()
	prepared.Exec("XA START 'x'; INSERT INTO " + s.db + ".t VALUES (2, 2); XA END 'x'; XA PREPARE 'x'")
	s.setReadOnly()
	r.refusesCutOver("XA RECOVER")
	prepared.Exec("XA COMMIT 'x'")

	require.NoError(s, r.Pause(patiently(s.T)))
	r.refusesCutOver("paused")
	require.NoError(s, r.Resume())

	s.on(s.target, "UPDATE t SET n = 7 WHERE id = 1")
	r.refusesCutOver("not proved to be the same")
	s.on(s.target, "DROP VIEW v")
	skipRows := replicator.CutOverOptions{SkipRowCheck: true, OnStep: func(string) {}, OnProgress: func(replicator.VerifyProgress) {}}
	_, err := r.CutOver(patiently(s.T), skipRows)
	require.ErrorContains(s, err, "not proved to be the same")

	// The pipeline has gone on through all of that.
	s.on(s.target, "UPDATE t SET n = 1 WHERE id = 1; CREATE VIEW v AS SELECT 1")
	s.write("INSERT INTO t VALUES (3, 3)")
	_, err = r.cutOver()
	require.NoError(s, err)
	s.same(s.T, s.db)
}

func testCutOverNoticesWrites(s scene) {
	r := s.start(s.ownDatabase)
	s.write("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
	s.setReadOnly()
	for _, step := range []string{"read-only", "applied", "counter", "rows", "definitions"} {
		_, err := r.cutOver(func(text string) {
			if strings.Contains(text, step) {
				s.write("INSERT INTO t VALUES ()")
			}
		})
		require.ErrorContains(s, err, "has logged more", step)
		s.converges(r)
	}
	_, err := r.cutOver(func(text string) {
		if strings.Contains(text, "definitions") {
			s.source.Exec("SET GLOBAL read_only = OFF")
		}
	})
	require.ErrorContains(s, err, "not read-only")
}

func testCutOverRaisesCounters(s scene) {
	hasSequences := s.source.Version == lab.MariaDB
	if hasSequences {
		s.both("CREATE SEQUENCE up CACHE 10; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE unused")
		s.write("DO NEXTVAL(up), NEXTVAL(down)")
	}
	r := s.start(s.ownDatabase)
	s.write("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (70); ROLLBACK")
	s.setReadOnly()
	_, err := r.cutOver()
	require.NoError(s, err)
	s.on(s.target, "INSERT INTO t VALUES ()")
	assert.EqualValues(s, 71, s.target.Int("SELECT id FROM "+s.db+".t"))
	if hasSequences {
		for name, want := range map[string]int64{"up": 11, "down": -1001, "unused": 1} {
			assert.Equal(s, want, s.target.Int("SELECT NEXTVAL("+s.db+"."+name+")"), name)
		}
	}
}

func testCutOverCreatesTriggers(s scene, kind replicator.WriterKind) {
	r := s.start(s.ownDatabase, using(kind))
	s.write(`CREATE TABLE t (id INT PRIMARY KEY, n INT);
		CREATE TRIGGER a_doubles BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n * 2;
		CREATE TRIGGER b_adds BEFORE INSERT ON t FOR EACH ROW PRECEDES a_doubles SET NEW.n = NEW.n + 1;
		INSERT INTO t VALUES (1, 1)`)
	s.provesEqual(r)
	s.setReadOnly()

	// A cut-over that fails late takes its triggers away again, or the sql writer would stop.
	_, err := r.cutOver(func(text string) {
		if strings.Contains(text, "definitions") {
			s.write("INSERT INTO t VALUES (2, 2)")
		}
	})
	require.ErrorContains(s, err, "has not ended")
	s.converges(r)

	_, err = r.cutOver()
	require.NoError(s, err)
	s.both("INSERT INTO t VALUES (3, 3)")
	assert.Equal(s, "4,6,8", s.target.Text("SELECT GROUP_CONCAT(n ORDER BY id) FROM "+s.db+".t"))
}

func testCutOverAdvisesOnEvents(s scene) {
	r := s.start(s.ownDatabase)
	s.write("CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1; CREATE EVENT retired ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1")
	s.setReadOnly()
	report, err := r.cutOver()
	require.NoError(s, err)
	for _, advice := range report.Advice {
		for _, statement := range advice.Statements {
			s.target.Exec(statement)
		}
	}
	events := "SELECT GROUP_CONCAT(event_name, definer, status ORDER BY 1) FROM information_schema.events WHERE event_schema = '" + s.db + "'"
	assert.Equal(s, s.source.Text(events), s.target.Text(events))
	assert.Equal(s, "ON", s.target.Text("SELECT @@event_scheduler"))
}

func testCutOverNeedsDefiners(s scene) {
	r := s.start(s.ownDatabase)
	account := s.db + "@elsewhere"
	s.source.Exec("CREATE USER " + account)
	s.write("CREATE TABLE t (id INT PRIMARY KEY); CREATE DEFINER = %s TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @a = 1", account)
	s.provesEqual(r)
	s.setReadOnly()
	r.refusesCutOver("not proved to be the same")
	s.target.Exec("CREATE USER " + account)
	_, err := r.cutOver()
	require.NoError(s, err)
}

func testCutOverAdvisesOnEngines(s scene) {
	s.write("CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM")
	s.on(s.target, "CREATE TABLE t (id INT PRIMARY KEY)")
	r := s.start(s.ownDatabase)
	s.setReadOnly()
	report, err := r.cutOver()
	require.NoError(s, err)
	assert.Contains(s, fmt.Sprint(report.Advice), "to InnoDB there: "+s.db+".t")
}

func testCutOverInDoubt(s scene) {
	trap := lab.NewTrap(s, s.target.Address)
	r := s.start(s.ownDatabase, func(o *replicator.Options) { o.Target.Address = trap.Address })
	s.write("CREATE TABLE t (id INT PRIMARY KEY)")
	s.setReadOnly()
	trap.LoseReplyTo("BEGIN; REPLACE INTO truelag.ended")
	_, err := r.cutOver()
	require.ErrorContains(s, err, "may or may not have ended")
	lab.Wait(s, "the commit", func() bool {
		return s.target.Int("SELECT COUNT(*) FROM truelag.ended WHERE pipeline = ?", r.Stats().Name) == 1
	})
	report, err := r.cutOver()
	require.NoError(s, err)
	assert.True(s, report.Repeated)
	r.await(status.PipelineEnded)
}
