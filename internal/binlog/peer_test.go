package binlog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/lab"
)

// TestAgainstGoMySQL has two decoders read the same file, with every column type in it.
func TestAgainstGoMySQL(t *testing.T) {
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := lab.Start(t, version, "--loose-binlog-row-metadata=FULL")
			tables := writeAllTypes(s)
			path := filepath.Join(s.DataDir, s.BinlogFile().Name)
			ours := decodeWithReader(t, path)
			theirs := decodeWithGoMySQL(t, path, version)

			require.Len(t, ours, len(theirs))
			seen := map[string]bool{}
			for i := range theirs {
				require.Equal(t, theirs[i], ours[i], "row %d", i)
				seen[theirs[i].Table] = true
			}
			assert.Len(t, seen, tables)
		})
	}
}

// decodedRow is a row change in a form that neither decoder uses.
type decodedRow struct {
	Table         string
	Op            binlog.Op
	Columns       []decodedColumn
	PrimaryKey    []int
	Before, After []string
}

type decodedColumn struct {
	Name               string
	Nullable, Unsigned bool
	Collation          uint32
	Labels             []string
}

const absent, null = "(absent)", "(null)"

func decodeWithReader(t *testing.T, path string) (rows []decodedRow) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := binlog.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	transactions, err := readAll(binlog.NewReader(file, filepath.Base(path)))
	require.NoError(t, err)
	for _, tx := range transactions {
		for i := range tx.Changes {
			if tx.Changes[i].Op.IsRows() {
				rows = append(rows, ourRows(t, &tx.Changes[i])...)
			}
		}
	}
	return rows
}

func ourRows(t *testing.T, c *binlog.Change) (rows []decodedRow) {
	if c.Table.LacksScales {
		var err error
		c, err = c.SplitBy(c.Table.WithScales(func(int) int { return 0 }))
		require.NoError(t, err)
	}
	decoded := decodedRow{Table: c.Table.String(), Op: c.Op, PrimaryKey: c.Table.PrimaryKey}
	for _, column := range c.Table.Columns {
		unsigned := column.Unsigned && column.Type.IsInteger()
		decoded.Columns = append(decoded.Columns, decodedColumn{column.Name, column.Nullable, unsigned, column.Collation, column.Labels})
	}
	values := func(image []byte, present binlog.Columns) (texts []string) {
		if image == nil {
			return nil
		}
		fields := make([]binlog.Field, len(c.Table.Columns))
		c.Table.Split(fields, image, present)
		for i, f := range fields {
			texts = append(texts, ourValue(t, &c.Table.Columns[i], f))
		}
		return texts
	}
	for row := range c.Rows() {
		decoded.Before = values(row.Before, c.Before)
		decoded.After = values(row.After, c.After)
		rows = append(rows, decoded)
	}
	return rows
}

func ourValue(t *testing.T, c *binlog.Column, f binlog.Field) string {
	switch {
	case f.Absent:
		return absent
	case f.IsNull():
		return null
	case c.Type.IsInteger() && c.Unsigned:
		return fmt.Sprint(f.Uint())
	case c.Type.IsInteger():
		return fmt.Sprint(f.Int())
	}
	// go-mysql gives a BIT and a SET as signed numbers.
	switch c.Type {
	case binlog.TypeEnum, binlog.TypeSet:
		return fmt.Sprint(int64(f.Uint()))
	case binlog.TypeBit:
		return fmt.Sprint(int64(f.Bits()))
	case binlog.TypeYear:
		return fmt.Sprint(f.Year())
	case binlog.TypeFloat, binlog.TypeDouble:
		return fmt.Sprint(f.Float())
	case binlog.TypeDecimal:
		return string(binlog.AppendDecimal(nil, f.Raw, c.Length, c.Scale))
	case binlog.TypeDate, binlog.TypeTime, binlog.TypeDateTime, binlog.TypeTimestamp, binlog.TypeOldTime, binlog.TypeOldDateTime, binlog.TypeOldTimestamp:
		return trimZeroFraction(string(binlog.AppendTime(nil, f.Raw, c.Storage)))
	case binlog.TypeJSON:
		document, err := binlog.ParseJSON(f.Bytes())
		require.NoError(t, err)
		return compactJSON(t, document.AppendText(nil))
	}
	return string(f.Bytes())
}

// trimZeroFraction is needed because go-mysql prints some fractions that are zero, and omits others.
func trimZeroFraction(text string) string {
	whole, fraction, _ := strings.Cut(text, ".")
	if strings.Trim(fraction, "0") == "" {
		return whole
	}
	return text
}

// compactJSON drops the spaces and keeps the order of keys and the spelling of numbers.
func compactJSON(t *testing.T, text []byte) string {
	var compact bytes.Buffer
	require.NoError(t, json.Compact(&compact, text), "%.200s", text)
	return compact.String()
}

func decodeWithGoMySQL(t *testing.T, path string, version lab.Version) (rows []decodedRow) {
	parser := replication.NewBinlogParser()
	defer parser.Close()
	parser.SetFlavor("mysql")
	if version == lab.MariaDB {
		parser.SetFlavor("mariadb")
	}
	parser.SetTimestampStringLocation(time.UTC)
	parser.SetRenderJSONAsMySQLText(true)
	require.NoError(t, parser.ParseFile(path, 0, func(e *replication.BinlogEvent) error {
		events := []*replication.BinlogEvent{e}
		if compressed, ok := e.Event.(*replication.TransactionPayloadEvent); ok {
			events = compressed.Events
		}
		for _, inner := range events {
			if event, ok := inner.Event.(*replication.RowsEvent); ok {
				rows = append(rows, theirRows(t, event)...)
			}
		}
		return nil
	}))
	return rows
}

func theirRows(t *testing.T, e *replication.RowsEvent) (rows []decodedRow) {
	decoded := decodedRow{Table: string(e.Table.Schema) + "." + string(e.Table.Table), Columns: theirColumns(e.Table)}
	for _, i := range e.Table.PrimaryKey {
		decoded.PrimaryKey = append(decoded.PrimaryKey, int(i))
	}
	for i := 0; i < len(e.Rows); i++ {
		switch e.Type() {
		case replication.EnumRowsEventTypeInsert:
			decoded.Op = binlog.Insert
			decoded.After = theirValues(t, e, i)
		case replication.EnumRowsEventTypeDelete:
			decoded.Op = binlog.Delete
			decoded.Before = theirValues(t, e, i)
		default:
			decoded.Op = binlog.Update
			decoded.Before = theirValues(t, e, i)
			decoded.After = theirValues(t, e, i+1)
			i++
		}
		rows = append(rows, decoded)
	}
	return rows
}

func theirColumns(table *replication.TableMapEvent) []decodedColumn {
	columns := make([]decodedColumn, table.ColumnCount)
	unsigned := table.UnsignedMap()
	collations := table.CollationMap()
	enums := table.EnumStrValueMap()
	sets := table.SetStrValueMap()
	for i := range columns {
		c := &columns[i]
		logged := binlog.Type(table.ColumnType[i])
		_, c.Nullable = table.Nullable(i)
		c.Unsigned = unsigned[i] && logged.IsInteger()
		c.Collation = uint32(collations[i])
		c.Labels = slices.Concat(enums[i], sets[i])
		if logged == binlog.TypeVector {
			const binary = 63
			c.Collation = binary // go-mysql does not count a VECTOR among the strings
		}
	}
	for i, name := range table.ColumnNameString() {
		columns[i].Name = name
	}
	return columns
}

func theirValues(t *testing.T, e *replication.RowsEvent, row int) (texts []string) {
	for i, value := range e.Rows[row] {
		text := fmt.Sprint(value)
		switch v := value.(type) {
		case []byte:
			text = string(v)
		case float32:
			text = fmt.Sprint(float64(v))
		}
		logged := binlog.Type(e.Table.ColumnType[i])
		switch {
		case value == nil:
			text = null
		case logged == binlog.TypeJSON:
			text = compactJSON(t, []byte(text))
		case logged == binlog.TypeTime || logged == binlog.TypeDateTime || logged == binlog.TypeTimestamp:
			text = trimZeroFraction(text)
		}
		texts = append(texts, text)
	}
	for _, i := range e.SkippedColumns[row] {
		texts[i] = absent
	}
	return texts
}
