package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// reshaping turns the rows of a shard into rows of the merged table, while the two differ.
type reshaping struct {
	*binlog.Reshaper
	// columns gives the merged table's column for each one of the new layout.
	columns []int
	shape   Shape
	// ambiguous says that the shard lacks a column that other shards have.
	ambiguous bool
}

// Reshape returns a change in the layout of b.Table.
func (b *Binding) Reshape(c *binlog.Change) (*binlog.Change, *fault.Stop) {
	r := b.reshaping
	if r == nil {
		return c, nil
	}
	for i, column := range r.shape.Columns {
		if c.Op == binlog.Insert && !c.After.Has(i) && r.shape.IsStale(column.Target) {
			return nil, fault.Stopf("insert the row on the target by hand and skip this transaction; and set binlog_row_image=FULL on the source",
				"the binlog leaves column %s to its default, and another shard has changed that default in the merged table", column.Name).On(b.To)
		}
	}
	reshaped := r.Change(c)
	if c.Op != binlog.Insert && r.ambiguous && !b.Table.HasKey(reshaped.Before) {
		return nil, fault.Stopf("make the change on the target by hand, then skip this transaction; or give the merged table a key and resume",
			"the merged table has no key and shard %s lacks one of its columns, so another shard's row could be taken for this one", c.Table).On(b.To)
	}
	return reshaped, nil
}

// reshapingFor works out how to convert a shard's rows. It returns nil for a shard that is just like the merged table.
func (cr *comparer) reshapingFor(ctx context.Context, log *binlog.Table, merged *Definition) (*reshaping, error) {
	name := nameOf(log)
	var saved *Shape
	change := cr.shapes[name]
	if change != nil {
		saved = &change.After
	}
	shape, err := cr.Shape(ctx, name, merged, saved)
	if err != nil {
		return nil, err
	}
	if shape, err = shape.withLoggedNames(log, merged); err != nil {
		return nil, differs(err)
	}
	if shape.equalsMerged(merged) {
		return nil, nil
	}
	r, err := cr.newReshaping(log, merged, shape)
	if fault.AsStop(err) != nil {
		return nil, err
	}
	if err != nil {
		return nil, differs(err)
	}
	// Before any DDL on a shard, the columns that it lacks are the target's own.
	r.ambiguous = saved != nil && slices.ContainsFunc(r.columns, func(i int) bool { return shape.Feeding(merged.Columns[i].Name) < 0 })
	if cr.sourceTables[name] == nil {
		return r, nil
	}
	return r, cr.confirmCascades(ctx, name, merged)
}

// withLoggedNames returns the shape with the columns that the log names, if it does.
func (s Shape) withLoggedNames(log *binlog.Table, merged *Definition) (Shape, error) {
	if log.Columns[0].Name == "" || merged.hiddenColumns() > 0 {
		return s, nil
	}
	named := Shape{Stale: s.Stale}
	for _, c := range log.Columns {
		switch {
		case s.Named(c.Name) >= 0:
			named.Columns = append(named.Columns, s.Columns[s.Named(c.Name)])
		case merged.Has(c.Name):
			named.Columns = append(named.Columns, merged.Column(c.Name).asShardColumn())
		default:
			return s, fmt.Errorf("the target has no column %s", c.Name)
		}
	}
	return named, nil
}

// equalsMerged reports whether a shard is just like the merged table, so that its rows need no reshaping.
func (s Shape) equalsMerged(merged *Definition) bool {
	same := func(a, b ShardColumn) bool {
		return strings.EqualFold(a.Name, b.Name) && a.Name == a.Target && a.sameAs(b.Type)
	}
	return len(s.Stale) == 0 && slices.EqualFunc(s.Columns, merged.shape().Columns, same)
}

// newReshaping proves that every row of a shard's layout fits the merged table.
func (c *Catalog) newReshaping(log *binlog.Table, merged *Definition, shape Shape) (*reshaping, error) {
	switch {
	case merged.hiddenColumns() > 0 || log.LacksScales:
		return nil, errors.New("a shard's columns differ from its own, and truelag cannot convert rows with hidden columns or MariaDB's old temporal format")
	case len(shape.Columns) != len(log.Columns):
		return nil, fmt.Errorf("it has %d of this shard's columns there, and the shard's rows have %d", len(shape.Columns), len(log.Columns))
	}
	r := &reshaping{shape: shape}
	var columns []binlog.ReshapedColumn
	var names []string
	for i := range merged.Columns {
		to := &merged.Columns[i]
		origin := shape.Feeding(to.Name)
		if origin < 0 && (to.AutoIncrement || to.Generated) {
			continue // A server fills such a column only if the layout does not have it.
		}
		column, err := c.reshapedColumn(to, log, origin, shape)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
		names = append(names, to.Name)
	}
	r.Reshaper = binlog.NewReshaper(log, columns)
	var err error
	if r.columns, err = merged.match(names, c.Writer.NamesColumns()); err != nil {
		return nil, fault.Stopf("set `writer: sql`", "shard %s lacks a generated or AUTO_INCREMENT column, and the rows writer can leave one out only at the table's end", log)
	}
	return r, nil
}

// reshapedColumn says how to fill one of the merged table's columns. Origin is the shard's column for it, or -1.
func (c *Catalog) reshapedColumn(to *Column, log *binlog.Table, origin int, shape Shape) (binlog.ReshapedColumn, error) {
	column := binlog.ReshapedColumn{Column: binlog.Column{Storage: to.storage(), Nullable: to.Nullable}, Origin: origin}
	_, isKnownType := storages[to.DataType]
	if origin < 0 && !isKnownType {
		return column, fmt.Errorf("a shard lacks column %s, and truelag cannot leave out one of type %s", to.Name, to.DataType)
	}
	if origin < 0 {
		column.Zeroed = !to.Nullable && !to.HasDefault
		return column, nil
	}
	from := shape.Columns[origin]
	logged := log.Columns[origin]
	column.Nullable = logged.Nullable
	column.Signed = logged.Type.IsInteger() && !from.parse().unsigned
	mismatch := to.compareLogged(log, origin, c.Target, c.Writer.NamesColumns())
	charset := c.Target.Collation(logged.Collation).Charset
	otherSign := log.HasSigns && logged.Type.IsInteger() && logged.Unsigned == column.Signed
	otherCharset := charset != "" && NormalCharset(charset) != from.Charset
	otherMembers := logged.Labels != nil && !sameLabels(logged.Labels, to.labels())
	column.FromLatin1 = from.NeedsRecoding(to.Type())
	isSized := logged.Type == binlog.TypeChar || logged.Type == binlog.TypeVarchar
	switch {
	case !from.Fits(to.Type()) && from.Charset != to.Charset:
		return column, fmt.Errorf("column %s is %s in %s there, which cannot hold this shard's values in %s as they are",
			to.Name, to.typeName(), to.charsetName(), cmp.Or(from.Charset, "binary"))
	case column.FromLatin1 && (mismatch == nil && logged.Type == binlog.TypeBlob || isSized && logged.Length != from.parse().size):
		return column, fmt.Errorf("column %s is not in latin1 in this shard's rows", to.Name)
	case !from.Fits(to.Type()):
		return column, fmt.Errorf("column %s is %s there, which cannot hold this shard's values as they are", to.Name, to.typeName())
	case mismatch == nil && logged.Type != binlog.TypeEnum && logged.Type != binlog.TypeSet:
		column.Storage = logged.Storage
	case !logged.WidensTo(column.Storage), otherSign, otherCharset, otherMembers:
		return column, cmp.Or(mismatch, fmt.Errorf("column %s has fewer members there", to.Name))
	}
	return column, nil
}
