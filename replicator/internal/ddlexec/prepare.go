package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// prepareTarget does the steps of a plan that come before its statement. Each can be repeated, so none needs a receipt.
func (d *Executor) prepareTarget(ctx context.Context, job Job, plan rules.Plan) error {
	var statements []string
	for _, o := range plan.Drops {
		statements = append(statements, fmt.Sprintf("DROP %s IF EXISTS %s", o.Type, o.Quoted()))
	}
	for _, carry := range plan.Carries {
		statement, err := d.carryStatement(ctx, carry)
		if err != nil {
			return err
		}
		statements = append(statements, "SET sql_mode = "+target.StrictMode, statement)
	}
	if len(statements) == 0 {
		return nil
	}
	// The tables go in any order, and a table that stays may refer to one that goes.
	job.Logged = &binlog.Statement{Began: job.Logged.Began, Session: binlog.Session{NoForeignKeyChecks: true}}
	conn, err := d.open(ctx, job)
	if err != nil {
		return err
	}
	defer conn.Close()
	job.Started(conn)
	for _, statement := range statements {
		if err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// carryStatement returns the INSERT that gives an online schema change's copy the rows which a filter has kept.
func (d *Executor) carryStatement(ctx context.Context, carry rules.Carry) (string, error) {
	oldName, newName := d.Target.Stored(carry.From), d.Target.Stored(carry.To)
	found, err := schema.Describe(ctx, d.Target.DB, []ddl.Name{oldName, newName})
	if err != nil {
		return "", err
	}
	original, changed := found[oldName], found[newName]
	if problem := whyNotCarry(original, changed); problem != "" {
		return "", fault.Stopf(rules.FixOnlineChange, "the rows that a filter has kept cannot follow an online schema change: %s", problem).On(carry.From)
	}
	var columns, sameKey []string
	for _, c := range changed.Columns {
		if !c.Generated && original.Has(c.Name) {
			columns = append(columns, quote.Name(c.Name))
		}
	}
	for _, name := range rowKey(changed) {
		sameKey = append(sameKey, fmt.Sprintf("n.%s = o.%[1]s", quote.Name(name)))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s o WHERE NOT EXISTS (SELECT 1 FROM %[1]s n WHERE %[4]s)",
		newName.Quoted(), strings.Join(columns, ", "), oldName.Quoted(), strings.Join(sameKey, " AND ")), nil
}

// whyNotCarry says what keeps rows from being copied by their columns' names, or returns "".
func whyNotCarry(original, changed *schema.Definition) string {
	switch {
	case original == nil || changed == nil:
		return "the target lacks the table or its copy"
	case original.Key() == nil || changed.Key() == nil || !slices.Equal(rowKey(original), rowKey(changed)):
		return "the copy has another key, or none"
	case changed.Triggers > 0:
		return "the copy has triggers, which would fire"
	}
	lost := slices.ContainsFunc(original.Columns, func(c schema.Column) bool { return !changed.Has(c.Name) })
	for _, c := range changed.Columns {
		switch {
		case !original.Has(c.Name) && lost:
			return "a column may have been renamed"
		case !original.Has(c.Name) && c.AutoIncrement:
			return "they would take numbers that the source gives to later rows"
		case original.Has(c.Name) && (c.DataType == "timestamp") != (original.Column(c.Name).DataType == "timestamp"):
			return "a column changes from or to TIMESTAMP, in a time zone that is not logged"
		}
	}
	return ""
}

// rowKey names the columns that tell a table's rows apart.
func rowKey(d *schema.Definition) (names []string) {
	for _, i := range d.Key().Columns {
		names = append(names, strings.ToLower(d.Columns[i].Name))
	}
	return names
}
