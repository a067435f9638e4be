package binlog

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPrintedTimesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "part") }
		s := Storage{Type: rapid.SampledFrom([]Type{TypeTime, TypeDateTime, TypeTimestamp}).Draw(t, "type"), Scale: number(0, maxScale)}
		text := fmt.Sprintf("%04d-%02d-%02d %02d", number(0, 9999), number(0, 12), number(0, 31), number(0, 23))
		switch s.Type {
		case TypeTime:
			text = fmt.Sprintf("%s%02d", rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign"), number(0, 838))
		case TypeTimestamp:
			text = fmt.Sprintf("%d-%02d-%02d %02d", number(1971, 2037), number(1, 12), number(1, 28), number(0, 23))
		}
		text += fmt.Sprintf(":%02d:%02d", number(0, 59), number(1, 59))
		if s.Scale > 0 {
			text += fmt.Sprintf(".%06d", number(0, 999999))[:1+s.Scale]
		}
		raw, err := s.AppendPrinted(nil, []byte(text))
		require.NoError(t, err)
		require.Len(t, raw, int(s.valueSize().size))
		require.Equal(t, text, string(AppendTime(nil, raw, s)))
	})
}

func TestPrintedValuesThatDoNotFit(t *testing.T) {
	for _, text := range []string{"1000.5", "1.555", "1e5", "x"} {
		_, err := Storage{Type: TypeDecimal, Length: 5, Scale: 2}.AppendPrinted(nil, []byte(text))
		assert.Error(t, err, text)
	}
	for _, text := range []string{"", "2020-01", "10:00:00.", "10:00:00.1234567", "10:00:00x"} {
		_, err := Storage{Type: TypeDateTime}.AppendPrinted(nil, []byte(text))
		assert.Error(t, err, text)
	}
}

func TestCompressedValuesReadBack(t *testing.T) {
	value := bytes.Repeat([]byte("abc"), 1000)
	stored := deflate(value)
	assert.Less(t, len(stored), 100)
	inflated, err := Inflate(stored)
	require.NoError(t, err)
	assert.Equal(t, value, inflated)
}

func TestReadJSONRestoresTypes(t *testing.T) {
	const text = `{"a": "2020-01-02", "b c": ["2020-01-02", "-10:00:00.000000", "base64:type15:AP8=", 1.50, 1.5, 4294967296]}`
	read, err := ReadJSON([]byte(text), []byte(`"$.a"`))
	require.NoError(t, err)
	document, err := ParseJSON(read.Encode())
	require.NoError(t, err)
	assert.Equal(t, text, string(document.AppendText(nil)))
	kinds := []JSONKind{document.Members[0].Kind}
	for _, member := range document.Members[1].Members {
		kinds = append(kinds, member.Kind)
	}
	assert.Equal(t, []JSONKind{JSONString, JSONDate, JSONTime, JSONOpaque, JSONDecimal, JSONDouble, JSONUint}, kinds)
}

// Whatever ReadJSON accepts must encode to a document that ParseJSON accepts.
func FuzzReadJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, -70000, 1e300, 1.50, "x\n\u0001", null], "b": {"c d": "2020-01-02 03:04:05.000000"}}`), []byte(`["$.a[4]", "$.b.\"c d\""]`))
	f.Add([]byte(`"base64:type252:AA=="`), []byte(`[]`))
	f.Fuzz(func(t *testing.T, text, paths []byte) {
		document, err := ReadJSON(text, paths)
		if err != nil || bytes.Contains(text, []byte("base64:type")) { // Such a value may name a type whose bytes it does not have.
			return
		}
		_, err = ParseJSON(document.Encode())
		require.NoError(t, err)
	})
}
