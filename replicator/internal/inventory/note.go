package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// Note records the effects of a statement that the pipeline has passed. Created says whether the object that it creates is on the target.
func (inv *Inventory) Note(effects []ddl.Effect, created bool) {
	var renames []ddl.Effect
	for _, e := range effects {
		switch {
		case e.Type == ddl.TemporaryTable:
		case e.Action == ddl.Creates:
			inv.noteCreate(e, created)
		case e.Action == ddl.Drops:
			inv.noteDrop(e.Object)
		case e.Action == ddl.Renames:
			renames = append(renames, e)
		}
	}
	inv.noteRenames(renames)
}

func (inv *Inventory) noteCreate(e ddl.Effect, onTarget bool) {
	old, found := inv.get(e.Object)
	if found && e.Optional && !old.ListedLater {
		if old.ListedFirst {
			old.ListedFirst = false
			inv.put(e.Object, old)
		}
		return
	}
	made := entry{Created: !e.Optional, LeftOut: !onTarget}
	switch e.Type {
	case ddl.DatabaseObject:
		made.LeftOut = false
		if made.Created {
			inv.emptyDatabase(e.Schema) // The listing may have been ahead of this statement.
		}
	case ddl.TableObject:
		made.LeftOut = inv.isLeftOut(e.Name)
		if made.Created && !inv.isKept(e.Name) {
			inv.forgetTriggersOn(e.Name)
		}
	case ddl.TriggerObject:
		made.Hosts = []string{inv.key(ddl.Object{Type: ddl.TableObject, Name: e.Host}).Table}
	}
	inv.put(e.Object, made)
}

// isKept reports whether a table stays on the target after the source has dropped it.
func (inv *Inventory) isKept(table ddl.Name) bool {
	m := inv.rules.Map(table)
	e, _ := inv.get(ddl.Object{Type: ddl.TableObject, Name: table})
	return m.LeftOut == "" && m.Skips(rules.Drop) && !e.Retired
}

func (inv *Inventory) noteDrop(o ddl.Object) {
	if o.Type == ddl.DatabaseObject {
		inv.emptyDatabase(o.Schema)
	}
	if o.Type != ddl.TableObject || !inv.isKept(o.Name) {
		inv.remove(o)
	}
}

func (inv *Inventory) emptyDatabase(schema string) {
	schema = inv.key(ddl.Object{Name: ddl.Name{Schema: schema}}).Schema
	isKept := func(table string) bool { return inv.isKept(ddl.Name{Schema: schema, Table: table}) }
	for o, e := range inv.entries {
		if o.Schema != schema || isTemporary(o) {
			continue
		}
		stays := o.Type == ddl.TableObject && isKept(o.Table) || slices.ContainsFunc(e.Hosts, isKept)
		if !stays {
			inv.remove(o)
		}
	}
}

// forgetTriggersOn drops the triggers that an earlier table of this name had.
func (inv *Inventory) forgetTriggersOn(table ddl.Name) {
	for _, trigger := range inv.triggersOn(table) {
		if len(inv.entries[trigger].Hosts) == 1 {
			inv.remove(trigger)
		}
	}
}

// noteRenames takes all of a statement's renames together, since they can swap names.
func (inv *Inventory) noteRenames(renames []ddl.Effect) {
	moved := map[ddl.Object]entry{}
	for _, e := range renames {
		from := e.Object
		to := ddl.Object{Type: e.Type, Name: e.To}
		if e.Type == ddl.TableObject && inv.renamesView(e) {
			from.Type = ddl.ViewObject
			to.Type = ddl.ViewObject
		}
		renamed, _ := inv.get(from)
		renamed.ListedLater = false
		renamed.ListedFirst = false
		if to.Type == ddl.TableObject {
			// A table that is retired keeps its name on the target only if it had a table of its own there.
			hadNoTable := inv.isLeftOut(e.Name) || inv.rules.IsShard(e.Name, inv.indexed)
			renamed.Retired = rules.Retires(e)
			renamed.LeftOut = inv.isLeftOut(e.To) || renamed.Retired && hadNoTable
			renamed.Alters = nil
			inv.moveTriggers(e.Name, e.To)
		}
		moved[to] = renamed
		inv.remove(from)
	}
	for o, e := range moved {
		inv.put(o, e)
	}
}

func (inv *Inventory) renamesView(e ddl.Effect) bool {
	_, isTable := inv.get(e.Object)
	_, wasView := inv.get(ddl.Object{Type: ddl.ViewObject, Name: e.Name})
	_, becomesView := inv.get(ddl.Object{Type: ddl.ViewObject, Name: e.To})
	_, becomesTable := inv.get(ddl.Object{Type: ddl.TableObject, Name: e.To})
	return !isTable && !becomesTable && (wasView || becomesView)
}

// moveTriggers lets a table's triggers follow it. They keep the old name too, since the listing may have been ahead of the rename.
func (inv *Inventory) moveTriggers(from, to ddl.Name) {
	host := inv.key(ddl.Object{Type: ddl.TableObject, Name: to}).Table
	for _, trigger := range inv.triggersOn(from) {
		e := inv.entries[trigger]
		if !slices.Contains(e.Hosts, host) {
			e.Hosts = append(slices.Clone(e.Hosts), host)
			inv.put(trigger, e)
		}
	}
}

// Session is a connection to one server of the source's topology.
type Session struct{ ServerID, Thread uint32 }

// temporary is a temporary table as an object. Each session has its own.
func (s Session) temporary(name ddl.Name) ddl.Object {
	return ddl.Object{Type: ddl.ObjectType(fmt.Sprintf("%s %d-%d", ddl.TemporaryTable, s.ServerID, s.Thread)), Name: name}
}

func isTemporary(o ddl.Object) bool {
	return strings.HasPrefix(string(o.Type), string(ddl.TemporaryTable))
}

// IsTemporary reports whether a session has a temporary table of this name. Only a session that logs statements is known to.
func (inv *Inventory) IsTemporary(s Session, name ddl.Name) bool {
	_, found := inv.get(s.temporary(name))
	return found
}

// NoteTemporary records the effects of a statement on a session's temporary tables.
func (inv *Inventory) NoteTemporary(s Session, effects []ddl.Effect) {
	for _, e := range effects {
		if e.Action == ddl.Drops || e.Action == ddl.Renames {
			inv.remove(s.temporary(e.Name))
		}
	}
	for _, e := range effects {
		switch e.Action {
		case ddl.Creates:
			inv.put(s.temporary(e.Name), entry{})
		case ddl.Renames:
			inv.put(s.temporary(e.To), entry{})
		}
	}
}
