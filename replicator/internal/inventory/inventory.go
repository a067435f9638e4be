// Package inventory remembers which objects the source has, as of a pipeline's position.
//
// The binlog does not say what a DROP DATABASE dropped, whose trigger a DROP TRIGGER was, or whether a table is temporary.
// So the source is listed when the pipeline starts, and each later statement updates that list. It is kept on the target,
// and changes in the same transaction as the checkpoint.
package inventory

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Inventory is the list of the source's objects. It is for one goroutine, and for one run of a pipeline.
type Inventory struct {
	target   *target.Server
	pipeline string
	// generation tells this inventory from one of an earlier checkpoint, or of other rules.
	generation uint64
	rules      rules.Rules

	entries map[ddl.Object]entry
	// tables lists the replicated tables by where they go.
	tables map[ddl.Name][]ddl.Name
	// unsaved holds the objects whose entries have changed since Save.
	unsaved   map[ddl.Object]bool
	installed bool

	// listed is set once List has run. The fields below it are known from then on.
	listed     bool
	grants     grants.Set
	foldsNames bool // The source ignores the case of names.
	// listedAt is where the source's binlog ended when this run listed it. It is nil if the account may not read that.
	listedAt *position.Position
	// lastCompared is the latest of the tables' comparisons, or nil.
	lastCompared *comparison
}

// entry is what is known of one object.
type entry struct {
	LeftOut bool `json:"left_out,omitempty"`
	// Retired marks a table that an online schema change has replaced.
	Retired bool `json:"retired,omitempty"`
	// Created says that the pipeline saw its CREATE, and so has seen all that was ever in it or on it.
	Created bool `json:"created,omitempty"`
	// Like says that its CREATE copied the definition of another table.
	Like bool `json:"like,omitempty"`
	// ListedLater says that only a listing after the first found it. So the backlog may still hold its CREATE.
	ListedLater bool `json:"listed_later,omitempty"`
	// ListedFirst says that only the first listing shows that the source has this object.
	ListedFirst bool `json:"listed_first,omitempty"`
	// Alters are the statements that have changed an online schema change's copy since its CREATE.
	Alters []storedStatement `json:"alters,omitempty"`
	// ForeignKeys holds the columns of each foreign key that a statement has given a table.
	ForeignKeys [][]string `json:"foreign_keys,omitempty"`
	// Hosts are the names that a trigger's table has had.
	Hosts []string `json:"hosts,omitempty"`
	// End is only in the entry of firstListing. It is where the source's binlog ended then.
	End *position.Position `json:"end,omitempty"`

	// compared is set once this run has compared a table's columns with the source's. It is not stored.
	compared *comparison
}

// firstListing is a key for bookkeeping, and not an object of the source's. Its entry says when the source was first listed.
var firstListing = ddl.Object{Type: "FIRST LISTING"}

func (inv *Inventory) key(o ddl.Object) ddl.Object {
	switch {
	case inv.foldsNames:
		o.Name = o.Folded()
	case o.Type == ddl.ViewObject: // DROP DATABASE looks a view up by the target's spelling.
		o.Table = inv.target.Stored(o.Name).Table
	case isRoutineOrEvent(o.Type):
		o.Table = strings.ToLower(o.Table)
	}
	return o
}

func isRoutineOrEvent(t ddl.ObjectType) bool {
	return slices.Contains([]ddl.ObjectType{"PROCEDURE", "FUNCTION", "PACKAGE", "PACKAGE BODY", "LIBRARY", ddl.EventObject}, t)
}

func (inv *Inventory) get(o ddl.Object) (entry, bool) {
	e, found := inv.entries[inv.key(o)]
	return e, found
}

func (inv *Inventory) put(o ddl.Object, e entry) {
	o = inv.key(o)
	inv.unindex(o)
	inv.entries[o] = e
	inv.unsaved[o] = true
	inv.index(o, e)
}

func (inv *Inventory) remove(o ddl.Object) {
	o = inv.key(o)
	if _, found := inv.entries[o]; found {
		inv.unindex(o)
		delete(inv.entries, o)
		inv.unsaved[o] = true
	}
}

func (inv *Inventory) destination(name ddl.Name) ddl.Name {
	return inv.target.Stored(inv.rules.Map(name).To)
}

func (inv *Inventory) index(o ddl.Object, e entry) {
	if o.Type == ddl.TableObject && !e.LeftOut {
		to := inv.destination(o.Name)
		inv.tables[to] = append(inv.tables[to], o.Name)
	}
}

func (inv *Inventory) unindex(o ddl.Object) {
	if o.Type == ddl.TableObject {
		to := inv.destination(o.Name)
		inv.tables[to] = slices.DeleteFunc(inv.tables[to], func(name ddl.Name) bool { return name == o.Name })
		if len(inv.tables[to]) == 0 {
			delete(inv.tables, to)
		}
	}
}

// Tables lists the source's tables that are known to lead to a table of the target's.
func (inv *Inventory) Tables(to ddl.Name) []ddl.Name {
	// A listing may have found a shard's working table before it found the shard.
	return slices.DeleteFunc(slices.Clone(inv.indexed(to)), inv.isLeftOut)
}

func (inv *Inventory) indexed(to ddl.Name) []ddl.Name { return inv.tables[inv.target.Stored(to)] }

func (inv *Inventory) isLeftOut(table ddl.Name) bool {
	return inv.rules.MapAmong(table, inv.indexed).LeftOut != ""
}

// SawRows notes a table whose rows are in the log. It may have been made where no binlog shows it.
func (inv *Inventory) SawRows(name ddl.Name) {
	o := ddl.Object{Type: ddl.TableObject, Name: name}
	e, found := inv.get(o)
	if (!found || e.ListedLater) && !inv.isLeftOut(name) {
		e.ListedLater = false
		inv.put(o, e)
	}
	if e.ListedFirst {
		// This is not worth a write for each table. If a restart forgets it, the pipeline is only more careful.
		e.ListedFirst = false
		inv.entries[inv.key(o)] = e
	}
}

// WasOnlyListedFirst reports whether an object is known only from the first listing, which may have been ahead of its CREATE.
func (inv *Inventory) WasOnlyListedFirst(o ddl.Object) bool {
	e, _ := inv.get(o)
	return e.ListedFirst
}

// WasListedLater reports whether an object is known only from a listing that may have been ahead of its CREATE.
func (inv *Inventory) WasListedLater(o ddl.Object) bool {
	e, _ := inv.get(o)
	return e.ListedLater
}

// Find reports whether an object is in the inventory, and as what.
func (inv *Inventory) Find(o ddl.Object) (rules.Presence, bool) {
	e, found := inv.get(o)
	switch {
	case e.LeftOut:
		return rules.NotReplicated, true
	case e.Retired:
		return rules.Retired, true
	}
	return rules.Present, found
}

// HasTrigger reports whether a trigger in the inventory may be on a table.
func (inv *Inventory) HasTrigger(table ddl.Name) bool { return len(inv.triggersOn(table)) > 0 }

func (inv *Inventory) triggersOn(table ddl.Name) (triggers []ddl.Object) {
	table = inv.key(ddl.Object{Type: ddl.TableObject, Name: table}).Name
	for o, e := range inv.entries {
		if o.Type == ddl.TriggerObject && o.Schema == table.Schema && slices.Contains(e.Hosts, table.Table) {
			triggers = append(triggers, o)
		}
	}
	return triggers
}

// SawCreate reports whether the pipeline has seen an object made. Then it knows all that is in it, or on it.
func (inv *Inventory) SawCreate(o ddl.Object) bool {
	e, _ := inv.get(o)
	return e.Created
}

// CanSee reports whether the source's account would have been shown an object. For a trigger, the name is its table's.
func (inv *Inventory) CanSee(o ddl.Object) bool {
	switch o.Type {
	case ddl.DatabaseObject:
		return inv.grants.OnDatabase("SELECT", o.Schema)
	case ddl.TableObject, ddl.ViewObject:
		return inv.grants.OnTable("SELECT", o.Name)
	case ddl.TriggerObject:
		return inv.grants.OnTable("TRIGGER", o.Name)
	case ddl.EventObject:
		return inv.grants.OnDatabase("EVENT", o.Schema)
	}
	return inv.grants.Global("SELECT") || inv.grants.OnDatabase("EXECUTE", o.Schema)
}

// IsPastFirstListing reports whether a position is known to be past the end that the source's binlog had when it was first listed.
// What the source dropped before that was never listed.
func (inv *Inventory) IsPastFirstListing(at checkpoint.ResumePosition) bool {
	end := inv.entries[firstListing].End
	return end != nil && at.Covers(*end)
}

// Key spells an object so that two spellings of its name are equal if they mean the same object on the source.
func (inv *Inventory) Key(o ddl.Object) ddl.Object { return inv.key(o) }
