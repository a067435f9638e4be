package schema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Type is a column's type, as far as it decides which values the column holds.
type Type struct {
	// Full is spelled as the server shows it, such as int unsigned or enum('a','b').
	Full    string `json:"type"`
	Charset string `json:"charset,omitempty"`
}

// Type returns c's type.
func (c *Column) Type() Type { return Type{c.FullType, c.Charset} }

// parsedType is a Type in parts. Sizes are 0 where it has none.
type parsedType struct {
	name        string
	size, scale int
	unsigned    bool
	labels      []string
}

var typeSyntax = regexp.MustCompile(`^(\w*)(?:\((\d+)(?:,(\d+))?\))?`)

func (t Type) parse() parsedType {
	parts := typeSyntax.FindStringSubmatch(t.Full)
	p := parsedType{name: parts[1], labels: (&Column{FullType: t.Full}).labels()}
	p.size, _ = strconv.Atoi(parts[2])
	p.scale, _ = strconv.Atoi(parts[3])
	p.unsigned = p.labels == nil && strings.Contains(t.Full, "unsigned")
	return p
}

// Each list has its types from the narrowest to the widest.
var (
	integerTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}
	textTypes    = []string{"tinytext", "text", "mediumtext", "longtext"}
	blobTypes    = []string{"tinyblob", "blob", "mediumblob", "longblob"}
	charsets     = []string{"ascii", "utf8mb3", "utf8mb4"}
)

// stepsWider returns how many places after from a list has to. It returns false unless the list has both.
func stepsWider(list []string, from, to string) (int, bool) {
	i := slices.Index(list, from)
	j := slices.Index(list, to)
	return j - i, i >= 0 && j >= 0
}

// Fits reports whether every value of t is a value of another type too, unchanged.
func (t Type) Fits(other Type) bool {
	from := t.parse()
	to := other.parse()
	isJSON := func(p parsedType, t Type) bool {
		return p.name == "json" || p.name == "longtext" && t.Charset == "utf8mb4"
	}
	if from.name == "json" || to.name == "json" {
		return isJSON(from, t) && isJSON(to, other)
	}
	wider, ok := stepsWider(charsets, t.Charset, other.Charset)
	if t.NeedsRecoding(other) {
		// The size of a TEXT is in bytes, and the text gets longer.
		if from.name == to.name && slices.Contains(textTypes, from.name) {
			return false
		}
	} else if t.Charset != other.Charset && (!ok || wider < 0) {
		return false
	}
	wider, ok = stepsWider(integerTypes, from.name, to.name)
	if ok {
		return from.unsigned == to.unsigned && wider >= 0 || from.unsigned && wider > 0
	}
	return from.fitsString(to) || from.name == to.name && from.fitsSameType(to)
}

// NeedsRecoding reports whether another type holds t's characters as other bytes, in the one way that truelag can convert.
func (t Type) NeedsRecoding(other Type) bool {
	return t.Charset == "latin1" && other.Charset == "utf8mb4"
}

func (p parsedType) fitsString(to parsedType) bool {
	const maxBytesPerCharacter = 4
	holds := func(list []string, bytes int) bool {
		i := slices.Index(list, to.name)
		return i >= 0 && bytes < 1<<(8*(i+1))
	}
	switch p.name {
	case "char", "varchar":
		return to.name == "varchar" && p.size <= to.size || holds(textTypes, p.size*maxBytesPerCharacter)
	case "varbinary":
		return to.name == "varbinary" && p.size <= to.size || holds(blobTypes, p.size)
	}
	wider, ok := stepsWider(textTypes, p.name, to.name)
	if !ok {
		wider, ok = stepsWider(blobTypes, p.name, to.name)
	}
	return ok && wider >= 0
}

func (p parsedType) fitsSameType(to parsedType) bool {
	switch p.name {
	case "enum", "set":
		return len(p.labels) <= len(to.labels) && slices.Equal(p.labels, to.labels[:len(p.labels)])
	case "decimal":
		return p.scale <= to.scale && p.size-p.scale <= to.size-to.scale && (p.unsigned || !to.unsigned)
	case "char", "datetime", "timestamp":
		return p.size <= to.size
	case "year":
		return true
	}
	return p.size == to.size && p.scale == to.scale && p.unsigned == to.unsigned
}

// sameAs reports whether two types hold the same values, however each server spells them.
func (t Type) sameAs(other Type) bool { return t.Fits(other) && other.Fits(t) }
