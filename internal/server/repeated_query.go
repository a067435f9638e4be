package server

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"sync"
)

// repeatedQuery is QueryAll for statements that one connection runs many times a second. Their columns stay the same,
// and so do most of their values, so it allocates only for what has changed.
type repeatedQuery struct {
	statements string
	results    []repeatedResult
}

// repeatedResult is the latest reply to one statement.
type repeatedResult struct {
	columns map[string]int
	values  []driver.Value // The driver puts each row here.
	rows    []Row
}

// columnIndexes holds one index for each list of columns. All servers of one version have the same lists, which are long.
var columnIndexes sync.Map

func sharedColumnIndex(names []string) map[string]int {
	index, _ := columnIndexes.LoadOrStore(strings.Join(names, "\x00"), columnIndex(names))
	return index.(map[string]int)
}

// run overwrites the rows that it returned before. It calls the driver itself, because database/sql would build
// the column names and a list of values again for each reply.
func (q *repeatedQuery) run(ctx context.Context, conn *sql.Conn) (all [][]Row, err error) {
	err = conn.Raw(func(driverConn any) error {
		rows, err := driverConn.(driver.QueryerContext).QueryContext(ctx, q.statements, nil)
		if err != nil {
			return err
		}
		defer rows.Close()
		all, err = q.readResults(rows.(driver.RowsNextResultSet))
		return err
	})
	return all, err
}

func (q *repeatedQuery) readResults(rows driver.RowsNextResultSet) ([][]Row, error) {
	all := make([][]Row, 0, len(q.results))
	for {
		if len(all) == len(q.results) {
			names := rows.Columns()
			q.results = append(q.results, repeatedResult{columns: sharedColumnIndex(names), values: make([]driver.Value, len(names))})
		}
		result, err := q.results[len(all)].read(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, result)
		err = rows.NextResultSet()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *repeatedResult) read(rows driver.Rows) ([]Row, error) {
	for count := 0; ; count++ {
		err := rows.Next(r.values)
		if errors.Is(err, io.EOF) {
			return r.rows[:count], nil
		}
		if err != nil {
			return nil, err
		}
		if count == len(r.rows) {
			r.rows = append(r.rows, Row{r.columns, make([]cell, len(r.values))})
		}
		for i, value := range r.values {
			r.rows[count].values[i].set(value)
		}
		clear(r.values)
	}
}
