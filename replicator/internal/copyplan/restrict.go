package copyplan

import (
	"errors"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/batch"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Item is a rows event, and the target's table that it goes to.
type Item = batch.Item[*schema.Table]

// ErrPartialRow says that an event lacks columns which are needed to restrict it.
var ErrPartialRow = errors.New("the binlog holds too little of a row to place it in a range")

// Keys returns the keys in an event: for each row the one before the change, and then the one after.
// An insert has only the second, and a delete only the first.
func (k Key) Keys(item Item) (keys []RowKey, err error) {
	columns := make([]int, len(k))
	for i, c := range k {
		columns[i] = item.To.LoggedColumn(c.Name)
		if columns[i] < 0 {
			return nil, ErrPartialRow
		}
	}
	fields := make([]binlog.Field, slices.Max(columns)+1)
	// read takes the columns that an image lacks from the row's old key.
	read := func(image []byte, present binlog.Columns, old RowKey) RowKey {
		item.To.Log.Split(fields, image, present)
		key := make(RowKey, len(k))
		for i, column := range columns {
			switch {
			case fields[column].Raw != nil:
				key[i] = keyValue(item.To, column, fields[column])
			case old != nil:
				key[i] = old[i]
			default:
				err = ErrPartialRow
			}
		}
		return key
	}
	for row := range item.Rows() {
		var old RowKey
		if item.Op != binlog.Insert {
			old = read(row.Before, item.Before, nil)
			keys = append(keys, old)
		}
		if item.Op != binlog.Delete {
			keys = append(keys, read(afterImage(item.Change, row), item.After, old))
		}
	}
	return keys, err
}

// afterImage returns a row's after-image without the bitmap that partial JSON updates put before it.
func afterImage(c *binlog.Change, row binlog.Row) []byte {
	if !c.PartialJSON {
		return row.After
	}
	_, image := c.Table.CutDiffs(row.After)
	return image
}

// Restrict returns what an event does to the rows in some ranges. Within says of each of its Keys whether it lies in them.
//
// The result has foreign key checks off. A row's parent may not be copied yet, and no row that a cascade could reach is.
func Restrict(item Item, within []bool) (items []Item, err error) {
	add := func(shape binlog.Shape, images ...[]byte) {
		shape.Flags |= binlog.NoForeignKeyChecks
		if len(items) == 0 || items[len(items)-1].Shape != shape {
			next := item
			next.Change = &binlog.Change{Shape: shape, Table: item.Table, Settings: item.Settings}
			items = append(items, next)
		}
		last := items[len(items)-1].Change
		for _, image := range images {
			last.Data = append(last.Data, image...)
		}
		last.Count++
	}
	next := func() bool {
		answer := within[0]
		within = within[1:]
		return answer
	}
	for row := range item.Rows() {
		wasWithin := item.Op != binlog.Insert && next()
		isWithin := item.Op != binlog.Delete && next()
		switch {
		case !wasWithin && !isWithin:
		case item.Op != binlog.Update, wasWithin && isWithin:
			add(item.Shape, row.Before, row.After)
		case wasWithin:
			add(binlog.Shape{Op: binlog.Delete, Flags: item.Flags, Before: item.Before}, row.Before)
		case item.After == binlog.AllColumns && !item.PartialJSON:
			add(binlog.Shape{Op: binlog.Insert, Flags: item.Flags}, row.After)
		default:
			return nil, ErrPartialRow
		}
	}
	return items, nil
}

// MayChange reports whether an update may give any of the logged columns another value. A negative number is a column that is not logged.
func MayChange(c *binlog.Change, columns []int) bool {
	if slices.ContainsFunc(columns, func(i int) bool { return i < 0 }) {
		return true
	}
	before := make([]binlog.Field, len(c.Table.Columns))
	after := make([]binlog.Field, len(c.Table.Columns))
	differs := func(i int) bool {
		return !after[i].Absent && (before[i].Absent || string(before[i].Raw) != string(after[i].Raw))
	}
	for row := range c.Rows() {
		c.Table.Split(before, row.Before, c.Before)
		c.Table.Split(after, afterImage(c, row), c.After)
		if slices.ContainsFunc(columns, differs) {
			return true
		}
	}
	return false
}
