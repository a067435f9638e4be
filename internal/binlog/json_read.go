package binlog

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// ReadJSON is the inverse of JSON.AppendText. It reads a document as MySQL prints it or as MariaDB keeps it, with the keys in their order there.
//
// Text does not show that a value in quotes is a date, a time or binary data. If the document has such values, stringPaths must be
// what JSON_SEARCH(document, 'all', '%') returns, which names the true strings. Otherwise it is nil.
//
// Package encoding/json is not used, because it changes bytes that are not UTF-8, and its tokens are slow.
func ReadJSON(text, stringPaths []byte) (JSON, error) {
	r := jsonReader{rest: text}
	document := r.value(0)
	if r.failed || len(bytes.TrimLeft(r.rest, jsonSpaces)) > 0 {
		return document, errJSON
	}
	if stringPaths == nil {
		return document, nil
	}
	paths, err := ReadJSON(stringPaths, nil)
	trueStrings := map[string]bool{}
	for _, path := range append(paths.Members, paths) { // One path comes without an array around it.
		if path.Kind == JSONString {
			trueStrings[plainPath(path.Text)] = true
		}
	}
	document.restoreTypes("", trueStrings)
	return document, err
}

// RepeatsKey reports whether an object in v has one key twice. Only MariaDB keeps such a document, and it reads the first value.
// MySQL 8 would keep only the last.
func (v *JSON) RepeatsKey() bool {
	seen := map[string]bool{}
	for i := range v.Members {
		member := &v.Members[i]
		if seen[string(member.Key)] || member.RepeatsKey() {
			return true
		}
		if v.Kind == JSONObject {
			seen[string(member.Key)] = true
		}
	}
	return false
}

const jsonSpaces = " \t\r\n"

type jsonReader struct {
	rest   []byte
	failed bool
}

// skip passes over spaces. It then passes over a byte if that comes next, and reports whether it did.
func (r *jsonReader) skip(b byte) bool {
	r.rest = bytes.TrimLeft(r.rest, jsonSpaces)
	if len(r.rest) == 0 || r.rest[0] != b {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *jsonReader) expect(b byte) { r.failed = r.failed || !r.skip(b) }

func (r *jsonReader) value(depth int) JSON {
	switch {
	case depth > maxJSONDepth:
		r.failed = true
		return JSON{}
	case r.skip('{'):
		return r.container(JSONObject, '}', depth)
	case r.skip('['):
		return r.container(JSONArray, ']', depth)
	case r.skip('"'):
		return JSON{Kind: JSONString, Text: r.restOfString()}
	}
	end := bytes.IndexAny(r.rest, ",]}"+jsonSpaces)
	if end < 0 {
		end = len(r.rest)
	}
	word := r.rest[:end]
	r.rest = r.rest[end:]
	v, ok := readJSONWord(word)
	r.failed = r.failed || !ok
	return v
}

func (r *jsonReader) container(kind JSONKind, closing byte, depth int) JSON {
	v := JSON{Kind: kind}
	for !r.failed && !r.skip(closing) {
		if len(v.Members) > 0 {
			r.expect(',')
		}
		var key []byte
		if kind == JSONObject {
			r.expect('"')
			key = r.restOfString()
			r.expect(':')
		}
		member := r.value(depth + 1)
		member.Key = key
		v.Members = append(v.Members, member)
	}
	return v
}

// restOfString reads a string after its opening quote.
func (r *jsonReader) restOfString() (text []byte) {
	for !r.failed {
		end := bytes.IndexAny(r.rest, `"\`)
		if end < 0 {
			break
		}
		piece := r.rest[:end:end]
		isLast := r.rest[end] == '"'
		r.rest = r.rest[end+1:]
		switch {
		case isLast && text == nil:
			return piece
		case isLast:
			return append(text, piece...)
		}
		text = utf8.AppendRune(append(text, piece...), r.restOfEscape())
	}
	r.failed = true
	return nil
}

// restOfEscape reads what follows a backslash.
func (r *jsonReader) restOfEscape() rune {
	if bytes.HasPrefix(r.rest, []byte("u")) {
		return r.restOfUnicode()
	}
	if len(r.rest) == 0 {
		r.failed = true
		return 0
	}
	letter := r.rest[0]
	r.rest = r.rest[1:]
	escaped := bytes.IndexByte(jsonEscapes[:], letter)
	if escaped <= 0 {
		return rune(letter)
	}
	return rune(escaped)
}

// restOfUnicode reads an escape such as u00e9, or the two that stand for a character such as an emoji.
func (r *jsonReader) restOfUnicode() rune {
	first := r.codeUnit("u")
	if !utf16.IsSurrogate(first) {
		return first
	}
	character := utf16.DecodeRune(first, r.codeUnit(`\u`))
	r.failed = r.failed || character == utf8.RuneError
	return character
}

func (r *jsonReader) codeUnit(prefix string) rune {
	const digits = 4
	rest, hasPrefix := bytes.CutPrefix(r.rest, []byte(prefix))
	if !hasPrefix || len(rest) < digits {
		r.failed = true
		return 0
	}
	code, err := strconv.ParseUint(string(rest[:digits]), 16, 16)
	r.failed = r.failed || err != nil
	r.rest = rest[digits:]
	return rune(code)
}

// readJSONWord reads a literal or a number. A number gets the type that MySQL would give it, unless that would change its digits.
func readJSONWord(word []byte) (v JSON, ok bool) {
	text := string(word)
	if text == "null" || text == "true" || text == "false" {
		return JSON{Kind: JSONLiteral, Text: word}, true
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n <= math.MaxUint32 && text != "-0" {
		return JSON{Kind: JSONInt, Text: word}, true
	}
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		return JSON{Kind: JSONUint, Text: word}, true
	}
	double, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return v, false
	}
	if strings.ContainsAny(text, "eE") || strings.TrimSuffix(text, ".0") == strconv.FormatFloat(double, 'f', -1, 64) {
		return JSON{Kind: JSONDouble, Double: double}, true
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	s := Storage{Type: TypeDecimal, Length: len(whole) + len(fraction), Scale: len(fraction)}
	const maxDigits = 81
	return JSON{Kind: JSONDecimal, Text: word, Storage: s}, s.Length <= maxDigits && s.holdsDecimal(word)
}

// plainPath spells a path such as $.a."b c"[0] as restoreTypes does. Servers differ in which keys they quote.
func plainPath(path []byte) (plain string) {
	r := jsonReader{rest: path}
	r.expect('$')
	for len(r.rest) > 0 && !r.failed {
		isKey := r.skip('.')
		if isKey && r.skip('"') {
			plain += strconv.Quote(string(r.restOfString()))
			continue
		}
		end := len(r.rest)
		if next := bytes.IndexAny(r.rest[min(1, end):], ".["); next >= 0 {
			end = next + 1
		}
		step := string(r.rest[:end])
		r.rest = r.rest[end:]
		if isKey {
			step = strconv.Quote(step)
		}
		plain += step
	}
	return plain
}

// restoreTypes gives each value in quotes that is no true string the type that its text stands for.
func (v *JSON) restoreTypes(path string, trueStrings map[string]bool) {
	for i := range v.Members {
		step := "[" + strconv.Itoa(i) + "]"
		if v.Kind == JSONObject {
			step = strconv.Quote(string(v.Members[i].Key))
		}
		v.Members[i].restoreTypes(path+step, trueStrings)
	}
	if v.Kind != JSONString || trueStrings[path] {
		return
	}
	t, isTime := parseTime(v.Text)
	switch {
	case !isTime:
		v.restoreOpaque()
	case !t.hasClock:
		v.Kind = JSONDate
	case !t.hasDate:
		v.Kind = JSONTime
	default:
		v.Kind = JSONDateTime
	}
}

// restoreOpaque reads a text such as base64:type15:AAE=.
func (v *JSON) restoreOpaque() {
	rest, isOpaque := strings.CutPrefix(string(v.Text), "base64:type")
	number, encoded, _ := strings.Cut(rest, ":")
	code, codeErr := strconv.ParseUint(number, 10, 8)
	data, err := base64.StdEncoding.DecodeString(encoded)
	if isOpaque && codeErr == nil && err == nil {
		v.Kind = JSONOpaque
		v.Text = data
		v.Storage = Storage{Type: Type(code)}
	}
}
