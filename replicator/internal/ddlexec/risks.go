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
	// ruleOut, if set, asks the servers whether the risk can be ruled out after all.
	ruleOut func(*Executor, context.Context, Job, riskFinder) (bool, error)
}

const allRows = "TRUE"

func newRisk(rows, format string, args ...any) risk {
	return risk{rows: rows, cause: fmt.Sprintf(format, args...)}
}

// riskFinder lists the risks of one ALTER. It asks no server.
type riskFinder struct {
	ddl.Alteration
	table      *schema.Definition // It is the target's table before the statement.
	target     server.Info
	similarity similarity
	strict     bool // In strict mode, the statement would have failed rather than change a value.
	// sameRounding says that the target can round or cut fractions of a second as the source did.
	sameRounding bool
	// sameCollations says that the target has the source's default collations.
	sameCollations bool
	// sameDivision says that both servers are known to keep the same digits of a quotient. MySQL 9 keeps fewer than the others.
	sameDivision bool
	// explicitTimestamps says that on both servers a TIMESTAMP is NOT NULL only if its definition says so.
	explicitTimestamps bool
	// fractions says that the statement has a literal with a fraction of a second.
	fractions bool
}

// checkRisks returns a Stop for an ALTER that is not known to give the target's rows the values that it gave the source's.
func (d *Executor) checkRisks(ctx context.Context, job Job) error {
	finder := riskFinder{Alteration: job.Statement.Alteration(), target: d.Target.Info}
	session := &job.Logged.Session
	if len(finder.Clauses) == 0 {
		return nil
	}
	var err error
	finder.table, err = d.describe(ctx, job.Statement)
	if err != nil || finder.table == nil {
		return err // Without the table, the target refuses the statement itself.
	}
	_, finder.sameRounding = roundingMode(session, d.Target)
	finder.strict = isStrict(session)
	finder.explicitTimestamps = privilegedSettings(session, d.Target)["explicit_defaults_for_timestamp"] == "1"
	finder.similarity = loggedSimilarity(session, d.Target)
	finder.sameCollations = !isMySQL8(session) || d.Target.IsMySQL(8, 0, 0)
	finder.fractions = slices.ContainsFunc(job.Statement.TimeLiterals(), func(s string) bool { return strings.Contains(s, ".") })
	if len(finder.risks()) == 0 {
		return nil // Everyday DDL ends here, and so needs no answer from the source.
	}
	_, source, err := d.Source.Connect(ctx)
	if err != nil {
		return err
	}
	if finder.similarity == sameFormats && [2]int(source.Version[:2]) == [2]int(d.Target.Version[:2]) {
		finder.similarity = sameSeries
	}
	finder.sameDivision = finder.similarity == sameSeries || !source.IsMySQL(9, 0, 0) && !d.Target.IsMySQL(9, 0, 0)
	for _, r := range finder.risks() {
		holds, err := d.riskHolds(ctx, job, finder, r)
		if err != nil {
			return err
		}
		if holds {
			return fault.Stopf(fixFill, "the statement may not give the target the source's rows: %s", r.cause).On(finder.table.Name)
		}
	}
	return nil
}

func (d *Executor) riskHolds(ctx context.Context, job Job, finder riskFinder, r risk) (bool, error) {
	if r.ruleOut != nil {
		isRuledOut, err := r.ruleOut(d, ctx, job, finder)
		if err != nil || isRuledOut {
			return false, err
		}
	}
	if r.rows == "" {
		return true, nil
	}
	return d.hasRows(ctx, finder.table.Name, r.rows)
}

func (finder riskFinder) risks() (risks []risk) {
	if finder.Ignore {
		risks = append(risks, risk{allRows, "IGNORE keeps the first of rows with one key, and their order can differ on the target", (*Executor).sameRowOrder})
	}
	for _, c := range finder.Clauses {
		risks = append(risks, finder.clauseRisks(c)...)
	}
	return append(risks, finder.unloggedRisks()...)
}

func (finder riskFinder) clauseRisks(c ddl.Clause) []risk {
	old, exists := finder.column(c.Name)
	switch c.Kind {
	case ddl.AddColumn:
		return finder.newColumnRisks(c)
	case ddl.ChangeColumn, ddl.SetDefault:
		if finder.addsColumn(c.Name) && (!exists || finder.hasNamedClause(ddl.DropColumn, c.Name)) { // MariaDB lets a statement change a column that it adds.
			return finder.newColumnRisks(c)
		}
		if exists && c.Kind == ddl.ChangeColumn {
			return finder.changeRisks(old, c)
		}
		return nil
	case ddl.RenameColumn, ddl.DropColumn, ddl.AddIndex, ddl.RenameIndex, ddl.DropIndex, ddl.Constraint, ddl.Visibility,
		ddl.RenameTable, ddl.Hint, ddl.TableOption, ddl.OrderBy, ddl.Repartition, ddl.Versioning:
		return nil
	case ddl.ConvertCharset:
		return finder.charsetRisks(c.Name)
	case ddl.PartitionRows:
		return []risk{{allRows, "it removes or swaps a partition's rows, and the target may keep other rows in that partition", (*Executor).samePartitions}}
	case ddl.Tablespace:
		return []risk{{cause: "it replaces the table's data file, whose rows the binlog does not hold"}}
	}
	return []risk{newRisk(allRows, "it has a clause that truelag does not know")}
}

func (finder riskFinder) newColumnRisks(c ddl.Clause) []risk {
	spec := c.Column
	switch {
	case spec.AutoIncrement:
		return finder.numberingRisks(c.NewName)
	case spec.RowPeriod && spec.Type != "timestamp":
		return []risk{newRisk(allRows, "it fills column %s with a transaction id, which the binlog does not hold", c.NewName)}
	case spec.Generated != nil:
		return finder.generatedRisks(c)
	case spec.Default != nil:
		return finder.defaultRisks(c, allRows)
	case finder.similarity == otherFlavor && spec.NotNull && !hasPortableImplicitDefault(spec):
		return []risk{newRisk(allRows, "column %s has no default, and the target may fill it with another value", c.NewName)}
	}
	return nil
}

// hasCounter reports whether the table has an AUTO_INCREMENT counter before the statement. New numbers then go on from it.
func (finder riskFinder) hasCounter() bool {
	return slices.ContainsFunc(finder.table.Columns, func(c schema.Column) bool { return c.AutoIncrement })
}

func (finder riskFinder) numberingRisks(column string) []risk {
	if finder.hasCounter() {
		return []risk{newRisk(allRows, "it numbers column %s from the table's AUTO_INCREMENT counter, which the binlog does not hold", column)}
	}
	cause := fmt.Sprintf("it numbers the rows in column %s, and their order can differ on the target", column)
	return []risk{{allRows, cause, (*Executor).sameRowOrder}}
}

func (finder riskFinder) generatedRisks(c ddl.Clause) []risk {
	if !c.Column.Stored && finder.similarity == sameSeries {
		return nil // The column stores nothing, and both servers compute it alike when it is read.
	}
	return finder.expressionRisks(c.NewName, c.Column.Generated, allRows)
}

func (finder riskFinder) defaultRisks(c ddl.Clause, rows string) []risk {
	f := typeFamilies[c.Column.Type]
	if (f == dateAndTime || f == timeOnly) && finder.fractions && !finder.sameRounding {
		return []risk{newRisk(rows, "the default of column %s has a fraction of a second, which one server may round and the other cut", c.NewName)}
	}
	return finder.expressionRisks(c.NewName, c.Column.Default, rows)
}

func (finder riskFinder) changeRisks(old *schema.Column, c ddl.Clause) []risk {
	spec := c.Column
	name := quote.Name(old.Name)
	if spec.Generated != nil {
		return finder.generatedRisks(c)
	}
	risks := finder.conversionRisks(old, spec)
	if spec.AutoIncrement && (!old.AutoIncrement || finder.similarity == otherFlavor) {
		numbering := newRisk(fmt.Sprintf("%s IS NULL OR %[1]s = 0", name),
			"it numbers the rows that have 0 or NULL in column %s, and their order can differ on the target", old.Name)
		if !finder.hasCounter() {
			numbering.ruleOut = (*Executor).sameRowOrder
		}
		risks = append(risks, numbering)
	}
	// A TIMESTAMP can become NOT NULL without those words.
	mayBeNotNull := spec.NotNull || spec.Type == "timestamp" && !finder.explicitTimestamps
	if !old.Nullable || spec.Null || !mayBeNotNull {
		return risks
	}
	if finder.similarity < sameFormats && !hasPortableImplicitDefault(spec) && (spec.NotNull || finder.similarity == otherFlavor) {
		risks = append(risks, newRisk(name+" IS NULL", "it replaces the NULLs in column %s, and the target may choose another value", old.Name))
	}
	if spec.Default != nil {
		risks = append(risks, finder.defaultRisks(c, name+" IS NULL")...)
	}
	return risks
}

// column finds one of the table's columns, by the name that it has before the statement or after it.
func (finder riskFinder) column(name string) (*schema.Column, bool) {
	for _, c := range finder.Clauses {
		renames := c.Kind == ddl.ChangeColumn || c.Kind == ddl.RenameColumn
		if renames && strings.EqualFold(c.NewName, name) && !finder.table.Has(name) {
			name = c.Name
		}
	}
	if !finder.table.Has(name) {
		return nil, false
	}
	return finder.table.Column(name), true
}

func (finder riskFinder) addsColumn(name string) bool {
	return finder.hasNamedClause(ddl.AddColumn, name)
}

func (finder riskFinder) hasNamedClause(kind ddl.ClauseKind, name string) bool {
	return slices.ContainsFunc(finder.Clauses, func(c ddl.Clause) bool { return c.Kind == kind && strings.EqualFold(c.Name, name) })
}
