package binlog

import (
	"errors"
	"slices"
)

// These are the optional fields of a table map.
const (
	metaSigns            = 1
	metaDefaultCollation = 2
	metaCollations       = 3
	metaNames            = 4
	metaSetLabels        = 5
	metaEnumLabels       = 6
	metaPrimaryKey       = 8
	metaPrefixedKey      = 9
)

var (
	signedTypes    = []Type{TypeTiny, TypeShort, TypeInt24, TypeLong, TypeLongLong, TypeFloat, TypeDouble, TypeDecimal, TypeYear}
	mySQLStrings   = []Type{TypeChar, TypeVarchar, TypeBlob, TypeVector}
	mariaDBStrings = []Type{TypeChar, TypeVarchar, TypeBlob, TypeGeometry, TypeCompressedBlob, TypeCompressedVarchar}
)

// readOptional reads the metadata that newer servers append to a table map.
// Each field lists only the columns of the types that it applies to.
func (t *Table) readOptional(c *cursor, mariaDB bool) error {
	stringTypes := mySQLStrings
	if mariaDB {
		stringTypes = mariaDBStrings
	}
	for c.more() {
		kind := c.uint(1)
		field := &cursor{rest: c.packedBytes()}
		switch kind {
		case metaSigns:
			t.HasSigns = true
			readSigns(field, t.columnsOf(signedTypes...))
		case metaDefaultCollation:
			readDefaultCollation(field, t.columnsOf(stringTypes...))
		case metaCollations:
			for _, column := range t.columnsOf(stringTypes...) {
				column.Collation = uint32(field.packed())
			}
		case metaNames:
			for i := range t.Columns {
				t.Columns[i].Name = string(field.packedBytes())
			}
		case metaSetLabels:
			readLabels(field, t.columnsOf(TypeSet))
		case metaEnumLabels:
			readLabels(field, t.columnsOf(TypeEnum))
		case metaPrimaryKey, metaPrefixedKey:
			t.readPrimaryKey(field, kind == metaPrefixedKey)
		}
		if c.truncated || field.truncated {
			return errors.New("a table map's metadata does not fit its columns")
		}
	}
	return nil
}

func (t *Table) columnsOf(types ...Type) (columns []*Column) {
	for i := range t.Columns {
		if slices.Contains(types, t.Columns[i].Type) {
			columns = append(columns, &t.Columns[i])
		}
	}
	return columns
}

func readSigns(field *cursor, columns []*Column) {
	bits := field.bytes(bitmapSize(len(columns)))
	if field.truncated {
		return
	}
	// Unlike the other bitmaps, this one starts at the highest bit.
	for i, column := range columns {
		column.Unsigned = bits[i/8]&(0x80>>(i%8)) != 0
	}
}

// readDefaultCollation reads the most common collation, and then the index and the collation of each column that differs.
func readDefaultCollation(field *cursor, columns []*Column) {
	usual := uint32(field.packed())
	for _, column := range columns {
		column.Collation = usual
	}
	for field.more() {
		i := field.packed()
		collation := field.packed()
		if i >= uint64(len(columns)) {
			field.truncated = true
			return
		}
		columns[i].Collation = uint32(collation)
	}
}

func readLabels(field *cursor, columns []*Column) {
	for _, column := range columns {
		for n := field.packed(); n > 0 && !field.truncated; n-- {
			column.Labels = append(column.Labels, string(field.packedBytes()))
		}
	}
}

func (t *Table) readPrimaryKey(field *cursor, prefixed bool) {
	for field.more() {
		i := field.packed()
		if prefixed {
			field.packed()
		}
		if i >= uint64(len(t.Columns)) {
			field.truncated = true
			return
		}
		t.PrimaryKey = append(t.PrimaryKey, int(i))
	}
}
