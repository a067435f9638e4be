package writer

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// rowsWriter packs images into row events and sends them with the BINLOG statement,
// so the server's own applier stores the source's bytes.
type rowsWriter struct{}

func (rowsWriter) Kind() Kind          { return Rows }
func (rowsWriter) NamesColumns() bool  { return false }
func (rowsWriter) FiresTriggers() bool { return false }

func (rowsWriter) Accept(t *schema.Table) error {
	for i, c := range t.Logged {
		if t.Log.Columns[i].Nullable && !c.Nullable {
			return fault.Stopf("allow NULL there, then resume; or set `writer: sql`, which stops only on a row that holds one",
				"column %s is NOT NULL only on the target, which would store a default in place of a NULL", c.Name)
		}
	}
	return nil
}

func (rowsWriter) Attach(ctx context.Context, conn *target.Conn) (Session, error) {
	mariaDB := conn.Server.Flavor == server.MariaDB
	s := &rowsSession{conn: conn, encoder: binlog.Encoder{Version: conn.Server.VersionText, MariaDB: mariaDB, ServerID: conn.Server.ServerID}}
	s.encoder.Timestamp = uint32(time.Now().Unix())
	s.packed = s.encoder.Format(nil)
	if err := s.send(ctx); err != nil {
		return nil, err
	}
	if !mariaDB {
		conn.Queue("SET gtid_next='AUTOMATIC'") // the format event has set it to wait for a GTID event
	}
	return s, conn.Flush(ctx)
}

// rowsSession builds one BINLOG statement at a time. That holds groups of events: table maps,
// then rows events with equal flags, of which the last makes the server close the tables.
type rowsSession struct {
	conn    *target.Conn
	encoder binlog.Encoder
	packed  []byte // the finished groups, and the table maps of the one being built

	// The group being built.
	tables    []*schema.Table // a table's id is its index plus one
	events    []byte
	lastEvent int // where it begins in events
	flags     binlog.RowFlags

	fields []binlog.Field
}

// tablesPerGroup is low because a server searches the list of its open tables.
const tablesPerGroup = 16

func (s *rowsSession) Write(ctx context.Context, runs []Run) error {
	// The session's clock follows the events, and fills any column that only the target has.
	s.encoder.Timestamp = uint32(time.Now().Unix())
	for i := range runs {
		for rows, after := runs[i].Rows, afterColumns(&runs[i]); len(rows) > 0; rows = s.event(&runs[i], rows, after) {
			if !s.hasRoom(rows[0]) {
				if err := s.send(ctx); err != nil {
					return err
				}
			} else if !s.joins(&runs[i]) {
				s.endGroup()
			}
		}
	}
	return s.send(ctx)
}

// hasRoom leaves a quarter for base64.
func (s *rowsSession) hasRoom(row binlog.Row) bool {
	return len(s.packed)+len(s.events)+len(row.Before)+len(row.After) < s.conn.TripSize()/4*3
}

// joins reports whether the group being built can take a run.
func (s *rowsSession) joins(run *Run) bool {
	if run.Flags != s.flags {
		return false
	}
	for _, t := range s.tables {
		if t.Definition == run.Table.Definition {
			return t == run.Table
		}
	}
	return len(s.tables) < tablesPerGroup
}

// event packs at least one of rows into an event, with the given columns in its after-images, and returns the rest.
func (s *rowsSession) event(run *Run, rows []binlog.Row, after binlog.Columns) []binlog.Row {
	t, shape := run.Table, run.Shape
	id := slices.Index(s.tables, t) + 1
	if id == 0 {
		s.tables, id = append(s.tables, t), len(s.tables)+1
		s.packed = s.encoder.TableMap(s.packed, uint32(id), t.Log, t.Schema, t.Table)
	}
	// The server finds a row by its primary key and ignores the rest of the before-image.
	beforeWidth := 0
	if shape.Op != binlog.Insert && t.FindBy != binlog.AllColumns && t.HasKey(shape.Before) {
		shape.Before, beforeWidth = t.FindBy, slices.Max(t.KeyColumns)+1
	}
	if shape.After = after; shape.Flags&binlog.CascadesLogged != 0 {
		shape.Flags |= binlog.NoForeignKeyChecks // the cascade's rows follow, and the target must not repeat it
	}
	s.lastEvent, s.flags = len(s.events), run.Flags
	s.events = s.encoder.BeginRows(s.events, uint32(id), t.Log, shape)
	for first := true; len(rows) > 0 && (first || s.hasRoom(rows[0])); first, rows = false, rows[1:] {
		s.image(t, rows[0].Before, run.Before, shape.Before, beforeWidth)
		s.image(t, rows[0].After, run.After, shape.After, len(t.Log.Columns))
	}
	binlog.Seal(s.events, s.lastEvent)
	return rows
}

// image packs some of an image's columns, all among its first so many.
func (s *rowsSession) image(t *schema.Table, image []byte, has, keep binlog.Columns, width int) {
	if has == keep {
		s.events = append(s.events, image...)
		return
	}
	s.fields = slices.Grow(s.fields[:0], width)[:width]
	t.Log.Split(s.fields, image, has)
	s.events = t.Log.AppendImage(s.events, s.fields, keep)
}

// afterColumns leaves out of wide rows the columns that no update of a run changes: the server spends
// more on decoding a BLOB's base64 than on the update.
func afterColumns(run *Run) binlog.Columns {
	const wide = 1 << 10
	t := run.Table
	if !run.Compacted || run.Op != binlog.Update || t.FindBy == binlog.AllColumns || len(run.Rows[0].After) < wide {
		return run.After
	}
	before, after := make([]binlog.Field, len(t.Logged)), make([]binlog.Field, len(t.Logged))
	changed, keep := make([]bool, len(t.Logged)), slices.Clone(t.KeyColumns)
	for _, row := range run.Rows {
		t.Log.Split(before, row.Before, binlog.AllColumns)
		t.Log.Split(after, row.After, binlog.AllColumns)
		for i, c := range t.Logged {
			if !changed[i] && (c.SelfUpdating || !bytes.Equal(before[i].Raw, after[i].Raw)) {
				changed[i], keep = true, append(keep, i)
			}
		}
	}
	return binlog.NewColumns(len(t.Logged), keep...)
}

func (s *rowsSession) endGroup() {
	if len(s.events) > 0 {
		binlog.EndStatement(s.events, s.lastEvent)
		s.packed, s.tables, s.events = append(s.packed, s.events...), s.tables[:0], s.events[:0]
	}
}

// send runs the statement being built, if there is one. It must be the last of its trip:
// applying a rows event makes a server forget to say that more results follow.
func (s *rowsSession) send(ctx context.Context) error {
	const prefix = "BINLOG '"
	if s.endGroup(); len(s.packed) == 0 {
		return nil
	}
	events := s.packed
	if s.packed = s.packed[:0]; cap(events) > 4*s.conn.TripSize() {
		s.packed, s.events = nil, nil
	}
	s.conn.UseCharset("ascii") // the lexer then need not ask of each byte whether it begins a longer character
	err := s.conn.Append(ctx, len(prefix)+base64.StdEncoding.EncodedLen(len(events))+1, func(sql []byte) []byte {
		return append(base64.StdEncoding.AppendEncode(append(sql, prefix...), events), '\'')
	})
	if err != nil {
		return err
	}
	return s.conn.Flush(ctx)
}
