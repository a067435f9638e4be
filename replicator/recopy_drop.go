package replicator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/copier"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// This file decides what a recopy drops from the target, and what it must not drop.

// droppable lists what the pipeline has put on the target, so that what the source has dropped since goes too.
// It leaves out what the config's rules no longer replicate, and the tables in which a filter keeps rows.
func (p *Pipeline) droppable(owned ownership) []ddl.Object {
	return slices.DeleteFunc(owned.list(), func(o ddl.Object) bool { return p.mustStay(owned, o) })
}

func (p *Pipeline) mustStay(owned ownership, o ddl.Object) bool {
	if o.Type != ddl.TableObject {
		return !p.options.Rules.TakesFrom(o.Schema)
	}
	sources := owned.sourcesOf(o.Name)
	if len(sources) == 0 {
		sources = p.options.Rules.Origins(o.Name)
	}
	return len(sources) == 0 || slices.ContainsFunc(sources, func(table ddl.Name) bool {
		m := p.options.Rules.Map(table)
		return m.LeftOut != "" || m.Merged || m.KeepsRows() || owned.target.Stored(m.To) != o.Name
	})
}

// checkReplaceable returns an error if dropping the target's table of any of the source's would lose rows for good,
// or if the table could not be filled again.
func (p *Pipeline) checkReplaceable(ctx context.Context, to *target.Server, owned ownership, tables []ddl.Name) error {
	places := map[ddl.Name]bool{}
	for _, table := range tables {
		m := p.options.Rules.Map(table)
		places[m.To.Folded()] = true
		const isFresh = false
		why, err := copier.WhyIrreplaceable(ctx, to, m, isFresh, p.otherRules(to))
		if err == nil && why == "" && (owned.isNewToTarget(table, m.To) || namesOwnTable(p.presentStop(), m.To)) {
			var hasRows bool
			if hasRows, err = copier.HasRows(ctx, to, m.To); hasRows {
				why = "the target has a table of its own by that name"
			}
		}
		if err != nil {
			return err
		}
		if why != "" {
			return fmt.Errorf("table %s is not dropped, because %s; save those rows, empty or rename it on the target, and try again", m.To, why)
		}
	}
	return checkNoOwnCascade(ctx, to, owned, places)
}

// checkNoOwnCascade refuses a parent of one of the target's own tables. The pipeline would stop at that parent's first row.
// The names in places are in lower case.
func checkNoOwnCascade(ctx context.Context, to *target.Server, owned ownership, places map[ddl.Name]bool) error {
	keys, err := schema.ReadForeignKeys(ctx, to.DB)
	if err != nil {
		return fmt.Errorf("reading the target's foreign keys: %w", err)
	}
	for place := range places {
		for _, k := range keys[place] {
			if k.Cascades() && !places[k.Child.Folded()] && !owned.hasTable(k.Child) {
				return fmt.Errorf("table %s is not dropped, because the target's own table %s has a cascading foreign key to it; "+
					"drop that foreign key, and try again", k.Parent, k.Child)
			}
		}
	}
	return nil
}

// meetsOwnTable reports whether the source has made a table under a name that is taken on the target.
func meetsOwnTable(stop *fault.Stop) bool { return server.Errno(stop.Cause) == errno.TableExists }

// namesOwnTable reports whether a table is the one that such a Stop has met. Of a RENAME's tables, only the target's error says which it is.
func namesOwnTable(stop *fault.Stop, table ddl.Name) bool {
	return stop != nil && meetsOwnTable(stop) && strings.Contains(strings.ToLower(stop.Cause.Error()), "'"+table.Folded().Table+"'")
}
