package binlog

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
)

// Encode is the inverse of ParseJSON. The members of an object must be in MySQL's order: shorter keys first, and then by their bytes.
func (v *JSON) Encode() []byte {
	code, data := v.encode()
	return append([]byte{code}, data...)
}

func (v *JSON) encode() (code byte, data []byte) {
	switch v.Kind {
	case JSONObject, JSONArray:
		return v.encodeContainer()
	case JSONLiteral:
		return jsonLiteral, []byte{byte(slices.Index([]string{"null", "true", "false"}, string(v.Text)))}
	case JSONString:
		return jsonString, appendVarBytes(nil, v.Text)
	case JSONDouble:
		return jsonDouble, le.AppendUint64(nil, math.Float64bits(v.Double))
	case JSONInt:
		return encodeJSONInt(v.Text)
	case JSONUint:
		n, _ := strconv.ParseUint(string(v.Text), 10, 64)
		return jsonUint64, le.AppendUint64(nil, n)
	case JSONDecimal:
		digits := []byte{byte(v.Storage.Length), byte(v.Storage.Scale)}
		return encodeOpaque(TypeDecimal, appendStoredDecimal(digits, string(v.Text), v.Storage))
	case JSONOpaque:
		return encodeOpaque(v.Storage.Type, v.Text)
	}
	t, _ := parseTime(v.Text)
	sqlType := map[JSONKind]Type{JSONDate: TypeDate, JSONTime: TypeOldTime, JSONDateTime: TypeOldDateTime}[v.Kind]
	return encodeOpaque(sqlType, le.AppendUint64(nil, uint64(t.packed())))
}

func encodeJSONInt(text []byte) (code byte, data []byte) {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	switch n {
	case int64(int16(n)):
		code = jsonInt16
	case int64(int32(n)):
		code = jsonInt32
	default:
		code = jsonInt64
	}
	return code, le.AppendUint64(nil, uint64(n))[:jsonIntegerSize(code)]
}

func encodeOpaque(t Type, value []byte) (code byte, data []byte) {
	return jsonOpaque, appendVarBytes([]byte{byte(t)}, value)
}

func appendVarBytes(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// encodedMember is a member of an object or an array.
type encodedMember struct {
	key  []byte
	code byte
	data []byte
}

// encodeContainer uses the small form if the result fits it, as a server does.
func (v *JSON) encodeContainer() (code byte, data []byte) {
	members := make([]encodedMember, len(v.Members))
	for i := range v.Members {
		members[i].key = v.Members[i].Key
		members[i].code, members[i].data = v.Members[i].encode()
	}
	small, large := byte(smallArray), byte(largeArray)
	if v.Kind == JSONObject {
		small, large = smallObject, largeObject
	}
	data = layOut(members, v.Kind == JSONObject, 2)
	if len(data) <= math.MaxUint16 {
		return small, data
	}
	return large, layOut(members, v.Kind == JSONObject, 4)
}

// layOut returns the bytes that jsonParser.container describes.
func layOut(members []encodedMember, hasKeys bool, offsetSize int) []byte {
	const keyLengthSize = 2
	headerSize := 2*offsetSize + len(members)*(1+offsetSize)
	if hasKeys {
		headerSize += len(members) * (offsetSize + keyLengthSize)
	}
	appendOffset := func(dst []byte, n int) []byte { return appendLittleEndian(dst, uint64(n), uint8(offsetSize)) }
	var entries []byte
	data := make([]byte, headerSize)
	for _, m := range members {
		if hasKeys {
			entries = le.AppendUint16(appendOffset(entries, len(data)), uint16(len(m.key)))
			data = append(data, m.key...)
		}
	}
	for _, m := range members {
		entries = append(entries, m.code)
		switch {
		case m.code == jsonInt16:
			entries = appendOffset(entries, int(Field{Raw: m.data}.Int()))
		case isInlined(m.code, offsetSize):
			entries = appendOffset(entries, int(littleEndian(m.data)))
		default:
			entries = appendOffset(entries, len(data))
			data = append(data, m.data...)
		}
	}
	header := appendOffset(appendOffset(nil, len(members)), len(data))
	copy(data, append(header, entries...))
	return data
}
