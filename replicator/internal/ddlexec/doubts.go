package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/doubt"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Doubts is where the tables are listed that this pipeline has yet to compare with the source.
func (d *Executor) Doubts() doubt.Store {
	return doubt.Store{Target: d.Target, Pipeline: d.Pipeline, Lineage: d.Store.Lineage(), OnAdd: d.OnDoubt}
}

// doubtUnlessEmpty raises a doubt about the target's table that a job is about to change, and under any new name that it gives it.
func (d *Executor) doubtUnlessEmpty(ctx context.Context, job Job, table ddl.Name, kind doubt.Kind) error {
	hasRows, err := d.hasRows(ctx, table, allRows)
	if schema.IsMissing(err) {
		return nil
	}
	if err != nil || !hasRows {
		return err
	}
	newName := job.Statement.Named(ddl.NewName)
	if job.Statement.Verb == ddl.Alter && newName != (ddl.Name{}) {
		if err := d.Doubts().Add(ctx, newName, kind); err != nil {
			return err
		}
	}
	return d.Doubts().Add(ctx, table, kind)
}

// doubtColumns raises a doubt at an ALTER that may have hidden a wrong column on the target.
// That takes an ALTER which the source had already run when the table's columns were compared with the source's.
func (d *Executor) doubtColumns(ctx context.Context, job Job) error {
	clauses := job.Statement.Alteration().Clauses
	if len(clauses) == 0 || d.inventory.WasComparedBefore(job.Source, job.Before) {
		return nil
	}
	table, err := d.describe(ctx, job.Statement)
	if err != nil || table == nil {
		return err
	}
	// By default, only MySQL 8 logs the sign and the character set of a column.
	logsSigns := isMySQL8(&job.Logged.Session)
	if !slices.ContainsFunc(clauses, func(c ddl.Clause) bool { return table.MayHideDifference(c, logsSigns) }) {
		return nil
	}
	return d.doubtUnlessEmpty(ctx, job, table.Name, doubt.Columns)
}

// doubtReplaced raises a doubt about a table that is renamed, if its columns may have been compared with those of the next table of its name.
// The job's statement must still have the source's names.
func (d *Executor) doubtReplaced(ctx context.Context, job Job) error {
	f := &facts{Executor: d, ctx: ctx, at: job.Before, logged: job.Logged, effects: job.Statement.Effects()}
	for _, e := range f.effects {
		// An online schema change fills its copy from the binlog, and has no more use for the table that it retires.
		if e.Action != ddl.Renames || e.Type != ddl.TableObject || rules.Retires(e) || d.inventory.WasComparedBefore(e.Name, job.Before) {
			continue
		}
		to := d.Rules.Map(e.To)
		if to.LeftOut != "" || !f.findEffect(func(later ddl.Effect) bool { return makes(later, e.Object) }) {
			continue
		}
		f.noteError(d.Doubts().Add(ctx, to.To, doubt.Columns))
	}
	return f.err
}

// DoubtChildren raises a doubt about each table that a parent's rows may reach by a cascade which could not be compared with the source's.
func (d *Executor) DoubtChildren(ctx context.Context, parent ddl.Name, children []ddl.Name) error {
	if d.inventory.HasLoggedDefinition(parent) {
		return nil // Each foreign key to it has come from the binlog too.
	}
	for _, child := range children {
		if err := d.Doubts().Add(ctx, child, doubt.Cascades); err != nil {
			return err
		}
	}
	return nil
}

// doubtDroppedKey raises a doubt at an ALTER that may have dropped a foreign key on the source before its parent was compared.
func (d *Executor) doubtDroppedKey(ctx context.Context, job Job) error {
	dropsConstraint := func(c ddl.Clause) bool {
		words := ddl.Tokens(c.Text, ddl.Dialect{})
		return c.Kind == ddl.Constraint && len(words) > 1 && words[0].Is("DROP") && (words[1].Is("FOREIGN") || words[1].Is("CONSTRAINT"))
	}
	if !slices.ContainsFunc(job.Statement.Alteration().Clauses, dropsConstraint) ||
		d.inventory.HasLoggedDefinition(job.Source) || d.inventory.WereAllComparedBefore(job.Before) {
		return nil
	}
	// The table may be empty only because a cascade has run that the source did not have.
	return d.Doubts().Add(ctx, job.Statement.Refs[0].Name, doubt.Cascades)
}

// doubtShardRows raises a doubt when pt-online-schema-change replaces a shard. gh-ost has no option that leaves rows out.
// Under a filter that keeps the shard's rows, those that the tool leaves out are meant to stay.
func (d *Executor) doubtShardRows(ctx context.Context, job Job, names rules.CutOver) error {
	m := d.Rules.Map(names.Table)
	keepsRemovedRows := slices.ContainsFunc([]rules.Action{rules.Delete, rules.Truncate, rules.Drop}, m.Skips)
	if keepsRemovedRows || !strings.HasSuffix(names.Copy.Table, "_new") {
		return nil
	}
	return d.doubtUnlessEmpty(ctx, job, m.To, doubt.VanishedRows)
}

// doubtSubjects raises a doubt about each table of a statement that may have been meant for temporary tables.
// It passes over those whose inserts or updates are filtered, which no comparison could clear.
func (d *Executor) doubtSubjects(ctx context.Context, job Job) error {
	for _, e := range job.Statement.Effects() {
		m := d.Rules.Map(e.Name)
		if m.LeftOut != "" || m.SkipsWrites() {
			continue
		}
		if err := d.doubtUnlessEmpty(ctx, job, m.To, doubt.Temporary); err != nil {
			return err
		}
	}
	return nil
}

// moveDoubts has each doubt follow its rows to another table. The effects are in the source's names.
// The old name keeps its doubt too, because the statement has yet to run.
func (d *Executor) moveDoubts(ctx context.Context, effects []ddl.Effect) error {
	moves := slices.DeleteFunc(effects, func(e ddl.Effect) bool { return e.Action != ddl.Renames && e.Action != ddl.MovesRows })
	if len(moves) == 0 {
		return nil
	}
	open, err := d.Doubts().List(ctx)
	if err != nil {
		return err
	}
	for _, e := range moves {
		from := d.Target.Stored(d.Rules.Map(e.Name).To)
		for _, old := range open {
			if old.Table != from || rules.Retires(e) && d.Rules.IsShard(e.Name, d.shardsOf) {
				continue
			}
			if err := d.Doubts().Add(ctx, d.Rules.Map(e.To).To, old.Kind); err != nil {
				return err
			}
		}
	}
	return nil
}
