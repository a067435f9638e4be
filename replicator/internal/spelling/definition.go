// Package spelling reads what SHOW CREATE prints, so that definitions can be compared across versions and flavours. It is pure.
//
// It removes only those differences that are known to be spelling. Whatever it does not know is compared word for word.
//
// The parser is hand-written because no Go library reads both MySQL's and MariaDB's definitions, and because
// a full parser refuses syntax that it does not know, where this one must pass it on. Package verify is its user.
package spelling

import (
	"fmt"
	"maps"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Reader reads the definitions that one server prints for one database, in a session with no sql_mode and no default database.
type Reader struct {
	Schema string
	// DefaultCollations holds the server's default for each character set, which it may leave unsaid.
	DefaultCollations map[string]string
	// Rename, if set, gives the name under which a table that a definition refers to is compared.
	Rename func(ddl.Name) ddl.Name
	// RenamedColumns gives, by a column's name in lower case, another name under which a table's column is compared.
	RenamedColumns map[string]string
	// AcrossVersions drops details that only one of the two servers may print.
	AcrossVersions bool
}

func (r Reader) rename(table ddl.Name) ddl.Name {
	if r.Rename == nil {
		return table
	}
	return r.Rename(table)
}

// Definition is the parts of an object. The first is the object itself.
type Definition []Part

// Part is an object itself, or one of a table's columns, indexes or constraints.
type Part struct {
	// Key is equal for parts that are counterparts. Label names the part for people, and is empty for the object itself.
	Key, Label string
	IsColumn   bool
	// Columns holds a column's name, or those of an index's columns, in lower case.
	Columns []string
	Traits  Traits
}

// Traits are the properties of a Part. A missing one equals an empty one.
type Traits map[Trait]string

// Trait is one property of a Part, named as it reads after "another".
type Trait string

// The traits.
const (
	Type             Trait = "type"
	Members          Trait = "list of members"
	ColumnCollation  Trait = "collation"
	DefaultCollation Trait = "default collation"
	Nullability      Trait = "nullability"
	Default          Trait = "default"
	OnUpdate         Trait = "ON UPDATE"
	AutoIncrement    Trait = "AUTO_INCREMENT"
	Generation       Trait = "expression"
	Condition        Trait = "condition"
	Comment          Trait = "comment"
	Options          Trait = "set of options"
	Engine           Trait = "engine"
	Partitioning     Trait = "partitioning"
	KeyColumns       Trait = "list of columns"
	SortOrder        Trait = "sort order"
	Parent           Trait = "parent"
	Actions          Trait = "ON DELETE or ON UPDATE action"
	Definer          Trait = "definer"
	SQLMode          Trait = "sql_mode"
	Timing           Trait = "table or timing"
	FiringOrder      Trait = "place in the firing order"
	Schedule         Trait = "schedule"
	TimeZone         Trait = "time zone"
	Body             Trait = "definition"
)

// printableTraits lists the traits whose values can be printed: they hold no SQL text and no data.
var printableTraits = []Trait{Type, ColumnCollation, DefaultCollation, Nullability, Engine, Definer, SQLMode, TimeZone, FiringOrder}

// Difference is a part that only one side has, or a trait of a part that both have.
type Difference struct {
	Part             Part
	Missing, Surplus bool // the target lacks the part, or only the target has it
	Trait            Trait
	Source, Target   string // the trait's values
}

// String describes a difference without any SQL text.
func (d Difference) String() string {
	subject := d.Part.Label
	if subject == "" {
		subject = "it"
	}
	switch {
	case d.Missing:
		return "the target lacks " + subject
	case d.Surplus:
		return "only the target has " + subject
	case d.Source == "":
		return fmt.Sprintf("only on the target, %s has its %s", subject, d.Trait)
	case d.Target == "":
		return fmt.Sprintf("on the target, %s lacks its %s", subject, d.Trait)
	case slices.Contains(printableTraits, d.Trait):
		return fmt.Sprintf("%s has %s %s on the source and %s on the target", subject, d.Trait, d.Source, d.Target)
	}
	return fmt.Sprintf("%s has another %s on the target", subject, d.Trait)
}

// followsFromType reports whether d is a trait that only some types have, and that one side lacks.
func (d Difference) followsFromType() bool {
	return (d.Trait == ColumnCollation || d.Trait == Members) && (d.Source == "" || d.Target == "")
}

// Compare lists all that differs. The order of the parts does not count.
func Compare(source, target Definition) []Difference {
	var differences []Difference
	sourceParts := source.byKey()
	targetParts := target.byKey()
	for _, part := range source {
		other, found := targetParts[part.Key]
		if !found {
			differences = append(differences, Difference{Part: part, Missing: true})
			continue
		}
		if maps.Equal(part.Traits, other.Traits) {
			continue
		}
		sameType := part.Traits[Type] == other.Traits[Type]
		both := maps.Clone(part.Traits)
		maps.Copy(both, other.Traits)
		for _, trait := range slices.Sorted(maps.Keys(both)) {
			d := Difference{Part: part, Trait: trait, Source: part.Traits[trait], Target: other.Traits[trait]}
			if d.Source != d.Target && (sameType || !d.followsFromType()) {
				differences = append(differences, d)
			}
		}
	}
	for _, part := range target {
		if _, found := sourceParts[part.Key]; !found {
			differences = append(differences, Difference{Part: part, Surplus: true})
		}
	}
	return differences
}

// Part returns the part that has a key, and false if there is none.
func (d Definition) Part(key string) (Part, bool) {
	part, found := d.byKey()[key]
	return part, found
}

func (d Definition) byKey() map[string]Part {
	parts := make(map[string]Part, len(d))
	for _, part := range d {
		parts[part.Key] = part
	}
	return parts
}
