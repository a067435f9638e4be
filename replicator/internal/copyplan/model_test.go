package copyplan

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// row is one of a table (id INT PRIMARY KEY, u INT UNIQUE, a INT, b INT).
type row [4]int64

// rows is a table by id. Its apply is as strict as a server.
type rows map[int64]row

func integerTable() (*schema.Definition, *schema.Table) {
	d := &schema.Definition{
		Name: ddl.Name{Schema: "d", Table: "t"}, Type: "BASE TABLE",
		Uniques: []schema.Index{{Name: "PRIMARY", Columns: []int{0}}, {Name: "u", Columns: []int{1}}},
	}
	for _, name := range []string{"id", "u", "a", "b"} {
		d.Columns = append(d.Columns, schema.Column{Name: name, DataType: "int"})
	}
	log, _ := d.LogLayout()
	return d, schema.NewTable(d, log, []int{0, 1, 2, 3}, 0, false)
}

func image(log *binlog.Table, r row, columns binlog.Columns) []byte {
	var fields []binlog.Field
	for _, value := range r {
		fields = append(fields, binlog.IntegerField(binlog.TypeLong, value))
	}
	return log.AppendImage(nil, fields, columns)
}

// overlay sets the columns that an image holds.
func overlay(log *binlog.Table, r row, image []byte, columns binlog.Columns) row {
	fields := make([]binlog.Field, len(r))
	log.Split(fields, image, columns)
	for i, f := range fields {
		if !f.Absent {
			r[i] = f.Int()
		}
	}
	return r
}

func (table rows) collides(r row) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(table)), func(other row) bool { return other[0] == r[0] || other[1] == r[1] })
}

func (table rows) apply(t *rapid.T, c *binlog.Change) {
	for change := range c.Rows() {
		var r row
		if c.Op != binlog.Insert {
			id := overlay(c.Table, r, change.Before, c.Before)[0]
			require.Contains(t, table, id, "a missing row")
			r = table[id]
			delete(table, id)
		}
		if c.Op != binlog.Delete {
			r = overlay(c.Table, r, change.After, c.After)
			require.False(t, table.collides(r), "a duplicate")
			table[r[0]] = r
		}
	}
}

// model is a source, and a copy of it.
type model struct {
	definition *schema.Definition
	table      *schema.Table
	key        Key
	isMinimal  bool

	// past holds the source after each of its changes, and before the first.
	past    []rows
	changes []*binlog.Change
	target  rows
	ranges  Ranges
}

func (m *model) source() rows { return m.past[len(m.past)-1] }

// write makes a random change on the source, and applies it to the target.
func (m *model) write(t *rapid.T) {
	next := maps.Clone(m.source())
	value := rapid.Int64Range(-6, 6)
	old, exists := next[value.Draw(t, "id")]
	delete(next, old[0])
	if !exists {
		next = maps.Clone(m.source())
	}
	now := old
	var set []int
	for i := range now {
		if !exists || rapid.IntRange(0, 2).Draw(t, "sets") == 0 {
			now[i] = value.Draw(t, "value")
			set = append(set, i)
		}
	}
	c := &binlog.Change{Shape: binlog.Shape{Op: binlog.Update}, Table: m.table.Log, Count: 1}
	switch {
	case !exists:
		c.Op = binlog.Insert
	case set == nil:
		c.Op = binlog.Delete
	}
	if c.Op != binlog.Delete && next.collides(now) {
		return
	}
	if c.Op != binlog.Insert {
		if m.isMinimal {
			c.Before = binlog.NewColumns(len(now), 0)
		}
		c.Data = image(c.Table, old, c.Before)
	}
	if c.Op != binlog.Delete {
		if m.isMinimal {
			c.After = binlog.NewColumns(len(now), set...)
		}
		c.Data = append(c.Data, image(c.Table, now, c.After)...)
		next[now[0]] = now
	}
	m.past = append(m.past, next)
	m.changes = append(m.changes, c)
	if err := m.applyWithin(t, c, m.ranges.Copied()); err != nil {
		require.ErrorIs(t, err, ErrPartialRow)
		require.True(t, m.isMinimal && c.Op == binlog.Update && old[0] != now[0], "only a partial move may start a table again")
		m.target = rows{}
		m.ranges = Ranges{}
	}
}

func (m *model) applyWithin(t *rapid.T, c *binlog.Change, ranges []chunk.Range) error {
	item := Item{Change: c, To: m.table}
	keys, err := m.key.Keys(item)
	require.NoError(t, err)
	items, err := Restrict(item, m.key.Within(ranges, keys))
	for _, item := range items {
		m.target.apply(t, item.Change)
	}
	return err
}

// load copies a few ranges from snapshots that may each lack any number of the last changes. They commit in any order, or not at all.
func (m *model) load(t *rapid.T) {
	recent := rapid.IntRange(0, min(len(m.changes), 6)).Draw(t, "recent")
	patch, ok := NewPatch(m.definition, m.table.Log, m.changes[len(m.changes)-recent:])
	require.True(t, ok || m.isMinimal, "whole rows always have a patch")
	if !ok {
		return
	}
	var taken []chunk.Range
	for range rapid.IntRange(1, 3).Draw(t, "loaders") {
		if part, found := m.ranges.FirstFree(); found {
			last := rapid.Int64Range(-7, 7).Draw(t, "last")
			if contains(part, last) {
				part.Last = chunk.Bound{strconv.FormatInt(last, 10)}
			}
			m.ranges = m.ranges.Take(part)
			taken = append(taken, part)
		}
	}
	for _, part := range rapid.Permutation(taken).Draw(t, "order") {
		if rapid.IntRange(0, 3).Draw(t, "fails") > 0 {
			m.loadRange(t, part, m.past[len(m.past)-1-rapid.IntRange(0, recent).Draw(t, "lacks")], patch)
		}
	}
	stored, err := json.Marshal(m.ranges)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(stored, &m.ranges))
}

func (m *model) loadRange(t *rapid.T, part chunk.Range, snapshot rows, patch Patch) {
	event := &binlog.Change{Table: m.table.Log}
	for _, id := range slices.Sorted(maps.Keys(snapshot)) {
		if contains(part, id) {
			event.Data = append(event.Data, image(event.Table, snapshot[id], binlog.AllColumns)...)
			event.Count++
		}
	}
	patch.RemoveReplaced(event)
	m.target.apply(t, event)
	for _, c := range patch.Changes {
		require.NoError(t, m.applyWithin(t, c, []chunk.Range{part}))
	}
	m.ranges = m.ranges.Finish(part)
}

func contains(r chunk.Range, id int64) bool {
	number := func(b chunk.Bound) int64 {
		n, _ := strconv.ParseInt(b[0], 10, 64)
		return n
	}
	return (r.After == nil || id > number(r.After)) && (r.Last == nil || id <= number(r.Last))
}

func TestTheTargetHoldsExactlyTheCopiedRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{past: []rows{{}}, target: rows{}, isMinimal: rapid.Bool().Draw(t, "minimal")}
		m.definition, m.table = integerTable()
		m.key = KeyOf(m.definition)
		for range 10 {
			m.write(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": m.write, "write more": m.write, "write again": m.write, "load": m.load,
			"": func(t *rapid.T) {
				want := maps.Clone(m.source())
				maps.DeleteFunc(want, func(id int64, _ row) bool {
					return !slices.ContainsFunc(m.ranges.Copied(), func(r chunk.Range) bool { return contains(r, id) })
				})
				require.Equal(t, want, m.target)
				if _, hasFree := m.ranges.FirstFree(); !hasFree {
					require.True(t, m.ranges.IsComplete())
				}
			},
		})
	})
}
