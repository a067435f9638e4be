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

// ErrReadOnly is why a Writer leaves a server alone.
var ErrReadOnly = errors.New("it is read-only")

// Write stamps the row, creating the table if need be. The caller must know the server to be an origin. That it is
// not read-only is checked here, because read_only does not stop an account with SUPER.
func (w *Writer) Write(ctx context.Context) error {
	return w.conn.Do(ctx, w.Writing(), func(conn *sql.Conn) error {
		err := w.write(ctx, conn)
		w.created = err == nil
		return err // Do disconnects, which rolls back
	})
}

// Try fails if Write lacks a grant, and writes nothing: the server checks grants when it prepares a statement.
func (w *Writer) Try(ctx context.Context) error {
	return w.conn.Do(ctx, w.Writing(), func(conn *sql.Conn) error {
		exists, err := w.exists(ctx, conn)
		statement := w.upsertSQL()
		if !exists {
			statement = w.createSQL()
		}
		if err == nil {
			_, err = conn.ExecContext(ctx, "PREPARE trial FROM ?", statement)
		}
		if errno.IsMissingTable(server.Errno(err)) {
			return nil // allowed, but not there yet
		}
		return err
	})
}

// upsertSQL takes the id as a value: under statement logging a replica would put in its own @@server_id.
func (w *Writer) upsertSQL() string {
	return "INSERT INTO " + w.table() + " (ts, server_id) VALUES (?, ?) ON DUPLICATE KEY UPDATE ts = ?"
}

func (w *Writer) createSQL() string {
	return "CREATE TABLE IF NOT EXISTS " + w.table() + " (ts varchar(26) NOT NULL, server_id int unsigned NOT NULL PRIMARY KEY) ENGINE=InnoDB"
}

func (w *Writer) exists(ctx context.Context, conn *sql.Conn) (exists bool, err error) {
	err = conn.QueryRowContext(ctx, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
		w.Schema, w.Table).Scan(&exists)
	return exists, err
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
	if err := writable(ctx, conn); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, "COMMIT")
	return err
}

func (w *Writer) create(ctx context.Context, conn *sql.Conn) error {
	if err := writable(ctx, conn); err != nil {
		return err
	}
	// Even CREATE ... IF NOT EXISTS is logged, and needs a grant that the table's user need not have.
	if exists, err := w.exists(ctx, conn); err != nil || exists {
		return err
	}
	_, err := conn.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+quote.Name(w.Schema)+"; "+w.createSQL())
	return err
}

func writable(ctx context.Context, conn *sql.Conn) error {
	rows, err := server.Query(ctx, conn, "SELECT @@GLOBAL.read_only AS ro")
	if err == nil && (len(rows) != 1 || rows[0].On("ro")) {
		return ErrReadOnly
	}
	return err
}
