package ddl

import (
	"slices"

	"github.com/truelag/truelag/internal/quote"
)

// SetDefiner names an account as the definer of an ALTER EVENT, unless the statement names one itself.
// It is the only statement that sets a definer and that a server logs without spelling the account out.
// An empty host stands for one of MariaDB's roles.
func (s *Statement) SetDefiner(user, host string) {
	if s.Kind != Event || s.Verb != Alter {
		return
	}
	account := quote.Name(user)
	if host != "" {
		account += "@" + quote.Name(host)
	}
	tokens := Tokens(s.text, s.dialect)
	afterVerb := slices.IndexFunc(tokens, func(t Token) bool { return t.Start >= s.verbAt.end })
	tokens = tokens[afterVerb:]
	noun := slices.IndexFunc(tokens, func(t Token) bool { return t.Is("EVENT") })
	const accountAt = 2 // The account comes after DEFINER and =.
	isCurrent := noun > accountAt && (tokens[accountAt].Is("CURRENT_USER") || tokens[accountAt].Is("CURRENT_ROLE"))
	switch {
	case noun == 0:
		s.replace(span{tokens[0].Start, tokens[0].Start}, " DEFINER = "+account+" ")
	case isCurrent:
		s.replace(span{tokens[accountAt].Start, tokens[noun-1].End}, " "+account+" ")
	}
}
