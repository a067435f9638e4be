package define

import (
	"context"
	"reflect"
	"slices"

	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/schema"
)

// Shapes is where the shapes of this pipeline's shards are kept.
func (d *Definer) Shapes() schema.ShapeStore {
	return schema.ShapeStore{Target: d.Target, Pipeline: d.Pipeline, Lineage: d.Store.Lineage()}
}

// mergeAlter turns an ALTER of one shard into what the merged table needs, which may be nothing.
// It saves the shards' new shapes even if it returns a Stop, since the source has made the change in any case.
func (d *Definer) mergeAlter(ctx context.Context, job Job) (*ddl.Statement, error) {
	table, err := d.describe(ctx, job.Statement)
	if err != nil || table == nil {
		return job.Statement, err // without the table the target refuses the statement
	}
	m := &merger{statement: job.Statement, table: table, shard: d.sourceName(job), strict: isStrict(&job.Logged.Session)}
	shards, err := d.shardsOf(ctx, job.Statement.Refs[0].Name, m.shard)
	if err != nil {
		return nil, err
	}
	present, err := schema.ReadPresent(ctx, d.Source, shards, d.Store.Place())
	if err != nil {
		return nil, err
	}
	saved, err := d.Shapes().Load(ctx, shards)
	if err != nil {
		return nil, err
	}
	if m.before, err = shapesBefore(ctx, job, present, table, shards, saved); err != nil {
		return nil, err
	}
	if m.hasRows, err = d.hasRows(ctx, table.Name, allRows); err != nil {
		return nil, err
	}
	if err := d.tryColumns(ctx, job, m); err != nil {
		return nil, err
	}
	if err := d.readIndexes(ctx, present, m); err != nil {
		return nil, err
	}
	m.merge()
	changes := map[ddl.Name]schema.ShapeChange{}
	for shard, after := range m.after {
		if old := saved[shard]; old == nil || !reflect.DeepEqual(old.After, *after) {
			changes[shard] = schema.ShapeChange{Transaction: job.Transaction, Before: m.before[shard], After: *after}
		}
	}
	if err := d.Shapes().Save(ctx, changes); err != nil {
		return nil, err
	}
	if m.stop != nil {
		return nil, m.stop.On(m.shard)
	}
	if len(m.clauses) == 0 {
		return nil, nil
	}
	return job.Statement.WithClauses(m.clauses), nil
}

// shardsOf lists the source's tables that the rules send to one of the target's. Known is one of them.
func (d *Definer) shardsOf(ctx context.Context, merged, known ddl.Name) ([]ddl.Name, error) {
	db, _, err := d.Source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := schema.Tables(ctx, db)
	tables = slices.DeleteFunc(tables, func(name ddl.Name) bool {
		m := d.Rules.Map(name)
		return m.LeftOut != "" || m.To != merged || name == known
	})
	return append(tables, known), err
}

func shapesBefore(ctx context.Context, job Job, present *schema.Present, table *schema.Definition,
	shards []ddl.Name, saved map[ddl.Name]*schema.ShapeChange,
) (map[ddl.Name]schema.Shape, error) {
	shapes := map[ddl.Name]schema.Shape{}
	for _, shard := range shards {
		var last *schema.Shape
		if change := saved[shard]; change != nil && change.Transaction == job.Transaction {
			last = &change.Before // this is a second try
		} else if change != nil {
			last = &change.After
		}
		shape, err := present.Shape(ctx, shard, table, last)
		if stop := fault.AsStop(err); stop != nil {
			return nil, stop.On(table.Name)
		} else if err != nil {
			return nil, err
		}
		shapes[shard] = shape
	}
	return shapes, nil
}
