package ddl

import (
	"slices"
	"strings"
)

// Token is one word, quoted name, string or sign of a statement.
type Token struct {
	Kind TokenKind
	// Text is a name without its quotes, or a string as it was written between its quotes.
	Text string
	// Start and End are its offsets in the statement.
	Start, End int
}

// TokenKind is the sort of a Token.
type TokenKind uint8

// These are the kinds of Token. A sign is always one byte.
const (
	Word       = TokenKind(wordToken)
	QuotedName = TokenKind(nameToken)
	String     = TokenKind(stringToken)
	Sign       = TokenKind(signToken)
)

// Is reports whether t is this keyword or sign, in any letter case.
func (t Token) Is(word string) bool {
	return (t.Kind == Word || t.Kind == Sign) && strings.EqualFold(t.Text, word)
}

// Tokens splits a whole statement. It leaves out comments, but not what is inside a versioned comment.
func Tokens(text string, dialect Dialect) []Token {
	var tokens []Token
	l := lexer{Dialect: dialect, text: text}
	for t := l.next(); t.kind != endToken; t = l.next() {
		tokens = append(tokens, Token{Kind: TokenKind(t.kind), Text: t.text, Start: t.start, End: t.end})
	}
	return tokens
}

// DialectOf returns the dialect of UTF-8 text under an sql_mode, given as the names of its modes.
func DialectOf(modes []string) Dialect {
	var d Dialect
	if slices.Contains(modes, "ANSI_QUOTES") {
		d.SQLMode |= ansiQuotes
	}
	if slices.Contains(modes, "NO_BACKSLASH_ESCAPES") {
		d.SQLMode |= noBackslashEscapes
	}
	return d
}
