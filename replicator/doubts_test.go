package replicator_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// TestTablesInDoubt covers the DDL after which only a comparison of the rows shows whether the target is right.
func TestTablesInDoubt(t *testing.T) {
	scenes(t, map[string]func(scene){
		"pt-online-schema-change leaves rows out of a shard": testShardLosesRows,
		"a wrong column is hidden by an ALTER":               testHiddenColumn,
		"recopy mends a table that differs":                  testRecopyOfDoubtedTable,
		"right columns pass":                                 testRightColumnsPass,
		"only a risky ALTER in the backlog raises a doubt":   testNoNeedlessDoubt,
		"wrong quotients outlive their expression":           testWrongQuotients,
		"a temporary table is taken for a real one":          testTemporaryTakenForReal,
		"shards in the middle of a roll-out pass":            testRollOutPasses,
		"DDL in the backlog hides a missing cascade":         testHiddenCascade,
		"a cascade is missing one level down":                testMissingSecondCascade,
		"a new table takes the name of a wrong one":          testHiddenByRotation,
		"an online change renames a shard's column":          testOnlineRenameColumn,
		"a busy table without snapshots does not stop it":    testBusyMyISAM,
		"wait does not return before the comparison":         testWaitForComparison,
	})
}

const comparing = "comparing a table with the source"

// waitFails requires that Wait ends on a stop whose message has all the given parts, and returns that message.
func (r *running) waitFails(parts ...string) string {
	r.t.Helper()
	_, err := r.Wait(patiently(r.t))
	require.ErrorContains(r.t, err, "has stopped")
	for _, part := range parts {
		require.ErrorContains(r.t, err, part)
	}
	return err.Error()
}

func (r *running) waitPasses() {
	r.t.Helper()
	_, err := r.Wait(patiently(r.t))
	require.NoError(r.t, err)
}

func testShardLosesRows(s scene) {
	m := newShards(s, writer.Auto)
	r := m.run(s.T, m.options)
	s.write("INSERT INTO s1 VALUES (11, 0, 0, ''); INSERT INTO s2 VALUES (12, 0, 0, '')")
	s.runPercona("s1", "ADD c DATETIME(3)")
	r.waitPasses()
	require.Contains(s, r.log.String(), comparing)

	// The tool that the tests run is too old to have --where, so these are the statements that a newer one logs.
	s.write("%s", perconaTrigger("s2")+`CREATE TABLE _s2_new LIKE s2; ALTER TABLE _s2_new ADD c DATETIME(3);
		INSERT IGNORE INTO _s2_new (id, a, b, v) SELECT id, a, b, v FROM s2 WHERE id <> 12;
		RENAME TABLE s2 TO _s2_old, _s2_new TO s2; DROP TABLE _s2_old`)
	r.waitFails(s.db+".whole", "rows differ", "--where")
	r.stop()
	r = m.run(s.T, m.options)
	r.waitFails("rows differ")

	s.on(s.target, "DELETE FROM whole WHERE id = 12")
	require.NoError(s, r.Resume())
	r.waitPasses()
	m.requireMerged()
}

// hiddenColumns gives, for each backlog, a part of fiveColumns and what the target has in its place.
var hiddenColumns = map[string][2]string{
	"ALTER TABLE t DROP a":                                      {"a INT, b INT", "b INT, a INT"},
	"ALTER TABLE t MODIFY a INT AFTER b":                        {"a INT, b INT", "b INT, a INT"},
	"ALTER TABLE t MODIFY a INT AFTER b; RENAME TABLE t TO u":   {"a INT, b INT", "b INT, a INT"},
	"ALTER TABLE t MODIFY e ENUM('y','x')":                      {"'x','y'", "'y','x'"},
	"ALTER TABLE t MODIFY e ENUM('x','y','z'), RENAME u":        {"'x','y'", "'y','x'"},
	"ALTER TABLE t ADD c INT; ALTER TABLE t MODIFY e CHAR(200)": {"'x','y'", "'y','x'"},
}

// startBehind starts a pipeline whose backlog has a row of table t, and then some DDL.
func (s scene) startBehind(onTarget, backlog string, adjust ...func(*replicator.Options)) *running {
	s.both("DROP TABLE IF EXISTS t, u")
	s.write("CREATE TABLE t %s", fiveColumns)
	s.on(s.target, "CREATE TABLE t "+onTarget)
	start := s.options().Start
	s.write("INSERT INTO t VALUES (1, 2, 3, 'x', ''); %s", backlog)
	return s.start(append(adjust, func(o *replicator.Options) { o.Start = start })...)
}

func testHiddenColumn(s scene) {
	for backlog, wrong := range hiddenColumns {
		r := s.startBehind(strings.Replace(fiveColumns, wrong[0], wrong[1], 1), backlog)
		message := r.waitFails("rows differ", "hid how the source had its columns")

		// The operator may accept the difference.
		s.target.Exec(regexp.MustCompile(`DELETE FROM \S+ WHERE id = \d+`).FindString(message))
		require.NoError(s, r.Resume())
		r.waitPasses()
		r.stop()
	}
}

func testRecopyOfDoubtedTable(s scene) {
	r := s.startBehind(strings.Replace(fiveColumns, "'x','y'", "'y','x'", 1), "ALTER TABLE t MODIFY e ENUM('y','x')")
	r.waitFails("pipeline recopy")
	_, err := r.Recopy(patiently(s.T), s.db+".t")
	require.NoError(s, err)
	r.waitPasses()
	s.same(s.T, s.db)
}

func testRightColumnsPass(s scene) {
	for backlog := range hiddenColumns {
		r := s.startBehind(fiveColumns, backlog)
		r.waitPasses()
		s.same(s.T, s.db)
		r.stop()
	}
	r := s.startBehind(fiveColumns, "INSERT INTO t (id) VALUES (2); DELETE FROM t WHERE id = 2; ALTER TABLE t DROP a", withRules(s, "skip @.t delete"))
	r.waitPasses()
	assert.Contains(s, r.log.String(), comparing)
	assert.EqualValues(s, 2, s.count("t"))
}

func testNoNeedlessDoubt(s scene) {
	backlog := "ALTER TABLE t ADD c DATE, ADD KEY (a), DROP v"
	if s.source.Info.IsMySQL(8, 0, 0) {
		backlog += ", MODIFY b BIGINT"
	}
	r := s.startBehind(fiveColumns, backlog+"; CREATE TABLE u "+fiveColumns+"; INSERT INTO u (id) VALUES (1); ALTER TABLE u DROP a")
	r.waitPasses()
	s.write("ALTER TABLE t MODIFY e ENUM('y','x'), DROP a")
	r.waitPasses()
	s.same(s.T, s.db)
	assert.NotContains(s, r.log.String(), comparing)
}

// testWrongQuotients has a second ALTER turn the generated column into a plain one, so that the source no longer shows its expression.
func testWrongQuotients(s scene) {
	const backlog = "ALTER TABLE t ADD q DECIMAL(40,30) AS (a / 3) STORED; ALTER TABLE t MODIFY q DECIMAL(40,30)"
	r := s.startBehind(fiveColumns, backlog)
	r.waitPasses()
	r.stop()
	s.startBehind(fiveColumns, "SET div_precision_increment = 20; "+backlog).waitFails("rows differ", "div_precision_increment")
}

func testTemporaryTakenForReal(s scene) {
	s.both(tableWith("t", 1) + tableWith("u", 2) + "DO 0")
	session := s.source.Session()
	defer session.Close()
	const swap = "RENAME TABLE t TO x, u TO t, x TO u"
	if s.source.Version == lab.MariaDB {
		r := s.start()
		s.write(swap)
		r.waitPasses()
		session.Exec("USE " + s.db + "; CREATE TEMPORARY TABLE t (n INT); CREATE TEMPORARY TABLE u (n INT); " + swap)
		r.waitFails("rows differ", "temporary table")
		return
	}
	session.Exec("USE " + s.db + "; " + logStatements + "CREATE TEMPORARY TABLE t (n INT); FLUSH BINARY LOGS")
	s.source.Exec("PURGE BINARY LOGS TO ?", s.source.BinlogFile().Name)
	r := s.start()
	session.Exec("TRUNCATE t")
	r.waitFails("rows differ", "temporary table")
}

// testRollOutPasses has only the first shard take each ALTER, behind one that puts the merged table in doubt.
func testRollOutPasses(s scene) {
	const columns = "(id INT PRIMARY KEY, a INT, b INT, v VARCHAR(9), at DATETIME, d DECIMAL(5,1), e ENUM('x')) CHARSET latin1"
	for _, change := range []string{"CONVERT TO CHARACTER SET utf8mb4", "MODIFY at DATETIME(3)", "MODIFY d DECIMAL(9,3)", "MODIFY e ENUM('x','y')"} {
		s.both("DROP TABLE IF EXISTS s1, s2, whole")
		s.write("CREATE TABLE s1 %s; CREATE TABLE s2 LIKE s1", columns)
		s.on(s.target, "CREATE TABLE whole "+columns)
		options := s.options()
		withRules(s, "route @.s? @.whole")(&options)
		s.write("INSERT INTO s1 VALUES (1, 2, 3, 'é', NOW(), 1.5, 'x'); INSERT INTO s2 VALUES (2, 2, 3, 'é', NOW(), 1.5, 'x')")
		s.write("ALTER TABLE s1 DROP a; ALTER TABLE s1 %s", change)
		r := s.run(s.T, options)
		_, err := r.Wait(patiently(s.T))
		assert.NoError(s, err, change)
		assert.Contains(s, r.log.String(), comparing)
		require.NoError(s, r.Verify(patiently(s.T), func(p verify.Progress) {
			assert.False(s, p.Difference != nil && p.Difference.Table == s.db+".whole", "%s: %+v", change, p.Difference)
		}))
		r.stop()
	}
}

const (
	parentAndChild = "DROP TABLE IF EXISTS g, c, c2, p, p2; CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2); CREATE TABLE c LIKE p; INSERT INTO c VALUES (1), (2)"
	childKey       = "ALTER TABLE c ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE"
)

func testHiddenCascade(s scene) {
	start := func(backlog string, withKey ...*lab.Server) *running {
		s.both(parentAndChild)
		for _, server := range withKey {
			s.on(server, childKey)
		}
		options := s.options()
		s.write("DELETE FROM p WHERE id = 1; %s", backlog)
		return s.run(s.T, options)
	}
	for _, backlog := range []string{"RENAME TABLE c TO c2", "RENAME TABLE p TO p2"} {
		for _, server := range []*lab.Server{s.source, s.target} {
			r := start(backlog, server)
			r.waitFails("rows differ", "cascading foreign keys")
			r.stop()
		}
		r := start(backlog, s.source, s.target)
		r.waitPasses()
		r.stop()
	}
	r := start("ALTER TABLE c DROP FOREIGN KEY f", s.source)
	stopped := r.fails("refused")
	_ = r.Skip(patiently(s.T), stopped.FailedAt) // The next stop may come before Skip returns.
	r.waitFails("rows differ", "cascading foreign keys")
}

func testMissingSecondCascade(s scene) {
	s.both(parentAndChild + "; " + childKey + "; CREATE TABLE g LIKE p; INSERT INTO g VALUES (1)")
	s.write("ALTER TABLE g ADD FOREIGN KEY (id) REFERENCES c (id) ON DELETE CASCADE")
	r := s.start()
	s.write("DELETE FROM p")
	r.fails("cascading foreign key", ".g")
	assert.EqualValues(s, 2, s.count("p"))
}

func testHiddenByRotation(s scene) {
	swapped := strings.Replace(fiveColumns, "a INT, b INT", "b INT, a INT", 1)
	s.startBehind(swapped, "CREATE TABLE n "+swapped+"; RENAME TABLE t TO u, n TO t").waitFails(s.db+".u", "differs")
}

func testOnlineRenameColumn(s scene) {
	m := newShards(s, writer.Auto)
	r := m.run(s.T, m.options)
	s.runPercona("s1", "RENAME COLUMN a TO z")
	r.fails("RENAME COLUMN", "only copy")
}

func testBusyMyISAM(s scene) {
	s.write("CREATE TABLE t %s ENGINE=MyISAM", fiveColumns)
	s.on(s.target, "CREATE TABLE t "+fiveColumns)
	options := s.options()
	s.write("INSERT INTO t VALUES (1, 2, 3, 'x', ''); ALTER TABLE t DROP a")
	r := s.run(s.T, options)
	lab.Wait(s.T, "a comparison to end", func() bool {
		s.write("%s", strings.Repeat("UPDATE t SET b = b + 1; ", 200)+"DO 0")
		log := r.log.String()
		return strings.Contains(log, "agrees") || strings.Contains(log, "not transactional") || strings.Contains(log, "has stopped")
	})
	r.waitPasses()
}

// testWaitForComparison has a lock on the source keep the comparison from reading the table.
func testWaitForComparison(s scene) {
	s.both("CREATE TABLE t " + fiveColumns + "; INSERT INTO t (id) VALUES (1)")
	options := s.options()
	s.write("ALTER TABLE t DROP a")
	holder := s.source.Session()
	defer holder.Close()
	holder.Exec("LOCK TABLES " + s.db + ".t WRITE")
	r := s.run(s.T, options)
	r.catchUp()
	ctx, cancel := context.WithTimeout(s.Context(), time.Second)
	defer cancel()
	_, err := r.Wait(ctx)
	require.ErrorContains(s, err, s.db+".t is still being compared")
	holder.Exec("UNLOCK TABLES")
	r.waitPasses()
}
