package verify

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// table builds the queries that compare one target table with its source tables.
type table struct {
	to   ddl.Name
	from []ddl.Name
	// isPart says that the target's table also has the rows of filtered shards. Then from has one name.
	isPart bool
	// hasHistory says that it is one of MariaDB's system-versioned tables, whose old rows are compared too.
	hasHistory bool
	key        []*schema.Column // the leading key columns that ranges can be cut on; none means one range

	// digest is an expression for a row's hash. digestWithoutJSON leaves out the columns in json.
	digest, digestWithoutJSON string
	json                      []jsonColumn
	// readsJSON is set once the servers' own hashes have differed, which may be only for how they print a document.
	readsJSON bool
}

// bound is a key's values, as the server spells them.
type bound []string

// keyRange is the keys above after, up to and including last. A nil bound is no limit.
type keyRange struct{ after, last bound }

var (
	numbers = []string{"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year"}
	texts   = []string{"char", "varchar", "binary", "varbinary", "date", "datetime", "timestamp"}
)

// newTable compares the columns that source lists. It takes sameJSON to mean that the two servers print documents alike.
func newTable(from []ddl.Name, source, target *schema.Definition, sameJSON bool) *table {
	const versioned = "SYSTEM VERSIONED"
	t := &table{to: target.Name, from: from, hasHistory: source.Type == versioned && target.Type == versioned}
	var values, documents []string
	for i := range source.Columns {
		c := &source.Columns[i]
		isJSON := c.DataType == "json" || target.Column(c.Name).DataType == "json"
		switch {
		case c.Virtual: // Its expression is compared with the definition.
		case c.RowPeriod && c.DataType == "bigint": // It holds the server's own transaction ids.
		case isJSON && !sameJSON:
			t.json = append(t.json, jsonColumn{name: c.Name, parsed: c.DataType != "json"})
			documents = append(documents, bytesOf(&schema.Column{Name: c.Name, DataType: "json"}))
		default:
			values = append(values, bytesOf(c))
		}
	}
	if t.hasHistory && !slices.ContainsFunc(source.Columns, func(c schema.Column) bool { return c.RowPeriod }) {
		values = append(values, "CAST(row_start AS BINARY)", "CAST(row_end AS BINARY)")
	}
	t.digest, t.digestWithoutJSON = digestOf(slices.Concat(values, documents)), digestOf(values)
	return t
}

// rangeKey returns the leading columns of the source's key that sort alike on the target, and that are compared.
func rangeKey(source, compared, target *schema.Definition) []*schema.Column {
	key := source.Key()
	if key == nil {
		return nil
	}
	var columns []*schema.Column
	for _, i := range key.Columns {
		c := &source.Columns[i]
		isOrdered := slices.Contains(numbers, c.DataType) || slices.Contains(texts, c.DataType)
		if !isOrdered || c.RowPeriod || !hasColumn(compared, c.Name) || spelling.Collation(c.Collation) != spelling.Collation(target.Column(c.Name).Collation) {
			break
		}
		columns = append(columns, c)
	}
	return columns
}

func hasColumn(d *schema.Definition, name string) bool {
	return slices.ContainsFunc(d.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

func literal(c *schema.Column, value string) string {
	switch {
	case slices.Contains(numbers, c.DataType):
		return value
	case c.Charset != "":
		return fmt.Sprintf("CONVERT(_utf8mb4 x'%x' USING %s) COLLATE %s", value, c.Charset, c.Collation)
	case strings.HasSuffix(c.DataType, "binary"):
		return fmt.Sprintf("x'%x'", value)
	}
	return "'" + value + "'"
}

// compare spells out a comparison of keys, in the form that can use the index.
func (t *table) compare(b bound, leading, final string) string {
	var terms []string
	equal := ""
	for i, c := range t.key {
		name, value, operator := quote.Name(c.Name), literal(c, b[i]), leading
		if i == len(t.key)-1 {
			operator = final
		}
		terms = append(terms, equal+name+operator+value)
		equal += name + " = " + value + " AND "
	}
	return " AND (" + strings.Join(terms, " OR ") + ")"
}

func (t *table) where(name ddl.Name, r keyRange) string {
	clause := " FROM " + name.Quoted()
	if t.hasHistory {
		clause += " FOR SYSTEM_TIME ALL"
	}
	clause += " WHERE TRUE"
	if r.after != nil {
		clause += t.compare(r.after, " > ", " > ")
	}
	if r.last != nil {
		clause += t.compare(r.last, " < ", " <= ")
	}
	return clause
}

func (t *table) keyNames() string {
	var names []string
	for _, c := range t.key {
		names = append(names, quote.Name(c.Name))
	}
	return strings.Join(names, ", ")
}

// cut returns the start of a range, with about so many of the source's rows in it.
func (t *table) cut(ctx context.Context, source *sql.Conn, r keyRange, rows int) (first keyRange, isAll bool, err error) {
	if len(t.key) == 0 {
		return r, true, nil
	}
	last, into := make(bound, len(t.key)), make([]any, len(t.key))
	for i := range into {
		into[i] = &last[i]
	}
	err = source.QueryRowContext(ctx, fmt.Sprintf("SELECT %s%s ORDER BY %[1]s LIMIT 1 OFFSET %[3]d", t.keyNames(), t.where(t.from[0], r), rows-1)).Scan(into...)
	// A value that does not survive the trip to UTF-8 could yield itself again.
	if errors.Is(err, sql.ErrNoRows) || err == nil && (slices.Equal(last, r.last) || slices.Equal(last, r.after)) {
		return r, true, nil
	}
	return keyRange{r.after, last}, false, err
}

// describe words a range for people.
func (t *table) describe(r keyRange) string {
	spell := func(b bound) string {
		values := slices.Clone(b)
		for i, c := range t.key {
			if strings.HasSuffix(c.DataType, "binary") {
				values[i] = literal(c, b[i])
			} else if !slices.Contains(numbers, c.DataType) {
				values[i] = strconv.Quote(b[i])
			}
		}
		return parenthesize(strings.Join(values, ", "), len(b))
	}
	var limits []string
	if r.after != nil {
		limits = append(limits, parenthesize(t.keyNames(), len(t.key))+" > "+spell(r.after))
	}
	if r.last != nil {
		limits = append(limits, parenthesize(t.keyNames(), len(t.key))+" <= "+spell(r.last))
	}
	if limits == nil {
		return "the whole table"
	}
	return strings.Join(limits, " AND ")
}

func parenthesize(list string, length int) string {
	if length > 1 {
		return "(" + list + ")"
	}
	return list
}
