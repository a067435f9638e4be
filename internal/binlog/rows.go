package binlog

import (
	"errors"
	"iter"
	"math/bits"
)

// Columns is a set of a table's columns, as a bitmap.
type Columns string

// AllColumns is the set of every column, however many there are.
const AllColumns Columns = ""

// NewColumns returns the given columns of a table that has count of them.
func NewColumns(count int, indexes ...int) Columns {
	bitmap := make([]byte, bitmapSize(count))
	for _, i := range indexes {
		bitmap[i/8] |= 1 << (i % 8)
	}
	return ColumnsOf(bitmap, count)
}

// ColumnsOf returns the set that a bitmap over count columns describes.
func ColumnsOf(bitmap []byte, count int) Columns {
	if countBits(bitmap, count) == count {
		return AllColumns
	}
	return Columns(bitmap)
}

// Has reports whether column i is in the set.
func (c Columns) Has(i int) bool { return c == AllColumns || c[i/8]&(1<<(i%8)) != 0 }

func (c Columns) count(of int) int {
	if c == AllColumns {
		return of
	}
	return countBits(c, of)
}

// countBits counts the ones among a bitmap's first n bits. Servers differ in how they pad the rest.
func countBits[B []byte | Columns](bitmap B, n int) (ones int) {
	for i := range n / 8 {
		ones += bits.OnesCount8(bitmap[i])
	}
	if n%8 != 0 {
		ones += bits.OnesCount8(bitmap[n/8] & (1<<(n%8) - 1))
	}
	return ones
}

// Row is one row change. An insert has no Before, and a delete no After.
type Row struct{ Before, After []byte }

// Rows yields the row changes of c without copying them. It yields none if the table LacksScales.
func (c *Change) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		if c.Count == 0 || c.Table.LacksScales {
			return
		}
		data := c.Data
		for range c.Count {
			row, _ := c.firstRow(data) // The Reader has already checked these bytes.
			if !yield(row) {
				return
			}
			data = data[len(row.Before)+len(row.After):]
		}
	}
}

var errRows = errors.New("a rows event does not fit its table map")

// countRows sets c.Count, and proves that every image lies within c.Data.
func (c *Change) countRows() error {
	if c.Table.LacksScales {
		c.Count = c.estimateRows()
		return nil
	}
	if len(c.Data) == 0 && c.Op == Insert && c.After.count(len(c.Table.Columns)) == 0 {
		c.Count = 1 // A minimal image of a row of defaults has no bytes.
	}
	for data := c.Data; len(data) > 0; c.Count++ {
		row, ok := c.firstRow(data)
		size := len(row.Before) + len(row.After)
		if !ok || size == 0 {
			return errRows
		}
		data = data[size:]
	}
	return nil
}

// firstRow returns the row change at the start of data. It reports false if that runs past the end.
func (c *Change) firstRow(data []byte) (row Row, ok bool) {
	if c.Op != Insert {
		size := c.Table.imageSize(data, c.Before)
		if size < 0 {
			return row, false
		}
		row.Before = data[:size:size]
		data = data[size:]
	}
	if c.Op != Delete {
		image := data
		if c.PartialJSON {
			_, image = c.Table.CutDiffs(data)
		}
		size := c.Table.imageSize(image, c.After)
		if size < 0 {
			return row, false
		}
		size += len(data) - len(image)
		row.After = data[:size:size]
	}
	return row, true
}

// CutDiffs splits the after-image of a PartialJSON change into an ordinary image and a
// bitmap, with a bit for each JSON column of the table that is set where the value is a list of diffs.
func (t *Table) CutDiffs(after []byte) (diffs, image []byte) {
	c := cursor{rest: after}
	if c.packed()&1 != 0 {
		diffs = c.bytes(bitmapSize(t.jsonColumns))
	}
	return diffs, c.rest
}

// imageSize returns the size of the image at the start of data, or -1 if it runs past the end.
func (t *Table) imageSize(data []byte, present Columns) int {
	at := bitmapSize(present.count(len(t.valueSizes)))
	if at > len(data) {
		return -1
	}
	n := uint(0) // This counts the present columns, each of which has a bit in the image's bitmap of NULLs.
	for i, s := range t.valueSizes {
		if !present.Has(i) {
			continue
		}
		if data[n/8]&(1<<(n%8)) == 0 {
			end := at + int(s.prefix)
			if end > len(data) {
				return -1
			}
			at = end + int(s.size) + int(littleEndian(data[at:end]))
		}
		n++
	}
	if at > len(data) {
		return -1
	}
	return at
}

// Field is one column's value in an image.
type Field struct {
	// Raw is the value as it is stored, with its length before it. It is nil for NULL and for an absent column.
	Raw    []byte
	Absent bool
	prefix uint8
}

// IsNull reports whether the image holds NULL for the column.
func (f Field) IsNull() bool { return f.Raw == nil && !f.Absent }

// Bytes returns the value without its length.
func (f Field) Bytes() []byte { return f.Raw[f.prefix:] }

// Split fills fields with the first len(fields) columns of an image that came from Change.Rows.
func (t *Table) Split(fields []Field, image []byte, present Columns) {
	at := bitmapSize(present.count(len(t.valueSizes)))
	n := uint(0)
	for i := range fields {
		s := t.valueSizes[i]
		switch {
		case !present.Has(i):
			fields[i] = Field{Absent: true}
			continue
		case image[n/8]&(1<<(n%8)) != 0:
			fields[i] = Field{}
		default:
			start := at + int(s.prefix)
			end := start + int(s.size) + int(littleEndian(image[at:start]))
			fields[i] = Field{Raw: image[at:end], prefix: s.prefix}
			at = end
		}
		n++
	}
}

// AppendImage appends an image of the columns in keep, none of which may be absent.
// It needs the fields up to the last column that it keeps.
func (t *Table) AppendImage(dst []byte, fields []Field, keep Columns) []byte {
	nulls := len(dst) // The image starts here, with a bitmap of its NULLs.
	n := 0
	for range bitmapSize(keep.count(len(t.valueSizes))) {
		dst = append(dst, 0)
	}
	for i := range fields {
		if !keep.Has(i) {
			continue
		}
		if fields[i].Raw == nil {
			dst[nulls+n/8] |= 1 << (n % 8)
		}
		dst = append(dst, fields[i].Raw...)
		n++
	}
	return dst
}

// IntegerField returns a value of an integer type, as an image holds it.
func IntegerField(t Type, value int64) Field {
	return Field{Raw: le.AppendUint64(nil, uint64(value))[:fixedSizes[t]]}
}

// Uint returns an unsigned integer, or the number of an ENUM or SET.
func (f Field) Uint() uint64 { return littleEndian(f.Raw) }

// Int returns a signed integer.
func (f Field) Int() int64 {
	unused := 64 - 8*len(f.Raw)
	return int64(littleEndian(f.Raw)<<unused) >> unused
}
