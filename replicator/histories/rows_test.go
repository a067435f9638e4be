package histories_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

var (
	integers = []string{"0", "1", "2", "3", "4", "5", "-1", "127"}
	texts    = []string{"''", "'a'", "'A'", "'a '", "'á'", "'b'", `'\\'`, "''''", "'12b'", "'7'", "'ß'", "'ss'", "'😀'"}
	bytes    = []string{"x'00'", "x'01'", "x'0100ff'", "x'2020'", "x'27'", "x''"}
	instants = []string{
		"'2024-03-01 02:00:00'", "'2024-02-29 23:59:59.999'", "'2023-11-05 01:30:00.5'", "'2024-07-01 22:00:00'", "'2001-01-01'", "NOW(6)", "'0000-00-00'",
	}
)

// values are by base type. They come from so small a range that they often collide, by bytes or by collation.
var values = map[string][]string{
	"tinyint":    integers,
	"smallint":   integers,
	"int":        append([]string{"-2147483648"}, integers...),
	"bigint":     append([]string{"9223372036854775807", "18446744073709551615"}, integers...),
	"decimal":    {"0", "-0.000000001", "10000000000.5", "-99999999999.999999999", "3", "2.675"},
	"double":     {"0.1", "1e300", "-5e-324", "3", "2.5"},
	"float":      {"0.1", "16777217", "-1e-30", "3", "2.5"},
	"bit":        {"0", "1", "18446744073709551615"},
	"char":       texts,
	"varchar":    texts,
	"text":       append([]string{"REPEAT('é', 700)"}, texts...),
	"mediumtext": append([]string{"REPEAT('long', 300000)"}, texts...),
	"binary":     bytes,
	"varbinary":  bytes,
	"blob":       append([]string{"REPEAT(x'ff00', 700)"}, bytes...),
	"date":       {"'2024-02-29'", "'1000-01-01'", "'9999-12-31'", "'2024-00-00'", "'2024-02-31'"},
	"datetime":   append([]string{"'1000-01-01'"}, instants...),
	"timestamp":  instants,
	"time":       {"'-00:00:00.01'", "'838:59:59'", "'-12:34:56.78'", "'00:00:00'"},
	"year":       {"0", "1901", "2155"},
	"enum":       {"1", "2", "3", "'nothing'"},
	"set":        {"0", "1", "3", "6"},
	"json":       documents,
	"longtext":   documents, // MariaDB's JSON
	"point":      {"POINT(0, 0)", "POINT(1.5, -2)"},
}

var documents = []string{`'{}'`, `'{"k": 1, "s": "é"}'`, `'{"k": 2.5, "list": [true, null, "x"]}'`, `'[1, 18446744073709551615]'`, `JSON_OBJECT('k', 3)`}

// keyRange is how many values id and parent take.
const keyRange = 12

func (h *history) value(c column) string {
	choices := values[c.baseType()]
	switch {
	case c.nullable && chance(h.Rand, 15), c.autoIncrement && chance(h.Rand, 50):
		return "NULL"
	case c.name == "id" || c.name == "parent" || choices == nil:
		return fmt.Sprint(h.IntN(keyRange))
	}
	return pick(h.Rand, choices)
}

// ordinaryTables leaves out those that have statements of their own.
func (h *history) ordinaryTables() []name {
	return slices.DeleteFunc(h.now().source.names(), func(n name) bool {
		return n == auditTable || slices.Contains(shardTables, n) || strings.HasPrefix(n.table, sequencePrefix)
	})
}

// onTable calls do with an ordinary table, if there is any.
func (h *history) onTable(do func(name, table)) {
	names := h.ordinaryTables()
	if len(names) > 0 {
		n := pick(h.Rand, names)
		do(n, h.now().source.tables[n])
	}
}

func (t table) writable() []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.generated || c.isHidden && c.autoIncrement })
}

// newRows returns "(columns) VALUES (...)". It leaves some columns to their defaults. id gives each row's key, or is nil.
func (h *history) newRows(t table, count int, id func() int) string {
	columns := slices.DeleteFunc(t.writable(), func(c column) bool { return c.name != "id" && chance(h.Rand, 15) })
	var names, rows []string
	for _, c := range columns {
		names = append(names, quote.Name(c.name))
	}
	for range count {
		var cells []string
		for _, c := range columns {
			if c.name == "id" && id != nil {
				cells = append(cells, fmt.Sprint(id()))
			} else {
				cells = append(cells, h.value(c))
			}
		}
		rows = append(rows, "("+strings.Join(cells, ", ")+")")
	}
	return fmt.Sprintf("(%s) VALUES %s", strings.Join(names, ", "), strings.Join(rows, ", "))
}

func (h *history) assignment(columns []column) string {
	c := pick(h.Rand, columns)
	if c.baseType() == "json" && chance(h.Rand, 50) {
		return fmt.Sprintf("%s = JSON_SET(%[1]s, '$.k', %d)", quote.Name(c.name), h.IntN(5))
	}
	return quote.Name(c.name) + " = " + h.value(c)
}

func (h *history) condition() string {
	return fmt.Sprintf("id %s %d", pick(h.Rand, []string{"=", "=", "<", ">"}), h.IntN(keyRange))
}

func (h *history) changeRows() {
	h.onTable(func(n name, t table) {
		spelled := h.spell(n)
		draw(h.Rand, []choice[func()]{
			{20, func() { h.dml("INSERT INTO %s %s", spelled, h.newRows(t, 1, nil)) }},
			{20, func() { h.dml("INSERT IGNORE INTO %s %s", spelled, h.newRows(t, 1+h.IntN(4), nil)) }},
			{8, func() { h.dml("REPLACE INTO %s %s", spelled, h.newRows(t, 1, nil)) }},
			{6, func() {
				h.dml("INSERT INTO %s %s ON DUPLICATE KEY UPDATE %s", spelled, h.newRows(t, 1, nil), h.assignment(t.writable()))
			}},
			{25, func() {
				h.dml("UPDATE %s SET %s WHERE %s LIMIT %d", spelled, h.assignment(t.writable()), h.condition(), 1+h.IntN(3))
			}},
			{4, func() { h.dml("UPDATE %s SET id = id + 1, parent = parent + 1 ORDER BY id DESC LIMIT 4", spelled) }},
			{4, func() { h.tradeValues(spelled) }},
			{11, func() { h.dml("DELETE FROM %s WHERE %s LIMIT %d", spelled, h.condition(), 1+h.IntN(2)) }},
			{2, func() { h.changeTwoTables(spelled) }},
		})()
	})
}

// tradeValues has two rows trade a value, by way of NULL.
func (h *history) tradeValues(spelled string) {
	x, y := h.IntN(keyRange), h.IntN(keyRange)
	h.dml("UPDATE %s SET parent = NULL WHERE parent = %d", spelled, x)
	h.dml("UPDATE %s SET parent = %d WHERE parent = %d", spelled, x, y)
	h.dml("UPDATE %s SET parent = %d WHERE parent IS NULL LIMIT 1", spelled, y)
}

func (h *history) changeTwoTables(first string) {
	h.onTable(func(second name, _ table) {
		h.dml(pick(h.Rand, []string{
			"DELETE a, b FROM %s a JOIN %s b ON b.parent = a.id WHERE a.%s",
			"UPDATE %s a JOIN %s b ON b.parent = a.id SET a.parent = b.id, b.parent = NULL WHERE a.%s",
			"INSERT IGNORE INTO %s (id, parent) SELECT id, parent FROM %s WHERE %s ORDER BY id LIMIT 3",
		}), first, h.spell(second), h.condition())
	})
}

// inTransaction runs some changes between a transaction's first statement and its last.
func (h *history) inTransaction(first string, last ...string) {
	h.client.inTransaction = h.setup("%s", first)
	for range 1 + h.IntN(5) {
		h.changeRows()
		if chance(h.Rand, 15) {
			h.setup("%s", pick(h.Rand, []string{"SAVEPOINT s", "ROLLBACK TO s"}))
		}
	}
	h.client.inTransaction = false
	for _, statement := range last {
		h.dml("%s", statement)
	}
}

func (h *history) transaction() {
	h.inTransaction("BEGIN", draw(h.Rand, []choice[string]{{9, "COMMIT"}, {1, "ROLLBACK"}}))
}

func (h *history) xaTransaction() {
	h.inTransaction("XA START 'x'", pick(h.Rand, [][]string{
		{"XA END 'x'", "XA PREPARE 'x'", "XA COMMIT 'x'"}, {"XA END 'x'", "XA PREPARE 'x'", "XA ROLLBACK 'x'"}, {"XA END 'x'", "XA COMMIT 'x' ONE PHASE"},
	})...)
}

// changeInStatementFormat is a tool such as pt-table-checksum at work.
func (h *history) changeInStatementFormat() {
	if h.setup("SET binlog_format = STATEMENT") {
		h.changeRows()
		h.setup("SET binlog_format = ROW")
	}
}
