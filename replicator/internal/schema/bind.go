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

// FixTable is the remedy when the two sides disagree on a table.
const FixTable = "make the target's table like the source's, then resume; or exclude the table"

// differs returns the Stop for a table on which the two sides disagree.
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
func (c *Catalog) bind(ctx context.Context, log *binlog.Table, b *Binding, cr *comparer) (err error) {
	k := c.tables[b.To]
	if k == nil {
		return CheckWritable(c.Target, b.To, nil)
	}
	if err := CheckWritable(c.Target, b.To, k.definition); err != nil {
		return err
	}
	if err := cr.checkHidden(ctx, log); err != nil {
		return err
	}
	isShard := b.Merged || cr.shapes[nameOf(log)] != nil || len(c.Shapes.Shards(b.To)) > 1
	if isShard {
		if b.reshaping, err = cr.reshapingFor(ctx, log, k.definition); err != nil {
			return err
		}
	}
	if b.reshaping != nil {
		b.Table = c.table(k, b.reshaping.To, b.reshaping.columns)
	} else {
		b.Table, err = cr.bindUnchanged(ctx, log, k)
	}
	if err != nil {
		return err
	}
	if b.Table, err = cr.withTraits(ctx, b.Table, nameOf(log), cr.sourceTables[nameOf(log)]); err != nil {
		return err
	}
	return c.Writer.Accept(b.Table)
}

// bindUnchanged binds rows that the target's table takes as they are, with no reshaping.
func (cr *comparer) bindUnchanged(ctx context.Context, log *binlog.Table, k *cachedTable) (*Table, error) {
	d := k.definition
	names, err := cr.confirm(ctx, log, d)
	if err != nil {
		return nil, err
	}
	columns, err := cr.columns(log, d, cr.sourceTables[nameOf(log)], names)
	log = d.withScales(log, columns)
	for i, column := range columns {
		if err == nil {
			err = d.Columns[column].compareLogged(log, i, cr.Target, cr.Writer.NamesColumns())
		}
	}
	if err != nil {
		return nil, differs(err)
	}
	return cr.table(k, log, columns), nil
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

// comparer compares the target's tables with the source's current ones. The binlog alone cannot show swapped
// columns, reordered ENUM members or a missing cascade, and on some servers not even a sign or a character set.
type comparer struct {
	*Catalog
	*Present
	shapes map[ddl.Name]*ShapeChange // This is what is saved of those tables that are shards.
	// unprovedChildren collects the UnprovedChildren of the table that is being bound.
	unprovedChildren []ddl.Name
}

// newComparer reads some of the source's tables, and the source's foreign keys unless they are cached.
func (c *Catalog) newComparer(ctx context.Context, names []ddl.Name, at checkpoint.ResumePosition) (*comparer, error) {
	present, err := ReadPresent(ctx, c.Source, names, at)
	if err != nil {
		return nil, err
	}
	cr := &comparer{Catalog: c, Present: present}
	if c.sourceKeys != nil {
		return cr, nil
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	if c.sourceKeys, err = cr.foreignKeys(ctx); err != nil {
		return nil, fmt.Errorf("reading the source's foreign keys: %w", err)
	}
	return cr, nil
}

// confirm proves that the target's table is as the source's was, and returns the names of the columns that the source's had.
// The source is ahead, so what is compared is the target's table as the DDL in between will leave it.
func (cr *comparer) confirm(ctx context.Context, log *binlog.Table, d *Definition) ([]string, error) {
	name := nameOf(log)
	source := cr.sourceTables[name]
	// A table that agrees with the source's present one, and with the log's number of columns, needs no look at the backlog.
	if source != nil && d.Compare(source, true) == nil && len(source.Columns)+source.hiddenColumns() == len(log.Columns) {
		return source.names(), cr.confirmCascades(ctx, name, d)
	}
	past, err := cr.reconstruct(ctx, name, assumedColumns{
		names:   d.names(),
		compare: func(i int, now *Column) error { return d.Columns[i].compare(now) },
	})
	switch {
	case err != nil:
		return nil, err
	case past.problem != nil:
		return nil, differs(past.problem)
	case source == nil:
		return past.names(), cr.doubtChildrenOfGone(ctx, name, d)
	}
	return past.names(), cr.confirmCascades(ctx, name, d)
}

// confirmCascades accepts a difference only if DDL that is still to come may explain it. After that DDL they are compared again.
func (cr *comparer) confirmCascades(ctx context.Context, name ddl.Name, d *Definition) (err error) {
	if cr.compareCascades(name, d.Name) == nil {
		return nil
	}
	// The source's constraints may have been read long ago.
	keys, err := cr.foreignKeys(ctx)
	if err != nil {
		return err
	}
	cr.sourceKeys = keys
	problem := cr.compareCascades(name, d.Name)
	if problem == nil {
		return nil
	}
	involved := slices.Concat(cr.sourceKeys.linkedTables(name), cr.targetKeys.linkedTables(d.Name))
	refersToItself := false
	for _, table := range involved {
		isToItself := func(k ForeignKey) bool { return k.Child == k.Parent }
		refersToItself = refersToItself || slices.ContainsFunc(slices.Concat(cr.sourceKeys[table], cr.targetKeys[table]), isToItself)
	}
	explained, err := cr.Source.FindLater(ctx, cr.at, func(s *ddl.Statement) bool {
		// A table's reference to itself comes and goes with the index that it refers to.
		return slices.ContainsFunc(involved, s.Changes) && (refersToItself || mayChangeForeignKeys(s))
	})
	switch {
	case err != nil:
		return err
	case explained:
		cr.doubtChildren(d, name)
		return nil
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

// FixRules is the remedy when the rules treat the parent and the child of a cascade differently.
const FixRules = "make the rules treat both tables alike"

// compareCascades returns an error unless a change of a source's table cascades as far, and in the same way, from the target's table that it goes to.
func (cr *comparer) compareCascades(name, to ddl.Name) error {
	err := cr.compareChildren(name, to)
	for _, child := range cr.sourceKeys.descendants(name) {
		if err == nil {
			err = cr.compareChildren(child, cr.Rules.Map(child).To)
		}
	}
	return err
}

// compareChildren compares the first step of those cascades.
func (cr *comparer) compareChildren(name, to ddl.Name) error {
	if err := cr.sourceKeys.checkRules(cr.Rules, name); err != nil {
		return fault.NewStop(err, FixRules)
	}
	source := cr.sourceKeys.cascadesFrom(name, cr.Rules)
	target := cr.targetKeys.cascadesFrom(to, rules.Rules{})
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

// checkHidden returns a Stop if the source's account cannot see a table or some of its columns.
// The source may also fail to list them because they have been dropped since, which is no fault.
func (cr *comparer) checkHidden(ctx context.Context, log *binlog.Table) error {
	listed := cr.sourceTables[nameOf(log)]
	if listed != nil && len(listed.Columns)+listed.hiddenColumns() >= len(log.Columns) {
		return nil
	}
	if log.Columns[0].Name != "" {
		return nil // The binlog names the columns, so the source need not.
	}
	_, err := server.Query(ctx, cr.db, "SELECT * FROM "+nameOf(log).Quoted()+" LIMIT 0")
	if fault.IsDenial(err) || server.Errno(err) == errno.ColumnDenied {
		return fault.Stopf(fmt.Sprintf("on the source run GRANT SELECT ON %s.* TO %s, then resume", quote.Name(log.Schema), cr.info.Account),
			"the source's account cannot see the table or some of its columns, so they cannot be compared with the target's")
	}
	if fault.IsRefusal(err) {
		return nil
	}
	return err
}
