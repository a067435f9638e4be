package ddlexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/spelling"
	"github.com/truelag/truelag/replicator/internal/target"
)

// sameRowOrder reports whether an ALTER is known to meet the same rows in the same order on both servers.
// InnoDB reads a table in the order of its primary key, so both must use InnoDB, without partitions, and with one collation for that key.
func (d *Executor) sameRowOrder(ctx context.Context, job Job, finder riskFinder) (bool, error) {
	name := job.Source
	key := finder.table.Key()
	unevenSteps := finder.similarity == otherFlavor && job.Logged.Session.AutoIncrementStep > 1
	if len(d.Rules.Map(name).Skip) > 0 || d.Target.IsTiDB() || unevenSteps {
		return false, nil
	}
	secondRow, err := server.Query(ctx, d.Target.DB, "SELECT 1 FROM "+finder.table.Quoted()+" LIMIT 1, 1")
	if err != nil || len(secondRow) == 0 {
		return err == nil, err // A single row has only one order.
	}
	if key == nil || !isInKeyOrder(finder.table, key.Name) || finder.hasNamedClause(ddl.OrderBy, "ORDER") || job.Statement.Mentions("ENGINE") {
		return false, nil
	}
	present, err := schema.ReadPresent(ctx, d.Source, []ddl.Name{name}, d.Store.Position())
	if err != nil {
		return false, err
	}
	isPartitioned, err := d.isPartitionedOnEither(ctx, present, name, finder.table.Name)
	if err != nil || isPartitioned {
		return false, err
	}
	// The source's table is as this statement and later ones left it. If it is gone, nothing shows that it differed from the target's.
	source := present.Table(name)
	if source != nil && (!isInKeyOrder(source, key.Name) || !sameKeyCollations(finder.table, source)) {
		return false, nil
	}
	if !key.IsPrimary() {
		return sameOnlyUnique(finder.table, source, job.Statement), nil
	}
	if source == nil || slices.Equal(keyNames(finder.table), keyNames(source)) {
		return true, nil
	}
	return present.FindLater(ctx, func(s *ddl.Statement) bool { return s.Changes(name) && mayChangeKey(s) })
}

// sameOnlyUnique reports whether both servers kept a table without a primary key in the order of one unique index.
// InnoDB takes the first on NOT NULL columns. Which is first can differ after a dump, so there must be only one.
func sameOnlyUnique(table, source *schema.Definition, s *ddl.Statement) bool {
	// A primary key that the source has now must be the one that this statement added.
	if source == nil || keyNames(source) != nil && !s.Mentions("PRIMARY") {
		return false
	}
	ours := notNullUniques(table)
	return len(ours) == 1 && slices.Equal(ours, notNullUniques(source))
}

// notNullUniques spells each unique index on NOT NULL columns, but for the primary key, as its name and its columns.
func notNullUniques(table *schema.Definition) (indexes []string) {
	for _, index := range table.Uniques {
		if index.IsPrimary() || slices.ContainsFunc(index.Columns, func(i int) bool { return i < 0 || table.Columns[i].Nullable }) {
			continue
		}
		names := []string{index.Name}
		for _, i := range index.Columns {
			names = append(names, table.Columns[i].Name)
		}
		indexes = append(indexes, fmt.Sprint(strings.ToLower(quote.Name(names...)), index.Prefix))
	}
	return indexes
}

func keyNames(table *schema.Definition) (names []string) {
	key := table.Key()
	if key != nil && key.IsPrimary() {
		for _, i := range key.Columns {
			names = append(names, strings.ToLower(table.Columns[i].Name))
		}
	}
	return names
}

// mayChangeKey reports whether a statement can take a primary key from a table, or rename its columns.
func mayChangeKey(s *ddl.Statement) bool {
	return s.Verb != ddl.Alter || slices.ContainsFunc(s.Alteration().Clauses, func(c ddl.Clause) bool {
		renames := (c.Kind == ddl.ChangeColumn || c.Kind == ddl.RenameColumn) && c.Name != c.NewName
		return renames || c.Kind == ddl.DropColumn || c.Kind == ddl.RenameTable || c.Kind == ddl.DropIndex && strings.EqualFold(c.Name, ddl.PrimaryKey)
	})
}

func sameKeyCollations(table, source *schema.Definition) bool {
	return !slices.ContainsFunc(table.Key().Columns, func(i int) bool {
		c := &table.Columns[i]
		return c.Collation != "" && (!source.Has(c.Name) || spelling.Collation(source.Column(c.Name).Collation) != spelling.Collation(c.Collation))
	})
}

func (d *Executor) isPartitionedOnEither(ctx context.Context, present *schema.Present, onSource, onTarget ddl.Name) (bool, error) {
	theirs, err := schema.Ask(ctx, present, onSource, readPartitions)
	if err != nil {
		return false, err
	}
	ours, err := readPartitions(ctx, d.Target.DB, onTarget)
	return len(theirs)+len(ours) > 0, err
}

// isInKeyOrder reports whether a table is InnoDB, and has no DESC in its key, which older servers ignore.
func isInKeyOrder(table *schema.Definition, key string) bool {
	isDescendingKey := func(x schema.Index) bool { return x.Name == key && x.Descending }
	return table.Engine == "InnoDB" && !slices.ContainsFunc(table.Uniques, isDescendingKey)
}

// isTable is the condition for one table in information_schema.
func isTable(name ddl.Name) string {
	return fmt.Sprintf("table_schema = _utf8mb4 %s AND table_name = _utf8mb4 %s", target.Literal(name.Schema), target.Literal(name.Table))
}
