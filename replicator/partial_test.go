package replicator_test

import (
	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

const minimalImages = "SET binlog_row_image = MINIMAL;"

func testPartialDefaults(s scene, kind writer.Kind) {
	s.both(`SET time_zone = '+05:00'; CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT -1, s VARCHAR(9) DEFAULT 'it''s\\', word VARCHAR(9) DEFAULT 'NULL', nothing INT,
		b VARBINARY(4) DEFAULT 'ab', bits BIT(3) DEFAULT 5, d DECIMAL(5,2) DEFAULT 1.5, e ENUM('a', 'b') DEFAULT 'b', required INT NOT NULL,
		fixed TIMESTAMP NULL DEFAULT '2024-03-01 02:00:00', made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6))`)
	// One moment has two spellings, as after a dump was loaded in UTC.
	s.on(s.source, "SET time_zone = '+05:00'; CREATE TABLE loaded (id INT PRIMARY KEY, ts TIMESTAMP NULL DEFAULT '2024-03-01 07:00:00')")
	s.on(s.target, "SET time_zone = '+00:00'; CREATE TABLE loaded (id INT PRIMARY KEY, ts TIMESTAMP NULL DEFAULT '2024-03-01 02:00:00')")
	s.on(s.source, "CREATE TABLE other (id INT PRIMARY KEY, n INT DEFAULT 1)")
	s.on(s.target, "CREATE TABLE other (id INT PRIMARY KEY, n INT DEFAULT 2)")
	options := s.options()
	options.Writer = kind
	s.write(minimalImages + inHostZone + `INSERT INTO t (id, required) VALUES (1, 1); INSERT IGNORE INTO t (id) VALUES (2); INSERT INTO loaded (id) VALUES (1);
		ALTER TABLE t ALTER n SET DEFAULT 3; INSERT INTO t (id, required) VALUES (3, 3); INSERT INTO other VALUES (1, 5); INSERT INTO other (id) VALUES (2)`)
	r := s.run(s.T, options)
	r.fails(s.db+".other", "leaves column n to its default")
	assert.EqualValues(s, 1, s.count("other"))

	s.source.Exec("SET GLOBAL binlog_row_image = MINIMAL")
	defer s.source.Exec("SET GLOBAL binlog_row_image = FULL")
	s.foresees(s.options(), s.db+".other", "column n has another default")

	r.stop()
	s.on(s.target, "ALTER TABLE other ALTER n SET DEFAULT 1")
	s.converges(s.run(s.T, options))
}

func testPartialOnUpdate(s scene, kind writer.Kind) {
	s.on(s.source, "CREATE TABLE t (id INT PRIMARY KEY, n INT, seen DATETIME)")
	s.on(s.target, "CREATE TABLE t (id INT PRIMARY KEY, n INT, seen DATETIME ON UPDATE CURRENT_TIMESTAMP)")
	r := s.start(using(kind))
	s.write(minimalImages + "INSERT INTO t VALUES (1, 1, '2020-01-01'); UPDATE t SET n = 2")
	r.catchUp()
	assert.Equal(s, "2 2020-01-01 00:00:00", s.target.Text("SELECT CONCAT(n, ' ', seen) FROM "+s.db+".t"))
}

const replaceable = `CREATE TABLE t (id INT PRIMARY KEY, a INT DEFAULT 1, b TEXT); INSERT INTO t SELECT n, 7, 'old' FROM ` + ten + ` numbers;`

func testPartialReplace(s scene, kind writer.Kind) {
	s.both(replaceable + `CREATE TABLE u (id INT PRIMARY KEY, k INT UNIQUE, a INT); INSERT INTO u VALUES (1, 1, 1), (2, 2, 2)`)
	options := s.options()
	options.Writer, options.Relay.Dir = kind, s.TempDir()
	s.write(minimalImages+`REPLACE INTO t (id) VALUES (1), (20), (2); /* a comment */ replace low_priority `+"`%s`.`t`"+` SET id = 3, a = 3;
		UPDATE t SET id = 4, a = 4 WHERE id = 4; INSERT INTO t (id) VALUES (5) ON DUPLICATE KEY UPDATE a = 5;
		XA START 'x'; REPLACE INTO t (id) VALUES (6); UPDATE t SET id = 7, a = 0 WHERE id = 7; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
		REPLACE INTO u (id, k) VALUES (3, 1); SET binlog_row_image = NOBLOB; REPLACE INTO t (id) VALUES (8)`, s.db)
	s.converges(s.run(s.T, options))
}

func testUnannouncedReplace(s scene, kind writer.Kind) {
	s.needs(s.fromMariaDB(), "MariaDB's partial REPLACE")
	s.both(replaceable + "CREATE TABLE cause (n INT PRIMARY KEY)")
	s.on(s.source, "CREATE TRIGGER g AFTER INSERT ON cause FOR EACH ROW IF NEW.n = 1 THEN UPDATE t SET a = 9 WHERE id = 1; ELSE REPLACE INTO t (id) VALUES (NEW.n); END IF")
	for _, replace := range []string{"INSERT INTO cause VALUES (2)", "SET binlog_annotate_row_events = OFF; REPLACE INTO t (id) VALUES (3)"} {
		s.both("TRUNCATE cause; DELETE FROM t; INSERT INTO t VALUES (1, 7, 'old'), (2, 7, 'old'), (3, 7, 'old')")
		r := s.start(using(kind))
		s.write(minimalImages + "INSERT INTO cause VALUES (1); SET binlog_annotate_row_events = OFF; UPDATE t SET a = 8 WHERE id = 2")
		s.converges(r)
		s.write(minimalImages+"%s", replace)
		r.fails(s.db+".t", "updated or replaced", "binlog_row_image=FULL")
		r.stop()
	}
	s.source.Exec("SET GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_annotate_row_events = OFF")
	defer s.source.Exec("SET GLOBAL binlog_row_image = FULL, GLOBAL binlog_annotate_row_events = ON")
	s.foresees(s.options(), "binlog_annotate_row_events")
}

func testPartialSequence(s scene) {
	s.needs(s.source.Version == lab.MariaDB, "sequences")
	s.both("CREATE SEQUENCE q CACHE 2")
	r := s.start()
	s.write(minimalImages + "DO NEXTVAL(q), NEXTVAL(q), NEXTVAL(q); DO SETVAL(q, 100)")
	s.converges(r)
}
