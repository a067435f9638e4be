package verify

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// Survey lists all that a comparison will expect on the target, for a copy that has to create it.
type Survey struct {
	// Expected is in the order of the kinds, and then of the source's names.
	Expected []*Expected
	// OnSource and OnTarget hold all that each server lists, replicated or not, by Pair.Key.
	OnSource, OnTarget map[Object]bool
	// Hidden says what the source may hide from the account. Unless it is empty, Expected may be incomplete.
	Hidden []Finding
	// Lookalikes names the tables that are left out only because they are named like those of an online schema change.
	Lookalikes []Finding
	// LeftOutViews are those that the rules take in, and that read something which the rules leave out or route elsewhere.
	LeftOutViews []ddl.Name
	// SourceCollations and TargetCollations hold each server's default collation for each character set.
	SourceCollations, TargetCollations map[string]string
	// SourceDatabases and TargetDatabases hold the default collation of each database.
	SourceDatabases, TargetDatabases map[string]string
	SourceGrants, TargetGrants       grants.Set
	// SameSeries says that the two servers have one flavour, and the same first two numbers in their versions.
	SameSeries bool
}

// Expected is an object that the target should have, under the target's name.
type Expected struct {
	Object
	// Sources has several entries for merged shards, and for names that only the target takes for one.
	Sources []*Shown
	// Widest is the source whose columns can hold the rows of all the others. It is nil if there is none.
	Widest *Shown
	// Present is the object that the target has now, or nil. Findings are on that.
	Present  *Shown
	Findings []Finding
	// Environment says why it would not work on the target as it does on the source.
	Environment []Finding
}

// Shown is an object as a server shows it.
type Shown struct {
	Object
	// Text is what SHOW CREATE prints. For a source it has the very bytes that the server keeps, which need not be UTF-8.
	// If it is empty, Unreadable says why. A database has neither.
	Text, Unreadable string
	Definition       spelling.Definition
	// These are the settings under which a view or a stored program was created.
	SQLMode, TimeZone, ClientCharset, ConnectionCollation string
	// DatabaseCollation is a database's default, or the one that a stored program was created under.
	DatabaseCollation string
	// Only a trigger has these.
	Table, FiringOrder string
}

// Survey reads both servers as they are now. It needs no Pipeline. The pools should be new: see grants.Read.
func (p Pair) Survey(ctx context.Context) (*Survey, error) {
	o, err := p.openObjects(ctx)
	if err != nil {
		return nil, err
	}
	defer o.close()
	sources, targets, err := o.listBoth(ctx)
	if err != nil {
		return nil, err
	}
	matches, err := o.expectedMatches(ctx, sources, targets)
	if err != nil {
		return nil, err
	}
	s := &Survey{
		OnSource: o.keys(sources), OnTarget: o.keys(targets),
		Hidden: o.hiddenOnSource(sources), Lookalikes: leftOutByName(o.mapAmong(sources), sources),
		SourceCollations: o.source.defaultCollations, TargetCollations: o.target.defaultCollations,
		SourceDatabases: databaseCollations(sources), TargetDatabases: databaseCollations(targets),
		SourceGrants: o.sourceAccess.grants, TargetGrants: o.targetAccess.grants,
		SameSeries: sameSeries(p.SourceInfo, p.Target.Info),
	}
	isLeftOut := o.leftOutTest(sources)
	for _, e := range sources {
		if e.Kind == View && o.Rules.Verbatim(e.Name) && isLeftOut(e) {
			s.LeftOutViews = append(s.LeftOutViews, e.Name)
		}
	}
	if err := o.comparePresent(ctx, matches); err != nil {
		return nil, err
	}
	if err := o.readExactBytes(ctx, matches); err != nil {
		return nil, err
	}
	for _, m := range matches {
		s.Expected = append(s.Expected, o.expected(m))
	}
	return s, nil
}

func (o *objects) keys(entries []*entry) map[Object]bool {
	keys := make(map[Object]bool, len(entries))
	for _, e := range entries {
		keys[o.Key(e.Kind, e.Name)] = true
	}
	return keys
}

func databaseCollations(entries []*entry) map[string]string {
	collations := map[string]string{}
	for _, e := range entries {
		if e.Kind == Database {
			collations[e.Name.Schema] = e.collation
		}
	}
	return collations
}

// expectedMatches returns a match for each object that the rules replicate.
func (o *objects) expectedMatches(ctx context.Context, sources, targets []*entry) ([]*match, error) {
	views := slices.DeleteFunc(slices.Clone(sources), func(e *entry) bool { return e.Kind != View || !o.Rules.Verbatim(e.Name) })
	if err := o.source.showCreate(ctx, views); err != nil {
		return nil, err
	}
	isLeftOut := o.leftOutTest(sources)
	var matches []*match
	byKey := map[Object]*match{}
	for _, e := range sources {
		to, replicated := destination(o.Rules, e)
		if !replicated || isLeftOut(e) {
			continue
		}
		key := o.Key(e.Kind, to)
		if byKey[key] == nil {
			byKey[key] = &match{key: key}
			matches = append(matches, byKey[key])
		}
		byKey[key].sources = append(byKey[key].sources, e)
	}
	for _, e := range targets {
		m := byKey[o.Key(e.Kind, e.Name)]
		if m != nil {
			m.target = e
		}
	}
	return matches, nil
}

// leftOutTest returns a test for the objects that are left out because of others: a view that reads what is left out,
// and the working table of an online schema change of a shard.
func (o *objects) leftOutTest(sources []*entry) func(*entry) bool {
	views := leftOutViews(o.Rules, sources)
	mapTable := o.mapAmong(sources)
	return func(e *entry) bool {
		switch e.Kind {
		case View:
			return views[e.Name]
		case Table:
			return mapTable(e.Name).LeftOut != ""
		case Trigger:
			return mapTable(ddl.Name{Schema: e.Name.Schema, Table: e.table}).LeftOut != ""
		}
		return false
	}
}

// mapAmong returns where a pipeline sends a table, given the source's other tables.
func (o *objects) mapAmong(sources []*entry) func(ddl.Name) rules.Mapping {
	origins := map[ddl.Name][]ddl.Name{}
	for _, e := range sources {
		if e.Kind != Table {
			continue
		}
		m := o.Rules.Map(e.Name)
		if m.LeftOut == "" {
			origins[m.To] = append(origins[m.To], e.Name)
		}
	}
	return func(table ddl.Name) rules.Mapping {
		return o.Rules.MapAmong(table, func(to ddl.Name) []ddl.Name { return origins[to] })
	}
}

func (o *objects) hiddenOnSource(sources []*entry) []Finding {
	byDatabase := entriesByDatabase(o.sourceAccess, sources)
	databases := slices.Sorted(maps.Keys(byDatabase))
	findings := o.sourceAccess.hiddenDatabases(o.Rules, databases)
	for _, database := range databases {
		findings = append(findings, o.sourceAccess.hiddenIn(o.Rules, database, byDatabase[database])...)
	}
	return findings
}

// comparePresent gives findings to the matches that the target has.
func (o *objects) comparePresent(ctx context.Context, matches []*match) error {
	present := slices.DeleteFunc(slices.Clone(matches), func(m *match) bool { return m.target == nil })
	if err := o.showCreate(ctx, present); err != nil {
		return err
	}
	for _, m := range present {
		m.findings = o.findingsOn(m)
	}
	return nil
}

// readExactBytes reads the source's definitions in the form in which a server can be given them again.
func (o *objects) readExactBytes(ctx context.Context, matches []*match) error {
	o.source.convertsNothing = true
	var sources []*entry
	for _, m := range matches {
		sources = append(sources, m.sources...)
	}
	return o.source.showCreate(ctx, sources)
}

func (o *objects) expected(m *match) *Expected {
	name, _ := destination(o.Rules, m.sources[0])
	e := &Expected{Object: Object{m.key.Kind, name}, Findings: m.findings, Environment: o.environmentFindings(m)}
	var definitions []spelling.Definition
	for _, source := range m.sources {
		shown := o.source.shown(source)
		e.Sources = append(e.Sources, shown)
		definitions = append(definitions, shown.Definition)
	}
	widest := slices.IndexFunc(definitions, func(d spelling.Definition) bool { return len(definitions) == 1 || holdsAll(d, definitions) })
	if widest >= 0 {
		e.Widest = e.Sources[widest]
	}
	if m.target != nil {
		e.Present = o.target.shown(m.target)
	}
	return e
}

func (c *catalog) shown(e *entry) *Shown {
	return &Shown{
		Object: e.Object, Text: e.text, Unreadable: e.unreadable,
		Definition: e.definition(spelling.Reader{Schema: e.Name.Schema, DefaultCollations: c.defaultCollations}),
		SQLMode:    e.sqlMode, TimeZone: e.timeZone, ClientCharset: e.clientCharset, ConnectionCollation: e.connectionCollation,
		DatabaseCollation: e.collation, Table: e.table, FiringOrder: e.firingOrder,
	}
}

// valueTraits decide which values a column holds.
var valueTraits = []spelling.Trait{spelling.Type, spelling.Members, spelling.ColumnCollation, spelling.Nullability, spelling.Generation}

// holdsAll reports whether a table has each column of each shard, and can hold its values.
func holdsAll(merged spelling.Definition, shards []spelling.Definition) bool {
	agreeing := []spelling.Definition{merged}
	for _, shard := range shards {
		for _, d := range spelling.Compare(shard, merged) {
			hasMoreMembers := d.Trait == spelling.Members && strings.HasPrefix(d.Target, strings.TrimSuffix(d.Source, ")"))
			losesValues := slices.Contains(valueTraits, d.Trait) && !hasMoreMembers && !awaitsAlter(d, agreeing, merged)
			if d.Part.IsColumn && (d.Missing || losesValues) {
				return false
			}
		}
	}
	return true
}
