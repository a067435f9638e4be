package verify

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/replicator/internal/schema"
)

// widenedTo has a shard's values read as the merged table holds them, where another shard has already given that table
// more digits or another encoding. Merged may be nil.
func (s sourceTable) widenedTo(merged *schema.Definition) sourceTable {
	conversions := make([]string, len(s.Columns))
	columns := slices.Clone(s.Columns)
	for i, column := range s.Columns {
		if merged == nil || !merged.Has(column.Name) {
			continue
		}
		wider := merged.Column(column.Name)
		conversions[i] = conversion(&column, wider)
		if conversions[i] != "" {
			columns[i] = *wider
			columns[i].Collation = column.Collation // Its index sorts in this order, which rangeKey must know.
		}
	}
	if !slices.ContainsFunc(conversions, func(format string) bool { return format != "" }) {
		return s
	}
	if s.ownNames == nil {
		for _, column := range s.Columns {
			s.ownNames = append(s.ownNames, column.Name)
		}
	}
	s.Definition = new(*s.Definition)
	s.Columns = columns
	s.conversions = conversions
	return s
}

// conversion returns the format of an expression that gives a column's values the bytes which they have in a wider column.
// It returns "" if they have those already, or if the other column is not wider.
func conversion(from, to *schema.Column) string {
	switch {
	case !from.Type().Fits(to.Type()) || from.Generated != to.Generated:
		return ""
	case from.DataType == "enum" || from.DataType == "set":
		return "" // These are compared by number.
	case from.Type().NeedsRecoding(to.Type()):
		return "CONVERT(%s USING utf8mb4)"
	case from.Scale == to.Scale:
		return ""
	case from.DataType == "decimal":
		return fmt.Sprintf("CAST(%%s AS DECIMAL(%d,%d))", to.Precision, to.Scale)
	}
	return fmt.Sprintf("CAST(%%s AS DATETIME(%d))", to.Scale)
}
