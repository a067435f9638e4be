package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// Inspection is what the origin's binlog shows. It holds no row value.
type Inspection struct {
	Server string `json:"server"`
	Error  string `json:"error,omitempty"` // why the binlog cannot be read now

	Workload reading.Maybe[Workload] `json:"workload"` // of about the last minute; unknown without a connection
	// MaxRows and MaxBytes are the largest counts in one transaction. Each is kept for at least a minute.
	MaxRows  uint64 `json:"most_rows"`
	MaxBytes uint64 `json:"most_bytes"`

	// These reach further back, because a lagging replica is still applying the past.
	Big     []Transaction `json:"big_transactions"` // oldest first
	Keyless []Keyless     `json:"keyless_tables"`

	// UnknownKeys are like Keyless, for tables whose definition the account may not see. KeyGrant would show it.
	UnknownKeys []Keyless `json:"tables_with_unknown_key,omitempty"`
	KeyGrant    string    `json:"key_grant,omitempty"`
}

// Workload sums up a stretch of binlog.
type Workload struct {
	Transactions uint64 `json:"transactions"`
	Rows         uint64 `json:"rows"`
	Bytes        uint64 `json:"bytes"`

	Clock    Clock     `json:"clock"`
	Speedups []Speedup `json:"speedups"` // by rising Workers; none without a Clock

	HottestTable string  `json:"hottest_row_table,omitempty"`
	HottestShare float64 `json:"hottest_row_share"` // of Rows
}

// Speedup is how many times faster than one worker a replica could apply a Workload.
type Speedup struct {
	Workers int     `json:"workers"`
	Factor  float64 `json:"factor"`
}

// Clock is what a binlog says about which transactions are independent.
type Clock string

// The clocks.
const (
	NoClock      Clock = "none"
	LogicalClock Clock = "logical"      // MySQL 5.7 and later: last_committed
	GroupCommit  Clock = "group_commit" // MariaDB: commit_id, which is only a lower bound for an optimistic applier
)

// Transaction describes one transaction in a binlog.
type Transaction struct {
	ID       string          `json:"id"` // its GTID, or else its file and offset
	At       time.Time       `json:"at"` // in an Inspection, when truelag read it; otherwise when it committed
	Duration reading.Seconds `json:"duration_seconds"`
	Rows     uint64          `json:"rows"`
	Bytes    uint64          `json:"bytes"`
	Tables   []string        `json:"tables"` // the few with the most rows; none for a statement, such as DDL
}

// String is t's tables and size, for people.
func (t Transaction) String() string {
	if len(t.Tables) == 0 {
		return fmt.Sprintf("a statement that ran for %v", t.Duration)
	}
	return fmt.Sprintf("%s rows (%s) in %s", humanize.Comma(int64(t.Rows)), humanize.IBytes(t.Bytes), strings.Join(t.Tables, ", "))
}

// Keyless is a table without a primary key in which rows were updated or deleted. A replica must search for each one.
type Keyless struct {
	Table string    `json:"table"`
	Rows  uint64    `json:"rows"`
	Last  time.Time `json:"last"`
}

// Inspections has an Inspection for each origin of a topology with `inspect: true`.
type Inspections []Inspection

// FindTransaction finds the big transaction that began to hold a replica up at the given time, when the replica had the given lag.
// It goes by the GTID where the replica reported one, and otherwise takes the largest from about that time.
func (all Inspections) FindTransaction(gtid string, at time.Time, behind reading.Seconds) (culprit reading.Maybe[Transaction]) {
	const slack = 5 * time.Second // Reading a large transaction takes time, and so does noticing it.
	from := at.Add(-behind.Duration() - slack)
	to := at.Add(slack)
	for _, i := range all {
		for _, t := range i.Big {
			switch {
			case t.ID == gtid:
				return reading.Some(t)
			case gtid == "" && !t.At.Before(from) && !t.At.After(to) && t.Bytes > culprit.Value.Bytes:
				culprit = reading.Some(t)
			}
		}
	}
	return culprit
}

// Explain finds the big transaction behind an episode, if one was its cause.
func (all Inspections) Explain(e lag.Episode) reading.Maybe[Transaction] {
	if e.Cause != lag.CauseBigTransaction && e.Anomaly != reading.Some(lag.BigTransactionJump) {
		return reading.Maybe[Transaction]{}
	}
	return all.FindTransaction(e.Transaction, e.Start, e.Peak.Value)
}
