package binlog

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// AppendText appends v as MySQL 8 prints it.
func (v *JSON) AppendText(dst []byte) []byte {
	switch v.Kind {
	case JSONObject, JSONArray:
		brackets := "[]"
		if v.Kind == JSONObject {
			brackets = "{}"
		}
		dst = append(dst, brackets[0])
		for i := range v.Members {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			if v.Kind == JSONObject {
				dst = appendJSONString(dst, v.Members[i].Key)
				dst = append(dst, ": "...)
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
	hasPoint := strings.Contains(plain, ".")
	switch {
	case exponent < -15 || exponent >= 15 && !hasPoint:
		return fmt.Appendf(dst, "%se%d", mantissa, exponent)
	case hasPoint:
		return append(dst, plain...)
	}
	dst = append(dst, plain...)
	return append(dst, ".0"...)
}
