package rules

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// databaseMapping says what becomes of a source database on the target.
type databaseMapping struct {
	name    string // It is the database's name on the target.
	leftOut Reason
	whole   bool // The database is included as a whole, and not only by some of its tables.
	shared  bool // Routes can lead tables of other databases to the same name.
}

func (r Rules) mapDatabase(schema string) databaseMapping {
	touches := func(p Pattern) bool { return p.matchesSchema(schema) }
	covers := func(p Pattern) bool { return p.coversSchema(schema) }
	p := databaseMapping{name: schema, whole: len(r.Include) == 0 || slices.ContainsFunc(r.Include, covers)}
	switch {
	case isSystem(schema):
		p.leftOut = SystemSchema
	case len(r.Include) > 0 && !slices.ContainsFunc(r.Include, touches), slices.ContainsFunc(r.Exclude, covers):
		p.leftOut = Excluded
	}
	for _, route := range r.Routes {
		if covers(route.From) {
			p.name = route.apply(ddl.Name{Schema: schema}).Schema
			p.whole = p.whole && !route.merges()
		}
	}
	p.shared = slices.ContainsFunc(r.Routes, func(route Route) bool {
		return strings.EqualFold(route.To.Schema, p.name) && !strings.EqualFold(route.From.Schema, schema)
	})
	return p
}

// TakesFrom reports whether some table of a source database may be replicated.
func (r Rules) TakesFrom(schema string) bool { return r.mapDatabase(schema).leftOut == "" }

func database(schema string) ddl.Object {
	return ddl.Object{Type: ddl.DatabaseObject, Name: ddl.Name{Schema: schema}}
}

func (p *planner) planDatabase(s *ddl.Statement) (Reason, error) {
	schema := s.Refs[0].Schema
	place := p.mapDatabase(schema)
	if place.leftOut != "" {
		return place.leftOut, nil
	}
	if p.IsZero() && len(p.facts.TargetObjects(schema)) == 0 {
		return "", nil // The target has nothing there that could be its own.
	}
	if p.effects[0].Action == ddl.Drops {
		if err := p.dropDatabase(schema, place); err != nil {
			return "", err
		}
	}
	if p.IsZero() && slices.Contains(p.Drops, database(schema)) {
		p.Drops = nil // The whole database goes, so the statement is sent as it was logged.
		return "", nil
	}
	// The defaults of a database on the target are those of the source's database of the same name, if there is one.
	ownsDefaults := place.name == schema || !p.sharesDatabase(schema, place)
	switch s.Verb {
	case ddl.Drop:
		p.Statement = nil
		if len(p.Drops) == 0 {
			return Excluded, nil
		}
		return "", nil
	case ddl.Create:
		isNew := !s.Guarded() || p.sourceHas(database(schema)) == Absent
		isKept := len(p.facts.TargetObjects(place.name)) > 0 && !slices.Contains(p.Drops, database(place.name))
		p.KeepsDatabase = isNew && isKept && ownsDefaults
		s.KeepExisting()
	case ddl.Alter:
		if !ownsDefaults {
			return Excluded, nil
		}
	}
	if place.name != schema {
		s.SetName(0, ddl.Name{Schema: place.name})
	}
	return "", nil
}

// sharesDatabase reports whether another database of the source leads to the same database of the target's.
func (p *planner) sharesDatabase(schema string, place databaseMapping) bool {
	if place.shared || place.name == schema {
		return place.shared
	}
	namesake := p.mapDatabase(place.name)
	presence := p.sourceHas(database(place.name))
	return namesake.leftOut == "" && namesake.name == place.name && presence != Absent && presence != Hidden
}

// dropDatabase drops each object that a source database has put on the target.
func (p *planner) dropDatabase(schema string, place databaseMapping) error {
	schemas := []string{place.name}
	for _, route := range p.Routes {
		to := route.apply(ddl.Name{Schema: schema}).Schema
		if route.From.matchesSchema(schema) && !slices.Contains(schemas, to) {
			schemas = append(schemas, to)
		}
	}
	for _, to := range schemas {
		objects := p.facts.TargetObjects(to)
		if len(objects) == 0 {
			continue
		}
		var drops []ddl.Object
		for _, o := range objects[1:] {
			goes, err := p.dropsWithDatabase(schema, ddl.Object{Type: o.Type, Name: ddl.Name{Schema: to, Table: o.Table}})
			if err != nil {
				return err
			}
			if goes {
				drops = append(drops, o)
			}
		}
		becomesEmpty := len(drops) == len(objects)-1
		if to == place.name && becomesEmpty && !p.sharesDatabase(schema, place) && !p.dropsNothing(p.effects[0]) {
			drops = []ddl.Object{database(to)}
		}
		p.Drops = append(p.Drops, drops...)
	}
	return nil
}

// dropsWithDatabase reports whether an object of the target's is dropped with a source database.
func (p *planner) dropsWithDatabase(schema string, o ddl.Object) (bool, error) {
	if o.Type != ddl.TableObject {
		reason, err := p.planEffect(ddl.Effect{Action: ddl.Drops, Object: o, Optional: true})
		return strings.EqualFold(o.Schema, schema) && reason == "" && p.mapDatabase(schema).name == schema, err
	}
	goes := false
	for _, name := range p.tablesIn(schema, o.Name) {
		e := ddl.Effect{Action: ddl.Drops, Object: table(name), Optional: true}
		reason, err := p.planRemoval(e, p.Map(name))
		if err != nil || reason == Filtered {
			return false, err
		}
		goes = goes || reason == ""
	}
	return goes, nil
}

// tablesIn lists the tables that a source database has, or may have, among those that lead to a table of the target's.
func (p *planner) tablesIn(schema string, to ddl.Name) (names []ddl.Name) {
	for _, name := range p.facts.SourceTables(to) {
		if name.Schema == schema {
			names = append(names, name)
		}
	}
	if names != nil {
		return names
	}
	for _, origin := range append(p.Origins(to), to) {
		name := ddl.Name{Schema: schema, Table: origin.Table}
		if p.leadsTo(name, to) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
