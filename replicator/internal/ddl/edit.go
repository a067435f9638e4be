package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

// Text returns the statement with its edits.
func (s *Statement) Text() string {
	slices.SortStableFunc(s.edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var b strings.Builder
	at := 0
	for _, e := range s.edits {
		if e.start >= at { // An edit that starts earlier lies in a part that was removed.
			b.WriteString(s.text[at:e.start])
			b.WriteString(e.text)
		}
		at = max(at, e.end)
	}
	return b.String() + s.text[at:]
}

func (s *Statement) replace(where span, text string) {
	s.edits = append(s.edits, edit{where, s.dialect.encode(text)})
}

// SetName replaces the i-th name.
func (s *Statement) SetName(i int, name Name) {
	s.Refs[i].Name = name
	s.edits = slices.DeleteFunc(s.edits, func(e edit) bool { return e.span == s.Refs[i].span })
	s.replace(s.Refs[i].span, " "+name.Quoted()+" ")
}

// SetList replaces all the names, which must form one list, as those of DROP TABLE and RENAME TABLE do.
func (s *Statement) SetList(refs []Ref) {
	var list strings.Builder
	for i, ref := range refs {
		if ref.Role == NewName {
			list.WriteString(" TO")
		} else if i > 0 {
			list.WriteString(",")
		}
		list.WriteString(" " + ref.Quoted())
	}
	s.edits = nil
	s.replace(span{s.Refs[0].start, s.Refs[len(s.Refs)-1].end}, list.String()+" ")
	s.Refs = refs
}

// AlsoRename adds a pair to a RENAME TABLE.
func (s *Statement) AlsoRename(from, to Name) {
	s.replace(span{s.ifExistsAt, s.ifExistsAt}, " "+from.Quoted()+" TO "+to.Quoted()+", ")
}

// Guard adds IF NOT EXISTS to a CREATE, or IF EXISTS to a DROP.
func (s *Statement) Guard() {
	if s.hasIfExists || s.Replaces {
		return
	}
	s.hasIfExists = true
	clauses := map[Verb]string{Create: " IF NOT EXISTS ", Drop: " IF EXISTS "}
	s.replace(span{s.ifExistsAt, s.ifExistsAt}, clauses[s.Verb])
}

// KeepExisting makes a CREATE do nothing where its object exists, even if it was a CREATE OR REPLACE.
func (s *Statement) KeepExisting() {
	if s.Replaces {
		s.Replaces = false
		s.replace(s.orReplace, "")
	}
	s.Guard()
}

// CreateOrReplace turns an ALTER VIEW into a statement that also works where there is no such view.
func (s *Statement) CreateOrReplace() {
	if s.Verb == Alter {
		s.Verb = Create
		s.Replaces = true
		s.replace(s.verbAt, "CREATE OR REPLACE")
	}
}

// ToAlterDatabase turns a CREATE DATABASE into the ALTER that gives an existing database its defaults.
// The server's character set and collation apply where the statement names none. Either may be empty, if it is unknown.
func (s *Statement) ToAlterDatabase(charset, collation string) {
	options := s.text[s.Refs[0].end:]
	switch {
	case s.Mentions("CHARSET", "CHARACTER", "COLLATE"):
	case collation != "":
		options = " COLLATE " + collation + options
	case charset != "":
		options = " CHARACTER SET " + charset + options
	}
	*s = *Parse("ALTER DATABASE "+s.Quote(s.Refs[0].Schema)+options, "", s.dialect)
}

// Guarded reports whether the statement has IF EXISTS or IF NOT EXISTS.
func (s *Statement) Guarded() bool { return s.hasIfExists }

// HasUpperCase reports whether FoldNames would change anything.
func (s *Statement) HasUpperCase() bool {
	for i, ref := range s.Refs {
		if s.foldedName(i) != ref.Name {
			return true
		}
	}
	return slices.ContainsFunc(s.aliases, func(t token) bool { return t.text != strings.ToLower(t.text) })
}

// FoldNames writes databases, tables and their aliases in lower case, as a server with lower_case_table_names=1 reads them.
func (s *Statement) FoldNames() {
	for i, ref := range s.Refs {
		folded := s.foldedName(i)
		if folded != ref.Name {
			s.SetName(i, folded)
		}
	}
	for _, alias := range s.aliases {
		s.replace(span{alias.start, alias.end}, quote.Name(strings.ToLower(alias.text)))
	}
}

// foldedName returns the i-th name as FoldNames leaves it. A stored program's own name keeps its case.
func (s *Statement) foldedName(i int) Name {
	ref := s.Refs[i]
	isProgram := s.Kind == Trigger || s.Kind == Routine || s.Kind == Event
	if isProgram && ref.Role != Host {
		return Name{strings.ToLower(ref.Schema), ref.Table}
	}
	return ref.Folded()
}

// DisableEvent puts a clause in place of ENABLE, if the statement would leave an event running.
func (s *Statement) DisableEvent(clause string) {
	if s.enable != (span{}) {
		s.replace(s.enable, " "+clause+" ")
	}
}
