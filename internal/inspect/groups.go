package inspect

import (
	"maps"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
)

// Group is the transactions of one file that share a last_committed value, or MariaDB's commit_id.
type Group struct {
	File         string `json:"file"`
	Value        uint64 `json:"last_committed"`
	Transactions uint64 `json:"transactions"`
	Total        uint64 `json:"total"` // Total counts this group and all before it.
}

// Groups counts transactions by last_committed. Under WRITESET a value can recur anywhere in
// its file, so a file's groups are emitted when it ends.
type Groups struct {
	Emit func(Group)

	file   string
	counts map[uint64]*[pageSize]uint32 // The values are dense, so pages of counters take far less memory than a map entry for each.
	total  uint64
}

const pageSize = 64

// Add counts t, if it ends a transaction.
func (g *Groups) Add(t *binlog.Transaction) {
	if !endsTransaction(t) {
		return
	}
	value := uint64(t.LastCommitted)
	if t.GTID.MariaDB {
		value = t.CommitID
	}
	// A commit_id is a token and not a count: its group is over as soon as another begins.
	startsGroupCommit := t.GTID.MariaDB && t.Slack == 0
	if t.Start.Name != g.file || startsGroupCommit || g.counts == nil {
		g.Flush()
		g.file = t.Start.Name
	}
	page := g.counts[value/pageSize]
	if page == nil {
		page = new([pageSize]uint32)
		g.counts[value/pageSize] = page
	}
	page[value%pageSize]++
}

// Flush emits the groups that are still open, by rising value.
func (g *Groups) Flush() {
	for _, page := range slices.Sorted(maps.Keys(g.counts)) {
		for i, count := range g.counts[page] {
			if count > 0 {
				g.total += uint64(count)
				g.Emit(Group{g.file, page*pageSize + uint64(i), uint64(count), g.total})
			}
		}
	}
	g.counts = map[uint64]*[pageSize]uint32{}
}
