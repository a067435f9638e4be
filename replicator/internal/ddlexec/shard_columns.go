package ddlexec

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
)

const (
	fixShard       = "make the change on the merged table by hand unless it is there already, then skip this transaction"
	fixShardValues = "on the target, copy that column's values for this shard's rows from the source, then skip this transaction"
)

// merger works out what an ALTER of one shard means for the merged table. It asks no server.
//
// The merged table must hold the rows of every shard. So it gains a column or a wider type with the first shard,
// and loses a column with the last.
type merger struct {
	statement *ddl.Statement
	strict    bool // In strict mode, the statement would have failed rather than change a value.
	online    bool // An online schema change ran the statement on a copy of the shard.
	shard     ddl.Name
	table     *schema.Definition
	hasRows   bool
	// existing are the merged table's columns, and wanted are the shard's after the statement.
	existing, wanted shownColumns
	indexes          mergedIndexes
	// before and after hold the shapes of all the shards.
	before map[ddl.Name]schema.Shape
	after  map[ddl.Name]*schema.Shape

	clauses []string // These are the clauses for the merged table.
	dropped []string // These are the columns that the clauses drop, in lower case.
	stop    *fault.Stop
}

// stopf notes the first reason to stop. The rest of the statement must still reach the shapes.
func (m *merger) stopf(fix, format string, args ...any) {
	if m.stop == nil {
		m.stop = fault.Stopf(fix, "the routes merge it into %s, and "+format, append([]any{m.table.Name}, args...)...)
	}
}

func (m *merger) merge() {
	clauses := m.statement.Alteration().Clauses
	before := m.before[m.shard]
	m.after = map[ddl.Name]*schema.Shape{}
	for shard, shape := range m.before {
		m.after[shard] = new(shape.Clone())
	}
	m.after[m.shard] = new(before.Altered(clauses))
	if m.statement.Alteration().Ignore {
		m.stopf(fixShard, "ALTER IGNORE may have deleted some of the shard's rows")
	}
	if m.online {
		m.checkOnlineChange(clauses)
	}
	// A server drops first, so that a statement can add a column of the same name.
	for _, c := range clauses {
		i := before.Named(c.Name)
		if c.Kind == ddl.DropColumn && i >= 0 {
			m.dropColumn(before.Columns[i].Target)
		}
	}
	for _, c := range clauses {
		m.mergeClause(c)
	}
	for _, c := range clauses {
		if c.Kind == ddl.ConvertCharset {
			m.convertCharset(c)
		}
	}
}

func (m *merger) mergeClause(c ddl.Clause) {
	before := m.before[m.shard]
	had := before.Named(c.Name)
	switch c.Kind {
	case ddl.AddColumn:
		if had < 0 || !c.Optional {
			m.addColumn(c)
		}
	case ddl.ChangeColumn, ddl.RenameColumn, ddl.SetDefault:
		if had >= 0 {
			m.changeColumn(c, before.Columns[had])
		} else if !c.Optional {
			m.stopf(fixShard, "the statement changes column %s, which the shard did not have before it", c.Name)
		}
	case ddl.AddIndex:
		m.addIndex(c)
	case ddl.DropIndex:
		m.dropIndex(c)
	case ddl.RenameIndex:
		m.renameIndex(c)
	case ddl.TableOption:
		// One shard's counter is not the merged table's, and one shard's rebuild is no reason to rebuild all.
		if !slices.Contains([]string{"AUTO_INCREMENT", "ENGINE", "FORCE"}, c.Name) {
			m.clauses = append(m.clauses, c.Text)
		}
	case ddl.Visibility:
		m.clauses = append(m.clauses, c.Text)
	case ddl.DropColumn, ddl.ConvertCharset, ddl.Hint, ddl.OrderBy:
	default:
		m.stopf(fixShard, "only changes to columns, indexes and table options can be merged")
	}
}

// others returns the new shapes of the other shards.
func (m *merger) others() (shapes []*schema.Shape) {
	for shard, shape := range m.after {
		if shard != m.shard {
			shapes = append(shapes, shape)
		}
	}
	return shapes
}

func (m *merger) setStaleOnOthers(column string, stale bool) {
	for _, other := range m.others() {
		other.SetStale(column, stale)
	}
}

func (m *merger) dropColumn(column string) {
	inUse := slices.ContainsFunc(m.others(), func(other *schema.Shape) bool { return other.Feeding(column) >= 0 })
	m.after[m.shard].SetStale(column, inUse)
	key := m.table.Key()
	isDropped := func(i int) bool { return strings.EqualFold(m.table.Columns[i].Name, column) }
	if key != nil && slices.ContainsFunc(key.Columns, isDropped) {
		m.stopf(fixShard, "the statement drops column %s, which is part of that table's key", column)
	}
	if !inUse {
		m.setStaleOnOthers(column, false)
		m.dropped = append(m.dropped, strings.ToLower(column))
		m.clauses = append(m.clauses, "DROP COLUMN "+m.statement.Quote(column))
	}
}

// positionClause spells where a definition puts its column, in the merged table's names.
func (m *merger) positionClause(spec ddl.ColumnSpec) string {
	own := m.after[m.shard]
	if spec.First {
		return " FIRST"
	}
	i := own.Named(spec.After)
	if i >= 0 {
		return " AFTER " + m.statement.Quote(own.Columns[i].Target)
	}
	return ""
}

// noteType gives one of the shard's columns the type that the trial showed.
func (m *merger) noteType(name string) (shownColumn, bool) {
	own := m.after[m.shard]
	wanted, tried := m.wanted.get(name)
	i := own.Named(name)
	if i >= 0 {
		own.Columns[i].Type = wanted.Type
		own.Columns[i].Nullable = wanted.nullable
	}
	return wanted, tried
}

func (m *merger) addColumn(c ddl.Clause) {
	own := m.after[m.shard]
	spec := c.Column
	wanted, tried := m.noteType(c.Name)
	existing, exists := m.existing.get(c.Name)
	wasStale := own.IsStale(c.Name)
	own.SetStale(c.Name, false)
	// Only a literal is the same whenever a shard gets it.
	isComputed := spec.Default != nil && !spec.Default.IsConstant()
	varies := isComputed || strings.Contains(strings.ToUpper(wanted.defaultValue), "DEFAULT CURRENT_TIMESTAMP")
	switch {
	case !tried:
	case spec.AutoIncrement || spec.RowPeriod:
		m.stopf(fixFill, "each shard numbers new column %s by itself", c.Name)
	case m.clashesWithRename(c):
		m.stopf(fixShard, "new column %s may be confused with one that only some shards have renamed", c.Name)
	case !exists || slices.Contains(m.dropped, strings.ToLower(c.Name)):
		m.clauses = append(m.clauses, "ADD COLUMN "+m.statement.Quote(c.Name)+" "+spec.Text+m.positionClause(spec))
	case !wanted.Fits(existing.Type) || wanted.nullable && !existing.nullable:
		m.stopf(fixShard, "the shard adds column %s with a type that differs from the one there", c.Name)
	case m.hasRows && varies:
		m.stopf(fixShardValues, "the default of column %s is not a constant, so the shard's rows have other values there than the shard gave them", c.Name)
	case m.hasRows && spec.SelfUpdating:
		m.stopf(fixShardValues, "column %s has ON UPDATE, so the target may have set it in the rows that the shard updated before it had the column", c.Name)
	case m.hasRows && (wasStale || wanted.defaultValue != existing.defaultValue):
		m.stopf(fixShardValues, "the shard's rows there already have values in column %s, from another default or from before the shard dropped it", c.Name)
	default:
		own.SetStale(c.Name, wanted.defaultValue != existing.defaultValue)
	}
}

// clashesWithRename reports whether a new column's name, or its expression, could refer to a column that only some shards have renamed.
func (m *merger) clashesWithRename(c ddl.Clause) bool {
	isRenamedElsewhere := func(column schema.ShardColumn) bool { return column.Name != column.Target }
	if computes(c) && slices.ContainsFunc(m.after[m.shard].Columns, isRenamedElsewhere) {
		return true
	}
	hasAsOldName := func(other *schema.Shape) bool { return other.Named(c.Name) >= 0 && other.Feeding(c.Name) < 0 }
	before := m.before[m.shard]
	isNewNameOfOwnColumn := before.Feeding(c.Name) >= 0 && before.Named(c.Name) < 0
	return slices.ContainsFunc(m.others(), hasAsOldName) || isNewNameOfOwnColumn
}

func (m *merger) changeColumn(c ddl.Clause, old schema.ShardColumn) {
	name := m.renameColumn(old, c.NewName)
	from := m.statement.Quote(old.Target)
	to := m.statement.Quote(name)
	if c.Kind == ddl.RenameColumn {
		if name != old.Target {
			m.clauses = append(m.clauses, "RENAME COLUMN "+from+" TO "+to)
		}
		return
	}
	existing, _ := m.existing.get(old.Target)
	wanted, tried := m.wanted.get(c.NewName)
	takesDefinition := true
	if c.Kind == ddl.ChangeColumn {
		m.noteType(c.NewName)
		takesDefinition = tried && m.mayRedefine(c, old, name)
	}
	switch {
	case !takesDefinition && name != old.Target:
		m.stopf(fixShard, "the statement renames column %s and gives it a type that the other shards do not fit", c.Name)
	case c.Kind == ddl.SetDefault:
		m.clauses = append(m.clauses, "ALTER COLUMN "+from+" "+c.Column.Text)
	case takesDefinition:
		m.clauses = append(m.clauses, "CHANGE COLUMN "+from+" "+to+" "+c.Column.Text+m.positionClause(c.Column))
	}
	m.after[m.shard].SetStale(name, !takesDefinition && wanted.defaultValue != existing.defaultValue)
	if takesDefinition && wanted.defaultValue != existing.defaultValue {
		m.setStaleOnOthers(name, true)
	}
}

// renameColumn returns the name that a shard's column will have in the merged table. The first shard to rename it decides.
func (m *merger) renameColumn(old schema.ShardColumn, newName string) string {
	if strings.EqualFold(newName, old.Name) && old.Name != old.Target || newName == old.Target {
		return old.Target
	}
	if old.Name != old.Target || m.table.Has(newName) && !strings.EqualFold(newName, old.Target) {
		m.stopf(fixShard, "the statement renames column %s to %s, which conflicts with another shard's names", old.Name, newName)
		return old.Target
	}
	for _, shape := range m.after {
		i := shape.Feeding(old.Target)
		if i >= 0 {
			shape.Columns[i].Target = newName
		}
		stale := shape.IsStale(old.Target)
		shape.SetStale(old.Target, false)
		shape.SetStale(newName, stale)
	}
	return newName
}

// mayRedefine reports whether the merged table can take a column's new definition now. If not, a later shard will bring it.
func (m *merger) mayRedefine(c ddl.Clause, old schema.ShardColumn, name string) bool {
	existing, _ := m.existing.get(old.Target)
	wanted, _ := m.wanted.get(c.NewName)
	replacesNulls := old.Nullable && !wanted.nullable && (!m.strict || c.Column.Type == "timestamp" || c.Column.AutoIncrement)
	if old.Charset != "" && wanted.Charset != "" && old.Charset != wanted.Charset && !old.Fits(wanted.Type) {
		m.stopf(fixShardCharset, "truelag cannot convert the values of column %s from %s to %s", c.Name, old.Charset, wanted.Charset)
		return false
	}
	if !old.Fits(wanted.Type) || replacesNulls || c.Column.Generated != nil || m.table.Column(old.Target).Generated {
		m.stopf(fixShard+"; and copy the column's values for this shard's rows if they changed",
			"the new definition of column %s is not only wider, so it may have changed the shard's values", c.Name)
		return false
	}
	othersFit := !slices.ContainsFunc(m.others(), func(other *schema.Shape) bool {
		i := other.Feeding(name)
		if i < 0 { // That shard's rows have the column's default, or old values.
			return !existing.Fits(wanted.Type) || existing.nullable && !wanted.nullable
		}
		return !other.Columns[i].Fits(wanted.Type) || other.Columns[i].Nullable && !wanted.nullable
	})
	if !othersFit && (!wanted.Fits(existing.Type) || wanted.nullable && !existing.nullable) {
		m.stopf(fixShard, "no definition of column %s holds both this shard's values and the others'", c.Name)
	}
	// A definition with UNIQUE or CHECK in it would add another for each shard.
	repeats := c.Column.Constrained && wanted == existing && name == old.Target
	return othersFit && !repeats
}
