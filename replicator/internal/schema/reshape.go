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

// reshaping returns nil for a shard that is just like the merged table.
func (w *witness) reshaping(ctx context.Context, log *binlog.Table, merged *Definition) (*reshaping, error) {
	name := nameOf(log)
	var saved *Shape
	if change := w.shapes[name]; change != nil {
		saved = &change.After
	}
	shape, err := w.Shape(ctx, name, merged, saved)
	if err != nil {
		return nil, err
	}
	if shape, err = shape.withLoggedNames(log, merged); err != nil {
		return nil, differs(err)
	}
	if shape.isWhole(merged) {
		return nil, nil
	}
	r, err := w.newReshaping(log, merged, shape)
	if fault.AsStop(err) != nil {
		return nil, err
	} else if err != nil {
		return nil, differs(err)
	}
	// Before any DDL on a shard, the columns that it lacks are the target's own.
	r.ambiguous = saved != nil && slices.ContainsFunc(r.columns, func(i int) bool { return shape.Feeding(merged.Columns[i].Name) < 0 })
	if w.sourceTables[name] == nil {
		return r, nil
	}
	return r, w.confirmCascades(ctx, name, merged)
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

// isWhole reports whether a shard is just like the merged table, so that its rows need no reshaping.
func (s Shape) isWhole(merged *Definition) bool {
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
		to, origin := &merged.Columns[i], shape.Feeding(merged.Columns[i].Name)
		if origin < 0 && (to.AutoIncrement || to.Generated) {
			continue // a server fills such a column only if the layout does not have it
		}
		column, err := c.reshapedColumn(to, log, origin, shape)
		if err != nil {
			return nil, err
		}
		columns, names = append(columns, column), append(names, to.Name)
	}
	r.Reshaper = binlog.NewReshaper(log, columns)
	var err error
	if r.columns, err = merged.match(names, c.Writer.NamesColumns()); err != nil {
		return nil, fault.Stopf("set `writer: sql`", "shard %s lacks a generated or AUTO_INCREMENT column, and the rows writer can leave one out only at the table's end", log)
	}
	return r, nil
}

func (c *Catalog) reshapedColumn(to *Column, log *binlog.Table, origin int, shape Shape) (binlog.ReshapedColumn, error) {
	column := binlog.ReshapedColumn{Column: binlog.Column{Storage: to.storage(), Nullable: to.Nullable}, Origin: origin}
	if _, known := storages[to.DataType]; origin < 0 && !known {
		return column, fmt.Errorf("a shard lacks column %s, and truelag cannot leave out one of type %s", to.Name, to.DataType)
	}
	if origin < 0 {
		column.Zeroed = !to.Nullable && !to.HasDefault
		return column, nil
	}
	from, logged := shape.Columns[origin], log.Columns[origin]
	column.Nullable, column.Signed = logged.Nullable, logged.Type.IsInteger() && !from.parse().unsigned
	mismatch := to.compareLogged(log, origin, c.Target, c.Writer.NamesColumns())
	charset := c.Target.Collation(logged.Collation).Charset
	switch {
	case !from.Fits(to.Type()):
		return column, fmt.Errorf("column %s is %s there, which cannot hold this shard's values as they are", to.Name, to.typeName())
	case mismatch == nil && logged.Type != binlog.TypeEnum && logged.Type != binlog.TypeSet:
		column.Storage = logged.Storage
	case !logged.WidensTo(column.Storage), log.HasSigns && logged.Type.IsInteger() && logged.Unsigned == column.Signed,
		charset != "" && NormalCharset(charset) != from.Charset, logged.Labels != nil && !sameLabels(logged.Labels, to.labels()):
		return column, cmp.Or(mismatch, fmt.Errorf("column %s has fewer members there", to.Name))
	}
	return column, nil
}
