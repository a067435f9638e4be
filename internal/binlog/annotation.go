package binlog

import (
	"regexp"
	"slices"
	"strings"
)

// Cause is the kind of statement behind an update.
//
// With partial row images, MariaDB logs a REPLACE of an existing row as an update of the columns that the statement named.
// The other columns went back to their defaults, and only the statement's text, in the annotation event, shows that.
type Cause uint8

const (
	// ByUpdate says that the columns which the after-image lacks have kept their values.
	ByUpdate Cause = iota
	// ByReplace says that they have taken their defaults.
	ByReplace
	// ByEither says that the log does not tell: it has no annotation, or the row was written by a trigger or a function.
	ByEither
)

// annotation is what is known of the MariaDB statement whose rows are being read.
type annotation struct {
	head []byte // This is the start of the statement's text.
	maps int    // This counts the table maps since the statement began.
}

// maxAnnotation leaves room for the comments that applications put before a statement.
const maxAnnotation = 4 << 10

func (a *annotation) reset(text []byte) {
	a.head = append(a.head[:0], text[:min(len(text), maxAnnotation)]...)
	a.maps = 0
}

const (
	// gap matches spaces and comments, but no versioned comment, which the server may have run.
	gap        = `(?:\s|/\*\*+/|/\*(?:[^!M*]|M[^!*]|M?\*+[^*/])(?:[^*]|\*+[^*/])*\*+/|(?:#|--\s)[^\n]*\n)`
	identifier = "(`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\"|[\\w$[:^ascii:]]+)"
)

// statementHead captures the verb, and one or two parts of the name of the table that the statement writes.
var statementHead = regexp.MustCompile(`(?is)^` + gap + `*(?:SET\s+STATEMENT\s[^'"]*?\sFOR\s+)?` +
	`(?:LOAD\s+(?:DATA|XML)\s[\w\s]*'(?:[^'\\]|\\.)*'\s*)?(REPLACE|INSERT|UPDATE)\b` +
	`(?:` + gap + `|(?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|INTO|TABLE)\b)*` +
	identifier + `(?:\s*\.\s*` + identifier + `)?`)

// cause tells which kind of statement made an update of table t.
func (a *annotation) cause(t *Table) Cause {
	parts := statementHead.FindSubmatch(a.head)
	if parts == nil {
		return ByEither
	}
	verb := parts[1]
	rest := a.head[len(parts[0]):]
	// A trigger or a function cannot write a table that the calling statement names.
	switch {
	case a.maps > 1 && !isNamed(t, parts[2], parts[3]) && !updateJoins(t, verb, rest):
		return ByEither
	case strings.EqualFold(string(verb), "REPLACE"):
		return ByReplace
	}
	return ByUpdate
}

// isNamed reports whether a table has the name first.second, or the name first if second is nil.
func isNamed(t *Table, first, second []byte) bool {
	if second == nil {
		return strings.EqualFold(unquote(first), t.Name)
	}
	return strings.EqualFold(unquote(first), t.Schema) && strings.EqualFold(unquote(second), t.Name)
}

var (
	// tableListEnd is the first thing after which a name may be something other than one of an UPDATE's tables.
	tableListEnd = regexp.MustCompile(`(?i)\bSET\b|['"(#]|--|/\*`)
	joinedTable  = regexp.MustCompile(`(?i)(?:\bJOIN\s|,)\s*` + identifier + `(?:\s*\.\s*` + identifier + `)?`)
)

// updateJoins reports whether a statement is an UPDATE that plainly lists a table after its first. Rest is its text from there on.
func updateJoins(t *Table, verb, rest []byte) bool {
	end := tableListEnd.FindIndex(rest)
	if end == nil || !strings.EqualFold(string(verb), "UPDATE") {
		return false
	}
	joined := joinedTable.FindAllSubmatch(rest[:end[0]], -1)
	return slices.ContainsFunc(joined, func(name [][]byte) bool { return isNamed(t, name[1], name[2]) })
}

func unquote(name []byte) string {
	quote := string(name[:1])
	if quote != "`" && quote != `"` {
		return string(name)
	}
	return strings.ReplaceAll(string(name[1:len(name)-1]), quote+quote, quote)
}
