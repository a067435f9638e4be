package copier

import (
	"context"
	"slices"

	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// The target has every table from the copy's start on, so the stream runs DDL on them as on any pipeline's.
// Most DDL does to a part of the rows what it did to all of them. This file is about the rest.

// BeforeDDL implements apply.Copy. After a crash it may be called again for a statement that has run, and then does nothing.
func (c *Copier) BeforeDDL(ctx context.Context, s *ddl.Statement) error {
	if s.Kind != ddl.Table && s.Kind != ddl.Database || s.Type == ddl.TemporaryTable {
		return nil
	}
	c.passedDDL = append(c.passedDDL, s)
	if s.ForeignKeys || c.hasCascades {
		c.cascades = nil
	}
	hasNoRange := func(name ddl.Name) bool {
		_, state := c.Progress.lookUp(name)
		return state.Ranges.IsEmpty() || c.DDL.Rules.Map(name).LeftOut != ""
	}
	if spoiled := slices.DeleteFunc(c.spoiledBy(s), hasNoRange); len(spoiled) > 0 {
		return c.startAgain(ctx, "DDL cannot be applied to only some of the rows", spoiled...)
	}
	if err := c.restoreIndexes(ctx, s); err != nil {
		return err
	}
	if s.Verb == ddl.Create && c.refersToIncomplete(s) {
		return c.trackNewChild(ctx, s)
	}
	return nil
}

// spoiledBy returns the tables whose rows on the target would be wrong after a statement.
func (c *Copier) spoiledBy(s *ddl.Statement) (tables []ddl.Name) {
	subject := s.Named(ddl.Subject)
	_, state := c.Progress.lookUp(subject)
	breaksRanges := !state.Ranges.IsComplete() && !copyplan.SurvivesAlter(s.Alteration(), state.Key)
	if s.Verb == ddl.Alter && (breaksRanges || c.refersToIncomplete(s)) {
		tables = append(tables, subject)
	}
	for _, e := range s.Effects() {
		// At the end of an online schema change of a filtered table, the target moves rows from the table into the tool's copy.
		mixesRows := rules.Retires(e) && len(c.DDL.Rules.Map(e.Name).Skip) > 0 || e.Action == ddl.MovesRows || s.Named(ddl.Partner) != ddl.Name{}
		if mixesRows && slices.ContainsFunc(s.Refs, c.lacksRows) {
			tables = nil
			for _, ref := range s.Refs {
				if ref.Role != ddl.NewName && !slices.Contains(tables, ref.Name) {
					tables = append(tables, ref.Name)
				}
			}
		}
	}
	return tables
}

func (c *Copier) lacksRows(ref ddl.Ref) bool {
	m := c.DDL.Rules.Map(ref.Name)
	return m.LeftOut == "" && c.Progress.lacksRows(m.To)
}

// refersToIncomplete reports whether a statement adds a foreign key to a table that lacks rows on the target.
func (c *Copier) refersToIncomplete(s *ddl.Statement) bool {
	return slices.ContainsFunc(s.Refs, func(ref ddl.Ref) bool { return ref.Role == ddl.Parent && c.lacksRows(ref) })
}

// trackNewChild has a new table copied after its parent. If the stream filled it, cascades from the parent's missing rows would be lost.
func (c *Copier) trackNewChild(ctx context.Context, s *ddl.Statement) error {
	name := s.Named(ddl.Subject)
	m := c.DDL.Rules.Map(name)
	if m.LeftOut != "" {
		return nil
	}
	hasRows, err := HasRows(ctx, c.Target, m.To)
	mayExist := s.Guarded() || m.Skips(rules.Drop)
	if err != nil || hasRows && mayExist {
		return err
	}
	return c.save(ctx, []*table{c.track(name)}, (*tableState).forgetRows)
}

// AfterDDL implements apply.Copy. The progress of a table follows it through a rename, and goes with its drop.
func (c *Copier) AfterDDL(s *ddl.Statement, effects []ddl.Effect) (statements []string) {
	p := c.Progress
	if slices.ContainsFunc(effects, c.retiresShard) {
		return nil // The shard keeps its name, and its rows stay in the merged table.
	}
	renamed := map[ddl.Name]tableState{}
	for _, e := range effects {
		for _, t := range c.removedBy(e) {
			_, state := p.lookUp(t.name)
			p.remove(t.name)
			statements = append(statements, p.deleteTable(t.name))
			switch {
			case s.Replaces && s.Kind == ddl.Table && c.refersToIncomplete(s):
				renamed[t.name] = tableState{} // See trackNewChild.
			case e.Action == ddl.Renames && c.DDL.Rules.Map(e.To).LeftOut == "":
				renamed[e.To] = state
			}
		}
	}
	for name, state := range renamed {
		p.put(name, state)
		statements = append(statements, p.saveTable(name, state))
	}
	return statements
}

// retiresShard reports whether an effect ends an online schema change of a shard.
func (c *Copier) retiresShard(e ddl.Effect) bool {
	return rules.Retires(e) && (c.DDL.Rules.Map(e.Name).Merged || c.DDL.Rules.IsShard(e.Name, c.DDL.Inventory().Tables))
}

// removedBy returns the tables that an effect takes their names from.
func (c *Copier) removedBy(e ddl.Effect) []*table {
	t, _ := c.Progress.lookUp(e.Name)
	switch {
	case e.Action != ddl.Drops && e.Action != ddl.Renames:
	case e.Type == ddl.DatabaseObject:
		return c.Progress.where(func(t *table) bool { return t.name.Schema == e.Schema })
	case e.Type == ddl.TableObject && t != nil:
		return []*table{t}
	}
	return nil
}
