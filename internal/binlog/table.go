package binlog

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Type is a column's type as the log stores it.
type Type uint8

const (
	TypeTiny      = Type(mysql.MYSQL_TYPE_TINY)
	TypeShort     = Type(mysql.MYSQL_TYPE_SHORT)
	TypeInt24     = Type(mysql.MYSQL_TYPE_INT24)
	TypeLong      = Type(mysql.MYSQL_TYPE_LONG)
	TypeLongLong  = Type(mysql.MYSQL_TYPE_LONGLONG)
	TypeFloat     = Type(mysql.MYSQL_TYPE_FLOAT)
	TypeDouble    = Type(mysql.MYSQL_TYPE_DOUBLE)
	TypeDecimal   = Type(mysql.MYSQL_TYPE_NEWDECIMAL)
	TypeBit       = Type(mysql.MYSQL_TYPE_BIT)
	TypeYear      = Type(mysql.MYSQL_TYPE_YEAR)
	TypeDate      = Type(mysql.MYSQL_TYPE_DATE)
	TypeTime      = Type(mysql.MYSQL_TYPE_TIME2)
	TypeDateTime  = Type(mysql.MYSQL_TYPE_DATETIME2)
	TypeTimestamp = Type(mysql.MYSQL_TYPE_TIMESTAMP2)
	TypeChar      = Type(mysql.MYSQL_TYPE_STRING)
	TypeVarchar   = Type(mysql.MYSQL_TYPE_VARCHAR)
	TypeBlob      = Type(mysql.MYSQL_TYPE_BLOB)
	TypeEnum      = Type(mysql.MYSQL_TYPE_ENUM)
	TypeSet       = Type(mysql.MYSQL_TYPE_SET)
	TypeJSON      = Type(mysql.MYSQL_TYPE_JSON)
	TypeGeometry  = Type(mysql.MYSQL_TYPE_GEOMETRY)
	TypeVector    = Type(mysql.MYSQL_TYPE_VECTOR)

	// Tables that were made before MySQL 5.6 have these types.
	TypeOldTime      = Type(mysql.MYSQL_TYPE_TIME)
	TypeOldDateTime  = Type(mysql.MYSQL_TYPE_DATETIME)
	TypeOldTimestamp = Type(mysql.MYSQL_TYPE_TIMESTAMP)

	// MariaDB's COMPRESSED columns have these types.
	TypeCompressedBlob    Type = 140
	TypeCompressedVarchar Type = 141
)

// IsInteger reports whether values of the type are little-endian integers that may have a sign.
func (t Type) IsInteger() bool {
	return t == TypeTiny || t == TypeShort || t == TypeInt24 || t == TypeLong || t == TypeLongLong
}

// Table is a table's layout at the time its rows were logged. A Reader returns the
// same pointer for as long as the layout stays the same, and never modifies it.
type Table struct {
	Schema, Name string
	Columns      []Column
	// PrimaryKey lists column indexes. It is only logged with binlog_row_metadata=FULL.
	PrimaryKey []int
	// HasSigns says whether Column.Unsigned was logged.
	HasSigns bool
	// LacksScales says that the table's rows cannot be split until WithScales has supplied what the log omits.
	LacksScales bool

	flags         uint16
	layout        []byte      // These are the bytes of the table map after the names.
	valueSizes    []valueSize // There is one for each column.
	jsonColumns   int
	likelyLayouts []*Table // If the table LacksScales, it is likely to have one of these layouts.
	unreadable    string   // If the table's rows cannot be split, this says why.
}

// Column describes one column. MySQL 5.7, and MariaDB by default, log only the storage and Nullable.
type Column struct {
	Storage
	Nullable  bool
	Unsigned  bool
	Collation uint32   // Collation is 0 when it is not logged.
	Name      string   // Name is logged only with binlog_row_metadata=FULL.
	Labels    []string // The labels of an ENUM or SET are in its character set, and are logged when Name is.
}

// Storage is all that is needed to read a value's bytes.
type Storage struct {
	Type Type
	// Length is the maximum bytes of a CHAR or VARCHAR, the bytes of an ENUM or SET, the digits of a DECIMAL,
	// the bits of a BIT, or the bytes in the length of a BLOB, JSON, GEOMETRY or VECTOR value.
	Length int
	// Scale is the digits after the point of a DECIMAL or a time.
	Scale int
}

// valueSize tells how many bytes a value takes in a row image.
// Either it has a fixed size, or it starts with its own length, which takes prefix bytes.
type valueSize struct{ size, prefix uint8 }

// String returns schema.name.
func (t *Table) String() string { return t.Schema + "." + t.Name }

// parseTable reads a table map from after its table id.
func parseTable(body []byte, mariaDB bool) (*Table, error) {
	c := cursor{rest: bytes.Clone(body)}
	t := &Table{flags: uint16(c.uint(2))}
	t.Schema = string(c.shortBytes())
	c.bytes(1)
	t.Name = string(c.shortBytes())
	c.bytes(1)
	t.layout = c.rest
	types := c.packedBytes()
	meta := cursor{rest: c.packedBytes()}
	nullable := Columns(c.bytes(bitmapSize(len(types))))
	if c.truncated {
		return nil, errShort
	}
	if len(types) == 0 {
		return nil, errors.New("a table map has no columns")
	}
	t.Columns = make([]Column, len(types))
	t.valueSizes = make([]valueSize, len(types))
	for i, code := range types {
		storage := readStorage(Type(code), &meta)
		t.Columns[i] = Column{Storage: storage, Nullable: nullable.Has(i)}
		t.valueSizes[i] = storage.valueSize()
		if t.valueSizes[i] == (valueSize{}) {
			t.unreadable = fmt.Sprintf("column %d has type %d, which truelag does not know", i+1, code)
			return t, nil
		}
		if storage.Type == TypeJSON {
			t.jsonColumns++
		}
	}
	if err := errors.Join(meta.err(), t.readOptional(&c, mariaDB)); err != nil {
		return nil, err
	}
	if mariaDB {
		t.noteOldTemporals()
	}
	return t, nil
}

// readStorage reads one column's metadata from a table map.
func readStorage(t Type, meta *cursor) Storage {
	s := Storage{Type: t}
	switch t {
	case TypeFloat, TypeDouble:
		meta.uint(1)
	case TypeBlob, TypeCompressedBlob, TypeJSON, TypeGeometry, TypeVector:
		s.Length = int(meta.uint(1))
	case TypeTime, TypeDateTime, TypeTimestamp:
		s.Scale = int(meta.uint(1))
	case TypeVarchar, TypeCompressedVarchar:
		s.Length = int(meta.uint(2))
	case TypeBit:
		s.Length = int(meta.uint(1))
		s.Length += 8 * int(meta.uint(1))
	case TypeDecimal:
		s.Length = int(meta.uint(1))
		s.Scale = int(meta.uint(1))
	case TypeChar:
		// The real type comes first, with two bits borrowed for a length over 255.
		realType := int(meta.uint(1))
		highLengthBits := (realType&0x30 ^ 0x30) << 4
		s.Type = Type(realType | 0x30)
		s.Length = int(meta.uint(1)) | highLengthBits
		if s.Type != TypeEnum && s.Type != TypeSet {
			s.Type = TypeChar
		}
	}
	return s
}

// fixedSizes is 0 for a type whose size varies.
var fixedSizes = [256]uint8{
	TypeTiny: 1, TypeShort: 2, TypeInt24: 3, TypeLong: 4, TypeLongLong: 8, TypeFloat: 4, TypeDouble: 8,
	TypeYear: 1, TypeDate: 3, TypeTime: 3, TypeDateTime: 5, TypeTimestamp: 4,
}

// valueSize returns the zero valueSize for a storage that no server writes.
func (s Storage) valueSize() valueSize {
	size := fixedSizes[s.Type]
	switch {
	case s.Type.IsOldTemporal():
		return valueSize{size: oldTemporalSizes[s.Type][s.Scale]}
	case size > 0 && s.Scale <= maxScale:
		return valueSize{size: size + uint8(s.Scale+1)/2}
	case s.Type == TypeDecimal && s.Scale <= s.Length:
		return valueSize{size: uint8(decimalSize(s.Length-s.Scale) + decimalSize(s.Scale))}
	case s.Type == TypeBit && s.Length <= 64:
		return valueSize{size: uint8(bitmapSize(s.Length))}
	case (s.Type == TypeEnum || s.Type == TypeSet) && s.Length <= 8:
		return valueSize{size: uint8(s.Length)}
	}
	switch s.Type {
	case TypeChar, TypeVarchar, TypeCompressedVarchar:
		if s.Length > 255 {
			return valueSize{prefix: 2}
		}
		return valueSize{prefix: 1}
	case TypeBlob, TypeCompressedBlob, TypeJSON, TypeGeometry, TypeVector:
		if s.Length <= 4 {
			return valueSize{prefix: uint8(s.Length)}
		}
	}
	return valueSize{}
}

// decimalSize returns the number of bytes that hold so many digits: four for each nine.
func decimalSize(digits int) int { return digits/9*4 + (digits%9+1)/2 }

func bitmapSize(bits int) int { return (bits + 7) / 8 }
