package ddl

import (
	"slices"
	"strings"
)

// oracle is the bit of MariaDB's sql_mode under which q.nextval uses the sequence q.
const oracle = 1 << 9

// scope is the state of a queryReader at one depth of parentheses.
type scope struct {
	selects    bool // The scope has a SELECT, so a FROM in it is not part of a function such as EXTRACT.
	inWith     bool
	inFrom     bool
	wantsTable bool // The next name is that of a table or, in a WITH, of a common table expression.
}

// queryReader finds the tables that a query reads and the functions that it calls.
type queryReader struct {
	*parser
	scopes []scope
	// cteNames holds the names of the common table expressions, in lower case.
	cteNames map[string]bool
	// qualifiers holds the words that come before a dot, in lower case.
	qualifiers map[string]bool
	// fromWords holds the words of FROM clauses that name no table. The aliases are among them.
	fromWords []token
}

// query reads the rest of the statement.
func (p *parser) query() {
	q := queryReader{parser: p, scopes: []scope{{}}, cteNames: map[string]bool{}, qualifiers: map[string]bool{}}
	for p.more() {
		if !q.keyword() && !p.sequence() {
			q.operand()
		}
	}
	for _, word := range q.fromWords {
		if q.qualifiers[strings.ToLower(word.text)] {
			p.aliases = append(p.aliases, word)
		}
	}
}

func (q *queryReader) scope() *scope { return &q.scopes[len(q.scopes)-1] }

// keyword reads the next token if it gives the query its structure, and reports whether it did.
func (q *queryReader) keyword() bool {
	s := q.scope()
	t := q.token
	switch {
	case t.is("("):
		joins := s.inFrom && s.wantsTable
		s.wantsTable = false
		q.scopes = append(q.scopes, scope{inFrom: joins, wantsTable: joins})
	case t.is(")"):
		q.scopes = q.scopes[:max(len(q.scopes)-1, 1)]
	case t.is("SELECT"):
		*s = scope{selects: true}
	case t.is("WITH"):
		*s = scope{inWith: true, wantsTable: true}
	case t.is("TABLE"), t.is("FROM") && s.selects && !s.inFrom:
		*s = scope{selects: true, inFrom: true, wantsTable: true}
	case t.is("JOIN", "STRAIGHT_JOIN") && s.inFrom, t.is(",") && (s.inFrom || s.inWith):
		s.wantsTable = true
	case t.is("WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "VALUES", "UPDATE"):
		*s = scope{selects: s.selects}
	case t.is("FOR"): // The JOIN, ORDER or GROUP of an index hint may follow.
		q.advance()
	case !t.is("RECURSIVE", "LATERAL"):
		return false
	}
	q.advance()
	return true
}

// operand reads a name, or passes over any other token.
func (q *queryReader) operand() {
	s := q.scope()
	t := q.token
	next := q.peek()
	isName := t.kind == wordToken || t.kind == nameToken
	wantsTable := s.wantsTable && isName
	s.wantsTable = false
	if !isName {
		q.advance()
		return
	}
	t = q.decoded(t)
	isCTE := q.cteNames[strings.ToLower(t.text)] && !next.is(".")
	switch {
	case wantsTable && s.inWith:
		q.cteNames[strings.ToLower(t.text)] = true
		q.aliases = append(q.aliases, t)
	case wantsTable && isCTE:
		q.aliases = append(q.aliases, t)
	case wantsTable && !t.is("DUAL") && !next.is("("):
		q.name(Read)
		return
	case next.is("."):
		q.qualifiedName()
		return
	case next.is("("):
		q.MayCallFunction = q.MayCallFunction || !t.is(builtIn...)
	case s.inFrom:
		q.fromWords = append(q.fromWords, t)
	}
	q.advance()
}

// qualifiedName reads a column or a function that has dots in its name. Its last part may be spelled like a keyword.
func (q *queryReader) qualifiedName() {
	for q.peek().is(".") {
		qualifier := q.decoded(q.advance())
		q.advance()
		isNumber := qualifier.kind == wordToken && strings.Trim(qualifier.text, "0123456789") == ""
		if isNumber {
			return
		}
		q.qualifiers[strings.ToLower(qualifier.text)] = true
		q.aliases = append(q.aliases, qualifier)
	}
	q.advance()
	q.MayCallFunction = q.MayCallFunction || q.token.is("(")
}

// builtIn lists words that can stand before a parenthesis, and never name a stored function there.
// It need not be complete: any other word is taken for a stored function.
var builtIn = slices.Concat(
	strings.Fields("AND OR NOT XOR IN ON AS BY USING EXISTS ALL ANY VALUE ROW INDEX KEY PARTITION CASE WHEN THEN ELSE LIKE BETWEEN INTERVAL DISTINCT"),
	strings.Fields("CAST CONVERT BINARY CHAR DECIMAL IF IFNULL ISNULL NULLIF COALESCE GREATEST LEAST"),
	strings.Fields("COUNT SUM MIN MAX AVG BIT_XOR GROUP_CONCAT ABS CEIL FLOOR ROUND MOD RAND CONV CRC32 MD5 SHA1 SHA2 HEX UNHEX UUID"),
	strings.Fields("CONCAT CONCAT_WS LOWER UPPER LEFT RIGHT LPAD RPAD LENGTH REPEAT REPLACE SUBSTRING TRIM LAST_INSERT_ID"),
	strings.Fields("NOW CURRENT_TIMESTAMP UTC_TIMESTAMP UNIX_TIMESTAMP FROM_UNIXTIME CURDATE DATE DATE_ADD DATE_SUB DATE_FORMAT"),
)

// sequence reads the use of a MariaDB sequence if one is next, and reports whether it did.
func (p *parser) sequence() bool {
	start := *p
	switch {
	case p.token.is("KEY", "INDEX", "UNIQUE") && p.peek().is("NEXTVAL", "LASTVAL", "SETVAL"): // Here the word names an index.
		p.advance()
		p.advance()
		return true
	case p.token.is("NEXTVAL", "LASTVAL", "SETVAL") && p.peek().is("("):
		p.advance()
		p.advance()
		p.name(Sequence)
		p.closeCall(start.token.depth)
		return true
	case p.accept("NEXT", "PREVIOUS") && p.accept("VALUE") && p.accept("FOR"):
		p.name(Sequence)
		return true
	}
	*p = start
	return p.dialect.SQLMode&oracle != 0 && p.oracleSequence()
}

// closeCall passes over the rest of a function's arguments.
func (p *parser) closeCall(depth int) {
	for p.more() && p.token.depth > depth {
		p.advance()
	}
}

// oracleSequence reads q.nextval or db.q.nextval, and the same with currval.
func (p *parser) oracleSequence() bool {
	start := *p
	ref := Ref{Role: Sequence, span: span{start: p.token.start}}
	ref.Name = Name{p.database, p.identifier()}
	if p.token.is(".") && !p.peek().is("NEXTVAL", "CURRVAL") {
		p.advance()
		ref.Name = Name{ref.Table, p.identifier()}
	}
	ref.end = p.lastEnd
	if p.accept(".") && p.accept("NEXTVAL", "CURRVAL") {
		p.Refs = append(p.Refs, ref)
		return true
	}
	*p = start
	return false
}
