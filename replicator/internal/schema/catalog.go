package schema

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Source answers for the source as it is now, which may be far ahead of the rows in hand.
type Source interface {
	Connect(ctx context.Context) (server.Querier, server.Info, error)
	// ChangesLater reports whether the log holds DDL on any of the tables after a position.
	ChangesLater(ctx context.Context, after checkpoint.ResumePosition, tables ...ddl.Name) (bool, error)
	// FindLater passes match each such statement, on any table, until it returns true. It reports whether it did.
	FindLater(ctx context.Context, after checkpoint.ResumePosition, match func(*ddl.Statement) bool) (bool, error)
}

// Writer is what the catalog has to know of the writer.
type Writer interface {
	// NamesColumns says that it sends values by column name, and converts JSON between the flavours.
	NamesColumns() bool
	// Accept returns a Stop for a table that it cannot write exactly.
	Accept(*Table) error
}

// Binding is what becomes of the rows of one table in the binlog.
type Binding struct {
	rules.Mapping
	Table *Table      // nil if the rows are left out, or with Stop
	Stop  *fault.Stop // why they cannot be written

	reshaping *reshaping // nil unless it is a shard that differs from the merged table
}

// Catalog knows the target's tables as of the pipeline's position: DDL reaches both in the same order.
// It is for one goroutine, but for Recheck.
type Catalog struct {
	Target *target.Server
	Source Source
	Rules  rules.Rules
	Writer Writer
	Shapes ShapeStore

	bindings map[*binlog.Table]*Binding
	tables   map[ddl.Name]*known // by the name that the rules give
	groups   map[ddl.Name]int
	// Each is nil until it is needed.
	targetKeys, sourceKeys ForeignKeys
	recheck                recheck
}

// known is a target table that has been read.
type known struct {
	definition *Definition
	layouts    []*Table
}

// Lookup returns nil for a table that has yet to be learned.
func (c *Catalog) Lookup(log *binlog.Table) *Binding { return c.bindings[log] }

// Learn binds tables whose rows come just after a position. A table that cannot be written gets a Binding with a Stop.
func (c *Catalog) Learn(ctx context.Context, logs []*binlog.Table, at checkpoint.ResumePosition) error {
	if c.bindings == nil {
		c.bindings = map[*binlog.Table]*Binding{}
	}
	var wanted []*binlog.Table
	var sourceNames, targetNames []ddl.Name
	for _, log := range logs {
		m := c.Rules.Map(nameOf(log))
		if m.LeftOut != "" {
			c.bindings[log] = &Binding{Mapping: m}
			continue
		}
		wanted, sourceNames, targetNames = append(wanted, log), append(sourceNames, nameOf(log)), append(targetNames, m.To)
	}
	if len(wanted) == 0 {
		return nil
	}
	var reading errgroup.Group
	reading.Go(func() error { return c.read(ctx, targetNames) })
	witness, err := c.witness(ctx, sourceNames, at)
	if err = cmp.Or(reading.Wait(), err); err != nil {
		return err
	}
	if witness.shapes, err = c.Shapes.Load(ctx, slices.DeleteFunc(sourceNames, c.isAlone)); err != nil {
		return err
	}
	for _, log := range wanted {
		b := &Binding{Mapping: c.Rules.Map(nameOf(log))}
		err = c.bind(ctx, log, b, witness)
		if b.Stop = fault.AsStop(err); b.Stop != nil {
			b.Table, b.Stop = nil, b.Stop.On(b.To)
		} else if err != nil {
			return err
		}
		c.bindings[log] = b
	}
	return nil
}

// isAlone reports whether the rules can send no other table to where they send this one.
func (c *Catalog) isAlone(name ddl.Name) bool { return !c.Rules.RoutesTo(c.Rules.Map(name).To) }

func nameOf(log *binlog.Table) ddl.Name { return ddl.Name{Schema: log.Schema, Table: log.Name} }

// read refreshes the definitions of target tables.
func (c *Catalog) read(ctx context.Context, names []ddl.Name) (err error) {
	if c.targetKeys == nil {
		if c.targetKeys, err = ReadForeignKeys(ctx, c.Target.DB); err != nil {
			return err
		}
		c.tables, c.groups = map[ddl.Name]*known{}, map[ddl.Name]int{}
	}
	// The digests come first. If a table changes between the two reads, its first write then finds that out.
	stored := make([]ddl.Name, len(names))
	for i, name := range names {
		stored[i] = c.Target.Stored(name)
	}
	digests, err := c.digests(ctx, stored)
	if err != nil {
		return err
	}
	found, err := Describe(ctx, c.Target.DB, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		if d := cmp.Or(found[name], found[stored[i]]); d == nil {
			delete(c.tables, name)
		} else if old := c.tables[name]; old == nil || !reflect.DeepEqual(old.definition, d) {
			c.tables[name] = &known{definition: d}
			c.recheck.keep(d, digests[i], "")
		}
	}
	return nil
}

// table returns the one Table for a layout of a target table.
func (c *Catalog) table(k *known, log *binlog.Table, columns []int) *Table {
	sameStorage := func(a, b binlog.Column) bool { return a.Storage == b.Storage && a.Nullable == b.Nullable }
	name := k.definition.Folded()
	if _, ok := c.groups[name]; !ok {
		group := len(c.groups)
		for _, member := range c.targetKeys.family(name) {
			c.groups[member] = group
		}
	}
	t := NewTable(k.definition, log, columns, c.groups[name], len(c.targetKeys[name]) > 0)
	for _, old := range k.layouts {
		if slices.EqualFunc(old.Log.Columns, log.Columns, sameStorage) && slices.Equal(old.Logged, t.Logged) {
			return old
		}
	}
	k.layouts = append(k.layouts, t)
	return t
}

// Forget drops what a statement may have changed. No batch may be open, as groups can be numbered anew.
func (c *Catalog) Forget(s *ddl.Statement) {
	if s.Kind != ddl.Table && s.Kind != ddl.Trigger && s.Kind != ddl.Database {
		return
	}
	named := map[ddl.Name]bool{}
	for _, ref := range s.Refs {
		named[ref.Folded()] = true
		if s.Kind != ddl.Table || s.ForeignKeys || len(c.targetKeys[ref.Folded()]) > 0 {
			c.ForgetAll()
			return
		}
	}
	for log, b := range c.bindings {
		if b.LeftOut == "" && named[b.To.Folded()] {
			delete(c.bindings, log)
		}
	}
	for name, k := range c.tables {
		if named[name.Folded()] {
			delete(c.tables, name)
			c.recheck.forget(k.definition)
		}
	}
}

// Overfull reports whether it is time for ForgetAll. Each reconnection to the source brings new bindings.
func (c *Catalog) Overfull() bool { return len(c.bindings) > 1<<17 }

// ForgetAll drops everything. No batch may be open.
func (c *Catalog) ForgetAll() {
	c.recheck.forget(nil)
	c.bindings, c.tables, c.targetKeys, c.sourceKeys = nil, nil, nil, nil
}
