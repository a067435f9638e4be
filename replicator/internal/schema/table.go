package schema

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
)

// Table is a target table, seen through the layout of the rows that are written to it. It is never modified.
// Shards of one layout share a Table. Column numbers are those of Log.
type Table struct {
	*Definition
	Log *binlog.Table
	// Logged gives the target's column for each of Log's, but for MariaDB's hidden ones, which come last.
	Logged []*Column

	// Group numbers a table and all that foreign keys tie to it. Rows of different groups never affect each other.
	Group int
	// Linked says that the table has a foreign key, or is the parent of one.
	Linked bool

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
	// FindBy is the least that a before-image has to hold.
	FindBy binlog.Columns

	// Computes says that the target evaluates an expression when a row is written.
	Computes bool
	// sessionBound says that what it then stores may depend on the session.
	sessionBound bool

	Traits
	hasTraits bool
}

// NewTable pairs a definition with a layout. Columns gives the definition's column for each visible one of the layout.
func NewTable(d *Definition, log *binlog.Table, columns []int, group int, linked bool) *Table {
	t := &Table{Definition: d, Log: log, Group: group, Linked: linked, Computes: d.computes(), sessionBound: d.dependsOnSession()}
	for _, c := range columns {
		t.Logged = append(t.Logged, &d.Columns[c])
	}
	t.AutoIncrement = slices.IndexFunc(t.Logged, func(c *Column) bool { return c.AutoIncrement })
	key := d.Key()
	for i := range d.Uniques {
		logged, ok := t.loggedColumns(d.Uniques[i], columns)
		inexact := func(i int) bool {
			return t.Logged[i].Charset != "" || t.Logged[i].DataType == "float" || t.Logged[i].DataType == "double"
		}
		t.LooseUnique = t.LooseUnique || !ok || d.Uniques[i].Prefix || slices.ContainsFunc(logged, inexact)
		switch {
		case !ok:
			t.HiddenUnique = true
		case &d.Uniques[i] == key:
			t.KeyColumns = logged
		default:
			t.OtherUniques = append(t.OtherUniques, logged)
		}
	}
	plain := d.Type == "BASE TABLE" && len(log.Columns) == len(columns)
	t.Reorderable = plain && t.KeyColumns != nil && !linked && len(d.Columns) == len(columns)
	if plain && t.KeyColumns != nil && key.IsPrimary() && !slices.ContainsFunc(d.Columns, func(c Column) bool { return c.Generated }) {
		t.FindBy = binlog.NewColumns(len(log.Columns), t.KeyColumns...)
	}
	return t
}

func (t *Table) loggedColumns(x Index, columns []int) (logged []int, ok bool) {
	for _, c := range x.Columns {
		i := slices.Index(columns, c)
		if i < 0 || t.Logged[i].Virtual {
			return nil, false
		}
		logged = append(logged, i)
	}
	return logged, true
}

// NeedsProof reports whether the target may compute other values than the source did, so that rows have to be read back.
func (t *Table) NeedsProof() bool { return t.sessionBound || t.ComputesOtherwise }

// KeysDependOnSession reports whether the session can decide if a row is found, or collides with another.
func (t *Table) KeysDependOnSession() bool {
	varies := func(i int) bool { return t.Logged[i].Generated || t.Logged[i].DataType == "timestamp" }
	uniques := slices.Concat(append(slices.Clip(t.OtherUniques), t.KeyColumns)...)
	return t.Computes && (t.KeyColumns == nil || t.HiddenUnique || slices.ContainsFunc(uniques, varies))
}

// LoggedColumn returns the number of the logged column that has a name, or -1.
func (t *Table) LoggedColumn(name string) int {
	return slices.IndexFunc(t.Logged, func(c *Column) bool { return strings.EqualFold(c.Name, name) })
}

// HasKey reports whether images of the given columns name their row.
func (t *Table) HasKey(present binlog.Columns) bool {
	return t.KeyColumns != nil && !slices.ContainsFunc(t.KeyColumns, func(i int) bool { return !present.Has(i) })
}
