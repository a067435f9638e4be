// Package schema pairs each table in the binlog with its table on the target, and proves that the two agree.
package schema

import (
	"context"
	"database/sql"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/ddl"
)

// Definition is a table as one server describes it.
type Definition struct {
	ddl.Name
	Type     string // BASE TABLE, VIEW, SEQUENCE or SYSTEM VERSIONED
	Engine   string
	Columns  []Column
	Uniques  []Index // the primary key first, if there is one
	Triggers int
}

// Column is one column of a Definition.
type Column struct {
	Name               string
	DataType           string // such as varchar
	FullType           string // such as varchar(20), or enum('a','b')
	Charset, Collation string // empty for binary and for other types
	Bytes              int64  // the most that a string holds
	Precision, Scale   int
	Nullable           bool
	Unsigned           bool
	AutoIncrement      bool
	Generated, Virtual bool
	RowPeriod          bool // the start or the end of a MariaDB row's version
	SelfUpdating       bool // ON UPDATE CURRENT_TIMESTAMP
}

// Index is a unique index.
type Index struct {
	Name    string
	Columns []int // -1 for an expression
	Prefix  bool  // it holds only the start of some value
	Hashed  bool  // MariaDB keeps it in a hidden column
}

// IsPrimary reports whether x is the primary key.
func (x Index) IsPrimary() bool { return x.Name == "PRIMARY" }

func (d *Definition) column(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Column returns the column of a name, which d must have.
func (d *Definition) Column(name string) *Column { return &d.Columns[d.column(name)] }

// Key returns the index that names each row, or nil.
func (d *Definition) Key() *Index {
	for i, x := range d.Uniques {
		loose := func(c int) bool { return c < 0 || d.Columns[c].Nullable || d.Columns[c].Virtual }
		if (x.IsPrimary() || !x.Prefix && !x.Hashed) && !slices.ContainsFunc(x.Columns, loose) {
			return &d.Uniques[i]
		}
	}
	return nil
}

// Describe reads the definitions of tables. Those that the server lacks, or hides from this account, are left out.
func Describe(ctx context.Context, q server.Querier, names []ddl.Name) (map[ddl.Name]*Definition, error) {
	bySchema := map[string][]any{}
	for _, name := range names {
		bySchema[name.Schema] = append(bySchema[name.Schema], name.Table)
	}
	d := describer{q: q, found: map[ddl.Name]*Definition{}}
	for schema, tables := range bySchema {
		d.args = append([]any{schema}, tables...)
		for _, read := range []func(context.Context) error{d.tables, d.columns, d.indexes, d.triggers} {
			if err := read(ctx); err != nil {
				return nil, err
			}
		}
	}
	// MySQL 5.7 lists a table, but not its columns, to an account with any global privilege.
	maps.DeleteFunc(d.found, func(_ ddl.Name, t *Definition) bool { return len(t.Columns) == 0 })
	return d.found, nil
}

type describer struct {
	q     server.Querier
	args  []any // a schema and its tables
	found map[ddl.Name]*Definition
}

// each scans the rows of an information_schema view about the wanted tables, and calls use after each.
func (d *describer) each(ctx context.Context, view, prefix, columns, rest string, use func(*Definition), into ...any) error {
	query := "SELECT " + prefix + "_schema, " + prefix + "_table, " + columns + " FROM information_schema." + view +
		" WHERE " + prefix + "_schema = ? AND " + prefix + "_table IN (?" + strings.Repeat(",?", len(d.args)-2) + ") " + rest
	rows, err := d.q.QueryContext(ctx, strings.ReplaceAll(query, "table_table", "table_name"), d.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var name ddl.Name
	into = append([]any{&name.Schema, &name.Table}, into...)
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if d.found[name] == nil {
			d.found[name] = &Definition{Name: name}
		}
		use(d.found[name])
	}
	return rows.Err()
}

func (d *describer) tables(ctx context.Context) error {
	var kind, engine sql.NullString
	return d.each(ctx, "tables", "table", "table_type, engine", "",
		func(t *Definition) { t.Type, t.Engine = kind.String, engine.String }, &kind, &engine)
}

func (d *describer) columns(ctx context.Context) error {
	var c Column
	var extra, expression string
	return d.each(ctx, "columns", "table", `column_name, data_type, column_type, IFNULL(character_set_name, ''), IFNULL(collation_name, ''),
		IFNULL(character_octet_length, 0), IFNULL(numeric_precision, 0), COALESCE(numeric_scale, datetime_precision, 0),
		is_nullable = 'YES', IFNULL(extra, ''), IFNULL(generation_expression, '')`, "ORDER BY ordinal_position",
		func(t *Definition) {
			c.Charset = NormalCharset(c.Charset)
			c.Unsigned = !strings.Contains(c.FullType, "'") && strings.Contains(c.FullType, "unsigned")
			c.AutoIncrement, c.Virtual = strings.Contains(extra, "auto_increment"), strings.Contains(extra, "VIRTUAL")
			c.SelfUpdating = strings.Contains(strings.ToLower(extra), "on update")
			c.Generated, c.RowPeriod = expression != "", expression == "ROW START" || expression == "ROW END"
			t.Columns = append(t.Columns, c)
		}, &c.Name, &c.DataType, &c.FullType, &c.Charset, &c.Collation, &c.Bytes, &c.Precision, &c.Scale, &c.Nullable, &extra, &expression)
}

// NormalCharset gives a character set the one name that it has here, whatever a version calls it.
func NormalCharset(name string) string {
	switch name {
	case "utf8":
		return "utf8mb3"
	case "binary":
		return ""
	}
	return name
}

func (d *describer) indexes(ctx context.Context) error {
	var index, column string
	var prefix, hashed bool
	return d.each(ctx, "statistics", "table", "index_name, IFNULL(column_name, ''), sub_part IS NOT NULL, index_type = 'HASH'",
		"AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
		func(t *Definition) {
			if len(t.Uniques) == 0 || t.Uniques[len(t.Uniques)-1].Name != index {
				t.Uniques = append(t.Uniques, Index{Name: index, Hashed: hashed})
			}
			x := &t.Uniques[len(t.Uniques)-1]
			x.Columns, x.Prefix = append(x.Columns, t.column(column)), x.Prefix || prefix
		}, &index, &column, &prefix, &hashed)
}

func (d *describer) triggers(ctx context.Context) error {
	var one int
	return d.each(ctx, "triggers", "event_object", "1", "", func(t *Definition) { t.Triggers++ }, &one)
}

// labels returns the members of an ENUM or SET.
func (c *Column) labels() (labels []string) {
	for _, match := range quotedLabel.FindAllStringSubmatch(c.FullType, -1) {
		labels = append(labels, unescapeLabel.Replace(match[1]))
	}
	return labels
}

var (
	quotedLabel   = regexp.MustCompile(`'((?:[^']|'')*)'`)
	unescapeLabel = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// Tables lists a server's tables outside the given schemas.
func Tables(ctx context.Context, q server.Querier, except []string) ([]ddl.Name, error) {
	rows, err := server.Query(ctx, q, "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type <> 'VIEW'"+
		" AND table_schema NOT IN ('"+strings.Join(except, "','")+"') ORDER BY 1, 2")
	names := make([]ddl.Name, len(rows))
	for i, row := range rows {
		names[i] = ddl.Name{Schema: row.Text("table_schema"), Table: row.Text("table_name")}
	}
	return names, err
}
