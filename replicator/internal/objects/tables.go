package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/remedy"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/spelling"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// fixByHand is the way out for a table that truelag cannot create. A copy keeps an empty table that the target has.
const fixByHand = "create the table on the target yourself, in a form that it takes; or exclude it"

// table is a table or a sequence that is being planned.
type table struct {
	*verify.Expected
	tableText
	// kept says that the target's own table stays, so that none is created.
	kept bool
	// problems and warnings count only if the table is created.
	problems, warnings []remedy.Problem
}

func (t *table) refuse(fix, format string, args ...any) {
	t.problems = append(t.problems, remedy.Problem{Cause: fmt.Errorf(format, args...), Fix: fix})
}

func (t *table) warn(fix, format string, args ...any) {
	t.warnings = append(t.warnings, remedy.Problem{Cause: fmt.Errorf(format, args...), Fix: fix})
}

func (p *planner) planTables(ctx context.Context, expected []*verify.Expected) error {
	var tables, toCreate []*table
	for _, e := range expected {
		if objectOf(e.Object).Type != ddl.TableObject {
			continue
		}
		t := &table{Expected: e, kept: e.Present != nil && !p.Replaces}
		tables = append(tables, t)
		p.checkSources(e)
		switch {
		case t.kept:
		case e.Widest == nil:
			t.refuse("finish the ALTER on every shard; or "+fixByHand, "no shard has columns that can hold the rows of all the others")
		default:
			t.tableText = parseTable(e.Widest.Text)
			toCreate = append(toCreate, t)
		}
	}
	if err := p.restoreUnprintable(ctx, toCreate); err != nil {
		return err
	}
	takenNames := map[string]ddl.Name{}
	for _, t := range toCreate {
		t.mergeIndexes()
		p.translate(t)
		p.freeConstraintNames(t, takenNames)
		p.checkTableSettings(t)
	}
	for _, t := range tables {
		p.addTable(t)
	}
	return p.checkKeptTables(ctx, slices.DeleteFunc(tables, func(t *table) bool { return !t.kept }))
}

// addTable adds a table to the plan, or its problems.
func (p *planner) addTable(t *table) {
	var object Object
	if !t.kept && t.Widest != nil {
		object = p.tableObject(t)
	}
	// An operator has had to create such a table by hand, and it cannot be made again.
	t.kept = t.kept || t.Present != nil && len(t.problems) > 0
	planned := Table{To: t.Name, IsSequence: t.Kind == verify.Sequence, Kept: t.kept}
	for _, source := range t.Sources {
		planned.Sources = append(planned.Sources, source.Name)
	}
	p.plan.Tables = append(p.plan.Tables, planned)
	if t.kept {
		return
	}
	for _, problem := range t.problems {
		p.refuse(problem.Fix, "table %s: %w", t.Name, problem.Cause)
	}
	for _, warning := range t.warnings {
		p.warn(warning.Fix, "table %s: %w", t.Name, warning.Cause)
	}
	if len(t.problems) == 0 {
		p.plan.Objects = append(p.plan.Objects, object)
	}
}

// tableObject gives a translated table the target's names.
func (p *planner) tableObject(t *table) Object {
	s := ddl.Parse(t.String(), t.Widest.Name.Schema, ddl.Dialect{})
	for i, ref := range s.Refs {
		if i > 0 {
			p.checkReference(t, ref)
		}
		s.SetName(i, p.Rules.Map(ref.Name).To)
	}
	ddlexec.QuoteReserved(s, p.SourceInfo, p.Target.Info) // MySQL 5.7 keeps a partitioning expression as it was typed.
	return Object{Object: objectOf(t.Object), Text: []byte(s.Text()), Settings: p.settings.utf8mb4, Refers: len(s.Refs) > 1}
}

// checkReference refuses a table whose parent or sequence the target will not have. Each later insert would fail there.
func (p *planner) checkReference(t *table, ref ddl.Ref) {
	kind, what := verify.Table, "its foreign key refers to"
	if ref.Role == ddl.Sequence {
		kind, what = verify.Sequence, "it uses the sequence"
	}
	key := p.pair.Key(kind, ref.Name)
	if p.Rules.Map(ref.Name).LeftOut != "" && p.OnSource[key] && !p.OnTarget[key] {
		t.refuse("include that too; or "+fixByHand, "%s %s, which the rules leave out", what, ref.Name)
	}
}

var (
	// enginesWithoutSnapshots keep their own rows, and have no transactions.
	enginesWithoutSnapshots = []string{"MyISAM", "Aria", "MEMORY", "ARCHIVE", "CSV"}
	enginesWithSnapshots    = []string{"InnoDB", "ROCKSDB", "TokuDB"}
)

// checkSources refuses a table whose rows cannot be read, or cannot be written.
func (p *planner) checkSources(e *verify.Expected) {
	for _, source := range e.Sources {
		isEngine := func(name string) bool { return strings.EqualFold(name, source.Definition[0].Traits[spelling.Engine]) }
		switch {
		case p.NoTriggers && strings.Contains(source.Definition[0].Traits[spelling.Options], "system versioning"):
			p.refuse("let the pipeline use the rows writer; or exclude it", "table %s has system versioning, and the sql writer cannot write its history", source.Name)
		case e.Kind == verify.Sequence, slices.ContainsFunc(enginesWithSnapshots, isEngine):
		case !slices.ContainsFunc(enginesWithoutSnapshots, isEngine):
			p.refuse("exclude it", "table %s has the engine %s, which keeps no rows of its own that a copy could read consistently",
				source.Name, strings.ToUpper(source.Definition[0].Traits[spelling.Engine]))
		case !p.SourceGrants.OnDatabase("LOCK TABLES", source.Name.Schema):
			p.refuse(fmt.Sprintf("on the source: GRANT LOCK TABLES ON %s.* TO %s", quote.Name(source.Name.Schema), p.SourceInfo.Account),
				"table %s is not transactional, so it must be locked while it is read", source.Name)
		}
	}
}

// mergeIndexes gives a merged table each index that any shard has. It is unique only if every shard has it so.
func (t *table) mergeIndexes() {
	if len(t.Sources) == 1 {
		return
	}
	name := func(index words) string { return strings.ToLower(index.at(index.find("KEY") + 1).Text) }
	uniqueOn := map[string]int{}
	for _, shard := range t.Sources {
		for _, c := range parseTable(shard.Text).constraints {
			if c.startsWith("UNIQUE") {
				uniqueOn[c.from(c.find("(")).String()]++
			}
			isThere := func(own words) bool {
				return isIndex(own) && (name(own) == name(c) || own.from(own.find("(")).String() == c.from(c.find("(")).String())
			}
			if isIndex(c) && !c.startsWith("PRIMARY") && !slices.ContainsFunc(t.constraints, isThere) {
				t.constraints = append(t.constraints, c)
			}
		}
	}
	for i, c := range t.constraints {
		if c.startsWith("UNIQUE") && uniqueOn[c.from(c.find("(")).String()] < len(t.Sources) {
			t.constraints[i] = c.from(1)
		}
	}
}

// freeConstraintNames deals with constraints whose names another table has taken. A name must be unique in its database,
// and routes bring tables of several databases together. Only MariaDB lets each table name its checks as it likes.
func (p *planner) freeConstraintNames(t *table, taken map[string]ddl.Name) {
	for i, c := range t.constraints {
		name, kind := c.at(1).Text, c.at(2)
		if !c.startsWith("CONSTRAINT") || kind.Is("CHECK") && !p.Target.IsMySQL(8, 0, 16) {
			continue
		}
		key := strings.ToLower(quote.Name(kind.Text, name)) + p.storedDatabase(t.Name.Schema)
		other, isTaken := taken[key]
		switch {
		case !isTaken:
			taken[key] = t.Name
		case spelling.IsServerGivenName(name):
			t.constraints[i] = c.from(2)
		default:
			t.refuse("rename one of the two on the source; or "+fixByHand, "its constraint %s has the name of one of %s, and the target allows that only once in a database", name, other)
		}
	}
}
