package ddl

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Dialect holds the session settings that change how a statement is split into words.
type Dialect struct {
	SQLMode uint64
	Charset string // This is the client's character set. Empty means UTF-8.
}

// These are the bits of sql_mode that the lexer obeys.
const (
	ansiQuotes         = 1 << 2
	noBackslashEscapes = 1 << 20
)

// webNames gives the name that package htmlindex has for each character set that MySQL names otherwise.
var webNames = map[string]string{
	"cp932": "sjis", "ujis": "euc-jp", "eucjpms": "euc-jp", "euckr": "euc-kr", "koi8r": "koi8-r", "koi8u": "koi8-u",
	"latin7": "iso-8859-13", "tis620": "tis-620", "macroman": "macintosh",
}

func (d Dialect) encoding() encoding.Encoding {
	name := d.Charset
	if web, ok := webNames[name]; ok {
		name = web
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		return encoding.Nop
	}
	return e
}

// encode converts UTF-8 to the client's character set. Text that cannot be converted stays as it is.
func (d Dialect) encode(text string) string {
	encoded, err := d.encoding().NewEncoder().String(text)
	if err != nil {
		return text
	}
	return encoded
}

// decode converts text in the client's character set to UTF-8. Text that cannot be converted stays as it is.
func (d Dialect) decode(text string) string {
	decoded, err := d.encoding().NewDecoder().String(text)
	if err != nil {
		return text
	}
	return decoded
}

// width returns how many bytes the lexer must take together from b on.
// In some character sets, the second byte of a character can look like a quote or a backslash.
func (d Dialect) width(b byte) int {
	switch d.Charset {
	case "gbk", "gb18030", "big5":
		if b > 0x80 {
			return 2
		}
	case "sjis", "cp932":
		if b > 0x80 && b < 0xa0 || b >= 0xe0 {
			return 2
		}
	}
	return 1
}

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	nameToken // This is a name in quotes.
	stringToken
	signToken
)

type token struct {
	kind       tokenKind
	text       string // A name or a string is held without its quotes.
	start, end int
	depth      int // This counts the parentheses that are open before the token.
}

// is reports whether t is one of some keywords or signs, in any letter case.
func (t token) is(words ...string) bool {
	for _, word := range words {
		if (t.kind == wordToken || t.kind == signToken) && strings.EqualFold(t.text, word) {
			return true
		}
	}
	return false
}

// lexer yields tokens one at a time, because a statement can be huge and its first few words show its kind.
type lexer struct {
	Dialect
	text      string
	at, depth int
	// versioned says that the lexer is inside /*! ... */. The source ran that text, since it logs
	// the versioned comments that it did not run as plain comments.
	versioned bool
}

func (l *lexer) next() token {
	l.skipSpace()
	t := token{start: l.at, depth: l.depth}
	if l.at >= len(l.text) {
		t.end = t.start
		return t
	}
	b := l.text[l.at]
	switch {
	case b == '`' || b == '"' && l.SQLMode&ansiQuotes != 0:
		t.kind = nameToken
		quote := string(b)
		t.text = strings.ReplaceAll(l.quoted(b, false), quote+quote, quote)
	case b == '\'' || b == '"':
		t.kind = stringToken
		t.text = l.quoted(b, l.SQLMode&noBackslashEscapes == 0)
	case isWordByte(b):
		for l.at < len(l.text) && isWordByte(l.text[l.at]) {
			l.step()
		}
		t.kind = wordToken
		t.text = l.text[t.start:l.at]
	default:
		l.at++
		t.kind = signToken
		t.text = l.text[t.start:l.at]
		l.depth += strings.Count(t.text, "(") - strings.Count(t.text, ")")
	}
	t.end = l.at
	return t
}

// step passes over one character.
func (l *lexer) step() { l.at = min(l.at+l.width(l.text[l.at]), len(l.text)) }

func isWordByte(b byte) bool {
	isLetter := b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
	return isLetter || isDigit(b) || b >= 0x80 || b == '_' || b == '$'
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// quoted returns what lies between the quote at l.at and its match.
func (l *lexer) quoted(quote byte, escapes bool) string {
	l.at++
	for start := l.at; l.at < len(l.text); l.step() {
		b := l.text[l.at]
		isLast := l.at == len(l.text)-1
		switch {
		case !isLast && (b == '\\' && escapes || b == quote && l.text[l.at+1] == quote):
			l.at++
		case b == quote:
			l.at++
			return l.text[start : l.at-1]
		}
	}
	return ""
}

// skipSpace passes over white space and comments.
func (l *lexer) skipSpace() {
	for l.at < len(l.text) {
		rest := l.text[l.at:]
		switch {
		case rest[0] <= ' ':
			l.at++
		case rest[0] == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			l.skipPast("\n")
		case strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!"):
			l.skipPast("!")
			afterVersion := strings.TrimLeft(l.text[l.at:], "0123456789")
			l.at = len(l.text) - len(afterVersion)
			l.versioned = true
		case strings.HasPrefix(rest, "/*"):
			l.at += 2
			l.skipPast("*/")
		case l.versioned && strings.HasPrefix(rest, "*/"):
			l.at += 2
			l.versioned = false
		default:
			return
		}
	}
}

func (l *lexer) skipPast(end string) {
	_, rest, _ := strings.Cut(l.text[l.at:], end)
	l.at = len(l.text) - len(rest)
}
