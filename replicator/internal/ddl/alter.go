package ddl

// ClauseKind is what one clause of an ALTER TABLE does.
type ClauseKind uint8

const (
	// UnknownClause is any clause that this package does not recognise.
	UnknownClause ClauseKind = iota
	AddColumn
	// ChangeColumn is MODIFY or CHANGE.
	ChangeColumn
	RenameColumn
	DropColumn
	// SetDefault is ALTER COLUMN with SET DEFAULT or DROP DEFAULT.
	SetDefault
	AddIndex
	RenameIndex
	DropIndex
	// Constraint adds, drops or alters a foreign key, a check or a period.
	Constraint
	// Visibility hides or shows a column or an index.
	Visibility
	ConvertCharset
	RenameTable
	// Hint is ALGORITHM or LOCK.
	Hint
	// TableOption sets options such as ENGINE, or rebuilds the table.
	TableOption
	OrderBy
	// Repartition changes or maintains partitions, and keeps every row.
	Repartition
	// PartitionRows removes or swaps the rows of some partitions.
	PartitionRows
	// Tablespace discards or imports the table's data file.
	Tablespace
	// Versioning adds or drops MariaDB's system versioning.
	Versioning
)

// Alteration is an ALTER TABLE, a CREATE INDEX or a DROP INDEX, as a list of clauses.
type Alteration struct {
	Clauses []Clause
	// Ignore says that the statement is MariaDB's ALTER IGNORE, which deletes rows that repeat a unique key.
	Ignore bool
}

// Clause is one change to a table.
type Clause struct {
	Kind ClauseKind
	// Name is that of the column or the index. NewName is its name afterwards, which is often the same.
	// For a Hint they are its two words. For other kinds Name may be the first word, or a character set.
	Name, NewName string
	// Optional says that the clause has IF EXISTS or IF NOT EXISTS, so it may have done nothing.
	Optional bool

	// Column is set for AddColumn and ChangeColumn. SetDefault sets only its Default and its Text.
	Column ColumnSpec
	// Index is set for AddIndex.
	Index IndexSpec

	// Text is the change as a clause of ALTER TABLE, in the statement's character set.
	Text string
	span
}

// IndexSpec is the definition of an index.
type IndexSpec struct {
	Unique bool
	// Columns has an empty name for a part that is an expression.
	Columns []string
	// Parts is the list in parentheses, in the statement's character set.
	Parts string
}

// PrimaryKey is the Name of a clause on the primary key.
const PrimaryKey = "PRIMARY"

// Alteration reads the clauses of a statement that alters a table. Any other statement has none.
func (s *Statement) Alteration() Alteration {
	if s.Kind != Table || s.Verb != Alter || len(s.Refs) == 0 {
		return Alteration{}
	}
	head, body := s.cutAtSubject()
	switch {
	case head.has("INDEX") && head.has("ON"):
		return Alteration{Clauses: indexStatement(head, body)}
	case head.has("SEQUENCE") && !head.has("TABLE"):
		return Alteration{}
	}
	body.skipWait()
	a := Alteration{Ignore: head.has("IGNORE")}
	for body.more() {
		a.Clauses = append(a.Clauses, readClauses(body.cutClause())...)
	}
	return a
}
