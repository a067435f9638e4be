package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// openSession returns a new session, since no statement can unset a default database.
func (d *Executor) openSession(ctx context.Context, job Job) (*target.Conn, error) {
	zone, err := d.chooseTimeZone(ctx, job)
	if err != nil {
		return nil, err
	}
	assignments, err := d.privilegedAssignments(ctx, &job.Logged.Session)
	if err != nil {
		return nil, err
	}
	unlogged, err := d.unloggedSettings(ctx, job.Statement)
	if err != nil {
		return nil, err
	}
	conn, err := d.Target.ConnectSingle(ctx)
	if err != nil {
		return nil, err
	}
	err = d.Store.RegisterSession(ctx, conn, checkpoint.DDLSlot)
	// The target may refuse these optional settings. If the statement depends on one, the statement or its table's first row then stops the pipeline.
	tryIf := func(applies bool, statement string) {
		if err == nil && applies {
			err = conn.Exec(ctx, statement)
			if fault.IsRefusal(err) {
				err = nil
			}
		}
	}
	tryIf(job.Logged.Database != "", "USE "+quote.Name(job.Logged.Database))
	for _, assignment := range RelaxedSettings(d.Target) {
		tryIf(job.Statement.Kind == ddl.Table, "SET "+assignment)
	}
	if err == nil {
		err = conn.Exec(ctx, "SET "+strings.Join(slices.Concat(assignments, unlogged, sessionSettings(job, d.Target, zone)), ", "))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *Executor) privilegedAssignments(ctx context.Context, s *binlog.Session) (assignments []string, err error) {
	if d.defaults == nil {
		d.defaults = map[string]string{}
	}
	for name, value := range privilegedSettings(s, d.Target) {
		present, isCached := d.defaults[name]
		if !isCached {
			if err := d.Target.DB.QueryRowContext(ctx, "SELECT @@"+name).Scan(&present); err != nil {
				return nil, err
			}
			d.defaults[name] = present
		}
		if present != strings.Trim(value, "'") {
			assignments = append(assignments, name+" = "+value)
		}
	}
	return assignments, nil
}
