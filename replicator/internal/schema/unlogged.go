package schema

import (
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// ReadsUnloggedSetting reports whether an expression over d's columns may depend on div_precision_increment or default_week_format.
// The binlog holds neither.
func (d *Definition) ReadsUnloggedSetting(expression string) bool {
	return slices.ContainsFunc(tokenize(expression), func(token ddl.Token) bool {
		if token.Is("/") || token.Is("week") {
			return true
		}
		i := d.column(token.Text)
		if token.Kind == ddl.String || i < 0 || !d.Columns[i].Virtual {
			return false
		}
		// A virtual column stands for its own expression.
		others := Definition{Columns: slices.Delete(slices.Clone(d.Columns), i, i+1)}
		return others.ReadsUnloggedSetting(d.Columns[i].Expression)
	})
}

// StoredByUnloggedSetting returns the stored generated columns whose expressions may depend on those settings.
func (d *Definition) StoredByUnloggedSetting() (columns []Column) {
	for _, c := range d.Columns {
		if c.IsStoredGenerated() && d.ReadsUnloggedSetting(c.Expression) {
			columns = append(columns, c)
		}
	}
	return columns
}
