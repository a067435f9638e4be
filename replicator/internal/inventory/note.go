package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// Note records the effects of a statement that the pipeline has passed. Created says whether the object that it creates is on the target.
func (v *Inventory) Note(effects []ddl.Effect, created bool) {
	var renames []ddl.Effect
	for _, e := range effects {
		switch {
		case e.Type == ddl.TemporaryTable:
		case e.Action == ddl.Creates:
			v.noteCreate(e, created)
		case e.Action == ddl.Drops:
			v.noteDrop(e.Object)
		case e.Action == ddl.Renames:
			renames = append(renames, e)
		}
	}
	v.noteRenames(renames)
}

func (v *Inventory) noteCreate(e ddl.Effect, onTarget bool) {
	old, found := v.get(e.Object)
	if found && e.Optional && !old.ListedLater {
		return
	}
	made := entry{Created: !e.Optional, LeftOut: !onTarget}
	switch e.Type {
	case ddl.DatabaseObject:
		made.LeftOut = false
		if made.Created {
			v.emptyDatabase(e.Schema) // The listing may have been ahead of this statement.
		}
	case ddl.TableObject:
		made.LeftOut = v.isLeftOut(e.Name)
		if made.Created && !v.isKept(e.Name) {
			v.forgetHost(e.Name)
		}
	case ddl.TriggerObject:
		made.Hosts = []string{v.key(ddl.Object{Type: ddl.TableObject, Name: e.Host}).Table}
	}
	v.put(e.Object, made)
}

// isKept reports whether a table stays on the target after the source has dropped it.
func (v *Inventory) isKept(table ddl.Name) bool {
	m := v.rules.Map(table)
	e, _ := v.get(ddl.Object{Type: ddl.TableObject, Name: table})
	return m.LeftOut == "" && m.Skips(rules.Drop) && !e.Retired
}

func (v *Inventory) noteDrop(o ddl.Object) {
	if o.Type == ddl.DatabaseObject {
		v.emptyDatabase(o.Schema)
	}
	if o.Type != ddl.TableObject || !v.isKept(o.Name) {
		v.remove(o)
	}
}

func (v *Inventory) emptyDatabase(schema string) {
	schema = v.key(ddl.Object{Name: ddl.Name{Schema: schema}}).Schema
	isKept := func(table string) bool { return v.isKept(ddl.Name{Schema: schema, Table: table}) }
	for o, e := range v.entries {
		if o.Schema != schema || isTemporary(o) {
			continue
		}
		stays := o.Type == ddl.TableObject && isKept(o.Table) || slices.ContainsFunc(e.Hosts, isKept)
		if !stays {
			v.remove(o)
		}
	}
}

// forgetHost drops the triggers that an earlier table of this name had.
func (v *Inventory) forgetHost(table ddl.Name) {
	for _, trigger := range v.triggersOn(table) {
		if len(v.entries[trigger].Hosts) == 1 {
			v.remove(trigger)
		}
	}
}

// noteRenames takes all of a statement's renames together, since they can swap names.
func (v *Inventory) noteRenames(renames []ddl.Effect) {
	moved := map[ddl.Object]entry{}
	for _, e := range renames {
		from := e.Object
		to := ddl.Object{Type: e.Type, Name: e.To}
		if e.Type == ddl.TableObject && v.renamesView(e) {
			from.Type = ddl.ViewObject
			to.Type = ddl.ViewObject
		}
		renamed, _ := v.get(from)
		renamed.ListedLater = false
		if to.Type == ddl.TableObject {
			// A table that is retired keeps its name on the target only if it had a table of its own there.
			hadNoTable := v.isLeftOut(e.Name) || v.rules.IsShard(e.Name, v.indexed)
			renamed.Retired = rules.Retires(e)
			renamed.LeftOut = v.isLeftOut(e.To) || renamed.Retired && hadNoTable
			renamed.Alters = nil
			v.addHost(e.Name, e.To)
		}
		moved[to] = renamed
		v.remove(from)
	}
	for o, e := range moved {
		v.put(o, e)
	}
}

func (v *Inventory) renamesView(e ddl.Effect) bool {
	_, isTable := v.get(e.Object)
	_, wasView := v.get(ddl.Object{Type: ddl.ViewObject, Name: e.Name})
	_, becomesView := v.get(ddl.Object{Type: ddl.ViewObject, Name: e.To})
	_, becomesTable := v.get(ddl.Object{Type: ddl.TableObject, Name: e.To})
	return !isTable && !becomesTable && (wasView || becomesView)
}

// addHost lets a table's triggers follow it. They keep the old name too, since the listing may have been ahead of the rename.
func (v *Inventory) addHost(from, to ddl.Name) {
	host := v.key(ddl.Object{Type: ddl.TableObject, Name: to}).Table
	for _, trigger := range v.triggersOn(from) {
		e := v.entries[trigger]
		if !slices.Contains(e.Hosts, host) {
			e.Hosts = append(slices.Clone(e.Hosts), host)
			v.put(trigger, e)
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
func (v *Inventory) IsTemporary(s Session, name ddl.Name) bool {
	_, found := v.get(s.temporary(name))
	return found
}

// NoteTemporary records the effects of a statement on a session's temporary tables.
func (v *Inventory) NoteTemporary(s Session, effects []ddl.Effect) {
	for _, e := range effects {
		if e.Action == ddl.Drops || e.Action == ddl.Renames {
			v.remove(s.temporary(e.Name))
		}
	}
	for _, e := range effects {
		switch e.Action {
		case ddl.Creates:
			v.put(s.temporary(e.Name), entry{})
		case ddl.Renames:
			v.put(s.temporary(e.To), entry{})
		}
	}
}
