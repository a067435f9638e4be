package ddl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

// Quote spells a name for SQL, in the statement's character set.
func (s *Statement) Quote(name ...string) string {
	quoted := server.Quote(name...)
	if encoded, err := s.dialect.encoding().NewEncoder().String(quoted); err == nil {
		return encoded
	}
	return quoted
}

// WithClauses returns an ALTER TABLE of the same table, with other clauses. Their text is in the statement's character set.
func (s *Statement) WithClauses(clauses []string) *Statement {
	table := s.Quote(s.Refs[0].Schema, s.Refs[0].Table)
	return Parse("ALTER TABLE "+table+" "+strings.Join(clauses, ", "), "", s.dialect)
}

// FreeHints lets the server choose how to run an ALTER. ALGORITHM=COPY stays, since every server can do that.
func (s *Statement) FreeHints() {
	for _, c := range s.Alteration().Clauses {
		if c.Kind == Hint && c.NewName != "COPY" {
			s.replace(c.span, c.Name+"=DEFAULT")
		}
	}
}

// QuoteWords puts quotes around each of words, outside the parts that have been edited.
// The caller knows that they were no keywords on the source.
func (s *Statement) QuoteWords(words []string) {
	all := s.tokens()
	for i, t := range all.list {
		edited := func(e edit) bool { return e.start <= t.start && t.end <= e.end }
		isVariable := i > 0 && all.list[i-1].is("@")
		if t.is(words...) && !isVariable && !slices.ContainsFunc(s.edits, edited) {
			s.replace(span{t.start, t.end}, server.Quote(t.text))
		}
	}
}

// timeLiteral matches every way to spell a moment, and some numbers too.
var timeLiteral = regexp.MustCompile(`^\d[-+/:.^@%*_ T\d]{4,}$`)

// TimeLiterals returns the strings and numbers that a server could read as a moment. They hold no quote and no backslash.
func (s *Statement) TimeLiterals() (literals []string) {
	all := s.tokens()
	for i, t := range all.list {
		followsDefault := i > 0 && all.list[i-1].is("DEFAULT")
		isArgument := i > 1 && all.list[i-2].is("UNIX_TIMESTAMP")
		if (t.kind == stringToken || followsDefault || isArgument) && timeLiteral.MatchString(t.text) {
			literals = append(literals, t.text)
		}
	}
	return literals
}

// Mentions reports whether the statement has any of words, outside quotes.
func (s *Statement) Mentions(words ...string) bool {
	all := s.tokens()
	return slices.ContainsFunc(words, all.has)
}
