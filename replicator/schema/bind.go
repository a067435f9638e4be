package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/checkpoint"
	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/rules"
	"github.com/truelag/truelag/replicator/target"
)

// FixTable is the way out when the two sides disagree on a table.
const FixTable = "make the target's table like the source's, then resume; or exclude the table"

func differs(err error) error {
	return fault.Stopf(FixTable, "the table differs on the target: %w", err)
}

// CheckWritable returns a Stop for a target table that no writer can use. Found is nil if the target has none.
func CheckWritable(to *target.Server, name ddl.Name, found *Definition) error {
	switch {
	case found == nil:
		return fault.Stopf(fmt.Sprintf("create it there or run GRANT ALL ON %s.* TO %s, then resume; or exclude the table", server.Quote(name.Schema), to.Account),
			"the target has no such table, or hides it from this account")
	case found.Type == "VIEW":
		return differs(errors.New("it is a view there"))
	case !to.Transactional[found.Engine]:
		return fault.Stopf(fmt.Sprintf("run ALTER TABLE %s ENGINE=InnoDB on the target, then resume; or exclude the table", name.Quoted()),
			"its engine on the target, %s, is not transactional, so a crash could lose or double its rows", found.Engine)
	}
	return nil
}

func (c *Catalog) bind(ctx context.Context, log *binlog.Table, to ddl.Name, w *witness) (*Table, error) {
	k := c.tables[to]
	if k == nil {
		return nil, CheckWritable(c.Target, to, nil)
	}
	d := k.definition
	if err := CheckWritable(c.Target, to, d); err != nil {
		return nil, err
	}
	if err := w.confirm(ctx, log, d); err != nil {
		return nil, err
	}
	columns, err := c.columns(log, d, w.tables[nameOf(log)])
	log = d.withScales(log, columns)
	for i, column := range columns {
		if err == nil {
			err = d.Columns[column].compareLogged(log, i, c.Target, c.Writer.NamesColumns())
		}
	}
	if err != nil {
		return nil, differs(err)
	}
	t, err := w.withTraits(ctx, c.table(k, log, columns), nameOf(log), w.tables[nameOf(log)])
	if err != nil {
		return nil, err
	}
	return t, c.Writer.Accept(t)
}

// columns finds the target's column for each visible one in the log. Source may be nil, or from a later time.
func (c *Catalog) columns(log *binlog.Table, d, source *Definition) ([]int, error) {
	hidden := d.hiddenColumns()
	if source != nil && c.Writer.NamesColumns() && len(source.Columns)+source.hiddenColumns() == len(log.Columns) {
		hidden = source.hiddenColumns()
	}
	visible := len(log.Columns) - hidden
	names := d.names()
	if visible > 0 && log.Columns[0].Name != "" {
		names = nil
		for _, column := range log.Columns[:visible] {
			names = append(names, column.Name)
		}
	} else if visible < len(names) && source != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return source.column(name) < 0 })
	}
	if len(names) != visible {
		return nil, fmt.Errorf("it has %d columns there, and the source's rows have %d", len(d.Columns), visible)
	}
	return d.match(names, c.Writer.NamesColumns())
}

// witness compares target tables with the source's present ones. The binlog alone cannot show swapped
// columns, reordered ENUM members or a missing cascade, and on some servers not even a sign or a character set.
type witness struct {
	*Catalog
	db     server.Querier
	info   server.Info
	tables map[ddl.Name]*Definition
	at     checkpoint.Place
}

func (c *Catalog) witness(ctx context.Context, names []ddl.Name, at checkpoint.Place) (w *witness, err error) {
	w = &witness{Catalog: c, at: at}
	if w.db, w.info, err = c.Source.Connect(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute) // the source may have gone silent, and another taken its place
	defer cancel()
	if w.tables, err = Describe(ctx, w.db, names); err == nil && c.sourceKeys == nil {
		c.sourceKeys, err = ReadForeignKeys(ctx, w.db)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the source's tables: %w", err)
	}
	return w, nil
}

// confirm accepts a difference only if DDL that is still to come may explain it. After that DDL the table is compared again.
func (w *witness) confirm(ctx context.Context, log *binlog.Table, d *Definition) error {
	name := nameOf(log)
	source := w.tables[name]
	if source == nil {
		return w.checkHidden(ctx, log)
	}
	involved := []ddl.Name{name}
	problem := d.Compare(source, w.Writer.NamesColumns())
	if problem == nil {
		if problem = w.compareCascades(name, d.Name); problem != nil { // the source's constraints may have been read long ago
			keys, err := ReadForeignKeys(ctx, w.db)
			if err != nil {
				return err
			}
			w.sourceKeys = keys
			problem = w.compareCascades(name, d.Name)
		}
		for _, k := range slices.Concat(w.sourceKeys[name.Folded()], w.targetKeys[d.Folded()]) {
			involved = append(involved, k.Child, k.Parent)
		}
	}
	if problem == nil {
		return nil
	}
	later, err := w.Source.ChangesLater(ctx, w.at, involved...)
	switch {
	case err != nil || later:
		return err
	case fault.AsStop(problem) != nil:
		return problem
	}
	return differs(problem)
}

// FixRules is the way out when the rules cut a cascade.
const FixRules = "make the rules treat both tables alike"

func (w *witness) compareCascades(name, to ddl.Name) error {
	if err := w.sourceKeys.checkRules(w.Rules, name); err != nil {
		return &fault.Stop{Cause: err, Fix: FixRules}
	}
	source, target := w.sourceKeys.cascadesFrom(name, w.Rules), w.targetKeys.cascadesFrom(to, rules.Rules{})
	for _, k := range source {
		if !slices.Contains(target, k) {
			return fmt.Errorf("the cascading foreign key from %s is missing there, or has other actions", k.Child)
		}
	}
	for _, k := range target {
		// MariaDB hides constraints from an account that can only read.
		if !slices.Contains(source, k) && (w.info.Flavor == server.MySQL || len(w.sourceKeys) > 0) {
			return fmt.Errorf("only there does %s have a cascading foreign key to it", k.Child)
		}
	}
	return nil
}

// checkHidden handles a table that the source does not list: it has been dropped since, or the account cannot see it.
func (w *witness) checkHidden(ctx context.Context, log *binlog.Table) error {
	if log.Columns[0].Name != "" {
		return nil // the log says enough
	}
	_, err := server.Query(ctx, w.db, "SELECT 1 FROM "+nameOf(log).Quoted()+" LIMIT 0")
	if fault.IsDenial(err) {
		return fault.Stopf(fmt.Sprintf("on the source run GRANT SELECT ON %s.* TO %s, then resume", server.Quote(log.Schema), w.info.Account),
			"the source's account cannot see the table, so its columns cannot be compared with the target's")
	}
	if fault.IsRefusal(err) {
		return nil
	}
	return err
}
