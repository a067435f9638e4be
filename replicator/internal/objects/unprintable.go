package objects

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// SHOW CREATE TABLE does not print every value as it is. It gives a question mark for an emoji in a member of an ENUM or SET,
// and most servers do so in a default too. It gives only six digits of a FLOAT. This file asks the source for the true values.

// wideCharsets hold characters that SHOW CREATE cannot print.
var wideCharsets = []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030", "binary"}

// doubt is a value in a column's definition that may not be the true one.
type doubt struct {
	table  *table
	column int
	// The value is the column's words from start to end.
	start, end int
	isMember   bool
	// query gives the true value as its column `value`, or no row or NULL if the source cannot tell.
	query string
}

func (p *planner) restoreUnprintable(ctx context.Context, tables []*table) error {
	var doubts []doubt
	var queries []string
	for _, t := range tables {
		for i := range t.columns {
			for _, d := range p.doubtsIn(t, i) {
				doubts = append(doubts, d)
				queries = append(queries, d.query)
			}
		}
	}
	answers, err := server.QueryEach(ctx, p.Source, queries)
	// An edit moves the words after it, so the last doubt is settled first.
	for i, answer := range slices.Backward(answers) {
		value, isKnown := "", false
		if len(answer.Rows) > 0 {
			value, isKnown = answer.Rows[0].Lookup("value")
		}
		doubts[i].settle(value, isKnown)
	}
	return err
}

// doubtsIn returns the doubts about one column, in the order of its words.
func (p *planner) doubtsIn(t *table, i int) (doubts []doubt) {
	column := t.columns[i]
	hasQuestionMark := func(w word) bool { return w.Kind == ddl.String && strings.Contains(w.Text, "?") }
	isFloat := column.at(1).Is("float")
	if !isFloat && !slices.ContainsFunc(column, hasQuestionMark) {
		return nil
	}
	part, _ := t.Widest.Definition.Part("column " + strings.ToLower(column[0].Text))
	charset := charsetOf(part.Traits[spelling.ColumnCollation])
	isWide := slices.Contains(wideCharsets, charset)
	read := valueReader{table: t.Widest.Name.Quoted() + " AS t", column: "t." + column[0].sql, format: "CAST(CONVERT(%s USING utf8mb4) AS BINARY)"}
	switch {
	case isFloat:
		read.format = "%s * 1e0"
	case charset == "binary":
		read.format = "CAST(%s AS BINARY)"
	}
	const firstMember = 3 // The name, the type and a parenthesis come before it.
	hasMembers := column.at(1).Is("enum") || column.at(1).Is("set")
	if hasMembers && isWide {
		start := firstMember
		for n, member := range column.list() {
			if hasQuestionMark(member.at(0)) {
				query := read.member(n, column.at(1).Is("set"), p.SourceInfo.Flavor)
				doubts = append(doubts, doubt{table: t, column: i, start: start, end: start + 1, isMember: true, query: query})
			}
			start += len(member) + 1
		}
	}
	start, end := defaultOf(column)
	number, _ := strconv.ParseFloat(strings.Trim(column[start:end].String(), "'"), 64)
	mayHideEmoji := isWide && hasQuestionMark(column.at(start)) && !p.SourceInfo.IsMySQL(8, 0, 33)
	if isFloat && number != 0 || mayHideEmoji {
		doubts = append(doubts, doubt{table: t, column: i, start: start, end: end, query: read.defaultValue()})
	}
	return doubts
}

// valueReader spells the queries for the true values of one column. Its format converts a value for the result.
type valueReader struct{ table, column, format string }

// noRow is a FROM clause that gives one row in which all the table's columns are NULL.
func (r valueReader) noRow() string { return "(SELECT 1) AS one LEFT JOIN " + r.table + " ON FALSE" }

// defaultValue finds nothing for a column that is NOT NULL in an empty table.
func (r valueReader) defaultValue() string {
	value := fmt.Sprintf(r.format, "DEFAULT("+r.column+")")
	return fmt.Sprintf("SELECT COALESCE((SELECT %s FROM %s), (SELECT %[1]s FROM %[3]s LIMIT 1)) AS value", value, r.noRow(), r.table)
}

// member returns the query for the n-th member, counted from 0. MySQL shows it only in a row that has it.
func (r valueReader) member(n int, isSet bool, flavor server.Flavor) string {
	number := uint64(n + 1)
	if isSet {
		number = 1 << n
	}
	if flavor == server.MariaDB {
		// The second row of a recursive query is stored in the type of the first.
		return fmt.Sprintf("WITH RECURSIVE r (step, label) AS (SELECT 0, %s FROM %s UNION ALL SELECT 1, %d FROM r WHERE step = 0) "+
			"SELECT %s AS value FROM r WHERE step = 1", r.column, r.noRow(), number, fmt.Sprintf(r.format, "label"))
	}
	label, condition := r.column, fmt.Sprintf("%s + 0 = %d", r.column, number)
	if isSet {
		label = fmt.Sprintf("SUBSTRING_INDEX(SUBSTRING_INDEX(%s, ',', 1 + BIT_COUNT(%[1]s & %d)), ',', -1)", r.column, number-1)
		condition = fmt.Sprintf("%s & %d", r.column, number)
	}
	return fmt.Sprintf("SELECT %s AS value FROM %s WHERE %s LIMIT 1", fmt.Sprintf(r.format, label), r.table, condition)
}

// settle puts the true value in the column's definition, or says that it is not known.
func (d doubt) settle(value string, isKnown bool) {
	t := d.table
	column := t.columns[d.column]
	name, dataType := column[0].Text, column[1]
	switch {
	case isKnown:
		t.columns[d.column] = column.replaced(d.start, d.end, literal(value))
	case dataType.Is("float"): // The printed value is right to six digits.
	case d.isMember || dataType.Is("enum") || dataType.Is("set"):
		if len(t.problems) == 0 {
			t.refuse(fixByHand, "the source prints a question mark in a member of column %s, and no row shows whether that stands for an emoji", name)
		}
	default:
		t.warn("if it does, set the default on the target after the copy",
			"the source prints a question mark in the default of column %s, and the table has no row to show whether that stands for an emoji", name)
	}
}
