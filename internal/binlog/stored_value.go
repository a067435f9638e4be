package binlog

import (
	"bytes"
	"compress/zlib"
	"errors"
	"math"
	"sync"
	"time"
)

// This file is the inverse of value.go. It turns the values that a SELECT returns into those of a row image.

var errValue = errors.New("a value does not fit its column's type")

// AppendInteger appends an integer, a YEAR, a BIT value or the number of an ENUM or SET, as an image holds it.
// A negative number is given as its two's complement.
func (s Storage) AppendInteger(dst []byte, value uint64) []byte {
	size := s.valueSize().size
	switch {
	case s.Type == TypeBit:
		return appendBigEndian(dst, value, int(size))
	case s.Type == TypeYear && value != 0:
		value -= 1900
	}
	return appendLittleEndian(dst, value, size)
}

// AppendFloat appends a FLOAT or a DOUBLE, as an image holds it.
func (s Storage) AppendFloat(dst []byte, value float64) []byte {
	if s.Type == TypeFloat {
		return le.AppendUint32(dst, math.Float32bits(float32(value)))
	}
	return le.AppendUint64(dst, math.Float64bits(value))
}

// AppendString appends the bytes of a string, a BLOB, a geometry or an encoded JSON document, as an image holds them.
func (s Storage) AppendString(dst, value []byte) []byte {
	if s.Type == TypeCompressedBlob || s.Type == TypeCompressedVarchar {
		value = deflate(value)
	}
	dst = appendLittleEndian(dst, uint64(len(value)), s.valueSize().prefix)
	return append(dst, value...)
}

// compressors are kept, because each holds about a megabyte.
var compressors = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// deflate returns a value as one of MariaDB's COMPRESSED columns stores it. A header byte of 0 says that it is not compressed.
func deflate(value []byte) []byte {
	const (
		leastToCompress = 100
		zlibMethod      = 0x80
		lengthSize      = 4
	)
	if len(value) == 0 {
		return nil
	}
	if len(value) >= leastToCompress {
		stored := bytes.NewBuffer(appendBigEndian([]byte{zlibMethod | lengthSize}, uint64(len(value)), lengthSize))
		w := compressors.Get().(*zlib.Writer)
		defer compressors.Put(w)
		w.Reset(stored)
		_, _ = w.Write(value) // A buffer takes all.
		_ = w.Close()
		if stored.Len() < len(value) {
			return stored.Bytes()
		}
	}
	return append([]byte{0}, value...)
}

// AppendPrinted appends a DECIMAL, a date or a time that a server has printed, as an image holds it. A TIMESTAMP must be in UTC.
func (s Storage) AppendPrinted(dst, text []byte) ([]byte, error) {
	if s.Type == TypeDecimal {
		if !s.holdsDecimal(text) {
			return dst, errValue
		}
		return appendStoredDecimal(dst, string(text), s), nil
	}
	t, ok := parseTime(text)
	if !ok {
		return dst, errValue
	}
	fractionSize := (s.Scale + 1) / 2
	var units int64
	if fractionSize > 0 {
		units = t.micros / microsPerUnit[fractionSize]
	}
	switch s.Type {
	case TypeDate:
		return appendLittleEndian(dst, uint64(t.year<<9|t.month<<5|t.day), 3), nil
	case TypeTime:
		size := 3 + fractionSize
		signed := t.sign * (t.clock()<<(8*fractionSize) + units)
		return appendBigEndian(dst, uint64(signed+1<<(8*size-1)), size), nil
	case TypeDateTime:
		dst = appendBigEndian(dst, uint64(t.packed()>>24+1<<39), 5)
	default:
		dst = appendBigEndian(dst, uint64(t.unix()), 4)
	}
	return appendBigEndian(dst, uint64(units), fractionSize), nil
}

// holdsDecimal reports whether a text is a number with no more digits than s has on each side of the point.
func (s Storage) holdsDecimal(text []byte) bool {
	digits := bytes.TrimLeft(bytes.TrimPrefix(text, []byte("-")), "0")
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	isNoDigit := func(r rune) bool { return r < '0' || r > '9' }
	isNumber := !bytes.ContainsFunc(whole, isNoDigit) && !bytes.ContainsFunc(fraction, isNoDigit)
	return isNumber && s.Length > 0 && len(whole) <= s.Length-s.Scale && len(fraction) <= s.Scale
}

// printedTime is a date, a time or both. Zero and impossible dates stay as they are.
type printedTime struct {
	hasDate, hasClock            bool
	sign                         int64
	year, month, day             int64
	hour, minute, second, micros int64
}

// parseTime reads 2024-12-31, -838:59:59.5 or 2024-12-31 23:59:59.5.
func parseTime(text []byte) (t printedTime, ok bool) {
	t.sign = 1
	t.hasDate = len(text) > 4 && text[4] == '-'
	if t.hasDate {
		text, ok = cutNumbers(text, '-', &t.year, &t.month, &t.day)
		if !ok || len(text) == 0 {
			return t, ok
		}
		text = bytes.TrimPrefix(text, []byte(" "))
	} else if rest, isNegative := bytes.CutPrefix(text, []byte("-")); isNegative {
		text = rest
		t.sign = -1
	}
	t.hasClock = true
	text, ok = cutNumbers(text, ':', &t.hour, &t.minute, &t.second)
	if !ok || len(text) == 0 {
		return t, ok
	}
	digits, hasPoint := bytes.CutPrefix(text, []byte("."))
	rest, ok := cutNumbers(digits, 0, &t.micros)
	for range maxScale - len(digits) {
		t.micros *= 10
	}
	return t, ok && hasPoint && len(rest) == 0 && len(digits) <= maxScale
}

// cutNumbers reads numbers that have a separator between them, and returns what follows the last.
func cutNumbers(text []byte, separator byte, numbers ...*int64) (rest []byte, ok bool) {
	for i, number := range numbers {
		if i > 0 {
			if len(text) == 0 || text[0] != separator {
				return nil, false
			}
			text = text[1:]
		}
		digits := 0
		for ; digits < len(text) && text[digits] >= '0' && text[digits] <= '9'; digits++ {
			*number = *number*10 + int64(text[digits]-'0')
		}
		if digits == 0 {
			return nil, false
		}
		text = text[digits:]
	}
	return text, true
}

func (t printedTime) clock() int64 { return t.hour<<12 | t.minute<<6 | t.second }

// packed returns the form that appendPackedDateTime describes.
func (t printedTime) packed() int64 {
	date := (t.year*13+t.month)<<5 | t.day
	return t.sign * ((date<<17|t.clock())<<24 + t.micros)
}

func (t printedTime) unix() int64 {
	if t.year == 0 {
		return 0
	}
	return time.Date(int(t.year), time.Month(t.month), int(t.day), int(t.hour), int(t.minute), int(t.second), 0, time.UTC).Unix()
}
