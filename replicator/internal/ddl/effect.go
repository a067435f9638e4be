package ddl

import (
	"slices"
	"strings"
)

// ObjectType is the noun that DROP takes for an object.
type ObjectType string

// These are the fixed types. The noun of a routine, such as PROCEDURE, is a type too.
const (
	DatabaseObject ObjectType = "DATABASE"
	TableObject    ObjectType = "TABLE" // A sequence has this type too.
	ViewObject     ObjectType = "VIEW"
	TriggerObject  ObjectType = "TRIGGER"
	EventObject    ObjectType = "EVENT"
	TemporaryTable ObjectType = "TEMPORARY TABLE"
)

var objectTypes = map[Kind]ObjectType{
	Database: DatabaseObject, Table: TableObject, View: ViewObject, Trigger: TriggerObject, Event: EventObject,
}

// Object is something that a server holds.
type Object struct {
	Type ObjectType
	Name
}

// Action is one thing that a statement can do to an object.
type Action uint8

const (
	Creates Action = iota
	Drops
	// Alters changes a definition, or maintains a table. Every row stays.
	Alters
	// Truncates removes all the rows of a table, or of some of its partitions.
	Truncates
	// DropsPartitions removes rows together with the storage that holds them.
	DropsPartitions
	// PrunesRows removes rows as the side effect of a new definition.
	PrunesRows
	// Renames gives the object the name To. RENAME TABLE does not say whether it is a table or a view.
	Renames
	// MovesRows moves rows into the table To.
	MovesRows
)

// Effect is an Action on one object.
type Effect struct {
	Action Action
	Object
	To Name
	// Optional says that the action may have done nothing, because of IF EXISTS, IF NOT EXISTS or OR REPLACE.
	Optional bool
	// Host is the table of a trigger that is created.
	Host Name
	// Steps lists the Refs of a RENAME TABLE that move this table. Each is followed by its NewName.
	Steps []int
}

// Effects says what the statement does, in order and by the names that it has now. A change of rows in statement format has none.
func (s *Statement) Effects() []Effect {
	if s.Type == "" || len(s.Refs) == 0 {
		return nil
	}
	subject := Object{s.Type, s.Refs[0].Name}
	switch s.Verb {
	case Create:
		return s.creation(subject)
	case Alter:
		return s.alteration(subject)
	case Rename:
		return s.renames()
	}
	actions := map[Verb]Action{Drop: Drops, Truncate: Truncates, Maintain: Alters}
	action := actions[s.Verb]
	var effects []Effect
	for _, ref := range s.Refs {
		effects = append(effects, Effect{Action: action, Object: Object{s.Type, ref.Name}, Optional: s.hasIfExists})
	}
	return effects
}

// Named returns the first name that has a role, or the zero Name.
func (s *Statement) Named(role Role) Name {
	for _, ref := range s.Refs {
		if ref.Role == role {
			return ref.Name
		}
	}
	return Name{}
}

func (s *Statement) creation(subject Object) []Effect {
	create := Effect{Action: Creates, Object: subject, Optional: s.hasIfExists, Host: s.Named(Host)}
	if s.Replaces {
		return []Effect{{Action: Drops, Object: subject, Optional: true}, create}
	}
	return []Effect{create}
}

func (s *Statement) alteration(subject Object) []Effect {
	if s.Kind == View { // ALTER VIEW defines the view anew.
		return []Effect{{Action: Drops, Object: subject}, {Action: Creates, Object: subject}}
	}
	effects := []Effect{{Action: Alters, Object: subject}}
	a := s.Alteration()
	for _, c := range a.Clauses {
		words := Tokens(c.Text, s.dialect)
		switch {
		case c.Kind == PartitionRows, c.Kind == Tablespace && words[0].Is("DISCARD"):
			return s.partitionEffects(subject, words)
		case a.Ignore, c.Kind == TableOption && setsBlackhole(words):
			effects = []Effect{{Action: PrunesRows, Object: subject}}
		}
	}
	to := s.Named(NewName)
	if to == (Name{}) {
		return effects
	}
	if len(a.Clauses) == 1 {
		effects = nil // The statement only renames the table.
	}
	return append(effects, Effect{Action: Renames, Object: subject, To: to})
}

func setsBlackhole(words []Token) bool {
	isEngine := func(t Token) bool { return t.Is("ENGINE") }
	isBlackhole := func(t Token) bool { return strings.EqualFold(t.Text, "BLACKHOLE") }
	return slices.ContainsFunc(words, isEngine) && slices.ContainsFunc(words, isBlackhole)
}

// partitionEffects returns the effects of a clause that removes or moves a partition's rows. Such a clause stands alone in its ALTER.
func (s *Statement) partitionEffects(subject Object, words []Token) []Effect {
	partner := Object{TableObject, s.Named(Partner)}
	out := Effect{Action: MovesRows, Object: subject, To: partner.Name}
	in := Effect{Action: MovesRows, Object: partner, To: subject.Name}
	switch {
	case words[0].Is("TRUNCATE"):
		return []Effect{{Action: Truncates, Object: subject}}
	case words[0].Is("EXCHANGE"):
		return []Effect{out, in}
	case words[0].Is("CONVERT") && words[1].Is("TABLE"):
		return []Effect{{Action: Renames, Object: partner, To: subject.Name}}
	case words[0].Is("CONVERT"):
		return []Effect{{Action: Creates, Object: partner}, out}
	}
	return []Effect{{Action: DropsPartitions, Object: subject}}
}

// renames follows each table through a RENAME TABLE, to the name that it has at the end.
func (s *Statement) renames() []Effect {
	var effects []Effect
	for i := 0; i+1 < len(s.Refs); i += 2 {
		from := s.Refs[i].Name
		moving := slices.IndexFunc(effects, func(e Effect) bool { return e.To == from })
		if moving < 0 {
			moving = len(effects)
			effects = append(effects, Effect{Action: Renames, Object: Object{s.Type, from}})
		}
		effects[moving].To = s.Refs[i+1].Name
		effects[moving].Steps = append(effects[moving].Steps, i)
	}
	return effects
}

// EmptiesMemoryTable reports whether the statement is the DELETE that MySQL 5.7 logs when a restart has emptied a MEMORY table.
func (s *Statement) EmptiesMemoryTable() bool {
	return s.Kind == Data && len(s.Refs) == 1 && s.text == "DELETE FROM "+s.Quote(s.Refs[0].Schema, s.Refs[0].Table)
}

// ToTruncate turns a statement that empties its table into a TRUNCATE.
func (s *Statement) ToTruncate() {
	*s = *Parse("TRUNCATE TABLE "+s.Quote(s.Refs[0].Schema, s.Refs[0].Table), "", s.dialect)
}

// Removes reports whether the statement may take an object's name from it, by a drop or a rename, in any letter case.
// For a trigger, the name is that of its table, and the drop of any trigger in that database counts.
func (s *Statement) Removes(o Object) bool {
	return slices.ContainsFunc(s.Effects(), func(e Effect) bool {
		if e.Action != Drops && e.Action != Renames || !strings.EqualFold(e.Schema, o.Schema) {
			return false
		}
		switch e.Type {
		case DatabaseObject:
			return true
		case TriggerObject:
			return o.Type == TriggerObject
		}
		return strings.EqualFold(e.Table, o.Table)
	})
}
