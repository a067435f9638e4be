package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDocumentsAreComparedByValue(t *testing.T) {
	for _, c := range []struct {
		a, b          string
		parsed, equal bool
	}{
		{a: `{"b":4.0,"a":"\u00e9"}`, b: `{"a": "é", "b": 4}`, equal: true},
		{a: `[1e2, 1.50, -0.0]`, b: `[100, 1.5, 0]`, equal: true},
		{a: `-1.0000000031710769e-30`, b: `-1.000000003171077e-30`, parsed: true},
		{a: `0.1000000000000000000001`, b: `0.1`, parsed: true},
		{a: `0.10000000000000001`, b: `0.1`, parsed: true, equal: true},
		{a: `0.1000000000000000000001`, b: `0.1`},
		{a: `9007199254740993`, b: `9007199254740992`, parsed: true},
		{a: `"4.0,"`, b: `"4,"`},
		{a: `"a b"`, b: `"ab"`},
		{a: `[1, 2]`, b: `[12]`},
		{a: `[1, 2]`, b: `[2, 1]`},
		{a: `1`, b: `"1"`},
		{a: `[{"a": 1, "a": 2}]`, b: `[{"a": 2}]`},
		{a: `[{"a:\":": {"b": "\\"}, "c": 1}]`, b: `[{"c":1,"a:\":":{"b":"\\"}}]`, equal: true},
		{a: `{} x`, b: `{}`},
	} {
		column := jsonColumn{parsed: c.parsed}
		a, b := column.appendDocument(nil, []byte(c.a)), column.appendDocument(nil, []byte(c.b))
		assert.Equal(t, c.equal, string(a) == string(b), "%s and %s", c.a, c.b)
	}
}
