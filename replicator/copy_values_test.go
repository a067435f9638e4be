package replicator_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

const everyType = `SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00';
	CREATE TABLE numbers (id INT ZEROFILL PRIMARY KEY, a TINYINT, b MEDIUMINT, c BIGINT UNSIGNED, f FLOAT, g FLOAT(7,2), d DOUBLE,
		m DECIMAL(65,30), z DECIMAL(5,5) ZEROFILL, bits BIT(64), one BIT(1), nine BIT(9), y YEAR);
	INSERT INTO numbers VALUES (1, -128, -8388608, 18446744073709551615, 1.2345678, 12345.67, 1.7976931348623157e308, -12345678901234567890123456789012345.000000000000000000000000000001, 0.00001, ~0, 1, 257, 2155),
		(2, NULL, 8388607, 0, -1.17549e-38, 0, 4.9e-324, 0, 0, 0, 0, 0, 0);
	CREATE TABLE times (a TIME, b TIME(1), c TIME(4), d TIME(6), e DATE, f DATETIME(3), g TIMESTAMP(5) NULL);
	INSERT INTO times VALUES ('-838:59:59', '-00:00:00.1', '-01:00:00.0001', '838:59:58.999999', '2023-02-31', '9999-12-31 23:59:59.999', '2038-01-19 03:14:07.99999'),
		(0, 0, 0, 0, 0, '2020-00-00', 0);
	CREATE TABLE strings (id BINARY(4) PRIMARY KEY, c CHAR(255) CHARSET utf8mb4, u CHAR(3) CHARSET utf16, s VARCHAR(300) CHARSET sjis, e VARCHAR(0), t TINYBLOB, l LONGTEXT,
		en ENUM('', 'a'), se SET('a', 'b'), twice INT AS (LENGTH(t) * 2) VIRTUAL, thrice INT AS (LENGTH(t) * 3) STORED, KEY (twice));
	INSERT INTO strings (id, c, u, s, e, t, l, en, se) VALUES (x'0100', REPEAT('😀', 255), 'é ', x'955c', '', x'00ff00', REPEAT('x', 2000000), 'no member', 'b'), ('', '', '', ' ', NULL, '', '', '', '');
	CREATE TABLE no_rows (id INT PRIMARY KEY)`

const typedJSON = `CREATE TABLE documents (id INT PRIMARY KEY, j JSON);
	INSERT INTO documents VALUES (1, JSON_OBJECT('at', CAST('2020-01-02 03:04:05.5' AS DATETIME(6)), 'looks like', '2020-01-02', 'a "b".c', JSON_ARRAY(CAST('2020-01-02' AS DATE), CAST('-10:00' AS TIME), x'00ff', '\n\0'))),
		(2, JSON_ARRAY(1.50, 123456789012345678901234567890.5, 18446744073709551615, -70000, 0.1e0 + 0.2e0, 1e300)), (3, 'null'), (4, NULL), (5, '"2020-01-02"'),
		(6, JSON_OBJECT('large', REPEAT('x', 70000), 'n', -5))`

const mariaDBTables = `CREATE TABLE packed (id UUID PRIMARY KEY, ip INET6, v4 INET4, t TEXT COMPRESSED, v VARCHAR(300) COMPRESSED, long_key TEXT, UNIQUE (long_key));
	INSERT INTO packed VALUES (UUID(), '::1', '10.0.0.0', REPEAT('a', 1000), REPEAT('b', 300), 'k'), ('00000000-0000-0000-0000-000000000000', '1::', NULL, '', '', NULL);
	CREATE TABLE versioned (id INT PRIMARY KEY, k INT) WITH SYSTEM VERSIONING;
	INSERT INTO versioned VALUES (1, 1), (2, 2); UPDATE versioned SET k = 3; DELETE FROM versioned WHERE id = 2;
	CREATE SEQUENCE counter CACHE 10; DO NEXTVAL(counter);
	CREATE TABLE aria (id INT PRIMARY KEY) ENGINE=Aria; INSERT INTO aria VALUES (1)`

const generatedKey = `SET sql_generate_invisible_primary_key = ON; CREATE TABLE hidden_key (k INT); SET sql_generate_invisible_primary_key = OFF;
	INSERT INTO hidden_key VALUES (7), (7); CREATE TABLE functional (id INT PRIMARY KEY, k INT, UNIQUE ((k + 1))); INSERT INTO functional VALUES (1, 2)`

func TestCopyKeepsEveryValue(t *testing.T) {
	t.Parallel()
	for _, s := range copySetups() {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, s.from, s.to, s.flags...)
			scripts := s.histories(t)
			delete(scripts, "43") // Its rows are in statement format.
			numbers := slices.Sorted(maps.Keys(scripts))
			for _, number := range numbers {
				p.source.Script(scripts[number])
			}
			hasJSON := s.from != lab.MariaDB && s.to != lab.MariaDB
			isMariaDB := s.from == lab.MariaDB && s.to == lab.MariaDB
			tables := []string{"CREATE DATABASE c_types; USE c_types", everyType}
			if hasJSON {
				tables = append(tables, typedJSON)
			}
			if hasJSON && s.from != lab.MySQL57 {
				tables = append(tables, generatedKey)
			}
			if isMariaDB {
				tables = append(tables, mariaDBTables)
			}
			session := p.source.Session()
			session.Exec(strings.Join(tables, ";"))
			session.Close()

			o := s.options(t, p)
			o.Start = p.copyOptions().Start
			p.run(t, o).catchUp()
			compareHistories(t, p, numbers, "copied")
			if isMariaDB && s.writer == writer.Rows {
				const history = "SELECT GROUP_CONCAT(id, k, UNIX_TIMESTAMP(row_start), UNIX_TIMESTAMP(row_end) ORDER BY id, row_start) FROM c_types.versioned FOR SYSTEM_TIME ALL"
				assert.Equal(t, p.source.Text(history), p.target.Text(history))
				assert.Equal(t, "InnoDB", p.target.Text("SELECT engine FROM information_schema.tables WHERE table_name = 'aria'"))
				p.source.ExecUnlogged("ALTER TABLE c_types.aria ENGINE=InnoDB PAGE_CHECKSUM=DEFAULT")
			}
			require.Equal(t, contents(t, p.source, "c_types", false), contents(t, p.target, "c_types", false))
			if hasJSON {
				const types = `SELECT GROUP_CONCAT(CONCAT_WS(' ', JSON_TYPE(j), JSON_TYPE(j->'$.at'), JSON_TYPE(j->'$."looks like"'),
					JSON_TYPE(j->'$.*[0]'), j->'$.*[0]' = JSON_ARRAY(CAST('2020-01-02' AS DATE)), JSON_TYPE(j->'$[0]'), JSON_TYPE(j->'$[1]'), MD5(j)) ORDER BY id) FROM c_types.documents`
				assert.Equal(t, p.source.Text(types), p.target.Text(types))
			}
		})
	}
}
