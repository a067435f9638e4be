package replicator_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func patterns(t *testing.T, texts ...string) (all []rules.Pattern) {
	for _, text := range texts {
		p, err := rules.ParsePattern(text)
		require.NoError(t, err)
		all = append(all, p)
	}
	return all
}

func TestFeatures(t *testing.T) {
	scenes(t, map[string]func(scene){
		"programs and accounts":   testPrograms,
		"the host's time zone":    testSystemZone,
		"rare types":              bothWriters(testRareTypes),
		"rare tables":             testRareTables,
		"extra columns":           bothWriters(testExtraColumns),
		"cascade in a batch":      bothWriters(testCascadeInBatch),
		"shards":                  bothWriters(testShards),
		"online schema change":    testOnlineChange,
		"pt-online-schema-change": bothWriters(testPerconaChange),
		"a cut cascade":           testCutCascade,
		"safe mode":               bothWriters(testSafeMode),
		"verify":                  testVerify,
		"a replica of the target": testTargetReplica,
		"a shift without a key":   bothWriters(testKeylessShift),
		"wait":                    testWait,
		"the servers' defaults":   testServerDefaults,
		"a target that adds keys": testGeneratedKey,
		"odd names":               bothWriters(testOddNames),
		"awkward values":          testAwkwardValues,
	})
}

func testPrograms(s scene) {
	r := s.start()
	s.write(`CREATE TABLE t (n INT); CREATE VIEW v AS SELECT n + 1 AS m FROM t; CREATE PROCEDURE p() BEGIN INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); END;
		CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 7; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n * f();
		CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY DO DELETE FROM t; ALTER EVENT e ENABLE; CALL p(); ANALYZE TABLE t; FLUSH TABLES;
		CREATE USER %s IDENTIFIED BY 'x'; GRANT SELECT ON t TO %[1]s; CREATE TABLE mysql.%[1]s (n INT); INSERT INTO mysql.%[1]s VALUES (1)`, s.db)
	s.converges(r)
	assert.EqualValues(s, 30, s.target.Int(fmt.Sprintf("SELECT SUM(m) + %s.f() FROM %[1]s.v", s.db)))
	assert.EqualValues(s, 1, s.target.Int("SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema = ?", s.db))
	assert.Contains(s, s.target.Text("SELECT status FROM information_schema.events WHERE event_schema = ?", s.db), "SIDE_DISABLED")
	assert.Zero(s, s.target.Int("SELECT COUNT(*) FROM mysql.user WHERE user = ?", s.db))
	skipped := r.Stats().Totals.Skipped
	assert.Equal(s, []uint64{2, 2}, []uint64{skipped["account"], skipped["system_schema"]})
}

func testSystemZone(s scene) {
	r := s.start()
	s.write(`CREATE TABLE t (a DATETIME); INSERT INTO t VALUES ('2020-06-01 12:00'), ('2020-01-01 12:00');
		ALTER TABLE t ADD b DATETIME DEFAULT CURRENT_TIMESTAMP; ALTER TABLE t ADD c TIMESTAMP NULL DEFAULT '2001-02-03 04:05:06'; ALTER TABLE t MODIFY a TIMESTAMP NULL`)
	s.converges(r)
}

func testRareTypes(s scene, kind writer.Kind) {
	r := s.start(using(kind))
	switch s.source.Version {
	case lab.MariaDB:
		s.write(`CREATE TABLE t (u UUID PRIMARY KEY, a INET6, b INET4, c TEXT COMPRESSED, d VARCHAR(300) COMPRESSED, e TEXT, UNIQUE (e));
			INSERT INTO t VALUES (UUID(), '2001:db8::', '192.0.2.0', REPEAT('c', 5000), REPEAT('d', 200), 'x'), ('00000000-0000-0000-0000-000000000000', '::', NULL, '', 'd', 'y');
			UPDATE t SET e = CONCAT(e, 'z')`)
	default:
		s.write(`CREATE TABLE t (j JSON, n INT); INSERT INTO t VALUES (JSON_OBJECT('d', 1.50, 't', CAST('-12:00:00.5' AS TIME(6)), 'on', CURDATE(), 'at', NOW(6), 'b', _binary x'00ff',
			'a', JSON_ARRAY(CAST(5 AS UNSIGNED), 5000000000, 0.1e0 + 0.2e0, 2.2250738585072011e-308, 'q"\\\\\n', JSON_ARRAY())), 0), (CAST(7.10 AS JSON), 0), ('"é"', 0); UPDATE t SET n = 1`)
		r.catchUp()
		types := "SELECT CONCAT_WS(',', JSON_TYPE(j->'$.d'), JSON_TYPE(j->'$.t'), JSON_TYPE(j->'$.on'), JSON_TYPE(j->'$.at'), JSON_TYPE(j->'$.a[0]'), JSON_TYPE(j->'$.a[1]')) FROM " + s.db + ".t LIMIT 1"
		assert.Equal(s, s.source.Text(types), s.target.Text(types))
	}
	if s.source.Version == lab.MySQL9 {
		s.write(`CREATE TABLE v (id INT PRIMARY KEY, v VECTOR(3), s TEXT CHARSET latin1); INSERT INTO v VALUES (1, STRING_TO_VECTOR('[1,2.5,3]'), 'x'); UPDATE v SET s = 'y'`)
	}
	s.write(`CREATE TABLE w (id INT PRIMARY KEY, a BLOB, b TEXT, z INT(5) ZEROFILL, f FLOAT(7,3), at TIMESTAMP(6) NULL ON UPDATE NOW(6)) PARTITION BY HASH (id) PARTITIONS 3;
		INSERT INTO w SELECT n, REPEAT(x'ff', 2000), 'b', n, n / 7, NULL FROM %s WHERE n < 9`, thousand)
	r.catchUp()
	s.write("BEGIN; UPDATE w SET b = 'c' WHERE id < 5; UPDATE w SET z = 1, at = at WHERE id > 4; COMMIT")
	s.converges(r)
}

func testRareTables(s scene) {
	r := s.start()
	switch s.source.Version {
	case lab.MariaDB:
		s.write(`CREATE SEQUENCE q CACHE 2; CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH SYSTEM VERSIONING;
			INSERT INTO t VALUES (NEXTVAL(q), 0), (NEXTVAL(q), 0), (NEXTVAL(q), 0); UPDATE t SET n = 1; DELETE FROM t WHERE id = 2;
			SET binlog_alter_two_phase = ON; CREATE OR REPLACE TABLE u SELECT 1 AS n; ALTER TABLE u ADD m INT DEFAULT 2`)
	case lab.MySQL57:
		s.write("CREATE TABLE t (id INT PRIMARY KEY); SET binlog_row_image = MINIMAL; CREATE TABLE e (n INT); INSERT INTO e VALUES ()")
	default:
		s.write(`CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), j JSON, h INT INVISIBLE DEFAULT 4, UNIQUE ((LEFT(s, 1))), KEY ((CAST(j AS UNSIGNED ARRAY))));
			INSERT INTO t VALUES (1, 'ax', '[1]'), (2, 'bx', '[2]'); CREATE TABLE e (n INT);
			BEGIN; UPDATE t SET s = 'c' WHERE id = 1; UPDATE t SET s = 'ay', j = '[3]' WHERE id = 2; UPDATE t SET s = 'by' WHERE id = 1; COMMIT;
			SET sql_generate_invisible_primary_key = ON; CREATE TABLE g (n INT); INSERT INTO g VALUES (1), (1); DELETE FROM g LIMIT 1`)
	}
	s.converges(r)
}

// testTargetReplica checks what the target itself logs of the trimmed images that it is sent.
func testTargetReplica(s scene) {
	replica := lab.Start(s.T, s.target.Version)
	replica.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4")
	r := s.start()
	r.await(status.PipelineRunning)
	replica.Restart("--replicate-ignore-db=truelag")
	replica.FollowOn(s.target, lab.Channel{ByOffset: true})
	s.write("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, body BLOB); INSERT INTO t VALUES (1, 0, REPEAT('b', 3000)), (2, 0, ''), (3, 0, '')")
	r.catchUp()
	s.write("UPDATE t SET n = id; DELETE FROM t WHERE id = 2")
	r.catchUp()
	replica.CatchUp(s.target)
	pair{s.source, replica}.same(s.T, s.db)
}

// testKeylessShift has one statement whose rows a unique index accepts in only one order.
func testKeylessShift(s scene, kind writer.Kind) {
	s.both("CREATE TABLE t (u INT UNIQUE); INSERT INTO t VALUES (NULL), (1), (2), (3), (4)")
	r := s.start(using(kind))
	s.write("UPDATE t SET u = IFNULL(u + 1, 1) ORDER BY u DESC")
	s.converges(r)
}

func testExtraColumns(s scene, kind writer.Kind) {
	s.write("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE); INSERT INTO t VALUES (1, 1)")
	columns := map[writer.Kind]string{writer.Rows: "id INT PRIMARY KEY, u INT UNIQUE, own INT DEFAULT 0", writer.SQL: "id INT PRIMARY KEY, own INT DEFAULT 0, u INT UNIQUE"}
	s.on(s.target, "CREATE TABLE t ("+columns[kind]+"); INSERT INTO t (id, u, own) VALUES (1, 1, 42)")
	r := s.start(using(kind))
	s.write("UPDATE t SET u = 2; UPDATE t SET id = 3")
	r.catchUp()
	assert.Equal(s, "3 2 42", s.target.Text("SELECT CONCAT_WS(' ', id, u, own) FROM "+s.db+".t"))
}

func testCascadeInBatch(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, p INT, n INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
		INSERT INTO p VALUES (1); INSERT INTO c VALUES (1, 1, 0)`)
	r := s.start(using(kind))
	s.write("BEGIN; UPDATE c SET n = 1; INSERT INTO c VALUES (2, 1, 0); DELETE FROM p; INSERT INTO p VALUES (1); INSERT INTO c VALUES (1, 1, 2); COMMIT")
	s.converges(r)
}

func testShards(s scene, kind writer.Kind) {
	r := s.start(using(kind), func(o *replicator.Options) {
		p := patterns(s.T, s.db+".shard_*", s.db+".whole", s.db+".audit")
		o.Rules = rules.Rules{Routes: []rules.Route{{From: p[0], To: p[1]}}, Filters: []rules.Filter{{Tables: p[2], Skip: []rules.Action{rules.Delete, rules.Truncate}}}}
	})
	s.write(`CREATE TABLE shard_1 (id INT PRIMARY KEY, n INT); CREATE TABLE shard_2 LIKE shard_1; CREATE TABLE audit (n INT);
		INSERT INTO shard_1 VALUES (1, 0); INSERT INTO shard_2 VALUES (2, 0); UPDATE shard_2 SET n = 1; INSERT INTO audit VALUES (1), (2); DELETE FROM audit LIMIT 1; TRUNCATE audit`)
	r.catchUp()
	assert.Equal(s, []int64{2, 2}, []int64{s.count("whole"), s.count("audit")})
	assert.Empty(s, s.differences(r))

	s.write("BEGIN; INSERT INTO shard_1 VALUES (3, 1); INSERT INTO shard_2 VALUES (3, 2); COMMIT; ALTER TABLE shard_1 ADD c INT")
	require.NoError(s, r.Skip(patiently(s.T), r.fails(s.db+".whole", "1062", "shards").FailedAt))
	r.catchUp()
	assert.EqualValues(s, 2, s.count("whole"))
}

// testOnlineChange plays the statements of gh-ost and then of pt-online-schema-change.
func testOnlineChange(s scene) {
	s.both("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	r := s.start(func(o *replicator.Options) { o.Rules.Include = patterns(s.T, s.db+".t") })
	s.write(`CREATE TABLE other (n INT); INSERT INTO other VALUES (1);
		CREATE TABLE _t_ghc (n INT); CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD a INT DEFAULT 1; INSERT INTO _t_gho (id) SELECT id FROM t;
		CREATE TABLE _t_del (id INT); DROP TABLE _t_del; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_ghc, _t_del, other; INSERT INTO t VALUES (2, 2);
		CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new ADD b INT; CREATE TRIGGER pt_osc_ins AFTER INSERT ON t FOR EACH ROW REPLACE INTO _t_new (id, a) VALUES (NEW.id, NEW.a);
		INSERT INTO t VALUES (3, 3); INSERT IGNORE INTO _t_new (id, a) SELECT * FROM t; RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old;
		DROP TRIGGER IF EXISTS pt_osc_ins; INSERT INTO t VALUES (4, 4, 4)`)
	s.converges(r)

	s.on(s.target, "CREATE TABLE own (n INT)")
	if s.source.Version == lab.MariaDB {
		s.write("CREATE OR REPLACE DATABASE %s", s.db)
	}
	s.write("DROP DATABASE %s", s.db)
	r.catchUp()
	assert.Equal(s, "own", s.target.Text("SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema = ?", s.db))
}

// testPerconaChange runs the real tool, with writes going on beside it.
func testPerconaChange(s scene, kind writer.Kind) {
	s.both("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT); INSERT INTO t SELECT n + 1, 0 FROM " + thousand)
	r := s.start(using(kind), func(o *replicator.Options) { o.Rules.Include = patterns(s.T, s.db+".t") })
	host, port, err := net.SplitHostPort(s.source.Address)
	require.NoError(s, err)
	stop := repeat(func() {
		_, _ = s.source.DB.Exec(fmt.Sprintf("UPDATE %s.t SET n = n + 1 WHERE id = %d", s.db, rand.N(1000)))
	})
	defer stop()
	lab.Output(s.T, lab.Command(s.T, "pt-online-schema-change", "--alter=ADD added INT DEFAULT 7", "--execute", "--chunk-size=100",
		"--no-version-check", "--recursion-method=none", fmt.Sprintf("h=%s,P=%s,u=root,D=%s,t=t", host, port, s.db)))
	stop()
	s.converges(r)
	assert.EqualValues(s, 7000, s.target.Int("SELECT SUM(added) FROM "+s.db+".t"))
}

// repeat runs step again and again in the background, until stop.
func repeat(step func()) (stop func()) {
	var done atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !done.Load() {
			step()
		}
	})
	return func() { done.Store(true); running.Wait() }
}

func testCutCascade(s scene) {
	s.both("CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)")
	r := s.start(func(o *replicator.Options) { o.Rules.Exclude = patterns(s.T, s.db+".p") })
	assert.Contains(s, r.await(status.PipelineFailed).Error, "cut the cascading foreign key")
}

func testSafeMode(s scene, kind writer.Kind) {
	s.both("CREATE TABLE p (id INT PRIMARY KEY, u INT UNIQUE); CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE); INSERT INTO p VALUES (8, 8), (9, 9)")
	options := s.options()
	options.Writer, options.SafeMode = kind, true
	s.both(`INSERT INTO p VALUES (1, 1), (2, 2); INSERT INTO c VALUES (1, 1), (2, 2); DELETE FROM p WHERE id = 9; UPDATE p SET u = 7 WHERE id = 8; UPDATE p SET id = 6 WHERE id = 8;
		UPDATE p SET u = 3 WHERE id = 1; UPDATE p SET u = 1 WHERE id = 2; DELETE FROM p WHERE id = 1; INSERT INTO p VALUES (4, 2); INSERT INTO c VALUES (1, 4)`)
	s.write("INSERT INTO p VALUES (5, 5)")
	r := s.run(s.T, options)
	s.converges(r)
	assert.Positive(s, r.Stats().Totals.Skipped["missing_row"])
	s.write("CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1)")
	r.fails("no key")
}

// differences lists those in the scene's own database.
func (s scene) differences(r *running) (found []string) {
	require.NoError(s, r.Verify(patiently(s.T), func(p verify.Progress) {
		if d := p.Difference; d != nil && strings.HasPrefix(d.Table, s.db+".") {
			found = append(found, strings.TrimPrefix(d.Table, s.db+".")+": "+d.Range+d.Problem)
		}
	}))
	return found
}

func testVerify(s scene) {
	r := s.start(func(o *replicator.Options) { o.Rules.Include = patterns(s.T, s.db+".*") })
	s.write(`CREATE TABLE big (id INT PRIMARY KEY, n INT, f FLOAT); INSERT INTO big SELECT numbers.n * 30 + a.n * 3 + b.n, 0, 0.1 FROM %s, %s a, %[2]s b WHERE b.n < 3;
		CREATE TABLE pairs (s VARCHAR(9) CHARSET latin1, d DATE, v BLOB, PRIMARY KEY (s, d)); INSERT INTO pairs VALUES ('é', '2020-01-01', NULL), ('é', '2020-01-02', NULL), ('f', '2020-01-01', NULL);
		CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1), (1)`, thousand, ten)
	for i := range 2 {
		defer repeat(func() {
			_, _ = s.source.DB.Exec(fmt.Sprintf("UPDATE %s.big SET n = 1 - n WHERE id IN (%d, 25000); INSERT INTO %[1]s.keyless VALUES (2)", s.db, i))
		})()
	}
	for range 3 {
		require.Empty(s, s.differences(r))
	}
	s.on(s.target, `UPDATE big SET f = 0.1000001 WHERE id = 12345; DELETE FROM big WHERE id BETWEEN 20000 AND 20002; INSERT INTO big VALUES (99999, 0, 0);
		UPDATE pairs SET v = '' WHERE d = '2020-01-02'; DELETE FROM keyless WHERE n = 1`)
	assert.Equal(s, []string{
		"big: `id` > 12344 AND `id` <= 12345", "big: `id` > 19999 AND `id` <= 20002", "big: `id` > 29999", "keyless: the whole table",
		"pairs: (`s`, `d`) > (\"é\", \"2020-01-01\") AND (`s`, `d`) <= (\"é\", \"2020-01-02\")",
	}, s.differences(r))
}

func testWait(s scene) {
	r := s.start()
	s.write("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (500); ROLLBACK")
	_, err := r.Wait(patiently(s.T))
	require.NoError(s, err)
	s.on(s.target, "INSERT INTO t VALUES ()")
	assert.EqualValues(s, 501, s.target.Int("SELECT MAX(id) FROM "+s.db+".t"))
}

func testOddNames(s scene, kind writer.Kind) {
	r := s.start(using(kind))
	s.write("CREATE TABLE `a'b?``é` (`x?'` INT PRIMARY KEY, `%%d` INT); INSERT INTO `a'b?``é` VALUES (1, 1); UPDATE `a'b?``é` SET `%%d` = 2")
	s.write("CREATE TABLE Twin (a INT PRIMARY KEY); CREATE TABLE twin (b TEXT, c INT); BEGIN; INSERT INTO Twin VALUES (1); INSERT INTO twin VALUES ('x', 1); COMMIT")
	r.catchUp()
	assert.Equal(s, []int64{1, 1}, []int64{s.count("Twin"), s.count("twin")})
	s.write("DROP TABLE Twin, twin")
	s.converges(r)
}

// testAwkwardValues has values that the sql writer sends through an expression, or finds a row by.
func testAwkwardValues(s scene) {
	r := s.start(using(writer.SQL))
	for i, c := range [][3]string{
		{"SET('a','')", "1", "2"}, {"BIT(8)", "5", "200"}, {"FLOAT", "0.1", "1.23456789"}, {"YEAR", "2001", "0"},
		{"CHAR(3) CHARSET ucs2", "'a'", "'é'"}, {"VARCHAR(3) CHARSET macroman", "'a'", "'é'"},
	} {
		s.write(`CREATE TABLE t%d (id INT PRIMARY KEY, u INT UNIQUE, v %s); INSERT INTO t%[1]d VALUES (1, 1, %[3]s), (2, 2, %[3]s);
			CREATE TABLE keyless%[1]d (v %[2]s); CREATE TABLE keyed%[1]d (v %[2]s PRIMARY KEY); INSERT INTO keyed%[1]d VALUES (%[3]s), (%[4]s)`, i, c[0], c[1], c[2])
		r.catchUp()
		s.write("UPDATE t%d SET v = %s; INSERT INTO keyless%[1]d SELECT v FROM keyed%[1]d", i, c[2])
		r.catchUp()
		s.write("DELETE FROM keyless%d; DELETE FROM keyed%[1]d", i)
	}
	s.converges(r)
}
