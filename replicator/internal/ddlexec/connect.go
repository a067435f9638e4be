package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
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
	for _, assignment := range relaxedSettings(d.Target) {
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

// unloggedSettings returns the source's global values of the settings that an ALTER's expressions read and the log does not hold.
// A rebuild computes the table's old generated columns again, so those count too.
func (d *Executor) unloggedSettings(ctx context.Context, s *ddl.Statement) ([]string, error) {
	clauses := s.Alteration().Clauses
	if len(clauses) == 0 {
		return nil, nil
	}
	table, err := d.describe(ctx, s)
	if err != nil || table == nil {
		return nil, err
	}
	if !slices.ContainsFunc(clauses, computes) && !slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return c.Generated }) {
		return nil, nil
	}
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	var digits, week int
	err = db.QueryRowContext(ctx, "SELECT @@global.div_precision_increment, @@global.default_week_format").Scan(&digits, &week)
	return []string{fmt.Sprint("div_precision_increment = ", digits), fmt.Sprint("default_week_format = ", week)}, err
}

// computes reports whether a clause evaluates an expression for each row.
func computes(c ddl.Clause) bool {
	return c.Column.Generated != nil || c.Column.Default != nil && !readsOnlyTheClock(c.Column.Default) || slices.Contains(c.Index.Columns, "")
}
