package inspect

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
)

// HotRow is a row that takes a large share of all changes.
type HotRow struct {
	Table   string  `json:"table"`
	Key     string  `json:"key"`     // This is the primary key's value, or the first column's where the key is not known.
	Changes uint64  `json:"changes"` // This counts updates and deletes. It is too low by at most 1/hotCapacity of all changes.
	Share   float64 `json:"share"`
}

const (
	hotCapacity = 4096
	// A row is hot if it has at least this share of all changes, and at least this many of them.
	minHotShare   = 0.001
	minHotChanges = 10
)

// hotRows finds the most changed rows in fixed memory, by the Misra-Gries algorithm.
type hotRows struct {
	counters map[uint64]counter
	fields   []binlog.Field
	digest   xxhash.Digest
}

type counter struct {
	weight, changes uint64 // The weight decays to make room for other rows. The count of changes does not.
	table           *table
	key             string // The key is formatted only once the row has minHotChanges, because that allocates.
}

// add counts the rows of an update or a delete.
func (h *hotRows) add(c *binlog.Change, l *layout) {
	for row := range c.Rows() {
		was, is := h.identify(c, l, row)
		n, ok := h.counters[was]
		if !ok && len(h.counters) == hotCapacity {
			h.decay()
			continue
		}
		n.weight++
		n.changes++
		n.table = l.table
		if n.changes == minHotChanges {
			n.key = l.describe(c, row.Before)
		}
		if was != is {
			delete(h.counters, was)
		}
		// In a table without a key, two rows can become equal. The busier one keeps the counter.
		if h.counters[is].changes <= n.changes {
			h.counters[is] = n
		}
	}
}

// identify returns a hash that identifies a row as it was before a change, and as it is afterwards.
func (h *hotRows) identify(c *binlog.Change, l *layout, row binlog.Row) (was, is uint64) {
	h.digest.ResetWithSeed(l.seed)
	if len(l.key) > 0 {
		h.fields = slices.Grow(h.fields[:0], l.keyWidth)[:l.keyWidth]
		c.Table.Split(h.fields, row.Before, c.Before)
		for _, column := range l.key {
			_, _ = h.digest.Write(h.fields[column].Raw)
		}
		was = h.digest.Sum64()
		return was, was
	}
	_, _ = h.digest.Write(row.Before)
	was = h.digest.Sum64()
	if c.Op == binlog.Delete || c.Before != c.After || c.PartialJSON {
		return was, was // A minimal before-image is itself the key.
	}
	// By default a log does not say which columns are the key. But each update of a row
	// starts from the image that the previous one left, so the row can be followed without it.
	h.digest.ResetWithSeed(l.seed)
	_, _ = h.digest.Write(row.After)
	return was, h.digest.Sum64()
}

// decay takes one from every weight, and drops the rows that have none left.
func (h *hotRows) decay() {
	for id, n := range h.counters {
		n.weight--
		if n.weight == 0 {
			delete(h.counters, id)
		} else {
			h.counters[id] = n
		}
	}
}

// top lists the hottest rows, given the number of all row changes.
func (h *hotRows) top(all uint64) []HotRow {
	var rows []HotRow
	for _, n := range h.counters {
		share := float64(n.changes) / float64(all)
		if n.changes >= minHotChanges && share >= minHotShare {
			rows = append(rows, HotRow{n.table.Name, n.key, n.changes, share})
		}
	}
	slices.SortFunc(rows, func(a, b HotRow) int {
		return cmp.Or(cmp.Compare(b.Changes, a.Changes), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
	})
	return rows[:min(len(rows), rankingLength)]
}
