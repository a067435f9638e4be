package schema

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// A target computes generated columns, functional indexes and checks by itself, in the session that writes the row.
// This file lists the expressions that give one result in every session. All others are taken to depend on it.

// stableWords are the keywords and functions whose result depends on their arguments alone, as servers print them.
var stableWords = strings.Fields(`
	and or xor not is null true false in between case when then else end if ifnull coalesce nullif isnull
	abs sign mod floor ceiling greatest least
	concat concat_ws lower upper lcase ucase left right substr substring substring_index trim ltrim rtrim replace reverse
	length octet_length char_length locate hex unhex md5 sha sha1 sha2 crc32
	json_extract json_unquote json_value json_length json_type json_valid
	cast convert as signed unsigned char binary array charset using collate`)

// stableSigns leaves out "/", whose digits follow div_precision_increment.
const stableSigns = "()+-*%,.=<>!&|^~"

// zoneFunctions use the session's time zone, whatever their arguments are.
var zoneFunctions = []string{"from_unixtime", "unix_timestamp", "convert_tz"}

// timeTypes are rounded, compared with text and checked for invalid dates as the session's sql_mode says.
var timeTypes = []string{"date", "time", "datetime", "timestamp"}

// stableCalls gives functions that do not depend on the session if their one argument is a column of one of the types.
var stableCalls = map[string][]string{
	"isnull": timeTypes, "unix_timestamp": {"timestamp"},
	"year": {"date", "datetime"}, "month": {"date", "datetime"}, "dayofmonth": {"date", "datetime"},
}

func tokenize(expression string) []ddl.Token { return ddl.Tokens(expression, ddl.Dialect{}) }

// tokensToCheck returns an expression's tokens without the parts that are known to be stable:
// the stableCalls, and the time columns that are only tested for NULL.
func (d *Definition) tokensToCheck(expression string) (kept []ddl.Token) {
	// A virtual column stands for its own expression, which may be NULL or not by the session.
	isColumnOf := func(token ddl.Token, types []string) bool {
		i := d.column(token.Text)
		return token.Kind == ddl.QuotedName && i >= 0 && !d.Columns[i].Virtual && slices.Contains(types, d.Columns[i].DataType)
	}
	rest := tokenize(expression)
	for len(rest) > 0 {
		switch {
		case len(rest) >= 4 && rest[1].Is("(") && rest[3].Is(")") && isColumnOf(rest[2], stableCalls[strings.ToLower(rest[0].Text)]):
			rest = rest[4:]
		case len(rest) >= 2 && rest[1].Is("is") && isColumnOf(rest[0], timeTypes) && startsOperand(kept):
			rest = rest[1:]
		default:
			kept = append(kept, rest[0])
			rest = rest[1:]
		}
	}
	return kept
}

// startsOperand reports whether the token after these begins an operand, and so is not the right side of an operator.
func startsOperand(tokens []ddl.Token) bool {
	return len(tokens) == 0 || slices.ContainsFunc([]string{"(", ",", "when", "or"}, tokens[len(tokens)-1].Is)
}

// isStable reports whether an expression over d's columns is known to give one result in every session.
func (d *Definition) isStable(expression string) bool {
	tokens := d.tokensToCheck(expression)
	for i, token := range tokens {
		// A character set or a collation is named after these.
		isName := i > 0 && (tokens[i-1].Is("charset") || tokens[i-1].Is("using") || tokens[i-1].Is("collate"))
		if !isName && !d.isStableToken(token) {
			return false
		}
	}
	return true
}

func (d *Definition) isStableToken(token ddl.Token) bool {
	switch token.Kind {
	case ddl.QuotedName:
		// A CHAR is padded or not by the session's sql_mode.
		i := d.column(token.Text)
		return i >= 0 && !slices.Contains(timeTypes, d.Columns[i].DataType) && d.Columns[i].DataType != "char"
	case ddl.Word:
		isNumber := token.Text[0] >= '0' && token.Text[0] <= '9'
		return isNumber || isIntroducer(token) || slices.ContainsFunc(stableWords, token.Is)
	case ddl.Sign:
		return strings.Contains(stableSigns, token.Text)
	}
	return true
}

// isIntroducer reports whether a token names the character set of the string after it, as _utf8mb4 does.
func isIntroducer(token ddl.Token) bool {
	return token.Kind == ddl.Word && token.Text[0] == '_'
}

// usesZone reports whether an expression over d's columns may depend on the session's time zone.
func (d *Definition) usesZone(expression string) bool {
	hasTimestamp := slices.ContainsFunc(d.Columns, func(c Column) bool { return c.DataType == "timestamp" })
	return slices.ContainsFunc(d.tokensToCheck(expression), func(token ddl.Token) bool {
		i := d.column(token.Text)
		switch {
		case token.Kind == ddl.String:
			return false
		case i >= 0:
			return d.columnUsesZone(&d.Columns[i])
		case token.Kind == ddl.QuotedName:
			return hasTimestamp // MySQL 8 garbles names that are not ASCII here.
		}
		return slices.ContainsFunc(zoneFunctions, token.Is)
	})
}

// columnUsesZone reports whether reading a column may depend on the session's time zone.
func (d *Definition) columnUsesZone(c *Column) bool {
	if c.DataType == "timestamp" || !c.Virtual {
		return c.DataType == "timestamp"
	}
	// The column is left out of the search, because a function in its expression can have the column's own name.
	others := Definition{Columns: slices.DeleteFunc(slices.Clone(d.Columns), func(other Column) bool { return other.Name == c.Name })}
	return others.usesZone(c.Expression)
}

// ZoneInIndex reports whether some index entries depend on the time zone of the session that writes a row.
// They cannot be read back, so such a table must be written in the source's own zone.
func (d *Definition) ZoneInIndex() bool {
	indexed := func(c Column) bool { return c.Virtual && c.Indexed && d.columnUsesZone(&c) }
	return slices.ContainsFunc(d.Columns, indexed) || slices.ContainsFunc(d.IndexExpressions, d.usesZone)
}

// DependsOnSession reports whether the session that writes a row may change what the table stores for it.
func (d *Definition) DependsOnSession() bool {
	if slices.ContainsFunc(d.IndexExpressions, func(expression string) bool { return !d.isStable(expression) }) {
		return true
	}
	storesAny := len(d.IndexExpressions) > 0
	allStable := true
	for _, c := range d.Columns {
		if c.Expression == "" {
			continue
		}
		storesAny = storesAny || !c.Virtual || c.Indexed
		allStable = allStable && !slices.Contains(timeTypes, c.DataType) && d.isStable(c.Expression)
	}
	return storesAny && !allStable
}

// computes reports whether the server evaluates any expression when a row is written.
func (d *Definition) computes() bool {
	return d.Checks > 0 || len(d.IndexExpressions) > 0 || slices.ContainsFunc(d.Columns, func(c Column) bool { return c.Expression != "" })
}

// sameExpression reports whether two expressions are spelled alike. A server adds introducers by the session that made the table.
func sameExpression(a, b string) bool {
	sameToken := func(a, b ddl.Token) bool { return a.Kind == b.Kind && a.Text == b.Text }
	return slices.EqualFunc(slices.DeleteFunc(tokenize(a), isIntroducer), slices.DeleteFunc(tokenize(b), isIntroducer), sameToken)
}
