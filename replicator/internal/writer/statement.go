package writer

import (
	"math"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// statements renders the SQL for the rows of one run. It sends nothing.
type statements struct {
	literals
	*Run
	table  string   // quoted
	names  []string // quoted, for each logged column
	fields []binlog.Field
}

func (s *statements) use(run *Run) {
	if s.Run == nil || s.Table != run.Table {
		s.table = run.Table.Quoted()
		s.names = s.names[:0]
		for _, c := range run.Table.Logged {
			s.names = append(s.names, quote.Name(c.Name))
		}
		s.fields = slices.Grow(s.fields[:0], len(s.names))[:len(s.names)]
	}
	s.Run = run
}

// release lets go of the run's rows. Otherwise each idle session would keep its last row in memory, however large.
func (s *statements) release() {
	s.Run = &Run{Table: s.Table}
	clear(s.fields)
}

func (s *statements) split(image []byte, present binlog.Columns) {
	s.Table.Log.Split(s.fields, image, present)
}

// writes reports whether a statement gives column i a value.
func (s *statements) writes(i int) bool { return s.After.Has(i) && !s.Table.Logged[i].Generated }

func appendAll(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}

// closeList replaces a list's last comma, if it has one.
func closeList(dst []byte, end string) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, end...)
}

// insertHead renders a statement up to its VALUES. The verb is INSERT, INSERT IGNORE or REPLACE.
func (s *statements) insertHead(dst []byte, verb string) []byte {
	dst = appendAll(dst, verb, " INTO ", s.table, " (")
	for i, name := range s.names {
		if s.writes(i) {
			dst = append(append(dst, name...), ',')
		}
	}
	return closeList(dst, ") VALUES ")
}

func (s *statements) values(dst []byte, row binlog.Row) []byte {
	s.split(row.After, s.After)
	dst = append(dst, '(')
	for i, f := range s.fields {
		if s.writes(i) {
			dst = append(s.append(dst, s.Table, i, f), ',')
		}
	}
	return closeList(dst, ")")
}

// upsertTail makes an INSERT of rows that exist update them. A row that is missing, or is found
// by another unique index than the key, then counts as one affected row instead of two.
func (s *statements) upsertTail(hasAlias bool) string {
	var tail strings.Builder
	incoming := func(i int) string { return "VALUES(" + s.names[i] + ")" }
	if hasAlias { // MySQL 8 warns of VALUES()
		tail.WriteString(" AS truelag_new")
		incoming = func(i int) string { return "truelag_new." + s.names[i] }
	}
	var sameKey []string
	for _, i := range s.Table.KeyColumns {
		sameKey = append(sameKey, s.table+"."+s.names[i]+"="+incoming(i))
	}
	separator := " ON DUPLICATE KEY UPDATE "
	for i, name := range s.names {
		// The key does not change. But a column with ON UPDATE would take the target's clock if it were not assigned.
		staysByItself := slices.Contains(s.Table.KeyColumns, i) && !s.Table.Logged[i].SelfUpdating
		if !s.writes(i) || staysByItself {
			continue
		}
		value := incoming(i)
		if len(s.Table.OtherUniques) > 0 {
			value = "IF(" + strings.Join(sameKey, " AND ") + "," + value + "," + s.table + "." + name + ")"
		}
		tail.WriteString(separator + name + "=" + value)
		separator = ","
	}
	return tail.String()
}

// listableTypes are known to compare in a list of rows as they do alone. An ENUM or a SET would be compared by its text there.
var listableTypes = []string{
	"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "char", "varchar", "binary", "varbinary", "date", "datetime", "timestamp",
}

// listsKeys reports whether an IN list can find rows by the table's key.
func (s *statements) listsKeys() bool {
	for _, i := range s.Table.KeyColumns {
		c := s.Table.Logged[i]
		if !slices.Contains(listableTypes, c.DataType) || s.imitating && (isDate(c) || c.DataType == "timestamp") {
			return false
		}
	}
	return true
}

func (s *statements) deleteHead(dst []byte) []byte {
	dst = appendAll(dst, "DELETE FROM ", s.table, " WHERE (")
	for _, i := range s.Table.KeyColumns {
		dst = append(append(dst, s.names[i]...), ',')
	}
	return closeList(dst, ") IN (")
}

func (s *statements) key(dst []byte, row binlog.Row) []byte {
	s.split(row.Before, s.Before)
	enumErrors := s.enumErrors // A value that is only compared raises no warning.
	dst = append(dst, '(')
	for _, i := range s.Table.KeyColumns {
		dst = append(s.append(dst, s.Table, i, s.fields[i]), ',')
	}
	s.enumErrors = enumErrors
	return closeList(dst, ")")
}

// single renders an UPDATE or a DELETE of one row.
func (s *statements) single(dst []byte, row binlog.Row) []byte {
	if s.Op == binlog.Delete {
		dst = appendAll(dst, "DELETE FROM ", s.table)
	} else {
		dst = s.assignments(appendAll(dst, "UPDATE ", s.table, " SET "), row.After)
	}
	dst = s.where(dst, row)
	if s.Table.HasKey(s.Before) {
		return dst
	}
	return append(dst, " LIMIT 1"...)
}

// where appends the clause that finds a row by its before-image.
func (s *statements) where(dst []byte, row binlog.Row) []byte {
	s.split(row.Before, s.Before)
	enumErrors := s.enumErrors
	separator := " WHERE "
	keyed := s.Table.HasKey(s.Before)
	for i, f := range s.fields {
		if keyed && slices.Contains(s.Table.KeyColumns, i) || !keyed && !f.Absent && !s.Table.Logged[i].Generated {
			dst = s.match(append(dst, separator...), i, !keyed)
			separator = " AND "
		}
	}
	s.enumErrors = enumErrors // A value that is only compared raises no warning.
	return dst
}

func (s *statements) assignments(dst, after []byte) []byte {
	var diffs []byte
	if s.PartialJSON {
		diffs, after = s.Table.Log.CutDiffs(after)
	}
	s.split(after, s.After)
	start := len(dst)
	document := 0
	for i, f := range s.fields {
		c := s.Table.Logged[i]
		name := s.names[i]
		isDiffs := false
		if s.Table.Log.Columns[i].Type == binlog.TypeJSON {
			isDiffs = diffs != nil && diffs[document/8]&(1<<(document%8)) != 0
			document++
		}
		switch {
		case s.writes(i) && isDiffs && f.Raw != nil:
			dst = append(s.appendDiffs(append(append(dst, name...), '='), c, name, f.Bytes()), ',')
		case s.writes(i):
			dst = append(s.append(append(append(dst, name...), '='), s.Table, i, f), ',')
		case !c.Generated && (c.SelfUpdating || len(dst) == start):
			// Assigning a column to itself keeps the target's clock out of it, and the list from being empty.
			dst = append(dst, name+"="+name+","...)
		}
	}
	return closeList(dst, "")
}

// match compares column i with its value. Without a key it has to tell apart values that compare as equal.
func (s *statements) match(dst []byte, i int, exact bool) []byte {
	c := s.Table.Logged[i]
	f := s.fields[i]
	name := s.names[i]
	value := func(dst []byte) []byte { return s.append(dst, s.Table, i, f) }
	asBytes := func(dst []byte) []byte {
		return append(value(append(dst, "CAST("+name+" AS BINARY)=CAST("...)), " AS BINARY)"...)
	}
	logged := s.Table.Log.Columns[i].Type
	switch {
	case f.Raw == nil:
		return append(append(dst, name...), " IS NULL"...)
	case exact && (c.DataType == "json" || logged == binlog.TypeGeometry || logged == binlog.TypeVector):
		return asBytes(dst)
	case logged == binlog.TypeSet && f.Uint() > math.MaxInt64:
		name = "CAST(" + name + " AS UNSIGNED)" // a SET compares as a signed number
	case s.needsConversion(c, f):
		// When summer time ends, two moments have one local time.
		dst = append(dst, "UNIX_TIMESTAMP("+name+")*1000000=TIMESTAMPDIFF(MICROSECOND,'1970-01-01',"...)
		dst = append(appendTime(dst, f, s.Table.Log.Columns[i].Storage), ") AND "...)
	case s.imitating && isDate(c):
		// The session may take an invalid date for the zero date.
		dst = append(value(append(dst, "CAST("+name+" AS CHAR)="...)), " AND "...)
	case exact && isText(c):
		dst = append(asBytes(dst), " AND "...) // and the plain comparison, for an index
	}
	return value(append(append(dst, name...), '='))
}

func isDate(c *schema.Column) bool { return c.DataType == "date" || c.DataType == "datetime" }

func isText(c *schema.Column) bool {
	return c.Charset != "" && c.DataType != "enum" && c.DataType != "set"
}
