package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

const fixKeptRows = "on the target, save the values that must be kept; then run the statement there by hand, and skip this transaction"

// checkKeptRows returns a Stop for an ALTER that would change a value in a table where a filter keeps rows.
// The source no longer has those rows, so its success says nothing of them. They cannot be told from the others, so every row counts.
func (d *Executor) checkKeptRows(ctx context.Context, job Job) error {
	clauses := job.Statement.Alteration().Clauses
	if job.Shared || !d.Rules.Map(job.Source).KeepsRows() || !hasClause(clauses, ddl.ChangeColumn, ddl.ConvertCharset) {
		return nil // A merged table only ever gets wider columns.
	}
	table, err := d.describe(ctx, job.Statement)
	if err != nil || table == nil {
		return err
	}
	for i := range table.Columns {
		column := &table.Columns[i]
		survive, err := d.survivesClauses(ctx, job, table, column)
		if err != nil {
			return err
		}
		if !survive {
			return fault.Stopf(fixKeptRows, "the statement would change values in column %s, and a filter may have kept their rows", column.Name).On(table.Name)
		}
	}
	return nil
}

// survivesClauses reports whether an ALTER leaves each value of one column as it is.
func (d *Executor) survivesClauses(ctx context.Context, job Job, table *schema.Definition, column *schema.Column) (bool, error) {
	trial := valueTrial{table: table, column: column, rows: allRows}
	var options []string
	name := job.Statement.Quote(column.Name)
	for _, c := range job.Statement.Alteration().Clauses {
		redefines := c.Kind == ddl.ChangeColumn && strings.EqualFold(c.Name, column.Name)
		switch {
		case column.Generated && (!redefines || c.Column.Generated != nil):
			// Its values follow from those of other columns.
		case redefines && c.Column.Generated != nil:
			hasRows, err := d.hasRows(ctx, table.Name, allRows)
			return !hasRows, err
		case redefines:
			trial.clauses = append(trial.clauses, "MODIFY "+name+" "+c.Column.Text)
			if c.Column.AutoIncrement {
				trial.clauses = append(trial.clauses, "ADD KEY ("+name+")")
			}
		case c.Kind == ddl.ConvertCharset && column.Charset != "" && c.Name != "utf8mb4": // utf8mb4 holds every character.
			trial.clauses = append(trial.clauses, c.Text)
		case c.Kind == ddl.TableOption && slices.Contains([]string{"DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE"}, c.Name):
			options = append(options, c.Text)
		}
	}
	if len(trial.clauses) == 0 {
		return true, nil
	}
	trial.clauses = append(trial.clauses, options...)
	return d.valuesSurvive(ctx, job, trial)
}

// valueTrial is a change of one column, to be tried on a temporary copy of its values.
type valueTrial struct {
	table  *schema.Definition
	column *schema.Column
	// rows is the SQL condition for the rows to try. The table's alias is o.
	rows string
	// clauses change the column, and leave its name.
	clauses []string
}

// valuesSurvive reports whether a change keeps every value. A wider type does. For any other, the target converts the values
// to the new type and back, and each must come out as it went in. A change that the target refuses does not keep them.
func (d *Executor) valuesSurvive(ctx context.Context, job Job, trial valueTrial) (bool, error) {
	collation, err := d.tableCollation(ctx, trial.table.Name)
	if err != nil {
		return false, err
	}
	conn, err := d.openSession(ctx, job)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	job.Started(conn)
	spell := Parse(job.Logged, d.Target).Quote
	name := spell(trial.column.Name)
	create := func(columns, rows string) string {
		return fmt.Sprintf("CREATE TEMPORARY TABLE %s ENGINE=InnoDB COLLATE=%s SELECT %s FROM %s o WHERE %s",
			trialTable, collation, columns, spell(trial.table.Schema, trial.table.Table), rows)
	}
	change := "ALTER TABLE " + trialTable + " " + strings.Join(trial.clauses, ", ")
	if err := conn.Exec(ctx, create(name, "FALSE")); err != nil {
		return false, err
	}
	accepted, err := accepts(ctx, conn, change)
	if !accepted {
		return false, err
	}
	shown, err := showColumns(ctx, conn, trialTable)
	if err != nil {
		return false, err
	}
	wanted, _ := shown.get(trial.column.Name)
	if trial.column.Type().Fits(wanted.Type) && (wanted.nullable || !trial.column.Nullable) {
		return true, nil
	}
	digest := valueDigest(name, trial.column)
	fill := create(name+", UNHEX("+digest+") AS truelag_digest", trial.rows)
	if err := execEach(ctx, conn, "DROP TEMPORARY TABLE "+trialTable, fill); err != nil {
		return false, err
	}
	accepted, err = accepts(ctx, conn, change, "ALTER TABLE "+trialTable+" "+modifyTo(trial.column, spell))
	if !accepted {
		return false, err
	}
	changed, err := server.Query(ctx, conn, fmt.Sprintf("SELECT 1 FROM %s WHERE NOT truelag_digest <=> UNHEX(%s) LIMIT 1", trialTable, digest))
	return len(changed) == 0, err
}

// valueDigest spells an expression that differs for any two values of a column.
func valueDigest(name string, column *schema.Column) string {
	if typeFamilies[column.DataType] == floatNumber {
		name += " * 1e0" // A FLOAT is otherwise printed with only six digits.
	}
	return "SHA2(CAST(" + name + " AS BINARY), 256)"
}

// modifyTo spells the clause that gives a column of the same name a column's type. Spell quotes a name for the session.
func modifyTo(column *schema.Column, spell func(...string) string) string {
	clause := "MODIFY " + spell(column.Name) + " " + column.FullType
	if column.Charset != "" {
		clause += " CHARACTER SET " + column.Charset
	}
	if column.Nullable {
		return clause + " NULL"
	}
	return clause + " NOT NULL"
}

// accepts runs statements, and reports whether the target took them all. A refusal is no error, unless it is for a privilege.
func accepts(ctx context.Context, conn *target.Conn, statements ...string) (bool, error) {
	err := execEach(ctx, conn, statements...)
	if fault.IsRefusal(err) && !fault.IsDenial(err) {
		return false, nil
	}
	return err == nil, err
}

func execEach(ctx context.Context, conn *target.Conn, statements ...string) error {
	for _, statement := range statements {
		if err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (d *Executor) tableCollation(ctx context.Context, table ddl.Name) (collation string, err error) {
	err = d.Target.DB.QueryRowContext(ctx, "SELECT table_collation FROM information_schema.tables WHERE "+isTable(table)).Scan(&collation)
	return collation, err
}
