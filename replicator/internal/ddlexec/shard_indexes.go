package ddlexec

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// index is one of a table's indexes.
type index struct {
	name    string
	unique  bool
	columns []string // The name is empty for a part that is an expression.
	// prefixes has the length in parentheses for each part that holds only the start of a value.
	prefixes []string
}

// mergedIndexes is what a merger knows of indexes.
type mergedIndexes struct {
	existing []index // These are the merged table's indexes.
	// otherShardsWith counts, for each name in lower case, the other shards that have an index of that name.
	otherShardsWith map[string]int
}

func (x mergedIndexes) named(name string) int {
	return slices.IndexFunc(x.existing, func(other index) bool { return strings.EqualFold(other.name, name) })
}

func readTableIndexes(ctx context.Context, q server.Querier, table ddl.Name) (indexes []index, err error) {
	rows, err := server.Query(ctx, q, "SELECT index_name, non_unique, column_name, CONCAT('(', sub_part, ')') AS prefix"+
		" FROM information_schema.statistics WHERE "+isTable(table)+" ORDER BY index_name, seq_in_index")
	for _, row := range rows {
		if len(indexes) == 0 || indexes[len(indexes)-1].name != row.Text("index_name") {
			indexes = append(indexes, index{name: row.Text("index_name"), unique: !row.On("non_unique")})
		}
		x := &indexes[len(indexes)-1]
		x.columns = append(x.columns, row.Text("column_name"))
		x.prefixes = append(x.prefixes, row.Text("prefix"))
	}
	return indexes, err
}

// indexName is the name that a clause gives or takes. A server names an index after its first column, if that name is free.
func indexName(c ddl.Clause) string {
	if c.Name == "" && len(c.Index.Columns) > 0 {
		return strings.ToLower(cmp.Or(c.Index.Columns[0], "functional_index"))
	}
	return strings.ToLower(c.Name)
}

func isOnIndex(c ddl.Clause) bool {
	return c.Kind == ddl.AddIndex || c.Kind == ddl.DropIndex || c.Kind == ddl.RenameIndex
}

// readIndexes reads the merged table's indexes, and finds which the other shards have at the pipeline's position.
func (d *Executor) readIndexes(ctx context.Context, present *schema.Present, m *merger) (err error) {
	if !slices.ContainsFunc(m.statement.Alteration().Clauses, isOnIndex) {
		return nil
	}
	if m.indexes.existing, err = readTableIndexes(ctx, d.Target.DB, m.table.Name); err != nil {
		return err
	}
	now := map[ddl.Name][]index{}
	for shard := range m.before {
		if now[shard], err = schema.Ask(ctx, present, shard, readTableIndexes); err != nil {
			return err
		}
	}
	backlog, err := present.Backlog(ctx)
	m.indexes.otherShardsWith = map[string]int{}
	for shard, indexes := range now {
		for name, had := range indexesBefore(shard, indexes, backlog) {
			if had && shard != m.shard {
				m.indexes.otherShardsWith[name]++
			}
		}
	}
	return err
}

// indexesBefore says which indexes a table had before some DDL. The first clause on each name decides, and without one the present does.
func indexesBefore(table ddl.Name, now []index, later []*ddl.Statement) map[string]bool {
	had := map[string]bool{}
	for _, x := range now {
		had[strings.ToLower(x.name)] = true
	}
	for _, s := range slices.Backward(later) {
		if !s.Changes(table) && !rules.IsCopyOf(s.Named(ddl.Subject), table) {
			continue
		}
		clauses := s.Alteration().Clauses
		for _, c := range clauses {
			switch c.Kind {
			case ddl.AddIndex:
				had[indexName(c)] = false
			case ddl.RenameIndex:
				had[strings.ToLower(c.NewName)] = false
			}
		}
		for _, c := range clauses {
			if c.Kind == ddl.DropIndex || c.Kind == ddl.RenameIndex {
				had[indexName(c)] = true
			}
		}
	}
	return had
}

// A unique index would refuse rows that a shard without it can hold. So it is unique on the merged table only
// while every shard has it, and is a plain index for the rest of the time that any does.

func (m *merger) addIndex(c ddl.Clause) {
	own := m.after[m.shard]
	x := &m.indexes
	renamed := func(column string) bool {
		i := own.Named(column)
		return i >= 0 && own.Columns[i].Target != own.Columns[i].Name
	}
	if c.Name == ddl.PrimaryKey || slices.ContainsFunc(c.Index.Columns, renamed) {
		m.stopf(fixShard, "the statement adds a primary key, or an index on a column that only some shards have renamed")
		return
	}
	sameColumns := func(other index) bool { return slices.EqualFunc(other.columns, c.Index.Columns, strings.EqualFold) }
	i := x.named(c.Name)
	if c.Name == "" {
		i = slices.IndexFunc(x.existing, func(other index) bool { return sameColumns(other) && other.name != ddl.PrimaryKey })
	}
	unique := c.Index.Unique && x.otherShardsWith[indexName(c)] == len(m.others())
	if i >= 0 {
		didNothing := c.Optional && x.otherShardsWith[indexName(c)] == 0
		isThereAlready := sameColumns(x.existing[i]) && (x.existing[i].unique || !unique)
		if didNothing || isThereAlready {
			return
		}
		m.removeIndex(i)
	}
	switch {
	case !c.Index.Unique || unique:
		m.clauses = append(m.clauses, c.Text)
	case c.Name == "":
		m.clauses = append(m.clauses, "ADD INDEX "+c.Index.Parts)
	default:
		m.clauses = append(m.clauses, "ADD INDEX "+m.statement.Quote(c.Name)+" "+c.Index.Parts)
	}
}

func (m *merger) dropIndex(c ddl.Clause) {
	i := m.indexes.named(c.Name)
	if i < 0 {
		return
	}
	x := m.indexes.existing[i]
	addsAgain := slices.ContainsFunc(m.statement.Alteration().Clauses, func(other ddl.Clause) bool {
		return other.Kind == ddl.AddIndex && indexName(other) == indexName(c)
	})
	switch {
	case x.name == ddl.PrimaryKey || m.table.Key() != nil && m.table.Key().Name == x.name:
		m.stopf(fixShard, "the statement drops that table's key")
	case m.indexes.otherShardsWith[indexName(c)] == 0 || addsAgain:
		m.removeIndex(i)
	case x.unique:
		m.removeIndex(i)
		m.addPlainIndex(x)
	}
}

func (m *merger) removeIndex(i int) {
	m.clauses = append(m.clauses, "DROP INDEX "+m.statement.Quote(m.indexes.existing[i].name))
	m.indexes.existing = slices.Delete(m.indexes.existing, i, i+1)
}

func (m *merger) addPlainIndex(x index) {
	var parts []string
	for i, column := range x.columns {
		if column == "" || slices.Contains(m.dropped, strings.ToLower(column)) {
			return
		}
		parts = append(parts, m.statement.Quote(column)+x.prefixes[i])
	}
	m.clauses = append(m.clauses, "ADD INDEX "+m.statement.Quote(x.name)+" ("+strings.Join(parts, ", ")+")")
}

func (m *merger) renameIndex(c ddl.Clause) {
	if m.indexes.named(c.Name) >= 0 && m.indexes.named(c.NewName) < 0 {
		m.clauses = append(m.clauses, c.Text)
	}
}
