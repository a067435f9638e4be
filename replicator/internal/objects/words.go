package objects

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// word is one token of what a server has printed.
type word struct {
	ddl.Token
	// sql is the token as it is written, with its quotes.
	sql string
	// joined says that no space comes before it.
	joined bool
}

// words is a part of a definition. It has no comments. What stood in a versioned comment is there like any other word,
// so a target either understands it or refuses it.
type words []word

// splitWords reads text that was printed in a session with no sql_mode.
func splitWords(text string) words {
	tokens := ddl.Tokens(text, ddl.Dialect{})
	all := make(words, len(tokens))
	for i, t := range tokens {
		all[i] = word{Token: t, sql: text[t.Start:t.End], joined: i > 0 && tokens[i-1].End == t.Start}
	}
	return all
}

func (ws words) String() string {
	var b strings.Builder
	for i, w := range ws {
		if i > 0 && !w.joined {
			b.WriteByte(' ')
		}
		b.WriteString(w.sql)
	}
	return b.String()
}

// at returns the i-th word, or the zero word.
func (ws words) at(i int) word {
	if i < 0 || i >= len(ws) {
		return word{}
	}
	return ws[i]
}

func (ws words) last() word { return ws.at(len(ws) - 1) }

// from returns the words from the i-th on, of which there may be none.
func (ws words) from(i int) words { return ws[min(i, len(ws)):] }

func (ws words) startsWith(keywords ...string) bool {
	return len(ws) >= len(keywords) && slices.EqualFunc(ws[:len(keywords)], keywords, word.Is)
}

// after returns the index that follows the i-th word, or the whole pair of parentheses that it opens.
func (ws words) after(i int) int {
	depth := 0
	for ; i < len(ws); i++ {
		switch {
		case ws[i].Is("("):
			depth++
		case ws[i].Is(")"):
			depth--
		}
		if depth <= 0 {
			return i + 1
		}
	}
	return len(ws)
}

// find returns where some keywords first stand in a row outside parentheses, or len(ws).
func (ws words) find(keywords ...string) int {
	for i := 0; i < len(ws); i = ws.after(i) {
		if ws[i:].startsWith(keywords...) {
			return i
		}
	}
	return len(ws)
}

func (ws words) has(keywords ...string) bool { return ws.find(keywords...) < len(ws) }

// list returns the items of the first pair of parentheses. They share their memory with ws.
func (ws words) list() []words {
	open := ws.find("(")
	rest := ws[:ws.after(open)].from(open + 1)
	rest = rest[:max(len(rest)-1, 0)]
	var items []words
	for len(rest) > 0 {
		end := rest.find(",")
		items = append(items, rest[:end:end])
		rest = rest.from(end + 1)
	}
	return items
}

// optionEnd returns the index that follows NAME [=] VALUE, where NAME is the i-th word.
func (ws words) optionEnd(i int) int {
	if ws.at(i + 1).Is("=") {
		return min(i+3, len(ws))
	}
	return min(i+2, len(ws))
}

// option returns NAME [=] VALUE, or nothing.
func (ws words) option(name string) words {
	i := ws.find(name)
	return ws[i:ws.optionEnd(i)]
}

// replaced returns a copy with some SQL in place of ws[start:end].
func (ws words) replaced(start, end int, sql string) words {
	rest := slices.Clone(ws[end:])
	if len(rest) > 0 {
		rest[0].joined = false
	}
	return slices.Concat(ws[:start], splitWords(sql), rest)
}

// without returns ws less the first run of some keywords outside parentheses.
func (ws words) without(keywords ...string) words {
	i := ws.find(keywords...)
	return ws.replaced(i, min(i+len(keywords), len(ws)), "")
}
