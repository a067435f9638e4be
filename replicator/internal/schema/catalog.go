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
	// FindLater calls match with each DDL statement after a position, until match returns true. It reports whether that happened.
	FindLater(ctx context.Context, after checkpoint.ResumePosition, match func(*ddl.Statement) bool) (bool, error)
}

// Writer is what the catalog has to know of the writer.
type Writer interface {
	// NamesColumns says that the writer sends values by column name, and converts JSON between the flavours.
	NamesColumns() bool
	// Accept returns a Stop for a table that the writer cannot write exactly.
	Accept(*Table) error
}

// Binding is what becomes of the rows of one table in the binlog.
type Binding struct {
	rules.Mapping
	Table *Table      // Table is nil if the rows are left out, or if Stop is set.
	Stop  *fault.Stop // Stop says why the rows cannot be written.
	// UnprovedChildren are the target's tables that the rows may reach by a cascade, where DDL in the backlog hides whether the source had it.
	UnprovedChildren []ddl.Name

	reshaping *reshaping // This is nil unless the table is a shard that differs from the merged table.
}

// Catalog knows the target's tables as of the pipeline's position: DDL reaches both in the same order.
// Only one goroutine may use it, except that any may call Recheck.
type Catalog struct {
	Target *target.Server
	Source Source
	Rules  rules.Rules
	Writer Writer
	Shapes ShapeStore

	bindings map[*binlog.Table]*Binding
	tables   map[ddl.Name]*cachedTable // The key is the name that the rules give.
	groups   map[ddl.Name]int
	// Each set of foreign keys is nil until it is needed.
	targetKeys, sourceKeys ForeignKeys
	recheck                recheck
}

// cachedTable is a target table that has been read, with a Table for each layout of rows that has been bound to it.
type cachedTable struct {
	definition *Definition
	layouts    []*Table
}

// Lookup returns nil for a table that has yet to be learned.
func (c *Catalog) Lookup(log *binlog.Table) *Binding { return c.bindings[log] }

// Learn binds tables whose rows come just after a position. A table that cannot be written gets a Binding with a Stop.
// So does a table that the rules would leave out, if checkLeftOut returns one.
func (c *Catalog) Learn(ctx context.Context, logs []*binlog.Table, at checkpoint.ResumePosition, checkLeftOut func(ddl.Name) *fault.Stop) error {
	if c.bindings == nil {
		c.bindings = map[*binlog.Table]*Binding{}
	}
	var wanted []*binlog.Table
	var sourceNames, targetNames []ddl.Name
	for _, log := range logs {
		m := c.Rules.MapAmong(nameOf(log), c.Shapes.Shards)
		if m.LeftOut != "" {
			c.bindings[log] = leftOutBinding(m, checkLeftOut(nameOf(log)))
			continue
		}
		wanted = append(wanted, log)
		sourceNames = append(sourceNames, nameOf(log))
		targetNames = append(targetNames, m.To)
	}
	if len(wanted) == 0 {
		return nil
	}
	var reading errgroup.Group
	reading.Go(func() error { return c.read(ctx, targetNames) })
	cr, err := c.newComparer(ctx, sourceNames, at)
	if err = cmp.Or(reading.Wait(), err); err != nil {
		return err
	}
	if cr.shapes, err = c.Shapes.Load(ctx, slices.DeleteFunc(sourceNames, c.isAlone)); err != nil {
		return err
	}
	for _, log := range wanted {
		b := &Binding{Mapping: c.Rules.Map(nameOf(log))}
		cr.unprovedChildren = nil
		err = c.bind(ctx, log, b, cr)
		b.UnprovedChildren = cr.unprovedChildren
		stop := fault.AsStop(err)
		if stop != nil {
			b.Table = nil
			b.Stop = stop.On(b.To)
		} else if err != nil {
			return err
		}
		c.bindings[log] = b
	}
	return nil
}

func leftOutBinding(m rules.Mapping, stop *fault.Stop) *Binding {
	if stop != nil {
		m.LeftOut = ""
	}
	return &Binding{Mapping: m, Stop: stop}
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
		c.tables = map[ddl.Name]*cachedTable{}
		c.groups = map[ddl.Name]int{}
	}
	// The digests come first. If a table changes between the two reads, its first write then finds that out.
	stored := make([]ddl.Name, len(names))
	for i, name := range names {
		stored[i] = c.Target.Stored(name)
	}
	digests, err := c.baselineDigests(ctx, stored)
	if err != nil {
		return err
	}
	found, err := Describe(ctx, c.Target.DB, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		d := FindOnTarget(found, c.Target, name)
		old := c.tables[name]
		if d == nil {
			delete(c.tables, name)
		} else if old == nil || !reflect.DeepEqual(old.definition, d) {
			c.tables[name] = &cachedTable{definition: d}
			c.recheck.record(d, digests[i])
		}
	}
	return nil
}

// FindOnTarget returns a table among those that Describe has read from the target, or nil.
// A target with lower_case_table_names may list the table in another letter case than it was asked for.
func FindOnTarget(found map[ddl.Name]*Definition, to *target.Server, name ddl.Name) *Definition {
	return cmp.Or(found[name], found[to.Stored(name)])
}

// table returns the one Table for a layout of a target table.
func (c *Catalog) table(k *cachedTable, log *binlog.Table, columns []int) *Table {
	sameStorage := func(a, b binlog.Column) bool { return a.Storage == b.Storage && a.Nullable == b.Nullable }
	name := k.definition.Folded()
	if _, ok := c.groups[name]; !ok {
		group := len(c.groups)
		for _, member := range c.targetKeys.linkedTables(name) {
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
	c.forgetNamed(named)
}

// ForgetTable drops what is known of a target table whose plain indexes have changed. No batch that writes to it may be open.
func (c *Catalog) ForgetTable(name ddl.Name) { c.forgetNamed(map[ddl.Name]bool{name.Folded(): true}) }

func (c *Catalog) forgetNamed(named map[ddl.Name]bool) {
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
func (c *Catalog) Overfull() bool {
	const maxBindings = 1 << 17
	return len(c.bindings) > maxBindings
}

// ForgetAll drops everything. No batch may be open.
func (c *Catalog) ForgetAll() {
	c.recheck.forget(nil)
	c.bindings = nil
	c.tables = nil
	c.targetKeys = nil
	c.sourceKeys = nil
}
