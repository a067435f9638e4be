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
		conn.Queue("SET gtid_next='AUTOMATIC'") // The format event has set it to wait for a GTID event.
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
		run := &runs[i]
		after := afterColumns(run)
		for rows := run.Rows; len(rows) > 0; {
			if run.Op == binlog.Insert && len(rows[0].After) > s.conn.TripSize() {
				if err := s.sendLargeInsert(ctx, run, rows[0].After); err != nil {
					return err
				}
				rows = rows[1:]
				continue
			}
			if !s.hasRoom(rows[0]) {
				if err := s.send(ctx); err != nil {
					return err
				}
			} else if !s.joins(run) {
				s.endGroup()
			}
			rows = s.packEvent(run, rows, after)
		}
	}
	return s.send(ctx)
}

// hasRoom reports whether a row still fits in the statement. A quarter of the space is left for base64.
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

// packEvent packs at least one of rows into an event, with the given columns in its after-images, and returns the rest.
func (s *rowsSession) packEvent(run *Run, rows []binlog.Row, after binlog.Columns) []binlog.Row {
	t := run.Table
	shape := run.Shape
	id := slices.Index(s.tables, t) + 1
	if id == 0 {
		s.tables = append(s.tables, t)
		id = len(s.tables)
		s.packed = s.encoder.TableMap(s.packed, uint32(id), t.Log, t.Schema, t.Table)
	}
	// The server finds a row by its primary key and ignores the rest of the before-image.
	beforeWidth := 0
	if shape.Op != binlog.Insert && t.FindBy != binlog.AllColumns && t.HasKey(shape.Before) {
		shape.Before = t.FindBy
		beforeWidth = slices.Max(t.KeyColumns) + 1
	}
	shape.After = after
	if shape.Flags&binlog.CascadesLogged != 0 {
		shape.Flags |= binlog.NoForeignKeyChecks // The cascade's rows follow, and the target must not repeat it.
	}
	s.lastEvent = len(s.events)
	s.flags = run.Flags
	s.events = s.encoder.BeginRows(s.events, uint32(id), t.Log, shape)
	for {
		s.packImage(t, rows[0].Before, run.Before, shape.Before, beforeWidth)
		s.packImage(t, rows[0].After, run.After, shape.After, len(t.Log.Columns))
		rows = rows[1:]
		if len(rows) == 0 || !s.hasRoom(rows[0]) {
			break
		}
	}
	binlog.Seal(s.events, s.lastEvent)
	return rows
}

// packImage packs the columns keep of an image that holds the columns has. They must all be among the table's first width columns.
func (s *rowsSession) packImage(t *schema.Table, image []byte, has, keep binlog.Columns, width int) {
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
	before := make([]binlog.Field, len(t.Logged))
	after := make([]binlog.Field, len(t.Logged))
	changed := make([]bool, len(t.Logged))
	keep := slices.Clone(t.KeyColumns)
	for _, row := range run.Rows {
		t.Log.Split(before, row.Before, binlog.AllColumns)
		t.Log.Split(after, row.After, binlog.AllColumns)
		for i, c := range t.Logged {
			if !changed[i] && (c.SelfUpdating || !bytes.Equal(before[i].Raw, after[i].Raw)) {
				changed[i] = true
				keep = append(keep, i)
			}
		}
	}
	return binlog.NewColumns(len(t.Logged), keep...)
}

func (s *rowsSession) endGroup() {
	if len(s.events) > 0 {
		binlog.EndStatement(s.events, s.lastEvent)
		s.packed = append(s.packed, s.events...)
		s.tables = s.tables[:0]
		s.events = s.events[:0]
	}
}

// sendLargeInsert sends one row in a statement of its own. It does not pack the image, which would copy it twice more.
func (s *rowsSession) sendLargeInsert(ctx context.Context, run *Run, image []byte) error {
	if err := s.send(ctx); err != nil {
		return err
	}
	s.packEvent(run, []binlog.Row{{}}, run.After)
	binlog.Lengthen(s.events, s.lastEvent, len(image))
	return s.sendWith(ctx, image)
}

// send runs the statement being built, if there is one.
func (s *rowsSession) send(ctx context.Context) error { return s.sendWith(ctx, nil) }

// sendWith is send for a statement whose last event ends with rest. The statement must be the last of its trip:
// applying a rows event makes a server forget to say that more results follow.
func (s *rowsSession) sendWith(ctx context.Context, rest []byte) error {
	const prefix = "BINLOG '"
	s.endGroup()
	if len(s.packed) == 0 {
		return nil
	}
	events := s.packed
	s.packed = s.packed[:0]
	if cap(events) > 4*s.conn.TripSize() {
		s.packed = nil
		s.events = nil
	}
	s.conn.UseCharset("ascii") // The server's lexer then need not ask of each byte whether it begins a longer character.
	// Base64 takes three bytes at a time, so the first piece must end at such a boundary.
	moved := min((3-len(events)%3)%3, len(rest))
	events = append(events, rest[:moved]...)
	rest = rest[moved:]
	size := len(prefix) + base64.StdEncoding.EncodedLen(len(events)+len(rest)) + 1
	err := s.conn.Append(ctx, size, func(sql []byte) []byte {
		sql = append(slices.Grow(sql, size+1), prefix...)
		sql = base64.StdEncoding.AppendEncode(sql, events)
		return append(base64.StdEncoding.AppendEncode(sql, rest), '\'')
	})
	if err != nil {
		return err
	}
	return s.conn.Flush(ctx)
}
