package histories_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/rules"
)

// The audit table is the one that filters apply to. The model of a filter is a temporary table, on which
// each change is repeated unless the filter skips it.

var keptTable = name{"mysql", "kept"}

const (
	auditColumns = "(id INT NOT NULL PRIMARY KEY, parent INT, note VARCHAR(8) CHARSET latin1)"
	// auditPartitionRows is how many keys the audit table's first partition holds.
	auditPartitionRows = 4
)

func (h *history) usesAudit() bool { return h.rules.renameAudit || len(h.rules.auditSkips) > 0 }

func (h *history) skips(a rules.Action) bool { return slices.Contains(h.rules.auditSkips, a) }

// keep runs a statement on the model's table, and gives the result to the moments from since on.
func (h *history) keep(since int, format string, args ...any) {
	if len(h.rules.auditSkips) == 0 {
		return
	}
	r := h.reader(h.source)
	r.exec(fmt.Sprintf(format, args...))
	kept := r.withFreshRows(state{tables: map[name]table{keptTable: r.definition(keptTable)}}).tables[keptTable]
	kept.created = "" // it has no partitions, so only its columns and indexes are compared
	for i := since; i < len(h.moments); i++ {
		h.moments[i].keptAudit = &kept
	}
}

// audit runs a change on the source, and then its equal on the model's table unless a filter skips that kind.
func (h *history) audit(kind rules.Action, run func(string, ...any) bool, onSource, onModel string) {
	since := len(h.moments)
	if run("%s", onSource) && !h.skips(kind) {
		h.keep(since, "%s", onModel)
	}
}

func (h *history) createAudit() {
	partitions := ""
	if chance(h.Rand, 30) {
		partitions = fmt.Sprintf(" PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (%d), PARTITION p1 VALUES LESS THAN MAXVALUE)", auditPartitionRows)
	}
	h.audit("", h.ddl, fmt.Sprintf("CREATE TABLE %s %s%s", auditTable, auditColumns, partitions),
		fmt.Sprintf("CREATE TEMPORARY TABLE IF NOT EXISTS %s %s", keptTable, auditColumns))
}

func (h *history) changeAuditRows() {
	both := func(kind rules.Action, format string) {
		h.audit(kind, h.dml, fmt.Sprintf(format, auditTable), fmt.Sprintf(format, keptTable))
	}
	if chance(h.Rand, 55) {
		h.client.auditRows++
		both(rules.Insert, fmt.Sprintf("INSERT INTO %%s (id, parent, note) VALUES (%d, %d, 'new')", h.client.auditRows, h.IntN(keyRange)))
		return
	}
	// The model's table has rows that the source no longer has, so a change names only one that the source does have.
	t := h.now().source.tables[auditTable]
	if len(t.rows) == 0 {
		return
	}
	id := strings.TrimPrefix(pick(h.Rand, t.rows)[0], "=")
	if chance(h.Rand, 50) {
		both(rules.Update, fmt.Sprintf("UPDATE %%s SET note = '%s' WHERE id = %s", h.newName("n"), id))
	} else {
		both(rules.Delete, "DELETE FROM %s WHERE id = "+id)
	}
}

func (h *history) changeAuditSchema() {
	alteration := pick(h.Rand, []string{"ADD " + h.newName("c") + " INT DEFAULT 7", "ADD INDEX " + h.newName("i") + " (parent)"})
	onModel := fmt.Sprintf("ALTER TABLE %s %s", keptTable, alteration)
	draw(h.Rand, []choice[func()]{
		{10, func() { h.audit("", h.ddl, fmt.Sprintf("ALTER TABLE %s %s", auditTable, alteration), onModel) }},
		{5, func() {
			h.audit(rules.Truncate, h.ddl, "TRUNCATE "+auditTable.String(), "TRUNCATE "+keptTable.String())
		}},
		{5, func() {
			h.audit(rules.Truncate, h.ddl, fmt.Sprintf("ALTER TABLE %s TRUNCATE PARTITION p0", auditTable),
				fmt.Sprintf("DELETE FROM %s WHERE id < %d", keptTable, auditPartitionRows))
		}},
		{0.7, func() { // as often as on any other table
			if h.changeOnline(auditTable, alteration) {
				h.keep(len(h.moments)-2, "%s", onModel) // from the RENAME on, which only the DROP follows
			}
		}},
		{1, h.recreateAudit},
	})()
}

func (h *history) recreateAudit() {
	if !h.ddl("DROP TABLE %s", auditTable) {
		return
	}
	if len(h.rules.auditSkips) > 0 && !h.skips(rules.Drop) {
		h.reader(h.source).exec("DROP TEMPORARY TABLE " + keptTable.String())
		h.moments[len(h.moments)-1].keptAudit = nil
	}
	h.createAudit()
}
