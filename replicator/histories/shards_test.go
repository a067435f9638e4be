package histories_test

import "slices"

// The shards are two tables that a route merges. They never share a key, and each ALTER reaches one and later the other.

func (h *history) createShards() {
	a, b := draw(h.Rand, columnTypes), draw(h.Rand, columnTypes)
	for _, n := range shardTables {
		h.ddl("CREATE DATABASE %s CHARSET utf8mb4", n.database)
		h.ddl("CREATE TABLE %s (id INT NOT NULL PRIMARY KEY, parent INT, a %s, b %s) CHARSET utf8mb4", n, a, b)
	}
}

func (h *history) changeShardRows() {
	shard := h.IntN(len(shardTables))
	n := shardTables[shard]
	t := h.now().source.tables[n]
	kind := h.IntN(10)
	switch {
	case kind < 5:
		h.dml("REPLACE INTO %s %s", n, h.newRows(t, 1+h.IntN(2), func() int { return h.IntN(keyRange/2)*len(shardTables) + shard }))
	case kind < 8:
		changeable := slices.DeleteFunc(t.writable(), func(c column) bool { return c.name == "id" })
		h.dml("UPDATE %s SET %s WHERE %s", n, h.assignment(changeable), h.condition())
	default:
		h.dml("DELETE FROM %s WHERE %s LIMIT 2", n, h.condition())
	}
}

func (h *history) changeShardSchema() {
	if h.client.rollout != "" {
		if h.ddl("ALTER TABLE %s %s", shardTables[1], h.client.rollout) {
			h.client.rollout = ""
		}
		return
	}
	if chance(h.Rand, 1) {
		h.ddl("TRUNCATE %s", pick(h.Rand, shardTables))
		return
	}
	t := h.now().source.tables[shardTables[0]]
	c := h.plainColumn(t)
	alteration := draw(h.Rand, []choice[string]{
		{5, "ADD " + h.newName("c") + " " + draw(h.Rand, columnTypes)},
		{4, "ADD " + h.newName("c") + pick(h.Rand, []string{" INT NOT NULL DEFAULT 7", " VARCHAR(8) DEFAULT 'x' AFTER parent"})},
		{3, "DROP " + c.name},
		{4, "ADD INDEX " + h.newName("i") + " (" + indexed(c) + ")"},
		{2, "DROP " + h.indexToDrop(t)},
		{2, "MODIFY parent BIGINT"},
	})
	if h.ddl("ALTER TABLE %s %s", shardTables[0], alteration) {
		h.client.rollout = alteration
	}
}
