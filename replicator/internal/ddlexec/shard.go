package ddlexec

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// Shapes is where the shapes of this pipeline's shards are kept.
func (d *Executor) Shapes() schema.ShapeStore {
	return schema.ShapeStore{Target: d.Target, Pipeline: d.Pipeline, Lineage: d.Store.Lineage(), Shards: d.shardsOf}
}

// mergeAlter turns an ALTER of one shard into what the merged table needs, which may be nothing.
// It saves the shards' new shapes even if it returns a Stop, since the source has made the change in any case.
func (d *Executor) mergeAlter(ctx context.Context, job Job) (*ddl.Statement, error) {
	table, err := d.describe(ctx, job.Statement)
	if err != nil || table == nil {
		return job.Statement, err // Without the table, the target refuses the statement itself.
	}
	m := &merger{statement: job.Statement, table: table, shard: job.Source, online: job.online}
	m.strict = isStrict(&job.Logged.Session) && !job.online // The tools copy rows with INSERT IGNORE.
	shards := d.shardsOf(job.Statement.Refs[0].Name)
	if !slices.Contains(shards, m.shard) {
		shards = append(shards, m.shard)
	}
	present, err := schema.ReadPresent(ctx, d.Source, shards, d.Store.Position())
	if err != nil {
		return nil, err
	}
	saved, err := d.Shapes().Load(ctx, shards)
	if err != nil {
		return nil, err
	}
	if m.before, err = m.shapesBefore(ctx, job, present, shards, saved); err != nil {
		return nil, err
	}
	m.before[m.shard] = m.before[m.shard].Before(job.Statement.Alteration().Clauses)
	if m.hasRows, err = d.hasRows(ctx, table.Name, allRows); err != nil {
		return nil, err
	}
	if err := d.probeColumns(ctx, job, m); err != nil {
		return nil, err
	}
	if err := d.readIndexes(ctx, present, m); err != nil {
		return nil, err
	}
	m.merge()
	changes := map[ddl.Name]schema.ShapeChange{}
	for shard, after := range m.after {
		old := saved[shard]
		if old == nil || !reflect.DeepEqual(old.After, *after) {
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

// shardsOf lists the source's tables that lead to one of the target's.
func (d *Executor) shardsOf(merged ddl.Name) []ddl.Name { return d.inventory.Tables(merged) }

// shapesBefore finds how each shard was just before a job's statement.
func (m *merger) shapesBefore(ctx context.Context, job Job, present *schema.Present,
	shards []ddl.Name, saved map[ddl.Name]*schema.ShapeChange,
) (map[ddl.Name]schema.Shape, error) {
	shapes := map[ddl.Name]schema.Shape{}
	backlog := sync.OnceValues(func() ([]*ddl.Statement, error) { return present.Backlog(ctx) })
	for _, shard := range shards {
		var last *schema.Shape
		change := saved[shard]
		if change != nil && change.Transaction == job.Transaction {
			last = &change.Before // This is a second attempt at the same statement.
		} else if change != nil {
			last = &change.After
		}
		shape, err := present.Shape(ctx, shard, m.table, last)
		stop := fault.AsStop(err)
		if stop == nil && err != nil {
			return nil, err
		}
		if stop == nil && last == nil {
			later, err := backlog()
			if err != nil {
				return nil, err
			}
			shape = shape.Before(nextClauses(later, shard))
		}
		if stop == nil {
			shapes[shard] = shape
			continue
		}
		// A shard that is yet to be made may well have columns that are yet to be added.
		isNew, err := present.FindLater(ctx, func(s *ddl.Statement) bool { return s.Verb == ddl.Create && s.Changes(shard) })
		if err != nil {
			return nil, err
		}
		if !isNew || shard == m.shard {
			return nil, stop.On(m.table.Name)
		}
	}
	return shapes, nil
}

// nextClauses returns the clauses of a table's next ALTERs, up to any other DDL on it.
func nextClauses(backlog []*ddl.Statement, table ddl.Name) (clauses []ddl.Clause) {
	for _, s := range backlog {
		if !s.Changes(table) {
			continue
		}
		if s.Verb != ddl.Alter {
			break
		}
		clauses = append(clauses, s.Alteration().Clauses...)
	}
	return clauses
}
