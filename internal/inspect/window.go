package inspect

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/server"
)

// Window picks the transactions of a binlog that were committed between two times. A zero time sets no limit.
type Window struct {
	Since, Until time.Time

	latest   time.Time // This is the latest commit time so far.
	isInside bool      // The transaction being read is in the window.
}

// A session can stamp a transaction with any time. One that is more than futureSlack from now is taken for such a stamp, and ignored.
const futureSlack = 24 * time.Hour

// Admits takes each transaction of the log in order, or each part of one, and reports whether it is in the window.
func (w *Window) Admits(t *binlog.Transaction) bool {
	if t.Outcome == binlog.Idle || t.Part > 0 {
		return w.isInside && t.Outcome != binlog.Idle
	}
	at, grain := t.Time(), time.Microsecond
	if t.CommitMicros == 0 {
		at, grain = time.Unix(int64(max(t.Timestamp, t.Ended)), 0), time.Second
	}
	// Before MySQL 8, an autocommitted statement is dated by its start. But it committed after all that stands before it.
	if at.After(w.latest) && time.Until(at) < futureSlack {
		w.latest = at
	}
	w.isInside = w.latest.Add(grain).After(w.Since) && !w.IsPast()
	return w.isInside
}

// Shift moves the window to a clock that is this far ahead.
func (w *Window) Shift(by time.Duration) {
	for _, limit := range []*time.Time{&w.Since, &w.Until} {
		if !limit.IsZero() {
			*limit = limit.Add(by)
		}
	}
}

// IsPast reports whether the rest of the log is too late for the window.
func (w *Window) IsPast() bool { return !w.Until.IsZero() && w.latest.After(w.Until) }

var listBinlogs = server.Action{Name: "list its binlog files", Grants: server.ReadBinlogPosition.Grants}

// FindFile returns the last of a server's binlog files that was begun before a time, or else the oldest one.
// It reads only the first event of a few files.
func FindFile(ctx context.Context, source server.Options, before time.Time) (head binlog.Head, err error) {
	conn := server.NewConn(source)
	defer conn.Close()
	var files []server.Row
	err = conn.Do(ctx, listBinlogs, func(c *sql.Conn) (err error) {
		if !conn.LogsBinlog() {
			return errors.New("log_bin is off")
		}
		files, err = server.Query(ctx, c, "SHOW BINARY LOGS")
		return err
	})
	if err != nil {
		return head, err
	}
	err = conn.Do(ctx, ReadBinlog, func(*sql.Conn) (err error) {
		head, err = searchFiles(len(files), before, func(i int) (binlog.Head, error) {
			return remote.ReadHead(ctx, source, files[i].Text("log_name"))
		})
		return err
	})
	return head, err
}

// searchFiles bisects the files, which were begun in order.
func searchFiles(count int, before time.Time, read func(int) (binlog.Head, error)) (found binlog.Head, err error) {
	for low, high := 0, count-1; low <= high; {
		middle := (low + high) / 2
		head, err := read(middle)
		if err != nil {
			return found, err
		}
		// The file before it may have a commit from anywhere in the second in which this one was begun.
		isEarlyEnough := int64(head.Created) < before.Unix()
		if isEarlyEnough || middle == 0 {
			found = head
		}
		if isEarlyEnough {
			low = middle + 1
		} else {
			high = middle - 1
		}
	}
	return found, nil
}
