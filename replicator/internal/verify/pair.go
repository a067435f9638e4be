// Package verify compares a pipeline's source and target while both go on changing. It is `truelag pipeline verify`.
//
// It first compares the definitions of all schema objects, through package spelling. It then compares each table's rows by
// checksum, a range of package chunk at a time, in snapshots of the two servers that are at the same position.
// With --repair it also rewrites the rows that differ; see repair.go.
package verify

import (
	"context"
	"database/sql"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Pair is the two ends of a pipeline.
type Pair struct {
	// Name is the pipeline's, under which the target keeps its checkpoint.
	Name string
	// Source must accept several statements in one query.
	Source     *sql.DB
	SourceInfo server.Info
	Target     *target.Server
	Rules      rules.Rules
	Pipeline   Pipeline
	// TriggersWait says that the target is meant to lack triggers until the cut-over, because the writer would fire them.
	TriggersWait bool
	// NeedsDefiners makes it a difference, and not a note, if the target lacks the account that a view or a stored program runs as.
	NeedsDefiners bool
	// Repair is nil unless the rows that differ are to be rewritten.
	Repair *RepairOptions
}

// Pipeline is what a comparison needs of the pipeline between them.
type Pipeline interface {
	// Halted returns the checkpoint of a pipeline that has failed or is paused, and says which.
	Halted() (at checkpoint.ResumePosition, failed, halted bool)
	// RunStepwise catches up with the source, then holds the pipeline still while drive moves it.
	RunStepwise(ctx context.Context, drive func(Stepper) error) error
	// HasDDL reports whether the source has run DDL on any of the tables since a position.
	HasDDL(ctx context.Context, since checkpoint.ResumePosition, tables ...ddl.Name) (bool, error)
}

// Stepper moves a pipeline that is being held.
type Stepper interface {
	Position() checkpoint.ResumePosition
	// Step waits for a transaction, and applies it and as many after it as wanted accepts. It is false if that is none.
	Step(ctx context.Context, wanted func(*binlog.Transaction) bool) (bool, error)
	// Bind and Commit are for a repair, which writes rows that do not come from the binlog.
	Bind(ctx context.Context, logs []*binlog.Table) ([]*schema.Binding, error)
	Commit(ctx context.Context, conn *target.Conn, tables []*schema.Definition, write func() error) error
}

// openSession returns a connection that has run setup. The caller must disconnect it, so that its settings do not reach the pool.
func openSession(ctx context.Context, db *sql.DB, setup string) (*sql.Conn, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, setup); err != nil {
		target.Disconnect(conn)
		return nil, err
	}
	return conn, nil
}
