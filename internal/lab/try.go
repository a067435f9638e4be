package lab

import "context"

// Try runs statements that may fail.
func (c *Session) Try(query string) error {
	_, err := c.conn.ExecContext(context.Background(), query)
	return err
}
