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
	"github.com/truelag/truelag/replicator/internal/spelling"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Finding is something to say about the definitions at the two ends.
type Finding struct {
	// Object has the target's name. It is zero for a note on no one object.
	Object  Object
	Sources []ddl.Name // the source's names for it
	Verdict Verdict
	Text    string
	Fix     string // may be empty
	// Unsafe says that a pipeline could write wrong rows because of it, and go on.
	Unsafe bool
}

// Verdict is the weight of a Finding.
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
}

func (p Pair) openObjects(ctx context.Context) (*objects, error) {
	o := &objects{Pair: p}
	var err error
	if o.source, err = openCatalog(ctx, p.Source, p.SourceInfo); err != nil {
		return nil, err
	}
	if o.target, err = openCatalog(ctx, p.Target.DB, p.Target.Info); err != nil {
		target.Disconnect(o.source.conn)
		return nil, err
	}
	sourceGrants, sourceErr := grants.Read(ctx, o.source.conn)
	targetGrants, targetErr := grants.Read(ctx, o.target.conn)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		o.close()
		return nil, err
	}
	o.sourceAccess, o.targetAccess = access{sourceGrants, p.SourceInfo, "source"}, access{targetGrants, p.Target.Info, "target"}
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
	findings, matches, err := o.look(ctx, nil)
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

// key names an object as the target looks it up.
func (o *objects) key(kind Kind, name ddl.Name) Object {
	stored := o.Target.Stored(name)
	switch kind {
	case Database, Table, Sequence, View:
	case Trigger:
		stored.Table = name.Table
	default: // The names of routines and events have no letter case.
		stored.Table = strings.ToLower(name.Table)
	}
	return Object{kind, stored}
}

// look reads both ends, and compares the objects that are wanted, or all if wanted is nil.
// It also returns the findings that belong to no one match.
func (o *objects) look(ctx context.Context, wanted map[Object]bool) ([]Finding, []*match, error) {
	var sources, targets []*entry
	var both errgroup.Group
	both.Go(func() (err error) { sources, err = o.source.list(ctx); return err })
	both.Go(func() (err error) { targets, err = o.target.list(ctx); return err })
	if err := both.Wait(); err != nil {
		return nil, nil, err
	}
	matches, leftOut := o.pair(sources, targets)
	// Whether a view is replicated depends on the other views, so all of them are read.
	matches = slices.DeleteFunc(matches, func(m *match) bool { return wanted != nil && !wanted[m.key] && m.key.Kind != View })
	if err := o.show(ctx, matches); err != nil {
		return nil, nil, err
	}
	views := leftOutViews(o.Rules, sources)
	var compared []*match
	for _, m := range matches {
		switch {
		case m.key.Kind == View && len(m.sources) > 0 && views[m.sources[0].Name]:
			leftOut = append(leftOut, m.sources[0].Object)
		case wanted == nil || wanted[m.key]:
			m.findings = o.judge(m)
			compared = append(compared, m)
		}
	}
	general := slices.Concat(o.leftOutNote(leftOut), leftOutByName(o.Rules, sources), blindSpots(o.Rules, o.sourceAccess, o.targetAccess, sources))
	return general, compared, nil
}

// pair matches the two lists. It passes over what an account may not see, which blindSpots names.
func (o *objects) pair(sources, targets []*entry) (matches []*match, leftOut []Object) {
	byKey := map[Object]*match{}
	matchOf := func(key Object) *match {
		if byKey[key] == nil {
			byKey[key] = &match{key: key}
			matches = append(matches, byKey[key])
		}
		return byKey[key]
	}
	known := map[Object]bool{} // All that the source has, and the databases that it goes to.
	for _, e := range sources {
		to, replicated := place(o.Rules, e)
		known[o.key(e.Kind, e.Name)] = true
		switch {
		case !replicated:
			leftOut = append(leftOut, e.Object)
		case o.sourceAccess.sees(e) && (to != e.Name || o.targetAccess.sees(e)):
			m := matchOf(o.key(e.Kind, to))
			m.sources = append(m.sources, e)
			known[o.key(Database, ddl.Name{Schema: to.Schema})] = true
		}
	}
	for _, e := range targets {
		key := o.key(e.Kind, e.Name)
		// A database that only the target has is reported as one, without all that is in it.
		inKnownDatabase := e.Kind == Database || known[o.key(Database, ddl.Name{Schema: e.Name.Schema})]
		isSurplus := !known[key] && inKnownDatabase && isMirrored(o.Rules, e) && o.sourceAccess.sees(e)
		if byKey[key] != nil || isSurplus {
			matchOf(key).target = e
		}
	}
	return matches, leftOut
}

func (o *objects) show(ctx context.Context, matches []*match) error {
	var sources, targets []*entry
	for _, m := range matches {
		sources = append(sources, m.sources...)
		if m.target != nil {
			targets = append(targets, m.target)
		}
	}
	var both errgroup.Group
	both.Go(func() error { return o.source.show(ctx, sources) })
	both.Go(func() error { return o.target.show(ctx, targets) })
	return both.Wait()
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

// A difference counts once so many looks in a row have seen it, with the source's definition unchanged.
// The pipeline catches up before each look. So the middle one read the target after it had all DDL up to the first,
// and the last shows that no more came.
const (
	looksToConfirm = 3
	maxLooks       = 10
)

// settle compares all objects while DDL may be running. It calls catchUp before each look.
func (o *objects) settle(ctx context.Context, catchUp func() error) ([]Finding, error) {
	var findings []Finding
	var suspects map[Object]bool
	last, repeats := map[Object]string{}, map[Object]int{}
	for look := 1; look == 1 || len(suspects) > 0; look++ {
		if err := catchUp(); err != nil {
			return nil, err
		}
		general, matches, err := o.look(ctx, suspects)
		if err != nil {
			return nil, err
		}
		if look == 1 {
			findings = general
		}
		suspects = map[Object]bool{}
		for _, m := range matches {
			if !slices.ContainsFunc(m.findings, func(f Finding) bool { return f.Verdict != Noted }) {
				findings = append(findings, m.findings...)
				continue
			}
			if state := m.state(); state != last[m.key] {
				last[m.key], repeats[m.key] = state, 0
			}
			repeats[m.key]++
			switch {
			case repeats[m.key] == looksToConfirm:
				findings = append(findings, m.findings...)
			case look == maxLooks:
				findings = append(findings, Finding{Object: m.key, Verdict: NotCompared, Text: busyWithDDL})
			default:
				suspects[m.key] = true
			}
		}
	}
	return findings, nil
}

const busyWithDDL = "the source keeps running DDL on it"

// state is equal in two looks if they found the same, and the source has not changed.
func (m *match) state() string {
	var b strings.Builder
	for _, e := range m.sources {
		// The text itself will not do: a table's counter moves with each insert.
		fmt.Fprint(&b, e.definition(spelling.Reader{}))
	}
	fmt.Fprint(&b, m.findings)
	return b.String()
}
