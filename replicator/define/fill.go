package define

import (
	"context"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/schema"
)

// checkFill returns a Stop for an ALTER that could give the target's rows other values than it gave the source's.
func (d *Definer) checkFill(ctx context.Context, s *ddl.Statement) error {
	if !s.Numbers && !s.Invents {
		return nil
	}
	name := d.Target.Stored(s.Refs[0].Name)
	found, err := schema.Describe(ctx, d.Target.DB, []ddl.Name{name})
	if err != nil || found[name] == nil || !s.Invents && found[name].Key() != nil {
		return err
	}
	if rows, err := server.Query(ctx, d.Target.DB, "SELECT 1 FROM "+name.Quoted()+" LIMIT 1"); len(rows) == 0 {
		return err
	}
	if s.Invents {
		return fault.Stopf("make the change on the target by hand and copy that column from the source, then skip this transaction",
			"the statement fills a new column with values that the binlog does not hold").On(name)
	}
	return fault.Stopf("run it on the target by hand, skip this transaction, and copy the table again if `pipeline verify` finds that it differs",
		"the statement numbers the rows of a table without a key, and their order can differ on the target").On(name)
}

// cache holds what a Definer has read once and need not read again.
type cache struct {
	defaults map[string]string // the target's own values of guarded settings
}

// adapt returns the statement that gives the target the source's result, or nil if it needs none, or a Stop.
func (d *Definer) adapt(ctx context.Context, job Job) (*ddl.Statement, error) {
	return job.Statement, d.checkFill(ctx, job.Statement)
}
