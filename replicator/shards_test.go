package replicator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestShardsTakeDDL(t *testing.T) {
	scenes(t, map[string]func(scene){
		"one after another":                     bothWriters(testShardHistories),
		"in any order":                          bothWriters(testShardsInAnyOrder),
		"by hand":                               bothWriters(testShardChangeByHand),
		"stops":                                 testShardStops,
		"beside the table that it is routed to": testShardBesideItsTarget,
		"a new shard":                           testNewShard,
		"indexes":                               testShardIndexes,
		"a lost reply":                          testShardLostReply,
	})
}

// shards are two tables s1 and s2, which a pipeline merges into whole.
type shards struct {
	scene
	options replicator.Options
}

func newShards(s scene, kind writer.Kind) shards {
	const columns = " (id INT PRIMARY KEY, a INT, b INT, v VARCHAR(9))"
	s.write("DROP TABLE IF EXISTS s1, s2; CREATE TABLE s1 %s; CREATE TABLE s2 %[1]s", columns)
	s.on(s.target, "DROP TABLE IF EXISTS whole; CREATE TABLE whole"+columns)
	options := s.options()
	p := patterns(s.T, s.db+".s?", s.db+".whole")
	options.Writer = kind
	options.Workers = 2
	options.Rules.Routes = []rules.Route{{From: p[0], To: p[1]}}
	s.write("INSERT INTO s1 VALUES (1, 1, 2, 'é'); INSERT INTO s2 VALUES (2, -3, 4, 'x')")
	return shards{s, options}
}

// requireMerged compares the merged table with the shards, once they have the same columns again.
func (s shards) requireMerged() {
	s.Helper()
	columns := s.target.Text("SELECT GROUP_CONCAT(column_name ORDER BY ordinal_position) FROM information_schema.columns WHERE table_schema = ? AND table_name = 'whole'", s.db)
	require.Equal(s, len(s.source.Rows("SHOW COLUMNS FROM "+s.db+".s1")), strings.Count(columns, ",")+1)
	read := func(server *lab.Server, table string) (all []string) {
		for _, row := range server.Rows("SELECT CONCAT_WS('|', QUOTE(" + strings.ReplaceAll(columns, ",", "), QUOTE(") + ")) AS line FROM " + s.db + "." + table) {
			all = append(all, row.Text("line"))
		}
		return all
	}
	require.ElementsMatch(s, slices.Concat(read(s.source, "s1"), read(s.source, "s2")), read(s.target, "whole"))
	require.Equal(s, "OK", s.target.Rows("CHECK TABLE " + s.db + ".whole")[0].Text("msg_text"))
}

// shardHistories are steps that leave both shards with the same columns.
var shardHistories = map[string][]string{
	"add": {
		"ALTER TABLE s1 ADD c INT NOT NULL DEFAULT 7 AFTER id",
		"INSERT INTO s1 VALUES (3, 30, 31, 32, 'a'); INSERT INTO s2 VALUES (4, 41, 42, 'b'), (6, NULL, 62, NULL); UPDATE s2 SET a = b, id = id + 10; DELETE FROM s2 WHERE id = 16",
		"ALTER TABLE s2 ADD COLUMN c INTEGER DEFAULT '7' NOT NULL AFTER id",
		"INSERT INTO s2 VALUES (8, 80, 81, 82, 'c')",
	},
	"add in two orders, then drop": {
		"ALTER TABLE s1 ADD x INT; ALTER TABLE s2 ADD y INT DEFAULT 5",
		"INSERT INTO s1 VALUES (3, 0, 0, '', 33); INSERT INTO s2 VALUES (4, 0, 0, '', 44)",
		"ALTER TABLE s1 ADD y INT DEFAULT 5; ALTER TABLE s2 ADD x INT",
		"INSERT INTO s1 VALUES (5, 0, 0, '', 51, 52); INSERT INTO s2 VALUES (6, 0, 0, '', 62, 61)",
		"ALTER TABLE s2 DROP x; INSERT INTO s2 VALUES (8, 0, 0, '', 82); UPDATE s1 SET x = y + 1",
		"ALTER TABLE s1 DROP x",
	},
	"drop one and add another": {
		"ALTER TABLE s1 DROP a, ADD z INT AFTER id",
		"INSERT INTO s1 VALUES (3, 31, 32, 'a'); INSERT INTO s2 VALUES (4, 41, 42, 'b')",
		"ALTER TABLE s2 DROP a, ADD z INT AFTER id",
	},
	"no default": {
		"ALTER TABLE s1 ADD (%s)", "INSERT INTO s2 VALUES (4, 41, 42, 'b')", "ALTER TABLE s2 ADD (%s)",
	},
	"generated": {
		"ALTER TABLE s1 ADD g INT AS (a + b) STORED, ADD h INT AS (a * 2) VIRTUAL, ADD KEY (h)",
		"INSERT INTO s2 VALUES (4, 41, 42, 'b'); UPDATE s2 SET a = a + 1",
		"ALTER TABLE s2 ADD g INT AS (a+b) STORED, ADD h INT AS (a*2) VIRTUAL, ADD KEY (h)",
	},
	"widen": {
		"ALTER TABLE s1 ADD (%s)", "ALTER TABLE s2 ADD (%s)",
		"ALTER TABLE s1 " + widen,
		`UPDATE s2 SET d = -123.45, at = '2024-01-02 03:04:05.6', e = 'y', ch = 'é', tx = 'text', u = 4000000000; UPDATE s1 SET a = 1 << 40, e = 'z';
			INSERT INTO s2 SET id = 4, a = -5, v = 'éé', d = 0.01, at = 20240101, e = 1, ch = '', tx = '', u = 0, f = 0, t = 0, st = '', bits = 1, bin = 'a', y = 0`,
		"ALTER TABLE s2 " + widen,
	},
	"latin1 to utf8mb4": {
		"ALTER TABLE s1 ADD " + latin1Columns, "ALTER TABLE s2 ADD " + latin1Columns,
		"ALTER TABLE s1 MODIFY l VARCHAR(200) CHARSET utf8mb4; UPDATE s2 SET l = REPEAT('é', 200), ch = 'ü'",
		"ALTER TABLE s1 CONVERT TO CHARACTER SET utf8mb4",
		`INSERT INTO s2 VALUES (4, 0, 0, 'я', _latin1 x'7F8081829D9FA0FF', '€€', 'Ã©', 'b'); UPDATE s2 SET tx = REPEAT('€', 99) WHERE id = 2;
			UPDATE s1 SET l = 'я', ch = '😀', tx = 'é'`,
		"ALTER TABLE s2 CONVERT TO CHARACTER SET utf8mb4; INSERT INTO s2 VALUES (6, 0, 0, '', 'я', 'é', '😀', 'a')",
	},
	"rename and move": {
		"ALTER TABLE s1 CHANGE a renamed INT AFTER b",
		"INSERT INTO s1 VALUES (3, 31, 32, 'a'); INSERT INTO s2 VALUES (4, 41, 42, 'b')",
		"ALTER TABLE s2 CHANGE a renamed INT AFTER b",
		"INSERT INTO s2 VALUES (6, 61, 62, 'b')",
	},
	"each shard runs all its migrations": {
		"ALTER TABLE s1 ADD c INT DEFAULT 1; ALTER TABLE s1 MODIFY c BIGINT DEFAULT 1; ALTER TABLE s1 MODIFY b INT NOT NULL",
		"INSERT INTO s2 VALUES (4, 41, NULL, 'b'); ALTER TABLE s2 ADD c INT DEFAULT 1; UPDATE s2 SET c = -1, b = 0",
		"ALTER TABLE s2 MODIFY c BIGINT DEFAULT 1; ALTER TABLE s2 MODIFY b INT NOT NULL",
	},
	"minimal images": {
		"ALTER TABLE s1 ADD j JSON FIRST, ADD c INT DEFAULT 7; ALTER TABLE s1 ADD k JSON; ALTER TABLE s2 ADD k JSON",
		`SET binlog_row_image = MINIMAL /*!80003 , binlog_row_value_options = PARTIAL_JSON */; UPDATE s2 SET b = 9, k = JSON_OBJECT('long', REPEAT('x', 99), 'n', 1);
			INSERT INTO s2 (id, b) VALUES (4, 42); UPDATE s2 SET k = JSON_REPLACE(k, '$.n', 2)`,
		"ALTER TABLE s2 ADD j JSON FIRST, ADD c INT DEFAULT 7",
	},
}

const (
	manyTypes = `d DECIMAL(5,2) NOT NULL, at DATETIME(1) NOT NULL DEFAULT '2000-01-01', e ENUM('x','y') NOT NULL, ch CHAR(70) NOT NULL, tx TEXT NOT NULL,
		u INT UNSIGNED NOT NULL, f DOUBLE NOT NULL, t TIME(2) NOT NULL, st SET('p') NOT NULL, bits BIT(9) NOT NULL, bin BINARY(3) NOT NULL, y YEAR NOT NULL`
	latin1Columns = "(l VARCHAR(200) CHARSET latin1, ch CHAR(2) CHARSET latin1, tx TEXT CHARSET latin1, e ENUM('a','b') CHARSET latin1)"
	widen         = `MODIFY id BIGINT AUTO_INCREMENT, MODIFY a BIGINT, MODIFY v VARCHAR(300), MODIFY d DECIMAL(25,11) NOT NULL, MODIFY at DATETIME(6) NOT NULL,
		MODIFY e ENUM('x','y','z') NOT NULL, MODIFY ch TEXT NOT NULL, MODIFY tx LONGTEXT NOT NULL, MODIFY u BIGINT NOT NULL`
)

// testShardHistories plays each history twice: with a restart after each step, and with all the steps in the backlog.
func testShardHistories(s scene, kind writer.Kind) {
	for name, steps := range shardHistories {
		for _, way := range []string{"restarts", "backlog"} {
			s.Run(name+" with "+way, func(t *testing.T) {
				m := newShards(scene{s.pair, t, s.db}, kind)
				for i, step := range steps {
					m.on(m.source, strings.ReplaceAll(step, "%s", manyTypes))
					if way == "restarts" || i == len(steps)-1 {
						r := m.run(t, m.options)
						r.catchUp()
						r.stop()
					}
				}
				m.requireMerged()
			})
		}
	}
}

// migrations can be run in this order by each shard, however far ahead the other is.
var migrations = []string{
	"ADD c INT NOT NULL DEFAULT 3 AFTER id", "DROP a", "ADD d INT FIRST, ADD INDEX k (d)", "MODIFY b BIGINT", "CHANGE b e BIGINT",
	"ADD f SMALLINT NOT NULL", "MODIFY c INT NOT NULL DEFAULT 3 AFTER f", "MODIFY f INT NOT NULL", "DROP INDEX k", "DROP d", "ADD UNIQUE u (id, c)",
}

// testShardsInAnyOrder interleaves the shards' migrations with writes, while the pipeline is now running and now far behind.
func testShardsInAnyOrder(s scene, kind writer.Kind) {
	seeds := uint64(2)
	if lab.Full() {
		seeds = 40
	}
	for seed := range seeds {
		s.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newShards(scene{s.pair, t, s.db}, kind)
			random := rand.New(rand.NewPCG(seed, 0))
			left := [2][]string{migrations, migrations}
			var r *running
			for id := 3; len(left[0])+len(left[1]) > 0; id++ {
				shard := random.IntN(2)
				if len(left[shard]) > 0 {
					m.write("ALTER TABLE s%d %s", shard+1, left[shard][0])
					left[shard] = left[shard][1:]
				}
				m.writeRandomRow(random, id)
				if r == nil && random.IntN(6) == 0 {
					r = m.run(t, m.options)
				} else if r != nil && random.IntN(3) == 0 {
					r.stop()
					r = nil
				}
			}
			if r == nil {
				r = m.run(t, m.options)
			}
			r.catchUp()
			m.requireMerged()
		})
	}
}

// writeRandomRow inserts a row into one shard, and changes an older one.
func (s shards) writeRandomRow(random *rand.Rand, id int) {
	table := fmt.Sprint("s", 1+random.IntN(2))
	var assignments []string
	for _, column := range s.source.Rows("SHOW COLUMNS FROM " + s.db + "." + table + " WHERE field <> 'id'") {
		assignments = append(assignments, fmt.Sprint(column.Text("field"), " = ", random.IntN(2000)-1000))
	}
	s.write("INSERT INTO %s SET id = %d, %s; UPDATE %[1]s SET %[4]s WHERE id = %[5]d",
		table, id, strings.Join(assignments, ", "), assignments[random.IntN(len(assignments))], random.IntN(id))
}

// testShardChangeByHand follows the advice of a stop, while the second shard still has the old type.
func testShardChangeByHand(s scene, kind writer.Kind) {
	m := newShards(s, kind)
	r := m.run(s.T, m.options)
	const change = " MODIFY a BIGINT, ADD c INT DEFAULT 7 FIRST, ADD CHECK (b > 0)"
	s.write("ALTER TABLE s1 %s; INSERT INTO s2 VALUES (4, -41, 42, 'b'); INSERT INTO s1 VALUES (30, 3, 31, 32, 'a'); ALTER TABLE s2 %[1]s", change)
	first := r.fails(s.db+".s1", "by hand")
	s.on(s.target, "ALTER TABLE whole"+change)
	require.NoError(s, r.Skip(patiently(s.T), first.FailedAt))
	require.NoError(s, r.Skip(patiently(s.T), r.fails(s.db+".s2", "by hand").FailedAt))
	s.write("INSERT INTO s2 VALUES (60, 6, 61, 62, 'c')")
	r.catchUp()
	m.requireMerged()
}

// testShardStops has changes after which the merged table would not hold a shard's values.
func testShardStops(s scene) {
	for _, test := range []struct{ history, stop string }{
		{"ALTER TABLE s1 ADD c INT DEFAULT 1; ALTER TABLE s2 ADD c INT DEFAULT 2", "another default"},
		{"ALTER TABLE s1 ADD c INT; ALTER TABLE s2 ADD c DATE", "type that differs"},
		{"ALTER TABLE s1 ADD c DATETIME(6) DEFAULT NOW(6); ALTER TABLE s2 ADD c DATETIME(6) DEFAULT NOW(6)", "not a constant"},
		{"ALTER TABLE s1 ADD c DATETIME ON UPDATE NOW(); UPDATE s2 SET a = 5; ALTER TABLE s2 ADD c DATETIME ON UPDATE NOW()", "has ON UPDATE"},
		{"ALTER TABLE s1 DROP a; ALTER TABLE s1 ADD a INT", "before the shard dropped it"},
		{"ALTER TABLE s1 ADD c INT DEFAULT 1; ALTER TABLE s1 ALTER c SET DEFAULT 2; ALTER TABLE s2 ADD c INT DEFAULT 2", "another default"},
		{"ALTER TABLE s1 ALTER a SET DEFAULT 2; SET binlog_row_image = MINIMAL; INSERT INTO s2 (id) VALUES (4)", "default"},
		{"SET sql_mode = ''; ALTER TABLE s2 MODIFY a INT UNSIGNED", "not only wider"},
		{"ALTER TABLE s1 ADD n INT AUTO_INCREMENT UNIQUE", "by itself"},
		{"ALTER TABLE s1 CONVERT TO CHARACTER SET latin1", "from utf8mb4 to latin1"},
		{"ALTER TABLE s1 DROP id", "key"},
	} {
		m := newShards(s, writer.Auto)
		r := m.run(s.T, m.options)
		s.write("%s", test.history)
		r.fails(s.db+".whole", test.stop)
		r.stop()
	}
}

func testShardBesideItsTarget(s scene) {
	s.write("CREATE TABLE a (id INT PRIMARY KEY, c INT)")
	s.both("CREATE TABLE t (id INT PRIMARY KEY, c INT); INSERT INTO t VALUES (1, 7)")
	p := patterns(s.T, s.db+".a", s.db+".t")
	r := s.start(func(o *replicator.Options) { o.Rules.Routes = []rules.Route{{From: p[0], To: p[1]}} })
	s.write("ALTER TABLE a DROP c; INSERT INTO a VALUES (2); INSERT INTO t VALUES (3, 9)")
	r.catchUp()
	require.Equal(s, "1:7,2:-,3:9", s.target.Text("SELECT GROUP_CONCAT(id, ':', IFNULL(c, '-') ORDER BY id) FROM "+s.db+".t"))
}

func testNewShard(s scene) {
	m := newShards(s, writer.Auto)
	s.write("ALTER TABLE s1 ADD c INT; ALTER TABLE s2 ADD c INT; CREATE TABLE s3 LIKE s1; INSERT INTO s3 VALUES (3, 0, 0, '', 33)")
	m.run(s.T, m.options).catchUp()
	require.EqualValues(s, 33, s.target.Int("SELECT c FROM "+s.db+".whole WHERE id = 3"))
}

func testShardIndexes(s scene) {
	m := newShards(s, writer.Auto)
	r := m.run(s.T, m.options)
	for _, step := range []struct{ history, want string }{
		{"CREATE INDEX k ON s1 (a); ALTER TABLE s1 ADD INDEX (b)", "b(b) k(a)"},
		{"ALTER TABLE s2 ADD KEY k (a), ADD INDEX (b)", "b(b) k(a)"},
		{"DROP INDEX k ON s1; ALTER TABLE s2 DROP INDEX b, ADD INDEX b (b, a)", "b(b) b(a) k(a)"},
		{"DROP INDEX k ON s2; DROP INDEX b ON s1; DROP INDEX b ON s2", ""},
		{"CREATE UNIQUE INDEX u ON s1 (v(3)); INSERT INTO s2 VALUES (4, 0, 0, 'x')", "u(v)"},
		{"DELETE FROM s2 WHERE id = 4; CREATE UNIQUE INDEX u ON s2 (v(3))", "u(v)!"},
		{"DROP INDEX u ON s2; INSERT INTO s2 VALUES (4, 0, 0, 'x')", "u(v)"},
		{"DROP INDEX u ON s1", ""},
	} {
		s.write("%s", step.history)
		r.catchUp()
		require.Equal(s, step.want, s.target.Text(`SELECT IFNULL(GROUP_CONCAT(index_name, '(', column_name, ')', IF(non_unique, '', '!')
			ORDER BY index_name, seq_in_index SEPARATOR ' '), '') FROM information_schema.statistics
			WHERE table_schema = ? AND table_name = 'whole' AND index_name <> 'PRIMARY'`, s.db), step.history)
	}
	m.requireMerged()
}

// testShardLostReply has each ALTER of the merged table succeed unseen, so that it is tried again from the saved shapes.
func testShardLostReply(s scene) {
	m := newShards(s, writer.Auto)
	trap := lab.NewTrap(s.T, s.target.Address)
	m.options.Target.Address = trap.Address
	r := m.run(s.T, m.options)
	defer r.stop()
	for _, history := range []string{
		"ALTER TABLE s1 CHANGE a c INT, DROP b; INSERT INTO s2 VALUES (4, 41, 42, 'b')",
		"ALTER TABLE s2 CHANGE a c INT, DROP b; INSERT INTO s2 VALUES (6, 61, 'c')",
	} {
		r.catchUp()
		trap.LoseReplyTo("ALTER TABLE `")
		s.write("%s", history)
		r.catchUp()
		require.True(s, trap.ReplyLost())
	}
	m.requireMerged()
}
