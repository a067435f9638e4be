package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/spelling"
	"github.com/truelag/truelag/replicator/internal/verify"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// program is a view, a routine, a trigger or an event that is being planned. Each has the source's name on the target.
type program struct {
	*verify.Shown
	// isUsed says that a planned view reads it or calls it.
	isUsed bool
}

func (g *program) dialect() ddl.Dialect {
	dialect := ddl.DialectOf(strings.Split(g.SQLMode, ","))
	dialect.Charset = g.ClientCharset
	return dialect
}

func (g *program) parse() *ddl.Statement { return ddl.Parse(g.Text, g.Name.Schema, g.dialect()) }

func (g *program) definer() string { return g.Definition[0].Traits[spelling.Definer] }

func (g *program) String() string { return describe(objectOf(g.Object)) }

// creationOrder lists the kinds that come after the routines. A view can call a function, and a package's body needs its package.
var creationOrder = []verify.Kind{"package body", verify.View, verify.Trigger, verify.Event}

func (p *planner) planPrograms(ctx context.Context, expected []*verify.Expected) error {
	for _, e := range expected {
		kind := objectOf(e.Object).Type
		switch {
		case kind == ddl.DatabaseObject, kind == ddl.TableObject:
		case kind == ddl.TriggerObject && p.NoTriggers:
			p.waitingTriggers = append(p.waitingTriggers, &program{Shown: e.Sources[0]})
		case e.Present != nil && !p.Replaces:
			p.checkKeptProgram(e)
		default:
			p.programs = append(p.programs, &program{Shown: e.Sources[0]})
		}
	}
	sortPrograms(p.programs)
	if err := p.orderViews(ctx); err != nil {
		return err
	}
	for _, g := range p.programs {
		object, err := p.programObject(ctx, g)
		if err != nil {
			return err
		}
		p.plan.Objects = append(p.plan.Objects, object)
	}
	return nil
}

// sortPrograms sorts by kind. A new trigger fires after those that its table has, so triggers are in their firing order.
func sortPrograms(programs []*program) {
	slices.SortStableFunc(programs, func(a, b *program) int {
		orderOfA, _ := strconv.Atoi(a.FiringOrder)
		orderOfB, _ := strconv.Atoi(b.FiringOrder)
		return cmp.Or(slices.Index(creationOrder, a.Kind)-slices.Index(creationOrder, b.Kind), orderOfA-orderOfB)
	})
}

func (p *planner) programObject(ctx context.Context, g *program) (Object, error) {
	if g.Kind == verify.View && strings.Contains(g.Text, "regexp_like(") {
		g.Text = p.translateCalls(splitWords(g.Text)).String()
	}
	s := g.parse()
	s.EncodeHeader(g.Name)
	if p.sourceFolds && s.HasUpperCase() {
		s.FoldNames()
	}
	if p.SourceInfo.IsMySQL(8, 0, 0) {
		s.ReplaceWords(p.collations.nearest)
	}
	ddlexec.QuoteReserved(s, p.SourceInfo, p.Target.Info)
	ddlexec.DisableEvent(s, p.Target.Info)
	object := Object{Object: objectOf(g.Object), Text: []byte(s.Text())}
	if g.isUsed {
		s.DropDefiner()
		object.StandIn = []byte(s.Text())
	}
	usual := p.databases[p.storedDatabase(g.Name.Schema)]
	if g.DatabaseCollation != "" && p.collations.clause(g.DatabaseCollation) != p.collations.clause(usual) {
		alter := "ALTER DATABASE " + ddl.Name{Schema: g.Name.Schema}.Quoted() + " "
		object.Before = alter + p.collations.clause(g.DatabaseCollation)
		object.After = alter + p.collations.clause(usual)
	}
	assignments := p.sessionOf(g)
	if g.Kind == verify.Event {
		clock, err := p.clockOf(ctx, g, s)
		if err != nil {
			return object, err
		}
		assignments = append(assignments, clock...)
	}
	object.Settings = strings.Join(assignments, ", ")
	return object, nil
}

// sessionOf returns the assignments that make a session like the one in which a program was created.
func (p *planner) sessionOf(g *program) []string {
	mode := g.SQLMode
	if !p.SameSeries {
		mode = strings.Join(spelling.Modes(mode), ",")
	}
	connection := "character_set_connection = " + literal(charsetOf(g.ConnectionCollation))
	if p.collations.onTarget(g.ConnectionCollation) != "" {
		connection = "collation_connection = " + literal(p.collations.onTarget(g.ConnectionCollation))
	}
	assignments := []string{"sql_mode = " + literal(mode), "character_set_client = " + literal(g.ClientCharset), connection}
	if p.settings.utf8mb4 != "" {
		assignments = append(assignments, p.settings.utf8mb4)
	}
	return assignments
}

// clockOf returns the assignments of an event's time zone, and of a time before its schedule ends.
// A server drops or disables an event that is created after that.
func (p *planner) clockOf(ctx context.Context, g *program, s *ddl.Statement) ([]string, error) {
	zone, isKnown := p.zones[g.TimeZone]
	if !isKnown {
		var err error
		zone, err = writer.TargetZone(ctx, p.Source, p.Target.DB, g.TimeZone)
		if err != nil {
			return nil, err
		}
		p.zones[g.TimeZone] = zone
	}
	switch {
	case zone == "" && g.TimeZone == "SYSTEM":
		p.warn("give the two hosts the same time zone", "%s is scheduled in the time zone of the source's host, and will be in that of the target's", g)
	case zone == "":
		p.refuse("load the time zone tables on the target with mysql_tzinfo_to_sql", "%s has the time zone %s, which the target lacks", g, g.TimeZone)
	}
	zone = literal(cmp.Or(zone, "SYSTEM"))
	schedule := splitWords(s.Text())
	schedule = schedule[:schedule.find("PRESERVE")]
	end := schedule.at(min(schedule.find("AT"), schedule.find("ENDS")) + 1)
	if end.Kind != ddl.String {
		return []string{"time_zone = " + zone, "timestamp = DEFAULT"}, nil
	}
	seconds := fmt.Sprintf("TIMESTAMPDIFF(SECOND, '1970-01-01', CONVERT_TZ(%s, %s, '+00:00'))", literal(end.Text), zone)
	now := "TIMESTAMPDIFF(SECOND, '1970-01-01', CONVERT_TZ(SYSDATE(), @@time_zone, '+00:00'))"
	return []string{"time_zone = " + zone, fmt.Sprintf("timestamp = LEAST(%s, %s - 1)", now, seconds)}, nil
}
