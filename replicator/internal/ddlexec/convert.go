package ddlexec

import (
	"slices"
	"strings"
	"unicode"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// typeFamily is a group of column types that convert alike.
type typeFamily uint8

const (
	otherType typeFamily = iota
	exactNumber
	floatNumber
	textString
	byteString
	enumOrSet
	bitField
	yearNumber
	dateOnly
	timeOnly
	dateAndTime
	jsonDocument
)

var typeFamilies = func() map[string]typeFamily {
	all := map[string]typeFamily{}
	for f, types := range map[typeFamily]string{
		exactNumber: "tinyint smallint mediumint int bigint decimal", floatNumber: "float double",
		textString: "char varchar tinytext text mediumtext longtext", byteString: "binary varbinary tinyblob blob mediumblob longblob",
		enumOrSet: "enum set", bitField: "bit", yearNumber: "year", dateOnly: "date", timeOnly: "time",
		dateAndTime: "datetime timestamp", jsonDocument: "json",
	} {
		for name := range strings.FieldsSeq(types) {
			all[name] = f
		}
	}
	return all
}()

// safeConversions lists the families that each family converts to alike on every server.
var safeConversions = map[typeFamily][]typeFamily{
	exactNumber:  {exactNumber, floatNumber, textString, byteString},
	floatNumber:  {floatNumber},
	textString:   {textString, byteString, enumOrSet},
	byteString:   {byteString, textString},
	enumOrSet:    {enumOrSet, textString},
	bitField:     {bitField},
	yearNumber:   {yearNumber},
	dateOnly:     {dateOnly, dateAndTime, textString},
	timeOnly:     {timeOnly, textString},
	dateAndTime:  {dateAndTime, textString},
	jsonDocument: {jsonDocument},
}

// safeWithinFlavor lists those that the versions of one flavour convert alike as well.
var safeWithinFlavor = map[typeFamily][]typeFamily{
	exactNumber: {enumOrSet, bitField, yearNumber, dateOnly, timeOnly, dateAndTime},
	floatNumber: {exactNumber, textString, byteString},
	textString:  {exactNumber, floatNumber, dateOnly, timeOnly, dateAndTime, yearNumber},
	enumOrSet:   {exactNumber, byteString},
	bitField:    {exactNumber},
	yearNumber:  {exactNumber, textString},
	dateOnly:    {exactNumber},
	dateAndTime: {dateOnly, timeOnly, exactNumber},
}

// conversionRisks lists the risks of a change of a column's type. Servers of one series convert alike in every case.
func (finder riskFinder) conversionRisks(old *schema.Column, spec ddl.ColumnSpec) []risk {
	from := typeFamilies[old.DataType]
	to := typeFamilies[spec.Type]
	values := quote.Name(old.Name) + " IS NOT NULL"
	switch {
	case finder.similarity == sameSeries:
		return nil
	case to == jsonDocument && (old.CheckedJSON || from == textString && finder.similarity == sameFormats):
		// Other servers parse text differently. Of two equal keys, MySQL 5.7 keeps the first, MySQL 8 the last, and MariaDB both.
		return nil
	case finder.holdsJSON(old) && (to == textString || to == byteString):
		return finder.jsonTextRisks(old)
	case (from == dateAndTime || from == timeOnly) && to == from && spec.Size(0) < old.Scale && !finder.sameRounding:
		return []risk{newRisk("MICROSECOND("+quote.Name(old.Name)+") <> 0",
			"it drops fractions of a second from column %s, which one server rounds and the other cuts", old.Name)}
	case finder.similarity == otherFlavor && !finder.strict && (from == byteString && to == textString || old.DataType == "datetime" && spec.Type == "timestamp"):
		// Each flavour makes something else of a value that does not fit. In strict mode there was none.
	case old.DataType == spec.Type, slices.Contains(safeConversions[from], to):
		return nil
	case finder.similarity >= sameFlavor && slices.Contains(safeWithinFlavor[from], to):
		return nil
	}
	return []risk{newRisk(values, "it converts column %s from %s to %s, which the target's version may do differently", old.Name, old.DataType, spec.Type)}
}

// holdsJSON reports whether a column may be of MySQL's JSON type on either server. MariaDB keeps JSON as binary-collated LONGTEXT.
func (finder riskFinder) holdsJSON(c *schema.Column) bool {
	mayBeJSONText := c.CheckedJSON || c.DataType == "longtext" && c.Collation == "utf8mb4_bin"
	return c.DataType == "json" || finder.similarity == otherFlavor && mayBeJSONText
}

// charsetRisks lists the risks of CONVERT TO CHARACTER SET. Plain text converts alike on every server.
func (finder riskFinder) charsetRisks(charset string) (risks []risk) {
	if finder.similarity == sameSeries {
		return nil
	}
	for i := range finder.table.Columns {
		c := &finder.table.Columns[i]
		values := quote.Name(c.Name) + " IS NOT NULL"
		switch {
		case finder.similarity == otherFlavor && finder.holdsJSON(c) && charset != "utf8mb4":
			risks = append(risks, newRisk(values, "MariaDB converts JSON column %s to %s, and MySQL leaves it as it is", c.Name, charset))
		case typeFamilies[c.DataType] == enumOrSet && !isASCII(c.FullType) && !encodeAlike(c.Charset, charset):
			// A server keeps the members' bytes, and so garbles them. Each one then does something else to the rows.
			risks = append(risks, newRisk(values, "it converts the members of column %s, which the target's version may do differently", c.Name))
		}
	}
	return risks
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// encodeAlike reports whether two character sets give a character the same bytes.
func encodeAlike(a, b string) bool {
	return a == b || strings.HasPrefix(a, "utf8") && strings.HasPrefix(b, "utf8")
}

// jsonTextRisks lists the risks of anything that can turn a JSON column's values into text.
func (finder riskFinder) jsonTextRisks(c *schema.Column) []risk {
	rows := quote.Name(c.Name) + " IS NOT NULL"
	switch {
	case finder.similarity >= sameFormats:
		return nil
	case finder.similarity == sameFlavor && finder.target.IsMySQL(8, 0, 0):
		// They differ only in that 5.7 spells the floating-point number 1.0 as 1.
		rows = "CAST(" + quote.Name(c.Name) + ` AS CHAR) REGEXP '[0-9][.]0([],}]|$)'`
	}
	return []risk{newRisk(rows, "it reads JSON column %s, whose values the target spells differently", c.Name)}
}

// hasPortableImplicitDefault reports whether every server fills a NOT NULL column of a type with the same value, if it has no default.
func hasPortableImplicitDefault(spec ddl.ColumnSpec) bool {
	f := typeFamilies[spec.Type]
	return f != otherType && f != jsonDocument && spec.Type != "timestamp"
}
