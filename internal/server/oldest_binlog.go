package server

import (
	"context"
	"database/sql"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

var listBinlogFiles = Action{"list its binlog files", ReadBinlogPosition.Grants}

// OldestBinlog reads where the server's binlog begins. The server opens every binlog file for that, so ask seldom.
func (c *Conn) OldestBinlog(ctx context.Context) (oldest reading.OldestBinlog, err error) {
	err = c.Do(ctx, listBinlogFiles, func(conn *sql.Conn) error {
		files, err := Query(ctx, conn, "SHOW BINARY LOGS")
		if err != nil || len(files) == 0 {
			return err
		}
		const firstEvent = 4
		oldest.File = position.File{Name: files[0].Text("log_name"), Offset: firstEvent}
		if c.Flavor != MariaDB {
			return nil
		}
		// This is NULL if the file has been purged since it was listed. The next reading then tells.
		var after sql.NullString
		if err := conn.QueryRowContext(ctx, "SELECT BINLOG_GTID_POS(?, ?)", oldest.File.Name, firstEvent).Scan(&after); err != nil {
			return err
		}
		oldest.After, err = position.ParseSet(after.String)
		return err
	})
	return oldest, err
}
