package binlog

import (
	"regexp"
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
	head []byte // the start of its text
	maps int    // the table maps since it began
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

// cause tells what wrote an update of a table.
func (a *annotation) cause(t *Table) Cause {
	parts := statementHead.FindSubmatch(a.head)
	if parts == nil {
		return ByEither
	}
	schema, name := t.Schema, unquote(parts[2])
	if parts[3] != nil {
		schema, name = name, unquote(parts[3])
	}
	// A trigger or a function cannot write the table of the statement that called it.
	isOwnTable := strings.EqualFold(schema, t.Schema) && strings.EqualFold(name, t.Name)
	switch {
	case a.maps > 1 && !isOwnTable:
		return ByEither
	case strings.EqualFold(string(parts[1]), "REPLACE"):
		return ByReplace
	}
	return ByUpdate
}

func unquote(name []byte) string {
	quote := string(name[:1])
	if quote != "`" && quote != `"` {
		return string(name)
	}
	return strings.ReplaceAll(string(name[1:len(name)-1]), quote+quote, quote)
}
