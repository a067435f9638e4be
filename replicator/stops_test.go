package replicator_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestStops(t *testing.T) {
	scenes(t, map[string]func(scene){
		"a table differs":       bothWriters(testDifferences),
		"drift within a batch":  bothWriters(testDrift),
		"source settings":       testSourceSettings,
		"purged":                testPurged,
		"grants":                testGrants,
		"a row over the packet": testPacket,
		"a target that skips":   testSkippingTarget,
		"check changes nothing": testCheck,
		"triggers under sql":    testTargetTrigger,
		"warnings are not lost": testWarning,
		"NULL into NOT NULL":    bothWriters(testNotNull),
		"values in no binlog":   testUnloggedValues,
	})
}

// testDifferences has targets that a server would corrupt in silence.
func testDifferences(s scene, kind writer.Kind) {
	for i, test := range [][3]string{
		{"(a INT, b INT)", "(b INT, a INT)", "column"},
		{"(a INT UNSIGNED, b INT)", "(a INT, b INT)", "column a"},
		{"(a TEXT CHARSET latin1, b INT)", "(a TEXT, b INT)", "character set"},
		{"(a ENUM('1','2'), b INT)", "(a ENUM('2','1'), b INT)", "members"},
		{"(a VARCHAR(9), b INT)", "(a VARCHAR(5), b INT)", "varchar(5)"},
		{"(a INT, b INT)", "(a INT)", "no column b"},
		{"(a INT, b INT)", "(a INT, b INT) ENGINE=MyISAM", "not transactional"},
		{"(a INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES t7 (a) ON DELETE CASCADE)", "(a INT PRIMARY KEY, b INT)", "cascading"},
		{"(a INT, b INT)", "", "no such table"},
	} {
		table := fmt.Sprint("t", i)
		if s.write("CREATE TABLE %s %s", table, test[0]); test[1] != "" {
			s.on(s.target, "CREATE TABLE "+table+test[1])
		}
		r := s.start(using(kind))
		s.write("INSERT INTO %s VALUES (1, 1)", table)
		require.NotEmpty(s, r.fails(s.db+"."+table, test[2], "resume").FailedAt)
		r.stop()
		require.True(s, test[1] == "" || s.count(table) == 0)
	}
}

// testDrift checks that all before the transaction to blame is applied, and that no value is quoted.
func testDrift(s scene, kind writer.Kind) {
	s.both("CREATE TABLE t (id VARCHAR(20) PRIMARY KEY, n INT); INSERT INTO t VALUES ('here', 0), ('gone', 0)")
	s.on(s.target, "INSERT INTO t VALUES ('confidential', 0); DELETE FROM t WHERE id = 'gone'")
	options := s.options()
	options.Writer = kind
	s.write("%s INSERT INTO t VALUES ('confidential', 1)", strings.Repeat("UPDATE t SET n = n + 1 WHERE id = 'here';", 20))
	duplicate := s.source.GTIDs()
	s.write("UPDATE t SET n = n + 1 WHERE id IN ('here', 'gone'); UPDATE t SET n = 100 WHERE id = 'here'")
	r := s.run(s.T, options)
	here := func() int64 { return s.target.Int("SELECT n FROM " + s.db + ".t WHERE id = 'here'") }

	first := r.fails(s.db+".t", "1062", "skip")
	assert.EqualValues(s, 20, here())
	assert.Equal(s, duplicate.Minus(first.Checkpoint.Value.GTIDs).Count(), uint64(1))
	assert.ErrorContains(s, r.Skip(patiently(s.T), "0-0-0"), first.FailedAt)
	require.NoError(s, r.Skip(patiently(s.T), first.FailedAt))

	second := r.fails("1032")
	assert.EqualValues(s, 20, here())
	require.NoError(s, r.Skip(patiently(s.T), second.FailedAt))
	r.catchUp()
	assert.EqualValues(s, 100, here())
	assert.NotContains(s, r.log.String(), "confidential")
	assert.ErrorContains(s, r.Skip(patiently(s.T), second.FailedAt), "none to skip")
}

func testSourceSettings(s scene) {
	stopped := func(adjust func(*replicator.Options)) string {
		r := s.start(adjust)
		defer r.stop()
		return r.await(status.PipelineFailed).Error
	}
	assert.Contains(s, stopped(func(o *replicator.Options) { o.Target = s.source.Options() }), "its own source")
	assert.Zero(s, s.source.Int("SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = 'truelag'"))
	assert.Contains(s, stopped(func(o *replicator.Options) { o.Start = replicator.Start{} }), "never guesses")
	assert.Contains(s, stopped(func(o *replicator.Options) { o.Start.File.Offset-- }), "not at the start of a transaction")
	s.source.Exec("SET GLOBAL binlog_format = MIXED")
	defer s.source.Exec("SET GLOBAL binlog_format = ROW")
	assert.Contains(s, stopped(func(*replicator.Options) {}), "does not log rows")
}

// purge removes all the binlog that there is so far. MariaDB keeps a file until its engine has caught up.
func purge(t *testing.T, s *lab.Server) {
	s.Exec("FLUSH BINARY LOGS")
	last := s.BinlogFile().Name
	lab.Wait(t, "the purge", func() bool {
		s.Exec("FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS; PURGE BINARY LOGS TO ?", last)
		return len(s.Rows("SHOW BINARY LOGS")) == 1
	})
}

func testPurged(s scene) {
	options := s.options()
	r := s.run(s.T, options)
	r.catchUp()
	r.stop()
	s.write("CREATE TABLE t (n INT)")
	purge(s.T, s.source)
	s.run(s.T, options).fails("purged", "new dump")
}

// testGrants gives an account nothing, and then only what each error asks for.
func testGrants(s scene) {
	s.both("CREATE TABLE t (n INT); CREATE USER " + s.db + "@'127.0.0.1'")
	options, source := s.options(), s.source.Options()
	options.Target.User, source.User, options.Writer = s.db, s.db, writer.Rows
	s.write("INSERT INTO t VALUES (1)")
	r := runFrom(s.T, source, options)
	grant, given := regexp.MustCompile(`GRANT [^;]*? TO '\w+'@'[\d.]+'`), map[string]bool{"": true}
	lab.Wait(s.T, "the grants to suffice", func() bool {
		problem := r.Stats().Error
		if fix := grant.FindString(problem); !given[fix] {
			given[fix] = true
			if strings.HasPrefix(problem, "source") || strings.Contains(problem, "on the source") {
				s.source.ExecUnlogged(fix)
			} else {
				s.target.Exec(fix)
			}
			r.stop() // some grants reach only new sessions
			r = runFrom(s.T, source, options)
		}
		return s.count("t") == 1
	})
	assert.Len(s, given, 6, "the checkpoint, the binlog, BINLOG, and the table on each side")
}

func testPacket(s scene) {
	s.both("CREATE TABLE t (v LONGBLOB)")
	s.target.Exec("SET GLOBAL max_allowed_packet = 4 << 20")
	r := s.start()
	s.write("INSERT INTO t VALUES (REPEAT('x', 20 << 20))")
	r.fails("max_allowed_packet", s.db+".t")
	s.target.Exec("SET GLOBAL max_allowed_packet = 64 << 20")
	require.NoError(s, r.Resume())
	s.converges(r)
}

func testSkippingTarget(s scene) {
	s.both("CREATE TABLE t (id INT PRIMARY KEY)")
	s.target.Restart("--slave-skip-errors=1032")
	defer s.target.Restart("--slave-skip-errors=OFF")
	s.write("INSERT INTO t VALUES (1)")
	r := s.start()
	s.write("DELETE FROM t")
	assert.Equal(s, "sql", r.fails("1032").Writer)
	assert.Contains(s, r.log.String(), "hides error 1032")
}

func testCheck(s scene) {
	s.both("CREATE TABLE fine (n INT)")
	s.write("CREATE TABLE absent (n INT); CREATE TABLE hidden (n INT)")
	options, before := s.options(), s.target.BinlogFile()
	options.Rules.Include, options.Rules.Exclude = patterns(s.T, s.db+".*", "typo.*"), patterns(s.T, "*.hidden")
	verdicts := map[status.CheckResult]string{}
	for _, check := range replicator.Check(patiently(s.T), options, s.source.Options()) {
		verdicts[check.Result] += check.What + "\n"
	}
	assert.Empty(s, verdicts[status.Failed])
	assert.Contains(s, verdicts[status.Passed], fmt.Sprintf("%s.fine -> %[1]s.fine\n", s.db))
	assert.Contains(s, verdicts[status.Passed], s.db+".hidden is left out")
	assert.Contains(s, verdicts[status.Warned], "typo.* matches no table")
	assert.Contains(s, verdicts[status.Warned], "absent: the target has no such table")
	assert.Equal(s, before.Name, s.target.BinlogFile().Name)
	assert.Zero(s, s.target.Int("SELECT COUNT(*) FROM truelag.checkpoint WHERE pipeline = ?", options.Name))
}

func testTargetTrigger(s scene) {
	s.both("CREATE TABLE t (n INT); CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n + 1")
	r := s.start(using(writer.SQL))
	s.write("INSERT INTO t VALUES (1)")
	r.fails("triggers")
}

// testWarning has a row that only a lenient session stores, and a target that would change another of its values.
func testWarning(s scene) {
	s.write("CREATE TABLE t (e ENUM('a'), n INT)")
	s.on(s.target, "CREATE TABLE t (e ENUM('a'), n INT NOT NULL)")
	r := s.start(using(writer.SQL))
	s.write("SET sql_mode = ''; INSERT INTO t VALUES ('x', 1), ('a', NULL)")
	r.fails("warning")
	assert.Zero(s, s.count("t"))
}

// testNotNull has a column to which a server's applier would give its default in place of NULL.
func testNotNull(s scene, kind writer.Kind) {
	s.write("CREATE TABLE t (n INT)")
	s.on(s.target, "CREATE TABLE t (n INT NOT NULL DEFAULT 7)")
	r := s.start(using(kind))
	s.write("INSERT INTO t VALUES (NULL)")
	r.fails(s.db+".t", "NULL")
	s.on(s.target, "ALTER TABLE t MODIFY n INT")
	require.NoError(s, r.Resume())
	s.converges(r)
}

// testUnloggedValues has DDL that gives existing rows values which are in no binlog.
func testUnloggedValues(s scene) {
	s.both("CREATE TABLE t (n INT); CREATE TABLE keyed (n INT PRIMARY KEY); CREATE TABLE unused (n INT)")
	r, first := s.start(), s.source.Session()
	defer first.Close()
	first.Exec("BEGIN; INSERT INTO " + s.db + ".t VALUES (1)") // stored first, and logged second
	s.write("INSERT INTO t VALUES (2); INSERT INTO keyed VALUES (2), (1)")
	first.Exec("COMMIT")
	s.write("ALTER TABLE keyed ADD id INT AUTO_INCREMENT UNIQUE; ALTER TABLE unused ADD id INT AUTO_INCREMENT PRIMARY KEY")
	s.converges(r)

	s.write("ALTER TABLE t ADD id INT AUTO_INCREMENT PRIMARY KEY")
	stopped := r.fails(s.db+".t", "order")
	s.on(s.target, "DELETE FROM t; ALTER TABLE t ADD id INT AUTO_INCREMENT PRIMARY KEY; INSERT INTO t VALUES (1, 1), (2, 2)")
	require.NoError(s, r.Skip(patiently(s.T), stopped.FailedAt))
	s.converges(r)
	if s.source.Version == lab.MariaDB { // MySQL refuses these itself
		s.write("ALTER TABLE unused ADD u UUID DEFAULT UUID(); ALTER TABLE keyed ADD u UUID DEFAULT UUID()")
		r.fails(s.db+".keyed", "does not hold")
	}
}
