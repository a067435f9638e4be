package server

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Query returns all the rows of one statement.
func Query(ctx context.Context, q Querier, statement string) ([]Row, error) {
	results, err := queryAll(ctx, q, statement)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// queryAll returns the rows of each of several statements, which travel in one round trip.
func queryAll(ctx context.Context, q Querier, statements string) ([][]Row, error) {
	return new(reply).query(ctx, q, statements)
}

// reply holds the results of a query. Most of a server's status is the same at each reading, so a reply that is used
// again allocates only for the values that have changed.
type reply struct{ results []result }

// query is queryAll. It overwrites the rows that it returned before.
func (r *reply) query(ctx context.Context, q Querier, statements string) ([][]Row, error) {
	rows, err := q.QueryContext(ctx, statements)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := make([][]Row, 0, len(r.results))
	for more := true; more; more = rows.NextResultSet() {
		if len(all) == len(r.results) {
			r.results = append(r.results, result{})
		}
		scanned, err := r.results[len(all)].scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, scanned)
	}
	return all, rows.Err()
}

// result is the rows of one statement.
type result struct {
	columns columns
	rows    []Row
}

func (r *result) scan(rows *sql.Rows) ([]Row, error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(names, r.columns.names) {
		*r = result{columns: columnsNamed(names)}
	}
	var onStack [64]any
	count := 0
	for ; rows.Next(); count++ {
		if count == len(r.rows) {
			r.rows = append(r.rows, Row{r.columns.index, make([]cell, len(names))})
		}
		targets := onStack[:0]
		for i := range names {
			targets = append(targets, &r.rows[count].values[i])
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
	}
	return r.rows[:count], rows.Err()
}

// cell is one value of a row, as text.
type cell struct {
	text   string
	isNull bool
}

// Scan implements sql.Scanner. It keeps the string that it has if the value is the same.
func (c *cell) Scan(value any) error {
	var digits [20]byte
	var text []byte
	switch value := value.(type) {
	case nil:
	case []byte:
		text = value
	case int64:
		text = strconv.AppendInt(digits[:0], value, 10)
	case uint64:
		text = strconv.AppendUint(digits[:0], value, 10)
	default:
		text = fmt.Append(nil, value)
	}
	if string(text) != c.text {
		c.text = string(text)
	}
	c.isNull = value == nil
	return nil
}

// columns are those of a result.
type columns struct {
	names []string       // These are as the server gives them.
	index map[string]int // This maps each column's modern name to its place in a row.
}

// toModernNames turns the names of older servers and of MariaDB into those of MySQL 8.4.
var toModernNames = strings.NewReplacer("master", "source", "slave", "replica", "connection_name", "channel_name")

var (
	columnsCache sync.Map // This maps a result's joined column names to its columns, which all servers of a version share.
	columnsCount atomic.Int64
)

// maxCachedColumns is far more than the number of statements times versions. Only a server that sends nonsense could reach it.
const maxCachedColumns = 500

func columnsNamed(names []string) columns {
	key := strings.Join(names, ",")
	if cached, ok := columnsCache.Load(key); ok {
		return cached.(columns)
	}
	c := columns{names: slices.Clone(names), index: make(map[string]int, len(names))}
	for i, name := range names {
		c.index[toModernNames.Replace(strings.ToLower(name))] = i
	}
	if columnsCount.Add(1) <= maxCachedColumns {
		columnsCache.Store(key, c)
	}
	return c
}
