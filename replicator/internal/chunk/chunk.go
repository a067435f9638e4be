// Package chunk cuts a table into ranges of its key, so that a long read can be done in short queries.
//
// It knows nothing of what is done with the rows. Package verify compares them a range at a time.
package chunk

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Key is the leading columns of a table's key. A table with an empty Key is one range.
type Key []*schema.Column

// Bound has a value for each column of a Key, as the server prints it in UTF-8.
type Bound []string

// Range is the keys above After, up to and including Last. A nil Bound is no limit, so the zero Range is the whole table.
type Range struct{ After, Last Bound }

// Follows reports whether r begins exactly where another range ends.
func (r Range) Follows(before Range) bool {
	return r.After != nil && slices.Equal(before.Last, r.After)
}

// These are the types whose values sort in the same way as the literals that stand for them.
var (
	numberTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year"}
	stringTypes = []string{"char", "varchar", "binary", "varbinary", "date", "datetime", "timestamp"}
)

// KeyOf returns the leading columns of a table's key on which ranges can be cut, for as long as accept allows them.
func KeyOf(table *schema.Definition, accept func(*schema.Column) bool) Key {
	index := table.Key()
	if index == nil {
		return nil
	}
	var key Key
	for _, i := range index.Columns {
		column := &table.Columns[i]
		isOrdered := isNumber(column) || slices.Contains(stringTypes, column.DataType)
		if !isOrdered || column.RowPeriod || !accept(column) {
			break
		}
		key = append(key, column)
	}
	return key
}

func isNumber(c *schema.Column) bool { return slices.Contains(numberTypes, c.DataType) }
func isBinary(c *schema.Column) bool { return strings.HasSuffix(c.DataType, "binary") }

// First returns the start of a range, with about the given number of rows in it. If that is all of r, isAll is true.
// The argument from is what follows FROM in a query of the table.
func (k Key) First(ctx context.Context, q server.Querier, from string, r Range, rows int) (first Range, isAll bool, err error) {
	if len(k) == 0 {
		return r, true, nil
	}
	last := make(Bound, len(k))
	into := make([]any, len(k))
	for i := range into {
		into[i] = &last[i]
	}
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %[1]s LIMIT 1 OFFSET %[4]d", k.names(), from, k.Condition(r), rows-1)
	err = q.QueryRowContext(ctx, query).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return r, true, nil
	}
	if err != nil {
		return Range{}, false, err
	}
	// A value that is changed by its conversion to UTF-8 can come back as the next bound, and the cutting would never end.
	if slices.Equal(last, r.Last) || slices.Equal(last, r.After) {
		return r, true, nil
	}
	return Range{After: r.After, Last: last}, false, nil
}

// Condition returns an SQL condition that selects the rows of a range.
func (k Key) Condition(r Range) string {
	condition := "TRUE"
	if r.After != nil {
		condition += " AND " + k.comparison(r.After, " > ", " > ")
	}
	if r.Last != nil {
		condition += " AND " + k.comparison(r.Last, " < ", " <= ")
	}
	return condition
}

// comparison compares the key with a bound one column at a time, because a server may not use the index for (a, b) > (1, 2).
func (k Key) comparison(b Bound, leadingOperator, lastOperator string) string {
	var terms []string
	equalSoFar := ""
	for i, column := range k {
		name := quote.Name(column.Name)
		value := literal(column, b[i])
		operator := leadingOperator
		if i == len(k)-1 {
			operator = lastOperator
		}
		terms = append(terms, equalSoFar+name+operator+value)
		equalSoFar += name + " = " + value + " AND "
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

func literal(c *schema.Column, value string) string {
	switch {
	case isNumber(c):
		return value
	case c.Charset != "":
		return fmt.Sprintf("CONVERT(_utf8mb4 x'%x' USING %s) COLLATE %s", value, c.Charset, c.Collation)
	case isBinary(c):
		return fmt.Sprintf("x'%x'", value)
	}
	return "'" + value + "'"
}

func (k Key) names() string {
	var names []string
	for _, column := range k {
		names = append(names, quote.Name(column.Name))
	}
	return strings.Join(names, ", ")
}

// Describe returns a range as people read it. The text holds key values, so it must not be logged.
func (k Key) Describe(r Range) string {
	names := k.parenthesize(k.names())
	var limits []string
	if r.After != nil {
		limits = append(limits, names+" > "+k.describeBound(r.After))
	}
	if r.Last != nil {
		limits = append(limits, names+" <= "+k.describeBound(r.Last))
	}
	if limits == nil {
		return "the whole table"
	}
	return strings.Join(limits, " AND ")
}

func (k Key) describeBound(b Bound) string {
	values := make([]string, len(k))
	for i, column := range k {
		if isNumber(column) || isBinary(column) {
			values[i] = literal(column, b[i])
		} else {
			values[i] = strconv.Quote(b[i])
		}
	}
	return k.parenthesize(strings.Join(values, ", "))
}

func (k Key) parenthesize(list string) string {
	if len(k) > 1 {
		return "(" + list + ")"
	}
	return list
}
