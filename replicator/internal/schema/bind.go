package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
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
		return fault.Stopf(fmt.Sprintf("create it there or run GRANT ALL ON %s.* TO %s, then resume; or exclude the table", quote.Name(name.Schema), to.Account),
			"the target has no such table, or hides it from this account")
	case found.Type == "VIEW":
		return differs(errors.New("it is a view there"))
	case !to.Transactional[found.Engine]:
		return fault.Stopf(fmt.Sprintf("run ALTER TABLE %s ENGINE=InnoDB on the target, then resume; or exclude the table", name.Quoted()),
			"its engine on the target, %s, is not transactional, so a crash could lose or double its rows", found.Engine)
	}
	return nil
}

// bind sets b.Table, or says why the rows of a table in the log cannot be written.
func (c *Catalog) bind(ctx context.Context, log *binlog.Table, b *Binding, w *witness) (err error) {
	k := c.tables[b.To]
	if k == nil {
		return CheckWritable(c.Target, b.To, nil)
	}
	if err := CheckWritable(c.Target, b.To, k.definition); err != nil {
		return err
	}
	if err := w.checkHidden(ctx, log); err != nil {
		return err
	}
	if b.Merged || w.shapes[nameOf(log)] != nil || len(c.Shapes.Shards(b.To)) > 1 {
		if b.reshaping, err = w.reshaping(ctx, log, k.definition); err != nil {
			return err
		}
	}
	if b.reshaping != nil {
		b.Table = c.table(k, b.reshaping.To, b.reshaping.columns)
	} else if b.Table, err = w.sameTable(ctx, log, k); err != nil {
		return err
	}
	if b.Table, err = w.withTraits(ctx, b.Table, nameOf(log), w.sourceTables[nameOf(log)]); err != nil {
		return err
	}
	return c.Writer.Accept(b.Table)
}

// sameTable binds rows that the target's table takes as they are.
func (w *witness) sameTable(ctx context.Context, log *binlog.Table, k *known) (*Table, error) {
	d := k.definition
	names, err := w.confirm(ctx, log, d)
	if err != nil {
		return nil, err
	}
	columns, err := w.columns(log, d, w.sourceTables[nameOf(log)], names)
	log = d.withScales(log, columns)
	for i, column := range columns {
		if err == nil {
			err = d.Columns[column].compareLogged(log, i, w.Target, w.Writer.NamesColumns())
		}
	}
	if err != nil {
		return nil, differs(err)
	}
	return w.table(k, log, columns), nil
}

// columns finds the target's column for each visible one in the log. Source may be nil, or from a later time.
// Names are those of the target's columns that the source's table had.
func (c *Catalog) columns(log *binlog.Table, d, source *Definition, names []string) ([]int, error) {
	hidden := d.hiddenColumns()
	if source != nil && c.Writer.NamesColumns() && len(source.Columns)+source.hiddenColumns() == len(log.Columns) {
		hidden = source.hiddenColumns()
	}
	visible := len(log.Columns) - hidden
	if visible > 0 && log.Columns[0].Name != "" {
		names = nil
		for _, column := range log.Columns[:visible] {
			names = append(names, column.Name)
		}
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
	*Present
	shapes map[ddl.Name]*ShapeChange // what is saved of the shards among the tables
}

func (c *Catalog) witness(ctx context.Context, names []ddl.Name, at checkpoint.ResumePosition) (w *witness, err error) {
	w = &witness{Catalog: c}
	if w.Present, err = ReadPresent(ctx, c.Source, names, at); err != nil || c.sourceKeys != nil {
		return w, err
	}
	ctx, cancel := context.WithTimeout(ctx, sourceAnswerTime)
	defer cancel()
	if c.sourceKeys, err = w.foreignKeys(ctx); err != nil {
		return nil, fmt.Errorf("reading the source's foreign keys: %w", err)
	}
	return w, nil
}

// confirm proves that the target's table is as the source's was, and returns the names of the columns that the source's had.
// The source is ahead, so what is compared is the target's table as the DDL in between will leave it.
func (w *witness) confirm(ctx context.Context, log *binlog.Table, d *Definition) ([]string, error) {
	name := nameOf(log)
	source := w.sourceTables[name]
	// A table that agrees with the source's present one, and with the log's number of columns, needs no look at the backlog.
	if source != nil && d.Compare(source, true) == nil && len(source.Columns)+source.hiddenColumns() == len(log.Columns) {
		return source.names(), w.confirmCascades(ctx, name, d)
	}
	past, err := w.past(ctx, name, guess{names: d.names(), compare: func(i int, now *Column) error { return d.Columns[i].compare(now) }})
	switch {
	case err != nil:
		return nil, err
	case past.problem != nil:
		return nil, differs(past.problem)
	case source == nil:
		return past.names(), nil
	}
	return past.names(), w.confirmCascades(ctx, name, d)
}

// confirmCascades accepts a difference only if DDL that is still to come may explain it. After that DDL they are compared again.
func (w *witness) confirmCascades(ctx context.Context, name ddl.Name, d *Definition) (err error) {
	if w.compareCascades(name, d.Name) == nil {
		return nil
	}
	// The source's constraints may have been read long ago.
	keys, err := w.foreignKeys(ctx)
	if err != nil {
		return err
	}
	w.sourceKeys = keys
	problem := w.compareCascades(name, d.Name)
	if problem == nil {
		return nil
	}
	involved, refersToItself := []ddl.Name{name}, false
	for _, k := range slices.Concat(w.sourceKeys[name.Folded()], w.targetKeys[d.Folded()]) {
		involved, refersToItself = append(involved, k.Child, k.Parent), refersToItself || k.Child == k.Parent
	}
	explained, err := w.Source.FindLater(ctx, w.at, func(s *ddl.Statement) bool {
		// A table's reference to itself comes and goes with the index that it refers to.
		return slices.ContainsFunc(involved, s.Changes) && (refersToItself || mayChangeForeignKeys(s))
	})
	switch {
	case err != nil || explained:
		return err
	case fault.AsStop(problem) != nil:
		return problem
	}
	return differs(problem)
}

func mayChangeForeignKeys(s *ddl.Statement) bool {
	return s.Verb != ddl.Alter || s.ForeignKeys || slices.ContainsFunc(s.Alteration().Clauses, func(c ddl.Clause) bool {
		return c.Kind == ddl.RenameTable || c.Kind == ddl.DropIndex || c.Kind == ddl.DropColumn || c.Kind == ddl.UnknownClause
	})
}

// FixRules is the way out when the rules cut a cascade.
const FixRules = "make the rules treat both tables alike"

func (w *witness) compareCascades(name, to ddl.Name) error {
	if err := w.sourceKeys.checkRules(w.Rules, name); err != nil {
		return fault.NewStop(err, FixRules)
	}
	source, target := w.sourceKeys.cascadesFrom(name, w.Rules), w.targetKeys.cascadesFrom(to, rules.Rules{})
	for _, k := range source {
		if !slices.Contains(target, k) {
			return fmt.Errorf("the cascading foreign key from %s is missing there, or has other actions", k.Child)
		}
	}
	for _, k := range target {
		if !slices.Contains(source, k) {
			return fmt.Errorf("only there does %s have a cascading foreign key to it", k.Child)
		}
	}
	return nil
}

// checkHidden handles a table or columns that the source does not list: they have been dropped since, or the account cannot see them.
func (w *witness) checkHidden(ctx context.Context, log *binlog.Table) error {
	listed := w.sourceTables[nameOf(log)]
	if listed != nil && len(listed.Columns)+listed.hiddenColumns() >= len(log.Columns) {
		return nil
	}
	if log.Columns[0].Name != "" {
		return nil // the log says enough
	}
	_, err := server.Query(ctx, w.db, "SELECT * FROM "+nameOf(log).Quoted()+" LIMIT 0")

	if fault.IsDenial(err) || server.Errno(err) == errno.ColumnDenied {
		return fault.Stopf(fmt.Sprintf("on the source run GRANT SELECT ON %s.* TO %s, then resume", quote.Name(log.Schema), w.info.Account),
			"the source's account cannot see the table or some of its columns, so they cannot be compared with the target's")
	}
	if fault.IsRefusal(err) {
		return nil
	}
	return err
}
