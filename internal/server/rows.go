package server

import (
	"context"
	"database/sql"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Row is one row of a status query. Column names are in lower case and in MySQL 8.4's words on every server.
type Row struct {
	columns map[string]int
	values  []sql.NullString
}

// Lookup returns a column's value, and false if it is NULL or this server has no such column.
func (r Row) Lookup(column string) (string, bool) {
	i, ok := r.columns[column]
	if !ok {
		return "", false
	}
	return r.values[i].String, r.values[i].Valid
}

// Text returns a column's value. It is empty for NULL or a column that is not there.
func (r Row) Text(column string) string {
	s, _ := r.Lookup(column)
	return s
}

// Uint returns a column's value as a number. It is 0 for anything but a number.
func (r Row) Uint(column string) uint64 {
	n, _ := strconv.ParseUint(r.Text(column), 10, 64)
	return n
}

// On reads a switch, which a server may give as a number or as a word.
func (r Row) On(column string) bool { return r.Text(column) != "0" && r.Text(column) != "OFF" }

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
	rows, err := q.QueryContext(ctx, statements)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var results [][]Row
	for more := true; more; more = rows.NextResultSet() {
		result, err := scanResult(rows)
		if err != nil {
			return nil, err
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
		row := Row{columnIndex(names), make([]sql.NullString, len(names))}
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

// time reads Unix seconds with a fraction. 0 and NULL give the zero time.
func (r Row) time(column string) time.Time {
	seconds, _ := strconv.ParseFloat(r.Text(column), 64)
	if seconds <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6)))
}
