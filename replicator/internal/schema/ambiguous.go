package schema

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// MayHideDifference reports whether a clause can make d agree with the source's table, although the two differed before it
// in a way that row events do not show. LogsSigns says that those events hold each column's sign and character set.
func (d *Definition) MayHideDifference(clause ddl.Clause, logsSigns bool) bool {
	if clause.Kind == ddl.ConvertCharset {
		return !logsSigns
	}
	actsOnColumn := slices.Contains([]ddl.ClauseKind{ddl.DropColumn, ddl.RenameColumn, ddl.ChangeColumn}, clause.Kind)
	if !actsOnColumn || !d.Has(clause.Name) {
		return false
	}
	c := d.Column(clause.Name)
	leavesItsPlace := clause.Kind == ddl.DropColumn || clause.Column.Moves() || !strings.EqualFold(clause.Name, clause.NewName)
	if leavesItsPlace && d.hasTwin(c) {
		return true
	}
	hasSignOrCharset := c.storage().Type.IsInteger() || c.isString()
	return clause.Kind == ddl.ChangeColumn && (c.labels() != nil || c.Generated || hasSignOrCharset && !logsSigns)
}

// hasTwin reports whether another column is logged just as c is, so that the two could be swapped unnoticed.
func (d *Definition) hasTwin(c *Column) bool {
	return slices.ContainsFunc(d.Columns, func(other Column) bool { return other.Name != c.Name && other.storage() == c.storage() })
}
