package schema

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
)

// Table is a target table, seen through the layout of the rows that are written to it. It is never modified.
// Shards of one layout share a Table. Column numbers are those of Log.
type Table struct {
	*Definition
	batch.Layout
	// Logged gives the target's column for each of Log's, but for MariaDB's hidden ones, which come last.
	Logged []*Column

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
	t := &Table{
		Definition:   d,
		Layout:       batch.Layout{Log: log, Group: group, Linked: linked, IsSequence: d.Type == "SEQUENCE"},
		Computes:     d.computes(),
		sessionBound: d.DependsOnSession(),
	}
	for _, c := range columns {
		t.Logged = append(t.Logged, &d.Columns[c])
		t.Unsigned = append(t.Unsigned, d.Columns[c].Unsigned)
	}
	t.AutoIncrement = slices.IndexFunc(t.Logged, func(c *Column) bool { return c.AutoIncrement })
	t.noteUniques(columns)

	hasHiddenColumns := len(log.Columns) != len(columns)
	if d.Type != "BASE TABLE" || hasHiddenColumns || t.KeyColumns == nil {
		return t
	}
	t.Reorderable = !linked && len(d.Columns) == len(columns)
	hasGenerated := slices.ContainsFunc(d.Columns, func(c Column) bool { return c.Generated })
	if d.Key().IsPrimary() && !hasGenerated {
		t.FindBy = binlog.NewColumns(len(log.Columns), t.KeyColumns...)
	}
	return t
}

// noteUniques fills in what the layout says of the unique indexes.
func (t *Table) noteUniques(columns []int) {
	comparesLoosely := func(i int) bool {
		c := t.Logged[i]
		return c.Charset != "" || c.DataType == "float" || c.DataType == "double"
	}
	key := t.Key()
	for i := range t.Uniques {
		index := &t.Uniques[i]
		logged, ok := t.loggedColumns(*index, columns)
		if !ok || index.Prefix || slices.ContainsFunc(logged, comparesLoosely) {
			t.LooseUnique = true
		}
		switch {
		case !ok:
			t.HiddenUnique = true
		case index == key:
			t.KeyColumns = logged
		default:
			t.OtherUniques = append(t.OtherUniques, logged)
		}
	}
}

// loggedColumns returns an index's columns in the layout. It reports false if the images do not hold them all.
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
