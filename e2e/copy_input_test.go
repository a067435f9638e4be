package e2e

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator"
)

// awkwardInput is a database that is hard to copy. Its script is a format that takes a query for the numbers i.
type awkwardInput struct {
	name   string
	script string
	// isLarge keeps it out of an ordinary test run.
	isLarge bool
}

const awkwardRows = 12_000

var awkwardInputs = []awkwardInput{
	{name: "skewed", script: `CREATE TABLE t (tenant INT, id INT, PRIMARY KEY (tenant, id));
		INSERT INTO t SELECT IF(i %% 1000 = 0, i, 7), i FROM %s`},
	{name: "sparse", script: `CREATE TABLE signed (id BIGINT PRIMARY KEY); CREATE TABLE huge (id BIGINT UNSIGNED PRIMARY KEY);
		CREATE TABLE fine (id DECIMAL(60, 30) PRIMARY KEY); CREATE TABLE rough (id DOUBLE PRIMARY KEY);
		INSERT INTO signed SELECT (i - 6000) * 1500000000000000 FROM %s; INSERT INTO signed VALUES (-9223372036854775808), (9223372036854775807);
		INSERT INTO huge SELECT 18446744073709551615 - i FROM %[1]s;
		INSERT INTO fine SELECT 100000000000000000000 + i * 0.000000000000000000000000000001 FROM %[1]s;
		INSERT INTO rough SELECT POW(1.05, i - 6000) FROM %[1]s`},
	{name: "composite", script: `SET sql_mode = '';
		CREATE TABLE mixed (kind ENUM('z', 'a'), day DATE, at TIMESTAMP(6), flags BIT(9), n INT, PRIMARY KEY (kind, day, at, flags));
		CREATE TABLE dated (day DATE, at TIMESTAMP(6), n INT, PRIMARY KEY (day, at DESC, n));
		INSERT INTO mixed SELECT 1 + i %% 2, IF(i %% 3, '2020-01-01', '0000-00-00'), FROM_UNIXTIME(1604208000 + i DIV 4 + 0.5), i %% 512, i FROM %s;
		INSERT INTO dated SELECT day, at, n FROM mixed`},
	{name: "textual", script: `CREATE TABLE folded (s VARCHAR(40) COLLATE utf8mb4_unicode_ci PRIMARY KEY) CHARSET utf8mb4;
		CREATE TABLE prefixed (s TEXT, PRIMARY KEY (s(12))) CHARSET latin1; CREATE TABLE wide (s VARCHAR(40) PRIMARY KEY) CHARSET utf16;
		CREATE TABLE japanese (s VARCHAR(40) PRIMARY KEY) CHARSET cp932;
		INSERT INTO folded SELECT CONCAT(ELT(1 + i %% 7, 'ß', 'SS', 'é', '😀', '''', '\\', ' '), i, ELT(1 + i %% 3, '', '\t', ' ')) FROM %s;
		INSERT INTO prefixed SELECT CONCAT(i, REPEAT('é', 20)) FROM %[1]s; INSERT INTO wide SELECT s FROM folded;
		INSERT INTO japanese SELECT CONCAT(CONVERT(ELT(1 + i %% 4, x'835C', x'8790', x'81E0', x'FA40') USING cp932), i) FROM %[1]s`},
	{name: "binary", script: `CREATE TABLE fixed (id BINARY(16) PRIMARY KEY); CREATE TABLE padded (id VARBINARY(20) PRIMARY KEY);
		INSERT INTO fixed SELECT UNHEX(LEFT(SHA2(i, 256), 12)) FROM %s;
		INSERT INTO padded SELECT CONCAT(UNHEX(LPAD(HEX(i DIV 4), 4, 'f')), ELT(1 + i %% 4, '', x'00', x'0000', x'20')) FROM %[1]s WHERE i DIV 4 > 255`},
	{name: "keyless", script: `CREATE TABLE twins (a INT, b TEXT, KEY (a)); CREATE TABLE nullable (a INT UNIQUE);
		INSERT INTO twins SELECT i %% 3, NULL FROM %s; INSERT INTO nullable SELECT IF(i %% 2, i, NULL) FROM %[1]s`},
	{name: "empty", script: `CREATE TABLE keyed (id INT PRIMARY KEY, a INT, KEY (a)); CREATE TABLE keyless (a INT);
		CREATE TABLE emptied (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO emptied SELECT i FROM %s; ANALYZE TABLE emptied; DELETE FROM emptied`},
	{name: "cascades", script: `SET foreign_key_checks = 0;
		CREATE TABLE a (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE SET NULL);
		CREATE TABLE b (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
		CREATE TABLE orphans (a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
		INSERT INTO a SELECT i, i + 1 FROM %s; INSERT INTO b SELECT id FROM a; INSERT INTO c SELECT id, id FROM a; INSERT INTO orphans SELECT -id FROM a`},
	{name: "large rows", script: `CREATE TABLE t (id INT PRIMARY KEY, bytes LONGBLOB, wide LONGTEXT CHARSET utf16, western LONGTEXT CHARSET latin1);
		INSERT INTO t (id) SELECT i FROM %s WHERE i < 9;
		UPDATE t SET bytes = REPEAT(x'00275cff41', 1 << 20), wide = REPEAT('😀a', 800000), western = REPEAT('é', 5 << 20) WHERE id = 3`},
	{name: "many tables", isLarge: true, script: manyTables(5000)},
	{name: "huge rows", isLarge: true, script: `CREATE TABLE keyed (id INT PRIMARY KEY, body LONGBLOB); CREATE TABLE keyless (body LONGTEXT) CHARSET utf8mb4;
		INSERT INTO keyed SELECT i, LEFT(SHA2(i, 256), 32) FROM %s;
		UPDATE keyed SET body = REPEAT(UNHEX(body), 4 << 20) WHERE id IN (1, 2, 9000);
		INSERT INTO keyless VALUES (REPEAT('é''\\', 16 << 20)), ('small'), (REPEAT('😀', 16 << 20));
		CREATE TABLE western (id INT PRIMARY KEY, body LONGTEXT) CHARSET latin1; INSERT INTO western VALUES (1, REPEAT(_latin1 x'e9', 64 << 20))`},
	{name: "many large rows", isLarge: true, script: `CREATE TABLE t (id INT PRIMARY KEY, body MEDIUMBLOB);
		INSERT INTO t SELECT i, REPEAT(LEFT(SHA2(i, 256), 32), IF(i > 11500, 30000, 1)) FROM %s`},
}

func manyTables(count int) string {
	var script strings.Builder
	for i := range count {
		fmt.Fprintf(&script, "CREATE TABLE t%d (id INT PRIMARY KEY, s VARCHAR(9)); INSERT INTO t%[1]d VALUES (%[1]d, 'row');", i)
	}
	return script.String() + "INSERT INTO t0 SELECT i, 'more' FROM %s"
}

// TestCopyOfAwkwardInput copies each input with the real binary, under default settings, and measures its peak memory.
func TestCopyOfAwkwardInput(t *testing.T) {
	t.Parallel()
	for _, version := range lab.Versions(lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			servers := lab.StartAll(t, version, 2, "--max-allowed-packet=256M", "--loose-innodb-log-file-size=1G")
			for _, input := range awkwardInputs {
				if lab.Full() || !input.isLarge {
					t.Run(input.name, func(t *testing.T) { input.test(t, servers[0], servers[1]) })
				}
			}
		})
	}
}

func (input awkwardInput) test(t *testing.T, source, target *lab.Server) {
	session := source.Session()
	defer session.Close()
	session.Exec("SET NAMES utf8mb4, sql_log_bin = 0; CREATE DATABASE awkward; USE awkward;" + fmt.Sprintf(input.script, lab.Numbers(awkwardRows)))
	defer source.ExecUnlogged("DROP DATABASE awkward")
	for _, writer := range []replicator.WriterKind{replicator.RowsWriter, replicator.SQLWriter} {
		t.Run(string(writer), func(t *testing.T) {
			defer target.Exec("DROP DATABASE IF EXISTS awkward; DROP DATABASE IF EXISTS truelag")
			requireCopy(t, source, target, writer)
		})
	}
}

func requireCopy(t *testing.T, source, target *lab.Server, writer replicator.WriterKind) {
	const memoryLimit = 300 << 20
	began := time.Now()
	e := startExporter(t, lab.Config(source)+fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {copy: true}, writer: %s}]\n",
		target.Address, writer), "--web.enable-admin-api")
	waited := truelag(t, "pipeline", "wait", "move", "--timeout=10m", "--url="+e.URL)
	require.Zero(t, waited.code, waited.stderr)
	peak := lab.PeakMemory(t, e.PID())
	t.Logf("copied in %v, with a peak of %d MiB", time.Since(began).Round(time.Millisecond), peak>>20)
	e.Kill()
	build, _ := debug.ReadBuildInfo()
	if !slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) { // The race detector takes several times the memory.
		assert.Less(t, peak, memoryLimit)
	}
	tables := source.Rows("SHOW TABLES IN awkward")
	require.NotEmpty(t, tables)
	for _, table := range tables {
		requireSameTable(t, source, target, "awkward.`"+table.Text("tables_in_awkward")+"`")
	}
}

// requireSameTable has two servers of one version compare a table's indexes and rows by themselves.
func requireSameTable(t *testing.T, source, target *lab.Server, table string) {
	t.Helper()
	describe := func(s *lab.Server) (lines []string) {
		for _, index := range s.Rows("SHOW INDEX FROM " + table) {
			lines = append(lines, index.Text("key_name")+" "+index.Text("column_name"))
		}
		return append(lines, s.Text("SELECT COUNT(*) FROM "+table), s.Rows("CHECKSUM TABLE " + table)[0].Text("checksum"))
	}
	require.Equal(t, describe(source), describe(target), table)
}
