package heartbeat

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
)

// Writer writes one server's row, in UTC, in a form that pt-heartbeat and mysqld_exporter can read too.
type Writer struct {
	Options
	conn    *server.Conn
	created bool
}

// NewWriter returns a Writer that uses conn.
func NewWriter(o Options, conn *server.Conn) *Writer { return &Writer{Options: o, conn: conn} }

// ErrReadOnly means that the Writer wrote nothing, because the server is read-only.
var ErrReadOnly = errors.New("it is read-only")

// Write sets the server's row to the present time, and creates the table if necessary. The caller must know that the server is
// an origin. Write itself checks read_only, because that setting does not stop an account with SUPER.
func (w *Writer) Write(ctx context.Context) error {
	return w.conn.Do(ctx, w.WriteAction(), func(conn *sql.Conn) error {
		err := w.write(ctx, conn)
		w.created = err == nil
		return err // On an error Do disconnects, and that rolls the transaction back.
	})
}

// CheckGrants fails if Write lacks a grant, and writes nothing: the server checks grants when it prepares a statement.
func (w *Writer) CheckGrants(ctx context.Context) error {
	return w.conn.Do(ctx, w.WriteAction(), func(conn *sql.Conn) error {
		exists, err := w.tableExists(ctx, conn)
		if err != nil {
			return err
		}
		statement := w.upsertSQL()
		if !exists {
			statement = w.createSQL()
		}
		_, err = conn.ExecContext(ctx, "PREPARE trial FROM ?", statement)
		if errno.IsMissingTable(server.Errno(err)) {
			return nil // The statement is allowed, but the table does not exist yet.
		}
		return err
	})
}

// upsertSQL takes the server id as a parameter. With statement logging, a replica would evaluate @@server_id as its own.
func (w *Writer) upsertSQL() string {
	return "INSERT INTO " + w.table() + " (ts, server_id) VALUES (?, ?) ON DUPLICATE KEY UPDATE ts = ?"
}

func (w *Writer) createSQL() string {
	return "CREATE TABLE IF NOT EXISTS " + w.table() + " (ts varchar(26) NOT NULL, server_id int unsigned NOT NULL PRIMARY KEY) ENGINE=InnoDB"
}

func (w *Writer) tableExists(ctx context.Context, conn *sql.Conn) (tableExists bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
		w.Schema, w.Table).Scan(&tableExists)
	return tableExists, err
}

func (w *Writer) write(ctx context.Context, conn *sql.Conn) error {
	if !w.created {
		if err := w.create(ctx, conn); err != nil {
			return err
		}
	}
	stamp := time.Now().UTC().Format("2006-01-02T15:04:05.000000")
	if _, err := conn.ExecContext(ctx, "BEGIN; "+w.upsertSQL(), stamp, w.conn.ServerID, stamp); err != nil {
		return err
	}
	if err := checkWritable(ctx, conn); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, "COMMIT")
	return err
}

func (w *Writer) create(ctx context.Context, conn *sql.Conn) error {
	if err := checkWritable(ctx, conn); err != nil {
		return err
	}
	// The table is looked for first, because even CREATE ... IF NOT EXISTS goes into the binlog and needs the CREATE grant.
	exists, err := w.tableExists(ctx, conn)
	if err != nil || exists {
		return err
	}
	_, err = conn.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+quote.Name(w.Schema)+"; "+w.createSQL())
	return err
}

func checkWritable(ctx context.Context, conn *sql.Conn) error {
	rows, err := server.Query(ctx, conn, "SELECT @@GLOBAL.read_only AS ro")
	if err == nil && (len(rows) != 1 || rows[0].On("ro")) {
		return ErrReadOnly
	}
	return err
}
