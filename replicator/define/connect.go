package define

import (
	"context"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/target"
)

// open returns a new session, since no statement can unset a default database.
func (d *Definer) open(ctx context.Context, job Job) (*target.Conn, error) {
	zone, err := d.zone(ctx, job.Logged, job.Statement)
	if err != nil {
		return nil, err
	}
	assignments, err := d.guardedSettings(ctx, &job.Logged.Session)
	if err != nil {
		return nil, err
	}
	conn, err := d.Target.ConnectSingle(ctx)
	if err != nil {
		return nil, err
	}
	err = d.Store.Enlist(ctx, conn, checkpoint.DDLSlot)
	// A refusal of these matters only if the statement leans on them, and then it or its table's first row stops the pipeline.
	try := func(when bool, statement string) {
		if err == nil && when {
			if err = conn.Exec(ctx, statement); fault.IsRefusal(err) {
				err = nil
			}
		}
	}
	try(job.Logged.Database != "", "USE "+server.Quote(job.Logged.Database))
	try(d.Target.IsMySQL(8, 0, 30), "SET sql_generate_invisible_primary_key = OFF") // a key that the source generated is in the text
	if err == nil {
		err = conn.Exec(ctx, "SET "+strings.Join(append(assignments, settings(job.Logged, d.Target, zone)...), ", "))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *Definer) guardedSettings(ctx context.Context, s *binlog.Session) (assignments []string, err error) {
	if d.defaults == nil {
		d.defaults = map[string]string{}
	}
	for name, value := range guarded(s, d.Target) {
		present, known := d.defaults[name]
		if !known {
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
