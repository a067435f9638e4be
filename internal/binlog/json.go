package binlog

import (
	"encoding/binary"
	"errors"
	"strconv"
)

// JSONKind is the type of a JSON value. MySQL keeps more of them than JSON text can show.
type JSONKind uint8

const (
	JSONLiteral JSONKind = iota // A literal is null, true or false.
	JSONObject
	JSONArray
	JSONString
	JSONInt
	JSONUint
	JSONDouble
	JSONDecimal
	JSONDate
	JSONTime
	JSONDateTime
	JSONOpaque
)

// JSON is a decoded value of one of MySQL's JSON columns.
type JSON struct {
	Kind JSONKind
	// Text is a string's or an opaque value's bytes, or else the digits or the word; a double has none.
	Text    []byte
	Double  float64
	Storage Storage // Storage is set for a decimal or an opaque value.
	Key     []byte  // Key is set for a member of an object.
	Members []JSON
}

const maxJSONDepth = 101

var errJSON = errors.New("a JSON value is damaged")

// ParseJSON decodes a JSON column's value from MySQL's binary format.
//
// go-mysql's decoder is not used because it gives only text, in which a decimal, a date or an opaque value loses its type.
// It also reads only the first diff of a partial update, and drops the rest.
func ParseJSON(data []byte) (JSON, error) {
	if len(data) == 0 {
		return JSON{Text: []byte("null")}, nil
	}
	// Members point at their values, so a damaged document could name the same bytes without end.
	p := jsonParser{budget: len(data)}
	return p.value(data[0], data[1:], 0)
}

type jsonParser struct {
	budget int // This many more values may be parsed. A sound document has fewer values than bytes.
}

// These are the type codes of the binary format.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

func (p *jsonParser) value(code byte, data []byte, depth int) (v JSON, err error) {
	p.budget--
	if p.budget < 0 || depth > maxJSONDepth {
		return v, errJSON
	}
	c := cursor{rest: data}
	switch code {
	case smallObject, largeObject, smallArray, largeArray:
		return p.container(code, data, depth)
	case jsonLiteral:
		literals := [...]string{"null", "true", "false"}
		v.Text = []byte(literals[min(c.uint(1), 2)])
	case jsonInt16, jsonInt32, jsonInt64:
		number := Field{Raw: c.bytes(jsonIntegerSize(code))}
		v.Kind = JSONInt
		v.Text = strconv.AppendInt(nil, number.Int(), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		v.Kind = JSONUint
		v.Text = strconv.AppendUint(nil, c.uint(jsonIntegerSize(code)), 10)
	case jsonDouble:
		raw := c.bytes(8)
		if !c.truncated {
			v.Kind = JSONDouble
			v.Double = Field{Raw: raw}.Float()
		}
	case jsonString:
		v.Kind = JSONString
		v.Text = c.varBytes()
	case jsonOpaque:
		return opaque(Type(c.uint(1)), &c)
	default:
		return v, errJSON
	}
	if c.truncated {
		return v, errJSON
	}
	return v, nil
}

func jsonIntegerSize(code byte) int {
	switch code {
	case jsonInt16, jsonUint16:
		return 2
	case jsonInt32, jsonUint32:
		return 4
	}
	return 8
}

// varBytes reads a string whose length has seven bits in each byte.
func (c *cursor) varBytes() []byte {
	size, n := binary.Uvarint(c.rest)
	if n <= 0 {
		return c.bytes(-1) // This marks the cursor as truncated.
	}
	c.bytes(n)
	return c.bytes(int(min(size, MaxEventSize)))
}

// container decodes an object or an array. Its header has the number of members and the total size, then an entry
// for each key if it is an object, and then an entry for each value. An entry gives an offset from the start of data.
func (p *jsonParser) container(code byte, data []byte, depth int) (v JSON, err error) {
	const keyLengthSize = 2
	offsetSize := 2
	if code == largeObject || code == largeArray {
		offsetSize = 4
	}
	c := cursor{rest: data}
	count := int(c.uint(offsetSize))
	c.uint(offsetSize) // The total size is not needed.
	if count > p.budget {
		return v, errJSON
	}
	from := func(offset uint64) []byte { return data[min(offset, uint64(len(data))):] }

	v.Kind = JSONArray
	v.Members = make([]JSON, 0, min(count, 64))
	var keyEntries cursor // In an array this stays empty, and so gives empty keys.
	if code == smallObject || code == largeObject {
		v.Kind = JSONObject
		keyEntries.rest = c.bytes(count * (offsetSize + keyLengthSize))
	}
	for range count {
		memberCode := byte(c.uint(1))
		stored := c.bytes(offsetSize)
		if !isInlined(memberCode, offsetSize) {
			stored = from(littleEndian(stored))
		}
		member, err := p.value(memberCode, stored, depth+1)
		key := cursor{rest: from(keyEntries.uint(offsetSize))}
		member.Key = key.bytes(int(keyEntries.uint(keyLengthSize)))
		if err != nil || c.truncated || key.truncated {
			return v, errJSON
		}
		v.Members = append(v.Members, member)
	}
	if c.truncated {
		return v, errJSON
	}
	return v, nil
}

// isInlined reports whether a value is small enough to be stored in its entry, in place of an offset.
func isInlined(code byte, offsetSize int) bool {
	switch code {
	case jsonLiteral, jsonInt16, jsonUint16:
		return true
	case jsonInt32, jsonUint32:
		return offsetSize == 4
	}
	return false
}

// opaque decodes a value of an SQL type that JSON lacks, such as a date or a decimal.
func opaque(t Type, c *cursor) (JSON, error) {
	data := c.varBytes()
	isTime := t == TypeDate || t == TypeOldTime || t == TypeOldDateTime || t == TypeOldTimestamp
	packed := int64(littleEndian(data))
	switch {
	case c.truncated || isTime && len(data) != 8:
		return JSON{}, errJSON
	case t == TypeDate:
		return JSON{Kind: JSONDate, Text: appendPackedDateTime(nil, packed, 0)[:len("2000-01-01")]}, nil
	case t == TypeOldTime:
		return JSON{Kind: JSONTime, Text: appendPackedTime(nil, packed, 6)}, nil
	case isTime:
		return JSON{Kind: JSONDateTime, Text: appendPackedDateTime(nil, packed, 6)}, nil
	case t != TypeDecimal:
		return JSON{Kind: JSONOpaque, Text: data, Storage: Storage{Type: t}}, nil
	}
	digits := cursor{rest: data}
	s := Storage{Type: t, Length: int(digits.uint(1)), Scale: int(digits.uint(1))}
	size := int(s.valueSize().size)
	if size == 0 || size != len(digits.rest) {
		return JSON{}, errJSON
	}
	return JSON{Kind: JSONDecimal, Text: AppendDecimal(nil, digits.rest, s.Length, s.Scale), Storage: s}, nil
}

// JSONDiff is one step of a partial update.
type JSONDiff struct {
	Op    DiffOp
	Path  []byte
	Value JSON // A DiffRemove has no value.
}

// DiffOp is what a JSONDiff does at its path.
type DiffOp uint8

const (
	DiffReplace DiffOp = iota
	DiffInsert
	DiffRemove
)

// ParseJSONDiffs decodes a value that Table.CutDiffs marks as a list of diffs.
func ParseJSONDiffs(data []byte) (diffs []JSONDiff, err error) {
	c := cursor{rest: data}
	for c.more() {
		d := JSONDiff{Op: DiffOp(c.uint(1)), Path: c.packedBytes()}
		if d.Op != DiffRemove {
			d.Value, err = ParseJSON(c.packedBytes())
		}
		if err != nil || c.truncated || d.Op > DiffRemove {
			return nil, errJSON
		}
		diffs = append(diffs, d)
	}
	return diffs, nil
}
