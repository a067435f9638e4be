package binlog

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// JSONKind is the type of a JSON value. MySQL keeps more of them than JSON text can show.
type JSONKind uint8

const (
	JSONLiteral JSONKind = iota // null, true or false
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

// JSON is a decoded document of MySQL's.
type JSON struct {
	Kind JSONKind
	// Text is a string's or an opaque value's bytes, or else the digits or the word; a double has none.
	Text    []byte
	Double  float64
	Storage Storage // of a decimal or an opaque value
	Key     []byte  // of a member of an object
	Members []JSON
}

var errJSON = errors.New("a JSON value is damaged")

// ParseJSON decodes a JSON column's value.
func ParseJSON(data []byte) (JSON, error) {
	if len(data) == 0 {
		return JSON{Text: []byte("null")}, nil
	}
	// Members point at their values, so a damaged document could name the same bytes without end.
	p := jsonParser{budget: len(data)}
	return p.value(data[0], data[1:], 0)
}

type jsonParser struct{ budget int }

// The type codes.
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
	const mostDepth = 101
	if p.budget--; p.budget < 0 || depth > mostDepth {
		return v, errJSON
	}
	c := cursor{rest: data}
	switch code {
	case smallObject, largeObject, smallArray, largeArray:
		return p.container(code, data, depth)
	case jsonLiteral:
		v.Text = []byte([...]string{"null", "true", "false"}[min(c.uint(1), 2)])
	case jsonInt16, jsonInt32, jsonInt64:
		v.Kind, v.Text = JSONInt, strconv.AppendInt(nil, Field{Raw: c.bytes(2 << ((code - jsonInt16) / 2))}.Int(), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		v.Kind, v.Text = JSONUint, strconv.AppendUint(nil, c.uint(2<<((code-jsonUint16)/2)), 10)
	case jsonDouble:
		if raw := c.bytes(8); !c.short {
			v.Kind, v.Double = JSONDouble, Field{Raw: raw}.Float()
		}
	case jsonString:
		v.Kind, v.Text = JSONString, c.varBytes()
	case jsonOpaque:
		return opaque(Type(c.uint(1)), &c)
	default:
		return v, errJSON
	}
	if c.short {
		return v, errJSON
	}
	return v, nil
}

func (c *cursor) varBytes() []byte {
	size, n := binary.Uvarint(c.rest)
	if n <= 0 {
		return c.bytes(-1)
	}
	c.bytes(n)
	return c.bytes(int(min(size, MaxEventSize)))
}

func (p *jsonParser) container(code byte, data []byte, depth int) (v JSON, err error) {
	width := 2 << (code & 1)
	c := cursor{rest: data}
	count := int(c.uint(width))
	if c.uint(width); count > p.budget {
		return v, errJSON
	}
	at := func(offset uint64) *cursor { return &cursor{rest: data[min(offset, uint64(len(data))):]} }
	keys := cursor{}
	if v.Kind, v.Members = JSONArray, make([]JSON, 0, min(count, 64)); code == smallObject || code == largeObject {
		v.Kind, keys.rest = JSONObject, c.bytes(count*(width+2))
	}
	for range count {
		code, stored := byte(c.uint(1)), c.bytes(width)
		if inlined := code >= jsonLiteral && code <= jsonUint16 || width == 4 && (code == jsonInt32 || code == jsonUint32); !inlined {
			stored = at(littleEndian(stored)).rest
		}
		member, err := p.value(code, stored, depth+1)
		key := at(keys.uint(width))
		if member.Key = key.bytes(int(keys.uint(2))); err != nil || c.short || key.short {
			return v, errJSON
		}
		v.Members = append(v.Members, member)
	}
	if c.short {
		return v, errJSON
	}
	return v, nil
}

func opaque(t Type, c *cursor) (JSON, error) {
	data := c.varBytes()
	isTime := t == TypeDate || t == TypeOldTime || t == TypeOldDateTime || t == TypeOldTimestamp
	switch packed := int64(littleEndian(data)); {
	case c.short || isTime && len(data) != 8:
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
	if size := int(s.step().size); size == 0 || size != len(digits.rest) {
		return JSON{}, errJSON
	}
	return JSON{Kind: JSONDecimal, Text: AppendDecimal(nil, digits.rest, s.Length, s.Scale), Storage: s}, nil
}

// AppendText appends v as MySQL 8 prints it.
func (v *JSON) AppendText(dst []byte) []byte {
	switch v.Kind {
	case JSONObject, JSONArray:
		brackets := map[JSONKind]string{JSONObject: "{}", JSONArray: "[]"}[v.Kind]
		dst = append(dst, brackets[0])
		for i := range v.Members {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			if v.Kind == JSONObject {
				dst = append(appendJSONString(dst, v.Members[i].Key), ": "...)
			}
			dst = v.Members[i].AppendText(dst)
		}
		return append(dst, brackets[1])
	case JSONString, JSONDate, JSONTime, JSONDateTime:
		return appendJSONString(dst, v.Text)
	case JSONOpaque:
		return fmt.Appendf(dst, `"base64:type%d:%s"`, v.Storage.Type, base64.StdEncoding.EncodeToString(v.Text))
	case JSONDouble:
		return appendJSONDouble(dst, v.Double)
	}
	return append(dst, v.Text...)
}

var jsonEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\', 255: 0}

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		switch {
		case jsonEscapes[b] != 0:
			dst = append(dst, '\\', jsonEscapes[b])
		case b < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, b)
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

func appendJSONDouble(dst []byte, f float64) []byte {
	mantissa, exponentText, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	exponent, _ := strconv.Atoi(exponentText)
	plain := strconv.FormatFloat(f, 'f', -1, 64)
	switch hasPoint := strings.Contains(plain, "."); {
	case exponent < -15 || exponent >= 15 && !hasPoint:
		return fmt.Appendf(dst, "%se%d", mantissa, exponent)
	case hasPoint:
		return append(dst, plain...)
	}
	return append(append(dst, plain...), ".0"...)
}

// JSONDiff is one step of a partial update.
type JSONDiff struct {
	Op    DiffOp
	Path  []byte
	Value JSON // none for DiffRemove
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
	for c := (cursor{rest: data}); c.more(); {
		d := JSONDiff{Op: DiffOp(c.uint(1)), Path: c.packedBytes()}
		if d.Op != DiffRemove {
			d.Value, err = ParseJSON(c.packedBytes())
		}
		if err != nil || c.short || d.Op > DiffRemove {
			return nil, errJSON
		}
		diffs = append(diffs, d)
	}
	return diffs, nil
}
