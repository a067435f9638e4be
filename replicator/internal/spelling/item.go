package spelling

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// item is a token, a group in parentheses, or an expression that has been parsed.
type item struct {
	kind  itemKind
	text  string
	items []item // what a group holds, or the operands of an operation
}

type itemKind uint8

const (
	none      itemKind = iota
	word               // a keyword or a sign, in lower case
	name               // a quoted name
	number             // as it was written
	literal            // a string, with its escapes undone
	group              // items in parentheses
	path               // names with dots between them
	call               // a function and its arguments
	operation          // an operator and its operands
)

func (it item) is(words ...string) bool { return it.kind == word && slices.Contains(words, it.text) }

func (it item) isOperation(operator string) bool { return it.kind == operation && it.text == operator }

// String is equal for two items only if they mean the same.
func (it item) String() string {
	switch it.kind {
	case name:
		return "`" + strconv.Quote(strings.ToLower(it.text))
	case literal:
		return strconv.Quote(it.text)
	case group, call:
		return it.text + "(" + join(it.items) + ")"
	case path, operation:
		return it.text + "[" + join(it.items) + "]"
	}
	return it.text
}

func join(items []item) string {
	texts := make([]string, len(items))
	for i, it := range items {
		texts[i] = it.String()
	}
	return strings.Join(texts, " ")
}

// at returns the i-th item, or one of kind none.
func at(items []item, i int) item {
	if i < 0 || i >= len(items) {
		return item{}
	}
	return items[i]
}

// from returns the items from the i-th on, of which there may be none.
func from(items []item, i int) []item { return items[min(i, len(items)):] }

// find returns where some keywords first stand in a row, or len(items).
func find(items []item, words ...string) int {
	for i := range items {
		if startsWith(items[i:], words...) {
			return i
		}
	}
	return len(items)
}

func startsWith(items []item, words ...string) bool {
	return len(items) >= len(words) && slices.EqualFunc(items[:len(words)], words, func(it item, w string) bool { return it.is(w) })
}

// split cuts a list at its commas.
func split(items []item) [][]item {
	var parts [][]item
	for len(items) > 0 {
		end := find(items, ",")
		parts = append(parts, items[:end])
		items = from(items, end+1)
	}
	return parts
}

// read turns text that a server has printed into items, with each pair of parentheses as one group.
func read(text string) []item {
	open := [][]item{nil} // the groups that have not ended, innermost last
	end := 0
	closeGroup := func() {
		last := len(open) - 1
		open[last-1] = append(open[last-1], item{kind: group, items: open[last]})
		open = open[:last]
	}
	for _, t := range ddl.Tokens(text, ddl.Dialect{}) {
		switch {
		case t.Start < end: // It is the rest of a number or an operator.
		case t.Is("("):
			open = append(open, nil)
		case t.Is(")") && len(open) > 1:
			closeGroup()
		default:
			it, length := itemAt(t, text[t.Start:])
			open[len(open)-1] = append(open[len(open)-1], it)
			end = t.Start + length
		}
	}
	for len(open) > 1 {
		closeGroup()
	}
	return open[0]
}

var (
	hexNumber    = regexp.MustCompile(`^0x((?:[0-9a-fA-F]{2})+)$`)
	plainNumber  = regexp.MustCompile(`^\d+(\.\d+)?([eE][-+]?\d+)?\b`)
	longOperator = regexp.MustCompile(`^(<=>|<=|>=|<>|!=|<<|>>)`)
	escapes      = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\"`, `"`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1a")
)

// Unescape returns the value of a string, given what a server has printed between its quotes.
func Unescape(text string) string { return escapes.Replace(text) }

// itemAt returns the item that starts with a token, and its length in rest.
func itemAt(t ddl.Token, rest string) (item, int) {
	length := t.End - t.Start
	switch {
	case t.Kind == ddl.QuotedName:
		return item{kind: name, text: t.Text}, length
	case t.Kind == ddl.String:
		return item{kind: literal, text: Unescape(t.Text)}, length
	case t.Kind == ddl.Sign && longOperator.MatchString(rest):
		operator := longOperator.FindString(rest)
		return item{kind: word, text: operator}, len(operator)
	case rest[0] < '0' || rest[0] > '9': // It is a word.
	case hexNumber.MatchString(t.Text):
		bytes, _ := hex.DecodeString(t.Text[2:]) // The pattern lets only hex digits through.
		return item{kind: literal, text: string(bytes)}, length
	case plainNumber.MatchString(rest):
		digits := plainNumber.FindString(rest)
		return item{kind: number, text: strings.ToLower(digits)}, len(digits)
	}
	return item{kind: word, text: Collation(strings.ToLower(t.Text))}, length
}

// Collation gives a collation or a character set its present name. Older servers say utf8 for utf8mb3.
func Collation(name string) string {
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + strings.TrimPrefix(name, "utf8")
	}
	return name
}
