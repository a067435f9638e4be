package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/reading"
)

// TableLoad is the changes to one table.
type TableLoad struct {
	Name    string              `json:"table"`
	Inserts uint64              `json:"inserts"`
	Updates uint64              `json:"updates"`
	Deletes uint64              `json:"deletes"`
	Bytes   uint64              `json:"bytes"` // This is the size of the row images.
	HasKey  reading.Maybe[bool] `json:"has_primary_key"`
}

// Rows returns the number of row changes.
func (t TableLoad) Rows() uint64 { return t.Inserts + t.Updates + t.Deletes }

// Searched returns the number of rows that a replica must find without a key.
func (t TableLoad) Searched() uint64 {
	if t.HasKey == reading.Some(false) {
		return t.Updates + t.Deletes
	}
	return 0
}

type table struct {
	TableLoad
	currentRows uint64 // The transaction being read has changed this many of its rows.
}

// layout is what is known of one version of a table's definition.
type layout struct {
	table    *table
	seed     uint64 // The seed gives equal rows of different tables different hashes.
	columns  []Column
	key      []int
	keyWidth int // This many columns must be split off to reach the whole key.
}

// maxTables bounds memory. Tables past it are counted together.
const maxTables = 50_000

const otherTables = "(other tables)"

// tableIndex finds the counters and the key for a table map.
type tableIndex struct {
	catalog      Catalog
	byName       map[string]*table
	layouts      map[*binlog.Table]*layout
	catalogCache map[[2]string][]Column // These are the catalog's answers since the last statement. They outlast the layouts.
}

func (ts *tableIndex) layoutOf(t *binlog.Table) *layout {
	if l, ok := ts.layouts[t]; ok {
		return l
	}
	if len(ts.layouts) >= maxLayouts {
		clear(ts.layouts)
	}
	l := &layout{table: ts.named(t.String()), seed: xxhash.Sum64String(t.String()), columns: ts.columnsOf(t)}
	for i, column := range l.columns {
		if column.InKey {
			l.key = append(l.key, i)
			l.keyWidth = i + 1
		}
	}
	// A table that lacked its key for a while is still worth naming.
	if l.columns != nil && l.table.Name != otherTables && l.table.HasKey != reading.Some(false) {
		l.table.HasKey = reading.Some(len(l.key) > 0)
	}
	ts.layouts[t] = l
	return l
}

// maxLayouts bounds the parsed table maps that are kept alive.
const maxLayouts = 10_000

func (ts *tableIndex) named(name string) *table {
	if ts.byName[name] == nil && len(ts.byName) >= maxTables {
		name = otherTables
	}
	if ts.byName[name] == nil {
		ts.byName[name] = &table{TableLoad: TableLoad{Name: name}}
	}
	return ts.byName[name]
}

// columnsOf returns a table's columns, or nil if they are unknown.
// It prefers the log's metadata to the catalog, because the table may have changed since.
func (ts *tableIndex) columnsOf(t *binlog.Table) []Column {
	if t.Columns[0].Name != "" {
		columns := make([]Column, len(t.Columns))
		for i, c := range t.Columns {
			columns[i] = Column{Name: c.Name, Unsigned: c.Unsigned, InKey: slices.Contains(t.PrimaryKey, i)}
		}
		return columns
	}
	name := [2]string{t.Schema, t.Name}
	columns, ok := ts.catalogCache[name]
	if !ok && ts.catalog != nil && len(ts.catalogCache) < maxTables {
		columns = ts.catalog(t.Schema, t.Name)
		ts.catalogCache[name] = columns
	}
	if len(columns) != len(t.Columns) {
		return nil
	}
	return columns
}

// retryUnknownKeys asks the catalog again about the tables that it did not show, in case a grant has been added.
func (ts *tableIndex) retryUnknownKeys() {
	for t, l := range ts.layouts {
		if l.columns != nil || l.table.Updates+l.table.Deletes == 0 {
			continue
		}
		delete(ts.catalogCache, [2]string{t.Schema, t.Name})
		delete(ts.layouts, t)
		if ts.layoutOf(t).columns == nil {
			return // The account still cannot see this table, so more queries would be wasted.
		}
	}
}

// reset zeroes the counters. What the catalog said is kept, unless DDL may have changed a key.
func (ts *tableIndex) reset(afterDDL bool) {
	if afterDDL {
		clear(ts.byName)
		clear(ts.layouts)
	}
	for _, t := range ts.byName {
		t.TableLoad = TableLoad{Name: t.Name, HasKey: t.HasKey}
	}
}

// busiest lists every table by falling number of rows.
func (ts *tableIndex) busiest() []TableLoad {
	all := make([]TableLoad, 0, len(ts.byName))
	for _, t := range ts.byName {
		if t.Rows() > 0 {
			all = append(all, t.TableLoad)
		}
	}
	slices.SortFunc(all, func(a, b TableLoad) int { return cmp.Or(cmp.Compare(b.Rows(), a.Rows()), cmp.Compare(a.Name, b.Name)) })
	return all
}

// describe formats a row's key. A column without a name is numbered, as mysqlbinlog does.
func (l *layout) describe(c *binlog.Change, image []byte) string {
	fields := make([]binlog.Field, len(c.Table.Columns))
	c.Table.Split(fields, image, c.Before)
	shown := l.key
	first := slices.IndexFunc(fields, func(f binlog.Field) bool { return !f.Absent })
	if len(shown) == 0 && first >= 0 {
		shown = []int{first}
	}
	var parts []string
	for _, i := range shown {
		column := Column{Name: fmt.Sprint("@", i+1), Unsigned: c.Table.Columns[i].Unsigned}
		if l.columns != nil {
			column = l.columns[i]
		}
		parts = append(parts, column.Name+"="+formatValue(fields[i], c.Table.Columns[i].Type, column.Unsigned))
	}
	return strings.Join(parts, ", ")
}

// formatValue formats the types that keys are made of. It shows any other type as the bytes that the server stores.
func formatValue(f binlog.Field, t binlog.Type, unsigned bool) string {
	const longest = 64
	switch {
	case f.Raw == nil:
		return "NULL"
	case t.IsInteger() && unsigned:
		return strconv.FormatUint(f.Uint(), 10)
	case t.IsInteger():
		return strconv.FormatInt(f.Int(), 10)
	case (t == binlog.TypeChar || t == binlog.TypeVarchar) && isPrintable(f.Bytes()):
		return fmt.Sprintf("%.*q", longest, f.Bytes())
	}
	return fmt.Sprintf("0x%.*x", longest/2, f.Bytes())
}

func isPrintable(text []byte) bool {
	return utf8.Valid(text) && !bytes.ContainsFunc(text, unicode.IsControl)
}
