package rules

import (
	"fmt"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Pattern matches tables, in any letter case. In each half * stands for any text and ? for one character.
type Pattern ddl.Name

// ParsePattern reads DATABASE.TABLE. Either half may be in backticks.
func ParsePattern(text string) (Pattern, error) {
	schema, rest := cutName(text)
	rest, dotted := strings.CutPrefix(rest, ".")
	table, rest := cutName(rest)
	if !dotted || schema == "" || table == "" || rest != "" {
		return Pattern{}, fmt.Errorf("%q is not DATABASE.TABLE; write shop.* for a whole database, and backticks around a name with a dot", text)
	}
	return Pattern{schema, table}, nil
}

func cutName(text string) (name, rest string) {
	text = strings.TrimSpace(text)
	if quoted, ok := strings.CutPrefix(text, "`"); ok {
		if name, rest, ok = strings.Cut(quoted, "`"); !ok {
			return "", text
		}
		return name, strings.TrimSpace(rest)
	}
	end := strings.IndexByte(text+".", '.')
	return strings.TrimSpace(text[:end]), text[end:]
}

func (p Pattern) String() string { return ddl.Name(p).String() }

// Matches reports whether p matches a table.
func (p Pattern) Matches(name ddl.Name) bool {
	return p.matchesSchema(name.Schema) && canMatchSameText(p.Table, name.Table, false)
}

func (p Pattern) matchesSchema(schema string) bool { return canMatchSameText(p.Schema, schema, false) }

// coversSchema reports whether p matches every table that a database could hold.
func (p Pattern) coversSchema(schema string) bool { return p.Table == "*" && p.matchesSchema(schema) }

// overlaps reports whether some table could match both.
func (p Pattern) overlaps(q Pattern) bool {
	return canMatchSameText(p.Schema, q.Schema, true) && canMatchSameText(p.Table, q.Table, true)
}

func isWild(half string) bool { return strings.ContainsAny(half, "*?") }

// canMatchSameText reports whether some text matches both a pattern and other. If wild is set, other is a pattern too; else it is plain text.
// It is not path.Match, which cannot compare two patterns and gives / and [ a meaning.
func canMatchSameText(pattern, other string, wild bool) bool {
	a := []rune(strings.ToLower(pattern))
	b := []rune(strings.ToLower(other))
	// reached[j] says that a[:i] and b[:j] can spell the same text.
	reached := make([]bool, len(b)+1)
	reached[0] = true
	for i := 0; ; i++ {
		starA := i < len(a) && a[i] == '*'
		next := make([]bool, len(b)+1)
		for j := range reached {
			if !reached[j] {
				continue
			}
			starB := wild && j < len(b) && b[j] == '*'
			if starA || starB {
				next[j] = true
				if j < len(b) {
					reached[j+1] = true
				}
			} else if i < len(a) && j < len(b) && (a[i] == b[j] || a[i] == '?' || wild && b[j] == '?') {
				next[j+1] = true
			}
		}
		if i == len(a) {
			return reached[len(b)]
		}
		reached = next
	}
}
