package ddlexec

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/inventory"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// facts answers the rules' questions about one statement. It implements rules.Facts.
type facts struct {
	*Executor
	ctx context.Context
	at  checkpoint.ResumePosition // It is the position just before the statement.
	// logged is the statement.
	logged *binlog.Statement
	// effects are those of the statement, in the source's names.
	effects []ddl.Effect
	// targetObjects holds each database of the target's that has been listed.
	targetObjects map[string][]ddl.Object
	// err is the first failure to find an answer. The plan is then of no use.
	err error
}

func (f *facts) noteError(err error) { f.err = cmp.Or(f.err, err) }

func (f *facts) SourceHas(o ddl.Object) rules.Presence {
	presence, found := f.inventory.Find(o)
	if found && f.mayBeYetToBeCreated(o) {
		return rules.Unknown
	}
	if found && !f.isYetToBeCreated(o) {
		return presence
	}
	if o.Type == ddl.TriggerObject {
		o.Table = "" // The trigger's table is not known, so the account must be able to see the triggers of all tables.
	}
	return f.presenceOfUnlisted(o)
}

func (f *facts) SourceTriggers(table ddl.Name) rules.Presence {
	switch {
	case f.inventory.HasTrigger(table):
		return rules.Present
	case f.inventory.SawCreate(ddl.Object{Type: ddl.TableObject, Name: table}):
		return rules.Absent
	}
	return f.presenceOfUnlisted(ddl.Object{Type: ddl.TriggerObject, Name: table})
}

// presenceOfUnlisted says how sure it is that the source lacks an object which is not in the inventory.
func (f *facts) presenceOfUnlisted(o ddl.Object) rules.Presence {
	_, isTable := f.inventory.Find(ddl.Object{Type: ddl.TableObject, Name: o.Name})
	switch {
	case f.inventory.SawCreate(ddl.Object{Type: ddl.DatabaseObject, Name: ddl.Name{Schema: o.Schema}}), o.Type == ddl.ViewObject && isTable:
		return rules.Absent
	case !f.inventory.IsPastFirstListing(f.at) && f.mayBeDroppedLater(o):
		return rules.Unknown
	case !f.inventory.CanSee(o):
		return rules.Hidden
	}
	return rules.Absent
}

func (f *facts) mayBeDroppedLater(o ddl.Object) bool {
	if !slices.Contains([]ddl.ObjectType{ddl.DatabaseObject, ddl.TableObject, ddl.ViewObject, ddl.TriggerObject}, o.Type) {
		return true // The look-ahead does not follow routines and events.
	}
	later, err := f.Source.FindLater(f.ctx, f.at, func(s *ddl.Statement) bool { return s.Removes(o) })
	f.noteError(err)
	return later
}

func (f *facts) SourceTables(to ddl.Name) []ddl.Name { return f.inventory.Tables(to) }

func (f *facts) IsMemoryTable(name ddl.Name) bool {
	present, err := schema.ReadPresent(f.ctx, f.Source, []ddl.Name{name}, f.at)
	if err != nil {
		f.noteError(err)
		return false
	}
	table := present.Table(name)
	if table != nil {
		return table.Engine == "MEMORY"
	}
	// The source has dropped it since, or hides it. A person seldom spells a DELETE as the server does.
	m := f.Rules.Map(name)
	if m.LeftOut != "" {
		return !f.inventory.HasTrigger(name)
	}
	onTarget := f.Target.Stored(m.To)
	found, err := schema.Describe(f.ctx, f.Target.DB, []ddl.Name{onTarget})
	f.noteError(err)
	return found[onTarget] != nil && found[onTarget].Engine == "MEMORY"
}

func (f *facts) TargetObjects(database string) []ddl.Object {
	objects, isListed := f.targetObjects[database]
	if isListed {
		return objects
	}
	all, err := inventory.ListDatabase(f.ctx, f.Target.DB, f.Target.Stored(ddl.Name{Schema: database}).Schema)
	f.noteError(err)
	for _, o := range all {
		if o.Type != ddl.TriggerObject {
			objects = append(objects, o.Object)
		}
	}
	if f.targetObjects == nil {
		f.targetObjects = map[string][]ddl.Object{}
	}
	f.targetObjects[database] = objects
	return objects
}

func (f *facts) TargetTrigger(name ddl.Name) ddl.Name {
	rows, err := server.Query(f.ctx, f.Target.DB, "SELECT trigger_name, event_object_table FROM information_schema.triggers WHERE trigger_schema = _utf8mb4 "+
		target.Literal(f.Target.Stored(name).Schema))
	f.noteError(err)
	var host ddl.Name
	for _, row := range rows {
		// Only some servers tell the names of triggers apart by case.
		found := row.Text("trigger_name")
		if found == name.Table || host == (ddl.Name{}) && f.Target.IsMySQL(8, 0, 0) && strings.EqualFold(found, name.Table) {
			host = ddl.Name{Schema: name.Schema, Table: row.Text("event_object_table")}
		}
	}
	return host
}

func (f *facts) TargetType(name ddl.Name) ddl.ObjectType {
	name = f.Target.Stored(name)
	rows, err := server.Query(f.ctx, f.Target.DB, "SELECT table_type FROM information_schema.tables WHERE table_schema = _utf8mb4 "+
		target.Literal(name.Schema)+" AND table_name = _utf8mb4 "+target.Literal(name.Table))
	f.noteError(err)
	switch {
	case len(rows) == 0:
		return ""
	case rows[0].Text("table_type") == "VIEW":
		return ddl.ViewObject
	}
	return ddl.TableObject
}

func (f *facts) TargetHasRows(table ddl.Name) bool {
	rows, err := server.Query(f.ctx, f.Target.DB, "SELECT 1 FROM "+table.Quoted()+" LIMIT 1")
	if !schema.IsMissing(err) {
		f.noteError(err)
	}
	return len(rows) > 0
}
