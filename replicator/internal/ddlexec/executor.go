// Package ddlexec runs the source's DDL on the target: exactly once, and in a session like the one that first ran it.
//
// The apply stage calls Executor.Apply for each logged statement, once all earlier rows have committed. The steps are:
//
//  1. Package rules plans what the target must do. It learns of both servers through facts.go.
//  2. The target is prepared: objects are dropped, and an online schema change's copy is completed (cutover*.go).
//  3. The statement is adapted to a merged table (shard*.go) and to the target's version (dialect.go).
//  4. The pipeline stops if the target could compute other values than the source did (risks.go, zone.go), or change kept rows.
//     What only the rows themselves can prove is left to a later comparison (doubts.go).
//  5. An intent is recorded, so that a restart can tell whether the statement ran (intent.go). Then it runs.
package ddlexec

import (
	"context"
	"encoding/json"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Executor runs statements for the process that holds a pipeline's lease. Call Recover and Open first.
type Executor struct {
	Pipeline string
	Target   *target.Server
	Source   Source
	Store    *checkpoint.Store
	Rules    rules.Rules
	// NoTriggers leaves triggers out, for a writer that would fire them.
	NoTriggers bool
	// MayOverlap reports whether the target may already have the transaction after a position. It is nil outside safe mode.
	MayOverlap func(checkpoint.ResumePosition) bool
	// Dump is the path of the dump that the target was loaded from, or "".
	Dump string
	// OnDoubt, if set, is called when a table needs a comparison with the source. See package doubt.
	OnDoubt func()

	// pending is an intent that Recover could not settle. pendingRan says whether its statement ran.
	pending    *intent
	pendingRan bool

	inventory   *inventory.Inventory
	lookedBack  bool  // The binlog has been searched for temporary tables that are older than the pipeline.
	sourceFolds *bool // It says whether the source has lower_case_table_names=1, and is nil until the source is asked.
	earlier     earlierObjects
	cache
}

// Source is the server whose statements are run.
type Source interface {
	schema.Source
	// Scan reads its own binlog from a position to the present end, without the rows.
	Scan(ctx context.Context, from checkpoint.ResumePosition, use func(*binlog.Transaction) error) error
}

// Parse reads a statement in its session's dialect.
func Parse(st *binlog.Statement, to *target.Server) *ddl.Statement {
	return ddl.Parse(st.Text, st.Database, ddl.Dialect{SQLMode: st.Session.SQLMode, Charset: to.Collation(uint32(st.Session.ClientCollation)).Charset})
}

// Job is a statement, and its position in the binlog.
type Job struct {
	Logged *binlog.Statement
	// Transaction, ServerID and Start are those of the transaction that holds it.
	Transaction string
	ServerID    uint32
	Start       position.File
	// Before and AfterTransaction are the positions on each side of that transaction.
	Before, AfterTransaction checkpoint.ResumePosition
	// ResumeAfter is AfterTransaction, or nil if more of the transaction follows the statement.
	ResumeAfter *checkpoint.ResumePosition
	// AfterRows says that the transaction has already written to the target, so that it can run no DDL.
	AfterRows bool
	// Started is called with each session that does work for the statement, so that the caller can watch it.
	Started func(*target.Conn)

	// Apply sets the rest. Statement is Logged as the target should get it.
	Statement *ddl.Statement
	// Source is the source's name for the first object that it names.
	Source ddl.Name
	// Shared says that the statement alters a table which holds the rows of several source tables.
	Shared bool
	// online says that an online schema change ran the Statement on a copy of that shard.
	online bool
}

// hasRun reports whether the previous holder of the lease ran a job's statement, and did not move the checkpoint past it.
func (d *Executor) hasRun(job Job) bool {
	if d.pending == nil || d.pending.Transaction != job.Transaction {
		return false
	}
	d.Store.KeepIntent = false
	return d.pendingRan
}

// run runs a job's statement exactly once.
func (d *Executor) run(ctx context.Context, job Job) error {
	in := d.pending
	if in != nil && in.Transaction == job.Transaction && in.Drops {
		job.Statement.Guard()
	}
	adapted, err := d.adaptStatement(ctx, job) // It is nil if the target needs no change.
	if err != nil || adapted == nil {
		return d.stopIfRefused(job, err)
	}
	job.Statement = adapted
	conn, err := d.openSession(ctx, job)
	if err != nil {
		return d.stopIfRefused(job, err)
	}
	defer conn.Close()
	recorder, err := d.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer recorder.Close()
	if err := d.recordIntent(ctx, conn, recorder, job); err != nil {
		return err
	}
	job.Started(conn)
	err = conn.Exec(ctx, job.Statement.Text())
	if !fault.IsRefusal(err) {
		return err
	}
	if failedAsOnSource(job, err) {
		return nil // The statement failed part-way on the source too.
	}
	// Whoever now changes the object by hand must not be taken for this statement.
	if err := d.Store.SetIntent(ctx, recorder, nil); err != nil {
		return err
	}
	return d.stopIfRefused(job, err)
}

func (d *Executor) recordIntent(ctx context.Context, conn, recorder *target.Conn, job Job) error {
	in := &intent{Transaction: job.Transaction, After: job.ResumeAfter, Drops: job.Statement.Verb == ddl.Drop && job.Statement.Kind != ddl.Shared}
	ok, err := d.trackByGTID(ctx, conn, in)
	if err == nil && !ok {
		err = d.trackByDigests(ctx, job.Statement, in)
	}
	if err != nil {
		return err
	}
	d.Store.KeepIntent = false
	encoded, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return d.Store.SetIntent(ctx, recorder, encoded)
}
