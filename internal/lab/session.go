package lab

import (
	"context"
	"database/sql"
)

// Session is one connection, for statements that hold locks or set session state.
type Session struct {
	ID   uint64 // This is its CONNECTION_ID().
	t    T
	db   *sql.DB
	conn *sql.Conn
}

// Session opens a connection that is never reused.
func (s *Server) Session() *Session {
	s.t.Helper()
	c := &Session{t: s.t, db: Connect(s.t, s.Options())}
	var err error
	c.conn, err = c.db.Conn(context.Background())
	Must(s.t, err)
	s.t.Cleanup(c.Close)
	Must(s.t, c.conn.QueryRowContext(context.Background(), "SELECT CONNECTION_ID()").Scan(&c.ID))
	return c
}

// Exec runs statements that must succeed.
func (c *Session) Exec(query string, args ...any) {
	c.t.Helper()
	if err := c.Try(query, args...); err != nil {
		c.t.Fatalf("%.300s: %v", query, err)
	}
}

// Try runs statements that may fail.
func (c *Session) Try(query string, args ...any) error {
	_, err := c.conn.ExecContext(context.Background(), query, args...)
	return err
}

// Close disconnects, which frees the session's locks.
func (c *Session) Close() {
	_ = c.conn.Close()
	_ = c.db.Close()
}
