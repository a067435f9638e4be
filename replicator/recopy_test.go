package replicator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// recopy orders a copy, and waits until it is whole.
func (r *running) recopy(pattern string) replicator.RecopyReport {
	r.t.Helper()
	report, err := r.Recopy(patiently(r.t), pattern)
	require.NoError(r.t, err)
	r.catchUp()
	return report
}

func tablePattern(database, table string) replicator.Pattern {
	return replicator.Pattern{Schema: database, Table: table}
}

func TestRecopyAndWiderRules(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84) {
		p := startPair(t, v, v)
		run := func(name string, test func(*testing.T, pair)) {
			t.Run(string(v)+"/"+name, func(t *testing.T) { test(t, p) })
		}
		run("wider rules copy the new tables while the others go on", testWiderRules)
		run("a new shard joins a merged table", testShardJoinsCopy)
		run("recopy ends a stop on wider rules", testRecopyAfterWiderRules)
		run("recopy ends a stop on DDL", testRecopyAfterDDL)
		run("recopy takes cascades along, and keeps other children going", testRecopyWithForeignKeys)
		run("recopy refuses to drop rows that a filter has kept", testRecopyOfFiltered)
		run("recopy refuses to drop the target's own table", testRecopyOfOwnTable)
		run("recopy of everything drops what has gone, also after one of a table", testRecopyTwice)
		run("a recopy that has yet to begin makes no table the pipeline's", testOwnTableAfterRecopy)
		run("a second recopy still drops what has gone", testRecopyOfEverythingTwice)
		run("recopy knows which table a RENAME has met", testRecopyAfterRenameOntoOwnTable)
		run("recopy refuses a parent of the target's own table", testRecopyOfOwnTablesParent)
		run("shards go on being altered after a copy", testCopyBetweenShardAlters)
		run("recopy ends a stop on a purged binlog", testRecopyAfterPurge)
	}
}

func testWiderRules(t *testing.T, p pair) {
	p.source.Exec(`CREATE DATABASE narrow; CREATE TABLE narrow.a (id INT PRIMARY KEY); CREATE DATABASE wider; USE wider;` + plainTable +
		`; CREATE VIEW wider.v AS SELECT id FROM wider.t`)
	o := p.rangeOptions("narrow")
	r := p.run(t, o)
	r.catchUp()
	r.stop()
	p.source.Exec("ALTER TABLE wider.t COMMENT ''; DELETE FROM wider.t WHERE id = 5; INSERT INTO narrow.a VALUES (1)")
	release := p.blockCopy(t, "wider")
	o.Rules = p.copyOptions("narrow", "wider").Rules
	r = p.run(t, o)
	assert.Equal(t, status.PipelineCopying, r.awaitFirstRange().State)
	p.source.Exec("INSERT INTO narrow.a VALUES (2)")
	lab.Wait(t, "the other table to go on", func() bool { return p.target.Int("SELECT COUNT(*) FROM narrow.a") == 2 })
	release()
	r.catchUp()
	r.verifies()
}

func testShardJoinsCopy(t *testing.T, p pair) {
	p.source.Exec(`CREATE DATABASE part_1; USE part_1;` + largeTable + `; CREATE DATABASE part_2; CREATE TABLE part_2.t LIKE t; CREATE DATABASE part_3; CREATE TABLE part_3.t LIKE t;
		INSERT INTO part_2.t SELECT -id, k, '' FROM t WHERE id < 100; INSERT INTO part_3.t VALUES (0, 0, '')`)
	o := p.copyOptions("part_1", "part_2")
	o.Rules.Routes = []replicator.Route{{From: tablePattern("part_*", "t"), To: tablePattern("merged", "t")}}
	p.copyFirstRange(t, o, "merged")
	p.source.Exec("ALTER TABLE part_2.t ADD x INT FIRST; UPDATE part_1.t SET id = id + 20000 WHERE id = 3; UPDATE part_2.t SET x = 1")
	r := p.run(t, o)
	r.catchUp()
	r.stop()
	o.Rules.Include = p.copyOptions("part_*").Rules.Include
	r = p.run(t, o)
	r.catchUp()
	assert.EqualValues(t, 1, r.Stats().Totals.CopiedRows)
	r.verifies()
	assert.Len(t, r.recopy("part_3.t").Tables, 3)
	r.verifies()
}

func testRecopyAfterWiderRules(t *testing.T, p pair) {
	o := p.options()
	o.Rules.Include = []replicator.Pattern{tablePattern("dumped", "a")}
	p.source.Exec("CREATE DATABASE dumped; USE dumped; CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO b VALUES (1)")
	r := p.run(t, o)
	r.catchUp()
	r.stop()
	o.Rules = p.copyOptions("dumped").Rules
	r = p.run(t, o)
	r.fails("truelag pipeline recopy " + o.Name + " dumped.b")
	_, err := r.Recopy(patiently(t), "dumped.typo")
	assert.ErrorContains(t, err, "matches no table")
	assert.Equal(t, "copying dumped.b again", r.recopy("dumped.b").String())
	p.same(t, "dumped")
}

func testRecopyAfterDDL(t *testing.T, p pair) {
	p.source.Exec("CREATE DATABASE random; USE random; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE other LIKE t; INSERT INTO t VALUES (1)")
	o := p.copyOptions("random")
	r := p.run(t, o)
	r.catchUp()
	p.target.Exec("ALTER TABLE random.t ADD x INT")
	p.source.Exec("USE random; ALTER TABLE t ADD x CHAR(3) DEFAULT 'abc'; INSERT INTO t (id) VALUES (2); INSERT INTO other VALUES (1); ALTER TABLE t ADD y INT")
	r.fails("truelag pipeline recopy " + o.Name + " random.t")
	r.recopy("random.t")
	p.same(t, "random")
}

func testRecopyWithForeignKeys(t *testing.T, p pair) {
	p.source.Exec(`CREATE DATABASE family; USE family; CREATE TABLE parent (id INT PRIMARY KEY);
		CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE TABLE friend (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id));
		INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child VALUES (1), (2)`)
	r := p.run(t, p.copyOptions("family"))
	r.catchUp()
	require.NoError(t, r.Pause(patiently(t)))
	report, err := r.Recopy(patiently(t), "family.child")
	require.NoError(t, err)
	assert.Equal(t, "it stays paused, and copies family.child, family.parent again when you resume it", report.String())
	p.source.Exec("INSERT INTO family.friend VALUES (3); DELETE FROM family.parent WHERE id = 1")
	require.NoError(t, r.Resume())
	r.catchUp()
	p.same(t, "family")
}

func testRecopyOfFiltered(t *testing.T, p pair) {
	p.source.Exec("CREATE DATABASE archive; CREATE TABLE archive.t (id INT PRIMARY KEY); INSERT INTO archive.t VALUES (1)")
	o := p.copyOptions("archive")
	o.Rules.Filters = []replicator.Filter{{Tables: tablePattern("archive", "t"), Skip: []replicator.Action{"delete"}}}
	r := p.run(t, o)
	r.catchUp()
	p.source.Exec("DELETE FROM archive.t")
	for _, pattern := range []string{"archive.t", ""} {
		_, err := r.Recopy(patiently(t), pattern)
		assert.ErrorContains(t, err, "a filter may have kept rows")
	}
	r.catchUp()
	assert.EqualValues(t, 1, p.target.Int("SELECT COUNT(*) FROM archive.t"))
}

func testRecopyOfOwnTable(t *testing.T, p pair) {
	p.source.Exec("CREATE DATABASE clash; CREATE TABLE clash.a (id INT PRIMARY KEY)")
	o := p.copyOptions("clash")
	o.Rules.Routes = []replicator.Route{{From: tablePattern("clash", "*"), To: tablePattern("clashed", "*")}}
	r := p.run(t, o)
	r.catchUp()
	require.NoError(t, r.Pause(patiently(t)))
	p.target.Exec("CREATE TABLE clashed.own (id INT PRIMARY KEY); INSERT INTO clashed.own VALUES (7)")
	p.source.Exec("CREATE TABLE clash.own (id INT PRIMARY KEY); INSERT INTO clash.own VALUES (1)")
	refuses := func() {
		for _, pattern := range []string{"clashed.own", ""} {
			_, err := r.Recopy(patiently(t), pattern)
			require.ErrorContains(t, err, "the target has a table of its own")
		}
	}
	refuses()
	require.NoError(t, r.Resume())
	r.fails("1050")
	assert.NotContains(t, r.Stats().Error, "recopy")
	refuses()

	p.target.Exec("RENAME TABLE clashed.own TO clashed.saved")
	r.recopy("")
	assert.EqualValues(t, 7, p.target.Int("SELECT id FROM clashed.saved"))
	assert.EqualValues(t, 1, p.target.Int("SELECT id FROM clashed.own"))
}

func testRecopyTwice(t *testing.T, p pair) {
	p.source.Exec("CREATE DATABASE twice; USE twice; CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE gone LIKE a; CREATE TABLE old LIKE a")
	o := p.copyOptions("twice")
	r := p.run(t, o)
	r.catchUp()
	require.NoError(t, r.Pause(patiently(t)))
	p.source.Exec("USE twice; CREATE TABLE alike LIKE a; DROP TABLE gone; RENAME TABLE old TO new")
	_, err := r.Recopy(patiently(t), "twice.a")
	require.NoError(t, err)
	require.NoError(t, r.Resume())
	r.fails("copy everything again with `truelag pipeline recopy " + o.Name + "`")
	r.recopy("")
	p.same(t, "twice")
	r.verifies()
}

func testOwnTableAfterRecopy(t *testing.T, p pair) {
	for i, first := range []string{"", "a"} {
		db := fmt.Sprint("pending_", i)
		p.source.Exec("CREATE DATABASE " + db + "; CREATE TABLE " + db + ".a (id INT PRIMARY KEY); INSERT INTO " + db + ".a VALUES (1)")
		r := p.run(t, p.copyOptions(db))
		r.catchUp()
		p.target.Exec("CREATE TABLE " + db + ".own (id INT PRIMARY KEY); INSERT INTO " + db + ".own VALUES (7)")
		require.NoError(t, r.Pause(patiently(t)))
		if first != "" {
			first = db + "." + first
		}
		_, err := r.Recopy(patiently(t), first)
		require.NoError(t, err)
		p.source.Exec("CREATE TABLE " + db + ".own (id INT PRIMARY KEY)")
		for _, second := range []string{db + ".own", ""} {
			_, err = r.Recopy(patiently(t), second)
			require.ErrorContains(t, err, db+".own is not dropped, because the target has a table of its own")
		}

		p.target.Exec("RENAME TABLE " + db + ".own TO " + db + ".saved")
		_, err = r.Recopy(patiently(t), "")
		require.NoError(t, err)
		require.NoError(t, r.Resume())
		r.catchUp()
		assert.EqualValues(t, 7, p.target.Int("SELECT id FROM "+db+".saved"))
		r.stop()
	}
}

func testRecopyOfEverythingTwice(t *testing.T, p pair) {
	p.source.Exec(`CREATE DATABASE again; USE again; CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1);
		CREATE TABLE gone LIKE a; CREATE TABLE old LIKE a; CREATE TABLE later LIKE a; CREATE VIEW v AS SELECT 1 AS n`)
	r := p.run(t, p.copyOptions("again"))
	r.catchUp()
	require.NoError(t, r.Pause(patiently(t)))
	for _, change := range []string{"DROP TABLE gone; RENAME TABLE old TO new; DROP VIEW v", "DROP TABLE later"} {
		p.source.Exec("USE again; " + change)
		_, err := r.Recopy(patiently(t), "")
		require.NoError(t, err)
	}
	require.NoError(t, r.Resume())
	r.catchUp()
	p.same(t, "again")
	r.verifies()
}

func testRecopyAfterRenameOntoOwnTable(t *testing.T, p pair) {
	p.source.Exec("CREATE DATABASE onto; CREATE TABLE onto.a (id INT PRIMARY KEY); INSERT INTO onto.a VALUES (1)")
	o := p.copyOptions("onto")
	r := p.run(t, o)
	r.catchUp()
	p.target.Exec("CREATE TABLE onto.own (id INT PRIMARY KEY); INSERT INTO onto.own VALUES (7)")
	p.source.Exec("RENAME TABLE onto.a TO onto.own; CREATE TABLE onto.a LIKE onto.own")
	r.fails("1050")
	_, err := r.Recopy(patiently(t), "")
	require.ErrorContains(t, err, "onto.own is not dropped")

	p.target.Exec("RENAME TABLE onto.own TO onto.saved")
	_, err = r.Recopy(patiently(t), "onto.own")
	require.NoError(t, err)
	r.fails("copy everything again with `truelag pipeline recopy " + o.Name + "`")
	r.recopy("")
	assert.EqualValues(t, 7, p.target.Int("SELECT id FROM onto.saved"))
	assert.EqualValues(t, 1, p.target.Int("SELECT id FROM onto.own"))
}

func testRecopyOfOwnTablesParent(t *testing.T, p pair) {
	p.source.Exec("CREATE DATABASE kin; CREATE TABLE kin.parent (id INT PRIMARY KEY); INSERT INTO kin.parent VALUES (1)")
	r := p.run(t, p.copyOptions("kin"))
	r.catchUp()
	p.target.Exec("CREATE TABLE kin.own (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES kin.parent (id) ON DELETE CASCADE)")
	for _, pattern := range []string{"kin.parent", ""} {
		_, err := r.Recopy(patiently(t), pattern)
		require.ErrorContains(t, err, "own table kin.own has a cascading foreign key")
	}
	assert.EqualValues(t, 1, p.target.Int("SELECT COUNT(*) FROM kin.parent"))
}

func testCopyBetweenShardAlters(t *testing.T, p pair) {
	for i := range 3 {
		p.source.Exec(fmt.Sprintf("CREATE DATABASE roll_%d; CREATE TABLE roll_%[1]d.t (id INT PRIMARY KEY); INSERT INTO roll_%[1]d.t VALUES (%[1]d)", i))
	}
	p.source.Exec("ALTER TABLE roll_0.t ADD x INT DEFAULT 5")
	o := p.copyOptions("roll_*")
	o.Rules.Routes = []replicator.Route{{From: tablePattern("roll_*", "t"), To: tablePattern("rolled", "t")}}
	r := p.run(t, o)
	r.catchUp()
	require.NoError(t, r.Pause(patiently(t)))
	p.source.Exec(`ALTER TABLE roll_1.t ADD x INT DEFAULT 5; INSERT INTO roll_2.t VALUES (12);
		ALTER TABLE roll_2.t ADD x INT DEFAULT 5; INSERT INTO roll_2.t VALUES (22, 6)`)
	require.NoError(t, r.Resume())
	r.catchUp()
	r.verifies()
}

func testRecopyAfterPurge(t *testing.T, p pair) {
	o := p.options()
	o.Rules = p.copyOptions("purged").Rules
	p.source.Exec("CREATE DATABASE purged; USE purged; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE gone LIKE t; CREATE VIEW v AS SELECT 1 AS a")
	r := p.run(t, o)
	r.catchUp()
	r.stop()
	p.source.Exec("USE purged; INSERT INTO t VALUES (1); DROP TABLE gone; ALTER VIEW v AS SELECT 2 AS a; FLUSH BINARY LOGS")
	lab.Wait(t, "the purge", func() bool {
		p.source.Exec("PURGE BINARY LOGS TO ?", p.source.BinlogFile().Name)
		return len(p.source.Rows("SHOW BINARY LOGS")) == 1
	})
	r = p.run(t, o)
	r.fails("truelag pipeline recopy")
	r.recopy("")
	r.verifies()
	r.stop()
	p.source.Exec("INSERT INTO purged.t VALUES (2)")
	p.run(t, o).catchUp()
	p.same(t, "purged")
}
