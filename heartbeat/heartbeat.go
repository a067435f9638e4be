// Package heartbeat reads the heartbeat tables of pt-heartbeat and Vitess, and writes pt-heartbeat's. The monitor runs a Reader
// on each server and, if the config asks for it, a Writer on the origin. Package lag turns the rows into lag.
package heartbeat

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

// Options say where the heartbeat is and who writes it.
type Options struct {
	Schema, Table string
	Write         bool          // If this is set, truelag itself writes the heartbeat.
	Interval      time.Duration // This is the time between two heartbeats.
	UTC           bool          // If this is set, the heartbeat's writer is known to use UTC.
}

func (o Options) table() string { return quote.Name(o.Schema, o.Table) }

// ReadAction returns the action of reading the heartbeat, with the grants that it needs.
func (o Options) ReadAction() server.Action {
	// The grant is on the schema, because the server refuses a grant on a table that does not exist yet.
	return server.Action{Name: "read the heartbeat", Grants: o.grants("SELECT")}
}

// WriteAction returns the action of writing the heartbeat, with the grants that it needs.
func (o Options) WriteAction() server.Action {
	return server.Action{Name: "write the heartbeat", Grants: o.grants("SELECT", "CREATE", "INSERT", "UPDATE")}
}

func (o Options) grants(privileges ...string) func(server.Info) []string {
	return func(server.Info) []string {
		grants := make([]string, len(privileges))
		for i, p := range privileges {
			grants[i] = p + " ON " + quote.Name(o.Schema) + ".*"
		}
		return grants
	}
}

// Reader reads the table on one server.
type Reader struct {
	Options
	conn       *server.Conn
	query      string    // The query is empty until the table has been found.
	nextLookup time.Time // A missing table is not looked for again before this time.
}

// NewReader returns a Reader that uses conn.
func NewReader(o Options, conn *server.Conn) *Reader { return &Reader{Options: o, conn: conn} }

const (
	// maxRows leaves room for the rows that former origins have left behind.
	maxRows = 64
	// tableLookupInterval is how often a missing table is looked for.
	tableLookupInterval = time.Second
)

// Read returns the newest rows, and when they were read. It returns no rows if the table does not exist.
func (r *Reader) Read(ctx context.Context) (beats []reading.Beat, read reading.Bracket, err error) {
	err = r.conn.Do(ctx, r.ReadAction(), func(conn *sql.Conn) error {
		if err := r.findTable(ctx, conn); err != nil {
			return err
		}
		var rows []server.Row
		read.Asked = time.Now()
		if r.query != "" {
			if rows, err = server.Query(ctx, conn, r.query); err != nil {
				r.query = ""
				return err
			}
		}
		read.Answered = time.Now()
		beats, err = parseRows(rows)
		return err
	})
	return beats, read, err
}

// Found reports whether the last Read found the table.
func (r *Reader) Found() bool { return r.query != "" }

// findTable sets the query once the table exists. It looks in information_schema, so that a missing table makes no statement
// fail.
func (r *Reader) findTable(ctx context.Context, conn *sql.Conn) error {
	if r.query != "" || time.Now().Before(r.nextLookup) {
		return nil
	}
	var columns sql.NullString
	const listColumns = "SELECT GROUP_CONCAT(LOWER(column_name)) FROM information_schema.columns WHERE table_schema = ? AND table_name = ?"
	if err := conn.QueryRowContext(ctx, listColumns, r.Schema, r.Table).Scan(&columns); err != nil {
		return err
	}
	names := strings.Split(columns.String, ",")
	switch {
	case !columns.Valid:
		r.nextLookup = time.Now().Add(tableLookupInterval)
	case !slices.Contains(names, "ts"):
		return fmt.Errorf("%s has no column ts", r.table())
	case slices.Contains(names, "server_id"):
		r.query = fmt.Sprintf("SELECT server_id, ts FROM %s ORDER BY ts DESC LIMIT %d", r.table(), maxRows)
	default:
		r.query = fmt.Sprintf("SELECT MAX(ts) AS ts FROM %s", r.table())
	}
	return nil
}

func parseRows(rows []server.Row) ([]reading.Beat, error) {
	var beats []reading.Beat
	var failure error
	for _, row := range rows {
		text, ok := row.Lookup("ts")
		if !ok {
			continue
		}
		stamp, err := ParseTimestamp(text)
		if err != nil {
			failure = err
			continue
		}
		beats = append(beats, reading.Beat{ServerID: uint32(row.Uint("server_id")), Stamp: stamp})
	}
	if len(beats) > 0 {
		return beats, nil // One unreadable row must not hide the live one.
	}
	return nil, failure
}

// ParseTimestamp reads any spelling of ts: a date and a time joined by T or a space, with or without a fraction, or
// Vitess's Unix nanoseconds. No spelling has a zone, so the result is in UTC whatever its writer meant.
func ParseTimestamp(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	nanoseconds, err := strconv.ParseUint(text, 10, 63)
	if err == nil {
		return time.Unix(0, int64(nanoseconds)).UTC(), nil
	}
	stamp, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
	if err != nil {
		return stamp, errors.New("ts holds neither a time such as 2026-01-02T03:04:05.678901 nor Unix nanoseconds")
	}
	return stamp, nil
}
