package spelling

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// HasBareUTF8MB4 reports whether a view or a stored program names that character set with no collation, where the server chooses one at each use.
// It does not choose again for a routine's parameters and result.
func HasBareUTF8MB4(text, sqlMode string, isRoutine bool) bool {
	tokens := ddl.Tokens(text, ddl.DialectOf(Modes(sqlMode)))
	if isRoutine {
		tokens = routineBody(text, tokens)
	}
	is := func(i int, words ...string) bool {
		return i >= 0 && i < len(tokens) && slices.ContainsFunc(words, tokens[i].Is)
	}
	for i := range tokens {
		isCharset := is(i, "utf8mb4") && is(i-1, "using", "charset", "set", "=")
		hasCollation := is(i+1, "collate", "binary") || is(i+1, ")") && is(i+2, "collate")
		if isCharset && !hasCollation {
			return true
		}
	}
	return false
}

// routineBody returns what follows the parameters, and the line that the server prints for a function's result.
func routineBody(text string, tokens []ddl.Token) []ddl.Token {
	for depth := 0; len(tokens) > 0; {
		first := tokens[0]
		tokens = tokens[1:]
		if first.Is("(") {
			depth++
		}
		if first.Is(")") {
			depth--
			if depth == 0 {
				break
			}
		}
	}
	if len(tokens) == 0 || !tokens[0].Is("returns") {
		return tokens
	}
	start := tokens[0].Start
	line, _, _ := strings.Cut(text[start:], "\n")
	return slices.DeleteFunc(tokens, func(t ddl.Token) bool { return t.Start < start+len(line) })
}

// RunsAsDefiner reports whether a view or a stored program needs the account of its definer.
func RunsAsDefiner(text, sqlMode string) bool {
	tokens := ddl.Tokens(text, ddl.DialectOf(Modes(sqlMode)))
	for i := range len(tokens) - 1 {
		if tokens[i].Is("security") && tokens[i+1].Is("invoker") {
			return false
		}
	}
	return true
}
