package writer

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// literals renders logged values as SQL that stores the same bytes. A driver's own escaping would not do:
// it takes Go values, which lose a string's character set and the SQL types inside a JSON document.
type literals struct {
	// enumErrors counts the ENUM error values rendered, which only a lenient session stores, each with a warning.
	enumErrors int
	err        error // the first value that cannot be rendered
	// imitating says that the session has the source's settings: its zone may not be UTC, and it may not allow invalid dates.
	imitating bool
	pieces    pieces
}

func (l *literals) fail(c *schema.Column, err error) {
	if l.err == nil && err != nil {
		l.err = fmt.Errorf("column %s: %w", c.Name, err)
	}
}

// append appends the value of a table's i-th logged column.
func (l *literals) append(dst []byte, t *schema.Table, i int, f binlog.Field) []byte {
	if f.Raw == nil {
		return append(dst, "NULL"...)
	}
	c := t.Logged[i]
	storage := t.Log.Columns[i].Storage
	switch storage.Type {
	case binlog.TypeTiny, binlog.TypeShort, binlog.TypeInt24, binlog.TypeLong, binlog.TypeLongLong:
		if c.Unsigned {
			return strconv.AppendUint(dst, f.Uint(), 10)
		}
		return strconv.AppendInt(dst, f.Int(), 10)
	case binlog.TypeEnum, binlog.TypeSet:
		if storage.Type == binlog.TypeEnum && f.Uint() == 0 {
			l.enumErrors++
		}
		return strconv.AppendUint(dst, f.Uint(), 10)
	case binlog.TypeBit:
		return strconv.AppendUint(dst, f.Bits(), 10)
	case binlog.TypeYear:
		return strconv.AppendUint(dst, f.Year(), 10)
	case binlog.TypeFloat, binlog.TypeDouble:
		return strconv.AppendFloat(dst, f.Float(), 'e', -1, 64)
	case binlog.TypeDecimal:
		return binlog.AppendDecimal(dst, f.Raw, storage.Length, storage.Scale)
	case binlog.TypeDate, binlog.TypeTime, binlog.TypeDateTime, binlog.TypeTimestamp,
		binlog.TypeOldTime, binlog.TypeOldDateTime, binlog.TypeOldTimestamp:
		if l.needsConversion(c, f) {
			return append(appendTime(append(dst, "CONVERT_TZ("...), f, storage), ",'+00:00',@@time_zone)"...)
		}
		return appendTime(dst, f, storage)
	case binlog.TypeJSON:
		document, err := binlog.ParseJSON(f.Bytes())
		l.fail(c, err)
		return l.appendJSON(dst, c, &document)
	}
	value := l.stringBytes(c, storage, f)
	if c.DataType == "json" { // MariaDB's is text
		return l.appendJSONText(dst, c, value)
	}
	if len(value) > minPiecedValue && l.pieces.isAllowed {
		return l.pieces.appendJoined(dst, value)
	}
	return appendString(dst, value, c.Charset)
}

func appendTime(dst []byte, f binlog.Field, storage binlog.Storage) []byte {
	return append(binlog.AppendTime(append(dst, '\''), f.Raw, storage), '\'')
}

// needsConversion reports whether a value is a moment that has to be rendered in the session's zone. The zero TIMESTAMP is none.
func (l *literals) needsConversion(c *schema.Column, f binlog.Field) bool {
	return l.imitating && c.DataType == "timestamp" && binary.BigEndian.Uint32(f.Raw) != 0
}

// stringBytes returns a string as the column holds it.
func (l *literals) stringBytes(c *schema.Column, storage binlog.Storage, f binlog.Field) []byte {
	value := f.Bytes()
	compressed := storage.Type == binlog.TypeCompressedBlob || storage.Type == binlog.TypeCompressedVarchar
	switch {
	case storage.Type == binlog.TypeChar && c.Charset == "" && len(value) < storage.Length:
		return append(bytes.Clone(value), make([]byte, storage.Length-len(value))...) // the log drops the padding
	case compressed && len(value) > 0 && value[0] == 0:
		return value[1:]
	case compressed && len(value) > 0:
		value, err := binlog.Inflate(value)
		l.fail(c, err)
		return value
	}
	return value
}

// appendString appends a literal of the given bytes in a character set; "" is binary.
func appendString(dst, value []byte, charset string) []byte {
	switch {
	case charset == "":
		return appendQuoted(append(dst, "_binary"...), value)
	case charset == "utf8mb4" && utf8.Valid(value), (charset == "utf8mb3" || charset == "latin1" || charset == "ascii") && isASCII(value):
		return appendQuoted(dst, value)
	case charset == "utf8mb3":
		charset = "utf8mb4" // which every version knows by one name
	case charset == "ucs2", charset == "macroman", charset == "macce", charset == "dec8", charset == "hp8":
		charset = "binary" // MySQL 8 warns of these names, and a column takes bytes as its own
	}
	// In hexadecimal no trail byte can pass for a quote or a backslash.
	dst = append(append(append(dst, '_'), charset...), " x'"...)
	return append(hex.AppendEncode(dst, value), '\'')
}

func isASCII(value []byte) bool {
	var all byte
	for _, b := range value {
		all |= b
	}
	return all < utf8.RuneSelf
}

func appendQuoted(dst, value []byte) []byte {
	const large = 1 << 20
	if len(value) > large {
		// Growing by steps would leave several copies behind. The extra room is for the rest of the statement.
		escapes := bytes.Count(value, []byte{'\''}) + bytes.Count(value, []byte{'\\'}) + bytes.Count(value, []byte{0})
		dst = slices.Grow(dst, len(value)+escapes+large)
	}
	dst = append(dst, '\'')
	from := 0
	for i, b := range value {
		switch b {
		case '\'', '\\':
			dst = append(append(dst, value[from:i]...), '\\')
			from = i
		case 0:
			dst = append(append(dst, value[from:i]...), `\0`...)
			from = i + 1
		}
	}
	return append(append(dst, value[from:]...), '\'')
}
