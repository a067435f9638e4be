package replicator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// TestExactRows covers what a target works out by itself when a row is written, and histories that a native replica applies.
func TestExactRows(t *testing.T) {
	scenes(t, map[string]func(scene){
		"generated columns in the host's zone":   bothWriters(testGeneratedInHostZone),
		"generated columns in a session's zone":  bothWriters(testGeneratedInSessionZone),
		"generated columns across summer time":   bothWriters(testGeneratedAcrossSummerTime),
		"generated columns under other settings": bothWriters(testGeneratedUnderSettings),
		"generated columns over invalid dates":   bothWriters(testGeneratedOverInvalidDates),
		"generated columns of every type":        bothWriters(testGeneratedTypes),
		"another expression on the target":       bothWriters(testOtherExpression),
		"an index on a local time":               bothWriters(testIndexOnLocalTime),
		"an index in a zone the target lacks":    testIndexInMissingZone,
		"checks and partitions":                  bothWriters(testChecksAndPartitions),
		"partial images: defaults":               bothWriters(testPartialDefaults),
		"partial images: ON UPDATE":              bothWriters(testPartialOnUpdate),
		"partial images: REPLACE":                bothWriters(testPartialReplace),
		"partial images: REPLACE unannounced":    bothWriters(testUnannouncedReplace),
		"partial images: a sequence":             testPartialSequence,
		"composite keys of every type":           bothWriters(testCompositeKeys),
		"a parent and its keyless child":         bothWriters(testDeleteParentAndChild),
		"the old temporal format":                bothWriters(testOldTemporalFormat),
		"a hidden generated key":                 bothWriters(testHiddenGeneratedKey),
		"a constraint without its index":         testConstraintWithoutIndex,
		"safe mode: converges":                   bothWriters(testSafeModeConverges),
		"safe mode: stops":                       bothWriters(testSafeModeStops),
		"safe mode: at random":                   bothWriters(testSafeModeAtRandom),
		"safe mode: past the overlap":            testSafeModePastOverlap,
	})
}

// TestExactRowsAcrossReleases runs the scenes about expressions between servers that may compute differently.
func TestExactRowsAcrossReleases(t *testing.T) {
	if !lab.Full() {
		t.Skip("run by `make test-full`")
	}
	t.Parallel()
	for _, versions := range [][2]lab.Version{{lab.MySQL57, lab.MySQL84}, {lab.MySQL84, lab.MariaDB}, {lab.MariaDB, lab.MySQL84}} {
		t.Run(fmt.Sprint(versions), func(t *testing.T) {
			p := startPair(t, versions[0], versions[1])
			for i, test := range []func(scene, writer.Kind){testGeneratedInHostZone, testGeneratedInSessionZone, testPartialDefaults, testPartialReplace} {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					s := scene{p, t, fmt.Sprint("d", pipelines.Add(1))}
					p.source.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
					p.target.Exec("CREATE DATABASE " + s.db + " CHARSET utf8mb4 COLLATE utf8mb4_general_ci")
					test(s, writer.Auto)
				})
			}
		})
	}
}

// inHostZone undoes the UTC that the tests' connections start in.
const inHostZone = "SET time_zone = SYSTEM;"

func (s scene) fromMariaDB() bool { return s.source.Version == lab.MariaDB }

func (s scene) needs(has bool, what string) {
	if !has {
		s.Skip("only for a source with " + what)
	}
}

// reversed follows from the host that has summer time into the one that has none.
func (s scene) reversed() scene { return scene{pair{s.target, s.source}, s.T, s.db} }

const localDays = `CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP(3) NULL, n INT, day DATE AS (DATE(ts)) STORED, h INT AS (HOUR(ts)) STORED, KEY (day));
	CREATE TABLE keyless (ts TIMESTAMP NULL, n INT, day DATE AS (DATE(ts)) STORED);
	CREATE TABLE once (id INT PRIMARY KEY, ts TIMESTAMP NULL, day DATE AS (DATE(ts)) STORED UNIQUE);`

func testGeneratedInHostZone(s scene, kind writer.Kind) {
	s.both(localDays)
	r := s.start(using(kind))
	s.write(inHostZone + `INSERT INTO t (id, ts) VALUES (1, '2024-03-01 02:00:00.123'), (2, '2024-03-01 23:30'), (3, NULL), (4, '2024-03-01');
		UPDATE t SET ts = ts + INTERVAL 1 HOUR; UPDATE t SET n = 1; UPDATE t SET id = 5 WHERE id = 1; DELETE FROM t WHERE id = 4;
		INSERT INTO keyless (ts) VALUES ('2024-03-01 02:00'), ('2024-03-01 02:00'), ('2024-03-02 01:00'); UPDATE keyless SET n = 1 LIMIT 1; DELETE FROM keyless WHERE day = '2024-03-02';
		INSERT INTO once (id, ts) VALUES (1, '2024-02-29 23:00'), (2, '2024-03-01 01:00');
		SET binlog_row_image = MINIMAL; INSERT INTO t (id, ts) VALUES (6, '2024-03-01 02:00'); UPDATE t SET n = 2; UPDATE keyless SET n = 3`)
	s.write(inHostZone+"INSERT INTO t (id, ts) SELECT n + 10, '2024-03-01' + INTERVAL n HOUR FROM %s", thousand)
	s.converges(r)
}

// A binlog names a session's zone only on MySQL, and only for a transaction's first statement.
func testGeneratedInSessionZone(s scene, kind writer.Kind) {
	s.both(localDays)
	options := s.options()
	options.Writer = kind
	s.write(`SET time_zone = '+08:00'; INSERT INTO t (id, ts) VALUES (1, '2024-03-01 02:00');
		SET time_zone = '-09:30'; BEGIN; INSERT INTO t (id) VALUES (2); INSERT INTO t (id, ts) VALUES (3, '2024-03-01 22:10'), (4, '2024-03-01 22:50');
		SET time_zone = '+11:00'; INSERT INTO t (id, ts) VALUES (5, '2024-03-01 02:00'); INSERT INTO keyless (ts) VALUES ('2024-03-01 02:00'); COMMIT;
		XA START 'x'; INSERT INTO t (id, ts) VALUES (6, '2024-03-01 02:00'); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
		SET time_zone = '-05:00', binlog_row_image = MINIMAL; UPDATE t SET n = 1`)
	s.converges(s.run(s.T, options))
}

func testGeneratedAcrossSummerTime(s scene, kind writer.Kind) {
	s = s.reversed()
	s.both(localDays)
	r := s.start(using(kind))
	s.write(inHostZone + `INSERT INTO t (id, ts) VALUES (1, '2024-01-15 23:30'), (2, '2024-07-15 00:30'), (3, '2024-11-03 01:30'), (4, '2024-01-16 00:30');
		UPDATE t SET ts = ts + INTERVAL 6 MONTH WHERE id < 3`)
	s.converges(r)
}

func testGeneratedUnderSettings(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE lax (id INT PRIMARY KEY, s VARCHAR(9), i INT, n BIGINT AS (CAST(s AS SIGNED)) STORED, tiny TINYINT AS (i * 2) STORED,
			cut VARCHAR(2) AS (CONCAT(s, s)) STORED, v BIGINT AS (CAST(s AS SIGNED) + 1) VIRTUAL, KEY (v));
		CREATE TABLE dates (id INT PRIMARY KEY, s VARCHAR(20), d DATE, parsed DATE AS (CAST(s AS DATE)) STORED, ratio DECIMAL(20,10) AS (1 / (id - 3)) STORED)`)
	r := s.start(using(kind))
	s.write(`SET sql_mode = ''; INSERT INTO lax (id, s, i) VALUES (1, '12b', 1), (2, '7', 100), (3, '', 1); UPDATE lax SET s = 'x3' WHERE id = 2; UPDATE lax SET i = 3; DELETE FROM lax WHERE id = 3;
		INSERT INTO dates (id, s, d) VALUES (1, '2024-02-30', '2024-00-00'), (2, '2024-00-10', '0000-00-00'), (3, 'x', NULL);
		SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO dates (id, s, d) VALUES (4, '2024-02-30', '2024-02-31');
		SET sql_mode = 'NO_ZERO_IN_DATE,NO_ZERO_DATE'; INSERT INTO dates (id, s) VALUES (5, '2024-00-10'), (6, '0000-00-00');
		SET sql_mode = DEFAULT; INSERT IGNORE INTO lax (id, s, i) VALUES (4, '5x', 200)`)
	s.converges(r)
}

func testGeneratedOverInvalidDates(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE years (id INT PRIMARY KEY, s VARCHAR(20), y INT AS (YEAR(s)) STORED);
		CREATE TABLE keyless (d DATE, ts TIMESTAMP NULL, h INT AS (HOUR(ts)) STORED)`)
	r := s.start(using(kind))
	s.write(`SET sql_mode = ''; INSERT INTO years (id, s) VALUES (1, '2024-02-30');
		SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO keyless (d) VALUES ('0000-00-00'), ('2024-02-31');
		SET sql_mode = ''; DELETE FROM keyless WHERE CAST(d AS CHAR) LIKE '2%%'`)
	if !s.fromMariaDB() { // it does not allow these in a stored column
		s.write(`CREATE TABLE weeks (d DATE PRIMARY KEY, w INT AS (WEEK(d)) STORED, m VARCHAR(20) AS (MONTHNAME(d)) STORED);
			SET default_week_format = 3, lc_time_names = 'de_DE'; INSERT INTO weeks (d) VALUES ('2021-01-01')`)
	}
	s.converges(r)
}

// Reading back must not take a right value for a wrong one.
func testGeneratedTypes(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, h INT AS (HOUR(ts)) STORED,
		f FLOAT, f2 FLOAT AS (f / 3) STORED, d DECIMAL(30,9) AS (id / 7) STORED, b BIT(64), y YEAR, e ENUM('b', 'a'), m SET('x', 'y'), tm TIME(3),
		c CHAR(5) CHARSET latin1, c2 CHAR(9) CHARSET latin1 AS (RTRIM(c)) STORED, raw BINARY(4), raw2 BINARY(6) AS (raw) STORED, g GEOMETRY,
		big LONGTEXT, big2 LONGTEXT AS (UPPER(big)) STORED, j JSON, j2 JSON AS (JSON_EXTRACT(j, '$.a')) STORED, ts2 TIMESTAMP(1) NULL)`)
	r := s.start(using(kind))
	s.write(inHostZone + `SET sql_mode = ''; INSERT INTO t (id, ts, f, b, y, e, m, tm, c, raw, g, big, j, ts2) VALUES
		(1, '2024-03-01 02:00', 0.1, ~0, 2024, 'a', 'x,y', '-1:02:03.456', 'é ', 'a', POINT(1, 2), REPEAT('é', 5000), '{"a": [1.5, "é", {"b": null}]}', '2024-11-03 08:30:00.5'),
		(2, '0000-00-00', -1e30, 0, 0, 'none', '', '838:59:59', '', '', NULL, '', '{"a": 1e100}', '0000-00-00'); UPDATE t SET f = 7`)
	s.converges(r)
}

func testOtherExpression(s scene, kind writer.Kind) {
	s.on(s.source, "CREATE TABLE t (id INT PRIMARY KEY, g INT AS (id * 2) STORED)")
	s.on(s.target, "CREATE TABLE t (id INT PRIMARY KEY, g INT AS (id * id) STORED)")
	r := s.start(using(kind))
	s.write("INSERT INTO t (id) VALUES (2); INSERT INTO t (id) VALUES (3)")
	if kind == writer.Rows && (s.fromMariaDB() || s.source.Version == lab.MySQL57) {
		r.catchUp() // these store the value that the event holds
		assert.EqualValues(s, 6, s.target.Int("SELECT g FROM "+s.db+".t WHERE id = 3"))
		return
	}
	r.fails(s.db+".t", "another value for a generated column (g)")
	assert.EqualValues(s, 1, s.count("t"))
}

func (s scene) createIndexOnLocalTime() {
	s.both("CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, day DATE AS (DATE(ts)) VIRTUAL, UNIQUE KEY by_day (day))")
}

func testIndexOnLocalTime(s scene, kind writer.Kind) {
	s.createIndexOnLocalTime()
	tables := []string{"t"}
	if s.source.Info.IsMySQL(8, 0, 13) {
		s.both("CREATE TABLE f (id INT PRIMARY KEY, ts TIMESTAMP NULL, UNIQUE KEY by_day ((DATE(ts))))")
		tables = append(tables, "f")
	}
	r := s.start(using(kind))
	for _, table := range tables {
		s.write(inHostZone+`INSERT INTO %s (id, ts) VALUES (1, '2024-02-29 23:00'), (2, '2024-03-01 01:00'), (3, '2024-03-02 01:00'), (4, '2024-03-05 01:00');
			UPDATE %[1]s SET ts = '2024-03-03 02:00' WHERE id = 3; DELETE FROM %[1]s WHERE id = 4`, table)
	}
	r.catchUp()
	for table, day := range map[string]string{"t": "day", "f": "DATE(ts)"} {
		if slices.Contains(tables, table) {
			query := fmt.Sprintf("SELECT GROUP_CONCAT(id ORDER BY id) FROM %s.%s FORCE INDEX (by_day) WHERE %s >= '2024-03-01'", s.db, table, day)
			assert.Equal(s, "2,3", s.target.Text("SET time_zone = '+03:00';"+query+"; SET time_zone = '+00:00'"), table)
		}
	}
}

func testIndexInMissingZone(s scene) {
	s = s.reversed()
	s.createIndexOnLocalTime()
	s.both("CREATE TABLE live (id INT PRIMARY KEY, deleted TIMESTAMP NULL, live INT AS (IF(deleted IS NULL, id, NULL)) VIRTUAL, UNIQUE KEY (live))")
	s.foresees(s.options(), s.db+".t", "does not have the source's zone")
	r := s.start()
	s.write("INSERT INTO live (id, deleted) VALUES (1, NULL), (2, NOW())")
	s.converges(r)
	s.write(inHostZone + "INSERT INTO t (id, ts) VALUES (1, '2024-02-29 23:00')")
	r.fails(s.db+".t", "does not have the source's zone")
	assert.Zero(s, s.count("t"))
}

// foresees requires that `check` gives a warning or a failure with all the parts.
func (s scene) foresees(options replicator.Options, parts ...string) {
	s.Helper()
	var complaints []string
	for _, c := range replicator.Check(patiently(s.T), options, s.source.Options()) {
		lacks := func(part string) bool { return !strings.Contains(c.What, part) }
		if c.Fix != "" && !slices.ContainsFunc(parts, lacks) {
			return
		}
		if c.Fix != "" {
			complaints = append(complaints, c.What)
		}
	}
	require.Fail(s, "check does not foresee it", "%q is not among %q", parts, complaints)
}

func testChecksAndPartitions(s scene, kind writer.Kind) {
	s.both(`CREATE TABLE opening (id INT PRIMARY KEY, ts TIMESTAMP NULL, CHECK (HOUR(ts) BETWEEN 9 AND 17));
		CREATE TABLE lax (id INT PRIMARY KEY, s VARCHAR(9), CHECK (s + 0 > 1));
		CREATE TABLE parts (id INT, d DATE NOT NULL, PRIMARY KEY (id, d)) PARTITION BY RANGE (TO_DAYS(d))
			(PARTITION old VALUES LESS THAN (TO_DAYS('2024-03-01')), PARTITION new VALUES LESS THAN MAXVALUE);
		CREATE TABLE days (id INT, ts TIMESTAMP NULL, day DATE AS (DATE(ts)) STORED, KEY (id)) PARTITION BY RANGE COLUMNS (day)
			(PARTITION march VALUES LESS THAN ('2024-03-02'))`)
	r := s.start(using(kind))
	s.write(inHostZone + `INSERT INTO opening VALUES (1, '2024-03-01 09:30'); SET time_zone = '-08:00'; INSERT INTO opening VALUES (2, '2024-03-01 17:30');
		INSERT INTO days (id, ts) VALUES (1, '2024-03-01 23:00');
		SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO lax VALUES (1, '12b'); INSERT INTO parts VALUES (1, '0000-00-00'), (2, '2024-00-00'), (3, '2024-02-31'), (4, '2024-05-01');
		UPDATE parts SET id = id + 10; DELETE FROM parts WHERE id = 12`)
	s.converges(r)
	query := "SELECT GROUP_CONCAT(id ORDER BY id) FROM " + s.db + ".parts PARTITION (new)"
	assert.Equal(s, s.source.Text(query), s.target.Text(query))
}
