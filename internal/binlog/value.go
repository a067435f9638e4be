package binlog

import (
	"math"
	"strconv"
	"time"
)

// Values are decoded here, and not by go-mysql, because it decodes only whole events, into a boxed value for each column.
// These functions decode one column on demand, into the caller's buffer. TestAgainstGoMySQL compares the two.

// Float returns a FLOAT or a DOUBLE.
func (f Field) Float() float64 {
	if len(f.Raw) == 4 {
		return float64(math.Float32frombits(le.Uint32(f.Raw)))
	}
	return math.Float64frombits(le.Uint64(f.Raw))
}

// Bits returns a BIT value.
func (f Field) Bits() uint64 { return bigEndian(f.Raw) }

// Year returns a YEAR, which can be 0.
func (f Field) Year() uint64 {
	if f.Raw[0] == 0 {
		return 0
	}
	return 1900 + uint64(f.Raw[0])
}

// AppendDecimal appends a DECIMAL with all its digits after the point.
// The stored form is groups of nine digits, inverted if it is negative, with the top bit flipped.
func AppendDecimal(dst, raw []byte, precision, scale int) []byte {
	var invert uint64
	if raw[0]&0x80 == 0 {
		invert = math.MaxUint64
		dst = append(dst, '-')
	}
	first := true
	appendGroup := func(digits int) {
		size := decimalSize(digits)
		value := bigEndian(raw[:size])
		raw = raw[size:]
		if first {
			value ^= 0x80 << (8 * (size - 1))
			first = false
		}
		value ^= invert
		value &= 1<<(8*size) - 1
		dst = appendPadded(dst, value, digits)
	}
	start := len(dst)
	// Groups are counted from the point, so the first one may be short.
	for left := precision - scale; left > 0; {
		digits := (left-1)%9 + 1
		appendGroup(digits)
		left -= digits
	}
	zeros := 0
	for start+zeros < len(dst) && dst[start+zeros] == '0' {
		zeros++
	}
	dst = append(dst[:start], dst[start+zeros:]...)
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= 9 {
		appendGroup(min(left, 9))
	}
	return dst
}

// appendPadded appends a number with zeros before it, so that it has at least so many digits.
func appendPadded(dst []byte, value uint64, digits int) []byte {
	limit := uint64(10)
	for range digits - 1 {
		if value < limit {
			dst = append(dst, '0')
		}
		limit *= 10
	}
	return strconv.AppendUint(dst, value, 10)
}

// AppendTime appends a date, a time or both as SQL writes it, without quotes. A TIMESTAMP is in UTC.
// Zero and impossible dates stay as they are.
func AppendTime(dst, raw []byte, s Storage) []byte {
	if s.Type.IsOldTemporal() && s.Scale > 0 {
		return appendOldFractional(dst, raw, s)
	}
	v := littleEndian(raw)
	switch s.Type {
	case TypeDate:
		return appendDate(dst, v>>9, v>>5&15, v&31)
	case TypeDateTime:
		whole := int64(bigEndian(raw[:5])) - 1<<39 // The top bit is a sign.
		return appendPackedDateTime(dst, whole<<24+fraction(raw[5:]), s.Scale)
	case TypeTime:
		// The fraction is part of one signed number with the seconds.
		signed := int64(bigEndian(raw)) - 1<<(8*len(raw)-1)
		magnitude := max(signed, -signed)
		fractionSize := len(raw) - 3
		clock := magnitude >> (8 * fractionSize)
		units := magnitude & (1<<(8*fractionSize) - 1)
		packed := clock<<24 + units*microsPerUnit[fractionSize]
		if signed < 0 {
			packed = -packed
		}
		return appendPackedTime(dst, packed, s.Scale)
	case TypeTimestamp:
		dst = appendTimestamp(dst, bigEndian(raw[:4]))
		return appendFraction(dst, fraction(raw[4:]), s.Scale)
	case TypeOldTimestamp:
		return appendTimestamp(dst, v)
	case TypeOldDateTime:
		dst = appendDate(dst, v/1e10, v/1e8%100, v/1e6%100)
		dst = append(dst, ' ')
		return appendClock(dst, v/1e4%100, v/100%100, v%100)
	default: // Only TypeOldTime is left.
		signed := Field{Raw: raw}.Int()
		if signed < 0 {
			v = uint64(-signed)
			dst = append(dst, '-')
		}
		return appendClock(dst, v/1e4, v/100%100, v%100)
	}
}

// microsPerUnit gives the unit of a fraction of a second, by the number of bytes that the fraction takes.
var microsPerUnit = [...]int64{0, 10_000, 100, 1}

func fraction(raw []byte) int64 { return int64(bigEndian(raw)) * microsPerUnit[len(raw)] }

// appendPackedDateTime appends a DATETIME in the form that MySQL calls packed. From the lowest bit up, that has
// 24 bits of microseconds, 17 for the time of day, 5 for the day, and then the year times 13 plus the month.
func appendPackedDateTime(dst []byte, packed int64, scale int) []byte {
	const timeBits = 24 + 17
	date := uint64(packed) >> timeBits
	yearAndMonth := date >> 5
	dst = appendDate(dst, yearAndMonth/13, yearAndMonth%13, date&31)
	dst = append(dst, ' ')
	return appendPackedTime(dst, packed&(1<<timeBits-1), scale)
}

func appendPackedTime(dst []byte, packed int64, scale int) []byte {
	if packed < 0 {
		packed = -packed
		dst = append(dst, '-')
	}
	clock := uint64(packed) >> 24
	dst = appendClock(dst, clock>>12, clock>>6&63, clock&63)
	return appendFraction(dst, packed&(1<<24-1), scale)
}

func appendTimestamp(dst []byte, seconds uint64) []byte {
	if seconds == 0 {
		return append(dst, "0000-00-00 00:00:00"...)
	}
	return time.Unix(int64(seconds), 0).UTC().AppendFormat(dst, time.DateTime)
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	dst = appendPadded(dst, year, 4)
	dst = appendTimePart(dst, '-', month)
	return appendTimePart(dst, '-', day)
}

func appendClock(dst []byte, hour, minute, second uint64) []byte {
	dst = appendPadded(dst, hour, 2)
	dst = appendTimePart(dst, ':', minute)
	return appendTimePart(dst, ':', second)
}

// appendTimePart appends a separator and a number of two digits.
func appendTimePart(dst []byte, separator byte, value uint64) []byte {
	dst = append(dst, separator)
	return appendPadded(dst, value, 2)
}

func appendFraction(dst []byte, micros int64, scale int) []byte {
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	dst = appendPadded(dst, uint64(micros), 6)
	return dst[:len(dst)-(6-scale)]
}
