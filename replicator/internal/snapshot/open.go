package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// Snapshot is a Window that rests on no margin of time.
type Snapshot struct {
	Window
	ServerID uint32
	// Uncommitted is for MySQL without GTIDs. So many of the last transactions before First may be missing from the snapshot.
	Uncommitted int
}

const begin = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT"

// Open begins a snapshot in place of the connection's last one. It takes one round trip, so a slow link does not widen the window.
func Open(ctx context.Context, conn *sql.Conn, info server.Info, hasGTIDs bool) (s Snapshot, err error) {
	script := "SELECT @@server_id AS id, @@global.gtid_executed AS gtids; " + begin + "; " + info.BinlogStatusSQL()
	read := (*Snapshot).readGTIDs
	switch {
	case info.Flavor == server.MariaDB:
		script = "SELECT @@server_id AS id; " + begin + "; SHOW STATUS LIKE 'Binlog_snapshot%'"
		read = (*Snapshot).readMariaDB
	case !hasGTIDs:
		script = "SELECT @@server_id AS id, @@binlog_order_commits AS ordered; " + info.BinlogStatusSQL() +
			"; SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'; SELECT @@global.gtid_owned AS owned; " + begin + "; " + info.BinlogStatusSQL()
		read = (*Snapshot).readOffsets
	}
	results, err := server.QueryAll(ctx, conn, script)
	if err != nil {
		return s, err
	}
	var rows []server.Row
	for _, result := range results {
		rows = append(rows, result...)
	}
	if len(rows) == 0 {
		return s, errNoPosition
	}
	s.ServerID = uint32(rows[0].Uint("id"))
	if err := read(&s, rows); err != nil {
		return s, err
	}
	return s, binlog.CheckOffsets(s.Last)
}

var errNoPosition = errors.New("the server does not say where its binlog ends")

// EndIn returns the position in a row of the server's binlog status.
func EndIn(row server.Row) position.File {
	return position.File{Name: row.Text("file"), Offset: row.Uint("position")}
}

func (s *Snapshot) readGTIDs(rows []server.Row) (err error) {
	if len(rows) != 2 {
		return errNoPosition
	}
	s.ByGTID = true
	s.Last = EndIn(rows[1])
	s.First.GTIDs, err = position.ParseSet(rows[0].Text("gtids"))
	return err
}

func (s *Snapshot) readMariaDB(rows []server.Row) error {
	s.Window = mariaDBWindow(rows)
	return nil
}

// readOffsets counts the transactions that own a GTID, or the anonymous one. Each does from before it is logged until it is visible.
func (s *Snapshot) readOffsets(rows []server.Row) error {
	if len(rows) != 5 {
		return errNoPosition
	}
	s.First.File = EndIn(rows[1])
	s.Last = EndIn(rows[4])
	s.Uncommitted = int(rows[2].Uint("value")) + strings.Count(rows[3].Text("owned"), "#")
	if s.Uncommitted > 0 && !rows[0].On("ordered") {
		s.Uncommitted = math.MaxInt // They need not be the last ones.
	}
	return nil
}
