package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
)

// TestVerifyAcrossVersions runs the same statements on two servers that print the results differently.
func TestVerifyAcrossVersions(t *testing.T) {
	t.Parallel()
	pairs := [][2]lab.Version{{lab.MySQL57, lab.MySQL84}, {lab.MariaDB, lab.MySQL84}}
	if lab.Full() {
		pairs = append(pairs, [][2]lab.Version{{lab.MySQL84, lab.MariaDB}, {lab.MySQL57, lab.MariaDB}, {lab.MySQL80, lab.MySQL9}}...)
	}
	for _, versions := range pairs {
		t.Run(fmt.Sprint(versions[0], " to ", versions[1]), func(t *testing.T) {
			t.Parallel()
			s := scene{startPair(t, versions[0], versions[1]), t, "shop"}
			for _, end := range []*lab.Server{s.source, s.target} {
				end.Exec("CREATE DATABASE shop COLLATE utf8mb4_general_ci")
			}
			s.both("SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, sql_mode = 'STRICT_ALL_TABLES';" + spellingSamples(t))
			r := s.start(s.ownDatabase)
			s.provesEqual(r)

			s.on(s.target, `UPDATE docs SET j = JSON_SET(j, '$.s', '4, é') WHERE id = 1; UPDATE docs SET j = NULL WHERE id = 3;
				ALTER TABLE u MODIFY s VARCHAR(20) COLLATE utf8mb4_unicode_ci; ALTER VIEW v1 AS SELECT * FROM u`)
			assert.Equal(t, []string{
				"u: column s has collation utf8mb4_general_ci on the source and utf8mb4_unicode_ci on the target; " + fixCollation,
				"v1: it has another definition on the target", "docs: `id` <= 1", "docs: `id` > 2 AND `id` <= 3",
			}, s.verdict(r).differs)
		})
	}
}

// spellingSamples has objects of every kind, a generated column for each sample expression, and a view for each sample query.
func spellingSamples(t *testing.T) string {
	script := lab.ReadFile(t, "testdata/objects.sql") + "CREATE TABLE computed (a INT, b INT, s VARCHAR(20), l VARCHAR(5) CHARSET latin1, d DATETIME, j JSON"
	lines := func(name string) []string { return strings.Split(strings.TrimSpace(lab.ReadFile(t, name)), "\n") }
	for i, expression := range lines("testdata/expressions.sql") {
		script += fmt.Sprintf(", line%d TEXT AS (%s)", i+1, expression)
	}
	script += ")"
	for i, query := range lines("testdata/queries.sql") {
		script += fmt.Sprintf("; CREATE VIEW v%d AS %s", i+1, query)
	}
	return script
}

func TestNumbersInMariaDBsJSONKeepTheirDigits(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MariaDB, lab.MySQL84), t, "shop"}
	const insert = `INSERT INTO t VALUES (%d, ' {"price": 0.1234567890123456789012,\n"wei": 12345678901234567890123, "s": "\\u00e9\\ud83d\\ude00\\/",
		"doubles": [0.9510877043280743, 1.0000000031710769E-30, -1e300]} ')`
	s.source.Exec("CREATE DATABASE shop")
	s.write("CREATE TABLE t (id INT PRIMARY KEY, j JSON);"+insert, 1)
	r := s.run(t, s.copyOptions("shop"))
	r.catchUp()
	s.write(insert, 2)
	s.provesEqual(r)
	assert.Equal(t, `{"s": "é😀/", "wei": 12345678901234567890123, "price": 0.1234567890123456789012, `+
		`"doubles": [0.9510877043280743, 1.0000000031710769e-30, -1e300]}`, s.target.Text("SELECT GROUP_CONCAT(DISTINCT j) FROM shop.t"))
}

func TestADocumentThatRepeatsAKeyStopsBeforeMySQL(t *testing.T) {
	t.Parallel()
	s := scene{startPair(t, lab.MariaDB, lab.MySQL84), t, "shop"}
	s.source.Exec("CREATE DATABASE shop")
	s.write(`CREATE TABLE t (id INT PRIMARY KEY, j JSON); INSERT INTO t VALUES (1, '[{"": 1}, {"": 2}]')`)
	r := s.run(t, s.copyOptions("shop"))
	r.catchUp()
	s.write(`INSERT INTO t VALUES (2, '[{"a": 1, "a": 2}]')`)
	r.fails("shop.t", "column j", "one key twice")
	assert.EqualValues(t, 1, s.target.Int("SELECT COUNT(*) FROM shop.t"))

	s.write(`UPDATE t SET j = '[{"a": 1}]' WHERE id = 2`)
	r.recopy("shop.t")
	s.provesEqual(r)
}
