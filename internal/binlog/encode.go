package binlog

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

func (e *Encoder) header(dst []byte, kind eventType) []byte {
	dst = le.AppendUint32(dst, e.Timestamp)
	dst = append(dst, byte(kind))
	dst = le.AppendUint32(dst, e.ServerID)
	return append(dst, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0) // The size, the position and the flags start as zeros.
}

// Seal writes the size of the event that begins at start and runs to the end of buffer.
func Seal(buffer []byte, start int) []byte {
	le.PutUint32(buffer[start+sizeAt:], uint32(len(buffer)-start))
	return buffer
}

// Lengthen adds to the size of the sealed event that begins at start, for bytes that will be sent after the buffer.
func Lengthen(buffer []byte, start, by int) {
	size := buffer[start+sizeAt:]
	le.PutUint32(size, le.Uint32(size)+uint32(by))
}

// Format appends the format description that must come before all other events.
func (e *Encoder) Format(dst []byte) []byte {
	start := len(dst)
	var version [versionSize]byte
	copy(version[:len(version)-1], e.Version)
	dst = e.header(dst, formatDescriptionEvent)
	dst = le.AppendUint16(dst, binlogVersion)
	dst = append(dst, version[:]...)
	dst = le.AppendUint32(dst, 0) // A creation time would make the server drop its temporary tables.
	dst = append(dst, headerSize)
	dst = append(dst, postHeaderSizes...)
	dst = append(dst, checksumOff)
	dst = le.AppendUint32(dst, 0) // This event always has room for a checksum.
	return Seal(dst, start)
}

// TableMap appends the event that gives a number to t's layout, under the given name.
func (e *Encoder) TableMap(dst []byte, id uint32, t *Table, schema, name string) []byte {
	start := len(dst)
	dst = e.header(dst, tableMapEvent)
	dst = appendTableID(dst, id)
	dst = le.AppendUint16(dst, t.flags)
	for _, s := range [...]string{schema, name} {
		dst = append(dst, byte(len(s)))
		dst = append(dst, s...)
		dst = append(dst, 0)
	}
	return Seal(append(dst, t.layout...), start)
}

// BeginRows appends a rows event up to its first image. The caller appends the images, and then calls Seal.
func (e *Encoder) BeginRows(dst []byte, id uint32, t *Table, shape Shape) []byte {
	kind := writeRowsEventV2 + eventType(shape.Op)
	if shape.PartialJSON {
		kind = partialUpdateRowsEvent
	} else if e.MariaDB {
		kind = writeRowsEventV1 + eventType(shape.Op)
	}
	dst = e.header(dst, kind)
	dst = appendTableID(dst, id)
	dst = le.AppendUint16(dst, uint16(shape.Flags))
	if rowsLayouts[kind].hasExtraData {
		dst = append(dst, 2, 0) // The extra data holds only its own length.
	}
	dst = appendPacked(dst, len(t.Columns))
	if shape.Op != Insert {
		dst = appendColumns(dst, shape.Before, len(t.Columns))
	}
	if shape.Op != Delete {
		dst = appendColumns(dst, shape.After, len(t.Columns))
	}
	return dst
}

// EndStatement marks the rows event that begins at start as the last of its statement.
func EndStatement(buffer []byte, start int) {
	buffer[start+headerSize+tableIDSize] |= byte(endOfStatement)
}

// Query appends a statement with no session settings, such as BEGIN.
func (e *Encoder) Query(dst []byte, text string) []byte {
	start := len(dst)
	dst = e.header(dst, queryEvent)
	// The fixed part is all zeros, and one more zero ends the empty database name.
	dst = append(dst, make([]byte, 13+1)...)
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
	dst = e.BeginRows(dst, 1, c.Table, c.Shape)
	return Seal(append(dst, c.Data...), start)
}

// annotation appends the event from which a Reader tells the cause of the next update.
func (e *Encoder) annotation(dst []byte, cause Cause) []byte {
	start := len(dst)
	text := [...]string{ByUpdate: "UPDATE t", ByReplace: "REPLACE t", ByEither: ""}[cause]
	dst = e.header(dst, mariaDBAnnotateRowsEvent)
	return Seal(append(dst, text...), start)
}

// IntegerTable returns the layout of a table of so many nullable INT columns, for rows that no server logged.
func IntegerTable(schema, name string, columns uint8) *Table {
	t := &Table{Schema: schema, Name: name, layout: []byte{columns}}
	for range columns {
		t.Columns = append(t.Columns, Column{Storage: Storage{Type: TypeLong}, Nullable: true})
		t.valueSizes = append(t.valueSizes, valueSize{size: 4})
		t.layout = append(t.layout, byte(TypeLong))
	}
	t.layout = append(t.layout, 0) // An INT has no metadata.
	t.layout = appendColumns(t.layout, AllColumns, int(columns))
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

// appendPacked appends a length-encoded integer, which must be below 65,536.
func appendPacked(dst []byte, n int) []byte {
	if n < 0xfb {
		return append(dst, byte(n))
	}
	return append(dst, 0xfc, byte(n), byte(n>>8))
}
