package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

// alterCase is DDL on a table t that has rows. It must give the target the source's rows, or stop before it changes any.
type alterCase struct {
	name, table, rows, alter string
	// stop is a part of the message, where the pipeline must stop.
	stop string
	// on says which pairs of servers it is for. Nil means all.
	on func(from, to lab.Version) bool
}

func fromMariaDB(from, _ lab.Version) bool       { return from == lab.MariaDB }
func withinMariaDB(from, to lab.Version) bool    { return from == lab.MariaDB && to == from }
func withinOneVersion(from, to lab.Version) bool { return from == to }
func acrossFlavors(from, to lab.Version) bool    { return (from == lab.MariaDB) != (to == lab.MariaDB) }
func from57To8(from, to lab.Version) bool {
	return from == lab.MySQL57 && to != from && to != lab.MariaDB
}
func fromMySQL8(from, _ lab.Version) bool    { return from != lab.MySQL57 && from != lab.MariaDB }
func withinMySQL8(from, to lab.Version) bool { return fromMySQL8(from, to) && fromMySQL8(to, from) }
func notToMySQL9(_, to lab.Version) bool     { return to != lab.MySQL9 }
func withSameQuotients(from, to lab.Version) bool {
	return notToMySQL9(from, to) && !acrossFlavors(from, to)
}
func withDefaultExpressions(from, to lab.Version) bool {
	return from != lab.MySQL57 && to != lab.MySQL57
}

const (
	keyed     = "(id INT PRIMARY KEY, a INT, s VARCHAR(20))"
	keyedRows = "(2, 20, 'b'), (1, 10, 'é'), (3, NULL, NULL)"
	quotient  = "ALTER TABLE t ADD g DECIMAL(20,10) AS (a / 3) STORED"
	// quotients has columns whose digits follow div_precision_increment.
	quotients = `(id INT PRIMARY KEY, a INT, n INT AS (a / 4) STORED, d DECIMAL(30,12) AS (a / 3) STORED, f DOUBLE AS (a / 3) STORED,
		s VARCHAR(40) AS (CONCAT(a / 3)) STORED)`
	quotientRows = "(1, 10, DEFAULT, DEFAULT, DEFAULT, DEFAULT), (2, -20, DEFAULT, DEFAULT, DEFAULT, DEFAULT), (3, NULL, DEFAULT, DEFAULT, DEFAULT, DEFAULT)"
	stamped      = "(id INT PRIMARY KEY, ts TIMESTAMP NULL, d DATETIME)"
	// stampedRows are near midnight, in both seasons.
	stampedRows = "(1, '2024-01-01 01:30', '2024-01-01 01:30'), (2, '2024-07-01 00:30', '2024-07-01 00:30'), (3, '2024-07-01 23:30', NULL)"
)

var alterCases = []alterCase{
	{name: "everyday", table: keyed, rows: keyedRows, alter: `ALTER TABLE t ADD c INT NOT NULL DEFAULT -7 AFTER id, ADD e ENUM('x','y') NOT NULL,
		ADD at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6), ADD ts TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP;
		CREATE INDEX k ON t (a); ALTER TABLE t MODIFY a BIGINT, CHANGE s text VARCHAR(300) COMMENT 'uuid()', ALGORITHM=COPY;
		ALTER TABLE t DROP c, ALTER a SET DEFAULT 5, ENGINE=InnoDB COMMENT 'x'; ALTER TABLE t ADD f DECIMAL(5,2) DEFAULT 1.5, ALGORITHM=INPLACE, LOCK=NONE;
		ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin; DROP INDEX k ON t`},

	{name: "numbers in key order", table: keyed, rows: keyedRows, alter: "ALTER TABLE t DROP PRIMARY KEY, ADD n BIGINT AUTO_INCREMENT PRIMARY KEY"},
	{name: "numbers in the order of the only unique key", table: "(id INT NOT NULL UNIQUE, a INT, s VARCHAR(20))", rows: keyedRows,
		alter: "ALTER TABLE t ADD n BIGINT AUTO_INCREMENT PRIMARY KEY"},
	{name: "numbers in the order of either unique key", table: "(id INT NOT NULL UNIQUE, a INT NOT NULL UNIQUE)", rows: "(1, 2), (2, 1)",
		alter: "ALTER TABLE t ADD n BIGINT AUTO_INCREMENT PRIMARY KEY", stop: "order"},
	{name: "numbers from a counter", table: "(id INT AUTO_INCREMENT PRIMARY KEY, u INT UNIQUE)", rows: "(NULL, 1), (NULL, 2)", stop: "counter",
		alter: "INSERT IGNORE INTO t (u) VALUES (1); ALTER TABLE t MODIFY id INT NOT NULL, DROP PRIMARY KEY, ADD n BIGINT AUTO_INCREMENT PRIMARY KEY"},
	{name: "numbers for zeros", table: "(id INT, a INT)", rows: "(0, 1), (NULL, 2), (7, 3)", alter: "ALTER TABLE t MODIFY id INT AUTO_INCREMENT PRIMARY KEY", stop: "0 or NULL"},
	{name: "a number for a zero key", table: keyed, rows: "(5, 1, 'a'), (0, 2, 'b'), (-3, 3, 'c')", alter: "ALTER TABLE t MODIFY id BIGINT AUTO_INCREMENT"},
	{name: "numbers for zeros in key order", table: keyed, rows: "(6, 0, ''), (2, NULL, ''), (3, 70, ''), (1, 0, ''), (4, 0, ''), (5, 9, ''), (7, NULL, '')",
		alter: "ALTER TABLE t MODIFY a INT AUTO_INCREMENT, ADD KEY (a)"},
	{name: "a number for the only row", table: "(a INT)", rows: "(7)", alter: "ALTER TABLE t ADD n INT AUTO_INCREMENT PRIMARY KEY"},
	{name: "no zeros to number", table: keyed, rows: keyedRows, alter: "ALTER TABLE t MODIFY id BIGINT AUTO_INCREMENT"},
	{name: "numbers in partitions", table: "(id INT PRIMARY KEY) PARTITION BY KEY () PARTITIONS 3", rows: "(1), (2), (3)", stop: "order",
		alter: "ALTER TABLE t ADD n INT AUTO_INCREMENT, ADD KEY (n)"},
	{name: "duplicates without a key", table: "(a INT, b INT)", rows: "(1, 1), (1, 2)", alter: "ALTER IGNORE TABLE t ADD UNIQUE (a)", stop: "IGNORE", on: fromMariaDB},

	{name: "a sequence", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD n INT DEFAULT NEXTVAL(q)", stop: "NEXTVAL", on: withinMariaDB},
	{name: "a sequence in words", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD n INT DEFAULT NEXT VALUE FOR q", stop: "does not hold", on: withinMariaDB},
	{name: "the user", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD (b INT, who VARCHAR(99) DEFAULT CURRENT_USER)", stop: "CURRENT_USER", on: fromMariaDB},
	{name: "a variable", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD n INT DEFAULT (@@server_id)", stop: "does not hold", on: fromMariaDB},
	{name: "the connection", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD n INT DEFAULT (a + CONNECTION_ID())", stop: "CONNECTION_ID", on: fromMariaDB},
	{name: "a default from other columns", table: keyed, rows: keyedRows, on: withDefaultExpressions,
		alter: "ALTER TABLE t ADD n VARCHAR(50) DEFAULT (CONCAT(s, '-', a + 1)), ADD day DATE DEFAULT (CURRENT_DATE)"},
	{name: "a generated column", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD g DECIMAL(20,10) AS (IF(a > 10, a * 3, 0)) STORED, ADD v INT AS (LENGTH(s)) VIRTUAL"},
	{name: "a quotient", table: keyed, rows: keyedRows, alter: quotient, on: notToMySQL9},
	{name: "a quotient in MySQL 9", table: keyed, rows: keyedRows, alter: quotient, stop: "differently", on: func(_, to lab.Version) bool { return to == lab.MySQL9 }},
	{name: "a quotient with the session's digits", table: keyed, rows: keyedRows, stop: "div_precision_increment", on: notToMySQL9,
		alter: "SET div_precision_increment = 20; " + quotient},
	{name: "a default with the session's digits", table: keyed, rows: keyedRows, stop: "div_precision_increment", on: withinMariaDB,
		alter: "SET div_precision_increment = 20; ALTER TABLE t ADD g DOUBLE DEFAULT (a / 3)"},
	{name: "quotients of each type are rebuilt", table: quotients, rows: quotientRows, alter: "ALTER TABLE t FORCE, ALGORITHM=COPY", on: withSameQuotients},
	{name: "quotients are rebuilt with the session's digits", table: quotients, rows: quotientRows, stop: "div_precision_increment", on: withSameQuotients,
		alter: "SET div_precision_increment = 20; ALTER TABLE t FORCE, ALGORITHM=COPY; RENAME TABLE t TO u"},
	{name: "the session's week", table: stamped, rows: stampedRows, stop: "default_week_format", on: withinMySQL8,
		alter: "SET default_week_format = 3; ALTER TABLE t ADD w INT AS (WEEK(DATE(d))) STORED"},
	{name: "a week with its mode", table: stamped, rows: stampedRows,
		alter: "SET default_week_format = 3; ALTER TABLE t ADD w INT AS (WEEK(DATE(d), 1)) STORED"},
	{name: "a rounded number", table: "(id INT PRIMARY KEY, n DECIMAL(20,9))", rows: "(1, 2.675), (2, -2.665), (3, 0.005), (4, -0.004), (5, 9.999), (6, NULL)",
		alter: "ALTER TABLE t ADD g DECIMAL(20,3) AS (ROUND(n, 2)) STORED, ADD v BIGINT AS (ROUND(n)) VIRTUAL"},
	{name: "a rounded float", table: "(id INT PRIMARY KEY, n DOUBLE)", rows: "(1, 2.5)", stop: "ROUND", on: acrossFlavors,
		alter: "ALTER TABLE t ADD g DOUBLE AS (ROUND(n, 2)) STORED"},
	{name: "a TIMESTAMP keeps its NULLs", table: stamped, rows: "(1, NULL, NULL)",
		alter: "SET explicit_defaults_for_timestamp = 1; ALTER TABLE t MODIFY ts TIMESTAMP(6)"},

	{name: "fractions of a second", table: "(id INT PRIMARY KEY, a DATETIME(6), b TIME(6), c TIMESTAMP(6) NULL)",
		rows:  "(1, '2024-12-31 23:59:59.9', '-10:00:00.56', '2024-05-05 05:05:05.555555'), (2, '2024-01-01 00:00:00.4', '00:00:00.96', NULL)",
		alter: "ALTER TABLE t MODIFY a DATETIME, MODIFY b TIME(1), MODIFY c TIMESTAMP(3) NULL, ADD d DATETIME DEFAULT '2024-01-01 00:00:00.7'",
		on:    func(from, to lab.Version) bool { return from != lab.MariaDB || to != lab.MySQL57 }},
	{name: "text to a time", table: keyed, rows: "(1, 1, '2024-1-1 0:0:0.7')", alter: "ALTER TABLE t MODIFY s DATETIME", stop: "converts column s", on: acrossFlavors},
	{name: "a whole double in JSON", table: "(id INT PRIMARY KEY, j JSON)", rows: `(1, '{"a": 1.0}')`, alter: "ALTER TABLE t MODIFY j TEXT", stop: "JSON", on: from57To8},
	{name: "a column from JSON", table: "(id INT PRIMARY KEY, j JSON)", rows: `(1, '{"a": "é"}'), (2, '{"a": 1.5}')`,
		on:    func(from, to lab.Version) bool { return !acrossFlavors(from, to) && to != lab.MySQL57 },
		alter: "ALTER TABLE t ADD g VARCHAR(20) AS (JSON_UNQUOTE(JSON_EXTRACT(j, '$.a'))) STORED"},
	{name: "text to JSON", table: keyed, rows: `(1, 1, '{"a":1,"a":2}')`, alter: "ALTER TABLE t MODIFY s JSON", on: withinOneVersion},
	{name: "text to JSON on another server", table: keyed, rows: `(1, 1, '{"a":1,"a":2}')`, alter: "ALTER TABLE t MODIFY s JSON", stop: "converts column s",
		on: func(from, to lab.Version) bool { return acrossFlavors(from, to) || from57To8(from, to) }},
	{name: "text that looks like MariaDB's JSON", table: "(id INT PRIMARY KEY, s LONGTEXT COLLATE utf8mb4_bin)", rows: `(1, '[1.23456789012345678901]')`,
		alter: "ALTER TABLE t MODIFY s JSON", stop: "converts column s", on: acrossFlavors},
	{name: "JSON stays JSON", table: "(id INT PRIMARY KEY, j JSON)", rows: `(1, '{"a": "é😀"}')`,
		alter: "ALTER TABLE t CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci; ALTER TABLE t MODIFY j JSON NOT NULL"},
	{name: "JSON in a table that becomes latin1", table: "(id INT PRIMARY KEY, j JSON)", rows: `(1, '{"a": "😀"}')`, on: acrossFlavors,
		alter: "SET sql_mode = ''; ALTER TABLE t CONVERT TO CHARSET latin1", stop: "JSON column j"},
	{name: "members keep their bytes", table: "(id INT PRIMARY KEY, e ENUM('é', 'b') CHARSET utf8, f SET('a', 'b') CHARSET latin1)", rows: "(1, 'é', 'a,b')",
		alter: "ALTER TABLE t CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci"},
	{name: "members are converted by name", table: "(id INT PRIMARY KEY, e ENUM('é', 'b') CHARSET latin1)", rows: "(1, 'é')",
		alter: "ALTER TABLE t MODIFY e ENUM('é', 'b') COLLATE utf8mb4_unicode_ci"},
	{name: "members are garbled", table: "(id INT PRIMARY KEY, e ENUM('é', 'b'))", rows: "(1, 'é')", on: acrossFlavors,
		alter: "SET sql_mode = ''; ALTER TABLE t CONVERT TO CHARSET latin1", stop: "members of column e"},
	{name: "JSON without a default", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD j JSON NOT NULL", stop: "no default",
		on: func(from, to lab.Version) bool { return from != lab.MariaDB && to == lab.MariaDB }},

	{name: "the day of a TIMESTAMP", table: stamped, rows: stampedRows, alter: "ALTER TABLE t ADD day DATE AS (DATE(ts)) STORED"},
	{name: "into and out of TIMESTAMP", table: stamped, rows: stampedRows, alter: "ALTER TABLE t MODIFY ts VARCHAR(30); ALTER TABLE t MODIFY d TIMESTAMP NULL"},
	{name: "an index on the hour of a TIMESTAMP", table: stamped, rows: stampedRows, on: withinMySQL8,
		alter: "ALTER TABLE t ADD INDEX h ((HOUR(ts))); ALTER TABLE t FORCE; UPDATE t SET ts = ts + INTERVAL 1 HOUR"},

	{name: "a range partition", table: "(id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (2), PARTITION b VALUES LESS THAN (3), PARTITION c VALUES LESS THAN (9))",
		rows: "(1), (2), (3)", alter: "ALTER TABLE t DROP PARTITION a; ALTER TABLE t TRUNCATE PARTITION b; ALTER TABLE t REMOVE PARTITIONING"},
	{name: "a partition by the server's hash", table: "(s VARCHAR(9) PRIMARY KEY) PARTITION BY KEY () PARTITIONS 2", rows: "('a'), ('b'), ('c')",
		alter: "ALTER TABLE t TRUNCATE PARTITION p0", stop: "partition", on: func(from, to lab.Version) bool { return acrossFlavors(from, to) || from57To8(from, to) }},
	{name: "a data file", table: keyed, rows: keyedRows, alter: "ALTER TABLE t DISCARD TABLESPACE", stop: "data file"},

	{name: "words that became reserved", table: keyed, rows: keyedRows, on: from57To8,
		alter: "ALTER TABLE t ADD rank INT DEFAULT 1, ADD manual INT, ADD rows INT, ADD KEY (rank); CREATE TABLE groups (system INT); CREATE VIEW v AS SELECT rank FROM t"},
	{name: "checks that the source ignores", table: keyed, rows: keyedRows, on: func(from, _ lab.Version) bool { return from == lab.MySQL57 },
		alter: `ALTER TABLE t ADD CONSTRAINT c CHECK (a < 0), ADD b INT CHECK (b > 0); UPDATE t SET b = 0;
			CREATE TABLE u (CHECK (n > 0), n INT, CONSTRAINT CHECK (n > 1)); INSERT INTO u VALUES (0)`},
	{name: "a foreign key to a plain index", table: keyed, rows: keyedRows, on: func(from, _ lab.Version) bool { return from == lab.MySQL57 || from == lab.MariaDB },
		alter: "ALTER TABLE t ADD KEY (a); CREATE TABLE child (a INT, FOREIGN KEY (a) REFERENCES t (a)); INSERT INTO child VALUES (10)"},
	{name: "a cascade to a plain index of the same table", table: keyed, rows: keyedRows, on: func(from, _ lab.Version) bool { return from == lab.MySQL57 || from == lab.MariaDB },
		alter: `ALTER TABLE t ADD KEY (a), ADD parent INT; ALTER TABLE t ADD FOREIGN KEY (parent) REFERENCES t (a) ON DELETE CASCADE;
			UPDATE t SET parent = 10 WHERE id = 2; DELETE FROM t WHERE id = 1`},
	{name: "OR REPLACE of a new table", table: keyed, rows: keyedRows, on: fromMariaDB,
		alter: "CREATE OR REPLACE TABLE u (n INT); INSERT INTO u VALUES (1); CREATE OR REPLACE TABLE w SELECT id FROM t"},
	{name: "OR REPLACE into MySQL", table: keyed, rows: keyedRows, alter: "CREATE OR REPLACE TABLE t (n INT)", stop: "OR REPLACE",
		on: func(from, to lab.Version) bool { return from == lab.MariaDB && to != from }},
	{name: "the default collation of 5.7", table: keyed, rows: keyedRows, on: from57To8,
		alter: `CREATE TABLE u (s VARCHAR(9) PRIMARY KEY) CHARSET utf8mb4; ALTER TABLE t ADD w VARCHAR(9) CHARSET utf8mb4 UNIQUE;
			INSERT INTO u VALUES ('maße'), ('masse'); UPDATE t SET w = ELT(id, 'maße', 'masse')`},
	{name: "modes that are gone", table: keyed, rows: keyedRows, on: from57To8,
		alter: `SET sql_mode = 'NO_AUTO_CREATE_USER,NO_FIELD_OPTIONS,ORACLE'; ALTER TABLE "t" ADD z DATE NOT NULL; CREATE PROCEDURE p() DO 1`},
	{name: "a collation of MySQL 8", table: keyed, rows: keyedRows, on: fromMySQL8ToOtherThan57,
		alter: "CREATE TABLE u (s VARCHAR(9) PRIMARY KEY) COLLATE utf8mb4_0900_ai_ci; INSERT INTO u VALUES ('😀'), ('😁')"},
	{name: "the default collation of MySQL 8", table: keyed, rows: keyedRows, on: fromMySQL8ToOtherThan57,
		alter: `CREATE TABLE u (s VARCHAR(9) PRIMARY KEY) DEFAULT CHARSET=utf8mb4; INSERT INTO u VALUES ('a'), ('a ');
			ALTER TABLE t ADD w VARCHAR(9) CHARACTER SET utf8mb4 NULL UNIQUE; UPDATE t SET w = ELT(id, '😀', '😁');
			ALTER TABLE t CONVERT TO CHARSET utf8mb4`},
	{name: "a table without a key", table: keyed, rows: keyedRows, alter: "CREATE TABLE u (n INT); INSERT INTO u VALUES (1); ALTER TABLE t DROP PRIMARY KEY"},
}

func fromMySQL8ToOtherThan57(from, to lab.Version) bool {
	return fromMySQL8(from, to) && to != lab.MySQL57
}

// conversionSamples are values of each type, among them those at which servers are most likely to part.
var conversionSamples = map[string]string{
	"BIGINT": "(0), (1), (-1), (2), (300), (20240101), (9223372036854775807)", "DECIMAL(12,4)": "(0.5), (1.5), (2.5), (-2.5), (99999999.9999), (0.005)",
	"DOUBLE": "(0.1), (2.5), (-0.25), (1e30), (16777217)", "FLOAT": "(0.1), (2.5), (1e30)", "BIT(8)": "(0), (1), (65)", "YEAR": "(0), (1999), (2155)",
	"VARCHAR(30)": `(''), ('a '), ('b'), ('é😀'), ('12'), ('1.5'), ('2024-01-02 03:04:05.7'), ('a very long text this')`, "VARBINARY(9)": "(''), ('a '), (x'00ff'), (x'c3a9')",
	"ENUM('b','a','1')": "('a'), ('b'), ('1')", "SET('b','a')": "(''), ('a'), ('a,b')", "DATE": "('2024-02-29'), ('0000-00-00')",
	"TIME(3)": "('-838:59:59'), ('10:00:00.555')", "DATETIME(3)": "('2024-12-31 23:59:59.999'), ('0000-00-00'), ('1960-01-01 00:00:00.4')",
}

var conversionTargets = strings.Split("TINYINT UNSIGNED;DECIMAL(6,2);FLOAT;DOUBLE;CHAR(12) CHARSET latin1;TEXT;BINARY(12);ENUM('a','b');"+
	"BIT(4);YEAR;DATE;TIME;DATETIME;TIMESTAMP(1) NULL", ";")

func TestAlterIsExactOrStops(t *testing.T) {
	t.Parallel()
	pairs := [][2]lab.Version{{lab.MySQL84, lab.MySQL84}, {lab.MariaDB, lab.MariaDB}, {lab.MySQL57, lab.MySQL84}, {lab.MySQL84, lab.MariaDB}}
	if lab.Full() {
		pairs = append(pairs, [][2]lab.Version{
			{lab.MariaDB, lab.MySQL84}, {lab.MySQL57, lab.MariaDB}, {lab.MariaDB, lab.MySQL57}, {lab.MySQL80, lab.MySQL9}, {lab.MySQL84, lab.MySQL57},
		}...)
	}
	for _, versions := range pairs {
		t.Run(fmt.Sprint(versions[0], " to ", versions[1]), func(t *testing.T) {
			p := startPair(t, versions[0], versions[1])
			p.source.Exec("SET GLOBAL div_precision_increment = 8")
			for _, test := range alterCases {
				if test.on == nil || test.on(versions[0], versions[1]) {
					t.Run(test.name, func(t *testing.T) { test.run(newScene(t, p)) })
				}
			}
			t.Run("a key only on the target", func(t *testing.T) { testNumberingByOtherKey(newScene(t, p)) })
			if lab.Full() && versions[0] != versions[1] {
				t.Run("conversions", func(t *testing.T) { testConversions(newScene(t, p)) })
			}
		})
	}
}

func newScene(t *testing.T, p pair) scene {
	s := scene{p, t, fmt.Sprint("d", pipelines.Add(1))}
	p.source.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
	p.target.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
	return s
}

func (test alterCase) run(s scene) {
	s.both("CREATE TABLE t " + test.table)
	if strings.Contains(test.name, "sequence") {
		s.both("CREATE SEQUENCE q")
	}
	r := s.start(func(o *replicator.Options) { o.Workers = 1 })
	s.write("INSERT INTO t VALUES %s", test.rows)
	r.catchUp()
	before := rows(s, s.target, s.db, "t", true)
	if s.target.Info.IsMySQL(8, 0, 13) {
		s.target.Exec("SET GLOBAL sql_require_primary_key = ON")
		defer s.target.Exec("SET GLOBAL sql_require_primary_key = OFF")
	}
	s.write("%s", test.alter)
	if test.stop == "" {
		s.converges(r)
		require.Equal(s, "OK", s.target.Rows("CHECK TABLE " + s.db + ".t")[0].Text("msg_text"))
		return
	}
	r.fails(s.db+".t", test.stop, "skip")
	require.Equal(s, before, rows(s, s.target, s.db, "t", true))
}

func testNumberingByOtherKey(s scene) {
	s.write("CREATE TABLE t (a INT NOT NULL)")
	s.on(s.target, "CREATE TABLE t (a INT PRIMARY KEY)")
	r := s.start()
	s.write("INSERT INTO t VALUES (2), (1); ALTER TABLE t ADD n INT AUTO_INCREMENT UNIQUE")
	r.fails(s.db+".t", "order")
}

// testConversions tries every pair of types in a session that changes values rather than fail.
// So it tests the lists of conversions that are taken to be safe.
func testConversions(s scene) {
	r := s.start()
	source := s.source.Session()
	defer source.Close()
	source.Exec("USE " + s.db + "; SET sql_mode = ''")
	for from, values := range conversionSamples {
		for _, to := range conversionTargets {
			source.Exec(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, c %s); INSERT INTO t (c) VALUES %s", from, values))
			if source.Try("ALTER TABLE t MODIFY c "+to) != nil {
				continue
			}
			if _, err := r.CatchUp(patiently(s.T)); err != nil {
				stopped := r.fails(s.db + ".t")
				require.NoError(s, r.Skip(patiently(s.T), stopped.FailedAt))
				continue
			}
			assert.Equal(s, rows(s, s.source, s.db, "t", false), rows(s, s.target, s.db, "t", false), "%s to %s", from, to)
		}
	}
}

// TestAlterInSummerTime has a source whose zone the target does not know, and which no fixed offset can stand for.
func TestAlterInSummerTime(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MariaDB, lab.MariaDB)
	p.source, p.target = p.target, p.source
	const day = "ALTER TABLE t ADD day DATE AS (DATE(ts)) STORED"
	const summer = "(1, '2024-06-01 00:30', '2024-06-01 00:30'), (2, '2024-08-01 23:30', NULL)"
	for _, test := range []alterCase{
		{name: "both seasons", table: stamped, rows: stampedRows, alter: day, stop: "daylight saving"},
		{name: "one season", table: stamped, rows: summer, alter: day + "; ALTER TABLE t MODIFY d TIMESTAMP NULL"},
		{name: "into text", table: stamped, rows: stampedRows, alter: "ALTER TABLE t MODIFY ts CHAR(30)", stop: "daylight saving"},
		{name: "from a number", table: keyed, rows: keyedRows, alter: "ALTER TABLE t ADD d DATETIME DEFAULT FROM_UNIXTIME(a)", stop: "daylight saving"},
		{name: "literals in each season", table: stamped, rows: stampedRows,
			alter: "ALTER TABLE t ADD w TIMESTAMP NULL DEFAULT 20240101000000; ALTER TABLE t ADD s TIMESTAMP NULL DEFAULT '2024/7/1'"},
		{name: "the clock", table: stamped, rows: stampedRows, alter: "ALTER TABLE t ADD at DATETIME DEFAULT CURRENT_TIMESTAMP, ADD KEY (ts), FORCE"},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newScene(t, p)) })
	}
}
