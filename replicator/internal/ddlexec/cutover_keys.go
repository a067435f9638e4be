package ddlexec

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// losesOwnForeignKey reports whether the copy lacks a foreign key of the original's that is not known to have come from the source.
// A copy that is made with LIKE has no foreign keys on either server. The source then loses its keys too, and the target must follow.
func (d *Executor) losesOwnForeignKey(ctx context.Context, c cutOver, names rules.CutOver) (bool, error) {
	before, err := readForeignKeyColumns(ctx, d.Target.DB, c.original.Name)
	if err != nil {
		return false, err
	}
	after, err := readForeignKeyColumns(ctx, d.Target.DB, c.changed.Name)
	if err != nil || len(before) <= len(after) {
		return false, err
	}
	unexplained := withoutKeys(before, slices.Concat(after, d.inventory.ForeignKeys(names.Table)))
	if len(unexplained) == 0 || names.Retired == (ddl.Name{}) {
		return len(unexplained) > 0, nil
	}
	// The table is older than the pipeline. The source shows its keys for as long as the tool leaves the old table there.
	source, err := schema.ReadPresent(ctx, d.Source, []ddl.Name{names.Retired}, d.Store.Position())
	if err != nil {
		return false, err
	}
	onSource, err := schema.Ask(ctx, source, names.Retired, readForeignKeyColumns)
	return len(withoutKeys(unexplained, onSource)) > 0, err
}

// withoutKeys returns the keys whose columns are not those of any known key.
func withoutKeys(keys, known [][]string) [][]string {
	return slices.DeleteFunc(keys, func(key []string) bool {
		return slices.ContainsFunc(known, func(other []string) bool { return slices.EqualFunc(key, other, strings.EqualFold) })
	})
}

// readForeignKeyColumns returns the columns of each of a table's foreign keys.
func readForeignKeyColumns(ctx context.Context, q server.Querier, table ddl.Name) ([][]string, error) {
	rows, err := server.Query(ctx, q, "SELECT constraint_name, column_name FROM information_schema.key_column_usage WHERE "+
		isTable(table)+" AND referenced_table_name IS NOT NULL ORDER BY ordinal_position")
	columns := map[string][]string{}
	for _, row := range rows {
		constraint := row.Text("constraint_name")
		columns[constraint] = append(columns[constraint], row.Text("column_name"))
	}
	return slices.Collect(maps.Values(columns)), err
}
