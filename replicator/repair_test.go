package replicator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/rules"
)

func TestRepair(t *testing.T) {
	scenes(t, map[string]func(scene){
		"rewrites only what differs":     bothWriters(testRepairRewrites),
		"under writes":                   bothWriters(testRepairUnderWrites),
		"no cascade and no trigger":      bothWriters(testRepairHasNoSideEffects),
		"keeps the target's own columns": bothWriters(testRepairKeepsOwnColumns),
		"merged shards":                  bothWriters(testRepairShards),
		"shards with many rows":          testRepairLargeShards,
		"keeps rows that are not its":    testRepairKeepsOthersRows,
		"needs a snapshot":               testRepairNeedsSnapshot,
		"needs a running pipeline":       testRepairNeedsRunningPipeline,
	})
}

func TestRepairWithoutGTIDsAndAcrossVersions(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL57, lab.MySQL84, lab.WithoutGTIDs)
	for name, test := range map[string]func(scene, replicator.WriterKind){"at_rest": testRepairRewrites, "busy": testRepairUnderWrites} {
		t.Run(name, func(t *testing.T) {
			p.source.Exec("CREATE DATABASE " + name + " CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
			p.target.Exec("CREATE DATABASE " + name + " CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
			test(scene{p, t, name}, replicator.RowsWriter)
		})
	}
}

// repaired is what a repair reported.
type repaired struct {
	written, removed int
	differs, notes   string
}

func (s scene) repair(r *running) (result repaired) {
	s.Helper()
	require.NoError(s, r.Repair(patiently(s.T), func(p replicator.VerifyProgress) {
		switch {
		case p.Repaired != nil:
			result.written += p.Repaired.Written
			result.removed += p.Repaired.Removed
		case p.Difference != nil:
			result.differs += p.Difference.Table + ": " + p.Difference.Range + p.Difference.Problem + "\n"
		case p.Unchecked != nil:
			result.differs += p.Unchecked.Name + ": " + p.Unchecked.Reason + "\n"
		case strings.Contains(p.Note, "repaired"):
			result.notes += p.Note + "\n"
		}
	}))
	assert.NotEqual(s, status.PipelineFailed, r.Stats().State)
	return result
}

func testRepairRewrites(s scene, kind replicator.WriterKind) {
	r := s.start(s.ownDatabase, using(kind))
	s.write(`CREATE TABLE big (id INT PRIMARY KEY, u INT UNIQUE, f FLOAT);
		INSERT INTO big SELECT n, n, n / 7 FROM ` + thousand + `; INSERT INTO big SELECT id + 1000, u + 1000, f FROM big; INSERT INTO big SELECT id + 2000, u + 2000, f FROM big;
		CREATE TABLE words (a VARCHAR(9), b VARBINARY(9), text TEXT CHARSET latin1, doc JSON, at TIMESTAMP(3) NULL, twice INT AS (LENGTH(a) * 2) STORED, PRIMARY KEY (a, b));
		INSERT INTO words (a, b, text, doc, at) VALUES ('é', x'ff00', 'ß', '{"n": 1.5}', NOW(3)), ('case', '', NULL, NULL, NULL), ('😀', x'27', '', '[]', NULL);
		CREATE TABLE bag (n INT, text TEXT); INSERT INTO bag VALUES (1, 'a'), (1, 'a'), (2, NULL), (3, 'c')`)
	r.catchUp()
	assert.Zero(s, s.repair(r))

	// The rows 1 and 3999 swap a unique value, across the whole table.
	s.on(s.target, `UPDATE big SET u = NULL WHERE id = 1; UPDATE big SET u = 1 WHERE id = 3999; UPDATE big SET u = 3999 WHERE id = 1;
		UPDATE big SET f = 0 WHERE id = 500; DELETE FROM big WHERE id BETWEEN 1000 AND 3499; INSERT INTO big VALUES (-5, -5, 0), (9000, 9000, 0);
		UPDATE words SET a = 'CASE' WHERE a = 'case'; UPDATE words SET doc = '{}', at = NULL WHERE b = x'ff00'; DELETE FROM words WHERE b = x'27';
		DELETE FROM bag WHERE n = 1 LIMIT 1; INSERT INTO bag VALUES (2, NULL), (4, 'd')`)
	// In each table, the rows written are those that were changed or missing. A row of bag counts with all its copies.
	assert.Equal(s, repaired{written: 2503 + 3 + 3, removed: 5 + 2 + 4}, s.repair(r))
	s.write("UPDATE big SET f = 1 WHERE id = 2000")
	s.converges(r)
}

func testRepairUnderWrites(s scene, kind replicator.WriterKind) {
	r := s.start(s.ownDatabase, using(kind))
	s.write("CREATE TABLE t (id INT PRIMARY KEY, n INT, fixed INT); INSERT INTO t SELECT n * 2, 0, n FROM " + thousand)
	r.catchUp()
	pace := "; DO SLEEP(0.002)"
	if s.source.Version != lab.MariaDB {
		// Nearly always, a transaction is then in the binlog and not yet in a snapshot.
		s.source.Exec("SET GLOBAL sync_binlog = 1, GLOBAL binlog_group_commit_sync_delay = 5000")
		defer s.source.Exec("SET GLOBAL sync_binlog = 0, GLOBAL binlog_group_commit_sync_delay = 0")
		pace = ""
	}
	// With minimal images, no write of the source's mends the column that the test damages.
	statements := []string{"UPDATE %s.t SET n = n + 1 WHERE id = %d", "INSERT IGNORE INTO %s.t VALUES (%d + 1, 0, 0)", "DELETE FROM %s.t WHERE id = %d + 1"}
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	var writers errgroup.Group
	for seed := range uint64(2) {
		session := s.source.Session()
		defer session.Close()
		session.Exec(minimalImages + "DO 0")
		writers.Go(func() (err error) {
			for random := rand.New(rand.NewPCG(seed, 0)); err == nil && ctx.Err() == nil; {
				err = session.Try(fmt.Sprintf(statements[random.IntN(len(statements))]+pace, s.db, 2*random.IntN(1000)))
			}
			return err
		})
	}
	for damaged, rows := range map[string]int{"id % 200 = 0": 10, "id % 2 = 0": 1000} {
		s.on(s.target, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; UPDATE t SET fixed = -1 WHERE "+damaged)
		result := s.repair(r)
		assert.Empty(s, result.differs+result.notes)
		assert.Equal(s, rows, result.written, "a row was written with a value that was no longer right, and then again")
	}
	stop()
	require.NoError(s, writers.Wait())
	s.converges(r)
}

func testRepairHasNoSideEffects(s scene, kind replicator.WriterKind) {
	r := s.start(s.ownDatabase, using(kind))
	s.write(`CREATE TABLE parent (id INT PRIMARY KEY, n INT); CREATE TABLE audit (n INT);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE TRIGGER added AFTER INSERT ON parent FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
		CREATE TRIGGER removed AFTER DELETE ON parent FOR EACH ROW INSERT INTO audit VALUES (-OLD.id);
		INSERT INTO parent VALUES (1, 1), (2, 2); INSERT INTO child VALUES (1, 1), (2, 2)`)
	r.catchUp()
	s.on(s.target, "UPDATE parent SET n = 9 WHERE id = 1; DELETE FROM parent WHERE id = 2")
	result := s.repair(r)
	assert.Empty(s, result.differs+result.notes)
	assert.Equal(s, 3, result.written)
	s.converges(r)
}

func testRepairKeepsOwnColumns(s scene, kind replicator.WriterKind) {
	s.both("CREATE TABLE t (n INT, id INT PRIMARY KEY); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
	s.on(s.target, "ALTER TABLE t ADD own INT DEFAULT 0; UPDATE t SET own = 10 * id; UPDATE t SET n = 9 WHERE id = 2; UPDATE t SET id = 4 WHERE id = 3")
	r := s.start(s.ownDatabase, using(kind))
	assert.Equal(s, repaired{written: 2, removed: 1}, s.repair(r))
	assert.Equal(s, "1 1 10,2 2 20,3 3 0", s.target.Text("SELECT GROUP_CONCAT(CONCAT_WS(' ', id, n, own) ORDER BY id) FROM "+s.db+".t"))
}

// mergeShards routes the tables s_* into one called merged.
func (s scene) mergeShards(o *replicator.Options) {
	ends := patterns(s.T, s.db+".s_*", s.db+".merged")
	o.Rules.Include = ends[:1]
	o.Rules.Routes = []replicator.Route{{From: ends[0], To: ends[1]}}
}

const shardsToMerge = `CREATE TABLE s_a (id INT PRIMARY KEY, n INT); CREATE TABLE s_b LIKE s_a;
	INSERT INTO s_a VALUES (1, 1), (3, 3), (5, 5); INSERT INTO s_b VALUES (2, 2), (4, 4), (6, 6);`

func (s scene) merged() string {
	return s.target.Text("SELECT GROUP_CONCAT(id, '=', n ORDER BY id SEPARATOR ' ') FROM " + s.db + ".merged")
}

func testRepairShards(s scene, kind replicator.WriterKind) {
	r := s.start(s.mergeShards, using(kind))
	s.write(shardsToMerge)
	r.catchUp()
	s.on(s.target, "DELETE FROM merged WHERE id = 1; UPDATE merged SET n = 0 WHERE id = 4; INSERT INTO merged VALUES (7, 7)")
	assert.Equal(s, repaired{written: 2, removed: 2}, s.repair(r))
	assert.Equal(s, "1=1 2=2 3=3 4=4 5=5 6=6", s.merged())

	// Neither shard's row may push out the other's, and the rest is still repaired.
	s.write("SET sql_log_bin = 0; INSERT INTO s_a VALUES (2, 99)")
	s.on(s.target, "DELETE FROM merged WHERE id = 3")
	result := s.repair(r)
	assert.Contains(s, result.notes, "their keys collide")
	assert.NotEmpty(s, result.differs)
	assert.Equal(s, "1=1 2=2 3=3 4=4 5=5 6=6", s.merged())
}

// Each shard's part of a range fits one transaction, and all of them together do not.
func testRepairLargeShards(s scene) {
	r := s.start(s.mergeShards)
	for shard := range 3 {
		s.write("CREATE TABLE s_%d (id INT PRIMARY KEY); INSERT INTO s_%[1]d SELECT 3 * i + %[1]d FROM %s", shard, numbers(4000))
	}
	r.catchUp()
	s.on(s.target, "TRUNCATE merged")
	assert.Equal(s, repaired{written: 12_000}, s.repair(r))
}

func testRepairKeepsOthersRows(s scene) {
	skipDeletes := func(tables string) func(*replicator.Options) {
		return func(o *replicator.Options) {
			o.Rules.Filters = []replicator.Filter{{Tables: patterns(s.T, tables)[0], Skip: []replicator.Action{rules.Delete, rules.Drop}}}
		}
	}
	for name, arrange := range map[string]func(scene) *running{
		"a filter keeps them": func(s scene) *running {
			r := s.start(s.mergeShards, skipDeletes(s.db+".s_b"))
			s.write(shardsToMerge + "DELETE FROM s_b")
			return r
		},
		"their shard has been dropped": func(s scene) *running {
			r := s.start(s.mergeShards, skipDeletes(s.db+".s_b"))
			s.write(shardsToMerge + "DROP TABLE s_b")
			return r
		},
		"their shard is left out": func(s scene) *running {
			r := s.start(s.mergeShards, func(o *replicator.Options) { o.Rules.Exclude = patterns(s.T, s.db+".s_b") })
			s.write(shardsToMerge)
			r.catchUp()
			s.on(s.target, "INSERT INTO merged VALUES (2, 2), (4, 4), (6, 6)")
			return r
		},
		"another pipeline brings them": func(s scene) *running {
			s.on(s.target, "CREATE TABLE merged (id INT PRIMARY KEY, n INT)")
			s.write("CREATE TABLE s_a (id INT PRIMARY KEY, n INT); CREATE TABLE other LIKE s_a")
			r := s.start(s.mergeShards)
			other := s.start(func(o *replicator.Options) {
				ends := patterns(s.T, s.db+".other", s.db+".merged")
				o.Rules = replicator.Rules{Include: ends[:1], Routes: []replicator.Route{{From: ends[0], To: ends[1]}}}
			})
			s.write("INSERT INTO s_a VALUES (1, 1), (3, 3), (5, 5); INSERT INTO other VALUES (2, 2), (4, 4), (6, 6)")
			other.catchUp()
			return r
		},
	} {
		s.Run(name, func(t *testing.T) {
			s := scene{s.pair, t, fmt.Sprint("d", pipelines.Add(1))}
			s.source.Exec("CREATE DATABASE " + s.db)
			s.target.Exec("CREATE DATABASE " + s.db)
			r := arrange(s)
			r.catchUp()
			s.on(s.target, "DELETE FROM merged WHERE id = 3; UPDATE merged SET n = 0 WHERE id = 5")
			result := s.repair(r)
			assert.Equal(s, "1=1 2=2 3=3 4=4 5=0 6=6", s.merged())
			assert.Contains(s, result.notes, "delete them and repair again")
			assert.NotEmpty(s, result.differs)
		})
	}
}

func testRepairNeedsSnapshot(s scene) {
	s.write("CREATE TABLE t (id INT PRIMARY KEY) ENGINE=MyISAM; INSERT INTO t VALUES (1)")
	s.on(s.target, "CREATE TABLE t (id INT PRIMARY KEY)")
	result := s.repair(s.start(s.ownDatabase))
	assert.Contains(s, result.notes, "not transactional on the source")
	assert.NotEmpty(s, result.differs)
	assert.Zero(s, s.count("t"))
}

func testRepairNeedsRunningPipeline(s scene) {
	r := s.start(s.ownDatabase)
	s.write("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
	r.catchUp()
	repair := func() error { return r.Repair(patiently(s.T), func(replicator.VerifyProgress) {}) }
	require.NoError(s, r.Pause(patiently(s.T)))
	assert.ErrorContains(s, repair(), "paused")
	require.NoError(s, r.Resume())

	s.on(s.target, "DELETE FROM t")
	s.write("UPDATE t SET n = 2")
	stopped := r.fails()
	assert.ErrorContains(s, repair(), "skip the transaction")
	require.NoError(s, r.Skip(patiently(s.T), stopped.FailedAt))
	assert.Equal(s, repaired{written: 1}, s.repair(r))

	// After a cut-over, the target's rows are the application's.
	s.setReadOnly()
	_, err := r.cutOver()
	require.NoError(s, err)
	s.on(s.target, "INSERT INTO t VALUES (2, 2)")
	assert.ErrorContains(s, repair(), "for good")
	assert.EqualValues(s, 2, s.count("t"))
}
