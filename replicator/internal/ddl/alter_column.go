package ddl

import (
	"slices"
	"strconv"
	"strings"
)

// ColumnSpec is the definition of a column, as ADD, MODIFY or CHANGE gives it.
type ColumnSpec struct {
	// Type is spelled as information_schema spells a DATA_TYPE.
	Type string
	// Sizes are the numbers in parentheses after the type.
	Sizes    []int
	Unsigned bool
	Charset  string // This is empty unless the definition names a character set.

	// Null and NotNull say that the definition has the words NULL or NOT NULL.
	Null, NotNull bool
	AutoIncrement bool
	SelfUpdating  bool // The column has ON UPDATE CURRENT_TIMESTAMP.
	// Constrained says that the definition also adds a key, a foreign key or a check.
	Constrained bool
	// RowPeriod says that the column is the start or the end of a MariaDB row's version.
	RowPeriod bool
	// Default and Generated are nil if the column has none.
	Default, Generated *Expression
	Stored             bool

	// First and After give the column's place. If neither is set, a new column goes last, and an old one stays.
	First bool
	After string

	// Text is the definition without the name and the place, in the statement's character set.
	Text string
}

// Size returns the i-th number after the type, or 0.
func (c ColumnSpec) Size(i int) int {
	if i >= len(c.Sizes) {
		return 0
	}
	return c.Sizes[i]
}

// Moves reports whether the definition gives the column a place.
func (c ColumnSpec) Moves() bool { return c.First || c.After != "" }

// typeSynonyms gives the name that information_schema shows for each other name of a type.
var typeSynonyms = map[string]string{
	"bool": "tinyint", "boolean": "tinyint", "int1": "tinyint", "int2": "smallint", "int3": "mediumint", "middleint": "mediumint",
	"integer": "int", "int4": "int", "int8": "bigint", "serial": "bigint",
	"dec": "decimal", "numeric": "decimal", "fixed": "decimal", "real": "double", "float4": "float", "float8": "double",
	"character": "char", "nchar": "char", "nvarchar": "varchar", "varcharacter": "varchar", "long": "mediumtext",
}

func (ts *tokenList) columnSpec() (c ColumnSpec) {
	whole := *ts
	ts.columnType(&c)
	for ts.more() && !ts.peek(0).is("FIRST", "AFTER") {
		ts.columnAttribute(&c)
	}
	definition := whole.cut(len(whole.list) - len(ts.list))
	c.Text = definition.sqlText()
	c.First = ts.accept("FIRST")
	if ts.accept("AFTER") {
		c.After = ts.name()
	}
	return c
}

func (ts *tokenList) columnType(c *ColumnSpec) {
	national := ts.accept("NATIONAL") || ts.peek(0).is("NCHAR", "NVARCHAR")
	if ts.peek(0).is("SERIAL") {
		c.Unsigned = true
		c.setSerial()
	}
	c.Type = strings.ToLower(ts.name())
	if usual, ok := typeSynonyms[c.Type]; ok {
		c.Type = usual
	}
	switch {
	case c.Type == "char" && ts.accept("VARYING", "VARCHAR"):
		c.Type = "varchar"
	case c.Type == "mediumtext" && ts.accept("VARBINARY"):
		c.Type = "mediumblob"
	}
	ts.accept("PRECISION")
	for _, t := range ts.group().list {
		size, err := strconv.Atoi(t.text)
		if err == nil && t.kind == wordToken {
			c.Sizes = append(c.Sizes, size)
		}
	}
	if national {
		c.Charset = "utf8mb3"
	}
}

// setSerial does what SERIAL means: NOT NULL AUTO_INCREMENT UNIQUE.
func (c *ColumnSpec) setSerial() {
	c.NotNull = true
	c.AutoIncrement = true
	c.Constrained = true
}

// columnAttribute reads one attribute, or passes over a token that says nothing of the column's values.
func (ts *tokenList) columnAttribute(c *ColumnSpec) {
	switch {
	case ts.accept("UNSIGNED", "ZEROFILL"):
		c.Unsigned = true
	case ts.acceptCharset():
		c.Charset = strings.ToLower(ts.take().text)
	case ts.acceptAll("NOT", "NULL"):
		c.NotNull = true
	case ts.accept("NULL"):
		c.Null = true
	case ts.acceptAll("SERIAL", "DEFAULT", "VALUE"):
		c.setSerial()
	case ts.accept("AUTO_INCREMENT"):
		c.AutoIncrement = true
	case ts.accept("DEFAULT"):
		c.Default = ts.defaultValue()
	case ts.acceptAll("ON", "UPDATE"):
		c.SelfUpdating = true
	case ts.acceptAll("AS", "ROW"):
		c.RowPeriod = true
	case ts.accept("AS"):
		inner := ts.group()
		c.Generated = inner.expression()
	case ts.accept("STORED", "PERSISTENT"):
		c.Stored = true
	case ts.accept("UNIQUE"):
		ts.accept("KEY")
		c.Constrained = true
	case ts.accept("PRIMARY", "KEY"):
		c.Constrained = true
		c.NotNull = true
	case ts.accept("REFERENCES"):
		c.Constrained = true
		ts.skipReference()
	case ts.accept("CHECK"):
		c.Constrained = true
	case ts.accept("CONSTRAINT", "COLLATE") && !ts.peek(0).is("CHECK"):
		ts.take() // This is the constraint's or the collation's name, which may look like an attribute.
	case ts.peek(0).is("("):
		ts.group()
	default:
		ts.take()
	}
}

// skipReference passes over what follows REFERENCES. Its actions are spelled like a column's attributes.
func (ts *tokenList) skipReference() {
	ts.name()
	ts.group()
	if ts.accept("MATCH") {
		ts.take()
	}
	for ts.acceptAll("ON", "DELETE") || ts.acceptAll("ON", "UPDATE") {
		ts.accept("SET", "NO")
		ts.take()
	}
}

// afterDefault lists the words that can follow a default value.
var afterDefault = strings.Fields(`NOT NULL DEFAULT ON AUTO_INCREMENT SERIAL UNIQUE PRIMARY KEY COMMENT COLLATE CHECK CONSTRAINT REFERENCES
	FIRST AFTER INVISIBLE VISIBLE COLUMN_FORMAT STORAGE SRID WITH WITHOUT COMPRESSED ENGINE_ATTRIBUTE SECONDARY_ENGINE_ATTRIBUTE`)

func (ts *tokenList) defaultValue() *Expression {
	n := 1
	for n < len(ts.list) && (ts.list[n].depth > ts.list[0].depth || !ts.list[n].is(afterDefault...)) {
		n++
	}
	value := ts.cut(n)
	return value.expression()
}

// Expression is what a default or a generated column is made of, apart from its literals.
type Expression struct {
	// Functions are the names that come before a parenthesis, in upper case. Some are operators, such as IN.
	Functions []string
	// Words are the other names and keywords, in upper case.
	Words []string
	// Signs are the characters of its operators, one by one.
	Signs []string
}

// IsConstant reports whether e is one literal.
func (e *Expression) IsConstant() bool {
	isOperator := func(sign string) bool { return sign != "-" && sign != "+" }
	return len(e.Functions)+len(e.Words) == 0 && !slices.ContainsFunc(e.Signs, isOperator)
}

// expression takes all the tokens, and sorts them into an Expression.
func (ts *tokenList) expression() *Expression {
	e := &Expression{}
	for ts.more() {
		t := ts.take()
		switch {
		case isLiteral(t, ts.peek(0)), t.is("(", ")", ",", "."):
		case t.kind == signToken:
			e.Signs = append(e.Signs, t.text)
		case ts.peek(0).is("(", "."): // A name before a dot is a database's or a sequence's, so it counts as an unknown function.
			e.Functions = append(e.Functions, strings.ToUpper(ts.dialect.decode(t.text)))
		default:
			e.Words = append(e.Words, strings.ToUpper(ts.dialect.decode(t.text)))
		}
	}
	return e
}

// isLiteral reports whether t is a literal, or the word before a string that gives its type or its character set.
func isLiteral(t, next token) bool {
	if t.kind != wordToken {
		return t.kind == stringToken
	}
	isNumber := func(t token) bool { return t.kind == wordToken && isDigit(t.text[0]) }
	introduces := t.text[0] == '_' && (next.kind == stringToken || isNumber(next) || next.is("X", "B"))
	givesType := next.kind == stringToken && t.is("X", "B", "N", "DATE", "TIME", "TIMESTAMP")
	return isNumber(t) || introduces || givesType || t.is("NULL", "TRUE", "FALSE")
}
