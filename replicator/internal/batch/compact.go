package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// entry is the history of one key in a batch.
type entry struct {
	first, last []byte // its row before and after the batch; nil if there is none
	hash        uint64
	order       uint64 // sorts about as the table does
	// moved says that the row has at some time held other unique values than its first,
	// or none. Another row may have taken them meanwhile, so it must be deleted and inserted.
	moved bool
}

// compactor reduces one table's changes. It keeps its memory from one use to the next.
type compactor struct {
	table   *schema.Table
	entries []entry
	index   map[uint64]int32
	sorted  []place
	// ghost is the deleted row with the highest AUTO_INCREMENT value among those that the batch itself inserted.
	// Writing it and deleting it again leaves the target's counter where the source's is.
	ghost      []byte
	ghostValue uint64

	fields, others []binlog.Field // long enough to reach every unique column
	key            []byte
}

type place struct {
	order uint64
	entry int32
}

func (c *compactor) reset(t *schema.Table) {
	clear(c.entries)
	c.table, c.entries, c.ghost, c.ghostValue = t, c.entries[:0], nil, 0
	if c.index == nil {
		c.index = map[uint64]int32{}
	}
	width := max(slices.Max(t.KeyColumns), t.AutoIncrement) + 1
	for _, columns := range t.OtherUniques {
		width = max(width, slices.Max(columns)+1)
	}
	c.fields, c.others = slices.Grow(c.fields[:0], width)[:width], slices.Grow(c.others[:0], width)[:width]
}

// compact reports false if a before-image is not the previous after-image, as when merged shards collide.
func (c *compactor) compact(items []Item) bool {
	c.reset(items[0].To)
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
		c.sorted = append(c.sorted, place{c.entries[i].order, int32(i)})
	}
	slices.SortFunc(c.sorted, func(a, b place) int { return cmp.Or(cmp.Compare(a.order, b.order), int(a.entry-b.entry)) })
	if c.ghost != nil && slices.ContainsFunc(c.entries, c.outranksGhost) {
		c.ghost = nil
	}
	return true
}

// outranksGhost reports whether a row that stays makes the ghost needless.
func (c *compactor) outranksGhost(e entry) bool {
	if e.last == nil {
		return false
	}
	c.split(c.fields, e.last)
	return c.counter(c.fields) >= c.ghostValue
}

func (c *compactor) split(fields []binlog.Field, image []byte) {
	c.table.Log.Split(fields, image, binlog.AllColumns)
}

func (c *compactor) add(row binlog.Row) bool {
	if row.Before == nil {
		c.split(c.fields, row.After)
		return c.put(c.fields, row.After)
	}
	c.split(c.fields, row.Before)
	e, fresh := c.entry(c.fields)
	if fresh {
		e.first, e.last = row.Before, row.Before
	} else if !bytes.Equal(e.last, row.Before) {
		return false
	}
	if row.After != nil {
		c.split(c.others, row.After)
		if same(c.fields, c.others, c.table.KeyColumns) {
			e.last, e.moved = row.After, e.moved || c.uniquesDiffer()
			return true
		}
	}
	if value := c.counter(c.fields); e.first == nil && value > c.ghostValue {
		c.ghost, c.ghostValue = e.last, value
	}
	e.last, e.moved = nil, e.moved || c.table.HiddenUnique || len(c.table.OtherUniques) > 0
	return row.After == nil || c.put(c.others, row.After)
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
	first := c.spare(fields)
	c.split(first, e.first)
	return same(fields, first, c.table.KeyColumns)
}

// spare returns the one of the two field buffers that is not in use.
func (c *compactor) spare(used []binlog.Field) []binlog.Field {
	if &used[0] == &c.fields[0] {
		return c.others
	}
	return c.fields
}

func (c *compactor) entry(fields []binlog.Field) (e *entry, fresh bool) {
	hash, _ := c.hash(fields, c.table.KeyColumns, 0)
	i, found := c.index[hash]
	if !found {
		i = int32(len(c.entries))
		c.index[hash], c.entries = i, append(c.entries, entry{hash: hash, order: c.order(fields)})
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
	case c.table.Logged[i].Unsigned:
		return fields[i].Uint()
	}
	return uint64(fields[i].Int()) ^ 1<<63
}

// counter returns the row's AUTO_INCREMENT value, or 0 if it has none that could move the counter.
func (c *compactor) counter(fields []binlog.Field) uint64 {
	i := c.table.AutoIncrement
	switch {
	case i < 0 || fields[i].Raw == nil || !c.table.Log.Columns[i].Type.IsInteger():
		return 0
	case c.table.Logged[i].Unsigned:
		return fields[i].Uint()
	}
	return uint64(max(fields[i].Int(), 0))
}

func (c *compactor) uniquesDiffer() bool {
	return c.table.HiddenUnique || slices.ContainsFunc(c.table.OtherUniques, func(columns []int) bool { return !same(c.fields, c.others, columns) })
}

func same(a, b []binlog.Field, columns []int) bool {
	for _, i := range columns {
		if !bytes.Equal(a[i].Raw, b[i].Raw) {
			return false
		}
	}
	return true
}

// write is what an entry, or the ghost, comes to in one phase.
type write struct {
	binlog.Row
	hash uint64 // of its key
}

// phase is one step in writing a compacted table.
type phase uint8

// Deletes free every unique value that an insert may need, and updates change none.
const (
	deletes phase = iota
	ghostIn
	ghostOut
	updates
	inserts
	phases
)

var phaseOps = [phases]binlog.Op{binlog.Delete, binlog.Insert, binlog.Delete, binlog.Update, binlog.Insert}

// writes calls emit for each write of a phase, in key order.
func (c *compactor) writes(p phase, emit func(write)) {
	if p == ghostIn || p == ghostOut {
		c.ghostWrite(p, emit)
		return
	}
	for _, at := range c.sorted {
		e := &c.entries[at.entry]
		updated := e.first != nil && e.last != nil && !e.moved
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

func (c *compactor) ghostWrite(p phase, emit func(write)) {
	if c.ghost == nil {
		return
	}
	c.split(c.fields, c.ghost)
	hash, _ := c.hash(c.fields, c.table.KeyColumns, 0)
	if p == ghostIn {
		emit(write{binlog.Row{After: c.ghost}, hash})
	} else {
		emit(write{binlog.Row{Before: c.ghost}, hash})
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
