package replicator_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestTargetColumns(t *testing.T) {
	scenes(t, map[string]func(scene){
		"differ, with DDL in the backlog": testDifferenceBeforeDDL,
		"agree, with DDL in the backlog":  bothWriters(testAgreementBeforeDDL),
		"altered while it runs":           bothWriters(testAlteredTarget),
		"a cascade, to a reading account": testCascadeToReader,
		"check foresees the grants":       testDefinerGrants,
	})
}

// backlogs hold DDL on table t, which has the columns id, a, b, e and v.
var backlogs = []string{
	"CREATE INDEX k ON t (a)",
	"ALTER TABLE t ADD c INT AFTER a",
	"ALTER TABLE t DROP v; ALTER TABLE t ADD v INT FIRST",
	"ALTER TABLE t MODIFY a BIGINT, MODIFY b BIGINT",
	"ALTER TABLE t CHANGE a x INT, CHANGE b a INT",
	"ALTER TABLE t MODIFY v VARCHAR(20) FIRST",
	"ALTER TABLE t CONVERT TO CHARACTER SET latin1",
	"RENAME TABLE t TO u",
	"ALTER TABLE t RENAME u, ADD c INT; CREATE TABLE t (n INT); RENAME TABLE u TO w",
}

const fiveColumns = "(id INT PRIMARY KEY, a INT, b INT, e ENUM('x','y'), v VARCHAR(9))"

func testDifferenceBeforeDDL(s scene) {
	check := func(target, backlog, cause string) {
		s.both("DROP TABLE IF EXISTS t, u, w")
		s.write("CREATE TABLE t %s", fiveColumns)
		s.on(s.target, "CREATE TABLE t "+target)
		options := s.options()
		s.write("INSERT INTO t VALUES (1, 2, 3, 'x', ''); %s", backlog)
		r := s.run(s.T, options)
		r.fails(s.db+".t", "differs", cause)
		r.stop()
		require.Zero(s, s.count("t"), backlog)
	}
	for _, backlog := range backlogs {
		check(strings.Replace(fiveColumns, "a INT, b INT", "b INT, a INT", 1), backlog, "comes after")
	}
	check(strings.Replace(fiveColumns, "'x','y'", "'y','x'", 1), backlogs[1], "members")
	check(strings.Replace(fiveColumns, "b INT", "b INT UNSIGNED", 1), backlogs[2], "column b")

	s.both("CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1); CREATE TABLE child (id INT PRIMARY KEY); INSERT INTO child VALUES (1)")
	s.write("ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE")
	options := s.options()
	s.write("DELETE FROM parent; ALTER TABLE parent ADD n INT")
	s.run(s.T, options).fails("cascading")
}

func testAgreementBeforeDDL(s scene, kind writer.Kind) {
	options := s.options()
	options.Writer = kind
	for _, backlog := range append(backlogs, "ALTER TABLE t DROP a", "ALTER TABLE t MODIFY b INT AFTER id", "DROP TABLE t") {
		s.write("DROP TABLE IF EXISTS t, u, w; CREATE TABLE t %s; INSERT INTO t VALUES (1, 2, 3, 'x', ''); %s", fiveColumns, backlog)
		r := s.run(s.T, options)
		s.converges(r)
		r.stop()
	}
}

// testAlteredTarget changes a table that the pipeline has already written to. Not one row may go in wrong.
func testAlteredTarget(s scene, kind writer.Kind) {
	changes := map[string]string{
		"ALTER TABLE t MODIFY b INT AFTER id":  "differs",
		"ALTER TABLE t MODIFY e ENUM('y','x')": "members",
		"ALTER TABLE t MODIFY a INT UNSIGNED":  "column a",
		"CREATE TABLE u (id INT PRIMARY KEY, b INT, a INT, e ENUM('x','y'), v VARCHAR(9)); INSERT INTO u (id) VALUES (1); DROP TABLE t; RENAME TABLE u TO t": "differs",
		"CREATE INDEX k ON t (a)": "",
	}
	if kind == writer.SQL {
		changes["CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 0"] = "triggers"
	}
	for change, cause := range changes {
		s.both("DROP TABLE IF EXISTS t; CREATE TABLE t " + fiveColumns)
		r := s.start(using(kind))
		s.write("INSERT INTO t VALUES (1, 2, 3, 'x', '')")
		r.catchUp()
		s.on(s.target, change)
		s.write("INSERT INTO t VALUES (2, 2, 3, 'x', '')")
		if cause == "" {
			r.catchUp()
			require.EqualValues(s, 2, s.count("t"))
		} else {
			r.fails(cause)
			require.EqualValues(s, 1, s.count("t"), change)
		}
		r.stop()
	}
}

// testCascadeToReader has a source account that can only read. MariaDB hides the actions of foreign keys from such a one.
func testCascadeToReader(s scene) {
	const child = "CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) %s); INSERT INTO child VALUES (1)"
	source := s.source.Options()
	source.User = s.db
	s.source.Exec(fmt.Sprintf("CREATE USER %s@'127.0.0.1'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s@'127.0.0.1'", s.db))
	s.both("CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1)")
	s.write(child, "ON DELETE CASCADE ON UPDATE CASCADE")
	s.on(s.target, "CREATE TABLE child (id INT PRIMARY KEY); INSERT INTO child VALUES (1)")
	r := runFrom(s.T, source, s.options())
	s.write("DELETE FROM parent")
	r.fails(s.db+".parent", "cascading")

	s.on(s.target, "DROP TABLE child;"+fmt.Sprintf(child, "ON DELETE CASCADE ON UPDATE CASCADE"))
	require.NoError(s, r.Resume())
	s.converges(r)
}

// testDefinerGrants starts from an account that can only write rows, and does what check advises. No stop may be left.
func testDefinerGrants(s scene) {
	s.both("CREATE TABLE t (n INT)")
	account := s.db + "@'127.0.0.1'"
	s.target.Exec(fmt.Sprintf("CREATE USER %s; GRANT ALL ON truelag.* TO %[1]s; GRANT SELECT, INSERT ON %s.* TO %[1]s; GRANT %[3]s ON *.* TO %[1]s",
		account, s.db, writer.Privilege(s.target.Info)))
	defer s.target.Exec("SET GLOBAL log_bin_trust_function_creators = OFF")
	options := s.options()
	options.Target.User, options.Rules.Include = s.db, patterns(s.T, s.db+".*")
	advice := func() (statements []string) {
		for _, check := range replicator.Check(patiently(s.T), options, s.source.Options()) {
			if check.Result == status.Warned && strings.Contains(check.What, "would stop the pipeline") {
				statements = append(statements, regexp.MustCompile(`GRANT .*|SET GLOBAL .* = ON`).FindString(check.Fix))
			}
		}
		return statements
	}
	statements := advice()
	require.NotEmpty(s, statements)
	s.target.Exec(strings.Join(statements, ";"))
	assert.Empty(s, advice())

	r := s.run(s.T, options)
	s.write(`CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n + 1; CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1;
		CREATE DEFINER = nobody@localhost PROCEDURE p() DO 1; CREATE VIEW v AS SELECT n FROM t; CREATE EVENT e ON SCHEDULE EVERY 1 YEAR DO DO 1;
		INSERT INTO t VALUES (1); DROP TRIGGER bump; DROP FUNCTION f; DROP VIEW v; DROP EVENT e`)
	s.converges(r)
}
