package replicator_test

import (
	"testing"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

func TestSQLWriterAdvancesASequence(t *testing.T) {
	t.Parallel()
	s := newScene(t, startPair(t, lab.MariaDB, lab.MariaDB))
	r := s.start(using(writer.SQL))
	for _, statements := range []string{
		"CREATE SEQUENCE q CACHE 2; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT NEXTVAL(q) FROM seq_1_to_7",
		"ALTER SEQUENCE q RESTART 50; DO NEXTVAL(q)",
		minimalImages + "DO NEXTVAL(q), NEXTVAL(q), NEXTVAL(q); DO SETVAL(q, 100)",
	} {
		s.write("%s", statements)
		s.converges(r)
	}
}

// INSERT IGNORE stores a zero where a generated NOT NULL column comes out as NULL. A plain INSERT refuses that row in any sql_mode.
func TestSQLWriterStoresAZeroForAGeneratedNull(t *testing.T) {
	t.Parallel()
	s := newScene(t, startPair(t, lab.MySQL84, lab.MySQL84))
	r := s.start(using(writer.SQL))
	s.write(`CREATE TABLE t (id INT NOT NULL, n INT, g BIGINT AS (n + 1) STORED, PRIMARY KEY (g, id));
		INSERT IGNORE INTO t (id, n) VALUES (1, NULL); INSERT IGNORE INTO t (id, n) VALUES (2, 5), (3, NULL)`)
	s.converges(r)
	s.write("UPDATE IGNORE t SET n = NULL WHERE id = 2; DELETE FROM t WHERE id = 1")
	s.converges(r)

	// A row that the target already has must still stop the pipeline.
	s.on(s.target, "INSERT IGNORE INTO t (id, n) VALUES (4, NULL)")
	s.write("INSERT IGNORE INTO t (id, n) VALUES (4, NULL)")
	r.fails(s.db + ".t")
}

// Without a key, rows are proved by counting their twins, and that count does not look into JSON documents.
func TestUpdateOfOnlyADocumentIsProvedWithoutAKey(t *testing.T) {
	scenes(t, map[string]func(scene){"each writer": bothWriters(func(s scene, kind writer.Kind) {
		r := s.start(using(kind))
		s.write(`CREATE TABLE t (j JSON, at TIMESTAMP NULL, h INT AS (HOUR(at)) STORED); INSERT INTO t (j, at) VALUES ('{"k": 1}', '2024-03-01 02:00');
			UPDATE t SET j = '{"k": 2}'`)
		s.converges(r)
	})})
}
