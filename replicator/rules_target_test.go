package replicator_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// TestWhatOnlyTheTargetHas covers the target's own objects, columns and indexes, and the rows that a filter keeps.
func TestWhatOnlyTheTargetHas(t *testing.T) {
	tests := map[string]func(scene){
		"own columns and indexes follow pt-online-schema-change": bothWriters(testOwnColumnsUnderPercona),
		"an own table is not taken over after a restart":         testOwnTableAfterRestart,
		"an ALTER does not change kept values":                   testKeptValues,
	}
	for name, c := range targetOnlyCases {
		tests[name] = c.play
	}
	scenes(t, tests)
}

const (
	ownObjects = "CREATE VIEW v AS SELECT 1; CREATE PROCEDURE p() DO 1; CREATE TRIGGER g AFTER INSERT ON mine FOR EACH ROW DO 1"
	rotation   = "CREATE TABLE t_new LIKE t; RENAME TABLE t TO t_old, t_new TO t; DROP TABLE t_old; "
	// perconaCopy and perconaSwap are what pt-online-schema-change logs before and after its ALTER. It spells out the copy.
	perconaCopy = "CREATE TABLE _t_new (id INT PRIMARY KEY); "
	perconaSwap = "INSERT INTO _t_new (id) SELECT id FROM t; RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old; "
	addC        = "ALTER TABLE _t_new ADD c INT; "
)

const createIfMissing = "CREATE TABLE IF NOT EXISTS mine (id INT PRIMARY KEY); "

var targetOnlyCases = map[string]ruleCase{
	"without rules, a dropped database keeps the target's own": {
		onBoth: tableWith("t", 2) + "CREATE VIEW w AS SELECT 2; CREATE PROCEDURE q() DO 1", onTarget: tableWith("mine", 1) + ownObjects,
		history: tableWith("u", 3) + "DROP DATABASE @a; CREATE DATABASE @a; " + tableWith("@a.t", 4),
		want:    "a a.g(trigger) a.mine=1 a.p() a.t=4 a.v(view)",
	},
	"without rules, the source drops what it never had": {
		onTarget: tableWith("mine", 1) + ownObjects,
		history:  "DROP TABLE IF EXISTS mine; DROP VIEW IF EXISTS v; DROP PROCEDURE IF EXISTS p; DROP TRIGGER IF EXISTS g",
		want:     "a a.g(trigger) a.mine=1 a.p() a.v(view)",
	},
	"without rules, a database goes whole": {
		onBoth: tableWith("t", 2) + programs, history: tableWith("u", 3) + "DROP DATABASE @a",
	},
	"without rules, a database goes whole in the backlog": {
		onBoth:  tableWith("t", 2) + tableWith("unused") + programs,
		backlog: tableWith("u", 3) + "INSERT INTO t VALUES (4); DROP DATABASE @a",
	},
	"without rules, the source dropped the database before it was listed": {
		onBoth: tableWith("t", 2), onTarget: tableWith("mine", 1), backlog: "DROP DATABASE @a",
		stop: "or is the target's own", want: "a a.mine=1 a.t=2",
		afterSkip: "DROP TABLE t", wantAfterSkip: "a a.mine=1",
	},
	"an online change would lose an own foreign key": {
		onBoth: tableWith("t", 1), onTarget: tableWith("mine", 1) + "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES mine (id)",
		history: perconaCopy + addC + perconaSwap,
		stop:    "a foreign key", want: "a a._t_new=1 a.mine=1 a.t=1",
	},
	"an online change discards foreign keys that the pipeline saw added": {
		onBoth: tableWith("p", 1) + "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)",
		backlog: "ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES p (id); " + onlineChange("ADD c INT") +
			"CREATE TABLE u (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id)); INSERT INTO u VALUES (1); RENAME TABLE u TO v; " +
			ghostChange("v", "ADD c INT", "id") + "DROP TABLE p",
		want: "a a.t=1 a.v=1",
	},
	"an online change discards a foreign key that the source's old table shows": {
		onBoth:  tableWith("p", 1) + tableWith("t", 1) + "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES p (id)",
		history: perconaCopy + addC + "INSERT INTO _t_new VALUES (1, 1), (2, 2); RENAME TABLE t TO _t_old, _t_new TO t",
		want:    "a a._t_old=1 a.p=1 a.t=1,2",
	},
	"an online change would lose an own foreign key beside the source's": {
		onBoth:   tableWith("p", 1) + "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)",
		onTarget: "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES p (id)",
		history:  "ALTER TABLE t ADD CONSTRAINT theirs FOREIGN KEY (n) REFERENCES p (id); " + onlineChange("ADD c INT"),
		stop:     "a foreign key", want: "a a._t_new=1 a.p=1 a.t=1",
	},
	"a column that the source renames after an online change is not the target's own": {
		onBoth:  "CREATE TABLE t (id INT, n INT); INSERT INTO t VALUES (1, 1)",
		backlog: onlineChange("ADD c INT") + "ALTER TABLE t CHANGE n m INT",
		want:    "a a.t=1",
	},
	"the backlog drops an own table's name": {
		onTarget: tableWith("mine", 1), backlog: "DROP TABLE IF EXISTS mine",
		stop: "or is the target's own", want: "a a.mine=1",
	},
	"the backlog drops an own table's name and takes it": {
		onTarget: tableWith("mine", 1), backlog: "DROP TABLE IF EXISTS mine; " + tableWith("mine", 2),
		stop: "or is the target's own", want: "a a.mine=1",
		beforeResume: "RENAME TABLE mine TO saved", wantAfterSkip: "a a.mine=2 a.saved=1",
	},
	"the backlog replaces an own table": {
		onTarget: tableWith("mine", 1), backlog: "CREATE OR REPLACE TABLE mine (n INT)", onlyMariaDB: true,
		stop: "or is the target's own", want: "a a.mine=1",
	},
	"the backlog drops a table whose rows it has changed": {
		onBoth: tableWith("t", 1), backlog: "INSERT INTO t VALUES (2); DROP TABLE IF EXISTS t; " + tableWith("t", 3),
		want: "a a.t=3",
	},
	"the backlog would take over an own table": {
		onTarget: tableWith("mine", 1), backlog: createIfMissing + "INSERT INTO mine VALUES (2); " + createIfMissing,
		stop: "or is the target's own", want: "a a.mine=1",
		afterSkip: "DO 0", wantAfterSkip: "a a.mine=1,2",
	},
	"the backlog creates a table that is older if it does not exist": {
		onBoth: tableWith("mine", 1), backlog: "SET timestamp = UNIX_TIMESTAMP() + 5; " + createIfMissing + "INSERT INTO mine VALUES (2)",
		want: "a a.mine=1,2",
	},
	"without rules, an own view is not replaced": {
		onTarget: "CREATE VIEW v AS SELECT 1", history: "CREATE OR REPLACE VIEW v AS SELECT 2",
		stop: "the target's own @a.v", want: "a a.v(view)",
	},
	"an own table is not taken over through a route": {
		rules: "include @a.*; route @a.* @b.*", onTarget: "CREATE DATABASE @b; " + tableWith("@b.report", 1),
		history: "CREATE TABLE IF NOT EXISTS report (id INT PRIMARY KEY); TRUNCATE report; INSERT INTO report VALUES (2)",
		stop:    "take over the target's own @b.report", want: "a b b.report=1",
		afterSkip: "DO 0", wantAfterSkip: "a b b.report=2",
	},
	"an own procedure is not taken over": {
		onTarget: "CREATE PROCEDURE p() DO 1", history: "CREATE PROCEDURE IF NOT EXISTS p() DO 2; DROP PROCEDURE p",
		stop: "take over the target's own @a.p", want: "a a.p()",
	},
	"a table that both have is created if it does not exist": {
		onBoth: tableWith("t", 1), history: "CREATE TABLE IF NOT EXISTS t (id INT); INSERT INTO t VALUES (2)",
		want: "a a.t=1,2",
	},
	"an online change would lose own partitions": {
		onBoth: tableWith("t", 1), onTarget: "ALTER TABLE t PARTITION BY KEY () PARTITIONS 2",
		history: perconaCopy + addC + perconaSwap + "INSERT INTO t VALUES (2, 2)",
		stop:    "its partitions", want: "a a._t_new=1 a.t=1",
		afterSkip: "ALTER TABLE t ADD c INT; DROP TABLE _t_new", wantAfterSkip: "a a.t=1,2",
	},
	"an online change would lose an own trigger": {
		onBoth: tableWith("t", 1), onTarget: "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW DO 1",
		history: perconaCopy + addC + perconaSwap,
		stop:    "trigger g", want: "a a._t_new=1 a.g(trigger) a.t=1",
	},
	"an online change began before the pipeline": {
		onBoth: tableWith("t", 1) + perconaCopy + addC, onTarget: "ALTER TABLE t ADD note INT",
		history: perconaSwap,
		stop:    "has not seen the ALTER", want: "a a._t_new=1 a.t=1",
	},
	"an online change would round a kept value": {
		rules: archive, onBoth: "CREATE TABLE t (n DECIMAL(9,3), id INT PRIMARY KEY); INSERT INTO t VALUES (1.234, 1)",
		history: "DELETE FROM t; " + onlineChange("MODIFY n DECIMAL(9,1)"),
		stop:    "would change some of their values", want: "a a._t_new= a.t=1.234",
	},
	"an archive is rotated as the stop advises": {
		rules: archive, onBoth: tableWith("t", 1),
		history: rotation + "INSERT INTO t VALUES (2)",
		stop:    "copy the rows that must be kept back", want: "a a.t=1 a.t_new=",
		afterSkip: "RENAME TABLE t TO t_old, t_new TO t; INSERT INTO t SELECT * FROM t_old", wantAfterSkip: "a a.t=1,2",
	},
	"an archive is rotated onto a kept table": {
		rules: "skip @a.t* drop", onBoth: tableWith("t", 1),
		history: rotation + "INSERT INTO t VALUES (2); " + rotation + "INSERT INTO t VALUES (3)",
		stop:    "a filter has kept on the target", want: "a a.t=2 a.t_new= a.t_old=1",
		beforeResume: "RENAME TABLE t_old TO saved", wantAfterSkip: "a a.saved=1 a.t=3 a.t_old=2",
	},
	"a kept partition is in the way of a new one": {
		rules: archive, onBoth: partitioned + "ALTER TABLE t ADD PARTITION (PARTITION pm VALUES LESS THAN MAXVALUE); INSERT INTO t VALUES (50)",
		history: "ALTER TABLE t DROP PARTITION pm; ALTER TABLE t ADD PARTITION (PARTITION p3 VALUES LESS THAN (20)); INSERT INTO t VALUES (15)",
		stop:    "REORGANIZE PARTITION of the kept partition", want: "a a.t=1,2,3,50",
		afterSkip:     "ALTER TABLE t REORGANIZE PARTITION pm INTO (PARTITION p3 VALUES LESS THAN (20), PARTITION pm VALUES LESS THAN MAXVALUE)",
		wantAfterSkip: "a a.t=1,2,3,15,50",
	},
}

// runPercona runs the real pt-online-schema-change on a table of the scene's source.
func (s scene) runPercona(table, alter string) {
	host, port, err := net.SplitHostPort(s.source.Address)
	require.NoError(s, err)
	flags := []string{"--alter=" + alter, "--execute", "--no-version-check", "--no-check-alter", "--recursion-method=none",
		fmt.Sprintf("h=%s,P=%s,u=root,D=%s,t=%s", host, port, s.db, table)}
	lab.Output(s.T, lab.Command(s.T, "pt-online-schema-change", flags...))
}

func testOwnColumnsUnderPercona(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE t (id INT PRIMARY KEY, a INT, gone INT, at DATETIME DEFAULT '2001-01-01' ON UPDATE NOW(), KEY (gone), KEY old (at));
		INSERT INTO t (id, a) VALUES (1, 1), (2, 2)`)
	s.on(s.target, "ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'é', ADD KEY mine (a, note); UPDATE t SET note = CONCAT('n', id), at = at")
	r := s.start(using(kind), withRules(s, "skip @.t delete"))
	requireOwnPart := func(rows string) {
		r.catchUp()
		require.Equal(s, rows, s.target.Text("SELECT GROUP_CONCAT(a, note, YEAR(at) ORDER BY id) FROM "+s.db+".t"))
		require.Equal(s, "mine,PRIMARY", s.target.Text(
			"SELECT GROUP_CONCAT(DISTINCT index_name ORDER BY LOWER(index_name)) FROM information_schema.statistics WHERE table_schema = ?", s.db))
	}
	s.write("DELETE FROM t WHERE id = 1")
	s.runPercona("t", "MODIFY a BIGINT, DROP gone, DROP KEY old")
	s.write("INSERT INTO t (id, a) VALUES (3, 3)")
	requireOwnPart("1n12001,2n22001,3é2001")

	// gh-ost makes its copy with LIKE, which on the target has the own column but not its values.
	s.write(`CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho MODIFY id BIGINT; INSERT INTO _t_gho SELECT * FROM t;
		RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del`)
	requireOwnPart("1n12001,2n22001,3é2001")
}

// testOwnTableAfterRestart has each run list the source anew, ahead of the statements that make the table there.
func testOwnTableAfterRestart(s scene) {
	s.on(s.target, tableWith("mine", 1)+"DO 0")
	s.both("CREATE TABLE tick (n INT)")
	options := s.options()
	r := s.run(s.T, options)
	s.write("INSERT INTO tick VALUES (1)")
	r.catchUp()
	r.stop()
	s.write("DROP TABLE IF EXISTS mine; CREATE TABLE IF NOT EXISTS mine (id INT PRIMARY KEY); INSERT INTO mine VALUES (2)")
	for range 2 {
		r = s.run(s.T, options)
		r.fails("take over the target's own")
		r.stop()
	}
	s.on(s.target, "RENAME TABLE mine TO saved")
	s.run(s.T, options).catchUp()
	assert.Equal(s, " .mine=2 .saved=1 .tick=1", objectsIn(s.target, s.db))
}

func testKeptValues(s scene) {
	for _, test := range []struct {
		column, value, alter string
		stops                bool
	}{
		{"VARCHAR(9)", "'longlong'", "MODIFY c VARCHAR(3)", true},
		{"INT", "NULL", "MODIFY c INT NOT NULL", true},
		{"INT", "-1", "CHANGE c d INT UNSIGNED", true},
		{"DECIMAL(9,3)", "1.234", "MODIFY c DECIMAL(9,1)", true},
		{"DOUBLE", "1.23456789", "MODIFY c FLOAT", true},
		{"DATETIME(3)", "'2020-01-01 00:00:00.4'", "MODIFY c DATETIME", true},
		{"ENUM('a','b')", "'b'", "MODIFY c ENUM('a','c')", true},
		{"VARCHAR(9)", "'я'", "CONVERT TO CHARACTER SET latin1", true},
		{"VARCHAR(9)", "'я'", "MODIFY c VARCHAR(9), CHARSET latin1", true},
		{"INT", "5", "MODIFY c INT AS (id) STORED", true},
		{"INT", "5", "MODIFY c BIGINT, MODIFY id BIGINT AUTO_INCREMENT", false},
		{"INT", "5", "MODIFY c TINYINT NOT NULL", false},
		{"DECIMAL(9,3)", "1.2", "MODIFY c DECIMAL(9,1)", false},
		{"ENUM('a','b')", "'b'", "MODIFY c ENUM('b','c')", false},
		{"VARCHAR(9)", "'é'", "CONVERT TO CHARACTER SET latin1", false},
	} {
		s.Run(test.column+" "+test.alter, func(t *testing.T) {
			s := scene{s.pair, t, s.db}
			s.both(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, c %s); INSERT INTO t VALUES (1, %s)", test.column, test.value))
			read := func() string { return s.target.Text("SELECT CONCAT_WS('', c) FROM " + s.db + ".t") }
			before := read()
			r := s.start(withRules(s, "skip @.t delete"))
			s.write("DELETE FROM t; SET sql_mode = ''; ALTER TABLE t %s", test.alter)
			if !test.stops {
				r.catchUp()
				return
			}
			r.fails("would change values in column c")
			assert.Equal(t, before, read())
		})
	}
}
