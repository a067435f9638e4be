// Package rowimage reads a source table with SELECT, and returns its rows as the insert events that the source would log for them.
// So rows that are copied take the same way to the target as those of the binlog, through either writer.
package rowimage

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Session is the statement that a connection must have run before Read. It also lets the reader be slow.
const Session = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00', net_write_timeout = 86400"

// Reader reads one table. Several connections may use it at once.
type Reader struct {
	// Log is the layout of the events. It has the source's names.
	Log *binlog.Table
	// From is what follows FROM in a query of all the table's rows.
	From string
	// EventSize is about the most bytes in one event. It may be changed before the first Read.
	EventSize int

	columns []column
	present binlog.Columns
	// results is the query's select list.
	results []string
}

// column is one column that the images hold.
type column struct {
	binlog.Column
	// result is its place in the select list. A JSON column has a second result after that one.
	result int
	// dropsPadding says that the log leaves out the zero bytes at the value's end.
	dropsPadding bool
}

// NewReader returns the Reader for a table as the source describes it.
func NewReader(table *schema.Definition) (*Reader, error) {
	log, err := table.LogLayout()
	if err != nil {
		return nil, err
	}
	r := &Reader{Log: log, From: table.Quoted(), EventSize: 512 << 10}
	if table.Type == "SYSTEM VERSIONED" {
		r.From += " FOR SYSTEM_TIME ALL"
	}
	var present []int
	for i, logged := range log.Columns {
		var described schema.Column
		if i < len(table.Columns) {
			described = table.Columns[i]
		}
		if logged.Name == "" || described.Virtual {
			continue // The target computes it.
		}
		present = append(present, i)
		isBinary := logged.Type == binlog.TypeChar && described.Charset == ""
		r.columns = append(r.columns, column{Column: logged, result: len(r.results), dropsPadding: isBinary})
		r.results = append(r.results, resultsFor(logged, described.DataType)...)
	}
	r.present = binlog.NewColumns(len(log.Columns), present...)
	return r, nil
}

// resultsFor returns the expressions that give a column's value without loss.
func resultsFor(c binlog.Column, dataType string) []string {
	name := quote.Name(c.Name)
	switch {
	case c.Type == binlog.TypeFloat || c.Type == binlog.TypeDouble:
		return []string{name + " * 1e0"} // A FLOAT is printed with only six digits.
	case c.Type == binlog.TypeEnum || c.Type == binlog.TypeSet || c.Type == binlog.TypeBit:
		return []string{"CAST(" + name + " AS UNSIGNED)"}
	case c.Type == binlog.TypeJSON:
		// See binlog.ReadJSON for the second result.
		const stringPaths = "IF(%[1]s = CAST(CAST(%[1]s AS CHAR) AS JSON), NULL, COALESCE(CAST(JSON_SEARCH(%[1]s, 'all', '%%') AS CHAR), '[]'))"
		return []string{name, fmt.Sprintf(stringPaths, name)}
	case slices.Contains([]string{"uuid", "inet4", "inet6"}, dataType):
		return []string{"UNHEX(HEX(" + name + "))"}
	}
	return []string{name}
}

// LargeValues returns an SQL expression for the bytes that a row has in columns which can hold megabytes. It is empty if there are none.
func (r *Reader) LargeValues() string {
	var lengths []string
	for _, c := range r.columns {
		isLarge := slices.Contains([]binlog.Type{binlog.TypeBlob, binlog.TypeCompressedBlob, binlog.TypeJSON, binlog.TypeGeometry}, c.Type)
		if isLarge && c.Length > 2 {
			lengths = append(lengths, "IFNULL(LENGTH("+quote.Name(c.Name)+"), 0)")
		}
	}
	return strings.Join(lengths, " + ")
}

// Read calls use with the rows that meet a condition, some at a time. The condition may end in ORDER BY.
// An event is valid only until use returns. After an error, the connection is closed.
func (r *Reader) Read(ctx context.Context, conn *sql.Conn, where string, use func(*binlog.Change) error) (err error) {
	// Each string comes in its column's own character set.
	query := "SET character_set_results = binary; SELECT " + strings.Join(r.results, ", ") + " FROM " + r.From + " WHERE " + where +
		"; SET character_set_results = utf8mb4"
	// The driver's own rows are used, because database/sql would copy each value once more.
	rawErr := conn.Raw(func(raw any) error {
		var rows driver.Rows
		rows, err = raw.(driver.QueryerContext).QueryContext(ctx, query, nil)
		if err == nil {
			err = r.readRows(rows, use)
		}
		if err != nil {
			return driver.ErrBadConn // Closing the rows would first read all the rest.
		}
		return rows.Close()
	})
	if err != nil {
		return err
	}
	return rawErr
}

func (r *Reader) readRows(rows driver.Rows, use func(*binlog.Change) error) error {
	event := &binlog.Change{Shape: binlog.Shape{Op: binlog.Insert, Flags: binlog.NoForeignKeyChecks, After: r.present}, Table: r.Log}
	values := make([]driver.Value, len(r.results))
	for {
		err := rows.Next(values)
		switch {
		case errors.Is(err, io.EOF) && event.Count > 0:
			return use(event)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		size := sizeOf(values)
		freeIfHuge(size)
		if event.Data, err = r.appendImage(slices.Grow(event.Data, size), values); err != nil {
			return err
		}
		event.Count++
		if len(event.Data) < r.EventSize {
			continue
		}
		clear(values)
		freeIfHuge(size)
		if err := use(event); err != nil {
			return err
		}
		event.Data = event.Data[:0]
		event.Count = 0
		if cap(event.Data) > 4*r.EventSize {
			event.Data = nil
		}
		freeIfHuge(size)
	}
}

// sizeOf returns about the most bytes that a row's image can have.
func sizeOf(values []driver.Value) (size int) {
	const perValue = 32
	for _, value := range values {
		text, _ := value.([]byte)
		size += perValue + len(text)
	}
	return size
}

// freeIfHuge gives the copies that a huge row has left behind back to the system, before more are made.
// Each step of its way copies it, and the garbage collector would let those add up.
func freeIfHuge(rowSize int) {
	const huge = 8 << 20
	if rowSize > huge {
		debug.FreeOSMemory()
	}
}

func (r *Reader) appendImage(dst []byte, values []driver.Value) (_ []byte, err error) {
	nulls := len(dst) // The image starts here, with a bitmap of its NULLs.
	dst = append(dst, make([]byte, (len(r.columns)+7)/8)...)
	for i := range r.columns {
		c := &r.columns[i]
		if values[c.result] == nil {
			dst[nulls+i/8] |= 1 << (i % 8)
			continue
		}
		if dst, err = c.appendValue(dst, values[c.result:]); err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
	}
	return dst, nil
}

var errType = errors.New("the source has sent a value of another type")

// appendValue takes the row's results from the column's own on.
func (c *column) appendValue(dst []byte, results []driver.Value) ([]byte, error) {
	switch value := results[0].(type) {
	case int64:
		return c.AppendInteger(dst, uint64(value)), nil
	case uint64:
		return c.AppendInteger(dst, value), nil
	case float64:
		return c.AppendFloat(dst, value), nil
	case []byte:
		if c.Type != binlog.TypeJSON {
			return c.appendText(dst, value)
		}
		stringPaths, _ := results[1].([]byte)
		document, err := binlog.ReadJSON(value, stringPaths)
		if err != nil {
			return nil, err
		}
		return c.AppendString(dst, document.Encode()), nil
	}
	return nil, errType
}

func (c *column) appendText(dst, text []byte) ([]byte, error) {
	switch c.Type {
	case binlog.TypeChar, binlog.TypeVarchar, binlog.TypeBlob, binlog.TypeGeometry, binlog.TypeVector,
		binlog.TypeCompressedBlob, binlog.TypeCompressedVarchar:
		if c.dropsPadding {
			text = bytes.TrimRight(text, "\x00")
		}
		return c.AppendString(dst, text), nil
	case binlog.TypeDecimal, binlog.TypeDate, binlog.TypeTime, binlog.TypeDateTime, binlog.TypeTimestamp:
		return c.AppendPrinted(dst, text)
	}
	// The driver leaves an unsigned integer as digits if it is too large for a signed one.
	number, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil {
		return nil, errType
	}
	return c.AppendInteger(dst, number), nil
}
