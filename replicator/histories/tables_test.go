package histories_test

import (
	"fmt"
	"slices"
	"strings"
)

// columnTypes are about as common as in applications' schemas, with the odd ones raised so that they are met.
var columnTypes = []choice[string]{
	{10, "INT"}, {4, "BIGINT UNSIGNED"}, {2, "TINYINT"}, {1, "SMALLINT UNSIGNED"}, {4, "DECIMAL(20,9)"}, {2, "DOUBLE"}, {2, "FLOAT"}, {1, "BIT(64)"},
	{12, "VARCHAR(8)"}, {2, "VARCHAR(8) CHARSET latin1"}, {2, "VARCHAR(8) CHARSET utf8mb4 COLLATE utf8mb4_bin"}, {2, "CHAR(4)"}, {4, "TEXT"},
	{1, "MEDIUMTEXT"}, {2, "BINARY(3)"}, {1, "VARBINARY(8)"}, {2, "BLOB"}, {3, "ENUM('2','1','')"}, {1, "SET('a','b','c')"}, {4, "JSON"}, {0.5, "POINT"},
	{2, "DATE"}, {3, "DATETIME"}, {3, "DATETIME(3)"}, {4, "TIMESTAMP NULL"}, {2, "TIMESTAMP(6) NULL"}, {1, "TIME(2)"}, {1, "YEAR"},
}

// columnsWithDefaults are whole column definitions that fill themselves.
var columnsWithDefaults = []choice[string]{
	{10, "INT NOT NULL DEFAULT 7"}, {8, "VARCHAR(8) NOT NULL DEFAULT 'né'"}, {2, "DECIMAL(20,9) DEFAULT 1.5"}, {2, "ENUM('2','1','') NOT NULL"},
	{4, "TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"}, {3, "DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3)"},
	{1, "TIMESTAMP NOT NULL DEFAULT '2020-06-01 12:00:00'"}, {1, "TIMESTAMP"}, {1, "INT DEFAULT 1 INVISIBLE"},
	{1, "INT DEFAULT (1 + 2)"}, {0.5, "JSON DEFAULT (JSON_ARRAY())"}, {0.3, "VARCHAR(36) DEFAULT (UUID())"}, {0.1, "DOUBLE DEFAULT (RAND())"},
}

// expressions are for generated columns, by the base type of the column that they read. Each is the result's type, and the expression.
var expressions = map[string][][2]string{
	"int":       {{"BIGINT", "%s + 1"}, {"DECIMAL(20,9)", "%s / 7"}, {"VARCHAR(16)", "CONCAT('n', %s)"}},
	"varchar":   {{"VARCHAR(16)", "UPPER(%s)"}, {"INT", "CHAR_LENGTH(%s)"}, {"BIGINT", "CAST(%s AS SIGNED)"}, {"CHAR(32)", "MD5(%s)"}},
	"decimal":   {{"DECIMAL(20,2)", "ROUND(%s, 2)"}},
	"datetime":  {{"DATE", "DATE(%s)"}, {"INT", "YEAR(%s)"}},
	"timestamp": {{"DATE", "DATE(%s)"}, {"INT", "HOUR(%s)"}},
	"json":      {{"VARCHAR(16)", "JSON_UNQUOTE(JSON_EXTRACT(%s, '$.s'))"}},
}

// expression returns a type and an expression over one of the columns.
func (h *history) expression(columns []column) (resultType, text string) {
	usable := slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return expressions[c.baseType()] == nil || c.name == "id" || c.name == "parent"
	})
	if len(usable) == 0 {
		return "BIGINT", "parent + 1"
	}
	c := pick(h.Rand, usable)
	e := pick(h.Rand, expressions[c.baseType()])
	return e[0], fmt.Sprintf(e[1], c.name)
}

// columnDefinition returns all of a new column's definition but its name.
func (h *history) columnDefinition(earlier []column) string {
	n := h.IntN(100)
	switch {
	case n < 70:
		return draw(h.Rand, columnTypes)
	case n < 93:
		return draw(h.Rand, columnsWithDefaults)
	}
	resultType, text := h.expression(earlier)
	return fmt.Sprintf("%s AS (%s) %s", resultType, text, pick(h.Rand, []string{"STORED", "VIRTUAL"}))
}

// indexed is a column as an index names it. Nobody puts an ordinary index on a document or a point.
func indexed(c column) string {
	switch c.baseType() {
	case "json", "longtext", "point":
		return "parent"
	case "text", "mediumtext", "blob":
		return c.name + "(2)"
	}
	return c.name
}

func (h *history) keys(a, b column) []string {
	return draw(h.Rand, []choice[[]string]{
		{10, []string{"PRIMARY KEY (id)"}},
		{3, []string{"PRIMARY KEY (id)", "KEY (" + indexed(a) + ")"}},
		{3, []string{"PRIMARY KEY (id)", "UNIQUE (" + indexed(a) + ")"}},
		{2, []string{"PRIMARY KEY (id)", "UNIQUE (parent)", "UNIQUE (" + indexed(a) + ", " + indexed(b) + ")"}},
		{2, []string{"PRIMARY KEY (" + indexed(a) + ", id)", "KEY (id)"}},
		{1, []string{"UNIQUE (id)"}},
		{0.5, []string{"UNIQUE (parent)"}},
		{0.5, []string{"KEY (id)"}},
		{1, nil},
	})
}

var (
	charsets = []choice[string]{
		{5, ""}, {6, " CHARSET utf8mb4"}, {2, " CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci"}, {1, " CHARSET utf8"}, {1, " CHARSET latin1"},
	}
	partitionings = []string{
		" PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (4), PARTITION p1 VALUES LESS THAN (8), PARTITION p2 VALUES LESS THAN (1000))",
		" PARTITION BY HASH (id) PARTITIONS 2",
		" PARTITION BY KEY (id) PARTITIONS 2",
	}
)

func (h *history) tableOptions() string {
	return draw(h.Rand, []choice[string]{{80, ""}, {20, draw(h.Rand, charsets)}}) + draw(h.Rand, []choice[string]{
		{88, ""}, {3, " COMMENT 'naïve; it''s /* no */ comment'"}, {2, " ROW_FORMAT=COMPACT"}, {6, pick(h.Rand, partitionings)},
		{0.2, " WITH SYSTEM VERSIONING"}, {0.05, " ENGINE=MyISAM"},
	})
}

func (h *history) newTableName(database string) name {
	prefix := draw(h.Rand, []choice[string]{{16, "t"}, {3, scratchPrefix}, {0.5, "Order items "}, {0.5, "tä-"}})
	return name{database, h.newName(prefix)}
}

func isScratch(n name) bool { return strings.HasPrefix(n.table, scratchPrefix) }

// foreignKey returns a constraint for a table, or nothing. Its parent is one that all rules treat like the table.
func (h *history) foreignKey(child name) []string {
	parents := slices.DeleteFunc(h.ordinaryTables(), func(n name) bool { return n.database != child.database || isScratch(n) })
	if len(parents) == 0 || isScratch(child) {
		return nil
	}
	parent := pick(h.Rand, parents)
	if chance(h.Rand, 10) {
		parent = child
	}
	onChange := pick(h.Rand, []string{"CASCADE", "SET NULL", "RESTRICT"})
	key := fmt.Sprintf("FOREIGN KEY (parent) REFERENCES %s (id) ON DELETE %s ON UPDATE %[2]s", parent.quoted(), onChange)
	if h.copies {
		// No server shows that it has made a key's index by itself, so a copy makes it an ordinary one. Later DDL treats that in another way.
		return []string{"KEY (parent)", key}
	}
	return []string{key}
}

func (h *history) createTableIn(database string) bool {
	n := h.newTableName(database)
	parts := []string{"id INT NOT NULL" + pick(h.Rand, []string{"", " AUTO_INCREMENT"}), "parent INT"}
	var columns []column
	for _, columnName := range []string{"a", "b", "c"} {
		definition := h.columnDefinition(columns)
		parts = append(parts, columnName+" "+definition)
		columns = append(columns, column{name: columnName, dataType: strings.ToLower(definition)})
	}
	parts = append(parts, h.keys(columns[0], columns[1])...)
	if chance(h.Rand, 30) {
		parts = append(parts, h.foreignKey(n)...)
	}
	if chance(h.Rand, 5) {
		parts = append(parts, "CHECK (parent <> 11)")
	}
	verb := draw(h.Rand, []choice[string]{{8, "CREATE TABLE"}, {2, "CREATE TABLE IF NOT EXISTS"}, {1, "/* deploy */ create table"}})
	return h.ddl("%s %s (%s)%s", verb, h.spell(n), strings.Join(parts, ", "), h.tableOptions())
}

func (h *history) createDatabase(database string) {
	h.ddl("CREATE DATABASE %s%s", database, draw(h.Rand, charsets))
}
