// Package objects gives the target of a copy its databases, tables, views, routines, triggers and events. It moves no rows.
//
// Copier.Plan reads the source's definitions, translates them for the target, and names all that cannot be copied.
// Copier.Create then runs the plan. The package stores nothing, and each of its steps can be repeated after a crash.
//
// What belongs on the target is decided by package verify, so a copy creates just what a comparison will look for.
package objects

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/remedy"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Sessions is the most sessions in which a Copier runs DDL at one time.
const Sessions = 4

// Copier copies definitions. It keeps no connection between calls.
type Copier struct {
	// Only Plan and CreateTriggers use the source. Its pool should be new: see grants.Read.
	Source     *sql.DB
	SourceInfo server.Info
	Target     *target.Server
	Rules      rules.Rules
	// NoTriggers says that the pipeline uses the sql writer. That would fire triggers, so a Plan leaves them out.
	NoTriggers bool
	// Replaces says that the caller will drop a Plan's objects before it creates them. What the target has is then no obstacle.
	Replaces bool
	// Register, if set, is called with each session that will run DDL. The number tells apart those that are open at one time.
	Register func(ctx context.Context, conn *target.Conn, number int) error
}

// Plan is what a copy must create, as of the moment at which the source was read.
type Plan struct {
	// Objects is in the order of creation. It leaves out what the target has and keeps.
	Objects []Object
	// Tables lists the tables and sequences whose rows are to be copied.
	Tables []Table
	// Problems names all that cannot be copied. A Plan that has any must not be run.
	Problems []remedy.Problem
	// Warnings names what will not be quite as on the source.
	Warnings []remedy.Problem
}

// Sources returns the set of the source's tables whose rows are to be copied.
func (p *Plan) Sources() map[ddl.Name]bool {
	sources := map[ddl.Name]bool{}
	for _, t := range p.Tables {
		for _, name := range t.Sources {
			sources[name] = true
		}
	}
	return sources
}

// Table is one of the target's tables.
type Table struct {
	To ddl.Name
	// Sources has several entries if shards are merged.
	Sources    []ddl.Name
	IsSequence bool
	// Kept says that the target has the table already, and that Objects does not have it.
	Kept bool
}

// Object is something to create, under the target's name. It can be stored as JSON.
type Object struct {
	ddl.Object
	// Text is its statement, which need not be UTF-8.
	Text []byte `json:"text"`
	// Settings are the assignments of a SET statement that must come first.
	Settings string `json:"settings,omitempty"`
	// StandIn is Text with no definer. A server refuses a view on a view or a function whose definer it lacks,
	// and accounts are not copied. So those are created as stand-ins first, and get their definers once all views exist.
	StandIn []byte `json:"stand_in,omitempty"`
	// Before and After are run around Text. A stored program keeps the collation that its database had at its creation.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Refers says that a table has a foreign key, or uses a sequence.
	Refers bool `json:"refers,omitempty"`
}

// describe names an object for people.
func describe(o ddl.Object) string { return strings.ToLower(string(o.Type)) + " " + o.String() }

// Err returns a Stop that names the first few Problems, or nil if there are none.
func (p *Plan) Err() error {
	const maxNamed = 5
	if len(p.Problems) == 0 {
		return nil
	}
	if len(p.Problems) == 1 {
		return fault.Stopf(p.Problems[0].Fix+", then resume", "cannot copy: %w", p.Problems[0].Cause)
	}
	var named []string
	for i, problem := range p.Problems[:min(len(p.Problems), maxNamed)] {
		named = append(named, fmt.Sprintf("(%d) %s", i+1, problem.Error()))
	}
	return fault.Stopf("`truelag check` lists them all; mend them, then resume",
		"cannot copy, for %d reasons: %s", len(p.Problems), strings.Join(named, "; "))
}
