// Package snapshot takes a consistent snapshot of a source without a lock, and says where it lies in the source's binlog.
//
// MariaDB gives a snapshot's exact position. MySQL does not, so the binlog's end is read before and after,
// and the snapshot lies somewhere in that Window. Package verify steps a pipeline through the window.
package snapshot

import (
	"context"
	"database/sql"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/source"
)

// Start begins a snapshot on any server, in place of the connection's last one, without finding its position.
// It changes the session's settings, so the connection must not go back to its pool.
func Start(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, "SET sql_mode = ''; "+begin)
	return err
}

// Window bounds a snapshot: the snapshot has every transaction up to First, and none past Last.
type Window struct {
	First position.Position
	// ByGTID says whether First is a GTID set or an offset.
	ByGTID bool
	Last   position.File
}

// StartsAtOrAfter reports whether the snapshot is sure to have all that a pipeline at a position has applied.
func (w Window) StartsAtOrAfter(at checkpoint.ResumePosition) bool {
	first := checkpoint.ResumePosition{Position: w.First, ByGTID: w.ByGTID}
	return first.Covers(at.Position)
}

// IsReachedBy reports whether a position is at or past the window's start.
func (w Window) IsReachedBy(at checkpoint.ResumePosition) bool {
	at.ByGTID = w.ByGTID
	return at.Covers(w.First)
}

// SurelyHas reports whether a transaction lies before the window, or changes nothing.
func (w Window) SurelyHas(t *binlog.Transaction) bool {
	switch {
	case t.Outcome == binlog.Idle:
		return true
	case w.ByGTID:
		return w.First.GTIDs.Has(t.GTID)
	}
	return t.Start.Compare(w.First.File) < 0
}

// Take is Start on a source, and returns the snapshot's Window.
//
// Without GTIDs, MySQL cannot say when a logged transaction has become visible. Take then waits for margin
// between reading the window's start and starting the snapshot.
func Take(ctx context.Context, conn *sql.Conn, info server.Info, hasGTIDs bool, margin time.Duration) (w Window, err error) {
	if info.Flavor == server.MariaDB {
		w, err = takeOnMariaDB(ctx, conn)
	} else {
		w, err = takeOnMySQL(ctx, conn, info, hasGTIDs, margin)
	}
	if err != nil {
		return Window{}, err
	}
	return w, binlog.CheckOffsets(w.Last)
}

func takeOnMySQL(ctx context.Context, conn *sql.Conn, info server.Info, hasGTIDs bool, margin time.Duration) (w Window, err error) {
	w.ByGTID = hasGTIDs
	if hasGTIDs {
		w.First.GTIDs, err = info.LoggedGTIDs(ctx, conn)
	} else {
		w.First.File, err = source.LastFile(ctx, conn, info)
		if err == nil {
			err = fault.Sleep(ctx, margin)
		}
	}
	if err != nil {
		return w, err
	}
	if err := Start(ctx, conn); err != nil {
		return w, err
	}
	w.Last, err = source.LastFile(ctx, conn, info)
	return w, err
}

func takeOnMariaDB(ctx context.Context, conn *sql.Conn) (w Window, err error) {
	if err := Start(ctx, conn); err != nil {
		return w, err
	}
	rows, err := server.Query(ctx, conn, "SHOW STATUS LIKE 'Binlog_snapshot%'")
	return mariaDBWindow(rows), err
}

func mariaDBWindow(status []server.Row) (w Window) {
	for _, row := range status {
		switch row.Text("variable_name") {
		case "Binlog_snapshot_file":
			w.Last.Name = row.Text("value")
		case "Binlog_snapshot_position":
			w.Last.Offset = row.Uint("value")
		}
	}
	w.First.File = w.Last
	return w
}
