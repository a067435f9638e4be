package copyplan

import (
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// SurvivesAlter reports whether a table that is partly copied in ranges of a key still holds just those ranges after an ALTER.
// That needs each row's new values to follow from that row alone, and the key to keep its values and their order.
func SurvivesAlter(a ddl.Alteration, key Key) bool {
	return !a.Ignore && !slices.ContainsFunc(a.Clauses, func(c ddl.Clause) bool {
		switch c.Kind {
		case ddl.AddColumn, ddl.ChangeColumn, ddl.RenameColumn, ddl.DropColumn:
			return key.Has(c.Name) || key.Has(c.NewName) || c.Column.AutoIncrement
		case ddl.DropIndex:
			return c.Name == ddl.PrimaryKey
		case ddl.ConvertCharset:
			return key.HasText()
		}
		return c.Kind == ddl.UnknownClause || c.Kind == ddl.Tablespace || c.Kind == ddl.Versioning
	})
}
