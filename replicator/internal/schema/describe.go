package schema

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// Describe reads the definitions of tables, in one round trip for each database.
// Those that the server lacks, or hides from this account, are left out.
func Describe(ctx context.Context, q server.Querier, names []ddl.Name) (map[ddl.Name]*Definition, error) {
	bySchema := map[string][]any{}
	for _, name := range names {
		bySchema[name.Schema] = append(bySchema[name.Schema], name.Table)
	}
	found := definitions{}
	for schema, tables := range bySchema {
		err := found.read(ctx, q, schema, tables, showKey)
		if server.Errno(err) == errno.UnknownVariable { // TiDB runs a versioned comment whatever its version is.
			err = found.read(ctx, q, schema, tables, "%s")
		}
		if err != nil {
			return nil, err
		}
	}
	// MySQL 5.7 lists a table, but not its columns, to an account with any global privilege.
	maps.DeleteFunc(found, func(_ ddl.Name, t *Definition) bool { return len(t.Columns) == 0 })
	for _, d := range found {
		if d.Type != "BASE TABLE" {
			continue
		}
		if err := d.readTimestampDefaults(ctx, q); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// showKey wraps queries so that MySQL lists a generated invisible primary key, which is in the binlog in any case.
const showKey = "SET @truelag = 0 /*!80030 , show_gipk_in_create_table_and_information_schema = ON */; %s;" +
	" SET @truelag = 0 /*!80030 , show_gipk_in_create_table_and_information_schema = DEFAULT */"

type definitions map[ddl.Name]*Definition

// view is a query of one view of information_schema, and the way to add its rows to the definitions.
type view struct {
	name, schemaColumn, tableColumn string
	// columns is the query's select list, and rest is what follows its WHERE clause.
	columns, rest string
	// Each row's columns are scanned into these, and then add is called.
	into []any
	add  func(*Definition)
}

// read adds the tables of one database. Script is a format with a place for the queries.
func (found definitions) read(ctx context.Context, q server.Querier, schema string, tables []any, script string) error {
	if len(tables) > 1 {
		// Without another name in the list, MariaDB takes names that differ only in case for one, and looks up that one alone.
		tables = append(tables, "")
	}
	views := []view{tableView(), columnView(), indexView(), triggerView(), checkView()}
	var queries []string
	var args []any
	for _, v := range views {
		queries = append(queries, fmt.Sprintf("SELECT %s, %s, %s FROM information_schema.%s WHERE %[1]s = ? AND %[2]s IN (?%[5]s) %[6]s",
			v.schemaColumn, v.tableColumn, v.columns, v.name, strings.Repeat(",?", len(tables)-1), v.rest))
		args = append(args, schema)
		args = append(args, tables...)
	}
	rows, err := q.QueryContext(ctx, fmt.Sprintf(script, strings.Join(queries, ";")), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for i, v := range views {
		if i > 0 && !rows.NextResultSet() {
			return cmp.Or(rows.Err(), fmt.Errorf("no reply from information_schema.%s", v.name))
		}
		if err := found.scan(rows, v); err != nil {
			return err
		}
	}
	return nil
}

func (found definitions) scan(rows *sql.Rows, v view) error {
	var name ddl.Name
	into := append([]any{&name.Schema, &name.Table}, v.into...)
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if found[name] == nil {
			found[name] = &Definition{Name: name}
		}
		v.add(found[name])
	}
	return rows.Err()
}

func tableView() view {
	var kind, engine, options sql.NullString
	return view{
		name: "tables", schemaColumn: "table_schema", tableColumn: "table_name", columns: "table_type, engine, create_options",
		into: []any{&kind, &engine, &options},
		add: func(t *Definition) {
			t.Type = kind.String
			t.Engine = engine.String
			t.Partitioned = strings.Contains(options.String, "partitioned")
		},
	}
}

// Each of these SQL expressions is true on the servers that run its comment.
const (
	onMariaDB = "/*M! 1 + */ 0"
	onMySQL8  = "/*!80000 1 + */ 0"
)

// MySQL 8 escapes an expression once more than it was written.
var unescapeExpression = strings.NewReplacer(`\\`, `\`, `\'`, `'`)

func columnView() view {
	var c Column
	var extra string
	var shownDefault sql.NullString
	var isMariaDB, isMySQL8 bool
	return view{
		name: "columns", schemaColumn: "table_schema", tableColumn: "table_name", rest: "ORDER BY ordinal_position",
		columns: `column_name, data_type, column_type, IFNULL(character_set_name, ''), IFNULL(collation_name, ''),
			IFNULL(character_octet_length, 0), IFNULL(numeric_precision, 0), COALESCE(numeric_scale, datetime_precision, 0),
			is_nullable = 'YES', IFNULL(extra, ''), IFNULL(generation_expression, ''), column_default, ` + onMariaDB + ", " + onMySQL8,
		into: []any{
			&c.Name, &c.DataType, &c.FullType, &c.Charset, &c.Collation, &c.Bytes, &c.Precision, &c.Scale,
			&c.Nullable, &extra, &c.Expression, &shownDefault, &isMariaDB, &isMySQL8,
		},
		add: func(t *Definition) {
			c.Charset = NormalCharset(c.Charset)
			c.Unsigned = !strings.Contains(c.FullType, "'") && strings.Contains(c.FullType, "unsigned")
			c.AutoIncrement = strings.Contains(extra, "auto_increment")
			c.Virtual = strings.Contains(extra, "VIRTUAL")
			c.Invisible = strings.Contains(extra, "INVISIBLE")
			c.SelfUpdating = strings.Contains(strings.ToLower(extra), "on update")
			c.Generated = c.Expression != ""
			c.RowPeriod = c.Expression == "ROW START" || c.Expression == "ROW END"
			if c.RowPeriod {
				c.Expression = ""
			} else if isMySQL8 {
				c.Expression = unescapeExpression.Replace(c.Expression)
			}
			if isMariaDB {
				c.readMariaDBDefault(shownDefault)
			} else {
				c.readMySQLDefault(shownDefault, extra, isMySQL8)
			}
			t.Columns = append(t.Columns, c)
		},
	}
}

func indexView() view {
	var index, column, expression string
	var unique, prefix, hashed, descending bool
	return view{
		name: "statistics", schemaColumn: "table_schema", tableColumn: "table_name",
		columns: `index_name, IFNULL(column_name, ''), COALESCE(/*!80013 expression, */ ''),
			non_unique = 0, sub_part IS NOT NULL, index_type = 'HASH', collation <=> 'D'`,
		rest: "ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
		into: []any{&index, &column, &expression, &unique, &prefix, &hashed, &descending},
		add: func(t *Definition) {
			number := t.column(column)
			if number >= 0 {
				t.Columns[number].Indexed = true
			}
			if expression != "" {
				t.IndexExpressions = append(t.IndexExpressions, unescapeExpression.Replace(expression))
			}
			if !unique {
				return
			}
			if len(t.Uniques) == 0 || t.Uniques[len(t.Uniques)-1].Name != index {
				t.Uniques = append(t.Uniques, Index{Name: index, Hashed: hashed})
			}
			x := &t.Uniques[len(t.Uniques)-1]
			x.Columns = append(x.Columns, number)
			x.Prefix = x.Prefix || prefix
			x.Descending = x.Descending || descending
		},
	}
}

func checkView() view {
	var name string
	return view{
		name: "table_constraints", schemaColumn: "table_schema", tableColumn: "table_name", columns: "constraint_name",
		rest: "AND constraint_type = 'CHECK'", into: []any{&name},
		add: func(t *Definition) {
			// MariaDB names a column's own check after the column.
			i := t.column(name)
			if i >= 0 && t.Columns[i].isJSONText() {
				t.Columns[i].CheckedJSON = true
			} else {
				t.Checks++
			}
		},
	}
}

func triggerView() view {
	return view{
		name: "triggers", schemaColumn: "event_object_schema", tableColumn: "event_object_table", columns: "1",
		into: []any{new(int)}, add: func(t *Definition) { t.Triggers++ },
	}
}

// Tables lists a server's tables outside the system schemas.
func Tables(ctx context.Context, q server.Querier) ([]ddl.Name, error) {
	rows, err := server.Query(ctx, q, "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type <> 'VIEW'"+
		" AND table_schema"+rules.NotSystem+" ORDER BY 1, 2")
	names := make([]ddl.Name, len(rows))
	for i, row := range rows {
		names[i] = NameIn(row)
	}
	return names, err
}

// NameIn returns the table that a row of information_schema is about.
func NameIn(row server.Row) ddl.Name {
	return ddl.Name{Schema: row.Text("table_schema"), Table: row.Text("table_name")}
}
