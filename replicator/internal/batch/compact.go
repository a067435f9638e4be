package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
)

// entry is the history of one key in a batch.
type entry struct {
	first, last []byte // its row before and after the batch; nil if there is none
	hash        uint64
	order       uint64 // sorts about as the table does
	// uniqueChanged says that the row has at some time held other unique values than its first,
	// or none. Another row may have taken them meanwhile, so it must be deleted and inserted.
	uniqueChanged bool
}

// compactor reduces one table's changes. It keeps its memory from one use to the next.
type compactor struct {
	table   *Layout
	entries []entry
	index   map[uint64]int32
	sorted  []sortKey
	// counterRow is the deleted row with the highest AUTO_INCREMENT value among those that the batch itself inserted.
	// Writing it and deleting it again leaves the target's counter where the source's is.
	counterRow   []byte
	counterValue uint64

	fields, otherFields []binlog.Field // long enough to reach every unique column
	key                 []byte
}

// sortKey is small, so that sorting does not have to move whole entries.
type sortKey struct {
	order uint64
	entry int32
}

func (c *compactor) reset(t *Layout) {
	clear(c.entries)
	c.table = t
	c.entries = c.entries[:0]
	c.counterRow = nil
	c.counterValue = 0
	if c.index == nil {
		c.index = map[uint64]int32{}
	}
	width := max(slices.Max(t.KeyColumns), t.AutoIncrement) + 1
	for _, columns := range t.OtherUniques {
		width = max(width, slices.Max(columns)+1)
	}
	c.fields = slices.Grow(c.fields[:0], width)[:width]
	c.otherFields = slices.Grow(c.otherFields[:0], width)[:width]
}

// compact loads c with one table's items.
// It reports false if a before-image is not the previous after-image, as when merged shards collide.
func compact[T Table](c *compactor, items []Item[T]) bool {
	c.reset(items[0].To.RowLayout())
	defer func() {
		for i := range c.entries { // cheaper than clearing a large map for a small table
			delete(c.index, c.entries[i].hash)
		}
	}()
	for _, item := range items {
		for row := range item.Rows() {
			if !c.add(row) {
				return false
			}
		}
	}
	c.sorted = c.sorted[:0]
	for i := range c.entries {
		c.sorted = append(c.sorted, sortKey{c.entries[i].order, int32(i)})
	}
	slices.SortFunc(c.sorted, func(a, b sortKey) int { return cmp.Or(cmp.Compare(a.order, b.order), int(a.entry-b.entry)) })
	if c.counterRow != nil && slices.ContainsFunc(c.entries, c.movesCounterAsFar) {
		c.counterRow = nil
	}
	return true
}

// movesCounterAsFar reports whether a row that stays makes counterRow needless.
func (c *compactor) movesCounterAsFar(e entry) bool {
	if e.last == nil {
		return false
	}
	c.split(c.fields, e.last)
	return c.autoIncrement(c.fields) >= c.counterValue
}

func (c *compactor) split(fields []binlog.Field, image []byte) {
	c.table.Log.Split(fields, image, binlog.AllColumns)
}

// add folds one change into its key's entry. It reports false if the change does not follow from that entry.
func (c *compactor) add(row binlog.Row) bool {
	if row.Before == nil {
		c.split(c.fields, row.After)
		return c.put(c.fields, row.After)
	}
	c.split(c.fields, row.Before)
	e, isNew := c.entry(c.fields)
	if isNew {
		e.first = row.Before
		e.last = row.Before
	} else if !bytes.Equal(e.last, row.Before) {
		return false
	}
	if row.After != nil {
		c.split(c.otherFields, row.After)
		if equalIn(c.fields, c.otherFields, c.table.KeyColumns) {
			e.last = row.After
			e.uniqueChanged = e.uniqueChanged || c.uniquesDiffer()
			return true
		}
	}
	// The row leaves this key: it is deleted, or an update gives it another key.
	value := c.autoIncrement(c.fields)
	if e.first == nil && value > c.counterValue {
		c.counterRow = e.last
		c.counterValue = value
	}
	e.last = nil
	e.uniqueChanged = e.uniqueChanged || c.table.hasOtherUnique()
	return row.After == nil || c.put(c.otherFields, row.After)
}

// put gives a key a row. It must have none.
func (c *compactor) put(fields []binlog.Field, image []byte) bool {
	e, _ := c.entry(fields)
	if e.last != nil {
		return false
	}
	e.last = image
	if e.first == nil {
		return true
	}
	// Every other step compares whole images, so only here could two keys with one hash be taken for one.
	first := c.unusedFields(fields)
	c.split(first, e.first)
	return equalIn(fields, first, c.table.KeyColumns)
}

// unusedFields returns the one of the two field buffers that is not in use.
func (c *compactor) unusedFields(used []binlog.Field) []binlog.Field {
	if &used[0] == &c.fields[0] {
		return c.otherFields
	}
	return c.fields
}

// entry returns the entry for a row's key, and whether it has just been made.
func (c *compactor) entry(fields []binlog.Field) (e *entry, isNew bool) {
	hash, _ := c.hash(fields, c.table.KeyColumns, 0)
	i, found := c.index[hash]
	if !found {
		i = int32(len(c.entries))
		c.index[hash] = i
		c.entries = append(c.entries, entry{hash: hash, order: c.order(fields)})
	}
	return &c.entries[i], !found
}

// hash identifies a value of the table's n-th unique index. A value with a NULL in it collides with nothing.
func (c *compactor) hash(fields []binlog.Field, columns []int, n int) (hash uint64, unique bool) {
	c.key = binary.LittleEndian.AppendUint64(c.key[:0], uint64(c.table.Group)<<8|uint64(n))
	for _, i := range columns {
		if fields[i].Raw == nil {
			return 0, false
		}
		c.key = append(c.key, fields[i].Raw...)
	}
	return xxhash.Sum64(c.key), true
}

// order uses the key's first column. Neighbours in the table share pages, which is all that the order is for.
func (c *compactor) order(fields []binlog.Field) uint64 {
	i := c.table.KeyColumns[0]
	switch {
	case fields[i].Raw == nil:
		return 0
	case !c.table.Log.Columns[i].Type.IsInteger():
		var start [8]byte
		copy(start[:], fields[i].Bytes())
		return binary.BigEndian.Uint64(start[:])
	case c.table.Unsigned[i]:
		return fields[i].Uint()
	}
	return uint64(fields[i].Int()) ^ 1<<63
}

// autoIncrement returns the row's AUTO_INCREMENT value, or 0 if it has none that could move the counter.
func (c *compactor) autoIncrement(fields []binlog.Field) uint64 {
	i := c.table.AutoIncrement
	switch {
	case i < 0 || fields[i].Raw == nil || !c.table.Log.Columns[i].Type.IsInteger():
		return 0
	case c.table.Unsigned[i]:
		return fields[i].Uint()
	}
	return uint64(max(fields[i].Int(), 0))
}

func (c *compactor) uniquesDiffer() bool {
	return c.table.HiddenUnique || slices.ContainsFunc(c.table.OtherUniques, func(columns []int) bool { return !equalIn(c.fields, c.otherFields, columns) })
}

func equalIn(a, b []binlog.Field, columns []int) bool {
	for _, i := range columns {
		if !bytes.Equal(a[i].Raw, b[i].Raw) {
			return false
		}
	}
	return true
}

// write is what an entry, or counterRow, comes to in one phase.
type write struct {
	binlog.Row
	hash uint64 // of its key
}

// phase is one step in writing a compacted table.
type phase uint8

// Deletes free every unique value that an insert may need, and updates change none.
const (
	deletes phase = iota
	counterInsert
	counterDelete
	updates
	inserts
	phases
)

var phaseOps = [phases]binlog.Op{binlog.Delete, binlog.Insert, binlog.Delete, binlog.Update, binlog.Insert}

// writes calls emit for each write of a phase, in key order.
func (c *compactor) writes(p phase, emit func(write)) {
	if p == counterInsert || p == counterDelete {
		c.writeCounterRow(p, emit)
		return
	}
	for _, at := range c.sorted {
		e := &c.entries[at.entry]
		updated := e.first != nil && e.last != nil && !e.uniqueChanged
		switch {
		case p == updates && updated:
			emit(write{binlog.Row{Before: e.first, After: e.last}, e.hash})
		case p == deletes && !updated && e.first != nil:
			emit(write{binlog.Row{Before: e.first}, e.hash})
		case p == inserts && !updated && e.last != nil:
			emit(write{binlog.Row{After: e.last}, e.hash})
		}
	}
}

func (c *compactor) writeCounterRow(p phase, emit func(write)) {
	if c.counterRow == nil {
		return
	}
	c.split(c.fields, c.counterRow)
	hash, _ := c.hash(c.fields, c.table.KeyColumns, 0)
	if p == counterInsert {
		emit(write{binlog.Row{After: c.counterRow}, hash})
	} else {
		emit(write{binlog.Row{Before: c.counterRow}, hash})
	}
}

// appendKeys appends the hashes of the unique values that a write takes or frees.
func (c *compactor) appendKeys(keys []uint64, w write) []uint64 {
	keys = append(keys, w.hash)
	if len(c.table.OtherUniques) == 0 || w.Before != nil && w.After != nil {
		return keys
	}
	image := w.Before
	if image == nil {
		image = w.After
	}
	c.split(c.fields, image)
	for n, columns := range c.table.OtherUniques {
		if hash, unique := c.hash(c.fields, columns, n+1); unique {
			keys = append(keys, hash)
		}
	}
	return keys
}
