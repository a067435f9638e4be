// Package meter counts what a pipeline's stages do, and turns the counts into recent rates.
// The stages write to it, and the pipeline's status reads from it.
package meter

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// Retry says why work was done again. It labels a metric.
type Retry string

const (
	SourceError Retry = "source"       // the source's connection
	TargetError Retry = "target"       // the target's connection, or a passing error from it
	LockCycle   Retry = "lock_cycle"   // a later batch held a lock that the oldest needed
	EarlyWrite  Retry = "early_write"  // rows that were written ahead of their turn failed
	Conflict    Retry = "lock_wait"    // a deadlock or a lock time-out
	Reordered   Retry = "source_order" // the target refused a batch, which was then written in source order
)

// Reasons for leaving a change out, beside those of the rules.
const (
	Operator   rules.Reason = "operator"
	MissingRow rules.Reason = "missing_row" // in safe mode
)

var (
	retries = []Retry{SourceError, TargetError, LockCycle, EarlyWrite, Conflict, Reordered}
	skips   = []rules.Reason{rules.SystemSchema, rules.Account, rules.Local, rules.Excluded, rules.Filtered, rules.Trigger, Operator, MissingRow}
)

// Tally is what one target transaction did.
type Tally struct {
	Transactions int
	Rows         [binlog.Delete + 1]int // by operation, before compaction
	Compacted    int
	Skipped      map[rules.Reason]int // rows and statements
}

// Skip counts changes that were left out.
func (t *Tally) Skip(reason rules.Reason, n int) {
	if t.Skipped == nil {
		t.Skipped = map[rules.Reason]int{}
	}
	t.Skipped[reason] += n
}

// Add adds o to t.
func (t *Tally) Add(o Tally) {
	t.Transactions += o.Transactions
	t.Compacted += o.Compacted
	for op, n := range o.Rows {
		t.Rows[op] += n
	}
	if o.Skipped == nil {
		return // Ranging over a map has a cost even when it is nil, and this runs for each transaction.
	}
	for reason, n := range o.Skipped {
		t.Skip(reason, n)
	}
}

// AllRows is the number of row changes.
func (t *Tally) AllRows() int {
	return t.Rows[binlog.Insert] + t.Rows[binlog.Update] + t.Rows[binlog.Delete]
}

// Meter holds one pipeline's counters. It is safe for concurrent use.
type Meter struct {
	Events atomic.Uint64
	// Read runs from the arrival of a transaction's first event to that of its last, and RelayWrite is one write to the relay log.
	// Transform is the planning of a batch, Statement a round trip to the target, and Transaction a batch from its first write to its commit.
	Read, RelayWrite, Transform, Statement, Transaction Stage

	mu         sync.Mutex
	tally      Tally
	batches    int // that held rows
	inTarget   time.Duration
	workerRows []uint64
	retries    map[Retry]uint64
	keyless    []ddl.Name
	window     []sample // oldest first
}

// New returns a Meter for so many workers.
func New(workers int) *Meter {
	m := &Meter{workerRows: make([]uint64, workers), retries: map[Retry]uint64{}}
	m.Sample(time.Now(), 0)
	return m
}

// Committed counts a target transaction, and the time that its worker spent in the target for it.
func (m *Meter) Committed(worker int, t Tally, inTarget time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.Add(t)
	rows := t.AllRows()
	if rows > 0 {
		m.batches++
		m.inTarget += inTarget
		m.workerRows[worker] += uint64(rows)
	}
}

// Skipped counts a change that was left out, apart from any commit.
func (m *Meter) Skipped(reason rules.Reason, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.Skip(reason, n)
}

// Retried counts a retry.
func (m *Meter) Retried(reason Retry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retries[reason]++
}

// Keyless notes a table whose updates and deletes have to search for their rows.
func (m *Meter) Keyless(table ddl.Name) {
	const maxTables = 10
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.keyless) < maxTables && !slices.Contains(m.keyless, table) {
		m.keyless = append(m.keyless, table)
	}
}

// totals returns the counters since the start. The caller must hold m.mu.
func (m *Meter) totals() status.PipelineTotals {
	t := status.PipelineTotals{
		Events: m.Events.Load(), Transactions: uint64(m.tally.Transactions), Compacted: uint64(m.tally.Compacted),
		WorkerRows: slices.Clone(m.workerRows), Rows: map[string]uint64{}, Retries: map[string]uint64{}, Skipped: map[string]uint64{},
		Stages: map[string]status.Histogram{
			"read": m.Read.histogram(), "relay_write": m.RelayWrite.histogram(), "transform": m.Transform.histogram(),
			"statement": m.Statement.histogram(), "transaction": m.Transaction.histogram(),
		},
	}
	for op, n := range m.tally.Rows {
		t.Rows[binlog.Op(op).String()] = uint64(n)
	}
	for _, reason := range retries {
		t.Retries[string(reason)] = m.retries[reason]
	}
	for _, reason := range skips {
		t.Skipped[string(reason)] = uint64(m.tally.Skipped[reason])
	}
	return t
}

// Stage is a histogram of durations.
type Stage struct {
	buckets [len(bounds) + 1]atomic.Uint64
	sum     atomic.Int64
}

var bounds = [...]time.Duration{
	10 * time.Microsecond, 100 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 5 * time.Millisecond,
	10 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 5 * time.Second, time.Minute,
}

// Observe counts one duration.
func (s *Stage) Observe(d time.Duration) {
	i, _ := slices.BinarySearch(bounds[:], d)
	s.buckets[i].Add(1)
	s.sum.Add(int64(d))
}

// Since observes the time since start.
func (s *Stage) Since(start time.Time) { s.Observe(time.Since(start)) }

func (s *Stage) histogram() status.Histogram {
	h := status.Histogram{Seconds: time.Duration(s.sum.Load()).Seconds(), Buckets: make(map[float64]uint64, len(bounds))}
	for i, bound := range bounds {
		h.Count += s.buckets[i].Load()
		h.Buckets[bound.Seconds()] = h.Count
	}
	h.Count += s.buckets[len(bounds)].Load()
	return h
}
