package inspect

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/status"
)

func TestWindows(t *testing.T) {
	start := time.Now()
	var w watch
	w.restart(nil, start)
	at := func(seconds time.Duration) status.Inspection {
		return w.describe("db1", start.Add(seconds*time.Second))
	}
	replay := func() {
		require.NoError(t, readBytes(fixture(t, "mysql.binlog"), w.inspector.Add))
	}

	replay()
	first := at(1)
	assert.EqualValues(t, 5, first.Workload.Value.Transactions)
	assert.EqualValues(t, 12, first.MaxRows)
	assert.Equal(t, "d.t", first.Workload.Value.HottestTable)
	assert.Equal(t, []status.Keyless{{Table: "d.l", Rows: 1, Last: start.Add(time.Second)}}, first.Keyless)
	assert.Equal(t, first, at(60))
	assert.Equal(t, first, at(61), "a new window is too young to show")

	quiet := at(81)
	assert.Zero(t, quiet.Workload.Value.Transactions)
	assert.EqualValues(t, 12, quiet.MaxRows, "a scrape must not miss it")
	at(120)
	assert.Zero(t, at(121).MaxRows)

	replay()
	again := at(150)
	assert.Equal(t, first.Workload, again.Workload)
	assert.Equal(t, []status.Keyless{{Table: "d.l", Rows: 2, Last: start.Add(150 * time.Second)}}, again.Keyless)
}

func TestBigTransactionsAreWholeAndBounded(t *testing.T) {
	start := time.Now()
	w := watch{}
	w.restart(nil, start)
	for range 2 * maxBig {
		w.inspector.Add(&binlog.Transaction{Outcome: binlog.Continues, Rows: bigRows / 2, Size: 1})
		start = start.Add(window)
		w.describe("db1", start) // a window must not close on half a transaction
		w.inspector.Add(&binlog.Transaction{Outcome: binlog.Committed, Rows: bigRows / 2, Size: 1})
	}
	require.Len(t, w.big, maxBig)
	assert.EqualValues(t, bigRows, w.big[0].Rows)
}

func TestTheCatalogIsAskedOnceForEachTableUntilAStatementComes(t *testing.T) {
	asked := 0
	in := New(func(string, string) []Column { asked++; return []Column{{Name: "id", InKey: true}} })
	change := func() { // a reader that has met many tables parses each table map anew
		table := &binlog.Table{Schema: "d", Name: "t", Columns: make([]binlog.Column, 1)}
		in.Add(&binlog.Transaction{Changes: []binlog.Change{{Table: table, Shape: binlog.Shape{Op: binlog.Insert}, Count: 1}}})
	}
	change()
	change()
	assert.Equal(t, 1, asked)
	in.Add(&binlog.Transaction{Changes: []binlog.Change{{Shape: binlog.Shape{Op: binlog.Query}}}})
	change()
	assert.Equal(t, 2, asked)
}

func TestTablesPastTheLimitAreCountedTogether(t *testing.T) {
	in := New(nil)
	for i := range maxTables + 3 {
		table := &binlog.Table{Schema: "d", Name: strconv.Itoa(i), Columns: make([]binlog.Column, 1)}
		in.Add(&binlog.Transaction{Changes: []binlog.Change{{Table: table, Shape: binlog.Shape{Op: binlog.Insert}, Count: 1}}})
	}
	report := in.Report()
	assert.Len(t, report.Tables, maxTables+1)
	assert.Equal(t, TableLoad{Name: otherTables, Inserts: 3}, report.Tables[0])
}
