package inspect

import (
	"context"
	"database/sql"

	"github.com/truelag/truelag/internal/server"
)

// Column is what a log leaves out about a column, unless binlog_row_metadata is FULL.
type Column struct {
	Name            string
	Unsigned, InKey bool
}

// Catalog returns a table's columns in order, or nil if it cannot tell.
type Catalog func(schema, table string) []Column

// COLUMN_KEY also says PRI for a unique key without NULLs that stands in for a primary key, as it does for a replica.
const columnsSQL = `SELECT COLUMN_NAME, COLUMN_TYPE LIKE '%unsigned%', COLUMN_KEY = 'PRI'
FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`

// ServerCatalog asks a server, which shows the tables on which the account has some privilege.
// A failure leaves that table's key unknown, and the report says so.
func ServerCatalog(ctx context.Context, c *server.Conn) Catalog {
	return func(schema, table string) []Column {
		columns, err := readColumns(ctx, c, schema, table)
		if err != nil { // the connection may have been idle past wait_timeout
			columns, _ = readColumns(ctx, c, schema, table)
		}
		return columns
	}
}

func readColumns(ctx context.Context, c *server.Conn, schema, table string) (columns []Column, err error) {
	err = c.Do(ctx, server.Action{Name: "read a table's columns"}, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, columnsSQL, schema, table)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var column Column
			if err := rows.Scan(&column.Name, &column.Unsigned, &column.InKey); err != nil {
				return err
			}
			columns = append(columns, column)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return columns, nil
}
