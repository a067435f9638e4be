package verify

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/chunk"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// table builds the queries that compare one target table with its source tables.
type table struct {
	sources []sourceTable
	target  *schema.Definition
	// to and from are what follows FROM in a query of the target's table, and of each of the source's.
	to   string
	from []string
	// isSubset says that the target's table also has the rows of other shards. Then from has one entry.
	isSubset bool
	// isSecondPass says that another comparison has counted the same rows.
	isSecondPass bool
	key          chunk.Key

	// digest is an expression for a row's hash. digestWithoutJSON leaves out the columns in json.
	digest, digestWithoutJSON string
	json                      []jsonColumn
	// readsJSON is set once the servers' own hashes have differed, which may be only because of how they print a document.
	readsJSON bool
}

// newTable returns a comparison of the columns that all the sources have. If sameJSON is set, the two servers print documents alike.
func newTable(sources []sourceTable, target *schema.Definition, sameJSON bool) *table {
	// The old rows of MariaDB's system-versioned tables are compared too.
	const versioned = "SYSTEM VERSIONED"
	hasHistory := sources[0].Type == versioned && target.Type == versioned
	period := ""
	if hasHistory {
		period = " FOR SYSTEM_TIME ALL"
	}
	t := &table{sources: sources, target: target, to: target.Quoted() + period, key: rangeKey(sources, target)}
	for _, source := range sources {
		t.from = append(t.from, source.fromClause(period))
	}

	columns := sharedColumns(sources)
	var values, documents []string
	for i := range columns {
		c := &columns[i]
		isJSON := c.DataType == "json" || target.Column(c.Name).DataType == "json"
		switch {
		case c.Virtual: // Its expression is compared with the definition.
		case c.RowPeriod && c.DataType == "bigint": // It holds the server's own transaction ids.
		case isJSON && !sameJSON:
			t.json = append(t.json, jsonColumn{name: c.Name, parsed: c.DataType != "json"})
			documents = append(documents, bytesOf(&schema.Column{Name: c.Name, DataType: "json"}))
		default:
			values = append(values, bytesOf(c))
		}
	}
	if hasHistory && !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.RowPeriod }) {
		values = append(values, "CAST(row_start AS BINARY)", "CAST(row_end AS BINARY)")
	}
	t.digest = digestOf(slices.Concat(values, documents))
	t.digestWithoutJSON = digestOf(values)
	return t
}

// sharedColumns returns the columns of the first source that all the others have too.
func sharedColumns(sources []sourceTable) []schema.Column {
	columns := slices.Clone(sources[0].Columns)
	for _, other := range sources[1:] {
		columns = slices.DeleteFunc(columns, func(c schema.Column) bool { return !other.Has(c.Name) })
	}
	return columns
}

// rangeKey returns the leading columns of the first source's key that all the tables have, and sort alike.
func rangeKey(sources []sourceTable, target *schema.Definition) chunk.Key {
	return chunk.KeyOf(sources[0].Definition, func(c *schema.Column) bool {
		collation := spelling.Collation(target.Column(c.Name).Collation)
		for _, source := range sources {
			if !source.Has(c.Name) || spelling.Collation(source.Column(c.Name).Collation) != collation {
				return false
			}
		}
		return true
	})
}

// fromClause returns what follows FROM in a query of the table. In that query, the columns have the target's names.
func (s sourceTable) fromClause(period string) string {
	if s.ownNames == nil {
		return s.Quoted() + period
	}
	columns := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		value := quote.Name(s.ownNames[i])
		if s.conversions != nil && s.conversions[i] != "" {
			value = fmt.Sprintf(s.conversions[i], value)
		}
		columns[i] = value + " AS " + quote.Name(column.Name)
	}
	return "(SELECT " + strings.Join(columns, ", ") + " FROM " + s.Quoted() + period + ") AS shard"
}

// rowsIn returns the FROM and WHERE clauses that select a range.
func (t *table) rowsIn(from string, r chunk.Range) string {
	return " FROM " + from + " WHERE " + t.key.Condition(r)
}

// firstRange returns the start of a range, with about the given number of the first source's rows in it.
func (t *table) firstRange(ctx context.Context, source *sql.Conn, r chunk.Range, rows int) (first chunk.Range, isAll bool, err error) {
	return t.key.First(ctx, source, t.from[0], r, rows)
}
