package batch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// row is an AUTO_INCREMENT key, a value that may be unique, and another.
type row struct{ id, u, n int32 }

func (r *row) image() []byte {
	if r == nil {
		return nil
	}
	image, _ := binary.Append([]byte{0}, binary.LittleEndian, [3]int32{r.id, r.u, r.n})
	return image
}

func rowOf(image []byte) *row {
	if image == nil {
		return nil
	}
	var v [3]int32
	_ = binary.Read(bytes.NewReader(image[1:]), binary.LittleEndian, &v)
	return &row{v[0], v[1], v[2]}
}

func newTable(unique bool) *schema.Table {
	d := &schema.Definition{
		Type: "BASE TABLE", Columns: []schema.Column{{AutoIncrement: true}, {}, {}},
		Uniques: []schema.Index{{Name: "PRIMARY", Columns: []int{0}}},
	}
	if unique {
		d.Uniques = append(d.Uniques, schema.Index{Name: "u", Columns: []int{1}})
	}
	return schema.NewTable(d, binlog.IntegerTable("d", "t", 3), []int{0, 1, 2}, 0, false)
}

func item(t *schema.Table, before, after *row) batch.Item[*schema.Table] {
	op := binlog.Update
	if before == nil {
		op = binlog.Insert
	} else if after == nil {
		op = binlog.Delete
	}
	return batch.Item[*schema.Table]{To: t, Change: &binlog.Change{Shape: binlog.Shape{Op: op}, Table: t.Log, Data: append(before.image(), after.image()...), Count: 1}}
}

// model is a table that checks its keys at every row, as a server does.
type model struct {
	unique  bool
	rows    map[int32]row
	counter int32
}

func (m *model) change(before, after *row) error {
	if before != nil && m.rows[before.id] != *before {
		return errors.New("missing row")
	}
	for id, other := range m.rows {
		if after != nil && (before == nil || id != before.id) && (id == after.id || m.unique && other.u == after.u) {
			return errors.New("duplicate key")
		}
	}
	if before != nil {
		delete(m.rows, before.id)
	}
	if after != nil {
		m.rows[after.id], m.counter = *after, max(m.counter, after.id)
	}
	return nil
}

func (m *model) write(t require.TestingT, runs []batch.Run[*schema.Table]) {
	for _, run := range runs {
		for _, r := range run.Rows {
			require.NoError(t, m.change(rowOf(r.Before), rowOf(r.After)), "%s %v %v", run.Op, rowOf(r.Before), rowOf(r.After))
		}
	}
}

// randomItems changes the model, and returns the changes that it accepted.
func randomItems(t *rapid.T, table *schema.Table, m *model) (items []batch.Item[*schema.Table]) {
	value := rapid.Int32Range(1, 8)
	for range rapid.IntRange(0, 20).Draw(t, "changes") {
		var before, after *row
		if old, ok := m.rows[value.Draw(t, "key")]; ok {
			before = &old
		}
		if kind := rapid.IntRange(0, 3).Draw(t, "kind"); before == nil || kind > 0 {
			after = &row{value.Draw(t, "id"), value.Draw(t, "u"), value.Draw(t, "n")}
			if before != nil && kind > 1 {
				after.id = before.id
			}
			if before != nil && kind > 2 {
				after.u = before.u
			}
		}
		if m.change(before, after) == nil {
			items = append(items, item(table, before, after))
		}
	}
	return items
}

// TestAgainstNaiveReplay writes the early rows of several open batches in any order, and then the late rows in turn.
func TestAgainstNaiveReplay(t *testing.T) {
	var planner batch.Planner[*schema.Table]
	rapid.Check(t, func(t *rapid.T) {
		unique := rapid.Bool().Draw(t, "unique")
		table := newTable(unique)
		source, target := &model{unique: unique, rows: map[int32]row{}}, &model{unique: unique, rows: map[int32]row{}}
		for range 3 {
			plans := make([]batch.Plan[*schema.Table], rapid.IntRange(1, 4).Draw(t, "open"))
			for i := range plans {
				planner.Begin(i)
				plans[i] = planner.Whole(randomItems(t, table, source))
			}
			for _, plan := range rapid.Permutation(plans).Draw(t, "order") {
				target.write(t, plan.Early)
			}
			for _, plan := range plans {
				target.write(t, plan.Late)
			}
			require.Equal(t, source, target)
		}
	})
}

func describe(runs []batch.Run[*schema.Table]) (all []string) {
	for _, run := range runs {
		for _, r := range run.Rows {
			all = append(all, fmt.Sprint(run.Op, " ", rowOf(append(r.After, r.Before...)).id))
		}
	}
	return all
}

func TestPlans(t *testing.T) {
	keyed := newTable(false)
	linked := *keyed
	linked.Linked, linked.Reorderable = true, false
	independent := func(i batch.Item[*schema.Table]) batch.Item[*schema.Table] { i.Independent = true; return i }
	tests := map[string]struct {
		open, items []batch.Item[*schema.Table]
		early, late []string
	}{
		"one write for each key, deletes first, in key order": {
			items: []batch.Item[*schema.Table]{item(keyed, nil, &row{id: 9}), item(keyed, nil, &row{id: 8}), item(keyed, &row{id: 9}, &row{id: 9, n: 1}), item(keyed, &row{id: 5}, nil)},
			early: []string{"delete 5", "insert 8", "insert 9"},
		},
		"the highest row that came and went still moves the counter": {
			items: []batch.Item[*schema.Table]{item(keyed, nil, &row{id: 3}), item(keyed, nil, &row{id: 4}), item(keyed, &row{id: 3}, nil), item(keyed, &row{id: 4}, nil)},
			early: []string{"insert 4", "delete 4"},
		},
		"two shards that insert one key stay in source order": {
			items: []batch.Item[*schema.Table]{item(keyed, nil, &row{id: 1}), item(keyed, nil, &row{id: 1, n: 1})},
			early: []string{"insert 1", "insert 1"},
		},
		"a key of an open batch waits": {
			open:  []batch.Item[*schema.Table]{item(keyed, &row{id: 1}, &row{id: 1, n: 1})},
			items: []batch.Item[*schema.Table]{item(keyed, &row{id: 1, n: 1}, nil), item(keyed, &row{id: 2}, nil)},
			early: []string{"delete 2"}, late: []string{"delete 1"},
		},
		"with foreign keys, the source's clock decides": {
			open:  []batch.Item[*schema.Table]{item(&linked, nil, &row{id: 1})},
			items: []batch.Item[*schema.Table]{independent(item(&linked, nil, &row{id: 2})), item(&linked, nil, &row{id: 3}), independent(item(&linked, nil, &row{id: 4}))},
			early: []string{"insert 2"}, late: []string{"insert 3", "insert 4"},
		},
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		var planner batch.Planner[*schema.Table]
		planner.Begin(0)
		planner.Whole(tests[name].open)
		planner.Begin(1)
		plan := planner.Whole(tests[name].items)
		assert.Equal(t, tests[name].early, describe(plan.Early), name)
		assert.Equal(t, tests[name].late, describe(plan.Late), name)
	}
}

func TestPlanningAllocatesNothingPerRow(t *testing.T) {
	table, items := newTable(true), make([]batch.Item[*schema.Table], 5000)
	for i := range items {
		items[i] = item(table, &row{id: int32(i), u: int32(i)}, &row{id: int32(i), u: int32(i), n: 1})
	}
	var planner batch.Planner[*schema.Table]
	assert.Less(t, testing.AllocsPerRun(3, func() {
		planner.Begin(0)
		planner.Whole(items)
	}), 20.0)
}
