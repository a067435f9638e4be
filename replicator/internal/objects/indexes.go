package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Index is a plain secondary index. It can be stored as JSON.
type Index struct {
	Name string `json:"name"`
	// Clause is its line in SHOW CREATE TABLE.
	Clause string `json:"clause"`
}

// PlainIndexes returns the indexes that one of the target's tables can do without while it is loaded.
// Building them afterwards is faster, and gives the table the very definition that it has now.
func PlainIndexes(ctx context.Context, to *target.Server, table ddl.Name) ([]Index, error) {
	text, err := showTable(ctx, to.DB, table)
	if err != nil || !slices.ContainsFunc(text.constraints, func(c words) bool { return c.startsWith("KEY") }) {
		return nil, err
	}
	stored := to.Stored(table)
	referenced, err := server.Query(ctx, to.DB, fmt.Sprintf(`SELECT referenced_column_name FROM information_schema.key_column_usage
		WHERE referenced_table_schema = _utf8mb4 %s AND referenced_table_name = _utf8mb4 %s AND ordinal_position = 1`,
		target.Literal(stored.Schema), target.Literal(stored.Table)))
	var columns []string
	for _, row := range referenced {
		columns = append(columns, strings.ToLower(row.Text("referenced_column_name")))
	}
	return plainIndexes(text, columns), err
}

func showTable(ctx context.Context, q server.Querier, table ddl.Name) (tableText, error) {
	rows, err := server.Query(ctx, q, "SHOW CREATE TABLE "+table.Quoted())
	if err != nil {
		return tableText{}, err
	}
	return parseTable(rows[0].Text("create table")), nil
}

// plainIndexes takes the first column of each foreign key that refers to the table, in lower case.
func plainIndexes(t tableText, referenced []string) (indexes []Index) {
	if !canAwaitIndexes(t) {
		return nil
	}
	needed := slices.Clone(referenced)
	for _, c := range t.constraints {
		if c.has("FOREIGN", "KEY") {
			needed = append(needed, firstColumn(c))
		}
	}
	for _, column := range t.columns {
		if column.has("AUTO_INCREMENT") {
			needed = append(needed, strings.ToLower(column[0].Text))
		}
	}
	for _, c := range t.constraints {
		switch {
		case c.startsWith("KEY") && !slices.Contains(needed, firstColumn(c)):
			indexes = append(indexes, Index{Name: c.at(1).Text, Clause: c.String()})
		case c.startsWith("KEY"), c.startsWith("SPATIAL"):
			// A new index comes last, and the optimizer prefers the earlier of two equal ones. So those before this one stay too.
			indexes = nil
		}
	}
	return indexes
}

// canAwaitIndexes is false for a table whose rows a pipeline finds by any index, since it has no primary key.
// It is also false where an ALTER may compute values again, in another time zone than the source's, or may be refused.
func canAwaitIndexes(t tableText) bool {
	isGenerated := func(column words) bool { return column.has("GENERATED") }
	isComputed := func(c words) bool {
		isExpression := func(part words) bool { return part.startsWith("(") }
		return isIndex(c) && (c.has("USING", "HASH") || slices.ContainsFunc(c.list(), isExpression))
	}
	return t.hasPrimaryKey() && !t.options.has("VERSIONING") &&
		!slices.ContainsFunc(t.columns, isGenerated) && !slices.ContainsFunc(t.constraints, isComputed)
}

// DropIndexes drops those of the indexes that a table has.
func DropIndexes(ctx context.Context, conn *target.Conn, table ddl.Name, indexes []Index) error {
	return alterIndexes(ctx, conn, table, indexes, func(x Index, isThere bool) string {
		if !isThere {
			return ""
		}
		return "DROP KEY " + quote.Name(x.Name)
	})
}

// BuildIndexes adds those of the indexes that a table lacks, in one pass over it.
func BuildIndexes(ctx context.Context, conn *target.Conn, table ddl.Name, indexes []Index) error {
	return alterIndexes(ctx, conn, table, indexes, func(x Index, isThere bool) string {
		if isThere {
			return ""
		}
		return "ADD " + x.Clause
	})
}

// alterIndexes runs one ALTER with a clause for each index that needs one. Nothing may be queued on the session but settings.
func alterIndexes(ctx context.Context, conn *target.Conn, table ddl.Name, indexes []Index, clauseFor func(x Index, isThere bool) string) error {
	if len(indexes) == 0 {
		return nil
	}
	conn.UseCharset("utf8mb4")
	if err := conn.Flush(ctx); err != nil {
		return err
	}
	text, err := showTable(ctx, conn, table)
	if err != nil {
		return err
	}
	var clauses []string
	for _, x := range indexes {
		isThere := slices.ContainsFunc(text.constraints, func(c words) bool { return c.startsWith("KEY") && c.at(1).Text == x.Name })
		clause := clauseFor(x, isThere)
		if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	if len(clauses) == 0 {
		return nil
	}
	if _, err := assignEach(ctx, conn, ddlexec.RelaxedSettings(conn.Server)); err != nil {
		return err
	}
	err = conn.Exec(ctx, "ALTER TABLE "+table.Quoted()+" "+strings.Join(clauses, ", "))
	if fault.IsRefusal(err) {
		return fault.Stopf("remove the cause on the target, then resume", "the target refused to change its indexes: %w", err).On(table)
	}
	return err
}
