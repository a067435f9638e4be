package define

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/schema"
)

// narrowDrop turns the dropping or replacing of a database into a DROP TABLE, or into nothing, if the target keeps other tables there.
func (d *Definer) narrowDrop(ctx context.Context, job *Job) error {
	if s := job.Statement; s.Kind != ddl.Database || s.Verb != ddl.Drop && !s.Replaces || d.Rules.IsZero() {
		return nil
	}
	tables, err := schema.Tables(ctx, d.Target.DB)
	if err != nil {
		return err
	}
	from, to := Parse(job.Logged, d.Target).Refs[0].Schema, job.Statement.Refs[0].Schema
	tables = slices.DeleteFunc(tables, func(t ddl.Name) bool { return t.Schema != d.Target.Stored(ddl.Name{Schema: to}).Schema })
	var owned []string
	for _, table := range tables {
		if d.Rules.Owns(from, ddl.Name{Schema: to, Table: table.Table}) {
			owned = append(owned, table.Quoted())
		}
	}
	switch len(owned) {
	case len(tables):
		job.Statement.Guard()
	case 0:
		job.Statement = nil
	default:
		job.Statement = ddl.Parse("DROP TABLE IF EXISTS "+strings.Join(owned, ", "), "", ddl.Dialect{})
		job.Logged = &binlog.Statement{Began: job.Logged.Began, Session: binlog.Session{NoForeignKeyChecks: true}}
	}
	return nil
}
