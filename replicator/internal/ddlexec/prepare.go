package ddlexec

import (
	"context"
	"fmt"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// prepareTarget does the steps of a plan that come before its statement. Each can be repeated, so none needs an intent.
func (d *Executor) prepareTarget(ctx context.Context, job Job, plan rules.Plan) error {
	var statements []string
	for _, o := range plan.Drops {
		statements = append(statements, fmt.Sprintf("DROP %s IF EXISTS %s", o.Type, o.Quoted()))
	}
	for _, cutOver := range plan.CutOvers {
		steps, err := d.cutOverSteps(ctx, job, cutOver)
		if err != nil {
			return err
		}
		statements = append(statements, steps...)
	}
	if len(statements) == 0 {
		return nil
	}
	conn, err := d.openSession(ctx, inOwnSession(job))
	if err != nil {
		return err
	}
	defer conn.Close()
	job.Started(conn)
	return execEach(ctx, conn, statements...)
}

// inOwnSession returns a job whose session suits the statements that truelag spells itself.
// Foreign keys are not checked: tables are dropped in any order, and a table that stays may refer to one that goes.
func inOwnSession(job Job) Job {
	job.Logged = &binlog.Statement{Began: job.Logged.Began, Session: binlog.Session{NoForeignKeyChecks: true}}
	return job
}
