package server

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// ClockAhead returns how far the server's clock is ahead of this machine's. It is 0 if that is less than the query can tell.
func (c *Conn) ClockAhead(ctx context.Context) (ahead time.Duration, err error) {
	err = c.Do(ctx, Action{Name: "read its clock"}, func(conn *sql.Conn) error {
		asked := time.Now()
		rows, err := Query(ctx, conn, "SELECT @@timestamp AS clock")
		doubt := time.Since(asked) / 2
		if err != nil {
			return err
		}
		if len(rows) != 1 {
			return errors.New("the reply has no time")
		}
		measured := rows[0].time("clock").Sub(asked.Add(doubt))
		if measured.Abs() > doubt {
			ahead = measured
		}
		return nil
	})
	return ahead, err
}
