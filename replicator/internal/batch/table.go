package batch

import (
	"slices"

	"github.com/truelag/truelag/internal/binlog"
)

// Table is a table on the target. Planning only compares tables and reads their Layout, and hands them back in its runs.
// The caller supplies the type, so that this package does not depend on the one that reads tables from a server.
type Table interface {
	comparable
	RowLayout() *Layout
	// NeedsProof reports whether the table's rows are read back after they are written.
	NeedsProof() bool
}

// Layout is what planning has to know of a table's rows and keys. Column numbers are those of Log.
type Layout struct {
	Log *binlog.Table
	// Unsigned says of each column whether it is an unsigned integer.
	Unsigned []bool

	// Group numbers a table and all that foreign keys tie to it. Rows of different groups never affect each other.
	Group int
	// Linked says that the table has a foreign key, or is the parent of one.
	Linked bool
	// IsSequence says that the table is a MariaDB sequence.
	IsSequence bool

	// KeyColumns name a row. There are none if the table has no key.
	KeyColumns []int
	// OtherUniques are the columns of the other unique indexes.
	OtherUniques [][]int
	// HiddenUnique says that some unique value cannot be read from the images.
	HiddenUnique bool
	// LooseUnique says that values with different bytes can collide: by collation, by prefix, or unseen.
	LooseUnique bool
	// AutoIncrement is that column's number, or -1.
	AutoIncrement int
	// Reorderable says that only each row's last state matters, and that a delete and an insert do as well as an update.
	Reorderable bool
}

// RowLayout returns l, so that a type which embeds a Layout can be a Table.
func (l *Layout) RowLayout() *Layout { return l }

// HasKey reports whether images of the given columns name their row.
func (l *Layout) HasKey(present binlog.Columns) bool {
	return l.KeyColumns != nil && !slices.ContainsFunc(l.KeyColumns, func(i int) bool { return !present.Has(i) })
}

func (l *Layout) hasOtherUnique() bool { return l.HiddenUnique || len(l.OtherUniques) > 0 }
