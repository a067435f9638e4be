package binlog

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Reshaper rewrites the rows of one layout in another, which may have more columns, another order and wider types.
type Reshaper struct {
	From, To *Table
	columns  []ReshapedColumn
}

// ReshapedColumn is one column of the layout that a Reshaper writes.
type ReshapedColumn struct {
	Column
	// Origin is the column that its values come from, or -1. Without one it is absent from the images.
	Origin int
	// Signed says that the origin is an integer with a sign.
	Signed bool
	// FromLatin1 says that the origin's text is in latin1, and is to be written in UTF-8.
	FromLatin1 bool
	// Zeroed gives a column without an origin its type's zero in each inserted row, as ALTER TABLE does where there is no default.
	Zeroed bool
}

// NewReshaper returns a Reshaper from a layout to the given columns. Each origin's storage must widen to its column's.
func NewReshaper(from *Table, columns []ReshapedColumn) *Reshaper {
	layout := make([]Column, len(columns))
	for i, c := range columns {
		layout[i] = c.Column
	}
	return &Reshaper{From: from, To: NewTable(from.Schema, from.Name, layout, TableFlags(from.flags)), columns: columns}
}

// TableFlags are the flags of a table map.
type TableFlags uint16

const (
	// ExactBitLengths is set by every server.
	ExactBitLengths TableFlags = 1
	// GeneratedKey says that the first column is MySQL's generated invisible primary key.
	GeneratedKey TableFlags = 1 << 2
	// HasTriggers is MariaDB's. It keeps a server from firing its own triggers for the rows.
	HasTriggers TableFlags = 1 << 14
)

// NewTable returns a layout that no server has logged.
func NewTable(schema, name string, columns []Column, flags TableFlags) *Table {
	t := &Table{Schema: schema, Name: name, Columns: columns, flags: uint16(flags)}
	var types, meta []byte
	var nullable []int
	for i, c := range columns {
		t.valueSizes = append(t.valueSizes, c.valueSize())
		types = append(types, byte(c.loggedType()))
		meta = c.appendMeta(meta)
		if c.Nullable {
			nullable = append(nullable, i)
		}
		if c.Type == TypeJSON {
			t.jsonColumns++
		}
	}
	t.layout = appendPackedBytes(nil, types)
	t.layout = appendPackedBytes(t.layout, meta)
	t.layout = appendColumns(t.layout, NewColumns(len(columns), nullable...), len(columns))
	return t
}

func appendPackedBytes(dst, b []byte) []byte {
	dst = appendPacked(dst, len(b))
	return append(dst, b...)
}

// loggedType returns the type as a table map lists it. Its metadata tells an ENUM or a SET from a CHAR.
func (s Storage) loggedType() Type {
	if s.Type == TypeEnum || s.Type == TypeSet {
		return TypeChar
	}
	return s.Type
}

// appendMeta is the inverse of readStorage.
func (s Storage) appendMeta(dst []byte) []byte {
	switch s.Type {
	case TypeFloat, TypeDouble:
		return append(dst, fixedSizes[s.Type])
	case TypeBlob, TypeCompressedBlob, TypeJSON, TypeGeometry, TypeVector:
		return append(dst, byte(s.Length))
	case TypeTime, TypeDateTime, TypeTimestamp:
		return append(dst, byte(s.Scale))
	case TypeVarchar, TypeCompressedVarchar:
		return le.AppendUint16(dst, uint16(s.Length))
	case TypeBit:
		return append(dst, byte(s.Length%8), byte(s.Length/8))
	case TypeDecimal:
		return append(dst, byte(s.Length), byte(s.Scale))
	case TypeChar, TypeEnum, TypeSet:
		return append(dst, byte(s.Type)^byte(s.Length&0x300>>4), byte(s.Length))
	}
	return dst
}

// WidensTo reports whether a Reshaper can write every value of s in another storage. It does not know signs or character sets.
func (s Storage) WidensTo(to Storage) bool {
	switch {
	case s == to:
		return true
	case s.Type.IsInteger() && to.Type.IsInteger():
		return fixedSizes[s.Type] <= fixedSizes[to.Type]
	case s.Type == TypeChar || s.Type == TypeVarchar || s.Type == TypeBlob:
		return (to.Type == TypeVarchar || to.Type == TypeBlob || to.Type == s.Type) && s.capacity() <= to.capacity()
	case s.Type != to.Type:
		return false
	case s.Type == TypeEnum, s.Type == TypeSet:
		return s.Length <= to.Length
	case s.Type == TypeDecimal:
		return s.Scale <= to.Scale && s.Length-s.Scale <= to.Length-to.Scale
	}
	return (s.Type == TypeDateTime || s.Type == TypeTimestamp) && s.Scale <= to.Scale
}

// capacity returns the largest size of a string column's value, in bytes.
func (s Storage) capacity() int64 {
	if s.Type == TypeBlob {
		return 1<<(8*s.Length) - 1
	}
	return int64(s.Length)
}

// Change returns a copy of c with its rows in the new layout.
func (r *Reshaper) Change(c *Change) *Change {
	reshaped := *c
	reshaped.Table = r.To
	reshaped.Data = make([]byte, 0, len(c.Data)+c.Count*len(r.columns))
	if c.Op != Insert {
		reshaped.Before = r.present(c.Before, false)
	}
	if c.Op != Delete {
		reshaped.After = r.present(c.After, c.Op == Insert)
	}
	fields := make([]Field, len(r.From.Columns))
	for row := range c.Rows() {
		if c.Op != Insert {
			r.From.Split(fields, row.Before, c.Before)
			reshaped.Data = r.appendImage(reshaped.Data, fields, reshaped.Before)
		}
		if c.PartialJSON {
			var diffs []byte
			diffs, row.After = r.From.CutDiffs(row.After)
			reshaped.Data = r.appendDiffs(reshaped.Data, diffs)
		}
		if c.Op != Delete {
			r.From.Split(fields, row.After, c.After)
			reshaped.Data = r.appendImage(reshaped.Data, fields, reshaped.After)
		}
	}
	return &reshaped
}

// present returns the columns of the new layout that an image holds, given those that it holds in the old one.
func (r *Reshaper) present(from Columns, withZeroed bool) Columns {
	var indexes []int
	for i, c := range r.columns {
		hasOrigin := c.Origin >= 0 && from.Has(c.Origin)
		if hasOrigin || (c.Zeroed && withZeroed) {
			indexes = append(indexes, i)
		}
	}
	return NewColumns(len(r.columns), indexes...)
}

func (r *Reshaper) appendImage(dst []byte, fields []Field, present Columns) []byte {
	nulls := len(dst) // The image starts here, with a bitmap of its NULLs.
	n := 0
	dst = append(dst, make([]byte, bitmapSize(present.count(len(r.columns))))...)
	for i, c := range r.columns {
		switch {
		case !present.Has(i):
			continue
		case c.Origin < 0:
			dst = c.appendZero(dst)
		case fields[c.Origin].Raw == nil:
			dst[nulls+n/8] |= 1 << (n % 8)
		default:
			dst = c.appendWidened(dst, fields[c.Origin], r.From.Columns[c.Origin].Storage)
		}
		n++
	}
	return dst
}

// appendDiffs appends what CutDiffs cuts off, with each JSON column's bit in its new place.
func (r *Reshaper) appendDiffs(dst, diffs []byte) []byte {
	if diffs == nil {
		return append(dst, 0)
	}
	bitmap := make([]byte, bitmapSize(r.To.jsonColumns))
	n := 0
	for _, c := range r.columns {
		if c.Type != TypeJSON {
			continue
		}
		if c.Origin >= 0 {
			earlier := slices.DeleteFunc(slices.Clone(r.From.Columns[:c.Origin]), func(c Column) bool { return c.Type != TypeJSON })
			if Columns(diffs).Has(len(earlier)) {
				bitmap[n/8] |= 1 << (n % 8)
			}
		}
		n++
	}
	dst = append(dst, 1) // This says that a bitmap follows.
	return append(dst, bitmap...)
}

func (s Storage) appendZero(dst []byte) []byte {
	size := s.valueSize()
	zero := make([]byte, size.size+size.prefix)
	switch s.Type {
	case TypeDecimal, TypeDateTime, TypeTime:
		zero[0] = 0x80 // This is the sign bit of a number that is not negative.
	case TypeEnum:
		zero[0] = 1
	case TypeJSON:
		const null = 0
		zero[0] = 2 // This is the length of the document.
		zero = append(zero, jsonLiteral, null)
	}
	return append(dst, zero...)
}

func (c ReshapedColumn) appendWidened(dst []byte, f Field, from Storage) []byte {
	size := c.valueSize()
	switch {
	case c.FromLatin1 && size.prefix > 0:
		text := latin1ToUTF8(f.Bytes())
		dst = appendLittleEndian(dst, uint64(len(text)), size.prefix)
		return append(dst, text...)
	case from == c.Storage:
		return append(dst, f.Raw...)
	case size.prefix > 0:
		dst = appendLittleEndian(dst, uint64(len(f.Bytes())), size.prefix)
		return append(dst, f.Bytes()...)
	case c.Type == TypeDecimal:
		text := AppendDecimal(nil, f.Raw, from.Length, from.Scale)
		return appendStoredDecimal(dst, string(text), c.Storage)
	case c.Type == TypeDateTime, c.Type == TypeTimestamp:
		// The fraction comes last. Each of its bytes stands for two more digits.
		whole := fixedSizes[c.Type]
		fraction := bigEndian(f.Raw[whole:])
		for range int(size.size) - len(f.Raw) {
			fraction *= 100
		}
		dst = append(dst, f.Raw[:whole]...)
		return appendBigEndian(dst, fraction, int(size.size-whole))
	case c.Signed:
		return appendLittleEndian(dst, uint64(f.Int()), size.size)
	}
	return appendLittleEndian(dst, f.Uint(), size.size)
}

func appendLittleEndian(dst []byte, value uint64, size uint8) []byte {
	var all [8]byte
	le.PutUint64(all[:], value)
	return append(dst, all[:size]...)
}

func appendBigEndian(dst []byte, value uint64, size int) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], value)
	return append(dst, all[8-size:]...)
}

// appendStoredDecimal is the inverse of AppendDecimal. The digits are stored in groups of nine, counted from the point.
func appendStoredDecimal(dst []byte, text string, s Storage) []byte {
	text, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "0"), ".")
	var buffer [96]byte // No server has a DECIMAL with more digits, so nothing is allocated.
	digits := appendZeros(buffer[:0], s.Length-s.Scale-len(whole))
	digits = append(append(digits, whole...), fraction...)
	digits = appendZeros(digits, s.Scale-len(fraction))
	start := len(dst)
	for size := (s.Length - s.Scale) % 9; len(digits) > 0; size = min(9, len(digits)) {
		var value uint64
		for _, digit := range digits[:size] {
			value = value*10 + uint64(digit-'0')
		}
		if negative {
			value = ^value
		}
		dst = appendBigEndian(dst, value, decimalSize(size))
		digits = digits[size:]
	}
	dst[start] ^= 0x80
	return dst
}

func appendZeros(digits []byte, count int) []byte {
	for range count {
		digits = append(digits, '0')
	}
	return digits
}
