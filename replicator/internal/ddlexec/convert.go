package ddlexec

import (
	"slices"
	"strings"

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
	textString:   {textString, byteString, enumOrSet, jsonDocument},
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
	case finder.holdsJSON(old) && to == jsonDocument:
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
	return c.DataType == "json" || finder.similarity == otherFlavor && c.DataType == "longtext" && c.Collation == "utf8mb4_bin"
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
