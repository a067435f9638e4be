package objects

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// tableText is what SHOW CREATE prints for a table or a sequence, in parts that can be edited.
type tableText struct {
	// head is CREATE TABLE and the name.
	head words
	// columns come first in the parentheses, and then the indexes and constraints. A sequence has neither.
	columns, constraints []words
	// options includes the partitions.
	options words
}

func parseTable(text string) tableText {
	const headLength = 3
	all := splitWords(text)
	t := tableText{head: all[:min(headLength, len(all))], options: all.from(headLength)}
	if !t.options.startsWith("(") {
		return t
	}
	for _, item := range t.options.list() {
		if item.at(0).Kind == ddl.QuotedName {
			t.columns = append(t.columns, item)
		} else {
			t.constraints = append(t.constraints, item)
		}
	}
	t.options = t.options.from(t.options.after(0))
	return t
}

func (t tableText) String() string {
	var lines []string
	for _, item := range slices.Concat(t.columns, t.constraints) {
		lines = append(lines, item.String())
	}
	if lines == nil {
		return t.head.String() + " " + t.options.String()
	}
	return t.head.String() + " (\n  " + strings.Join(lines, ",\n  ") + "\n) " + t.options.String()
}

func (t tableText) engine() string { return t.options.option("ENGINE").last().Text }

func (t tableText) hasPrimaryKey() bool {
	return slices.ContainsFunc(t.constraints, func(c words) bool { return c.startsWith("PRIMARY", "KEY") })
}

// isIndex reports whether a constraint is an index of any kind.
func isIndex(constraint words) bool {
	return constraint.has("KEY") && !constraint.has("FOREIGN", "KEY")
}

// firstColumn returns the first name in the first parentheses, in lower case. It is empty for an expression.
func firstColumn(constraint words) string {
	first := constraint.at(constraint.find("(") + 1)
	if first.Kind != ddl.QuotedName {
		return ""
	}
	return strings.ToLower(first.Text)
}

// defaultOf returns where a column's default value starts and ends. The two are equal if it has none.
func defaultOf(column words) (start, end int) {
	start = min(column.find("DEFAULT")+1, len(column))
	end = column.after(start)
	for column.at(end).joined { // These are the rest of a number, or a function's arguments.
		end = column.after(end)
	}
	return start, end
}
