package ddl

import (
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

// Quoted returns n in quotes, as SQL needs it.
func (n Name) Quoted() string {
	if n.Table == "" {
		return quote.Name(n.Schema)
	}
	return quote.Name(n.Schema, n.Table)
}

// Folded returns n in lower case, because a statement may write a name in any case.
func (n Name) Folded() Name { return Name{strings.ToLower(n.Schema), strings.ToLower(n.Table)} }

// Kind is what a statement acts on.
type Kind uint8

const (
	// Data is a change of rows in statement format, or anything not understood.
	Data Kind = iota
	Database
	// Table also stands for an index or a sequence.
	Table
	View
	Trigger
	Routine
	Event
	// Shared is an object outside any database that tables may need, such as a tablespace.
	Shared
	Account
	// Local is what concerns only the source, such as a temporary table, a flush or a plug-in.
	Local
)

// Verb is what a statement does.
type Verb uint8

const (
	Other Verb = iota
	Create
	// Alter also stands for CREATE INDEX and DROP INDEX.
	Alter
	Drop
	Rename
	Truncate
	// Maintain stands for ANALYZE, OPTIMIZE and REPAIR.
	Maintain
)

// Role is the part that a name plays in a statement.
type Role uint8

const (
	// Subject is the object that the statement acts on.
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
	// Sequence is a MariaDB sequence that a default or a query uses.
	Sequence
)

// Ref is a name in a statement.
type Ref struct {
	Name
	Role Role
	span
}

// span is a part of a statement's text, as byte offsets. The byte at end is not in it.
type span struct{ start, end int }

// edit replaces a span with other text. An empty span makes it an insertion.
type edit struct {
	span
	text string
}

// Statement is a parsed statement, and the edits made to it.
type Statement struct {
	Kind Kind
	Verb Verb
	Refs []Ref
	// Type is the type of the statement's Subjects. It is empty if there are none.
	Type ObjectType

	// MayCallFunction says that the statement's query calls something that is not known to be built in.
	MayCallFunction bool
	// Replaces says that the statement is a CREATE OR REPLACE.
	Replaces bool
	// ForeignKeys says that the statement may add or drop a foreign key.
	ForeignKeys bool
	// UsesClock says that the statement may fill existing rows with the present time.
	UsesClock bool

	text    string
	dialect Dialect
	// hasIfExists says that the statement has IF EXISTS or IF NOT EXISTS.
	hasIfExists bool
	// ifExistsAt is the offset at which those words would go.
	ifExistsAt int
	// enable is an event's ENABLE, or the place for it. It is zero if the event will not run.
	enable span
	// orReplace is the OR REPLACE of a CREATE.
	orReplace span
	// verbAt is the statement's first word.
	verbAt span
	// aliases are the words of a query that may stand for a table or a database, apart from Refs.
	aliases []token
	edits   []edit
}
