package copyplan

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/snapshot"
)

// Every later release must read this text.
func TestStoredRanges(t *testing.T) {
	const stored = `[{"last":["/wA="],"copied":true},{"copied":false}]`
	first := chunk.Range{Last: chunk.Bound{"\xff\x00"}}
	text, err := json.Marshal(Ranges{}.Take(first).Finish(first).Take(chunk.Range{After: first.Last}))
	require.NoError(t, err)
	assert.Equal(t, stored, string(text))
	var read Ranges
	require.NoError(t, json.Unmarshal([]byte(stored), &read))
	assert.Equal(t, []chunk.Range{first}, read.Copied())
}

func TestOrderOfKeys(t *testing.T) {
	for _, c := range []struct{ dataType, low, high string }{
		{"int", "9", "0010"},
		{"bigint", "-1", "18446744073709551615"},
		{"bigint", "18446744073709551614", "18446744073709551615"},
		{"decimal", "-0.10", "-0.09"},
		{"varbinary", "a", "a\x00"},
		{"datetime", "2020-01-01 00:00:10.000", "2020-01-01 00:00:10.001"},
		{"datetime", "2020-01-01 00:00:10.09", "2020-01-01 00:00:10.100000"},
	} {
		key := Key{{DataType: c.dataType}}
		low, high := key.Normal(chunk.Bound{c.low}), key.Normal(chunk.Bound{c.high})
		keys := []RowKey{{{Text: low[0]}}, {{Text: high[0]}}}
		assert.Equal(t, []bool{true, false}, key.Within([]chunk.Range{{Last: low}}, keys), c)
		assert.Equal(t, []bool{false, true}, key.Within([]chunk.Range{{After: low, Last: high}}, keys), c)
	}
}

func TestSurvivesAlter(t *testing.T) {
	key := Key{{Name: "id", DataType: "varchar", Charset: "latin1"}}
	for clauses, survives := range map[string]bool{
		"ADD x INT FIRST, DROP y, ADD UNIQUE (z)": true,
		"RENAME TO u, ENGINE=InnoDB":              true,
		"MODIFY ID VARCHAR(20)":                   false,
		"CHANGE x id INT":                         false,
		"DROP PRIMARY KEY":                        false,
		"ADD n INT AUTO_INCREMENT UNIQUE":         false,
		"ADD n SERIAL":                            false,
		"CONVERT TO CHARACTER SET utf8mb4":        false,
	} {
		assert.Equal(t, survives, SurvivesAlter(ddl.Parse("ALTER TABLE t "+clauses, "d", ddl.Dialect{}).Alteration(), key), clauses)
	}
}

func TestCascades(t *testing.T) {
	name := func(table string) ddl.Name { return ddl.Name{Schema: "d", Table: table} }
	cascades := NewCascades([]Cascade{
		{Parent: name("t"), Child: name("a"), ParentColumns: []string{"u"}, ChildColumns: []string{"id"}},
		{Parent: name("a"), Child: name("b")}, {Parent: name("b"), Child: name("a")}, {Parent: name("b"), Child: name("leaf")},
	})
	assert.ElementsMatch(t, []ddl.Name{name("t"), name("a"), name("b")}, cascades.Ancestors(name("leaf")))
	assert.ElementsMatch(t, []ddl.Name{name("a"), name("b")}, cascades.Cycle(name("a")))
	assert.Empty(t, cascades.Cycle(name("t")))
	assert.Len(t, cascades.Tied(name("leaf")), 4)
	assert.True(t, cascades.MoveKey(name("a"), Key{{Name: "ID"}}))
	assert.False(t, cascades.MoveKey(name("a"), Key{{Name: "other"}}))

	_, table := integerTable()
	fires := func(op binlog.Op, after row) bool {
		data := append(image(table.Log, row{}, binlog.AllColumns), image(table.Log, after, binlog.AllColumns)...)
		return cascades.MayFire(Item{Change: &binlog.Change{Shape: binlog.Shape{Op: op}, Table: table.Log, Data: data, Count: 1}, To: table})
	}
	assert.True(t, fires(binlog.Update, row{0, 1, 0, 0}))
	assert.False(t, fires(binlog.Update, row{1, 0, 1, 1}), "no column that is referred to has changed")
	assert.False(t, fires(binlog.Delete, row{}), "only updates cascade from it")
}

func TestTrail(t *testing.T) {
	definition, table := integerTable()
	now := time.Unix(1000, 0)
	at := func(offset uint64) position.File { return position.File{Name: "binlog.000001", Offset: offset} }
	window := func(first uint64, uncommitted int) snapshot.Snapshot {
		return snapshot.Snapshot{Window: snapshot.Window{First: position.Position{File: at(first)}}, ServerID: 1, Uncommitted: uncommitted}
	}
	// The trail begins after a transaction at 10, and has one at each of 20, 30 and 40.
	const unplaced = -1
	for name, c := range map[string]struct {
		snapshots []snapshot.Snapshot
		xaAt      uint64
		recent    int
	}{
		"the snapshot has all":                {[]snapshot.Snapshot{window(50, 0)}, 0, 0},
		"the oldest snapshot decides":         {[]snapshot.Snapshot{window(50, 0), window(30, 0)}, 0, 2},
		"the stream was ahead":                {[]snapshot.Snapshot{window(10, 0)}, 0, unplaced},
		"some are logged and not visible":     {[]snapshot.Snapshot{window(40, 1)}, 0, 2},
		"more than the trail has":             {[]snapshot.Snapshot{window(40, 3)}, 0, unplaced},
		"commits are in no order":             {[]snapshot.Snapshot{window(50, math.MaxInt)}, 0, unplaced},
		"a fresh XA commit is not yet proved": {[]snapshot.Snapshot{window(50, 0)}, 30, 2},
	} {
		trail := NewTrail(checkpoint.ResumePosition{Last: checkpoint.Fingerprint{LoggedBy: 1, Start: at(10), Digest: 1}}, time.Time{})
		for _, offset := range []uint64{20, 30, 40} {
			first := &binlog.Transaction{Start: at(offset), Outcome: binlog.Committed}
			if offset == c.xaAt {
				first.Outcome = binlog.XACommitted
			}
			trail.Add(Passage{First: first, Changes: []binlog.Change{{Table: table.Log}}}, now)
		}
		recent, ok := trail.Recent(c.snapshots, now)
		changes, _ := recent.ChangesOf(definition.Name)
		assert.Equal(t, c.recent != unplaced, ok, name)
		assert.Len(t, changes, max(c.recent, 0), name)
	}
}
