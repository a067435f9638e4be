package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Shape is the columns of one shard, in its own order, at the pipeline's position. Shards take DDL one after another,
// so their shapes differ for a while. The table that they are merged into has every column that any of them has.
type Shape struct {
	Columns []ShardColumn `json:"columns"`
	// Stale lists the merged table's columns in which this shard's rows may not get the values that the shard would give them.
	// Either the shard has dropped the column, and its old values remain, or the merged table's default is not the shard's.
	Stale []string `json:"stale,omitempty"`
}

// ShardColumn is one column of a Shape.
type ShardColumn struct {
	Name string `json:"name"`
	// Target is its name in the merged table. The two differ once another shard has renamed the column.
	Target string `json:"target"`
	Type
	Nullable bool `json:"nullable,omitempty"`
}

// Clone returns a copy that shares nothing with s.
func (s Shape) Clone() Shape { return Shape{slices.Clone(s.Columns), slices.Clone(s.Stale)} }

// Named returns the index of the column that the shard calls by a name, or -1.
func (s Shape) Named(name string) int {
	return slices.IndexFunc(s.Columns, func(c ShardColumn) bool { return strings.EqualFold(c.Name, name) })
}

// Feeding returns the index of the column that goes into one of the merged table's, or -1.
func (s Shape) Feeding(target string) int {
	return slices.IndexFunc(s.Columns, func(c ShardColumn) bool { return strings.EqualFold(c.Target, target) })
}

// IsStale reports whether Stale has one of the merged table's columns.
func (s Shape) IsStale(target string) bool { return slices.Contains(s.Stale, strings.ToLower(target)) }

// SetStale puts one of the merged table's columns in Stale, or takes it out.
func (s *Shape) SetStale(target string, stale bool) {
	s.Stale = slices.DeleteFunc(s.Stale, func(name string) bool { return strings.EqualFold(name, target) })
	if stale {
		s.Stale = append(s.Stale, strings.ToLower(target))
	}
}

// Altered returns the shape after the clauses of an ALTER. A new column has no type yet.
func (s Shape) Altered(clauses []ddl.Clause) Shape {
	p := newProjection(ddl.Name{}, s.names())
	p.alter(clauses)
	altered := Shape{Stale: slices.Clone(s.Stale)}
	for _, c := range p.columns {
		column := ShardColumn{Target: c.name}
		if c.origin >= 0 {
			column = s.Columns[c.origin]
		}
		column.Name = c.name
		altered.Columns = append(altered.Columns, column)
	}
	return altered
}

// Before returns the shape without the columns that the clauses of an ALTER add. The shard cannot have had those yet,
// although it has them now, and so has the merged table if its rows were copied while only some shards were altered.
func (s Shape) Before(clauses []ddl.Clause) Shape {
	isAdded := func(column ShardColumn) bool {
		adds, frees := false, false
		for _, c := range clauses {
			if strings.EqualFold(c.Name, column.Name) {
				adds = adds || c.Kind == ddl.AddColumn && !c.Optional
				frees = frees || c.Kind == ddl.DropColumn || c.Kind == ddl.ChangeColumn || c.Kind == ddl.RenameColumn
			}
		}
		return adds && !frees
	}
	before := s.Clone()
	before.Columns = slices.DeleteFunc(before.Columns, isAdded)
	return before
}

func (s Shape) names() (names []string) {
	for _, c := range s.Columns {
		names = append(names, c.Name)
	}
	return names
}

func (c *Column) asShardColumn() ShardColumn {
	return ShardColumn{Name: c.Name, Target: c.Name, Type: c.Type(), Nullable: c.Nullable}
}

func (d *Definition) shape() (s Shape) {
	for i := range d.Columns {
		s.Columns = append(s.Columns, d.Columns[i].asShardColumn())
	}
	return s
}

// Shape finds how a shard was. Saved is what was noted at the last DDL on the merged table, or nil.
// Nothing is taken on trust, since an operator may have skipped DDL: each candidate must lead to the shard as it is now.
func (p *Present) Shape(ctx context.Context, shard ddl.Name, merged *Definition, saved *Shape) (Shape, error) {
	candidates := []Shape{merged.shape()}
	if saved != nil {
		candidates[0].Stale = saved.Stale
		if !slices.ContainsFunc(saved.Columns, func(c ShardColumn) bool { return !merged.Has(c.Target) }) {
			candidates = slices.Insert(candidates, 0, *saved)
		}
	}
	var problem error
	for _, shape := range candidates {
		past, err := p.reconstruct(ctx, shard, shape.assumed(merged))
		if err != nil || past.problem == nil {
			return shape.narrowed(past, merged), err
		}
		problem = past.problem
	}
	// A shard may always have had its own order. With no DDL on it in the backlog, it was as it is.
	now := p.sourceTables[shard]
	changes, err := p.FindLater(ctx, func(s *ddl.Statement) bool { return s.Changes(shard) })
	if err != nil {
		return Shape{}, err
	}
	missing := func(c Column) bool { return !merged.Has(c.Name) || merged.Column(c.Name).compareGenerated(&c) != nil }
	if changes || now == nil || slices.ContainsFunc(now.Columns, missing) {
		return Shape{}, differs(fmt.Errorf("for shard %s, %w", shard, problem))
	}
	return Shape{Columns: now.shape().Columns, Stale: candidates[0].Stale}, nil
}

// assumed returns the assumption that a shard had this shape. It lets the shard's types differ from the shape's.
// If they do, only the whole backlog shows whether they did back then.
func (s Shape) assumed(merged *Definition) assumedColumns {
	return assumedColumns{
		names:   s.names(),
		compare: func(i int, now *Column) error { return merged.Column(s.Columns[i].Target).compareGenerated(now) },
		confirms: func(past pastTable) bool {
			return slices.EqualFunc(s.Columns, past.columns, func(c ShardColumn, found pastColumn) bool {
				return found.now == nil || c.sameAs(found.now.Type()) && c.Nullable == found.now.Nullable
			})
		},
	}
}

// narrowed keeps the columns that the shard had, and takes from the source the types that have not changed since.
func (s Shape) narrowed(past pastTable, merged *Definition) Shape {
	kept := Shape{Stale: slices.Clone(s.Stale)}
	for i, c := range past.columns {
		column := s.Columns[i]
		if c.now != nil {
			column.Type = c.now.Type()
			column.Nullable = c.now.Nullable
		} else if column.Full == "" { // An operator made this change by hand.
			column.Type = merged.Column(column.Target).Type()
			column.Nullable = merged.Column(column.Target).Nullable
		}
		if c.had {
			kept.Columns = append(kept.Columns, column)
		}
	}
	return kept
}
