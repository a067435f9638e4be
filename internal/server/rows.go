package server

import (
	"math"
	"strconv"
	"time"
)

// Row is one row of a status query. Column names are in lower case and in MySQL 8.4's words on every server.
type Row struct {
	columns map[string]int
	values  []cell
}

// Lookup returns a column's value, and false if it is NULL or this server has no such column.
func (r Row) Lookup(column string) (string, bool) {
	i, ok := r.columns[column]
	if !ok {
		return "", false
	}
	return r.values[i].text, !r.values[i].isNull
}

// Text returns a column's value. It is empty for NULL or a column that is not there.
func (r Row) Text(column string) string {
	s, _ := r.Lookup(column)
	return s
}

// Uint returns a column's value as a number. It is 0 for anything but a number.
func (r Row) Uint(column string) uint64 {
	n, _ := strconv.ParseUint(r.Text(column), 10, 64)
	return n
}

// On reads a switch, which a server may give as a number or as a word.
func (r Row) On(column string) bool { return r.Text(column) != "0" && r.Text(column) != "OFF" }

// time reads Unix seconds with a fraction. 0 and NULL give the zero time.
func (r Row) time(column string) time.Time {
	seconds, _ := strconv.ParseFloat(r.Text(column), 64)
	if seconds <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6)))
}
