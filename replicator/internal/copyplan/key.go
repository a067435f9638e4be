package copyplan

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Key is the columns of a source table on which its ranges are cut. It is stored with the ranges.
type Key []KeyColumn

// KeyColumn is what decides the order of a column's values.
type KeyColumn struct {
	Name      string `json:"name"`
	DataType  string `json:"type"`
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
}

// KeyOf returns the Key of a table, which is empty if it cannot be cut into ranges.
func KeyOf(table *schema.Definition) (key Key) {
	// An update need not log a generated column, so its new value could be unknown.
	for _, c := range chunk.KeyOf(table, func(c *schema.Column) bool { return !c.Generated }) {
		key = append(key, KeyColumn{Name: c.Name, DataType: c.DataType, Charset: c.Charset, Collation: c.Collation})
	}
	return key
}

// Chunk returns the key in the form that writes SQL.
func (k Key) Chunk() (key chunk.Key) {
	for _, c := range k {
		key = append(key, &schema.Column{Name: c.Name, DataType: c.DataType, Charset: c.Charset, Collation: c.Collation})
	}
	return key
}

// Has reports whether a column is part of the key.
func (k Key) Has(column string) bool {
	return slices.ContainsFunc(k, func(c KeyColumn) bool { return strings.EqualFold(c.Name, column) })
}

// HasText reports whether a collation decides the order. Only the source can then say in which range a key lies.
func (k Key) HasText() bool {
	return slices.ContainsFunc(k, func(c KeyColumn) bool { return c.Charset != "" })
}

func (c KeyColumn) isBinary() bool { return strings.HasSuffix(c.DataType, "binary") }

func (c KeyColumn) isTime() bool {
	return c.DataType == "date" || c.DataType == "datetime" || c.DataType == "timestamp"
}

// Normal returns a bound without the zeros at the end of a time. Times then sort as their texts do, whatever their precision.
func (k Key) Normal(b chunk.Bound) chunk.Bound {
	b = slices.Clone(b)
	for i, value := range b {
		if k[i].isTime() {
			b[i] = normalTime(value)
		}
	}
	return b
}

func normalTime(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// RowKey has one row's value for each column of a Key.
type RowKey []KeyValue

// KeyValue is a number's digits, a time's text, or a string's bytes.
type KeyValue struct {
	Text string
	// Charset is that of the bytes, if they are text. For a shard it is the merged table's.
	Charset string
}

// keyValue reads the i-th logged column of a table.
func keyValue(t *schema.Table, i int, f binlog.Field) KeyValue {
	storage := t.Log.Columns[i].Storage
	column := t.Logged[i]
	var text []byte
	switch {
	case storage.Type.IsInteger() && column.Unsigned:
		text = strconv.AppendUint(nil, f.Uint(), 10)
	case storage.Type.IsInteger():
		text = strconv.AppendInt(nil, f.Int(), 10)
	case storage.Type == binlog.TypeYear:
		text = strconv.AppendUint(nil, f.Year(), 10)
	case storage.Type == binlog.TypeDecimal:
		text = binlog.AppendDecimal(nil, f.Raw, storage.Length, storage.Scale)
	case storage.Type == binlog.TypeChar && column.Charset == "":
		text = make([]byte, storage.Length) // The log drops the padding.
		copy(text, f.Bytes())
	case storage.Type == binlog.TypeChar, storage.Type == binlog.TypeVarchar, storage.Type == binlog.TypeBlob:
		text = f.Bytes()
	default:
		return KeyValue{Text: normalTime(string(binlog.AppendTime(nil, f.Raw, storage)))}
	}
	return KeyValue{Text: string(text), Charset: column.Charset}
}

// Within reports of each key whether it lies in any of the ranges. The Key must have no text.
func (k Key) Within(ranges []chunk.Range, keys []RowKey) []bool {
	within := make([]bool, len(keys))
	for i, key := range keys {
		within[i] = slices.ContainsFunc(ranges, func(r chunk.Range) bool {
			return (r.After == nil || k.compare(key, r.After) > 0) && (r.Last == nil || k.compare(key, r.Last) <= 0)
		})
	}
	return within
}

func (k Key) compare(key RowKey, bound chunk.Bound) int {
	for i, c := range k {
		compare := compareNumbers
		if c.isBinary() || c.isTime() {
			compare = strings.Compare
		}
		if order := compare(key[i].Text, bound[i]); order != 0 {
			return order
		}
	}
	return 0
}

func compareNumbers(a, b string) int {
	x, xErr := strconv.ParseInt(a, 10, 64)
	y, yErr := strconv.ParseInt(b, 10, 64)
	if xErr == nil && yErr == nil {
		return cmp.Compare(x, y)
	}
	var exactA, exactB big.Rat
	exactA.SetString(a)
	exactB.SetString(b)
	return exactA.Cmp(&exactB)
}

// WithinQuery is Within for any Key, as a query for the source. It selects the index of each key that lies in a range, and reads no table.
func (k Key) WithinQuery(ranges []chunk.Range, keys []RowKey) string {
	rows := make([]string, len(keys))
	for i, key := range keys {
		rows[i] = fmt.Sprintf("SELECT %d AS truelag_index", i)
		for n, c := range k {
			rows[i] += ", " + c.literal(key[n]) + " AS " + quote.Name(c.Name)
		}
	}
	conditions := make([]string, len(ranges))
	for i, r := range ranges {
		conditions[i] = k.Chunk().Condition(r)
	}
	// The LIMIT keeps the server from copying the condition into each SELECT.
	return fmt.Sprintf("SELECT truelag_index FROM (%s LIMIT %d) AS row_keys WHERE %s",
		strings.Join(rows, " UNION ALL "), len(keys), strings.Join(conditions, " OR "))
}

func (c KeyColumn) literal(value KeyValue) string {
	switch {
	case c.Charset != "":
		return fmt.Sprintf("CONVERT(CONVERT(x'%x' USING %s) USING %s)", value.Text, value.Charset, c.Charset)
	case c.isBinary():
		return fmt.Sprintf("CAST(x'%x' AS BINARY)", value.Text)
	case c.isTime():
		return "'" + value.Text + "'"
	}
	return value.Text
}
