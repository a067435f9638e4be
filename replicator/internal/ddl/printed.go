package ddl

import (
	"strings"
	"unicode/utf8"
)

// EncodeHeader mends what SHOW CREATE prints for a stored program whose client did not use UTF-8.
// The body is in the client's character set, while the comment, and on some servers the name, are in UTF-8.
func (s *Statement) EncodeHeader(name Name) {
	if s.dialect.encode(name.Table) != name.Table {
		s.SetName(0, name)
	}
	all := s.tokenize()
	for i, t := range all.list {
		// A routine's comment has a line of its own, and an event's is the last thing before its body.
		isRoutines := s.Kind == Routine && strings.HasSuffix(s.text[:t.start], "\n    ")
		isEvents := s.Kind == Event && all.peek(i+2).is("DO")
		comment := all.peek(i + 1)
		if t.is("COMMENT") && comment.kind == stringToken && (isRoutines || isEvents) && utf8.ValidString(comment.text) {
			s.replace(span{comment.start, comment.end}, s.text[comment.start:comment.end])
			return
		}
	}
}

// DropDefiner takes the DEFINER out of a CREATE, so that the account which runs it becomes the definer.
func (s *Statement) DropDefiner() {
	all := s.tokenize()
	for i, t := range all.list {
		if !t.is("DEFINER") || !all.peek(i+1).is("=") {
			continue
		}
		last := all.peek(i + 2) // One of MariaDB's roles has no host.
		if all.peek(i + 3).is("@") {
			last = all.peek(i + 4)
		}
		s.replace(span{t.start, last.end}, "")
		return
	}
}
