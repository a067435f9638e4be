// Package define runs the source's DDL on the target: exactly once, and in a session like the one that first ran it.
package define

import (
	"context"
	"encoding/json"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/rules"
	"github.com/truelag/truelag/replicator/schema"
	"github.com/truelag/truelag/replicator/target"
)

// Definer runs statements for one owner of a pipeline. Call Recover first.
type Definer struct {
	Pipeline string
	Target   *target.Server
	Source   schema.Source
	Store    *checkpoint.Store
	Rules    rules.Rules
	// NoTriggers leaves triggers out, for a writer that would fire them.
	NoTriggers bool

	// pending is an intent that Recover could not close.
	pending    *intent
	pendingRan bool
	cache
}

// Parse reads a statement in its session's dialect.
func Parse(st *binlog.Statement, to *target.Server) *ddl.Statement {
	return ddl.Parse(st.Text, st.Database, ddl.Dialect{SQLMode: st.Session.SQLMode, Charset: to.Collation(uint32(st.Session.ClientCollation)).Charset})
}

// Prepare returns a statement as the target should get it, or why it is left out, or a Stop.
func (d *Definer) Prepare(st *binlog.Statement) (*ddl.Statement, rules.Reason, error) {
	s := Parse(st, d.Target)
	reason, err := d.Rules.Rewrite(s)
	if reason == "" && s.Kind == ddl.Trigger && d.NoTriggers {
		reason = rules.Trigger
	}
	// The source's events have already done their work, which arrives as rows.
	if d.Target.IsMySQL(8, 2, 0) {
		s.DisableEvent("DISABLE ON REPLICA")
	} else {
		s.DisableEvent("DISABLE ON SLAVE")
	}
	return s, reason, err
}

// Job is a prepared statement, and its place in the stream.
type Job struct {
	Logged      *binlog.Statement
	Statement   *ddl.Statement
	Transaction string
	// After is the place past the transaction, or nil if more of it follows the statement.
	After *checkpoint.Place
	// Started is told of the session that runs it.
	Started func(*target.Conn)
}

// Run runs a statement. Nothing else may be writing, and the caller must commit the checkpoint next.
func (d *Definer) Run(ctx context.Context, job Job) error {
	if in := d.pending; in != nil && in.Transaction == job.Transaction {
		d.Store.KeepIntent = false
		if d.pendingRan {
			return nil
		}
		if in.Drops {
			job.Statement.Guard()
		}
	}
	if err := d.narrowDrop(ctx, &job); err != nil || job.Statement == nil {
		return err
	}
	adapted, err := d.adapt(ctx, job) // nil if the target needs no change
	if err != nil || adapted == nil {
		return refusal(job, d.Target, err)
	}
	job.Statement = adapted
	conn, err := d.open(ctx, job)
	if err != nil {
		return refusal(job, d.Target, err)
	}
	defer conn.Close()
	recorder, err := d.Target.Connect(ctx)
	if err != nil {
		return err
	}
	defer recorder.Close()
	if err := d.record(ctx, conn, recorder, job); err != nil {
		return err
	}
	job.Started(conn)
	err = conn.Exec(ctx, job.Statement.Text())
	if !fault.IsRefusal(err) {
		return err
	}
	if server.Errno(err) == job.Logged.Errno {
		return nil // it failed part-way on the source too
	}
	// Whoever now changes the object by hand must not be taken for this statement.
	if err := d.Store.SetIntent(ctx, recorder, nil); err != nil {
		return err
	}
	return refusal(job, d.Target, err)
}

func (d *Definer) record(ctx context.Context, conn, recorder *target.Conn, job Job) error {
	in := &intent{Transaction: job.Transaction, After: job.After, Drops: job.Statement.Verb == ddl.Drop && job.Statement.Kind != ddl.Shared}
	ok, err := d.byGTID(ctx, conn, in)
	if err == nil && !ok {
		err = d.byDigests(ctx, job.Statement, in)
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
