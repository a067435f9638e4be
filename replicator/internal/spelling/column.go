package spelling

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// column reads a column, and the check that MariaDB prints on its line.
func (r Reader) column(items []item, tableCollation string) []Part {
	columnName := strings.ToLower(items[0].text)
	column := Part{Key: "column " + columnName, Label: "column " + items[0].text, IsColumn: true, Columns: []string{columnName}}
	p := parser{Reader: r, rest: items[1:]}
	column.Traits = p.dataType(tableCollation)
	check, hasCheck := p.attributes(column.Traits)
	if !hasCheck {
		return []Part{column}
	}
	check.Label = "the check on " + column.Label
	// MariaDB's JSON is a name for such a column.
	isJSON := check.Traits[Condition] == item{kind: call, text: "json_valid", items: items[:1]}.String()
	if isJSON && column.Traits[Type] == "longtext" && column.Traits[ColumnCollation] == "utf8mb4_bin" {
		column.Traits[Type] = "json"
		column.Traits[ColumnCollation] = ""
		return []Part{column}
	}
	return []Part{column, check}
}

var (
	// typesWithWidth print a display width on older servers.
	typesWithWidth = []string{"tinyint", "smallint", "mediumint", "int", "bigint", "year"}
	textTypes      = []string{"char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set"}
)

// dataType parses a type with its sign and its collation.
func (p *parser) dataType(usualCollation string) Traits {
	base := p.take().text
	base = cmp.Or(synonyms[base], base)
	traits := Traits{}
	var size, sign string
	if p.peek(0).kind == group {
		size = p.take().String()
	}
	for p.peek(0).is("unsigned", "zerofill") {
		sign += " " + p.take().text
	}
	switch {
	case base == "enum", base == "set":
		traits[Members] = size
		size = ""
	case slices.Contains(typesWithWidth, base) && !strings.Contains(sign, "zerofill"), base == "year":
		size = ""
	}
	traits[Type] = base + strings.ReplaceAll(size, " ", "") + sign
	p.accept("compressed") // It says how MariaDB stores the value.
	if slices.Contains(textTypes, base) {
		traits[ColumnCollation] = usualCollation
	}
	if p.accept("character", "set") || p.accept("charset") {
		traits[ColumnCollation] = p.DefaultCollations[p.take().text]
	}
	if p.accept("collate") {
		traits[ColumnCollation] = p.take().text
	}
	return traits
}

// attributes parses all that follows a column's type.
func (p *parser) attributes(traits Traits) (check Part, hasCheck bool) {
	var others []string
	traits[Nullability] = "NULL"
	for len(p.rest) > 0 {
		switch {
		case p.accept("not", "null"):
			traits[Nullability] = "NOT NULL"
		case p.accept("null"):
		case p.accept("default"):
			traits[Default] = p.defaultValue(p.operand())
		case p.accept("on", "update"):
			traits[OnUpdate] = p.operand().String()
		case p.accept("auto_increment"):
			traits[AutoIncrement] = "yes"
		case p.accept("generated", "always", "as"):
			traits[Generation] = p.operand().String()
		case p.accept("comment"):
			traits[Comment] = p.take().text
		case p.accept("check"):
			check = p.check(p.take(), nil)
			hasCheck = true
		default:
			others = append(others, p.take().String())
		}
	}
	slices.Sort(others)
	traits[Options] = strings.Join(others, " ")
	return check, hasCheck
}

// defaultValue gives a number as a string, as MySQL prints it.
func (r Reader) defaultValue(value item) string {
	switch {
	case value.kind == literal && r.AcrossVersions:
		value.text = strings.Map(asOlderServersPrint, value.text)
	case value.is("null"):
		return ""
	case value.kind == number:
		value.kind = literal
	case value.isOperation("-") && len(value.items) == 1 && value.items[0].kind == number:
		value = item{kind: literal, text: "-" + value.items[0].text}
	}
	return value.String()
}

// asOlderServersPrint gives a question mark for what utf8mb3 cannot hold. Only MySQL 8 prints such a default, in hex.
func asOlderServersPrint(r rune) rune {
	if r == utf8.RuneError || r > 0xffff {
		return '?'
	}
	return r
}
