package histories_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

// alteration returns what follows ALTER TABLE and the table's name.
func (h *history) alteration(n name, t table) string {
	c := h.plainColumn(t)
	fixed := func(text string) func() string { return func() string { return text } }
	return draw(h.Rand, []choice[func() string]{
		{25, func() string { return h.addColumn(t) }},
		{3, func() string { return h.addColumn(t) + ", " + h.addIndex(t) }},
		{10, fixed("DROP COLUMN " + c.name)},
		{12, func() string { return h.addIndex(t) }},
		{6, fixed("DROP " + h.indexToDrop(t))},
		{10, fixed("MODIFY " + c.name + " " + h.widerType(c))},
		{2, fixed("MODIFY " + c.name + " " + draw(h.Rand, columnTypes))},
		{2, fixed("MODIFY " + c.name + " " + c.dataType + pick(h.Rand, []string{" FIRST", " AFTER id", " NOT NULL", " NULL COMMENT 'ok'"}))},
		{2, fixed("CHANGE " + c.name + " " + h.newName("c") + " " + c.dataType)},
		{2, fixed("RENAME COLUMN " + c.name + " TO " + h.newName("c"))},
		{3, fixed("ALTER " + c.name + pick(h.Rand, []string{" DROP DEFAULT", " SET DEFAULT " + h.value(c)}))},
		{2, fixed("CONVERT TO CHARSET utf8mb4" + pick(h.Rand, []string{"", " COLLATE utf8mb4_unicode_ci"}))},
		{3, fixed(pick(h.Rand, []string{"ENGINE=InnoDB", "FORCE", "COMMENT 'changed'", "AUTO_INCREMENT = 40", "DEFAULT CHARSET latin1", "ROW_FORMAT=DYNAMIC"}))},
		{3, func() string { return "ADD " + strings.Join(h.foreignKey(n), ", ADD ") }},
		{1, fixed("DROP FOREIGN KEY " + quote.Name(n.table+"_ibfk_1"))},
		{1, fixed("ADD CHECK (parent <> 10)")},
		{3, func() string { return h.changePrimaryKey(t) }},
		{4, func() string { return h.changePartitions(t) }},
	})()
}

// plainColumn returns a column other than those that the row changes rely on, if the table has one.
func (h *history) plainColumn(t table) column {
	plain := slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.name == "id" || c.name == "parent" })
	if len(plain) == 0 {
		return column{name: "missing", dataType: "int"}
	}
	return pick(h.Rand, plain)
}

func (h *history) addColumn(t table) string {
	place := draw(h.Rand, []choice[string]{{6, ""}, {3, " AFTER parent"}, {1, " FIRST"}})
	return "ADD COLUMN " + h.newName("c") + " " + h.columnDefinition(t.columns) + place
}

func (h *history) addIndex(t table) string {
	c := indexed(pick(h.Rand, t.columns))
	_, expression := h.expression(t.columns)
	return fmt.Sprintf(draw(h.Rand, []choice[string]{
		{10, "ADD INDEX %[1]s (%[2]s)"}, {3, "ADD INDEX %[1]s (parent, %[2]s DESC)"}, {4, "ADD UNIQUE %[1]s (%[2]s, id)"}, {2, "ADD UNIQUE %[1]s (%[2]s)"},
		{1, "ADD INDEX %[1]s ((%[3]s))"}, {0.5, "ADD FULLTEXT %[1]s (%[2]s)"},
	}), h.newName("i"), c, expression)
}

func (h *history) indexToDrop(t table) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(t.indexes)), func(index string) bool { return index == "PRIMARY" })
	if len(names) == 0 {
		return "INDEX missing"
	}
	return "INDEX " + quote.Name(pick(h.Rand, names))
}

// widerTypes hold all values of the base type that they are listed under.
var widerTypes = map[string][]string{
	"tinyint": {"INT"}, "smallint": {"INT"}, "int": {"BIGINT", "DECIMAL(20,0)"}, "bigint": {"DECIMAL(22,0)"}, "decimal": {"DECIMAL(30,10)"},
	"float": {"DOUBLE"}, "char": {"VARCHAR(40)"}, "varchar": {"VARCHAR(40)", "VARCHAR(300)", "TEXT"}, "text": {"MEDIUMTEXT"}, "varbinary": {"BLOB"},
	"date": {"DATETIME"}, "datetime": {"DATETIME(6)"}, "timestamp": {"TIMESTAMP(6) NULL", "DATETIME(6)"}, "time": {"TIME(6)"},
	"enum": {"ENUM('2','1','','new')"}, "set": {"SET('a','b','c','d')"},
}

func (h *history) widerType(c column) string {
	wider := widerTypes[c.baseType()]
	if wider == nil {
		return c.dataType
	}
	return pick(h.Rand, wider)
}

func (h *history) changePrimaryKey(t table) string {
	numbered := "ADD " + h.newName("c") + " BIGINT AUTO_INCREMENT PRIMARY KEY"
	if t.indexes["PRIMARY"] == "" {
		return pick(h.Rand, []string{"ADD PRIMARY KEY (id)", numbered})
	}
	return draw(h.Rand, []choice[string]{
		{4, "MODIFY id BIGINT NOT NULL AUTO_INCREMENT"}, {3, "DROP PRIMARY KEY, ADD PRIMARY KEY (id, " + indexed(h.plainColumn(t)) + ")"},
		{2, "DROP PRIMARY KEY"}, {1, "MODIFY id INT NOT NULL, DROP PRIMARY KEY, " + numbered},
	})
}

func (h *history) changePartitions(t table) string {
	if !strings.Contains(t.created, "PARTITION BY") {
		return pick(h.Rand, partitionings)
	}
	return pick(h.Rand, []string{
		"TRUNCATE PARTITION p1", "DROP PARTITION p0", "ADD PARTITION (PARTITION p3 VALUES LESS THAN (2000))", "ADD PARTITION PARTITIONS 1",
		"REORGANIZE PARTITION p1, p2 INTO (PARTITION p1 VALUES LESS THAN (1000))", "COALESCE PARTITION 1", "REMOVE PARTITIONING",
	})
}
