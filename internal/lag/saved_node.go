package lag

import (
	"maps"
	"slices"

	"github.com/truelag/truelag/internal/reading"
)

// This file is the saved form of a node. saved.go has the rules for changing it.

func (n *node) code(c *codec) {
	text(c, 1, &n.Name)
	text(c, 2, &n.Address)
	integer(c, 3, &n.Kind)
	message(c, 4, &n.Reading, codeReading)
	message(c, 5, &n.clock, (*clockSample).code)
	list(c, 6, &n.links, func(l **link, c *codec) {
		c.link(1, l)
		c.require(*l != nil, "a list of channels has a gap")
	})
	c.fixed(7, n.writer[:])
	message(c, 8, &n.ownWrites, (*ownWrites).code)
	c.set(9, &n.writesSeenElsewhere)
	n.gtids.code(c, 10, "gtids", (*gtidPlace).code)
	n.files.code(c, 11, "files", (*offset).code)
	optional(c, 12, &n.nextFileCommit, (*nextCommit).code)
	maybe(c, 13, &n.retention, codeRetention)
	message(c, 14, &n.heartbeats, (*heartbeatTable).code)
	message(c, 15, &n.role, (*role).code)
	message(c, 16, &n.history, (*nodeHistory).code)
	message(c, 17, &n.errant, (*errant).code)
	message(c, 18, &n.losses, (*losses).code)
	optional(c, 19, &n.membership, (*membership).code)
	message(c, 20, &n.oldest, (*oldestBinlog).code)
	c.require(!n.Logged.Known || len(n.gtids.marks) > 0, "a server has GTIDs and no timeline")
}

func (o *oldestBinlog) code(c *codec) {
	message(c, 1, &o.File, codeFile)
	c.set(2, &o.After)
	c.instant(3, &o.since)
}

func (s *clockSample) code(c *codec) {
	c.wallTime(1, &s.wall)
	c.instant(2, &s.local)
	integer(c, 3, &s.error)
}

func (w *ownWrites) code(c *codec) {
	c.set(1, &w.set)
	c.instant(2, &w.seenAt)
	c.instant(3, &w.notBefore)
	c.instant(4, &w.appliedAt)
}

func (r *role) code(c *codec) {
	c.flag(1, &r.checked)
	c.flag(2, &r.promoted)
	c.instant(3, &r.promotedAt)
	c.instant(4, &r.replacedAt)
	c.flag(5, &r.standalone)
	c.node(6, &r.successor)
}

func (h *nodeHistory) code(c *codec) {
	message(c, 1, &h.held, (*heldGTIDs).code)
	message(c, 2, &h.heldBefore, (*heldGTIDs).code)
	list(c, 3, &h.abandoned, (*abandonedWrites).code)
	c.set(4, &h.acknowledged)
	message(c, 5, &h.sendable, (*heldGTIDs).code)
	c.set(6, &h.inDeletedDomains)
}

func (h *heldGTIDs) code(c *codec) {
	c.set(1, &h.set)
	c.instant(2, &h.at)
}

func (a *abandonedWrites) code(c *codec) {
	c.fixed(1, a.writer[:])
	c.set(2, &a.gtids)
}

func (e *errant) code(c *codec) {
	maybe(c, 1, &e.count, codeInteger)
	message(c, 2, &e.suspects, (*heldGTIDs).code)
}

func (l *losses) code(c *codec) {
	list(c, 1, &l.upstream, (*upstreamServer).code)
	list(c, 2, &l.records, (*loss).code)
	c.set(3, &l.acknowledged)
	c.nodeList(4, &l.compared)
}

func (above *upstreamServer) code(c *codec) {
	c.node(1, &above.node)
	c.link(2, &above.through)
	c.set(3, &above.had)
	c.require(above.node != nil && above.through != nil, "a server upstream is missing")
}

func (r *loss) code(c *codec) {
	c.node(1, &r.from)
	c.instant(2, &r.since)
	c.set(3, &r.gtids)
	c.set(4, &r.considered)
	c.flag(5, &r.uncounted)
	c.link(6, &r.through)
	c.set(7, &r.had)
	c.require((r.uncounted && r.through != nil) || (!r.uncounted && r.from != nil), "a loss has no source")
}

func (table *heartbeatTable) code(c *codec) {
	type savedRow struct {
		serverID uint32
		*heartbeatRow
	}
	var rows reading.Maybe[[]savedRow] // a table that was read and is empty is not one that was never read
	rows.Known = table.rows != nil
	for _, id := range slices.Sorted(maps.Keys(table.rows)) {
		rows.Value = append(rows.Value, savedRow{id, table.rows[id]})
	}
	maybe(c, 1, &rows, func(rows *[]savedRow, c *codec) {
		list(c, 1, rows, func(row *savedRow, c *codec) {
			integer(c, 1, &row.serverID)
			optional(c, 2, &row.heartbeatRow, (*heartbeatRow).code)
			c.require(row.heartbeatRow != nil, "a heartbeat row is missing")
		})
	})
	message(c, 2, &table.first, codeBracket)
	message(c, 3, &table.read, codeBracket)
	if c.restoring && rows.Known {
		table.rows = map[uint32]*heartbeatRow{}
		for _, row := range rows.Value {
			table.rows[row.serverID] = row.heartbeatRow
		}
	}
}

func (row *heartbeatRow) code(c *codec) {
	c.wallTime(1, &row.stamp)
	c.instant(2, &row.changedAt)
	array(c, 3, row.steps[:], codeInteger)
	list(c, 4, &row.clocks, (*steadyClock).code)
}

func (clock *steadyClock) code(c *codec) {
	c.wallTime(1, &clock.first)
	c.wallTime(2, &clock.last)
	c.instant(3, &clock.local)
}
