package copyplan

import (
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Patch brings a table's rows in a snapshot up to the checkpoint. It is made from the table's last few changes,
// and gives the same rows however many of those the snapshot has. The zero value changes nothing.
//
// A row that those changes insert, delete or log whole is replaced: the snapshot's version is left out, and the last
// logged one is inserted. Any other row has only had some columns set, and setting them again does no harm.
type Patch struct {
	// Changes are written after the snapshot's rows. Each holds one row.
	Changes []*binlog.Change

	log        *binlog.Table
	keyColumns []int
	replaced   map[string]bool
}

// NewPatch makes the Patch for a table that the source describes as table, and whose snapshot is read in the layout log.
// It reports false if the changes have no Patch. The copy then needs a snapshot that has fewer changes around it.
func NewPatch(table *schema.Definition, log *binlog.Table, changes []*binlog.Change) (Patch, bool) {
	if len(changes) == 0 {
		return Patch{}, true
	}
	if table.Key() == nil || table.Type != "BASE TABLE" {
		return Patch{}, false
	}
	b := patchBuilder{
		Patch: Patch{log: log, keyColumns: table.Key().Columns, replaced: map[string]bool{}},
		table: table,
		kept:  map[string][]*binlog.Change{},
	}
	for _, c := range changes {
		if !b.canAdd(c) {
			return Patch{}, false
		}
		for row := range c.Rows() {
			b.add(c, row)
		}
	}
	for _, key := range b.order {
		b.Changes = append(b.Changes, b.kept[key]...)
		delete(b.kept, key)
	}
	return b.Patch, true
}

// patchBuilder collects the changes of each row, by the bytes of its key.
// Keys that only a collation makes equal need no care: a change logs the very bytes that the row had.
type patchBuilder struct {
	Patch
	table *schema.Definition
	kept  map[string][]*binlog.Change
	order []string
}

func (b *patchBuilder) canAdd(c *binlog.Change) bool {
	sameStorage := func(a, b binlog.Column) bool { return a.Storage == b.Storage }
	hasKey := func(present binlog.Columns) bool {
		return !slices.ContainsFunc(b.keyColumns, func(i int) bool { return !present.Has(i) })
	}
	switch {
	case !slices.EqualFunc(c.Table.Columns, b.log.Columns, sameStorage) || c.Table.LacksScales || c.PartialJSON:
		return false
	case c.Op == binlog.Insert:
		return hasKey(c.After)
	case !hasKey(c.Before):
		return false
	}
	return c.Op == binlog.Delete || c.After == binlog.AllColumns || b.canRepeat(c)
}

// canRepeat reports whether an update of some columns can be applied to any version of its rows.
// Those can pass through values that they never had together, so nothing may check them or compute from them.
func (b *patchBuilder) canRepeat(c *binlog.Change) bool {
	isGenerated := func(c schema.Column) bool { return c.Generated }
	if c.Cause != binlog.ByUpdate || b.table.Checks > 0 || slices.ContainsFunc(b.table.Columns, isGenerated) {
		return false
	}
	return !slices.ContainsFunc(b.table.Uniques, func(x schema.Index) bool { return MayChange(c, x.Columns) })
}

func (b *patchBuilder) add(c *binlog.Change, row binlog.Row) {
	if c.Op == binlog.Update && c.After != binlog.AllColumns {
		b.keep(b.key(row.Before, c.Before), c, c.Shape, slices.Concat(row.Before, row.After))
		return
	}
	if c.Op != binlog.Insert {
		b.replace(b.key(row.Before, c.Before))
	}
	if c.Op != binlog.Delete {
		key := b.key(row.After, c.After)
		b.replace(key)
		b.keep(key, c, binlog.Shape{Op: binlog.Insert, Flags: c.Flags, After: c.After}, row.After)
	}
}

func (b *patchBuilder) replace(key string) {
	b.replaced[key] = true
	delete(b.kept, key)
}

func (b *patchBuilder) keep(key string, from *binlog.Change, shape binlog.Shape, data []byte) {
	shape.Flags |= binlog.NoForeignKeyChecks
	b.kept[key] = append(b.kept[key], &binlog.Change{Shape: shape, Table: b.log, Data: data, Count: 1, Settings: from.Settings})
	b.order = append(b.order, key)
}

func (p Patch) key(image []byte, present binlog.Columns) string {
	return string(p.appendKey(nil, make([]binlog.Field, slices.Max(p.keyColumns)+1), image, present))
}

// appendKey appends the bytes of a row's key. It splits the image into fields.
func (p Patch) appendKey(dst []byte, fields []binlog.Field, image []byte, present binlog.Columns) []byte {
	p.log.Split(fields, image, present)
	for _, i := range p.keyColumns {
		dst = append(dst, fields[i].Raw...)
	}
	return dst
}

// RemoveReplaced takes the rows that the patch replaces out of an event of the snapshot's rows.
func (p Patch) RemoveReplaced(event *binlog.Change) {
	if len(p.replaced) == 0 {
		return
	}
	fields := make([]binlog.Field, slices.Max(p.keyColumns)+1)
	var key []byte
	size, count := 0, 0
	for row := range event.Rows() {
		key = p.appendKey(key[:0], fields, row.After, event.After)
		if !p.replaced[string(key)] {
			size += copy(event.Data[size:], row.After) // This overwrites only rows that have been read.
			count++
		}
	}
	event.Data = event.Data[:size]
	event.Count = count
}
