package histories_test

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

const sequencePrefix = "seq"

// changeSchema runs DDL of any kind.
func (h *history) changeSchema() {
	onTable := func(do func(name, table)) func() { return func() { h.onTable(do) } }
	draw(h.Rand, []choice[func()]{
		{50, onTable(h.alterTable)},
		{7, func() { h.createTableIn(pick(h.Rand, []string{"app", "app", "aux"})) }},
		{3, onTable(h.copyTable)},
		{3, onTable(h.dropTable)},
		{1, onTable(h.remakeTable)},
		{4, onTable(func(n name, _ table) { h.ddl("TRUNCATE %s", h.spell(n)) })},
		{5, onTable(h.renameTable)},
		{3, onTable(h.createOrDropIndex)},
		{3, onTable(func(n name, t table) { h.changeOnline(n, h.alteration(n, t)) })},
		{3, onTable(h.createView)},
		{3, onTable(h.createTrigger)},
		{3, h.createProgram},
		{2, h.changeObject},
		{2, onTable(h.useTemporaryTable)},
		{1, h.changeDatabase},
		{0.5, onTable(h.exchangePartition)},
		{0.2, onTable(h.useSequence)},
		{5, onTable(h.maintain)},
	})()
}

func (h *history) alterTable(n name, t table) {
	how := draw(h.Rand, []choice[string]{{16, ""}, {2, "ALGORITHM=COPY, "}, {1, "ALGORITHM=INPLACE, LOCK=NONE, "}, {1, "ALGORITHM=INSTANT, "}})
	h.ddl("ALTER TABLE %s %s%s", h.spell(n), how, h.alteration(n, t))
}

func (h *history) createOrDropIndex(n name, t table) {
	if chance(h.Rand, 70) {
		h.ddl("CREATE INDEX %s ON %s (%s)", h.newName("i"), h.spell(n), indexed(pick(h.Rand, t.columns)))
	} else {
		h.ddl("DROP %s ON %s", h.indexToDrop(t), h.spell(n))
	}
}

// sibling returns a new name beside a table. Now and then it is one that the rules may treat in another way.
func (h *history) sibling(n name) name {
	switch {
	case chance(h.Rand, 5):
		return h.newTableName(pick(h.Rand, []string{"app", "aux"}))
	case isScratch(n):
		return name{n.database, h.newName(scratchPrefix)}
	}
	return name{n.database, h.newName("t")}
}

func (h *history) copyTable(n name, _ table) {
	h.ddl(draw(h.Rand, []choice[string]{
		{5, "CREATE TABLE %s LIKE %s"}, {4, "CREATE TABLE %s AS SELECT * FROM %s"}, {1, "CREATE OR REPLACE TABLE %s (PRIMARY KEY (id)) SELECT id, parent FROM %s"},
	}), h.spell(h.sibling(n)), h.spell(n))
}

// remakeTable empties a table and gives it another shape, under the same name.
func (h *history) remakeTable(n name, _ table) {
	const columns = "(id INT NOT NULL PRIMARY KEY, parent INT, a %s)"
	if chance(h.Rand, 25) {
		h.ddl("CREATE OR REPLACE TABLE %s "+columns, h.spell(n), draw(h.Rand, columnTypes))
	} else if h.ddl("DROP TABLE %s", h.spell(n)) {
		h.ddl("CREATE TABLE %s "+columns, h.spell(n), draw(h.Rand, columnTypes))
	}
}

func (h *history) dropTable(n name, _ table) {
	h.ddl(pick(h.Rand, []string{"DROP TABLE %s", "DROP TABLE IF EXISTS %s", "DROP TABLE IF EXISTS app.missing, %s"}), h.spell(n))
}

func (h *history) renameTable(n name, _ table) {
	peers := slices.DeleteFunc(h.ordinaryTables(), func(other name) bool {
		return other == n || other.database != n.database || isScratch(other) != isScratch(n)
	})
	fresh := h.spell(h.sibling(n))
	if len(peers) > 0 && chance(h.Rand, 40) {
		h.ddl("RENAME TABLE %[1]s TO %[3]s, %[2]s TO %[1]s, %[3]s TO %[2]s", h.spell(n), h.spell(pick(h.Rand, peers)), fresh)
	} else {
		h.ddl(pick(h.Rand, []string{"RENAME TABLE %s TO %s", "ALTER TABLE %s RENAME TO %s"}), h.spell(n), fresh)
	}
}

// changeOnline alters a table as gh-ost and pt-online-schema-change do. It reports whether the new table took its place.
func (h *history) changeOnline(n name, alteration string) bool {
	for _, t := range h.now().source.tables {
		if strings.Contains(t.created, "REFERENCES "+quote.Name(n.table)) || strings.Contains(alteration, n.quoted()) {
			return false // the tools refuse a parent
		}
	}
	suffixes := pick(h.Rand, [][2]string{{"_gho", "_del"}, {"_new", "_old"}})
	shadow, old := name{n.database, "_" + n.table + suffixes[0]}, name{n.database, "_" + n.table + suffixes[1]}
	changed := h.ddl("CREATE TABLE %s LIKE %s", shadow.quoted(), n.quoted()) && h.ddl("ALTER TABLE %s %s", shadow.quoted(), alteration)
	if changed {
		var shared []string
		for _, c := range h.now().source.tables[shadow].writable() {
			if slices.Contains(h.now().source.tables[n].columnNames(), c.name) {
				shared = append(shared, c.name)
			}
		}
		changed = h.dml("INSERT IGNORE INTO %s (%s) SELECT %[2]s FROM %s", shadow.quoted(), strings.Join(shared, ", "), n.quoted()) &&
			h.ddl("RENAME TABLE %s TO %s, %s TO %[1]s", n.quoted(), old.quoted(), shadow.quoted())
	}
	h.ddl("DROP TABLE IF EXISTS %s, %s", shadow.quoted(), old.quoted())
	return changed
}

func (h *history) exchangePartition(n name, t table) {
	if !strings.Contains(t.created, "PARTITION BY") {
		return
	}
	plain := h.sibling(n).quoted()
	h.ddl("CREATE TABLE %s LIKE %s", plain, n.quoted())
	h.ddl("ALTER TABLE %s REMOVE PARTITIONING", plain)
	h.ddl("ALTER TABLE %s EXCHANGE PARTITION p1 WITH TABLE %s", h.spell(n), plain)
}

// useTemporaryTable sometimes gives it the name of a real table, which it then hides.
func (h *history) useTemporaryTable(n name, _ table) {
	temporary := pick(h.Rand, []name{n, {n.database, "work"}}).quoted()
	if h.ddl("CREATE TEMPORARY TABLE %s (id INT)", temporary) {
		h.dml("INSERT INTO %s VALUES (1)", temporary)
		h.ddl(pick(h.Rand, []string{"TRUNCATE %s", "ALTER TABLE %s ADD x INT"}), temporary)
		h.ddl(pick(h.Rand, []string{"DROP TABLE %s", "DROP TEMPORARY TABLE %s"}), temporary)
	}
}

func (h *history) useSequence(n name, _ table) {
	sequence := name{n.database, h.newName(sequencePrefix)}.quoted()
	if h.ddl("CREATE SEQUENCE %s", sequence) {
		h.dml("DO NEXTVAL(%s)", sequence)
		h.ddl(pick(h.Rand, []string{"ALTER SEQUENCE %[1]s RESTART 50", "ALTER TABLE %[2]s ADD numbered INT DEFAULT NEXTVAL(%[1]s)"}), sequence, h.spell(n))
	}
}

func (h *history) maintain(n name, _ table) {
	switch h.IntN(5) {
	case 0, 1:
		h.ddl("%s TABLE %s", pick(h.Rand, []string{"ANALYZE", "OPTIMIZE"}), h.spell(n))
	case 2:
		h.dml("FLUSH BINARY LOGS")
	case 3:
		h.dml("FLUSH %s", pick(h.Rand, []string{"PRIVILEGES", "TABLES"}))
	default:
		h.dml("CREATE USER reporter")
		h.dml("GRANT SELECT ON app.* TO reporter")
		h.dml("DROP USER reporter")
	}
}

func (h *history) changeDatabase() {
	if chance(h.Rand, 50) {
		h.ddl("ALTER DATABASE %s CHARSET %s", pick(h.Rand, []string{"app", "aux"}), pick(h.Rand, []string{"utf8mb4", "latin1"}))
		return
	}
	h.use("app")
	h.ddl("DROP DATABASE aux")
	h.createDatabase("aux")
	h.createTableIn("aux")
}

func (h *history) createView(n name, _ table) {
	view := name{n.database, h.newName("v")}
	h.ddl("CREATE %sVIEW %s AS SELECT id, parent + 1 AS next FROM %s", pick(h.Rand, []string{"", "OR REPLACE ", "SQL SECURITY INVOKER "}), h.spell(view), h.spell(n))
}

func (h *history) createTrigger(n name, _ table) {
	h.client.madePrograms = true
	trigger := h.spell(name{n.database, h.newName("tr")})
	h.onTable(func(other name, _ table) {
		h.ddl(pick(h.Rand, []string{
			"CREATE TRIGGER %[1]s BEFORE INSERT ON %[2]s FOR EACH ROW SET NEW.parent = NEW.parent + 1",
			"CREATE TRIGGER %[1]s AFTER UPDATE ON %[2]s FOR EACH ROW BEGIN UPDATE %[3]s SET parent = NULL WHERE id = NEW.id; END",
		}), trigger, h.spell(n), other.quoted())
	})
}

func (h *history) createProgram() {
	h.client.madePrograms = true
	h.ddl(pick(h.Rand, []string{
		"CREATE PROCEDURE %s (n INT) BEGIN DECLARE s VARCHAR(8) DEFAULT 'a;b'; SELECT s, n; END",
		"CREATE FUNCTION %s (n INT) RETURNS INT DETERMINISTIC RETURN n + 1",
		"CREATE EVENT %s ON SCHEDULE EVERY 1 DAY STARTS '2036-01-01 03:00:00' DO SET @ran = 1",
	}), h.spell(name{pick(h.Rand, []string{"app", "app", "aux"}), h.newName("p")}))
}

func (h *history) changeObject() {
	objects := slices.Clone(h.now().source.objects)
	if len(objects) == 0 {
		return
	}
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.name.String(), b.name.String()) })
	o := pick(h.Rand, objects)
	switch {
	case o.kind == "TRIGGER" || chance(h.Rand, 60):
		h.ddl("DROP %s %s", o.kind, h.spell(o.name))
	case o.kind == "VIEW":
		h.ddl("RENAME TABLE %s TO %s", h.spell(o.name), name{o.name.database, h.newName("v")}.quoted())
	default:
		h.ddl("ALTER %s %s COMMENT 'changed'", o.kind, h.spell(o.name))
	}
}
