package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/grants"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Finding is something to say about the definitions at the two ends.
type Finding struct {
	// Object has the target's name. It is zero for a note that is not about one object.
	Object Object
	// Sources are the source's names for the object.
	Sources []ddl.Name
	Verdict Verdict
	Text    string
	// Fix may be empty.
	Fix string
	// Unsafe says that a pipeline could write wrong rows because of it, and go on.
	Unsafe bool
}

// Verdict says what a Finding means for the comparison.
type Verdict uint8

// The verdicts. Only a note leaves the two ends proved equal.
const (
	Noted Verdict = iota
	Differs
	NotCompared
)

// objects compares all the schema objects of a Pair.
type objects struct {
	Pair
	source, target             *catalog
	sourceAccess, targetAccess access
	// renames is read again with the definitions.
	renames map[ddl.Name]renames
}

func (p Pair) openObjects(ctx context.Context) (*objects, error) {
	o := &objects{Pair: p}
	var err error
	o.source, err = openCatalog(ctx, p.Source, p.SourceInfo)
	if err != nil {
		return nil, err
	}
	o.target, err = openCatalog(ctx, p.Target.DB, p.Target.Info)
	if err != nil {
		target.Disconnect(o.source.conn)
		return nil, err
	}
	sourceGrants, sourceErr := grants.Read(ctx, o.source.conn)
	targetGrants, targetErr := grants.Read(ctx, o.target.conn)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		o.close()
		return nil, err
	}
	o.sourceAccess = access{sourceGrants, p.SourceInfo, "source"}
	o.targetAccess = access{targetGrants, p.Target.Info, "target"}
	return o, nil
}

func (o *objects) close() {
	target.Disconnect(o.source.conn)
	target.Disconnect(o.target.conn)
}

// CompareDefinitions compares the schema objects as they are now, whatever DDL is still on its way. It needs no Pipeline.
func (p Pair) CompareDefinitions(ctx context.Context) ([]Finding, error) {
	o, err := p.openObjects(ctx)
	if err != nil {
		return nil, err
	}
	defer o.close()
	findings, matches, err := o.compareOnce(ctx, nil)
	for _, m := range matches {
		findings = append(findings, m.findings...)
	}
	return findings, err
}

// match is an object on the target, and the source's objects that go to it. One side may be missing.
type match struct {
	key      Object
	sources  []*entry
	target   *entry
	findings []Finding
}

func (m *match) sourceNames() (names []ddl.Name) {
	for _, e := range m.sources {
		names = append(names, e.Name)
	}
	return names
}

// Key names an object as the target looks it up.
func (p Pair) Key(kind Kind, name ddl.Name) Object {
	stored := p.Target.Stored(name)
	switch kind {
	case Database, Table, Sequence, View:
	case Trigger:
		stored.Table = name.Table
	default: // The names of routines and events have no letter case.
		stored.Table = strings.ToLower(name.Table)
	}
	return Object{kind, stored}
}

// compareOnce reads both ends, and compares the objects that are wanted, or all if wanted is nil.
// It also returns the findings that are not about one match.
func (o *objects) compareOnce(ctx context.Context, wanted map[Object]bool) ([]Finding, []*match, error) {
	sources, targets, err := o.listBoth(ctx)
	if err != nil {
		return nil, nil, err
	}
	matches, leftOut := o.matchUp(sources, targets)
	// Whether a view is replicated depends on the other views, so all of them are read.
	matches = slices.DeleteFunc(matches, func(m *match) bool { return wanted != nil && !wanted[m.key] && m.key.Kind != View })
	if err := o.showCreate(ctx, matches); err != nil {
		return nil, nil, err
	}
	views := leftOutViews(o.Rules, sources)
	var compared []*match
	for _, m := range matches {
		switch {
		case m.key.Kind == View && len(m.sources) > 0 && views[m.sources[0].Name]:
			leftOut = append(leftOut, m.sources[0].Object)
		case wanted == nil || wanted[m.key]:
			m.findings = append(o.findingsOn(m), o.environmentFindings(m)...)
			compared = append(compared, m)
		}
	}
	general := slices.Concat(o.leftOutNote(leftOut), leftOutByName(o.Rules.Map, sources), hiddenObjects(o.Rules, o.sourceAccess, o.targetAccess, sources))
	return general, compared, nil
}

func (o *objects) listBoth(ctx context.Context) (sources, targets []*entry, err error) {
	var both errgroup.Group
	both.Go(func() (err error) {
		sources, err = o.source.list(ctx)
		return err
	})
	both.Go(func() (err error) {
		targets, err = o.target.list(ctx)
		return err
	})
	err = both.Wait()
	return sources, targets, err
}

// matchUp matches the two lists. It passes over what an account may not see, which hiddenObjects reports.
func (o *objects) matchUp(sources, targets []*entry) (matches []*match, leftOut []Object) {
	byKey := map[Object]*match{}
	matchOf := func(key Object) *match {
		if byKey[key] == nil {
			byKey[key] = &match{key: key}
			matches = append(matches, byKey[key])
		}
		return byKey[key]
	}
	// expected holds all that the source has, and the databases that it goes to.
	expected := map[Object]bool{}
	for _, e := range sources {
		to, replicated := destination(o.Rules, e)
		expected[o.Key(e.Kind, e.Name)] = true
		switch {
		case !replicated:
			leftOut = append(leftOut, e.Object)
		case o.sourceAccess.sees(e) && (to != e.Name || o.targetAccess.sees(e)):
			m := matchOf(o.Key(e.Kind, to))
			m.sources = append(m.sources, e)
			expected[o.Key(Database, ddl.Name{Schema: to.Schema})] = true
		}
	}
	for _, e := range targets {
		key := o.Key(e.Kind, e.Name)
		// A database that only the target has is reported as one, without all that is in it.
		inExpectedDatabase := e.Kind == Database || expected[o.Key(Database, ddl.Name{Schema: e.Name.Schema})]
		isSurplus := !expected[key] && inExpectedDatabase && isMirrored(o.Rules, e) && o.sourceAccess.sees(e)
		if byKey[key] != nil || isSurplus {
			matchOf(key).target = e
		}
	}
	return matches, leftOut
}

func (o *objects) showCreate(ctx context.Context, matches []*match) error {
	var sources, targets []*entry
	var tables []ddl.Name
	for _, m := range matches {
		sources = append(sources, m.sources...)
		if m.key.Kind == Table {
			tables = append(tables, m.sourceNames()...)
		}
		if m.target != nil {
			targets = append(targets, m.target)
		}
	}
	var queries errgroup.Group
	queries.Go(func() error { return o.source.showCreate(ctx, sources) })
	queries.Go(func() error { return o.target.showCreate(ctx, targets) })
	queries.Go(func() (err error) {
		o.renames, err = o.loadRenames(ctx, tables)
		return err
	})
	return queries.Wait()
}

// leftOutNote names a database that is left out whole, and the single objects of the others.
func (o *objects) leftOutNote(leftOut []Object) []Finding {
	const maxNames = 10
	var names, databases []string
	for _, object := range leftOut {
		isTakenFrom := o.Rules.TakesFrom(object.Name.Schema)
		switch {
		case object.Kind != Database && isTakenFrom:
			names = append(names, object.String())
		case object.Kind == Database && !isTakenFrom:
			databases = append(databases, object.String())
		}
	}
	names = append(names, databases...)
	if len(names) == 0 {
		return nil
	}
	text := "the rules leave out " + strings.Join(names[:min(len(names), maxNames)], ", ")
	if len(names) > maxNames {
		text += fmt.Sprintf(" and %d more", len(names)-maxNames)
	}
	return []Finding{{Text: text}}
}
