// Package inspect finds, in a binlog, what makes replicas lag: too little parallelism, big transactions,
// hot rows and tables without a key. Its memory does not grow with the log.
// `truelag binlog` prints its Report, and the monitor runs Watch to give the doctor its evidence.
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
	From time.Time `json:"from,omitzero"` // From and To are the times of the first commit and the last.
	To   time.Time `json:"to,omitzero"`

	Inserts    uint64 `json:"inserts"`
	Updates    uint64 `json:"updates"`
	Deletes    uint64 `json:"deletes"`
	Statements uint64 `json:"statements"` // This counts DDL and changes logged as SQL, whose rows cannot be counted.
	Unreadable uint64 `json:"unreadable"` // This counts events whose changes cannot be counted for another reason.

	Biggest []status.Transaction `json:"biggest"` // These are ranked by bytes.
	Longest []status.Transaction `json:"longest"`
	Tables  []TableLoad          `json:"tables"` // Every table is listed, the busiest first.
	HotRows []HotRow             `json:"hot_rows"`
}

const (
	// rankingLength is the length of each ranking.
	rankingLength = 10
	// minLongDuration is the shortest duration that counts as long. A log gives start times in whole seconds, so 1 s means nothing.
	minLongDuration reading.Seconds = 2
	// maxNamedTables is how many of a transaction's tables are named.
	maxNamedTables = 3
)

// Inspector sums up transactions.
type Inspector struct {
	report   Report
	schedule schedule
	hot      hotRows
	tables   tableIndex

	// These fields describe the transaction being read, which may come in many parts.
	rows, bytes uint64
	touched     []*table

	latest struct{ serverID, timestamp uint32 }

	// onTransaction, if set, is given each transaction's size, and may ask for the rest of its description.
	onTransaction func(size status.Transaction, describe func() status.Transaction)
}

// New returns an empty Inspector. The catalog may be nil.
func New(catalog Catalog) *Inspector {
	return &Inspector{
		hot: hotRows{counters: map[uint64]counter{}},
		tables: tableIndex{
			catalog:      catalog,
			byName:       map[string]*table{},
			layouts:      map[*binlog.Table]*layout{},
			catalogCache: map[[2]string][]Column{},
		},
	}
}

// endsTransaction reports whether t is a whole transaction or the last part of one.
func endsTransaction(t *binlog.Transaction) bool {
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
	if endsTransaction(t) {
		in.end(t)
	}
}

func (in *Inspector) change(c *binlog.Change) {
	switch {
	case c.Op == binlog.Query:
		in.report.Statements++
		clear(in.tables.catalogCache)
	case c.Op == binlog.Unsupported:
		in.report.Unreadable++
	case c.Op.IsRows() && c.Count > 0:
		in.rowChange(c, in.tables.layoutOf(c.Table))
	}
}

func (in *Inspector) rowChange(c *binlog.Change, l *layout) {
	t := l.table
	count := uint64(c.Count)
	if t.currentRows == 0 {
		in.touched = append(in.touched, t)
	}
	t.currentRows += count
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
	if t.CommitMicros == 0 {
		size.At = time.Unix(int64(in.latest.timestamp), 0).UTC() // See duration.
	}
	r.Transactions++
	if r.Transactions == 1 {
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
	if size.Duration >= minLongDuration {
		r.Longest = rank(r.Longest, size, describe, func(t status.Transaction) reading.Seconds { return t.Duration })
	}
	if in.onTransaction != nil {
		in.onTransaction(size, describe)
	}

	for _, table := range in.touched {
		table.currentRows = 0
	}
	in.rows = 0
	in.bytes = 0
	in.touched = in.touched[:0]
}

// duration returns how long t ran on the server that first ran it, in whole seconds.
func (in *Inspector) duration(t *binlog.Transaction) reading.Seconds {
	// Before MySQL 8, an autocommitted statement is dated by its start alone.
	// But it committed after all that stands before it in the log.
	if t.ServerID != in.latest.serverID || t.Timestamp > in.latest.timestamp {
		in.latest.serverID = t.ServerID
		in.latest.timestamp = t.Timestamp
	}
	committed := int64(in.latest.timestamp)
	if t.OriginalMicros != 0 {
		committed = t.OriginalMicros / 1e6
	}
	return reading.Seconds(max(0, committed-int64(t.Began)))
}

func (in *Inspector) describe(t *binlog.Transaction, size status.Transaction) status.Transaction {
	size.ID = t.ID()
	slices.SortStableFunc(in.touched, func(a, b *table) int { return cmp.Compare(b.currentRows, a.currentRows) })
	for _, table := range in.touched[:min(len(in.touched), maxNamedTables)] {
		size.Tables = append(size.Tables, table.Name)
	}
	return size
}

// rank keeps the transactions with the highest scores, in falling order. Of two with equal scores, the earlier one stays.
func rank[S cmp.Ordered](top []status.Transaction, t status.Transaction, describe func() status.Transaction, score func(status.Transaction) S) []status.Transaction {
	at := len(top)
	for at > 0 && score(top[at-1]) < score(t) {
		at--
	}
	if at == rankingLength {
		return top
	}
	top = slices.Insert(top, at, describe())
	return top[:min(len(top), rankingLength)]
}

// Report sums up what has been added.
func (in *Inspector) Report() Report {
	r := in.report
	r.Biggest = slices.Clone(r.Biggest)
	r.Longest = slices.Clone(r.Longest)
	r.Tables = in.tables.busiest()
	for _, t := range r.Tables {
		r.Inserts += t.Inserts
		r.Updates += t.Updates
		r.Deletes += t.Deletes
	}
	r.Rows = r.Inserts + r.Updates + r.Deletes
	r.Clock, r.Speedups = in.schedule.speedups()
	r.HotRows = in.hot.top(r.Rows)
	if len(r.HotRows) > 0 {
		r.HottestTable = r.HotRows[0].Table
		r.HottestShare = r.HotRows[0].Share
	}
	return r
}

// Cut returns the Report and starts a new one. In the middle of a transaction, it does nothing and reports false.
func (in *Inspector) Cut() (Report, bool) {
	if in.bytes > 0 {
		return Report{}, false
	}
	r := in.Report()
	in.report = Report{}
	in.schedule = schedule{}
	clear(in.hot.counters)
	in.tables.reset(r.Statements > 0)
	return r, true
}
