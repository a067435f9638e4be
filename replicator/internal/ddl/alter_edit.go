package ddl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

// Quote spells a name for SQL, in the statement's character set.
func (s *Statement) Quote(name ...string) string {
	quoted := quote.Name(name...)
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
			s.replace(span{t.start, t.end}, quote.Name(t.text))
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

// Changes reports whether a statement can change a table, which may be named in any letter case.
func (s *Statement) Changes(table Name) bool {
	if s.Kind != Table && s.Kind != Database {
		return false
	}
	return slices.ContainsFunc(s.Refs, func(ref Ref) bool {
		isOnlyRead := ref.Role == Model || ref.Role == Read || ref.Role == Sequence
		return !isOnlyRead && strings.EqualFold(ref.Schema, table.Schema) && (s.Kind == Database || strings.EqualFold(ref.Table, table.Table))
	})
}

// DropChecks removes the CHECK constraints from a CREATE TABLE or an ALTER TABLE, for a source that read them and ignored them.
func (s *Statement) DropChecks() {
	all := s.tokens()
	for i, t := range all.list {
		if !t.is("CHECK") || !all.peek(i+1).is("(") {
			continue
		}
		condition := tokens{s, all.list[i+1:]}
		first, last := i, i+condition.groupSize()
		for back := 1; back <= min(2, i); back++ {
			if all.list[i-back].is("CONSTRAINT") {
				first = i - back
			}
		}
		before, after := all.peek(max(first-1, 0)), all.peek(last+1)
		where, text := span{all.list[first].start, all.list[last].end}, " "
		switch {
		case before.is("ADD"):
			where.start, text = before.start, " ALGORITHM=DEFAULT " // a clause that does nothing
		case before.is(","):
			where.start = before.start
		case before.is("(") && after.is(","):
			where.end = after.end
		}
		s.replace(where, text)
	}
}

// ReplaceWords replaces each word that is a key of the map, in lower case.
func (s *Statement) ReplaceWords(with map[string]string) {
	for _, t := range s.tokens().list {
		if word, ok := with[strings.ToLower(t.text)]; ok && t.kind == wordToken {
			s.replace(span{t.start, t.end}, word)
		}
	}
}
