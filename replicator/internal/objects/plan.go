package objects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/remedy"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// planner is the state of one call of Plan.
type planner struct {
	Copier
	*verify.Survey
	plan       Plan
	pair       verify.Pair
	collations collations
	settings   settings
	// sourceFolds says that the source has lower_case_table_names=1.
	sourceFolds bool
	// databases holds the default collation that each of the target's databases will have.
	databases map[string]string
	// databaseSources holds the source's name for each planned database. Those are the first of the Objects.
	databaseSources []ddl.Name
	// zones holds the target's name for each of the source's time zones that has been looked up.
	zones map[string]string

	// programs are those to create, and waitingTriggers those that NoTriggers leaves out.
	programs, waitingTriggers []*program
}

// Plan reads both servers, and changes neither. Wanted chooses among the objects that the rules take in, by the source's names.
// If it is nil, all are wanted. A table brings its triggers and its database along.
//
// DDL on the source can spoil the reading, and can then cause false Problems. The caller must look for it in the binlog.
func (c Copier) Plan(ctx context.Context, wanted func(ddl.Object) bool) (*Plan, error) {
	p, err := c.newPlanner(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range p.Hidden {
		p.refuse(f.Fix, "%s: %s", f.Object, f.Text)
	}
	for _, f := range p.Lookalikes {
		p.warn(f.Fix, "%s: %s", f.Object, f.Text)
	}
	for _, view := range p.LeftOutViews {
		p.warn("include all that it reads, or create it by hand", "view %s is not copied: it reads something that the rules leave out or route elsewhere", view)
	}
	expected := p.choose(wanted)
	p.checkEnvironment(expected)
	if err := p.planObjects(ctx, expected, wanted == nil); err != nil {
		return nil, fmt.Errorf("reading the source's definitions: %w", err)
	}
	if err := p.foresee(ctx); err != nil {
		return nil, fmt.Errorf("asking the target what it accepts: %w", err)
	}
	return &p.plan, nil
}

// checkEnvironment refuses what would give other results on the target. Each missing account gets one warning.
func (p *planner) checkEnvironment(expected []*verify.Expected) {
	isWarned := map[string]bool{}
	for _, e := range expected {
		for _, f := range e.Environment {
			switch {
			case f.Verdict == verify.Differs:
				p.refuse(f.Fix, "%s: %s", f.Object, f.Text)
			case !isWarned[f.Text]:
				isWarned[f.Text] = true
				p.warn(f.Fix, "%s: %s", f.Object, f.Text)
			}
		}
	}
}

func (p *planner) planObjects(ctx context.Context, expected []*verify.Expected, all bool) error {
	p.planDatabases(expected, all)
	if err := p.addDatabaseOptions(ctx); err != nil {
		return err
	}
	if err := p.planTables(ctx, expected); err != nil {
		return err
	}
	return p.planPrograms(ctx, expected)
}

func (c Copier) newPlanner(ctx context.Context) (*planner, error) {
	p := &planner{
		Copier: c, zones: map[string]string{},
		pair: verify.Pair{Source: c.Source, SourceInfo: c.SourceInfo, Target: c.Target, Rules: c.Rules},
	}
	var err error
	p.Survey, err = p.pair.Survey(ctx)
	if err == nil {
		err = c.Source.QueryRowContext(ctx, "SELECT @@lower_case_table_names = 1").Scan(&p.sourceFolds)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the definitions: %w", err)
	}
	p.databases = maps.Clone(p.TargetDatabases)
	p.collations = newCollations(p.Survey, c.Target)
	p.settings, err = c.trySettings(ctx, p.SourceCollations["utf8mb4"])
	return p, err
}

func (p *planner) refuse(fix, format string, args ...any) {
	p.plan.Problems = append(p.plan.Problems, remedy.Problem{Cause: fmt.Errorf(format, args...), Fix: fix})
}

func (p *planner) warn(fix, format string, args ...any) {
	p.plan.Warnings = append(p.plan.Warnings, remedy.Problem{Cause: fmt.Errorf(format, args...), Fix: fix})
}

// objectOf returns an object in the terms of package ddl, where a sequence is a table.
func objectOf(o verify.Object) ddl.Object {
	if o.Kind == verify.Sequence {
		o.Kind = verify.Table
	}
	return ddl.Object{Type: ddl.ObjectType(strings.ToUpper(string(o.Kind))), Name: o.Name}
}

// choose returns the wanted objects that can be read, and that have a name of their own on the target.
func (p *planner) choose(wanted func(ddl.Object) bool) []*verify.Expected {
	isUnwanted := func(s *verify.Shown) bool {
		host := ddl.Object{Type: ddl.TableObject, Name: ddl.Name{Schema: s.Name.Schema, Table: s.Table}}
		return wanted != nil && !wanted(objectOf(s.Object)) && (s.Kind != verify.Trigger || !wanted(host))
	}
	var chosen []*verify.Expected
	hidesViews := map[string]bool{}
	for _, e := range p.Expected {
		all := e.Sources
		e.Sources = slices.DeleteFunc(slices.Clone(all), isUnwanted)
		if len(e.Sources) == 0 {
			continue
		}
		if e.Kind == verify.View && !p.SourceGrants.OnTable("SHOW VIEW", e.Name) {
			hidesViews[e.Name.Schema] = true
			continue
		}
		problem := p.obstacle(e, all)
		if problem != nil {
			p.refuse(problem.Fix, "%s: %w", describe(objectOf(e.Sources[0].Object)), problem.Cause)
			continue
		}
		chosen = append(chosen, e)
	}
	for _, database := range slices.Sorted(maps.Keys(hidesViews)) {
		p.refuse(fmt.Sprintf("on the source: GRANT SHOW VIEW ON %s.* TO %s", quote.Name(database), p.SourceInfo.Account),
			"database %s: the source does not show the definitions of its views", database)
	}
	return chosen
}

// obstacle says why an object cannot be planned at all, or returns nil.
func (p *planner) obstacle(e *verify.Expected, sources []*verify.Shown) *remedy.Problem {
	isTable := objectOf(e.Object).Type == ddl.TableObject
	for _, s := range sources {
		if s.Unreadable != "" {
			return &remedy.Problem{Cause: errors.New("the source does not show its definition"), Fix: s.Unreadable}
		}
		isShard := isTable && p.Rules.Map(s.Name).To == e.Name
		if s != sources[0] && !isShard {
			return &remedy.Problem{
				Cause: fmt.Errorf("the target ignores the case of names, and cannot tell it from %s", s.Name),
				Fix:   "route or exclude one of the two",
			}
		}
	}
	if !isTable && e.Kind != verify.View || p.Replaces {
		return nil
	}
	for _, kind := range []verify.Kind{verify.Table, verify.View, verify.Sequence} {
		if kind != e.Kind && p.OnTarget[p.pair.Key(kind, e.Name)] {
			return &remedy.Problem{Cause: fmt.Errorf("%s is a %s on the target", e.Name, kind), Fix: "drop or rename it there"}
		}
	}
	return nil
}
