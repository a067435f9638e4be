package writer

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// appendJSON appends a document. MariaDB stores it as the text that MySQL would print.
func (l *literals) appendJSON(dst []byte, c *schema.Column, v *binlog.JSON) []byte {
	if c.DataType != "json" {
		return appendString(dst, v.AppendText(nil), "utf8mb4")
	}
	return append(l.appendTyped(append(dst, "CAST("...), c, v, true), " AS JSON)"...)
}

// mayLoseDigits finds a number that MySQL's parser may not read exactly. It also matches some strings, which only costs time.
var mayLoseDigits = regexp.MustCompile(`[0-9.]{16}|[0-9][eE][-+]?[0-9]`)

// appendJSONText appends a document that MariaDB has kept as text, for one of MySQL's JSON columns.
func (l *literals) appendJSONText(dst []byte, c *schema.Column, text []byte) []byte {
	document, err := binlog.ReadJSON(text, nil)
	if document.RepeatsKey() {
		l.fail(c, errors.New("the document has one key twice, and MySQL would keep only one of its values"))
	}
	if !mayLoseDigits.Match(text) {
		return append(appendString(append(dst, "CAST("...), text, "utf8mb4"), " AS JSON)"...)
	}
	l.fail(c, err)
	return l.appendJSON(dst, c, &document)
}

// survivesText reports whether MySQL, parsing v's text, would arrive at the same types and the same bits.
func survivesText(v *binlog.JSON) bool {
	switch v.Kind {
	case binlog.JSONObject, binlog.JSONArray:
		for i := range v.Members {
			if !survivesText(&v.Members[i]) {
				return false
			}
		}
	case binlog.JSONInt:
		return len(v.Text) < 10 // a larger one may come back unsigned
	case binlog.JSONDouble:
		// Its parser is exact only while the digits fit a double.
		size := math.Abs(v.Double)
		return size >= 1e-3 && size < 1e13 && len(strconv.FormatFloat(size, 'f', -1, 64)) <= 15
	}
	return v.Kind <= binlog.JSONString
}

// appendTyped builds with SQL's own types what text would lose. At the top, the caller casts the result to JSON.
func (l *literals) appendTyped(dst []byte, c *schema.Column, v *binlog.JSON, top bool) []byte {
	plain := survivesText(v)
	switch {
	case plain && top:
		return appendString(dst, v.AppendText(nil), "utf8mb4")
	case plain:
		return l.appendJSON(dst, c, v)
	}
	switch v.Kind {
	case binlog.JSONObject, binlog.JSONArray:
		dst = append(dst, map[binlog.JSONKind]string{binlog.JSONObject: "JSON_OBJECT(", binlog.JSONArray: "JSON_ARRAY("}[v.Kind]...)
		for i := range v.Members {
			if v.Kind == binlog.JSONObject {
				dst = append(appendString(dst, v.Members[i].Key, "utf8mb4"), ',')
			}
			dst = append(l.appendTyped(dst, c, &v.Members[i], false), ',')
		}
		return append(dst[:len(dst)-1], ')') // an empty one survives as text
	case binlog.JSONDouble:
		return strconv.AppendFloat(dst, v.Double, 'e', -1, 64)
	case binlog.JSONInt:
		return fmt.Appendf(dst, "CAST(%s AS SIGNED)", v.Text)
	case binlog.JSONUint:
		return fmt.Appendf(dst, "CAST(%s AS UNSIGNED)", v.Text)
	case binlog.JSONDecimal:
		return fmt.Appendf(dst, "CAST(%s AS DECIMAL(65,%d))", v.Text, v.Storage.Scale)
	case binlog.JSONDate:
		return fmt.Appendf(dst, "CAST('%s' AS DATE)", v.Text)
	case binlog.JSONTime:
		return fmt.Appendf(dst, "CAST('%s' AS TIME(6))", v.Text)
	case binlog.JSONDateTime:
		return fmt.Appendf(dst, "CAST('%s' AS DATETIME(6))", v.Text)
	}
	if v.Storage.Type != binlog.TypeVarchar {
		l.fail(c, fmt.Errorf("the document holds a binary value of column type %d, which no SQL expression yields", v.Storage.Type))
	}
	return fmt.Appendf(dst, "_binary x'%x'", v.Text)
}

// appendDiffs appends the expression that applies a partial update to a column.
func (l *literals) appendDiffs(dst []byte, c *schema.Column, quotedName string, data []byte) []byte {
	diffs, err := binlog.ParseJSONDiffs(data)
	l.fail(c, err)
	for i := len(diffs) - 1; i >= 0; i-- {
		function := [...]string{binlog.DiffReplace: "JSON_REPLACE(", binlog.DiffInsert: "JSON_INSERT(", binlog.DiffRemove: "JSON_REMOVE("}[diffs[i].Op]
		if diffs[i].Op == binlog.DiffInsert && bytes.HasSuffix(diffs[i].Path, []byte("]")) {
			function = "JSON_ARRAY_INSERT("
		}
		dst = append(dst, function...)
	}
	dst = append(dst, quotedName...)
	for i := range diffs {
		dst = appendString(append(dst, ','), diffs[i].Path, "utf8mb4")
		switch {
		case diffs[i].Op == binlog.DiffRemove:
		case c.DataType == "json":
			dst = l.appendJSON(append(dst, ','), c, &diffs[i].Value)
		default:
			dst = append(l.appendJSON(append(dst, ",JSON_EXTRACT("...), c, &diffs[i].Value), ",'$')"...)
		}
		dst = append(dst, ')')
	}
	return dst
}
