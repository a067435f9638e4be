package ddlexec

import (
	"context"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Outcome is what became of a statement.
type Outcome struct {
	// LeftOut says why the target did nothing.
	LeftOut rules.Reason
	// Ran is the statement as the target got it. It is nil if the target did something else in its place.
	Ran *ddl.Statement
	// Effects is what the statement has done, in the source's names.
	Effects []ddl.Effect
}

// Open loads the inventory, and lists the source if it answers. Otherwise the first statement does.
// The earlier the source is listed, the less it can have dropped unseen.
func (d *Executor) Open(ctx context.Context) (err error) {
	if d.inventory, err = inventory.Load(ctx, d.Target, d.Pipeline, d.Store.Lineage(), d.Rules); err != nil {
		return err
	}
	if _, _, err := d.Source.Connect(ctx); err != nil {
		return nil //nolint:nilerr // A relay log can be applied while the source is down.
	}
	return d.inventory.List(ctx, d.Source, d.Store.Position().ByGTID)
}

// Inventory holds the source's objects. The caller must commit what it saves together with the checkpoint.
func (d *Executor) Inventory() *inventory.Inventory { return d.inventory }

// Apply does on the target what a job's Logged statement does under the rules.
// Nothing else may be writing, and the caller must commit the checkpoint next.
func (d *Executor) Apply(ctx context.Context, job Job) (Outcome, error) {
	source, err := d.prepareJob(ctx, &job)
	if err != nil {
		return Outcome{}, err
	}
	if d.hasRun(job) {
		effects, err := d.updateInventory(ctx, job, source, true)
		return Outcome{Effects: effects}, err
	}
	isTemporary, err := d.isTemporary(ctx, job)
	if err != nil {
		return Outcome{}, err
	}
	if isTemporary {
		job.Statement.Kind = ddl.Local
	}
	plan, err := d.plan(ctx, job)
	if err == nil && plan.LeftOut == "" {
		err = d.checkOverlap(ctx, job, source)
	}
	if err == nil && plan.LeftOut == "" {
		err = d.executePlan(ctx, job, plan)
	}
	if err != nil {
		return Outcome{}, err
	}
	effects, err := d.updateInventory(ctx, job, source, plan.Statement != nil)
	outcome := Outcome{LeftOut: plan.LeftOut, Effects: effects}
	if len(plan.Drops)+len(plan.CutOvers) == 0 && plan.ShardCutOver == nil {
		outcome.Ran = plan.Statement
	}
	return outcome, err
}

// NoteSkipped takes note of a statement that the operator skips. They have done by hand what the target needs of it.
func (d *Executor) NoteSkipped(ctx context.Context, job Job) (outcome Outcome, err error) {
	source, err := d.prepareJob(ctx, &job)
	if err == nil {
		outcome.Effects, err = d.updateInventory(ctx, job, source, true)
	}
	return outcome, err
}

// prepareJob gives a job its Statement, and returns a copy that keeps the source's names.
func (d *Executor) prepareJob(ctx context.Context, job *Job) (source *ddl.Statement, err error) {
	if err := d.inventory.List(ctx, d.Source, job.Before.ByGTID); err != nil {
		return nil, err
	}
	if job.Statement, err = d.ParseLogged(ctx, job.Logged); err != nil {
		return nil, err
	}
	job.Source = job.Statement.Named(ddl.Subject)
	if job.Logged.Errno != 0 && job.Statement.Verb == ddl.Drop && !d.Rules.IsZero() {
		job.Statement.Guard() // The source lacked some of the objects.
	}
	if err := d.moveDoubts(ctx, job.Statement.Effects()); err != nil {
		return nil, err
	}
	if err := d.doubtReplaced(ctx, *job); err != nil {
		return nil, err
	}
	return d.ParseLogged(ctx, job.Logged)
}

// updateInventory returns the effects that it has noted.
func (d *Executor) updateInventory(ctx context.Context, job Job, source *ddl.Statement, reachedTarget bool) ([]ddl.Effect, error) {
	session := sessionOf(job.ServerID, job.Logged)
	if d.actsOnTemporary(session, job.Logged, source) {
		d.inventory.NoteTemporary(session, source.Effects())
		return source.Effects(), nil
	}
	effects, err := d.realEffects(ctx, job, source)
	if err != nil {
		return nil, err
	}
	d.inventory.NoteAlter(job.Logged, source)
	d.inventory.Note(effects, reachedTarget)
	d.inventory.NoteForeignKeys(source)
	d.inventory.NoteModel(source)
	return effects, nil
}

// realEffects leaves out the tables that a DROP has failed to drop. A source logs such a statement whole, with its error.
// The target has failed in the same way, so it shows which tables are left.
func (d *Executor) realEffects(ctx context.Context, job Job, source *ddl.Statement) (effects []ddl.Effect, err error) {
	if job.Logged.Errno == 0 {
		return source.Effects(), nil
	}
	for _, e := range source.Effects() {
		m := d.Rules.Map(e.Name)
		isLeft := false
		if e.Action == ddl.Drops && e.Type == ddl.TableObject && m.LeftOut == "" && !m.Merged && !m.Skips(rules.Drop) {
			if isLeft, err = schema.Exists(ctx, d.Target.DB, m.To); err != nil {
				return nil, err
			}
		}
		if !isLeft {
			effects = append(effects, e)
		}
	}
	return effects, nil
}

// ParseLogged parses a statement, and spells its names as the source stores them.
func (d *Executor) ParseLogged(ctx context.Context, st *binlog.Statement) (*ddl.Statement, error) {
	s := Parse(st, d.Target)
	if !s.HasUpperCase() {
		return s, nil
	}
	if d.sourceFolds == nil {
		db, _, err := d.Source.Connect(ctx)
		if err != nil {
			return nil, err
		}
		var folds bool
		if err := db.QueryRowContext(ctx, "SELECT @@lower_case_table_names = 1").Scan(&folds); err != nil {
			return nil, fmt.Errorf("reading the source's lower_case_table_names: %w", err)
		}
		d.sourceFolds = &folds
	}
	if *d.sourceFolds {
		s.FoldNames()
	}
	return s, nil
}

func (d *Executor) plan(ctx context.Context, job Job) (rules.Plan, error) {
	if job.Statement.Kind == ddl.Trigger && d.NoTriggers {
		return rules.Plan{LeftOut: rules.Trigger}, nil
	}
	f := &facts{Executor: d, ctx: ctx, at: job.Before, logged: job.Logged, effects: job.Statement.Effects()}
	plan, err := d.Rules.PlanFor(job.Statement, f)
	if f.err != nil {
		return plan, d.stopIfRefused(job, f.err)
	}
	return plan, err
}

// executePlan runs a plan's steps on the target, and then its statement.
func (d *Executor) executePlan(ctx context.Context, job Job, plan rules.Plan) error {
	if job.AfterRows {
		return fault.Stopf("make its changes on the target by hand, then skip this transaction", "it holds DDL after other changes")
	}
	if !d.Rules.IsZero() || changesInventory(job.Statement) {
		job.ResumeAfter = nil // After a crash the statement must be read again, for the inventory.
	}
	if plan.ShardCutOver != nil {
		return d.cutOverShard(ctx, job, *plan.ShardCutOver)
	}
	err := d.prepareTarget(ctx, job, plan)
	if err != nil || plan.Statement == nil {
		return d.stopIfRefused(job, err)
	}
	if plan.KeepsDatabase {
		usual := d.Target.Collation(uint32(job.Logged.Session.ServerCollation))
		job.Statement.ToAlterDatabase(usual.Charset, usual.Name)
	}
	DisableEvent(job.Statement, d.Target.Info)
	job.Shared = plan.Shared
	return d.run(ctx, job)
}

// changesInventory reports whether a statement makes, drops or renames an object, adds a foreign key,
// or alters an online schema change's copy.
func changesInventory(s *ddl.Statement) bool {
	return len(s.ForeignKeyColumns()) > 0 || slices.ContainsFunc(s.Effects(), func(e ddl.Effect) bool {
		return e.Action == ddl.Creates || e.Action == ddl.Drops || e.Action == ddl.Renames || rules.IsCopy(e.Name)
	})
}
