package replicator_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/snapshot"
	"github.com/truelag/truelag/replicator/writer"
)

// columnKinds gives values from so small a range that they often collide, by bytes or by collation.
var columnKinds = map[string][]string{
	"INT":                       {"-2147483648", "-1", "0", "1", "2", "3", "4", "5"},
	"BIGINT UNSIGNED":           {"0", "1", "2", "9223372036854775808", "18446744073709551615"},
	"VARCHAR(8)":                {"''", "'a'", "'A'", "'a '", "'á'", "'b'", "'\\\\'", "''''"},
	"VARCHAR(8) CHARSET latin1": {"''", "'a'", "'A'", "x'e9'", "x'81'"},
	"BINARY(3)":                 {"x'00'", "x'01'", "x'0100ff'", "x'2020'", "x'27'"},
	"DECIMAL(20,9)":             {"0", "-0.000000001", "10000000000.5", "-99999999999.999999999", "3"},
	"DATETIME(3)":               {"'0000-00-00'", "'2024-02-29 23:59:59.999'", "'1000-01-01'", "'2024-00-00'"},
	"TIME(2)":                   {"'-00:00:00.01'", "'838:59:59'", "'-12:34:56.78'", "'00:00:00'"},
	"ENUM('2','1','')":          {"1", "2", "3"},
	"BIT(64)":                   {"0", "1", "18446744073709551615"},
	"DOUBLE":                    {"0.1", "1e300", "-5e-324", "3"},
	"FLOAT":                     {"0.1", "16777217", "-1e-30", "3"},
	"YEAR":                      {"0", "1901", "2155"},
	"TEXT":                      {"''", "'x'", "'X'", "REPEAT('é', 700)"},
}

// history writes a random history, as one client would. The server refuses many of its statements, which is as it should be.
type history struct {
	*rand.Rand
	session *lab.Session
	tables  []*randomTable
	made    int
}

type randomTable struct {
	name    string
	columns map[string]string // but for id and parent
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (h *history) kind() string { return pick(h.Rand, slices.Sorted(maps.Keys(columnKinds))) }

func (h *history) try(format string, args ...any) {
	_ = h.session.Try(fmt.Sprintf(format, args...))
}

func (h *history) create() {
	h.made++
	table := &randomTable{name: fmt.Sprint("t", h.made), columns: map[string]string{"a": h.kind(), "b": h.kind(), "c": h.kind()}}
	parts := []string{"id INT NOT NULL", "parent INT", "a " + table.columns["a"], "b " + table.columns["b"], "c " + table.columns["c"]}
	indexed := func(column string) string {
		return column + map[bool]string{true: "(2)"}[table.columns[column] == "TEXT"]
	}
	parts = append(parts, pick(h.Rand, [][]string{
		{"PRIMARY KEY (id)"}, {"PRIMARY KEY (id)"}, {"PRIMARY KEY (id)", "UNIQUE (" + indexed("a") + ")"},
		{"PRIMARY KEY (id)", "UNIQUE (parent)", "UNIQUE (" + indexed("a") + ", " + indexed("b") + ")"},
		{"PRIMARY KEY (" + indexed("a") + ", id)"}, {"UNIQUE (id)"}, {"UNIQUE (parent)"}, {"KEY (id)"}, {},
	})...)
	if len(h.tables) > 0 && h.IntN(3) == 0 {
		action := pick(h.Rand, []string{"CASCADE", "SET NULL", "RESTRICT"})
		parts = append(parts, fmt.Sprintf("FOREIGN KEY (parent) REFERENCES %s (id) ON DELETE %s ON UPDATE %[2]s", pick(h.Rand, h.tables).name, action))
	}
	if h.session.Try(fmt.Sprintf("CREATE TABLE %s (%s)", table.name, strings.Join(parts, ", "))) == nil {
		h.tables = append(h.tables, table)
	}
}

func (h *history) value(table *randomTable, column string) string {
	switch {
	case column != "id" && h.IntN(6) == 0:
		return "NULL"
	case column == "id" || column == "parent":
		return fmt.Sprint(h.IntN(12))
	}
	return pick(h.Rand, columnKinds[table.columns[column]])
}

func (h *history) change() {
	t := pick(h.Rand, h.tables)
	column := pick(h.Rand, []string{"id", "parent", "a", "b", "c"})
	switch where := fmt.Sprintf("id %s %d", pick(h.Rand, []string{"=", "=", "=", "<"}), h.IntN(12)); h.IntN(10) {
	case 0, 1, 2, 3:
		h.try("%s INTO %s (id, parent, a, b, c) VALUES (%s, %s, %s, %s, %s)", pick(h.Rand, []string{"INSERT", "INSERT", "REPLACE"}), t.name,
			h.value(t, "id"), h.value(t, "parent"), h.value(t, "a"), h.value(t, "b"), h.value(t, "c"))
	case 4, 5, 6:
		h.try("UPDATE %s SET %s = %s WHERE %s LIMIT %d", t.name, column, h.value(t, column), where, 1+h.IntN(3))
	case 7:
		h.try("UPDATE %s SET id = id + 1, parent = parent + 1 ORDER BY id DESC LIMIT 4", t.name)
	case 8: // two rows trade a value, by way of a third
		x, y := h.IntN(12), h.IntN(12)
		h.try("UPDATE %s SET parent = NULL WHERE parent = %d; UPDATE %[1]s SET parent = %[2]d WHERE parent = %[3]d; UPDATE %[1]s SET parent = %[3]d WHERE parent IS NULL LIMIT 1", t.name, x, y)
	default:
		h.try("DELETE FROM %s WHERE %s LIMIT %d", t.name, where, 1+h.IntN(2))
	}
}

func (h *history) alter() {
	t, other := pick(h.Rand, h.tables), pick(h.Rand, h.tables)
	switch h.made++; h.IntN(6) {
	case 0:
		h.create()
	case 1:
		h.try("ALTER TABLE %s ADD x%d INT DEFAULT 7 %s", t.name, h.made, pick(h.Rand, []string{"FIRST", "AFTER a", ""}))
	case 2:
		h.try("ALTER TABLE %s MODIFY c %s FIRST", t.name, t.columns["c"])
	case 3:
		h.try("TRUNCATE %s", t.name)
	case 4:
		h.try("ALTER TABLE %s ADD UNIQUE (id, parent)", t.name)
	default:
		if t != other && h.session.Try(fmt.Sprintf("RENAME TABLE %s TO spare, %s TO %[1]s, spare TO %[2]s", t.name, other.name)) == nil {
			t.name, other.name = other.name, t.name
		}
	}
}

func (h *history) step() {
	switch n := h.IntN(200); {
	case n == 0:
		h.alter()
	case n == 1:
		h.try("SET binlog_row_image = %s", pick(h.Rand, []string{"FULL", "FULL", "FULL", "MINIMAL", "NOBLOB"}))
	case n == 2:
		h.try("XA START 'x'")
		h.change()
		h.try("XA END 'x'; XA PREPARE 'x'; XA %s 'x'", pick(h.Rand, []string{"COMMIT", "ROLLBACK"}))
	case n < 40:
		h.try("BEGIN")
		for range h.IntN(8) {
			h.change()
			h.try("%s", pick(h.Rand, []string{"DO 0", "DO 0", "DO 0", "SAVEPOINT s", "ROLLBACK TO s"}))
		}
		h.try("COMMIT")
	default:
		h.change()
	}
}

// TestRandomHistories names each subtest by its seed, which also chooses the pipeline's settings.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	seeds := uint64(9)
	if lab.Full() {
		seeds = 24
	}
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := startPair(t, version, version)
			for seed := range seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { testRandomHistory(t, p, seed) })
			}
		})
	}
}

func testRandomHistory(t *testing.T, p pair, seed uint64) {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), session: p.source.Session()}
	defer h.session.Close()
	options := setup{writer: []writer.Kind{writer.Rows, writer.SQL}[seed%2], relay: seed%4 >= 2}.options(t, p)
	options.Workers, options.Batch = []int{1, 4, 16}[seed%3], pick(h.Rand, []int{1, 3, 10, 40, 200, 5000})
	database := fmt.Sprint("random_", seed)
	h.session.Exec(fmt.Sprintf("CREATE DATABASE %s CHARSET utf8mb4; USE %[1]s; SET sql_mode = 'STRICT_ALL_TABLES'", database))
	for len(h.tables) < 5 {
		h.create()
	}
	// Half is a backlog, and half is followed live.
	const steps = 800
	for range steps {
		h.step()
	}
	r := p.run(t, options)
	r.await(snapshot.PipelineRunning)
	for range steps {
		h.step()
	}
	r.catchUp()
	p.same(t, database)
	totals := r.Stats().Totals
	require.Greater(t, totals.Rows["update"], uint64(50), "the history is not trivial")
	require.Zero(t, totals.Retries["source_order"], "no plan was wrong")
}
