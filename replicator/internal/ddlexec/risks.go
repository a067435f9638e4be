package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

const (
	fixByHand = "make the change on the target by hand, then skip this transaction"
	fixFill   = "make the change on the target by hand and copy the values that it sets from the source, then skip this transaction"
)

// risk is a way in which an ALTER could give the target's rows other values than it gave the source's.
// The binlog holds only the statement, so the target computes those values by itself.
type risk struct {
	rows  string // It is the SQL condition for the rows at risk. If it is empty, the risk holds even without rows.
	cause string
	// void, if set, asks the servers whether the risk can be ruled out after all.
	void func(*Executor, context.Context, Job, judge) (bool, error)
}

const allRows = "TRUE"

func newRisk(rows, format string, args ...any) risk {
	return risk{rows: rows, cause: fmt.Sprintf(format, args...)}
}

// judge lists the risks of one ALTER. It asks no server.
type judge struct {
	ddl.Alteration
	table    *schema.Definition // It is the target's table before the statement.
	target   server.Info
	likeness likeness
	strict   bool // In strict mode, the statement would have failed rather than change a value.
	// sameRounding says that the target can round or cut fractions of a second as the source did.
	sameRounding bool
	// sameCollations says that the target has the source's default collations.
	sameCollations bool
	// sameDivision says that both servers are known to keep the same digits of a quotient. MySQL 9 keeps fewer than the others.
	sameDivision bool
	// fractions says that the statement has a literal with a fraction of a second.
	fractions bool
}

// checkFill returns a Stop for an ALTER that is not known to give the target's rows the values that it gave the source's.
func (d *Executor) checkFill(ctx context.Context, job Job) error {
	j := judge{Alteration: job.Statement.Alteration(), target: d.Target.Info}
	session := &job.Logged.Session
	if len(j.Clauses) == 0 {
		return nil
	}
	var err error
	j.table, err = d.describe(ctx, job.Statement)
	if err != nil || j.table == nil {
		return err // Without the table, the target refuses the statement itself.
	}
	_, j.sameRounding = roundingMode(session, d.Target)
	j.strict = isStrict(session)
	j.likeness = loggedLikeness(session, d.Target)
	j.sameCollations = !isMySQL8(session) || d.Target.IsMySQL(8, 0, 0)
	j.fractions = slices.ContainsFunc(job.Statement.TimeLiterals(), func(s string) bool { return strings.Contains(s, ".") })
	if len(j.risks()) == 0 {
		return nil // Everyday DDL ends here, and so needs no answer from the source.
	}
	_, source, err := d.Source.Connect(ctx)
	if err != nil {
		return err
	}
	if j.likeness == sameFormats && [2]int(source.Version[:2]) == [2]int(d.Target.Version[:2]) {
		j.likeness = sameSeries
	}
	j.sameDivision = j.likeness == sameSeries || !source.IsMySQL(9, 0, 0) && !d.Target.IsMySQL(9, 0, 0)
	for _, r := range j.risks() {
		holds, err := d.riskHolds(ctx, job, j, r)
		if err != nil {
			return err
		}
		if holds {
			return fault.Stopf(fixFill, "the statement may not give the target the source's rows: %s", r.cause).On(j.table.Name)
		}
	}
	return nil
}

func (d *Executor) riskHolds(ctx context.Context, job Job, j judge, r risk) (bool, error) {
	if r.void != nil {
		isRuledOut, err := r.void(d, ctx, job, j)
		if err != nil || isRuledOut {
			return false, err
		}
	}
	if r.rows == "" {
		return true, nil
	}
	return d.hasRows(ctx, j.table.Name, r.rows)
}

func (j judge) risks() (risks []risk) {
	if j.Ignore {
		risks = append(risks, risk{allRows, "IGNORE keeps the first of rows with one key, and their order can differ on the target", (*Executor).sameRowOrder})
	}
	for _, c := range j.Clauses {
		risks = append(risks, j.clauseRisks(c)...)
	}
	return risks
}

func (j judge) clauseRisks(c ddl.Clause) []risk {
	old, exists := j.column(c.Name)
	switch c.Kind {
	case ddl.AddColumn:
		return j.newColumnRisks(c)
	case ddl.ChangeColumn, ddl.SetDefault:
		if j.addsColumn(c.Name) && (!exists || j.has(ddl.DropColumn, c.Name)) { // MariaDB lets a statement change a column that it adds.
			return j.newColumnRisks(c)
		}
		if exists && c.Kind == ddl.ChangeColumn {
			return j.changeRisks(old, c)
		}
		return nil
	case ddl.RenameColumn, ddl.DropColumn, ddl.AddIndex, ddl.RenameIndex, ddl.DropIndex, ddl.Constraint, ddl.Visibility,
		ddl.ConvertCharset, ddl.RenameTable, ddl.Hint, ddl.TableOption, ddl.OrderBy, ddl.Repartition, ddl.Versioning:
		return nil
	case ddl.PartitionRows:
		return []risk{{allRows, "it removes or swaps a partition's rows, and the target may keep other rows in that partition", (*Executor).samePartitions}}
	case ddl.Tablespace:
		return []risk{{cause: "it replaces the table's data file, whose rows the binlog does not hold"}}
	}
	return []risk{newRisk(allRows, "it has a clause that truelag does not know")}
}

func (j judge) newColumnRisks(c ddl.Clause) []risk {
	spec := c.Column
	switch {
	case spec.AutoIncrement:
		return j.numberingRisks(c.NewName)
	case spec.RowPeriod && spec.Type != "timestamp":
		return []risk{newRisk(allRows, "it fills column %s with a transaction id, which the binlog does not hold", c.NewName)}
	case spec.Generated != nil:
		return j.generatedRisks(c)
	case spec.Default != nil:
		return j.defaultRisks(c, allRows)
	case j.likeness == otherFlavor && spec.NotNull && !hasUsualZero(spec):
		return []risk{newRisk(allRows, "column %s has no default, and the target may fill it with another value", c.NewName)}
	}
	return nil
}

// hasCounter reports whether the table has an AUTO_INCREMENT counter before the statement. New numbers then go on from it.
func (j judge) hasCounter() bool {
	return slices.ContainsFunc(j.table.Columns, func(c schema.Column) bool { return c.AutoIncrement })
}

func (j judge) numberingRisks(column string) []risk {
	if j.hasCounter() {
		return []risk{newRisk(allRows, "it numbers column %s from the table's AUTO_INCREMENT counter, which the binlog does not hold", column)}
	}
	cause := fmt.Sprintf("it numbers the rows in column %s, and their order can differ on the target", column)
	return []risk{{allRows, cause, (*Executor).sameRowOrder}}
}

func (j judge) generatedRisks(c ddl.Clause) []risk {
	if !c.Column.Stored && j.likeness == sameSeries {
		return nil // The column stores nothing, and both servers compute it alike when it is read.
	}
	return j.expressionRisks(c.NewName, c.Column.Generated, allRows)
}

func (j judge) defaultRisks(c ddl.Clause, rows string) []risk {
	f := families[c.Column.Type]
	if (f == dateAndTime || f == timeOnly) && j.fractions && !j.sameRounding {
		return []risk{newRisk(rows, "the default of column %s has a fraction of a second, which one server may round and the other cut", c.NewName)}
	}
	return j.expressionRisks(c.NewName, c.Column.Default, rows)
}

func (j judge) changeRisks(old *schema.Column, c ddl.Clause) []risk {
	spec := c.Column
	name := quote.Name(old.Name)
	if spec.Generated != nil {
		return j.generatedRisks(c)
	}
	risks := j.conversionRisks(old, spec)
	if spec.AutoIncrement && (!old.AutoIncrement || j.likeness == otherFlavor) {
		numbering := newRisk(fmt.Sprintf("%s IS NULL OR %[1]s = 0", name),
			"it numbers the rows that have 0 or NULL in column %s, and their order can differ on the target", old.Name)
		if !j.hasCounter() {
			numbering.void = (*Executor).sameRowOrder
		}
		risks = append(risks, numbering)
	}
	// A TIMESTAMP can become NOT NULL without those words.
	if !old.Nullable || spec.Null || !spec.NotNull && spec.Type != "timestamp" {
		return risks
	}
	if j.likeness < sameFormats && !hasUsualZero(spec) && (spec.NotNull || j.likeness == otherFlavor) {
		risks = append(risks, newRisk(name+" IS NULL", "it replaces the NULLs in column %s, and the target may choose another value", old.Name))
	}
	if spec.Default != nil {
		risks = append(risks, j.defaultRisks(c, name+" IS NULL")...)
	}
	return risks
}

// column finds one of the table's columns, by the name that it has before the statement or after it.
func (j judge) column(name string) (*schema.Column, bool) {
	for _, c := range j.Clauses {
		renames := c.Kind == ddl.ChangeColumn || c.Kind == ddl.RenameColumn
		if renames && strings.EqualFold(c.NewName, name) && !j.table.Has(name) {
			name = c.Name
		}
	}
	if !j.table.Has(name) {
		return nil, false
	}
	return j.table.Column(name), true
}

func (j judge) addsColumn(name string) bool { return j.has(ddl.AddColumn, name) }

func (j judge) has(kind ddl.ClauseKind, name string) bool {
	return slices.ContainsFunc(j.Clauses, func(c ddl.Clause) bool { return c.Kind == kind && strings.EqualFold(c.Name, name) })
}
