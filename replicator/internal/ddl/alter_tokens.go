package ddl

import (
	"slices"
	"strings"
)

// tokenList is a part of a statement. Its methods take tokens from the front.
type tokenList struct {
	*Statement
	list []token
}

// tokenize splits the whole statement, as it was logged.
func (s *Statement) tokenize() tokenList {
	all := tokenList{Statement: s}
	l := lexer{Dialect: s.dialect, text: s.text}
	for t := l.next(); t.kind != endToken; t = l.next() {
		all.list = append(all.list, t)
	}
	return all
}

func (ts *tokenList) more() bool { return len(ts.list) > 0 }

// peek returns the i-th token from the front, or the end token.
func (ts *tokenList) peek(i int) token {
	if i >= len(ts.list) {
		return token{}
	}
	return ts.list[i]
}

// cut takes up to n tokens.
func (ts *tokenList) cut(n int) tokenList {
	n = max(min(n, len(ts.list)), 0)
	front := tokenList{ts.Statement, ts.list[:n:n]}
	ts.list = ts.list[n:]
	return front
}

func (ts *tokenList) take() token {
	t := ts.peek(0)
	ts.cut(1)
	return t
}

// accept takes the next token if it is one of words.
func (ts *tokenList) accept(words ...string) bool {
	found := ts.peek(0).is(words...)
	if found {
		ts.take()
	}
	return found
}

// acceptAll takes the next tokens if they are all of words, in order.
func (ts *tokenList) acceptAll(words ...string) bool {
	for i, word := range words {
		if !ts.peek(i).is(word) {
			return false
		}
	}
	ts.cut(len(words))
	return true
}

func (ts *tokenList) has(word string) bool {
	return slices.ContainsFunc(ts.list, func(t token) bool { return t.is(word) })
}

// name takes the name of a column or an index. Older servers let the table's name come before it.
func (ts *tokenList) name() string {
	ts.accept(".")
	last := ts.take()
	for ts.accept(".") {
		last = ts.take()
	}
	return ts.dialect.decode(last.text)
}

// groupSize counts the tokens from the opening parenthesis at the front to its match.
func (ts *tokenList) groupSize() int {
	n := 1
	for n < len(ts.list) && ts.list[n].depth > ts.list[0].depth {
		n++
	}
	return n
}

// group takes a pair of parentheses, and returns what lies between them. It is empty if none is at the front.
func (ts *tokenList) group() tokenList {
	if !ts.peek(0).is("(") {
		return ts.cut(0)
	}
	whole := ts.cut(ts.groupSize())
	whole.take()
	return whole.cut(len(whole.list) - 1)
}

func (ts tokenList) splitAtCommas() (items []tokenList) {
	for ts.more() {
		depth := ts.list[0].depth
		end := slices.IndexFunc(ts.list, func(t token) bool { return t.depth == depth && t.is(",") })
		if end < 0 {
			end = len(ts.list)
		}
		items = append(items, ts.cut(end))
		ts.take()
	}
	return items
}

// sqlText returns the tokens' text without comments, since a clause may hold only one end of a versioned comment.
func (ts *tokenList) sqlText() string {
	var b strings.Builder
	for i, t := range ts.list {
		if i > 0 && t.start != ts.list[i-1].end {
			b.WriteByte(' ')
		}
		b.WriteString(ts.text[t.start:t.end])
	}
	return b.String()
}

func (ts *tokenList) span() span {
	if !ts.more() {
		return span{}
	}
	return span{ts.list[0].start, ts.list[len(ts.list)-1].end}
}
