package server

import (
	"context"
	"database/sql"
	"errors"

	"github.com/truelag/truelag/internal/position"
)

// BinlogPosition is BinlogFile with MySQL's GTIDs. The server reads those a moment before the offset,
// so the pair is good for estimates only.
func (c *Conn) BinlogPosition(ctx context.Context) (at position.Position, err error) {
	err = c.Do(ctx, ReadBinlogPosition, func(conn *sql.Conn) error {
		rows, err := Query(ctx, conn, c.BinlogStatusSQL())
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return errors.New("log_bin is off")
		}
		at.File = position.File{Name: rows[0].Text("file"), Offset: rows[0].Uint("position")}
		at.GTIDs, err = position.ParseSet(rows[0].Text("executed_gtid_set"))
		return err
	})
	return at, err
}
