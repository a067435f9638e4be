package schema

import (
	"context"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// The binlog holds no rows of a cascade, so both servers must have the same foreign keys. The source shows only its present ones.
// Where DDL in the backlog is in the way, the rows are written all the same, and the children are compared afterwards.

// descendants returns the tables that a change of a table can reach by cascades.
func (keys ForeignKeys) descendants(table ddl.Name) []ddl.Name {
	reached := []ddl.Name{table}
	for i := 0; i < len(reached); i++ {
		for _, k := range keys[reached[i].Folded()] {
			if k.Cascades() && k.From(reached[i]) && !slices.Contains(reached[1:], k.Child) {
				reached = append(reached, k.Child)
			}
		}
	}
	return reached[1:]
}

// doubtChildren notes every table that a cascade from a table reaches on either server. SourceNames are names that it has had there.
func (cr *comparer) doubtChildren(d *Definition, sourceNames ...ddl.Name) {
	cr.unprovedChildren = append(cr.unprovedChildren, cr.targetKeys.descendants(d.Name)...)
	for _, name := range sourceNames {
		for _, child := range cr.sourceKeys.descendants(name) {
			m := cr.Rules.Map(child)
			if m.LeftOut == "" {
				cr.unprovedChildren = append(cr.unprovedChildren, m.To)
			}
		}
	}
}

// doubtChildrenOfGone is doubtChildren for a table that the source has renamed or dropped since.
func (cr *comparer) doubtChildrenOfGone(ctx context.Context, name ddl.Name, d *Definition) error {
	cr.doubtChildren(d, name)
	if len(cr.sourceKeys) == 0 {
		return nil
	}
	renamed, _, err := ReadUnderLatestName(ctx, cr.Source, name, cr.at)
	if renamed != nil {
		cr.doubtChildren(d, renamed.Name)
	}
	return err
}
