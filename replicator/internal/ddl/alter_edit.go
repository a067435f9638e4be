package ddl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

// Quote returns a name in quotes, in the statement's character set.
func (s *Statement) Quote(name ...string) string {
	return s.dialect.encode(quote.Name(name...))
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
	all := s.tokenize()
	for i, t := range all.list {
		edited := func(e edit) bool { return e.start <= t.start && t.end <= e.end }
		isVariable := i > 0 && all.list[i-1].is("@")
		if t.is(words...) && !isVariable && !slices.ContainsFunc(s.edits, edited) {
			s.replace(span{t.start, t.end}, quote.Name(t.text))
		}
	}
}

// timeLiteral matches every way to write a date and time, and some numbers too.
var timeLiteral = regexp.MustCompile(`^\d[-+/:.^@%*_ T\d]{4,}$`)

// TimeLiterals returns the strings and numbers that a server could read as a date and time. They hold no quote and no backslash.
func (s *Statement) TimeLiterals() (literals []string) {
	all := s.tokenize()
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
	all := s.tokenize()
	return slices.ContainsFunc(words, all.has)
}

// Changes reports whether a statement can change a table, which may be named in any letter case.
func (s *Statement) Changes(table Name) bool {
	if s.Kind != Table && s.Kind != Database {
		return false
	}
	return slices.ContainsFunc(s.Refs, func(ref Ref) bool {
		isOnlyRead := ref.Role == Model || ref.Role == Read || ref.Role == Sequence
		coversTable := s.Kind == Database || strings.EqualFold(ref.Table, table.Table)
		return !isOnlyRead && strings.EqualFold(ref.Schema, table.Schema) && coversTable
	})
}

// DropChecks removes the CHECK constraints from a CREATE TABLE or an ALTER TABLE, for a source that read them and ignored them.
func (s *Statement) DropChecks() {
	all := s.tokenize()
	for i, t := range all.list {
		if !t.is("CHECK") || !all.peek(i+1).is("(") {
			continue
		}
		condition := tokenList{s, all.list[i+1:]}
		first := i
		last := i + condition.groupSize()
		for back := 1; back <= min(2, i); back++ {
			if all.list[i-back].is("CONSTRAINT") {
				first = i - back
			}
		}
		before := all.peek(max(first-1, 0))
		after := all.peek(last + 1)
		where := span{all.list[first].start, all.list[last].end}
		text := " "
		switch {
		case before.is("ADD"):
			where.start = before.start
			text = " ALGORITHM=DEFAULT " // This clause does nothing, and keeps the commas around it valid.
		case before.is(","):
			where.start = before.start
		case before.is("(") && after.is(","):
			where.end = after.end
		}
		s.replace(where, text)
	}
}

// ReplaceWords replaces each unquoted word that is a key of the map. The keys are in lower case.
func (s *Statement) ReplaceWords(with map[string]string) {
	for _, t := range s.tokenize().list {
		word, ok := with[strings.ToLower(t.text)]
		if ok && t.kind == wordToken {
			s.replace(span{t.start, t.end}, word)
		}
	}
}
