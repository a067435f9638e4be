package ddl

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Dialect holds the session settings that change how a statement is split into words.
type Dialect struct {
	SQLMode uint64
	Charset string // the client's; empty means UTF-8
}

const (
	ansiQuotes         = 1 << 2
	noBackslashEscapes = 1 << 20
)

// webNames gives the character sets whose names differ from the WHATWG's.
var webNames = map[string]string{
	"cp932": "sjis", "ujis": "euc-jp", "eucjpms": "euc-jp", "euckr": "euc-kr", "koi8r": "koi8-r", "koi8u": "koi8-u",
	"latin7": "iso-8859-13", "tis620": "tis-620", "macroman": "macintosh",
}

func (d Dialect) encoding() encoding.Encoding {
	name := d.Charset
	if web, ok := webNames[name]; ok {
		name = web
	}
	if e, err := htmlindex.Get(name); err == nil {
		return e
	}
	return encoding.Nop
}

// width is the size of the character that b starts, where its second byte could pass for a quote or a backslash.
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
	nameToken // in quotes
	stringToken
	signToken
)

type token struct {
	kind       tokenKind
	text       string // a name's is unquoted
	start, end int
	depth      int // in parentheses
}

func (t token) is(words ...string) bool {
	for _, word := range words {
		if (t.kind == wordToken || t.kind == signToken) && strings.EqualFold(t.text, word) {
			return true
		}
	}
	return false
}

// lexer yields tokens on demand: a statement's kind shows in its first few, and its text can be huge.
type lexer struct {
	Dialect
	text      string
	at, depth int
	versioned bool // inside /*! ... */, which the source ran: it logs the others as plain comments
}

func (l *lexer) next() token {
	l.skipSpace()
	t := token{start: l.at, depth: l.depth}
	if l.at >= len(l.text) {
		t.end = t.start
		return t
	}
	switch b := l.text[l.at]; {
	case b == '`' || b == '"' && l.SQLMode&ansiQuotes != 0:
		t.kind, t.text = nameToken, strings.ReplaceAll(l.quoted(b, false), string([]byte{b, b}), string(b))
	case b == '\'' || b == '"':
		t.kind, t.text = stringToken, l.quoted(b, l.SQLMode&noBackslashEscapes == 0)
	case isWordByte(b):
		for l.at < len(l.text) && isWordByte(l.text[l.at]) {
			l.step()
		}
		t.kind, t.text = wordToken, l.text[t.start:l.at]
	default:
		l.at++
		t.kind, t.text = signToken, l.text[t.start:l.at]
		l.depth += strings.Count(t.text, "(") - strings.Count(t.text, ")")
	}
	t.end = l.at
	return t
}

func (l *lexer) step() { l.at = min(l.at+l.width(l.text[l.at]), len(l.text)) }

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// quoted returns what lies between the quote at l.at and its match.
func (l *lexer) quoted(quote byte, escapes bool) string {
	l.at++
	for start := l.at; l.at < len(l.text); l.step() {
		b, last := l.text[l.at], l.at == len(l.text)-1
		switch {
		case !last && (b == '\\' && escapes || b == quote && l.text[l.at+1] == quote):
			l.at++
		case b == quote:
			l.at++
			return l.text[start : l.at-1]
		}
	}
	return ""
}

func (l *lexer) skipSpace() {
	for l.at < len(l.text) {
		switch rest := l.text[l.at:]; {
		case rest[0] <= ' ':
			l.at++
		case rest[0] == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			l.skipPast("\n")
		case strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!"):
			l.skipPast("!")
			l.at, l.versioned = len(l.text)-len(strings.TrimLeft(l.text[l.at:], "0123456789")), true
		case strings.HasPrefix(rest, "/*"):
			l.at += 2
			l.skipPast("*/")
		case l.versioned && strings.HasPrefix(rest, "*/"):
			l.at, l.versioned = l.at+2, false
		default:
			return
		}
	}
}

func (l *lexer) skipPast(end string) {
	_, rest, _ := strings.Cut(l.text[l.at:], end)
	l.at = len(l.text) - len(rest)
}
