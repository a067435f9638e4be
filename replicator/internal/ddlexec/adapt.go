package ddlexec

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// cache holds what an Executor has read once and need not read again.
type cache struct {
	defaults map[string]string // It holds the target's own values of the privileged settings.
	// hostZones holds the time zone of each server's host, by the server's identity.
	hostZones map[string]schema.Offsets
	// subject is the table of the statement in hand, before that has run. It is nil until it is needed.
	subject *schema.Definition
}

// adaptStatement returns the statement that gives the target the source's result, or nil if it needs none, or a Stop.
func (d *Executor) adaptStatement(ctx context.Context, job Job) (*ddl.Statement, error) {
	d.subject = nil
	if err := d.doubtColumns(ctx, job); err != nil {
		return nil, err
	}
	if err := d.doubtDroppedKey(ctx, job); err != nil {
		return nil, err
	}
	if job.Shared {
		merged, err := d.mergeAlter(ctx, job)
		if err != nil || merged == nil {
			return nil, err
		}
		job.Statement = merged
	}
	session := &job.Logged.Session
	if session.InvokerUser != "" {
		job.Statement.SetDefiner(session.InvokerUser, session.InvokerHost)
	}
	if err := d.adaptToVersion(ctx, job); err != nil {
		return nil, err
	}
	if err := d.checkKeptRows(ctx, job); err != nil {
		return nil, err
	}
	return job.Statement, d.checkRisks(ctx, job)
}

// describe returns the target's table that a statement acts on, or nil if there is none.
func (d *Executor) describe(ctx context.Context, s *ddl.Statement) (*schema.Definition, error) {
	if d.subject != nil {
		return d.subject, nil
	}
	name := d.Target.Stored(s.Refs[0].Name)
	found, err := schema.Describe(ctx, d.Target.DB, []ddl.Name{name})
	d.subject = found[name]
	return d.subject, err
}

// hasRows reports whether any row of a table on the target meets a condition.
func (d *Executor) hasRows(ctx context.Context, table ddl.Name, condition string) (bool, error) {
	rows, err := server.Query(ctx, d.Target.DB, fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", table.Quoted(), condition))
	return len(rows) > 0, err
}
