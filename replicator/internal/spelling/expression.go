package spelling

import "strings"

// Expression returns one form for all the ways in which servers print an expression in SHOW CREATE TABLE.
func Expression(text string) string {
	return Reader{AcrossVersions: true}.expression(read(text))
}

func (r Reader) expression(items []item) string { return join(r.parse(items)) }

// parse finds the expressions among some items, which may be a whole query. What is no expression stays as it is.
//
// MySQL prints parentheses around every operation, and MariaDB only where they are needed. A tree has none.
func (r Reader) parse(items []item) []item {
	p := parser{Reader: r, rest: items}
	return simplifyClauses(p.until(""))
}

// parser is a precedence-climbing parser over a list of items.
type parser struct {
	Reader
	rest []item
}

// The levels say how tightly each sort of operator binds, loosest first.
const (
	orLevel = iota + 1
	xorLevel
	andLevel
	notLevel
	comparisonLevel
	predicateLevel
	bitOrLevel
	bitAndLevel
	shiftLevel
	sumLevel
	productLevel
	bitXorLevel
	signLevel
	collateLevel
)

var levels = map[string]int{
	"or": orLevel, "xor": xorLevel, "and": andLevel,
	"=": comparisonLevel, "<=>": comparisonLevel, "<>": comparisonLevel, "is": comparisonLevel,
	"<": comparisonLevel, "<=": comparisonLevel, ">": comparisonLevel, ">=": comparisonLevel,
	"in": predicateLevel, "like": predicateLevel, "regexp": predicateLevel, "between": predicateLevel,
	"|": bitOrLevel, "&": bitAndLevel, "<<": shiftLevel, ">>": shiftLevel, "+": sumLevel, "-": sumLevel,
	"*": productLevel, "/": productLevel, "%": productLevel, "mod": productLevel, "div": productLevel,
	"^": bitXorLevel, "collate": collateLevel,
}

// clauseWords can stand before a parenthesis and are no function.
var clauseWords = []string{
	",", "select", "distinct", "as", "from", "join", "straight_join", "on", "where", "by", "having", "union", "except", "intersect",
	"when", "then", "else", "for", "leading", "trailing", "both",
}

func (p *parser) peek(i int) item { return at(p.rest, i) }

func (p *parser) take() item {
	first := p.peek(0)
	p.rest = from(p.rest, 1)
	return first
}

func (p *parser) accept(words ...string) bool {
	found := startsWith(p.rest, words...)
	if found {
		p.rest = p.rest[len(words):]
	}
	return found
}

// until parses up to a keyword, or to the end.
func (p *parser) until(end string) []item {
	var items []item
	for len(p.rest) > 0 && !p.accept(end) {
		if p.startsOperand() {
			items = append(items, p.operations(orLevel))
		} else {
			items = append(items, p.take())
		}
	}
	return items
}

func (p *parser) startsOperand() bool {
	first, second := p.peek(0), p.peek(1)
	switch {
	case first.kind != word:
		return true
	case first.is("not", "!", "-", "~", "case", "interval", "null", "true", "false", "current_timestamp"):
		return true
	case second.kind == literal:
		return isLiteralPrefix(first)
	}
	return second.kind == group && !first.is(clauseWords...)
}

func isLiteralPrefix(it item) bool {
	return it.is("date", "time", "timestamp", "b") || it.kind == word && strings.HasPrefix(it.text, "_")
}

// operations parses an operand, and the operators after it that bind at least as tightly as a level.
func (p *parser) operations(lowest int) item {
	left := p.operand()
	for {
		negated := p.peek(0).is("not") && levels[p.peek(1).text] == predicateLevel
		operator := p.peek(0)
		if negated {
			operator = p.peek(1)
		}
		if operator.kind != word || levels[operator.text] < lowest {
			return left
		}
		p.accept("not")
		p.take()
		left = p.infix(operator.text, left)
		if negated {
			left = operate("not", left)
		}
	}
}

// infix parses what follows an operator.
func (p *parser) infix(operator string, left item) item {
	if operator == "is" && p.accept("not") {
		return operate("not", operate("is", left, p.take()))
	}
	if operator == "is" || operator == "collate" {
		return operate(operator, left, p.take())
	}
	right := p.operations(levels[operator] + 1)
	if operator == "between" && p.accept("and") || operator == "like" && p.accept("escape") {
		return operate(operator, left, right, p.operations(bitOrLevel))
	}
	return operate(operator, left, right)
}

func (p *parser) operand() item {
	first := p.take()
	switch {
	case first.kind == group:
		return p.group(first)
	case first.kind == name:
		return p.path(first)
	case first.is("not"):
		return operate("not", p.operations(notLevel))
	case first.is("!"):
		return operate("not", p.operations(signLevel))
	case first.is("-", "~"):
		return operate(first.text, p.operations(signLevel))
	case first.is("case"):
		return item{kind: operation, text: "case", items: simplifyClauses(p.until("end"))}
	case first.is("interval") && len(split(p.peek(0).items)) < 2: // With a list, it is the function of that name.
		return operate("interval", p.operations(orLevel), p.take())
	case first.kind == word && p.peek(0).kind == group:
		return p.call(first.text, p.parse(p.take().items))
	case isLiteralPrefix(first) && p.peek(0).kind == literal:
		return p.prefixed(first.text, p.take())
	}
	return constant(first)
}

// group drops the parentheses around a single expression.
func (p *parser) group(g item) item {
	items := p.parse(g.items)
	if len(items) == 1 {
		return items[0]
	}
	return item{kind: group, items: items}
}

// path parses a name with its qualifiers, and its arguments if it is a stored function.
// Servers disagree on when to print the object's own database before a column or a function.
func (p *parser) path(first item) item {
	names := []item{first}
	for p.peek(1).kind == name && p.accept(".") {
		names = append(names, p.take())
	}
	isCall := p.peek(0).kind == group
	if strings.EqualFold(first.text, p.Schema) && (len(names) == 3 || len(names) == 2 && isCall) {
		names = names[1:]
	}
	// MySQL 8 gives each table of information_schema an alias, if only its own name, and prints the database before that alias.
	isOfCatalog := strings.EqualFold(first.text, "information_schema")
	if isOfCatalog && len(names) == 3 {
		names = names[1:]
	} else if isOfCatalog && len(names) == 2 && p.peek(0).String() == names[1].String() {
		p.take()
	}
	whole := item{kind: path, items: names}
	switch {
	case isCall:
		return item{kind: call, text: whole.String(), items: p.parse(p.take().items)}
	case len(names) == 1:
		return names[0]
	}
	return whole
}
