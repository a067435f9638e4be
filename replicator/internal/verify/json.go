package verify

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
)

// jsonColumn holds documents that the two servers may print differently.
type jsonColumn struct {
	name string
	// parsed says that the source keeps the text as it was typed, and that the target may have read a number into a double.
	parsed bool
}

// appendDocument appends one form for all the ways to print a document: with any spaces, escapes,
// order of keys and spelling of numbers. Text that is no document stays as it is, and so does one that repeats a key.
func (c jsonColumn) appendDocument(dst, text []byte) []byte {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if !json.Valid(text) || decoder.Decode(&document) != nil || repeatsKey(text) {
		return strconv.AppendQuote(append(dst, '!'), string(text))
	}
	return c.appendValue(dst, document)
}

func repeatsKey(text []byte) bool {
	document, _ := binlog.ReadJSON(text, nil) // What it has read before an error is enough.
	return document.RepeatsKey()
}

func (c jsonColumn) appendValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		dst = append(dst, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			dst = c.appendValue(strconv.AppendQuote(dst, key), v[key])
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for _, member := range v {
			dst = c.appendValue(dst, member)
		}
		return append(dst, ']')
	case string:
		return strconv.AppendQuote(dst, v)
	case json.Number:
		return append(append(dst, c.number(string(v))...), ',')
	case bool:
		return strconv.AppendBool(dst, v)
	}
	return append(dst, "null"...)
}

// doubleDigits are enough to name any double. A number with more has lost some if it has become one.
const doubleDigits = 17

func significantDigits(number string) int {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return len(strings.Trim(strings.ReplaceAll(mantissa, ".", ""), "-0"))
}

// number returns one form for 4, 4.0 and 0.4e1, because MySQL 5.7 prints the double 4.0 as 4.
func (c jsonColumn) number(text string) string {
	_, err := strconv.ParseInt(text, 10, 64)
	if err == nil && text != "-0" {
		return text
	}
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		return text
	}
	double, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text // It is too large for MySQL.
	}
	if c.parsed && significantDigits(text) <= doubleDigits || double == 0 {
		text = strconv.FormatFloat(double, 'g', -1, 64)
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return text
	}
	return exact.RatString()
}
