package binlog

import (
	"math"
	"strconv"
	"time"
)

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
		invert, dst = math.MaxUint64, append(dst, '-')
	}
	first := true
	group := func(digits int) {
		size := decimalSize(digits)
		value := bigEndian(raw[:size])
		if first {
			value, first = value^0x80<<(8*(size-1)), false
		}
		dst, raw = appendPadded(dst, (value^invert)&(1<<(8*size)-1), digits), raw[size:]
	}
	start := len(dst)
	for left := precision - scale; left > 0; left -= (left-1)%9 + 1 {
		group((left-1)%9 + 1)
	}
	zeros := 0
	for start+zeros < len(dst) && dst[start+zeros] == '0' {
		zeros++
	}
	if dst = append(dst[:start], dst[start+zeros:]...); len(dst) == start {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= 9 {
		group(min(left, 9))
	}
	return dst
}

func appendPadded(dst []byte, value uint64, digits int) []byte {
	for limit := uint64(10); digits > 1; digits, limit = digits-1, limit*10 {
		if value < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendUint(dst, value, 10)
}

// AppendTime appends a date, a time or both as SQL spells it, without quotes. A TIMESTAMP is in UTC.
// Zero and impossible dates stay as they are.
func AppendTime(dst, raw []byte, s Storage) []byte {
	if s.Type.IsOldTemporal() && s.Scale > 0 {
		return appendOldFractional(dst, raw, s)
	}
	switch v := littleEndian(raw); s.Type {
	case TypeDate:
		return appendDate(dst, v>>9, v>>5&15, v&31)
	case TypeDateTime:
		return appendPackedDateTime(dst, (int64(bigEndian(raw[:5]))-1<<39)<<24+fraction(raw[5:]), s.Scale)
	case TypeTime:
		// The fraction is part of one signed number with the seconds.
		whole := int64(bigEndian(raw)) - 1<<(8*len(raw)-1)
		size, bits := max(whole, -whole), 8*(len(raw)-3)
		packed := size>>bits<<24 + size&(1<<bits-1)*microsPerUnit[len(raw)-3]
		if whole < 0 {
			packed = -packed
		}
		return appendPackedTime(dst, packed, s.Scale)
	case TypeTimestamp:
		return appendFraction(appendTimestamp(dst, bigEndian(raw[:4])), fraction(raw[4:]), s.Scale)
	case TypeOldTimestamp:
		return appendTimestamp(dst, v)
	case TypeOldDateTime:
		dst = append(appendDate(dst, v/1e10, v/1e8%100, v/1e6%100), ' ')
		return appendClock(dst, v/1e4%100, v/100%100, v%100)
	default: // TypeOldTime
		if signed := (Field{Raw: raw}).Int(); signed < 0 {
			v, dst = uint64(-signed), append(dst, '-')
		}
		return appendClock(dst, v/1e4, v/100%100, v%100)
	}
}

// microsPerUnit is by the bytes that a fraction takes.
var microsPerUnit = [...]int64{0, 10_000, 100, 1}

func fraction(raw []byte) int64 { return int64(bigEndian(raw)) * microsPerUnit[len(raw)] }

// A packed time has microseconds in its low 24 bits, and bit fields above them.
func appendPackedDateTime(dst []byte, packed int64, scale int) []byte {
	day := uint64(packed) >> (24 + 17)
	dst = append(appendDate(dst, day>>5/13, day>>5%13, day&31), ' ')
	return appendPackedTime(dst, packed&(1<<(24+17)-1), scale)
}

func appendPackedTime(dst []byte, packed int64, scale int) []byte {
	if packed < 0 {
		packed, dst = -packed, append(dst, '-')
	}
	clock := uint64(packed) >> 24
	return appendFraction(appendClock(dst, clock>>12, clock>>6&63, clock&63), packed&(1<<24-1), scale)
}

func appendTimestamp(dst []byte, seconds uint64) []byte {
	if seconds == 0 {
		return append(dst, "0000-00-00 00:00:00"...)
	}
	return time.Unix(int64(seconds), 0).UTC().AppendFormat(dst, time.DateTime)
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	dst = append(appendPadded(dst, year, 4), '-')
	return appendPadded(append(appendPadded(dst, month, 2), '-'), day, 2)
}

func appendClock(dst []byte, hour, minute, second uint64) []byte {
	dst = append(appendPadded(dst, hour, 2), ':')
	return appendPadded(append(appendPadded(dst, minute, 2), ':'), second, 2)
}

func appendFraction(dst []byte, micros int64, scale int) []byte {
	if scale == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), uint64(micros), 6)
	return dst[:len(dst)-(6-scale)]
}
