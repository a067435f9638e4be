package server

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Query returns all the rows of one statement.
func Query(ctx context.Context, q Querier, statement string) ([]Row, error) {
	results, err := QueryAll(ctx, q, statement)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// QueryAll returns the rows of each of several statements, which travel in one round trip.
// Beside an error, it returns the results that came before it.
func QueryAll(ctx context.Context, q Querier, statements string) ([][]Row, error) {
	rows, err := q.QueryContext(ctx, statements)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var results [][]Row
	for more := true; more; more = rows.NextResultSet() {
		result, err := scanResult(rows)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, rows.Err()
}

func scanResult(rows *sql.Rows) ([]Row, error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var result []Row
	for rows.Next() {
		row := Row{columnIndex(names), make([]cell, len(names))}
		targets := make([]any, len(names))
		for i := range targets {
			targets[i] = &row.values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// cell is one value of a row, as text.
type cell struct {
	text   string
	isNull bool
}

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) error {
	c.set(value)
	return nil
}

// set keeps the string that the cell has if the value is the same.
func (c *cell) set(value driver.Value) {
	var digits [20]byte
	var text []byte
	switch value := value.(type) {
	case nil:
	case []byte:
		text = value
	case int64:
		text = strconv.AppendInt(digits[:0], value, 10)
	default:
		text = fmt.Append(nil, value)
	}
	if string(text) != c.text {
		c.text = string(text)
	}
	c.isNull = value == nil
}

// toModernNames turns the names of older servers and of MariaDB into those of MySQL 8.4.
var toModernNames = strings.NewReplacer("master", "source", "slave", "replica", "connection_name", "channel_name")

var (
	indexCache sync.Map // This maps a result's joined column names to what columnIndex returns for them.
	indexCount atomic.Int64
)

// maxCachedIndexes is far more than the number of statements times versions. Only a server that sends nonsense could reach it.
const maxCachedIndexes = 500

// columnIndex maps each column's modern name to its place in a row.
func columnIndex(names []string) map[string]int {
	key := strings.Join(names, ",")
	if index, ok := indexCache.Load(key); ok {
		return index.(map[string]int)
	}
	index := make(map[string]int, len(names))
	for i, name := range names {
		index[toModernNames.Replace(strings.ToLower(name))] = i
	}
	if indexCount.Add(1) <= maxCachedIndexes {
		indexCache.Store(key, index)
	}
	return index
}
