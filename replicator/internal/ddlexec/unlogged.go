package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/doubt"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// The binlog does not hold div_precision_increment or default_week_format. An ALTER runs with the source's global values,
// but its own session may have had others. Only the values that it left on the source can show that.

const byUnloggedSetting = "by div_precision_increment or default_week_format, and the binlog does not hold the session's"

// unloggedRisks lists the ways in which an ALTER's values can depend on those settings.
func (finder riskFinder) unloggedRisks() (risks []risk) {
	storesValues := len(finder.table.StoredByUnloggedSetting()) > 0 && slices.ContainsFunc(finder.Clauses, mayCopyTable)
	for _, c := range finder.Clauses {
		spec := c.Column
		switch {
		case spec.Generated != nil && callsWeekWithoutMode(spec.Text):
			// MySQL writes the session's mode into the definition. So the source's rows agree with it, whatever it was.
			risks = append(risks, newRisk(allRows, "it computes column %s %s", c.NewName, byUnloggedSetting))
		case spec.Generated != nil:
			storesValues = storesValues || spec.Stored && finder.table.ReadsUnloggedSetting(spec.Text)
		case c.Kind == ddl.AddColumn && spec.Default != nil && defaultReadsUnloggedSetting(spec):
			// The application can overwrite such a column, so the source's rows prove nothing.
			risks = append(risks, newRisk(allRows, "it fills column %s %s", c.NewName, byUnloggedSetting))
		}
	}
	if storesValues {
		risks = append(risks, risk{allRows, "it computes a generated column " + byUnloggedSetting, (*Executor).mayUseGlobals})
	}
	return risks
}

// mayCopyTable reports whether a clause can make a server copy the table, which computes its generated columns again.
func mayCopyTable(c ddl.Clause) bool {
	inPlace := []ddl.ClauseKind{ddl.AddIndex, ddl.DropIndex, ddl.RenameIndex, ddl.RenameColumn, ddl.RenameTable, ddl.SetDefault, ddl.Visibility}
	return !slices.Contains(inPlace, c.Kind) || c.Name == ddl.PrimaryKey
}

func defaultReadsUnloggedSetting(spec ddl.ColumnSpec) bool {
	e := spec.Default
	extractsWeek := slices.Contains(e.Functions, "EXTRACT") && slices.Contains(e.Words, "WEEK")
	return slices.Contains(e.Signs, "/") || extractsWeek || callsWeekWithoutMode(spec.Text)
}

// callsWeekWithoutMode reports whether some SQL calls WEEK with one argument.
func callsWeekWithoutMode(text string) bool {
	// This has an item for each open parenthesis. It is true for a call of WEEK that has had no comma yet.
	var open []bool
	var previous ddl.Token
	for _, token := range ddl.Tokens(text, ddl.Dialect{}) {
		last := len(open) - 1
		switch {
		case token.Is("("):
			open = append(open, previous.Is("WEEK"))
		case token.Is(",") && last >= 0:
			open[last] = false
		case token.Is(")") && last >= 0:
			if open[last] {
				return true
			}
			open = open[:last]
		}
		previous = token
	}
	return false
}

// mayUseGlobals reports whether an ALTER may run with the source's global settings. The source's rows show nothing
// where they have changed since, or where later DDL has replaced the expression. So the table is also compared afterwards.
func (d *Executor) mayUseGlobals(ctx context.Context, job Job, finder riskFinder) (bool, error) {
	agree, err := d.globalsGiveSourcesValues(ctx, job)
	if err != nil || !agree {
		return false, err
	}
	return true, d.doubtUnlessEmpty(ctx, job, finder.table.Name, doubt.Quotients)
}

// globalsGiveSourcesValues reports whether the source's global settings give the values that its generated columns hold now.
// It reads the whole table.
func (d *Executor) globalsGiveSourcesValues(ctx context.Context, job Job) (bool, error) {
	table, isDropped, err := schema.ReadUnderLatestName(ctx, d.Source, job.Source, job.Before)
	if err != nil || table == nil {
		return isDropped, err
	}
	// The connection may be older than a change of the global values.
	agreements := []string{"@@div_precision_increment = @@global.div_precision_increment", "@@default_week_format = @@global.default_week_format"}
	for _, column := range table.StoredByUnloggedSetting() {
		if strings.Contains(column.Expression, ";") {
			return false, nil // A server's own spelling of a string is not trusted to stay inside one query.
		}
		agreements = append(agreements, holdsItsExpression(column))
	}
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return false, err
	}
	others, err := server.Query(ctx, db, fmt.Sprintf("SELECT 1 FROM %s WHERE NOT (%s) LIMIT 1", table.Quoted(), strings.Join(agreements, " AND ")))
	if fault.IsRefusal(err) {
		return false, nil
	}
	return err == nil && len(others) == 0, err
}

// holdsItsExpression spells the condition that a generated column has the value which this session computes for it.
func holdsItsExpression(c schema.Column) string {
	name := quote.Name(c.Name)
	switch typeFamilies[c.DataType] {
	case exactNumber:
		return fmt.Sprintf("%s <=> CAST(%s AS DECIMAL(65,%d))", name, c.Expression, c.Scale)
	case floatNumber:
		return fmt.Sprintf("%s <=> (%s) + 0e0", name, c.Expression)
	}
	return fmt.Sprintf("CAST(%s AS BINARY) <=> CAST(%s AS BINARY)", name, c.Expression)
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
