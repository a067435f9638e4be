// Package inspect finds, in a binlog, what makes replicas lag: too little parallelism, big transactions,
// hot rows and tables without a key. Its memory does not grow with the log.
package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Report is what an Inspector has found.
type Report struct {
	status.Workload
	From time.Time `json:"from,omitzero"` // the first commit and the last
	To   time.Time `json:"to,omitzero"`

	Inserts    uint64 `json:"inserts"`
	Updates    uint64 `json:"updates"`
	Deletes    uint64 `json:"deletes"`
	Statements uint64 `json:"statements"` // DDL, and changes logged as SQL, whose rows cannot be counted
	Unreadable uint64 `json:"unreadable"` // events whose changes cannot be counted for another reason

	Biggest []status.Transaction `json:"biggest"` // by bytes
	Longest []status.Transaction `json:"longest"`
	Tables  []TableLoad          `json:"tables"` // all, busiest first
	HotRows []HotRow             `json:"hot_rows"`
}

const (
	// listed is the length of each ranking.
	listed = 10
	// leastLong is the shortest duration that means something, when a log dates a start in whole seconds.
	leastLong reading.Seconds = 2
	// namedTables is how many of a transaction's tables are named.
	namedTables = 3
)

// Inspector sums up transactions.
type Inspector struct {
	report   Report
	schedule schedule
	hot      hotRows
	tables   tables

	// The transaction being read, which may come in many parts.
	rows, bytes uint64
	touched     []*table

	latest struct{ serverID, timestamp uint32 }

	// ended, if set, sees each transaction's size, and may ask for the rest of its description.
	ended func(size status.Transaction, describe func() status.Transaction)
}

// New returns an empty Inspector. The catalog may be nil.
func New(catalog Catalog) *Inspector {
	return &Inspector{
		hot:    hotRows{counters: map[uint64]counter{}},
		tables: tables{catalog, map[string]*table{}, map[*binlog.Table]*layout{}, map[[2]string][]Column{}},
	}
}

func ends(t *binlog.Transaction) bool {
	return t.Outcome != binlog.Continues && t.Outcome != binlog.Idle
}

// Add takes the next transaction of the log, or part of one.
func (in *Inspector) Add(t *binlog.Transaction) {
	if t.Outcome == binlog.Idle {
		return
	}
	for i := range t.Changes {
		in.change(&t.Changes[i])
	}
	in.rows += uint64(t.Rows)
	in.bytes += uint64(t.Size)
	if ends(t) {
		in.end(t)
	}
}

func (in *Inspector) change(c *binlog.Change) {
	switch {
	case c.Op == binlog.Query:
		in.report.Statements++
		clear(in.tables.asked)
	case c.Op == binlog.Unsupported:
		in.report.Unreadable++
	case c.Op.IsRows() && c.Count > 0:
		in.rowChange(c, in.tables.layoutOf(c.Table))
	}
}

func (in *Inspector) rowChange(c *binlog.Change, l *layout) {
	t, count := l.table, uint64(c.Count)
	if t.open == 0 {
		in.touched = append(in.touched, t)
	}
	t.open += count
	t.Bytes += uint64(len(c.Data))
	switch c.Op {
	case binlog.Insert:
		t.Inserts += count
		return
	case binlog.Update:
		t.Updates += count
	default:
		t.Deletes += count
	}
	in.hot.add(c, l)
}

func (in *Inspector) end(t *binlog.Transaction) {
	r := &in.report
	size := status.Transaction{At: t.Time().UTC(), Duration: in.duration(t), Rows: in.rows, Bytes: in.bytes}
	if r.Transactions++; r.Transactions == 1 {
		r.From = size.At
	}
	if size.At.After(r.To) {
		r.To = size.At
	}
	r.Bytes += size.Bytes
	in.schedule.add(t, size.Rows)

	// Naming a transaction allocates, so it is done only for the few that are kept.
	describe := func() status.Transaction { return in.describe(t, size) }
	r.Biggest = rank(r.Biggest, size, describe, func(t status.Transaction) uint64 { return t.Bytes })
	if size.Duration >= leastLong {
		r.Longest = rank(r.Longest, size, describe, func(t status.Transaction) reading.Seconds { return t.Duration })
	}
	if in.ended != nil {
		in.ended(size, describe)
	}

	for _, table := range in.touched {
		table.open = 0
	}
	in.rows, in.bytes, in.touched = 0, 0, in.touched[:0]
}

// duration is how long t ran on the server that first ran it, in whole seconds.
func (in *Inspector) duration(t *binlog.Transaction) reading.Seconds {
	// Before MySQL 8, an autocommitted statement is dated by its start alone.
	// But it committed after all that stands before it in the log.
	if t.ServerID != in.latest.serverID || t.Timestamp > in.latest.timestamp {
		in.latest.serverID, in.latest.timestamp = t.ServerID, t.Timestamp
	}
	committed := int64(in.latest.timestamp)
	if t.OriginalMicros != 0 {
		committed = t.OriginalMicros / 1e6
	}
	return reading.Seconds(max(0, committed-int64(t.Began)))
}

func (in *Inspector) describe(t *binlog.Transaction, size status.Transaction) status.Transaction {
	size.ID = t.ID()
	slices.SortStableFunc(in.touched, func(a, b *table) int { return cmp.Compare(b.open, a.open) })
	for _, table := range in.touched[:min(len(in.touched), namedTables)] {
		size.Tables = append(size.Tables, table.Name)
	}
	return size
}

// rank keeps the transactions with the highest scores, in falling order. Of equals the earlier stays.
func rank[S cmp.Ordered](top []status.Transaction, t status.Transaction, describe func() status.Transaction, score func(status.Transaction) S) []status.Transaction {
	at := len(top)
	for at > 0 && score(top[at-1]) < score(t) {
		at--
	}
	if at == listed {
		return top
	}
	top = slices.Insert(top, at, describe())
	return top[:min(len(top), listed)]
}

// Report sums up what has been added.
func (in *Inspector) Report() Report {
	r := in.report
	r.Biggest, r.Longest, r.Tables = slices.Clone(r.Biggest), slices.Clone(r.Longest), in.tables.busiest()
	for _, t := range r.Tables {
		r.Inserts, r.Updates, r.Deletes = r.Inserts+t.Inserts, r.Updates+t.Updates, r.Deletes+t.Deletes
	}
	r.Rows = r.Inserts + r.Updates + r.Deletes
	r.Clock, r.Speedups = in.schedule.speedups()
	if r.HotRows = in.hot.top(r.Rows); len(r.HotRows) > 0 {
		r.HottestTable, r.HottestShare = r.HotRows[0].Table, r.HotRows[0].Share
	}
	return r
}

// Cut returns the Report and starts a new one. It declines in the middle of a transaction.
func (in *Inspector) Cut() (Report, bool) {
	if in.bytes > 0 {
		return Report{}, false
	}
	r := in.Report()
	in.report, in.schedule = Report{}, schedule{}
	clear(in.hot.counters)
	in.tables.reset(r.Statements > 0)
	return r, true
}
