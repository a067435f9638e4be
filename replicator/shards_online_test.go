package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestShardsTakeOnlineChanges(t *testing.T) {
	tests := map[string]func(scene){
		"each kind of change":              bothWriters(testShardOnlineChanges),
		"the real pt-online-schema-change": testShardsUnderPercona,
		"a change that began earlier":      testShardChangeUnseen,
		"stops":                            testShardOnlineStops,
	}
	for name, route := range map[string]string{"one name": "route @a.* @c.t", "the shard's name": "route @?.t @c.t", "any name": "route @?.* @c.*"} {
		tests["working tables are left out under a route to "+name] = ruleCase{
			rules: route, onSource: tableWith("t", 1), onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1),
			history: perconaTrigger("t") + onlineChange("ADD c INT") + ghostChange("t", "ADD d INT", "id") + "INSERT INTO t VALUES (2, 2, 2)",
			want:    "a c c.t=1,2",
		}.play
	}
	for name, c := range lookalikeCases {
		tests[name] = c.play
	}
	scenes(t, tests)
}

// lookalikeCases have ordinary tables that are named like a shard's working tables.
var lookalikeCases = map[string]ruleCase{
	"rows of an ordinary table with a copy's name": {
		rules: "route @?.* @c.*", onSource: tableWith("t", 1), onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1),
		history: tableWith("_t_new", 2) + "INSERT INTO t VALUES (3)",
		stop:    "named like a working table of shard @a.t", want: "a c c.t=1",
	},
	"rows of an ordinary table with a retired table's name": {
		rules: "route @?.* @c.*", onSource: tableWith("t", 1) + perconaTrigger("t"), onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1),
		history: tableWith("_t_del", 2),
		stop:    "named like a working table", want: "a c c.t=1",
	},
	"an ordinary table with a copy's name is dropped": {
		rules: "route @?.* @c.*", onSource: tableWith("t", 1) + tableWith("_t_new", 2),
		onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1) + tableWith("@c._t_new", 2),
		history:  "DROP TABLE _t_new",
		stop:     "named like a working table", want: "a c c._t_new=2 c.t=1",
	},
	"an ordinary table with a copy's name is truncated": {
		rules: "route @a.* @c.t", onSource: tableWith("t", 1) + tableWith("_t_new", 2), onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1, 2),
		history: "TRUNCATE _t_new",
		stop:    "named like a working table", want: "a c c.t=1,2",
	},
	"an ordinary table with a copy's name is spelled out": {
		rules: "route @?.* @c.*; include @a.* @a._t_new", onSource: tableWith("t", 1), onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1),
		history: tableWith("_t_new", 2),
		want:    "a c c._t_new=2 c.t=1",
	},
	"another tool's copy is excluded": {
		rules: "route @?.* @c.*; exclude @a._*_new", onSource: tableWith("t", 1), onTarget: "CREATE DATABASE @c; " + tableWith("@c.t", 1),
		history: onlineChange("ADD c INT") + "INSERT INTO t VALUES (2, 2)",
		want:    "a c c.t=1,2",
	},
}

// perconaTrigger stands for the triggers that pt-online-schema-change puts on a table before it fills the copy.
func perconaTrigger(table string) string {
	return fmt.Sprintf("CREATE TRIGGER pt_osc_%s_del AFTER DELETE ON %[1]s FOR EACH ROW DELETE FROM _%[1]s_new WHERE id = OLD.id; ", table)
}

// ghostChange is what gh-ost logs for an ALTER of a table. Columns lists those whose values it copies.
func ghostChange(table, alter, columns string) string {
	return strings.NewReplacer("TBL", table, "CLAUSES", alter, "COLUMNS", columns).Replace(`
		CREATE TABLE _TBL_ghc (id INT PRIMARY KEY); INSERT INTO _TBL_ghc VALUES (1);
		CREATE TABLE _TBL_gho LIKE TBL; ALTER TABLE _TBL_gho CLAUSES; ALTER TABLE _TBL_gho AUTO_INCREMENT=9;
		INSERT IGNORE INTO _TBL_gho (COLUMNS) SELECT COLUMNS FROM TBL;
		CREATE TABLE _TBL_del (id INT); DROP TABLE _TBL_del; RENAME TABLE TBL TO _TBL_del, _TBL_gho TO TBL; DROP TABLE _TBL_ghc, _TBL_del; `)
}

// testShardOnlineChanges writes to the second shard between the two changes, with a restart after each step and with a backlog.
func testShardOnlineChanges(s scene, kind writer.Kind) {
	const write = "INSERT INTO s2 VALUES (4, 41, 42, 'b'); UPDATE s2 SET a = 7"
	for name, steps := range map[string][]string{
		"add":          {ghostChange("s1", "ADD c INT DEFAULT 5", "id,a,b,v"), write, ghostChange("s2", "ADD c INT DEFAULT 5", "id,a,b,v")},
		"drop":         {ghostChange("s1", "DROP a", "id,b,v"), write, ghostChange("s2", "DROP a", "id,b,v")},
		"then a plain": {ghostChange("s1", "ADD c INT AFTER id, MODIFY a BIGINT", "id,a,b,v"), write, "ALTER TABLE s2 ADD c INT AFTER id, MODIFY a BIGINT"},
	} {
		for _, way := range []string{"restarts", "backlog"} {
			s.Run(name+" with "+way, func(t *testing.T) {
				m := newShards(scene{s.pair, t, s.db}, kind)
				for _, step := range steps {
					m.on(m.source, strings.TrimSuffix(step, "; "))
					if way == "restarts" {
						r := m.run(t, m.options)
						r.catchUp()
						r.stop()
					}
				}
				m.write("UPDATE s1 SET b = 8; UPDATE s2 SET b = 9")
				m.run(t, m.options).catchUp()
				m.requireMerged()
			})
		}
	}
}

func testShardsUnderPercona(s scene) {
	m := newShards(s, writer.Auto)
	r := m.run(s.T, m.options)
	const change = "CHANGE b bb INT, DROP a, ADD c INT DEFAULT 5"
	s.runPercona("s1", change)
	s.write("INSERT INTO s1 VALUES (3, 32, 'a', 33); INSERT INTO s2 VALUES (4, 41, 42, 'b')")
	r.catchUp()
	require.EqualValues(s, 41, s.target.Int("SELECT a FROM "+s.db+".whole WHERE id = 4"))
	s.runPercona("s2", change)
	s.write("UPDATE s2 SET c = bb")
	r.catchUp()
	m.requireMerged()
}

// testShardChangeUnseen follows the advice for a copy that was altered before the pipeline's start, while the roll-out goes on.
func testShardChangeUnseen(s scene) {
	m := newShards(s, writer.Auto)
	const change = "ADD c INT DEFAULT 5"
	s.source.ExecUnlogged(fmt.Sprintf("CREATE TABLE %s._s1_new LIKE %[1]s.s1; ALTER TABLE %[1]s._s1_new %s", s.db, change))
	s.write("%s DO 0", perconaTrigger("s1"))
	s.write("INSERT INTO _s1_new (id, a, b, v) SELECT * FROM s1; RENAME TABLE s1 TO _s1_old, _s1_new TO s1; DROP TABLE _s1_old")
	s.write("UPDATE s2 SET a = 4; UPDATE s1 SET c = 6; %s UPDATE s2 SET c = 7", ghostChange("s2", change, "id,a,b,v"))
	r := m.run(s.T, m.options)
	stopped := r.fails("drop a column only once no shard has it")
	s.on(s.target, "ALTER TABLE whole "+change)
	require.NoError(s, r.Skip(patiently(s.T), stopped.FailedAt))
	r.catchUp()
	m.requireMerged()
}

// testShardOnlineStops has changes after which a tool's copy may hold other rows than an ALTER would have left.
func testShardOnlineStops(s scene) {
	for alter, stop := range map[string]string{
		"ADD UNIQUE (a)":                 "left rows out",
		"MODIFY a INT NOT NULL":          "not only wider",
		"ADD c DATETIME DEFAULT NOW()":   "while it copied",
		"DROP a, ADD a INT DEFAULT 1000": "keeps its values",
	} {
		m := newShards(s, writer.Auto)
		r := m.run(s.T, m.options)
		s.write("%s DO 0", ghostChange("s1", alter, "id,a,b,v"))
		r.fails(s.db+".whole", stop)
		r.stop()
	}
}
