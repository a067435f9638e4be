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

// With a `batch` of rangeRows, largeTable has three ranges, and an index that is put off.
const rangeRows = 100

var largeTable = "CREATE TABLE t (id INT PRIMARY KEY, k INT, pad CHAR(200), KEY (k)); INSERT INTO t SELECT i, i, IF(i > 100, REPEAT('x', 200), '') FROM " + numbers(1000)

// copyFirstRange leaves a pipeline stopped, with only the first range of a largeTable copied. A slow link keeps the second from arriving.
func (p pair) copyFirstRange(t *testing.T, o replicator.Options, database string) {
	t.Helper()
	p.source.Exec("FLUSH BINARY LOGS") // A new pipeline reads the last file.
	link := lab.NewLink(t, p.source.Options().Address)
	link.Slow(100_000)
	source := p.source.Options()
	source.Address = link.Address
	o.Workers = 1
	o.Batch = rangeRows
	r := runFrom(t, source, o)
	r.awaitFirstRange()
	r.stop()
	require.EqualValues(t, rangeRows, p.target.Int("SELECT COUNT(*) FROM "+database+".t"))
}

func TestCopyFollowsDDL(t *testing.T) {
	t.Parallel()
	const writes = "; UPDATE $t SET k = -k WHERE k IN (7, 900); DELETE FROM $t WHERE k IN (8, 901)"
	for _, v := range lab.Versions(lab.MySQL84) {
		p := startPair(t, v, v)
		for _, c := range []struct {
			name, ddl, table string
			startsAgain      bool
		}{
			{"add_column", "ALTER TABLE t ADD x INT DEFAULT 5 FIRST, DROP KEY k", "t", false},
			{"swap", "CREATE TABLE u LIKE t; INSERT INTO u VALUES (900, 1, ''); RENAME TABLE t TO x, u TO t, x TO u; UPDATE t SET k = 2", "u", false},
			{"drop_and_create", "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, k INT); INSERT INTO t VALUES (900, 900)", "t", false},
			{"new_child", `CREATE TABLE c (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
				INSERT INTO c VALUES (1), (8), (901), (902)`, "t", false},
			{"new_key", "ALTER TABLE t MODIFY id VARCHAR(10)", "t", true},
			{"numbered", "ALTER TABLE t ADD n INT AUTO_INCREMENT UNIQUE", "t", true},
			{"exchange", `CREATE TABLE x LIKE t; ALTER TABLE x PARTITION BY HASH (id) PARTITIONS 1;
				ALTER TABLE x EXCHANGE PARTITION p0 WITH TABLE t`, "x", true},
		} {
			t.Run(string(v)+"/"+c.name, func(t *testing.T) {
				database := "ddl_" + c.name
				p.source.Exec("CREATE DATABASE " + database + "; USE " + database + ";" + largeTable)
				o := p.copyOptions(database)
				p.copyFirstRange(t, o, database)
				p.source.Exec("USE " + database + ";" + c.ddl + strings.ReplaceAll(writes, "$t", c.table))
				r := p.run(t, o)
				r.catchUp()
				require.Equal(t, contents(t, p.source, database, false), contents(t, p.target, database, false))
				assert.Equal(t, c.startsAgain, strings.Contains(r.log.String(), "starts again"))
				assert.Equal(t, c.startsAgain, r.Stats().Totals.CopiedRows > 950, "only a table that starts again has its first range copied twice")
				r.verifies()
			})
		}
	}
}

// verifies requires `verify` to find no difference.
func (r *running) verifies() {
	r.t.Helper()
	var problems []string
	require.NoError(r.t, r.Verify(patiently(r.t), func(report replicator.VerifyProgress) {
		if report.Difference != nil || report.Unchecked != nil {
			problems = append(problems, fmt.Sprint(report.Difference, report.Unchecked))
		}
	}))
	require.Empty(r.t, problems)
}

// MySQL 5.7 logs a DROP TABLE that has dropped only some of its tables.
func TestCopyGoesOnWithATableThatADropHasFailedOn(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL57, lab.MySQL57)
	p.source.Exec("CREATE DATABASE kept; USE kept;" + largeTable + "; CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id))")
	o := p.copyOptions("kept")
	p.copyFirstRange(t, o, "kept")
	session := p.source.Session()
	require.Error(t, session.Try("DROP TABLE IF EXISTS kept.missing, kept.t"))
	p.run(t, o).catchUp()
	p.same(t, "kept")
}

// The generated column makes the writer take on the source's sql_mode, which does not allow these dates.
func TestCopyKeepsDatesWithZeros(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MySQL80, lab.MySQL80)
	p.source.Exec(`SET sql_mode = ''; CREATE DATABASE zeros; CREATE TABLE zeros.t (id INT PRIMARY KEY, d DATE UNIQUE, part DECIMAL(20,9) AS (id / 7) STORED);
		INSERT INTO zeros.t (id, d) VALUES (1, '0000-00-00'), (2, '2024-00-00'), (3, '2024-02-00')`)
	o := p.copyOptions("zeros")
	o.Writer = replicator.SQLWriter
	p.run(t, o).catchUp()
	p.same(t, "zeros")
}
