package verify

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// Shards take an ALTER one after another, and the table that they are merged into takes it with the first of them.
// This file lets a comparison accept the shards that have yet to take it.

// renames maps the name of a shard's column, in lower case, to the merged table's name for it, where the two differ.
type renames map[string]string

// loadRenames returns the renames that the pipeline has recorded for any of the tables that are shards.
func (p Pair) loadRenames(ctx context.Context, tables []ddl.Name) (map[ddl.Name]renames, error) {
	shards := slices.DeleteFunc(slices.Clone(tables), func(table ddl.Name) bool { return !p.Rules.Map(table).Merged })
	if len(shards) == 0 {
		return nil, nil
	}
	lineage, err := checkpoint.ReadLineage(ctx, p.Target, p.Name)
	if err != nil || lineage == "" {
		return nil, err
	}
	saved, err := schema.ShapeStore{Target: p.Target, Pipeline: p.Name, Lineage: lineage}.Load(ctx, shards)
	all := map[ddl.Name]renames{}
	for shard, change := range saved {
		renamed := renames{}
		for _, column := range change.After.Columns {
			if !strings.EqualFold(column.Name, column.Target) {
				renamed[strings.ToLower(column.Name)] = column.Target
			}
		}
		all[shard] = renamed
	}
	return all, err
}

// sourceTable is one of the source's tables, in which each column has the name that the target gives it.
type sourceTable struct {
	*schema.Definition
	// ownNames holds the source's name for each column. It is nil if no column has another name there, and none is converted.
	ownNames []string
	// conversions is nil, or holds for each column the format of the expression that converts it, or "".
	conversions []string
}

func newSourceTable(d *schema.Definition, renamed renames) sourceTable {
	if len(renamed) == 0 {
		return sourceTable{Definition: d}
	}
	s := sourceTable{Definition: new(*d)}
	s.Columns = slices.Clone(d.Columns)
	for i, column := range d.Columns {
		s.ownNames = append(s.ownNames, column.Name)
		s.Columns[i].Name = cmp.Or(renamed[strings.ToLower(column.Name)], column.Name)
	}
	return s
}

// asMerged returns a shard's definition with its columns in the merged table's order, and with that table's type
// wherever it is only wider. Neither an order nor a width changes a row's hash.
func asMerged(shard, merged *schema.Definition) *schema.Definition {
	adapted := *shard
	adapted.Columns = slices.Clone(shard.Columns)
	position := func(c schema.Column) int {
		return slices.IndexFunc(merged.Columns, func(m schema.Column) bool { return strings.EqualFold(m.Name, c.Name) })
	}
	for i, column := range shard.Columns {
		if !merged.Has(column.Name) {
			continue
		}
		wider := merged.Column(column.Name)
		// With another scale, the same value is printed with other digits.
		if column.Type().Fits(wider.Type()) && column.Scale == wider.Scale && column.Generated == wider.Generated {
			adapted.Columns[i] = *wider
		}
	}
	slices.SortStableFunc(adapted.Columns, func(a, b schema.Column) int { return position(a) - position(b) })
	return &adapted
}

// awaitsAlter reports whether a shard differs from the merged table only because another shard has had an ALTER first.
// That shard must agree with the merged table, and the merged table must be able to hold this shard's values.
func awaitsAlter(d spelling.Difference, shards []spelling.Definition, merged spelling.Definition) bool {
	agrees := func(shard spelling.Definition) bool {
		part, found := shard.Part(d.Part.Key)
		return found && part.Traits[d.Trait] == d.Target
	}
	if !slices.ContainsFunc(shards, agrees) {
		return false
	}
	mergedPart, _ := merged.Part(d.Part.Key)
	own, wider := typeOf(d.Part), typeOf(mergedPart)
	switch d.Trait {
	case spelling.DefaultCollation:
		return true // A column that takes the default is compared by itself.
	case spelling.Nullability:
		return d.Target == "NULL"
	case spelling.Type:
		return d.Part.IsColumn && own.Fits(wider)
	case spelling.Members:
		added, hasTheSame := strings.CutPrefix(d.Target, strings.TrimRight(d.Source, " )"))
		return hasTheSame && strings.HasPrefix(strings.TrimSpace(added), ",")
	case spelling.ColumnCollation:
		return own.Charset != wider.Charset && own.Fits(wider)
	}
	return false
}

func typeOf(column spelling.Part) schema.Type {
	return schema.Type{Full: column.Traits[spelling.Type], Charset: charsetOf(column.Traits[spelling.ColumnCollation])}
}
