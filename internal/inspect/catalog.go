package inspect

import (
	"context"
	"database/sql"
	"strings"
	"time"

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
	connected := time.Now()
	return func(schema, table string) []Column {
		if time.Since(connected) > connectionLife {
			c.Close()
			connected = time.Now()
		}
		columns, err := readColumns(ctx, c, schema, table)
		if err != nil {
			// The server may have closed an idle connection, so one retry is worthwhile.
			columns, _ = readColumns(ctx, c, schema, table)
		}
		return columns
	}
}

// connectionLife is short because only a new connection gets a new global grant.
const connectionLife = 5 * time.Second

// readKeys needs the one privilege that shows every table's definition, and no row.
var readKeys = server.Action{Name: "read a table's columns", Grants: func(server.Info) []string { return []string{"REFERENCES ON *.*"} }}

// KeyGrant returns the statement that lets a connection's account see every table's key.
func KeyGrant(c *server.Conn) string { return strings.Join(c.GrantSQL(c.Account, readKeys), " ") }

// SeesAllKeys reports whether the key of any table can be learnt, from the binlog or from the server.
func SeesAllKeys(ctx context.Context, c *server.Conn) bool {
	var logged map[string]string
	_ = c.Do(ctx, server.ReadSettings, func(conn *sql.Conn) (err error) {
		logged, err = server.Variables(ctx, conn, "binlog_row_metadata")
		return err
	})
	// As a rule, only a global grant reaches the grant tables.
	columns, _ := readColumns(ctx, c, "mysql", "db")
	return logged["binlog_row_metadata"] == "FULL" || columns != nil
}

func readColumns(ctx context.Context, c *server.Conn, schema, table string) (columns []Column, err error) {
	err = c.Do(ctx, readKeys, func(conn *sql.Conn) error {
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
