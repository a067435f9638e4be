package binlog

import (
	"github.com/go-mysql-org/go-mysql/replication"
)

// Encoder writes events, without checksums, for a server's BINLOG statement or for a Reader.
type Encoder struct {
	// Version is the version of the server that will read them.
	Version   string
	MariaDB   bool
	ServerID  uint32
	Timestamp uint32
}

// postHeaderSizes is the size of the fixed part of each event type from 1 to 39.
var postHeaderSizes = []byte{
	56, 13, 0, 8, 0, 18, 0, 4, 4, 4, 4, 18, 0, 0, 57 + 39, 0, 4, 26, 8, 0,
	0, 0, 8, 8, 8, 2, 0, 0, 0, 10, 10, 10, 42, 42, 0, 18, 52, 0, 10,
}

func (e *Encoder) header(dst []byte, kind replication.EventType) []byte {
	dst = le.AppendUint32(dst, e.Timestamp)
	dst = append(dst, byte(kind))
	dst = le.AppendUint32(dst, e.ServerID)
	return append(dst, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0) // size, position, flags
}

// Seal writes the size of the event that begins at start and runs to the end of buffer.
func Seal(buffer []byte, start int) []byte {
	le.PutUint32(buffer[start+9:], uint32(len(buffer)-start))
	return buffer
}

// Format appends the format description that must come before all other events.
func (e *Encoder) Format(dst []byte) []byte {
	start := len(dst)
	var version [50]byte
	copy(version[:len(version)-1], e.Version)
	dst = le.AppendUint16(e.header(dst, replication.FORMAT_DESCRIPTION_EVENT), 4)
	dst = append(dst, version[:]...)
	dst = append(dst, 0, 0, 0, 0, headerSize) // a creation time would make the server drop its temporary tables
	dst = append(dst, postHeaderSizes...)
	return Seal(append(dst, byte(replication.BINLOG_CHECKSUM_ALG_OFF), 0, 0, 0, 0), start)
}

// TableMap appends the event that gives a number to t's layout, under the given name.
func (e *Encoder) TableMap(dst []byte, id uint32, t *Table, schema, name string) []byte {
	start := len(dst)
	dst = appendTableID(e.header(dst, replication.TABLE_MAP_EVENT), id)
	dst = le.AppendUint16(dst, t.flags)
	for _, s := range [...]string{schema, name} {
		dst = append(append(append(dst, byte(len(s))), s...), 0)
	}
	return Seal(append(dst, t.layout...), start)
}

// BeginRows appends a rows event up to its first image. Append the images, then Seal it.
func (e *Encoder) BeginRows(dst []byte, id uint32, t *Table, shape Shape) []byte {
	kind := replication.WRITE_ROWS_EVENTv2 + replication.EventType(shape.Op)
	if shape.PartialJSON {
		kind = replication.PARTIAL_UPDATE_ROWS_EVENT
	} else if e.MariaDB {
		kind = replication.WRITE_ROWS_EVENTv1 + replication.EventType(shape.Op)
	}
	dst = le.AppendUint16(appendTableID(e.header(dst, kind), id), uint16(shape.Flags))
	if rowsLayouts[kind].extra {
		dst = append(dst, 2, 0)
	}
	if width := len(t.Columns); width < 0xfb {
		dst = append(dst, byte(width))
	} else {
		dst = le.AppendUint16(append(dst, 0xfc), uint16(width))
	}
	if shape.Op != Insert {
		dst = appendColumns(dst, shape.Before, len(t.Columns))
	}
	if shape.Op != Delete {
		dst = appendColumns(dst, shape.After, len(t.Columns))
	}
	return dst
}

// EndStatement marks the rows event that begins at start as the last of its statement.
func EndStatement(buffer []byte, start int) { buffer[start+headerSize+6] |= byte(endOfStatement) }

// Query appends a statement with no session settings, such as BEGIN.
func (e *Encoder) Query(dst []byte, text string) []byte {
	start := len(dst)
	dst = append(e.header(dst, replication.QUERY_EVENT), make([]byte, 13+1)...)
	return Seal(append(dst, text...), start)
}

// Change appends c, which holds rows or concerns a savepoint, so that a Reader gives it back.
func (e *Encoder) Change(dst []byte, c *Change) []byte {
	switch c.Op {
	case Savepoint:
		return e.Query(dst, "SAVEPOINT "+c.Statement.Text)
	case RollbackTo:
		return e.Query(dst, "ROLLBACK TO "+c.Statement.Text)
	}
	if c.Op == Update && c.After != AllColumns {
		dst = e.annotation(dst, c.Cause)
	}
	dst = e.TableMap(dst, 1, c.Table, c.Table.Schema, c.Table.Name)
	start := len(dst)
	return Seal(append(e.BeginRows(dst, 1, c.Table, c.Shape), c.Data...), start)
}

// annotation appends the event from which a Reader tells the cause of the next update.
func (e *Encoder) annotation(dst []byte, cause Cause) []byte {
	start := len(dst)
	text := [...]string{ByUpdate: "UPDATE t", ByReplace: "REPLACE t", ByEither: ""}[cause]
	return Seal(append(e.header(dst, replication.MARIADB_ANNOTATE_ROWS_EVENT), text...), start)
}

// IntegerTable returns the layout of a table of so many nullable INT columns, for rows that no server logged.
func IntegerTable(schema, name string, columns uint8) *Table {
	t := &Table{Schema: schema, Name: name, layout: []byte{columns}}
	for range columns {
		t.Columns = append(t.Columns, Column{Storage: Storage{Type: TypeLong}, Nullable: true})
		t.steps, t.layout = append(t.steps, step{size: 4}), append(t.layout, byte(TypeLong))
	}
	t.layout = appendColumns(append(t.layout, 0), AllColumns, int(columns))
	return t
}

func appendTableID(dst []byte, id uint32) []byte { return append(le.AppendUint32(dst, id), 0, 0) }

func appendColumns(dst []byte, columns Columns, width int) []byte {
	if columns != AllColumns {
		return append(dst, columns...)
	}
	for range bitmapSize(width) {
		dst = append(dst, 0xff)
	}
	return dst
}
