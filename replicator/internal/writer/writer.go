// Package writer sends runs of rows to the target, as row events or as SQL. The workers of package apply call it.
//
// There are two writers: rows (rows.go) and sql (sql.go). Choose picks one. Exact (exact.go) wraps it for the tables
// in which the target computes values, and Safe (safe.go) wraps that in safe mode.
package writer

import (
	"context"

	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Run is rows of one table and one shape, to be written in order.
type Run = batch.Run[*schema.Table]

// Kind names a writer, as the config does.
type Kind string

const (
	Auto Kind = "auto"
	Rows Kind = "rows"
	SQL  Kind = "sql"
)

// FixTriggers is the way out when the sql writer meets a trigger.
const FixTriggers = "drop them there until the cut-over, then resume; or let the pipeline use the rows writer, which needs servers of one flavour"

// Writer is one way to write rows. A missing row and a duplicate are errors in every one.
type Writer interface {
	schema.Writer
	Kind() Kind
	// FiresTriggers says that the target's triggers would act on its writes.
	FiresTriggers() bool
	// Attach prepares a connection, outside any transaction.
	Attach(ctx context.Context, conn *target.Conn) (Session, error)
}

// Session writes on one connection, inside the caller's transaction.
type Session interface {
	// Write may leave statements queued on the connection. After an error the caller must roll back.
	Write(ctx context.Context, runs []Run) error
}
