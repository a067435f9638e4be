// Package ddl finds out what a logged statement does and which objects it names, and edits those names in place.
//
// It is no SQL parser: the source has already accepted the statement, and a grammar would have to know
// triggers, routines, spatial types and all of MariaDB's additions only to pass over them.
package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
)

// Name is an object in a database. A database itself has an empty Table.
type Name struct{ Schema, Table string }

func (n Name) String() string {
	if n.Table == "" {
		return n.Schema
	}
	return n.Schema + "." + n.Table
}

// Quoted spells n for SQL.
func (n Name) Quoted() string {
	if n.Table == "" {
		return quote.Name(n.Schema)
	}
	return quote.Name(n.Schema, n.Table)
}

// Folded is n in lower case, for comparing with names as statements spell them.
func (n Name) Folded() Name { return Name{strings.ToLower(n.Schema), strings.ToLower(n.Table)} }

// Kind is what a statement acts on.
type Kind uint8

const (
	// Data is a change of rows in statement format, or anything not understood.
	Data Kind = iota
	Database
	Table // also an index or a sequence
	View
	Trigger
	Routine
	Event
	// Shared is an object outside any database that tables may need, such as a tablespace.
	Shared
	Account
	// Local concerns only the source: a temporary table, a flush, a plug-in.
	Local
)

// Verb is what a statement does.
type Verb uint8

const (
	Other Verb = iota
	Create
	Alter // also CREATE INDEX and DROP INDEX
	Drop
	Rename
	Truncate
	Maintain // ANALYZE, OPTIMIZE or REPAIR
)

// Role is the part that a name plays in a statement.
type Role uint8

const (
	Subject Role = iota
	// NewName is what the Subject before it is renamed to.
	NewName
	// Partner has its rows exchanged with a partition of the Subject.
	Partner
	// Model is copied by CREATE TABLE ... LIKE.
	Model
	// Parent is referenced by a foreign key.
	Parent
	// Host is the table of a trigger.
	Host
	// Read is a table or a view that a query reads.
	Read
	// Sequence is one of MariaDB's, in a default or a query.
	Sequence
)

// Ref is a name in a statement.
type Ref struct {
	Name
	Role Role
	span
}

type span struct{ start, end int }

type edit struct {
	span
	text string
}

// Statement is a parsed statement, and the edits made to it.
type Statement struct {
	Kind Kind
	Verb Verb
	Refs []Ref
	// Type is that of the objects that it names as Subject. It is empty if it names none.
	Type ObjectType

	// MayCallFunction says that its query calls something that is not known to be built in.
	MayCallFunction bool
	// Replaces says that it is a CREATE OR REPLACE.
	Replaces bool
	// ForeignKeys says that it may add or drop one.
	ForeignKeys bool
	// UsesClock says that it may fill existing rows with the present time.
	UsesClock bool

	text    string
	dialect Dialect
	guarded bool // it has IF [NOT] EXISTS
	guardAt int  // where IF [NOT] EXISTS would go
	enable  span // an event's ENABLE, or the place for it; zero if the event will not run
	// orReplace is the OR REPLACE of a CREATE, and verbAt its first word.
	orReplace, verbAt span
	// aliases are the words of a query that may stand for a table or a database, apart from Refs.
	aliases []token
	edits   []edit
}

// Text returns the statement with its edits.
func (s *Statement) Text() string {
	slices.SortStableFunc(s.edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var b strings.Builder
	at := 0
	for _, e := range s.edits {
		if e.start >= at { // else it lies in a part that was removed
			b.WriteString(s.text[at:e.start])
			b.WriteString(e.text)
		}
		at = max(at, e.end)
	}
	return b.String() + s.text[at:]
}

func (s *Statement) replace(where span, text string) {
	if encoded, err := s.dialect.encoding().NewEncoder().String(text); err == nil {
		text = encoded
	}
	s.edits = append(s.edits, edit{where, text})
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
	s.replace(span{s.guardAt, s.guardAt}, " "+from.Quoted()+" TO "+to.Quoted()+", ")
}

// Guard adds IF NOT EXISTS to a CREATE, or IF EXISTS to a DROP.
func (s *Statement) Guard() {
	if !s.guarded && !s.Replaces {
		s.guarded = true
		s.replace(span{s.guardAt, s.guardAt}, map[Verb]string{Create: " IF NOT EXISTS ", Drop: " IF EXISTS "}[s.Verb])
	}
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
		s.Verb, s.Replaces = Create, true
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
func (s *Statement) Guarded() bool { return s.guarded }

// HasUpperCase reports whether FoldNames would change anything.
func (s *Statement) HasUpperCase() bool {
	for i, ref := range s.Refs {
		if s.foldedName(i) != ref.Name {
			return true
		}
	}
	return slices.ContainsFunc(s.aliases, func(t token) bool { return t.text != strings.ToLower(t.text) })
}

// FoldNames spells databases, tables and their aliases in lower case, as a server with lower_case_table_names=1 reads them.
func (s *Statement) FoldNames() {
	for i, ref := range s.Refs {
		if folded := s.foldedName(i); folded != ref.Name {
			s.SetName(i, folded)
		}
	}
	for _, alias := range s.aliases {
		s.replace(span{alias.start, alias.end}, quote.Name(strings.ToLower(alias.text)))
	}
}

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
