package verify

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/schema"
)

// table builds the queries that compare one target table with its source tables.
type table struct {
	to     ddl.Name
	from   []ddl.Name
	key    []*schema.Column // the leading key columns that ranges can be cut on; none means one range
	digest string           // an expression for a row's hash
}

// bound is a key's values, as the server spells them.
type bound []string

// keyRange is the keys above after, up to and including last. A nil bound is no limit.
type keyRange struct{ after, last bound }

var (
	numbers = []string{"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year"}
	texts   = []string{"char", "varchar", "binary", "varbinary", "date", "datetime", "timestamp"}
)

// newTable takes oldJSON to mean that one of the servers is MySQL 5.7.
func newTable(from []ddl.Name, source, target *schema.Definition, oldJSON bool) *table {
	t := &table{to: target.Name, from: from}
	if key := source.Key(); key != nil {
		for _, i := range key.Columns {
			c := &source.Columns[i]
			if !slices.Contains(numbers, c.DataType) && !slices.Contains(texts, c.DataType) || c.Collation != target.Column(c.Name).Collation {
				break
			}
			t.key = append(t.key, c)
		}
	}
	values := []string{"''"}
	for i := range source.Columns {
		// MySQL respells the JSON text that it is given, so MariaDB's cannot be compared with it.
		if c := &source.Columns[i]; !c.Virtual && (c.DataType == "json" || target.Column(c.Name).DataType != "json") {
			values = append(values, "IFNULL("+bytesOf(c, oldJSON)+", 'N')")
		}
	}
	t.digest = "CAST(CONV(LEFT(SHA2(CONCAT(" + strings.Join(values, ", ") + "), 256), 15), 16, 10) AS UNSIGNED)"
	return t
}

// bytesOf returns an expression for a value's exact bytes that shows where they end.
func bytesOf(c *schema.Column, oldJSON bool) string {
	value := server.Quote(c.Name)
	switch c.DataType {
	case "float", "double":
		value += " * 1e0" // a FLOAT prints only six digits
	case "enum", "set", "bit":
		value = "CAST(" + value + " AS UNSIGNED)"
	case "year", "tinyint", "smallint", "mediumint", "int", "bigint", "decimal":
		value += " + 0" // without ZEROFILL
	case "json":
		value = "CONVERT(" + value + " USING utf8mb4)"
		if oldJSON { // it prints 4.0 as 4
			value = "REPLACE(REPLACE(REPLACE(CONCAT(" + value + ", ','), '.0,', ','), '.0]', ']'), '.0}', '}')"
		}
	}
	value = "CAST(" + value + " AS BINARY)"
	if c.Bytes > 1<<16 || c.DataType == "json" {
		return "CAST(SHA2(" + value + ", 256) AS BINARY)" // so that a row stays under max_allowed_packet
	}
	return fmt.Sprintf("CONCAT(LENGTH(%s), ':', %[1]s)", value)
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
		name, value, operator := server.Quote(c.Name), literal(c, b[i]), leading
		if i == len(t.key)-1 {
			operator = final
		}
		terms = append(terms, equal+name+operator+value)
		equal += name + " = " + value + " AND "
	}
	return " AND (" + strings.Join(terms, " OR ") + ")"
}

func (t *table) where(name ddl.Name, r keyRange) string {
	clause := " FROM " + name.Quoted() + " WHERE TRUE"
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
		names = append(names, server.Quote(c.Name))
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

// sum does not depend on the rows' order, and those of shards add up.
type sum struct {
	rows   int64
	hashes big.Int
}

func (s *sum) equal(o *sum) bool { return s.rows == o.rows && s.hashes.Cmp(&o.hashes) == 0 }

func (t *table) sum(ctx context.Context, conn *sql.Conn, r keyRange, names ...ddl.Name) (*sum, error) {
	total := &sum{}
	for _, name := range names {
		var rows int64
		var text string
		if err := conn.QueryRowContext(ctx, "SELECT COUNT(*), IFNULL(SUM("+t.digest+"), 0)"+t.where(name, r)).Scan(&rows, &text); err != nil {
			return nil, err
		}
		hashes, ok := new(big.Int).SetString(text, 10)
		if !ok {
			return nil, fmt.Errorf("the checksum of %s is not a number", name)
		}
		total.rows += rows
		total.hashes.Add(&total.hashes, hashes)
	}
	return total, nil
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
