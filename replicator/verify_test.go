package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/verify"
)

func TestVerifyIsAProof(t *testing.T) {
	scenes(t, map[string]func(scene){
		"table definitions":        testVerifyTables,
		"views and programs":       testVerifyPrograms,
		"sequences and history":    testVerifyHistory,
		"what an account hides":    testVerifyHidden,
		"a database named SYS":     testVerifySystemName,
		"what the rules leave out": testVerifyRules,
		"shards":                   testVerifyShards,
		"DDL meanwhile":            testVerifyDuringDDL,
		"values over a packet":     testVerifyLargeValues,
		"counters of old tables":   testCountersOfOldTables,
		"check foresees":           testCheckForesees,
	})
}

// verdict is what `verify` reported, with the scene's database called db.
type verdict struct{ differs, unchecked, notes []string }

func (s scene) verdict(r *running) (v verdict) {
	s.Helper()
	r.await(status.PipelineRunning)
	plain := strings.NewReplacer(s.db+".", "", s.db, "db")
	require.NoError(s, r.Verify(patiently(s.T), func(p verify.Progress) {
		switch {
		case p.Difference != nil:
			v.differs = append(v.differs, plain.Replace(p.Difference.Table+": "+p.Difference.Range+p.Difference.Problem))
		case p.Unchecked != nil:
			v.unchecked = append(v.unchecked, plain.Replace(p.Unchecked.Name+": "+p.Unchecked.Reason))
		case p.Note != "":
			v.notes = append(v.notes, plain.Replace(p.Note))
		}
	}))
	return v
}

func (s scene) provesEqual(r *running) verdict {
	s.Helper()
	v := s.verdict(r)
	require.Empty(s, v.differs)
	require.Empty(s, v.unchecked)
	return v
}

// ownDatabase keeps a pipeline from the databases of other scenes.
func (s scene) ownDatabase(o *replicator.Options) { o.Rules.Include = patterns(s.T, s.db+".*") }

// drift is an object, a change to it on the target, and what `verify` must say.
type drift struct{ create, change, want string }

func (s scene) findsEach(drifts []drift) {
	r := s.start(s.ownDatabase)
	var want []string
	for _, d := range drifts {
		s.on(s.source, d.create)
		want = append(want, strings.Split(d.want, "\n")...)
	}
	s.provesEqual(r)
	for _, d := range drifts {
		s.on(s.target, d.change)
	}
	v := s.verdict(r)
	assert.ElementsMatch(s, want, v.differs)
	assert.Empty(s, v.unchecked)
}

func testVerifyTables(s scene) {
	drifts := []drift{
		{"CREATE TABLE a (id INT PRIMARY KEY)", "ALTER TABLE a DROP PRIMARY KEY", "a: the target lacks the primary key"},
		{"CREATE TABLE b (n INT UNIQUE)", "ALTER TABLE b DROP KEY n, ADD KEY n (n)", "b: unique index n has type unique index on the source and index on the target"},
		{"CREATE TABLE c (id INT AUTO_INCREMENT KEY)", "ALTER TABLE c MODIFY id INT NOT NULL", "c: on the target, column id lacks its AUTO_INCREMENT"},
		{"CREATE TABLE d (n INT, KEY (n))", "ALTER TABLE d DROP KEY n, ADD UNIQUE u (n)", "d: the target lacks index n\nd: only the target has unique index u"},
		{"CREATE TABLE e (s CHAR(9), KEY (s(3)))", "ALTER TABLE e DROP KEY s, ADD KEY s (s(4))", "e: index s has another list of columns on the target"},
		{
			"CREATE TABLE f (s TEXT COLLATE utf8mb4_unicode_ci)", "ALTER TABLE f MODIFY s TEXT COLLATE utf8mb4_bin",
			"f: column s has collation utf8mb4_unicode_ci on the source and utf8mb4_bin on the target; " + fixCollation,
		},
		{
			"CREATE TABLE g (n INT, m INT AS (n + 1))", "ALTER TABLE g MODIFY m INT AS (n + 2)",
			"g: column m has another expression on the target; give the column the source's expression",
		},
		{"CREATE TABLE h (s CHAR(1) DEFAULT 'a')", "ALTER TABLE h ALTER s SET DEFAULT 'A'", "h: column s has another default on the target"},
		{"CREATE TABLE i (n INT NOT NULL)", "ALTER TABLE i MODIFY n INT", "i: column n has nullability NOT NULL on the source and NULL on the target"},
		{"CREATE TABLE j (at DATETIME ON UPDATE NOW())", "ALTER TABLE j MODIFY at DATETIME", "j: on the target, column at lacks its ON UPDATE"},
		{
			"CREATE TABLE k (id INT KEY, up INT, CONSTRAINT up FOREIGN KEY (up) REFERENCES k (id) ON DELETE CASCADE)",
			"ALTER TABLE k DROP FOREIGN KEY up; ALTER TABLE k ADD CONSTRAINT up FOREIGN KEY (up) REFERENCES k (id) ON DELETE SET NULL",
			"k: foreign key up has another ON DELETE or ON UPDATE action on the target",
		},
		{"CREATE TABLE l (n INT) PARTITION BY HASH (n) PARTITIONS 3", "ALTER TABLE l COALESCE PARTITION 1", "l: it has another partitioning on the target"},
		{"CREATE TABLE m (n INT)", "RENAME TABLE m TO m2", "m: the target has no such table\nm2: only the target has it; if it is the target's own, exclude it"},
		{"CREATE TABLE n (e ENUM('a'))", "ALTER TABLE n MODIFY e ENUM('a', 'b')", "n: column e has another list of members on the target"},
		{
			"ALTER DATABASE COLLATE utf8mb4_bin", "ALTER DATABASE COLLATE utf8mb4_czech_ci",
			"db: it has default collation utf8mb4_bin on the source and utf8mb4_czech_ci on the target; " + fixCollation,
		},
	}
	if s.source.Version != lab.MySQL57 {
		drifts = append(drifts, drift{"CREATE TABLE o (n INT, CONSTRAINT small CHECK (n < 9))", "ALTER TABLE o DROP CONSTRAINT small", "o: the target lacks check small"})
	}
	s.findsEach(drifts)
}

const fixCollation = "give it the source's collation; docs/migration.md shows how to load a dump so that it keeps them"

func testVerifyPrograms(s scene) {
	const (
		trigger = "CREATE TRIGGER %s BEFORE INSERT ON %s FOR EACH ROW SET NEW.n = %d"
		event   = "CREATE EVENT %s ON SCHEDULE EVERY %d DAY STARTS '2037-01-01' DO DO 1"
		f       = "CREATE FUNCTION %s() RETURNS CHAR(1) NO SQL RETURN '%s'"
	)
	s.both("CREATE TABLE t (n INT); CREATE TABLE u (n INT); CREATE TABLE w (n INT); CREATE TABLE x (n INT)")
	s.findsEach([]drift{
		{fmt.Sprintf(trigger, "g1", "t", 1), "DROP TRIGGER g1", "g1: the target has no such trigger"},
		{fmt.Sprintf(trigger, "g2", "u", 1), "DROP TRIGGER g2;" + fmt.Sprintf(trigger, "g2", "u", 2), "g2: it has another definition on the target"},
		{"DO 0", fmt.Sprintf(trigger, "g3", "w", 1), "g3: only the target has it"},
		{
			fmt.Sprintf(trigger+";"+trigger, "g4", "x", 4, "g5", "x", 5), "DROP TRIGGER g4;" + fmt.Sprintf(trigger, "g4", "x", 4),
			"g4: it has place in the firing order 1 on the source and 2 on the target\ng5: it has place in the firing order 2 on the source and 1 on the target",
		},
		{"CREATE VIEW v1 AS SELECT n FROM t", "DROP VIEW v1", "v1: the target has no such view"},
		{"CREATE VIEW v2 AS SELECT (n + 1) * 2 AS m FROM t", "ALTER VIEW v2 AS SELECT n + 1 * 2 AS m FROM t", "v2: it has another definition on the target"},
		{"CREATE VIEW v3 AS SELECT 1", "ALTER SQL SECURITY INVOKER VIEW v3 AS SELECT 1", "v3: it has another set of options on the target"},
		{"CREATE VIEW v4 AS SELECT table_name FROM information_schema.tables", "DROP VIEW v4", "v4: the target has no such view"},
		{"CREATE PROCEDURE p1() DO 1", "DROP PROCEDURE p1", "p1: the target has no such procedure"},
		{"CREATE PROCEDURE p2(n INT) DO 1", "DROP PROCEDURE p2; CREATE PROCEDURE p2(n TINYINT) DO 1", "p2: it has another definition on the target"},
		{
			"SET sql_mode = 'ANSI_QUOTES'; CREATE PROCEDURE p3() DO 1", "SET sql_mode = 'NO_ZERO_DATE'; DROP PROCEDURE p3; CREATE PROCEDURE p3() DO 1",
			"p3: it has sql_mode ANSI_QUOTES on the source and NO_ZERO_DATE on the target",
		},
		{fmt.Sprintf(f, "f1", "a"), "DROP FUNCTION f1;" + fmt.Sprintf(f, "f1", "A"), "f1: it has another definition on the target"},
		{"CREATE EVENT e0 ON SCHEDULE EVERY 1 DAY DO DO 1", "ALTER EVENT e0 COMMENT 'x'", "e0: only on the target, it has its comment"},
		{fmt.Sprintf(event, "e1", 1), "DROP EVENT e1", "e1: the target has no such event"},
		{fmt.Sprintf(event, "e2", 1), "DROP EVENT e2;" + fmt.Sprintf(event, "e2", 2), "e2: it has another schedule on the target"},
	})
}

func testVerifyHistory(s scene) {
	if s.source.Version != lab.MariaDB {
		return // Only MariaDB has these.
	}
	const versioned = "CREATE TABLE %s (id INT PRIMARY KEY, n INT %s) WITH SYSTEM VERSIONING; INSERT INTO %[1]s (id, n) VALUES (1, 1); UPDATE %[1]s SET n = 2"
	const period = ", s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)"
	s.findsEach([]drift{
		{"CREATE SEQUENCE q1 CACHE 2; DO NEXTVAL(q1)", "DO SETVAL(q1, 50)", "q1: it has another next value on the target"},
		{"CREATE SEQUENCE q2", "ALTER SEQUENCE q2 INCREMENT 2", "q2: it has another definition on the target"},
		{"CREATE SEQUENCE q3", "DROP SEQUENCE q3", "q3: the target has no such sequence"},
		{fmt.Sprintf(versioned, "h1", ""), "DELETE HISTORY FROM h1", "h1: `id` <= 1"},
		{fmt.Sprintf(versioned, "h2", period), "DELETE HISTORY FROM h2", "h2: `id` <= 1"},
		{"SET sql_mode = ORACLE; CREATE PACKAGE k AS END", "SET sql_mode = ORACLE; DROP PACKAGE k", "k: the target has no such package"},
	})
}

// account makes one on a server, with privileges on the scene's database where they say DB.
func (s scene) account(on *lab.Server, grants ...string) server.Options {
	options := on.Options()
	options.User = fmt.Sprint("u", pipelines.Add(1))
	on.ExecUnlogged("CREATE USER " + options.User)
	for _, grant := range grants {
		on.ExecUnlogged("GRANT " + strings.ReplaceAll(grant, "DB", s.db) + " TO " + options.User)
	}
	return options
}

func testVerifyHidden(s scene) {
	const replication = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
	s.both(fmt.Sprintf(`CREATE DATABASE %s_b; CREATE TABLE %[1]s_b.t (n INT); CREATE TABLE t (n INT); CREATE TABLE u (n INT);
		CREATE VIEW v AS SELECT 1; CREATE PROCEDURE p() DO 1`, s.db))
	unchecked := func(include []string, grants ...string) string {
		options := s.options()
		options.Rules.Include = patterns(s.T, include...)
		r := runFrom(s.T, s.account(s.source, append(grants, replication)...), options)
		defer r.stop()
		v := s.verdict(r)
		assert.Empty(s, v.differs)
		return strings.Join(v.unchecked, "\n")
	}
	own, both, wild := []string{s.db + ".*"}, []string{s.db + ".*", s.db + "_b.*"}, []string{s.db + "_*.*"}
	assert.Empty(s, unchecked(both, "SELECT, SHOW VIEW, TRIGGER, EVENT ON *.*"))
	assert.Empty(s, unchecked([]string{s.db + ".T"}, "SELECT, TRIGGER ON DB.t"))
	assert.Empty(s, unchecked(wild, "ALL ON `DB\\_%`.*"))
	assert.Contains(s, unchecked(both, "ALL ON DB.*"), "db_b: the source hides")
	assert.Contains(s, unchecked(both, "ALL ON DB.*", "SHOW DATABASES ON *.*"), "db_b: the source may hide tables")
	assert.Contains(s, unchecked(wild, "ALL ON DB_b.*"), "db_*: the source hides")
	assert.Contains(s, unchecked(own, "SELECT ON DB.t", "SELECT (n) ON DB.u"), "db: the source may hide tables")
	assert.Contains(s, unchecked(own, "ALL ON DB.*"), "p: the source does not show its definition; run GRANT")
	readOnly := unchecked(own, "SELECT ON DB.*")
	for _, part := range []string{"may hide triggers", "may hide events", "may hide routines", "v: the source does not show", "GRANT TRIGGER ON `db`.* TO"} {
		assert.Contains(s, readOnly, part)
	}
	if s.source.Info.IsMySQL(8, 0, 16) {
		s.source.Exec("SET GLOBAL partial_revokes = ON")
		account := s.account(s.source, replication, "SELECT, SHOW VIEW, TRIGGER, EVENT ON *.*")
		defer s.source.ExecUnlogged("DROP USER " + account.User + "; SET GLOBAL partial_revokes = OFF")
		s.source.ExecUnlogged(fmt.Sprintf("REVOKE SELECT ON %s_b.* FROM %s", s.db, account.User))
		options := s.options()
		options.Rules.Include = patterns(s.T, both...)
		assert.Contains(s, strings.Join(s.verdict(runFrom(s.T, account, options)).unchecked, "\n"), "db_b: the source may hide tables")
	}
}

func testVerifySystemName(s scene) {
	r := s.start(func(o *replicator.Options) { o.Rules.Include = patterns(s.T, "SYS.*") })
	s.write("CREATE DATABASE SYS; CREATE TABLE SYS.t (n INT); INSERT INTO SYS.t VALUES (1)")
	s.provesEqual(r)
	s.target.Exec("DELETE FROM SYS.t")
	assert.Equal(s, []string{"SYS.t: the whole table"}, s.verdict(r).differs)
}

func testVerifyRules(s scene) {
	r := s.start(s.ownDatabase, func(o *replicator.Options) {
		o.Rules.Exclude = patterns(s.T, s.db+".private")
		o.Rules.Routes = []rules.Route{{From: patterns(s.T, s.db+".parent")[0], To: patterns(s.T, s.db+".moved")[0]}}
		o.Rules.Filters = []rules.Filter{{Tables: patterns(s.T, s.db+".log*")[0], Skip: []rules.Action{rules.Delete, rules.Drop}}}
	})
	s.write(`CREATE TABLE private (n INT); CREATE TRIGGER g BEFORE INSERT ON private FOR EACH ROW SET NEW.n = 1;
		CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id));
		CREATE VIEW inner_view AS SELECT n FROM private; CREATE VIEW outer_view AS SELECT n FROM inner_view;
		CREATE TABLE log (id INT PRIMARY KEY); INSERT INTO log VALUES (1); DELETE FROM log; CREATE TABLE log2 (n INT); DROP TABLE log2`)
	r.catchUp()
	s.on(s.target, "ALTER TABLE child ADD own INT, ADD KEY (own)")
	notes := strings.Join(s.provesEqual(r).notes, "\n")
	for _, part := range []string{"the rules leave out", "view outer_view", "the rows of log are not compared", "log2: only the target has it", "child: only the target has column own"} {
		assert.Contains(s, notes, part)
	}
	s.on(s.target, "ALTER TABLE log DROP PRIMARY KEY")
	s.write("CREATE TABLE _private_new (n INT)")
	v := s.verdict(r)
	assert.Equal(s, []string{"log: the target lacks the primary key"}, v.differs)
	assert.Contains(s, strings.Join(v.unchecked, "\n"), "_private_new: it is not replicated")
}

func testVerifyShards(s scene) {
	const create = "CREATE TABLE %s (id INT PRIMARY KEY, n INT %s);"
	s.on(s.source, fmt.Sprintf(create+create+create+create, "a1", "", "a2", "", "b1", "", "b2", ", extra INT"))
	s.on(s.target, fmt.Sprintf(create+create, "all_a", "", "all_b", ", extra INT"))
	s.write("INSERT INTO b1 VALUES (1, 1); INSERT INTO b2 VALUES (2, 2, 2)")
	s.on(s.target, "INSERT INTO all_b VALUES (1, 1, NULL), (2, 2, 2)")
	r := s.start(s.ownDatabase, func(o *replicator.Options) {
		for _, table := range []string{"a", "b"} {
			o.Rules.Routes = append(o.Rules.Routes, rules.Route{From: patterns(s.T, s.db+"."+table+"?")[0], To: patterns(s.T, s.db+".all_"+table)[0]})
		}
		o.Rules.Filters = []rules.Filter{{Tables: patterns(s.T, s.db+".a2")[0], Skip: []rules.Action{rules.Delete}}}
	})
	s.write("INSERT INTO a1 VALUES (1, 0), (3, 0), (5, 0); INSERT INTO a2 VALUES (2, 0), (4, 0); DELETE FROM a2 WHERE id = 2")
	assert.Contains(s, s.provesEqual(r).notes, "the rows of a2 are not compared: a filter makes them differ")
	s.on(s.target, "UPDATE all_a SET n = 1 WHERE id = 3; UPDATE all_b SET extra = 3 WHERE id = 2")
	assert.Equal(s, []string{"all_a: `id` > 1 AND `id` <= 3", "all_b: `id` <= 2"}, s.verdict(r).differs)
}

func testVerifyDuringDDL(s scene) {
	s.both("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); CREATE VIEW v AS SELECT 0 AS n")
	r := s.start(s.ownDatabase)
	n := 0
	defer repeat(func() {
		n++
		_, _ = s.source.DB.Exec(fmt.Sprintf(`INSERT INTO %s.t VALUES (); ALTER VIEW %[1]s.v AS SELECT %d AS n;
			CREATE PROCEDURE %[1]s.p%[2]d() DO 1; DROP PROCEDURE %[1]s.p%[2]d`, s.db, n))
		_, _ = r.CatchUp(s.Context()) // The target runs DDL more slowly than the source.
	})()
	assert.Empty(s, s.verdict(r).differs)
}

func testVerifyLargeValues(s scene) {
	s.both("CREATE TABLE t (b LONGBLOB)")
	s.write("INSERT INTO t VALUES (REPEAT('a', 2 << 20))")
	s.on(s.target, "INSERT INTO t VALUES (REPEAT('b', 2 << 20))")
	for _, end := range []*lab.Server{s.source, s.target} {
		end.Exec("SET GLOBAL max_allowed_packet = 1 << 20")
		defer end.Exec("SET GLOBAL max_allowed_packet = 64 << 20")
	}
	assert.Equal(s, []string{"t: the whole table"}, s.verdict(s.start(s.ownDatabase)).differs)
}

func testCheckForesees(s scene) {
	s.both(`CREATE TABLE t (s CHAR(9) COLLATE utf8mb4_general_ci, n INT, m INT AS (n + 1), KEY (n)); CREATE TABLE later (s CHAR(9));
		CREATE EVENT e ON SCHEDULE AT '2037-01-01' DO DO 1`)
	s.target.Exec("SET GLOBAL event_scheduler = ON")
	s.on(s.target, "ALTER TABLE t MODIFY s CHAR(9) COLLATE utf8mb4_unicode_ci; ALTER TABLE t MODIFY m INT AS (n - 1); ALTER TABLE t DROP KEY n")
	options := s.options()
	s.ownDatabase(&options)
	s.write("ALTER TABLE later MODIFY s CHAR(9) COLLATE utf8mb4_bin")
	verdicts := map[status.CheckResult]string{}
	for _, check := range replicator.Check(patiently(s.T), options, s.source.Options()) {
		verdicts[check.Result] += check.What + "\n"
	}
	for _, part := range []string{".t: column s has collation utf8mb4_general_ci on the source", ".t: column m has another expression", ".e: it runs on the target too"} {
		assert.Contains(s, verdicts[status.Failed], part)
	}
	assert.NotContains(s, verdicts[status.Failed], "later")
	assert.Contains(s, verdicts[status.Warned], ".later: column s has collation")
}

// testCountersOfOldTables has a table that MySQL 8.4 refuses to alter, for its foreign key and for its missing primary key.
func testCountersOfOldTables(s scene) {
	s.both(`SET @unused = 0 /*!80400 , restrict_fk_on_non_standard_key = OFF */; CREATE TABLE t (id INT AUTO_INCREMENT, KEY (id));
		CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id))`)
	r := s.start(s.ownDatabase)
	s.write("BEGIN; INSERT INTO t VALUES (500); ROLLBACK")
	r.await(status.PipelineRunning)
	if s.target.Info.IsMySQL(8, 0, 13) {
		s.target.Exec("SET GLOBAL sql_require_primary_key = ON")
		defer s.target.Exec("SET GLOBAL sql_require_primary_key = OFF")
	}
	_, err := r.Wait(patiently(s.T))
	require.NoError(s, err)
	s.on(s.target, "INSERT INTO t VALUES ()")
	assert.EqualValues(s, 501, s.target.Int("SELECT id FROM "+s.db+".t"))
}
