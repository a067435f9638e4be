package binlog

import (
	"fmt"
	"time"

	"github.com/truelag/truelag/internal/position"
)

// Outcome says how a Transaction ends.
type Outcome uint8

const (
	// Continues marks a part of a large transaction: the next part follows.
	Continues Outcome = iota
	// Committed includes DDL and one-phase XA commits.
	Committed
	// RolledBack is logged when a transaction touched something that cannot be undone.
	RolledBack
	// XAPrepared leaves the changes waiting for an XACommitted or XARolledBack with the same XID.
	XAPrepared
	XACommitted
	XARolledBack
	// Idle is no transaction: End has moved past a rotation or another event that changes no data.
	Idle
)

// Transaction is one transaction, or one part of a transaction larger than PartSize.
// It is never modified once a Reader has returned it.
type Transaction struct {
	GTID position.GTID // GTID is zero when the source has GTIDs off.
	// Start is where the transaction's first event begins, End where this part's last event ends.
	Start, End position.File
	Changes    []Change
	Outcome    Outcome
	Part       int    // The parts of a transaction are numbered from 0.
	XID        string // XID is set on every part of an XA transaction.

	// Slack is how many of the transactions just before this one it does not depend on,
	// by the source's logical clock. Where the clock says nothing it is 0.
	Slack int64
	// These fields hold the logical clock as it was logged: two numbers on MySQL, and the id of the group commit on MariaDB.
	LastCommitted, SequenceNumber int64
	CommitID                      uint64

	ServerID       uint32 // This server first ran the transaction.
	Began          uint32 // Its first statement began at this time, in Unix seconds.
	Ended          uint32 // Its last statement began at this time. Unlike Timestamp, this is known from the first part on.
	Timestamp      uint32 // This is the last event's time plus its execution time, as Seconds_Behind_Source uses it.
	CommitMicros   int64  // This server logged it at this time, in Unix microseconds. It is 0 before MySQL 8 and on MariaDB.
	OriginalMicros int64  // The server that first ran it logged it at this time. 0 means unknown.

	// LoggedBy is the server_id of the server in whose binlog it lies.
	LoggedBy uint32
	// Digest tells this transaction from any other that has had the same position in that binlog. It covers the first few events.
	Digest uint64

	// These three count only this part.
	Events int
	Size   int // Size is in bytes, after decompression.
	Rows   int // An updated row counts once.
}

// Whole reports whether t is a transaction that came in one part.
func (t *Transaction) Whole() bool { return t.Part == 0 && t.Outcome != Continues }

// ID names t by its GTID or, without one, by where it starts.
func (t *Transaction) ID() string {
	if t.GTID.IsZero() {
		return fmt.Sprintf("%s:%d", t.Start.Name, t.Start.Offset)
	}
	return t.GTID.String()
}

// Time returns when t committed, as precisely as the log records it.
func (t *Transaction) Time() time.Time {
	if t.CommitMicros != 0 {
		return time.UnixMicro(t.CommitMicros)
	}
	return time.Unix(int64(t.Timestamp), 0)
}

// Op is the kind of a Change.
type Op uint8

const (
	Insert Op = iota
	Update
	Delete
	// Query is DDL, or DML from a session that logs statements.
	Query
	Savepoint
	RollbackTo
	// Unsupported is an event that changes data in a way that this package cannot describe.
	Unsupported
)

// IsRows reports whether a change of this kind holds row images.
func (o Op) IsRows() bool { return o <= Delete }

func (o Op) String() string {
	return [...]string{"insert", "update", "delete", "query", "savepoint", "rollback to savepoint", "unsupported"}[o]
}

// Change is one event of a transaction.
type Change struct {
	Shape
	Table *Table // Table is set for rows, and for Unsupported rows whose table is known.
	Data  []byte // Data holds the row images, which Rows splits.
	Count int    // Count is the number of rows in Data. It is an estimate if the Table LacksScales.
	// Settings are those of the session that wrote the rows. MariaDB does not log them, and they are nil then.
	Settings *Settings

	// Statement is set for the other kinds. For Unsupported its Text says what the event is.
	Statement *Statement
}

// Shape is what the rows of one event have in common, apart from their table.
type Shape struct {
	Op Op
	// Cause matters only for an update whose after-images are partial.
	Cause Cause
	Flags RowFlags
	// PartialJSON says that after-images may hold JSON diffs; see Table.CutDiffs.
	PartialJSON bool
	// Before and After are the columns that the images hold.
	Before, After Columns
}

// Full reports whether the images hold every column's whole value.
func (s Shape) Full() bool { return s.Before == AllColumns && s.After == AllColumns && !s.PartialJSON }

// RowFlags are the session settings that a rows event was written under.
type RowFlags uint16

const (
	endOfStatement RowFlags = 0x01

	NoForeignKeyChecks RowFlags = 0x02
	// CascadesLogged is set by MySQL 9.6 and later, which log the child rows of a cascade.
	CascadesLogged RowFlags = 0x10
	// NoCheckConstraints is MariaDB's check_constraint_checks=0.
	NoCheckConstraints RowFlags = 0x80

	// keptFlags leaves out unique_checks=0, which would let a replay hide a duplicate.
	keptFlags = NoForeignKeyChecks | CascadesLogged | NoCheckConstraints
)
