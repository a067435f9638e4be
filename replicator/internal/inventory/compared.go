package inventory

import (
	"context"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// A table on the target is compared with the source's present one. That proves little about the columns
// which an ALTER in the backlog has changed there already. This file tells whether an ALTER was such a one.

// comparison is a run's first comparison of a table's columns with the source's.
type comparison struct {
	// end is where the source's binlog ended just after it. It is nil if that is unknown.
	end *position.Position
}

// NoteCompared records that some tables have just been compared with the source's.
func (inv *Inventory) NoteCompared(ctx context.Context, source schema.Source, tables []*binlog.Table, byGTID bool) {
	var now *comparison
	for _, table := range tables {
		o := inv.key(ddl.Object{Type: ddl.TableObject, Name: ddl.Name{Schema: table.Schema, Table: table.Name}})
		e, found := inv.entries[o]
		if !found || e.LeftOut || e.compared != nil || e.hasLoggedDefinition() {
			continue
		}
		if now == nil {
			now = comparisonNow(ctx, source, byGTID)
			inv.lastCompared = now
		}
		e.compared = now
		if table.Columns[0].Name != "" {
			// The binlog describes the columns in full, so no statement has come between.
			e.compared = &comparison{end: &position.Position{}}
		}
		inv.entries[o] = e
	}
}

// comparisonNow ignores errors: without the end, the pipeline is only more careful.
func comparisonNow(ctx context.Context, source schema.Source, byGTID bool) *comparison {
	db, info, err := source.Connect(ctx)
	if err != nil {
		return &comparison{}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	end, _ := readEnd(ctx, db, info, byGTID)
	return &comparison{end: end}
}

// WasComparedBefore reports whether a table's rows were written to columns that are proved to be as the source had them
// before the statement at a position.
func (inv *Inventory) WasComparedBefore(table ddl.Name, at checkpoint.ResumePosition) bool {
	e, _ := inv.get(ddl.Object{Type: ddl.TableObject, Name: table})
	end := inv.listedAt // Each comparison by an earlier run came before this.
	if e.compared != nil {
		end = e.compared.end
	}
	return e.hasLoggedDefinition() || end != nil && at.Covers(*end)
}

// WereAllComparedBefore reports whether the source ran the statement at a position only after each table so far had been compared.
func (inv *Inventory) WereAllComparedBefore(at checkpoint.ResumePosition) bool {
	end := inv.listedAt
	if inv.lastCompared != nil {
		end = inv.lastCompared.end
	}
	return end != nil && at.Covers(*end)
}

// HasLoggedDefinition reports whether the target got all of a table's definition from the binlog.
func (inv *Inventory) HasLoggedDefinition(table ddl.Name) bool {
	e, _ := inv.get(ddl.Object{Type: ddl.TableObject, Name: table})
	return e.hasLoggedDefinition()
}

func (e entry) hasLoggedDefinition() bool { return e.Created && !e.Like }

// NoteModel records that a statement has created a table like one whose definition did not come from the binlog. Call it after Note.
func (inv *Inventory) NoteModel(s *ddl.Statement) {
	name := s.Named(ddl.Model)
	model, _ := inv.get(ddl.Object{Type: ddl.TableObject, Name: name})
	table := ddl.Object{Type: ddl.TableObject, Name: s.Named(ddl.Subject)}
	e, found := inv.get(table)
	if name != (ddl.Name{}) && found && !model.hasLoggedDefinition() {
		e.Like = true
		inv.put(table, e)
	}
}
