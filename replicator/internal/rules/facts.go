package rules

import "github.com/truelag/truelag/replicator/internal/ddl"

// Presence says whether the source has an object.
type Presence uint8

const (
	// Absent says that the source is proven to lack it. If the target has an object of that name, it is the target's own.
	Absent Presence = iota
	// Hidden says that none is known, but the source's account may be unable to see it.
	Hidden
	// Unknown says that the source may have dropped or created it before the pipeline first looked.
	Unknown
	Present
	// NotReplicated is a view or a trigger that the source has, and that was left out.
	NotReplicated
	// Retired is a table that an online schema change has replaced.
	Retired
)

// IsCertain reports whether the source is known to have the object, or known to lack it.
func (p Presence) IsCertain() bool { return p != Hidden && p != Unknown }

// Facts holds what a statement does not say itself. Its answers are for the moment before the statement.
// If a server cannot be read, an implementation may return any answer. The caller of PlanFor must then discard the Plan.
type Facts interface {
	// SourceHas knows of tables and programs only if the rules replicate them.
	SourceHas(ddl.Object) Presence
	// SourceTriggers says whether any trigger is on a table.
	SourceTriggers(table ddl.Name) Presence
	// SourceTables lists the source's tables that are known to lead to a table of the target's.
	SourceTables(to ddl.Name) []ddl.Name
	// MayBeTargetsOwn reports whether nothing shows that the source has an object, and nothing shows that it lacks it.
	// It may search the binlog and the dump, so ask only about an object that the target has.
	MayBeTargetsOwn(ddl.Object) bool
	// IsMemoryTable reports whether a restart of the source may have emptied a table.
	IsMemoryTable(ddl.Name) bool

	// TargetObjects lists a database, and then its tables, views, routines and events. It is empty if there is no such database.
	TargetObjects(schema string) []ddl.Object
	// TargetType says whether a name is that of a table or of a view. It is empty if there is neither.
	TargetType(ddl.Name) ddl.ObjectType
	// TargetTrigger returns a trigger's table, or the zero Name.
	TargetTrigger(ddl.Name) ddl.Name
	TargetHasRows(table ddl.Name) bool
}

// noFacts describes two empty servers.
type noFacts struct{}

func (noFacts) SourceHas(ddl.Object) Presence      { return Absent }
func (noFacts) SourceTriggers(ddl.Name) Presence   { return Absent }
func (noFacts) SourceTables(ddl.Name) []ddl.Name   { return nil }
func (noFacts) MayBeTargetsOwn(ddl.Object) bool    { return false }
func (noFacts) IsMemoryTable(ddl.Name) bool        { return false }
func (noFacts) TargetObjects(string) []ddl.Object  { return nil }
func (noFacts) TargetType(ddl.Name) ddl.ObjectType { return "" }
func (noFacts) TargetTrigger(ddl.Name) ddl.Name    { return ddl.Name{} }
func (noFacts) TargetHasRows(ddl.Name) bool        { return false }

func table(name ddl.Name) ddl.Object { return ddl.Object{Type: ddl.TableObject, Name: name} }
func view(name ddl.Name) ddl.Object  { return ddl.Object{Type: ddl.ViewObject, Name: name} }
