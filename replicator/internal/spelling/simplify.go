package spelling

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Each rule in this file turns one server's way to print something into another's that means the same.

var (
	zero     = item{kind: number, text: "0"}
	nullWord = item{kind: word, text: "null"}
)

func isZero(it item) bool { return it.kind == number && it.text == "0" }

func constant(it item) item {
	switch {
	case it.is("true"):
		return item{kind: number, text: "1"}
	case it.is("false"):
		return zero
	case it.is("current_timestamp"):
		return item{kind: call, text: "now"}
	}
	return it
}

// prefixed handles a string after a word, such as DATE'2001-02-03'. Only MySQL 8 prints every string's character set.
func (r Reader) prefixed(prefix string, text item) item {
	switch {
	case !strings.HasPrefix(prefix, "_"), prefix == "_binary" && !r.AcrossVersions:
		return item{kind: operation, text: prefix, items: []item{text}}
	case prefix == "_latin1" && !utf8.ValidString(text.text):
		text.text, _ = charmap.Windows1252.NewDecoder().String(text.text) // Every byte has a character.
	}
	return text
}

// operate builds an operation, in the one form that is chosen for all the ways to print it.
func operate(operator string, operands ...item) item {
	left, right := at(operands, 0), at(operands, 1)
	switch {
	case operator == "mod":
		operator = "%"
	case operator == "not":
		operands = []item{condition(left)}
	case operator == "and", operator == "or", operator == "xor":
		operands = slices.Concat(terms(operator, condition(left)), terms(operator, condition(right)))
	case operator == "=" && isRow(left) && isRow(right) && len(left.items) == len(right.items): // MySQL prints (a, b) = (1, 2) in pairs.
		all := operate("=", left.items[0], right.items[0])
		for i := 2; i < len(left.items); i += 2 {
			all = operate("and", all, operate("=", left.items[i], right.items[i]))
		}
		return all
	case (operator == "=" || operator == "<>") && isZero(left) && !isZero(right):
		return operate(operator, right, left)
	case operator == "=" && isZero(right): // MySQL 8 prints NOT a as 0 = a.
		return operate("not", left)
	case operator == "is" && right.is("false") && isSubqueryTest(left): // MySQL 8 prints NOT EXISTS so.
		return operate("not", left)
	case operator == "is" && right.is("true", "false"):
		operands = []item{condition(left), right}
	}
	return item{kind: operation, text: operator, items: operands}
}

func isRow(it item) bool { return it.kind == group && at(it.items, 1).is(",") }

// terms flattens a chain of one operator.
func terms(operator string, it item) []item {
	if it.isOperation(operator) {
		return it.items
	}
	return []item{it}
}

// condition drops the comparison with 0 that newer servers add to a value that is used as a condition.
func condition(it item) item {
	if it.isOperation("<>") && isZero(at(it.items, 1)) {
		return it.items[0]
	}
	return it
}

func isSubqueryTest(it item) bool {
	return it.kind == call && it.text == "exists" || it.isOperation("in") && at(at(it.items, 1).items, 0).is("select")
}

var synonyms = map[string]string{
	"lcase": "lower", "ucase": "upper", "octet_length": "length", "current_timestamp": "now", "day": "dayofmonth", "ceil": "ceiling",
	"st_geomfromtext": "st_geometryfromtext", "st_geomfromwkb": "st_geometryfromwkb", "st_aswkb": "st_asbinary",
	"geomcollection": "geometrycollection", "json_merge": "json_merge_preserve", "var_pop": "variance", "stddev": "std",
}

// call builds a call of a built-in function. The arguments have commas between them.
func (r Reader) call(function string, arguments []item) item {
	function = cmp.Or(synonyms[function], function)
	first := at(arguments, 0)
	count := len(arguments)
	switch {
	case function == "isnull":
		return operate("is", first, nullWord)
	case function == "regexp_like" && count == 3:
		return operate("regexp", first, arguments[2])
	case function == "mod" && count == 3:
		return operate("%", first, arguments[2])
	case function == "now" && isZero(first):
		arguments = nil
	case function == "exists" && at(arguments, count-2).is("limit") && arguments[count-1].text == "1": // MariaDB adds it.
		arguments = arguments[:count-2]
	case function == "convert" && r.AcrossVersions && count == 3 && arguments[2].is("utf8mb3", "utf8mb4"):
		return first // MySQL 5.7 does not print the conversions that it adds by itself.
	case (function == "nextval" || function == "lastval") && first.kind == path && len(first.items) == 2:
		sequence := r.rename(ddl.Name{Schema: first.items[0].text, Table: first.items[1].text})
		arguments = []item{{kind: name, text: sequence.Quoted()}}
	}
	return item{kind: call, text: function, items: arguments}
}

// simplifyClauses works on the parsed items of a query or a CASE.
// In GROUP BY and ORDER BY, servers print a selected column by its alias, by its number or in full.
func simplifyClauses(items []item) []item {
	selected := map[string]item{} // by alias, and by number
	columns := 0
	var inList, inOrder bool
	for i, it := range items {
		before := at(items, i-1)
		switch {
		case it.is("select"):
			inList = columns == 0
			inOrder = false
		case it.is("from", "having", "limit"):
			inList = false
			inOrder = false
		case it.is("by"):
			inOrder = true
		case before.is("where", "on", "having", "when"):
			items[i] = condition(it)
		case inList && before.is("as"):
			columns++
			expression := at(items, i-2)
			selected[it.String()] = expression
			selected[strconv.Itoa(columns)] = expression
		case inOrder && before.is("by", ",") && selected[it.String()].kind != none:
			items[i] = selected[it.String()]
		}
	}
	return items
}
