package ddlexec

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// ownPartSteps returns the statements that give the copy the target's own columns, their values, and its own indexes.
// It also names those columns. It returns a Stop if the target's table has something of its own that cannot be carried over.
func (d *Executor) ownPartSteps(ctx context.Context, job Job, c cutOver, names rules.CutOver) (steps, own []string, err error) {
	if own, err = d.ownColumns(ctx, job, c, names.Table); err != nil {
		return nil, nil, err
	}
	additions, err := d.ownAdditions(ctx, c, own)
	if err != nil {
		return nil, nil, err
	}
	problem, err := d.whyOwnPartIsLost(ctx, c, names)
	if err != nil {
		return nil, nil, err
	}
	if len(additions) > 0 {
		steps = append(steps, "ALTER TABLE "+c.changed.Quoted()+" "+strings.Join(additions, ", "))
	}
	stored := slices.DeleteFunc(slices.Clone(own), func(name string) bool { return c.original.Column(name).Generated })
	switch {
	case problem != "":
	case len(additions) > 0 && len(c.clauses) == 0:
		problem = "the copy lacks a column or an index, and the pipeline has not seen the ALTER that would explain it"
	case len(stored) > 0 && c.whyNotWriteCopy() != "":
		problem = "the values of its own columns cannot be copied: " + c.whyNotWriteCopy()
	case len(stored) > 0:
		steps = append(steps, c.copyValues(stored))
	}
	if problem != "" {
		return nil, nil, fault.Stopf(rules.FixOnlineChange,
			"an online schema change would lose what only the target's table has: %s", problem).On(c.original.Name)
	}
	return steps, own, nil
}

// ownColumns names the columns of the original that did not come from the source.
//
// pt-online-schema-change spells out its copy, which then lacks them. gh-ost uses LIKE, so its copy has them, without their values.
func (d *Executor) ownColumns(ctx context.Context, job Job, c cutOver, table ddl.Name) (own []string, err error) {
	present, err := schema.ReadPresent(ctx, d.Source, []ddl.Name{table}, job.AfterTransaction)
	if err != nil {
		return nil, err
	}
	source := present.Table(table)
	for _, old := range c.original.Columns {
		if touches(c.clauses, old.Name, columnChanges...) {
			continue
		}
		isOwn := !c.changed.Has(old.Name)
		if !isOwn && source != nil && !source.Has(old.Name) {
			// The source is ahead. It did have a column that it goes on to drop or rename.
			hadColumn, err := present.FindLater(ctx, func(s *ddl.Statement) bool { return changesColumn(s, table, old.Name) })
			if err != nil {
				return nil, err
			}
			isOwn = !hadColumn
		}
		if isOwn {
			own = append(own, old.Name)
		}
	}
	return own, nil
}

// columnChanges are the clauses that can take a column's name away.
var columnChanges = []ddl.ClauseKind{ddl.DropColumn, ddl.ChangeColumn, ddl.RenameColumn}

// changesColumn reports whether a statement drops, redefines or renames a column of a table, or of a tool's copy of that table.
func changesColumn(s *ddl.Statement, table ddl.Name, column string) bool {
	subject := s.Named(ddl.Subject)
	isOnTable := subject == table || rules.IsCopyOf(subject, table)
	return isOnTable && touches(s.Alteration().Clauses, column, columnChanges...)
}

// touches reports whether a clause of some kinds acts on a column or an index.
func touches(clauses []ddl.Clause, name string, kinds ...ddl.ClauseKind) bool {
	return slices.ContainsFunc(clauses, func(clause ddl.Clause) bool {
		return slices.Contains(kinds, clause.Kind) && strings.EqualFold(clause.Name, name)
	})
}

// ownAdditions returns the clauses that add to the copy those of the target's own columns and indexes that it lacks.
func (d *Executor) ownAdditions(ctx context.Context, c cutOver, own []string) (additions []string, err error) {
	lines, err := showCreateLines(ctx, d.Target.DB, c.original.Quoted())
	if err != nil {
		return nil, err
	}
	for _, name := range own {
		if !c.changed.Has(name) {
			additions = append(additions, "ADD COLUMN "+lineStarting(lines, quote.Name(name)+" "))
		}
	}
	before, err := readTableIndexes(ctx, d.Target.DB, c.original.Name)
	if err != nil {
		return nil, err
	}
	after, err := readTableIndexes(ctx, d.Target.DB, c.changed.Name)
	if err != nil {
		return nil, err
	}
	for _, x := range before {
		if !c.losesIndex(x, after, own) {
			continue
		}
		name := quote.Name(x.name) + " "
		starts := []string{"KEY " + name, "UNIQUE KEY " + name, "FULLTEXT KEY " + name, "SPATIAL KEY " + name, "VECTOR KEY " + name}
		if x.name == ddl.PrimaryKey {
			starts = []string{"PRIMARY KEY "}
		}
		additions = append(additions, "ADD "+lineStarting(lines, starts...))
	}
	return additions, nil
}

// losesIndex reports whether the copy lacks an index of the original's, though the tool's ALTER did not remove it.
func (c cutOver) losesIndex(x index, inCopy []index, own []string) bool {
	// A server renames or drops the index that it made for a foreign key, once another index can serve.
	replaces := func(other index) bool {
		serves := len(other.columns) >= len(x.columns) && slices.Equal(other.columns[:len(x.columns)], x.columns)
		return strings.EqualFold(other.name, x.name) || serves && !x.unique && hasClause(c.clauses, ddl.AddIndex, ddl.Constraint)
	}
	isGone := func(column string) bool {
		return column != "" && !c.changed.Has(column) && !slices.Contains(own, column) && touches(c.clauses, column, ddl.DropColumn)
	}
	dropsConstraint := x.unique && slices.ContainsFunc(c.clauses, func(clause ddl.Clause) bool {
		return clause.Kind == ddl.Constraint && strings.Contains(strings.ToLower(clause.Text), strings.ToLower(x.name))
	})
	return !slices.ContainsFunc(inCopy, replaces) && !slices.ContainsFunc(x.columns, isGone) &&
		!touches(c.clauses, x.name, ddl.DropIndex, ddl.RenameIndex) && !dropsConstraint
}

// whyOwnPartIsLost names something of the target's own that truelag does not carry over to the copy, or returns "".
func (d *Executor) whyOwnPartIsLost(ctx context.Context, c cutOver, names rules.CutOver) (string, error) {
	before, err := readPartitions(ctx, d.Target.DB, c.original.Name)
	if err != nil {
		return "", err
	}
	after, err := readPartitions(ctx, d.Target.DB, c.changed.Name)
	if err != nil {
		return "", err
	}
	switch {
	case len(before) > 0 && len(after) == 0 && !hasClause(c.clauses, ddl.Repartition):
		return "its partitions", nil
	case c.original.Engine != c.changed.Engine && !hasClause(c.clauses, ddl.TableOption):
		return "its engine", nil
	case c.original.Type != c.changed.Type && !hasClause(c.clauses, ddl.Versioning):
		return "its system versioning", nil
	case c.original.Checks > c.changed.Checks && !hasClause(c.clauses, ddl.Constraint, ddl.DropColumn, ddl.ChangeColumn):
		return "a CHECK constraint", nil
	}
	if len(c.clauses) > 0 && !hasClause(c.clauses, ddl.Constraint) {
		losesKey, err := d.losesOwnForeignKey(ctx, c, names)
		if err != nil || losesKey {
			return "a foreign key", err
		}
	}
	return d.ownTrigger(ctx, c, names.Table)
}

// ownTrigger names a trigger on the original that the source is proven to lack, or returns "".
func (d *Executor) ownTrigger(ctx context.Context, c cutOver, table ddl.Name) (string, error) {
	if c.original.Triggers == 0 {
		return "", nil
	}
	objects, err := inventory.ListDatabase(ctx, d.Target.DB, c.original.Schema)
	for _, o := range objects {
		if o.Type != ddl.TriggerObject || o.Host != c.original.Table {
			continue
		}
		_, isSources := d.inventory.Find(ddl.Object{Type: o.Type, Name: ddl.Name{Schema: table.Schema, Table: o.Table}})
		if !isSources && d.inventory.CanSee(ddl.Object{Type: o.Type, Name: table}) && d.inventory.IsPastFirstListing(d.Store.Position()) {
			return "trigger " + o.Table, nil
		}
	}
	return "", err
}

// showCreateLines returns the lines of SHOW CREATE TABLE. Each column and each index has one.
func showCreateLines(ctx context.Context, q server.Querier, table string) ([]string, error) {
	rows, err := server.Query(ctx, q, "SHOW CREATE TABLE "+table)
	if err != nil {
		return nil, err
	}
	return strings.Split(rows[0].Text("create table"), "\n"), nil
}

// lineStarting returns the definition in SHOW CREATE TABLE that has one of some beginnings, or "".
func lineStarting(lines []string, starts ...string) string {
	for _, line := range lines {
		for _, start := range starts {
			if strings.HasPrefix(line, "  "+start) {
				return strings.TrimSuffix(strings.TrimSpace(line), ",")
			}
		}
	}
	return ""
}
