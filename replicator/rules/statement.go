package rules

import (
	"slices"

	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/fault"
)

const byHand = "make the change on the target by hand, then skip this transaction"

// Rewrite edits a statement for the target, or says why it is left out. A statement that no rule touches is not edited.
// For DROP DATABASE see Rules.Owns as well.
func (r Rules) Rewrite(s *ddl.Statement) (Reason, error) {
	switch {
	case s.Kind == ddl.Account:
		return Account, nil
	case s.Kind == ddl.Local:
		return Local, nil
	case s.Kind == ddl.Data:
		return r.data(s)
	case len(s.Refs) == 0:
		return "", nil
	case s.Kind == ddl.Database:
		return r.database(s)
	case s.Kind == ddl.Table && s.Verb == ddl.Rename:
		return r.rename(s)
	case s.Kind == ddl.Table || s.Kind == ddl.View:
		if s.Verb == ddl.Drop || s.Verb == ddl.Maintain {
			return r.list(s)
		}
		return r.table(s)
	}
	return r.program(s), nil
}

func (r Rules) data(s *ddl.Statement) (Reason, error) {
	if len(s.Refs) > 0 && r.Map(s.Refs[0].Name).LeftOut != "" {
		return r.Map(s.Refs[0].Name).LeftOut, nil
	}
	stop := fault.Stopf("set binlog_format=ROW for every session on the source; "+byHand,
		"the source logged a change in statement format, which cannot be replayed exactly")
	if len(s.Refs) > 0 {
		return "", stop.On(s.Refs[0].Name)
	}
	return "", stop
}

func merged(name ddl.Name, m Mapping) error {
	return fault.Stopf(byHand+", and likewise for each other shard", "DDL on a table that the routes merge into %s", m.To).On(name)
}

func crossing(from, to ddl.Name) error {
	return fault.Stopf("change the rules to cover both, or "+byHand, "the statement moves rows between %s and %s, and the rules replicate only one of them", from, to)
}

// table handles a statement on one table.
func (r Rules) table(s *ddl.Statement) (Reason, error) {
	subject := s.Refs[0].Name
	m := r.Map(subject)
	routed := false
	for _, ref := range s.Refs {
		other := r.Map(ref.Name)
		routed = routed || other.To != ref.Name
		if ref.Role != ddl.NewName && ref.Role != ddl.Partner {
			continue
		}
		if (m.LeftOut == "") != (other.LeftOut == "") {
			return "", crossing(subject, ref.Name)
		}
		if other.Merged {
			return "", merged(ref.Name, other)
		}
	}
	switch {
	case m.LeftOut != "":
		return m.LeftOut, nil
	case s.Kind == ddl.View && routed:
		return Excluded, nil // its body names the source's tables
	case s.Verb == ddl.Truncate && m.Skips(Truncate):
		return Filtered, nil
	case m.Merged && len(s.Refs) == 2 && s.Refs[1].Role == ddl.Model && r.Map(s.Refs[1].Name).To == m.To:
		return Excluded, nil // a new shard, like one that is merged already
	case m.Merged && s.Verb == ddl.Truncate, m.Merged && s.Replaces:
		return "", merged(subject, m)
	case s.Verb == ddl.Create && s.Kind == ddl.Table && (m.Merged || m.Skips(Drop)):
		s.Guard()
	}
	for i, ref := range s.Refs {
		if routed {
			s.SetName(i, r.Map(ref.Name).To)
		}
	}
	return "", nil
}

// list handles a statement that treats each of its tables alike.
func (r Rules) list(s *ddl.Statement) (reason Reason, err error) {
	var kept []ddl.Ref
	for _, ref := range s.Refs {
		switch m := r.Map(ref.Name); {
		case m.LeftOut != "":
			reason = m.LeftOut
		case s.Verb == ddl.Drop && m.Skips(Drop):
			reason = Filtered
		case s.Kind == ddl.View && m.To != ref.Name:
			reason = Excluded
		case s.Verb == ddl.Drop && m.Merged:
			return "", merged(ref.Name, m)
		default:
			ref.Name = m.To
			kept = append(kept, ref)
		}
	}
	return keep(s, kept, reason), nil
}

func keep(s *ddl.Statement, kept []ddl.Ref, otherwise Reason) Reason {
	if len(kept) == 0 {
		return otherwise
	}
	if !slices.Equal(kept, s.Refs) {
		s.SetList(kept)
	}
	return ""
}

// rename follows each table through the statement, so that a swap may pass through a name that no rule includes.
func (r Rules) rename(s *ddl.Statement) (reason Reason, err error) {
	var kept []ddl.Ref
	passing := map[ddl.Name]Mapping{}
	for i := 0; i+1 < len(s.Refs); i += 2 {
		from, to := s.Refs[i], s.Refs[i+1]
		source, ok := passing[from.Name]
		if delete(passing, from.Name); !ok {
			source = r.Map(from.Name)
		}
		dest := r.Map(to.Name)
		if slices.ContainsFunc(s.Refs[i+2:], func(ref ddl.Ref) bool { return ref.Role == ddl.Subject && ref.Name == to.Name }) {
			if dest.LeftOut != "" {
				dest.To.Schema = source.To.Schema
			}
			dest.LeftOut = source.LeftOut
			passing[to.Name] = dest
		}
		switch {
		case source.Merged:
			return "", merged(from.Name, source)
		case dest.Merged:
			return "", merged(to.Name, dest)
		case (source.LeftOut == "") != (dest.LeftOut == ""):
			return "", crossing(from.Name, to.Name)
		case source.LeftOut != "":
			reason = source.LeftOut
		default:
			from.Name, to.Name = source.To, dest.To
			kept = append(kept, from, to)
		}
	}
	return keep(s, kept, reason), nil
}

// place says what becomes of a database.
type place struct {
	name    string // on the target
	leftOut Reason
	whole   bool // the target's database is this one's copy, but for exclusions
	routed  bool // some of its tables may go to another database or name
}

func (r Rules) place(schema string) place {
	touches := func(p Pattern) bool { return p.matchesSchema(schema) }
	covers := func(p Pattern) bool { return p.coversSchema(schema) }
	p := place{name: schema, whole: len(r.Include) == 0 || slices.ContainsFunc(r.Include, covers)}
	switch {
	case isSystem(schema):
		p.leftOut = SystemSchema
	case len(r.Include) > 0 && !slices.ContainsFunc(r.Include, touches), slices.ContainsFunc(r.Exclude, covers):
		p.leftOut = Excluded
	}
	for _, route := range r.Routes {
		if covers(route.From) {
			p.name, p.whole = route.apply(ddl.Name{Schema: schema}).Schema, p.whole && !route.merges()
		}
		p.routed = p.routed || touches(route.From)
	}
	return p
}

// TakesFrom reports whether some table of a source database may be replicated.
func (r Rules) TakesFrom(schema string) bool { return r.place(schema).leftOut == "" }

func (r Rules) database(s *ddl.Statement) (Reason, error) {
	schema := s.Refs[0].Schema
	p := r.place(schema)
	switch {
	case p.leftOut != "":
		return p.leftOut, nil
	case s.Verb == ddl.Drop && slices.ContainsFunc(r.Filters, func(f Filter) bool {
		return f.Tables.matchesSchema(schema) && slices.Contains(f.Skip, Drop)
	}):
		return Filtered, nil
	case (s.Verb == ddl.Drop || s.Replaces) && p.routed && (p.name == schema || !p.whole):
		return "", fault.Stopf(byHand, "the source dropped database %s, and the routes send its tables elsewhere", schema)
	case s.Verb == ddl.Create && (!p.whole || p.routed || len(r.Exclude)+len(r.Filters) > 0):
		s.Guard() // an earlier DROP may have left it there
	}
	if p.name != schema {
		s.SetName(0, ddl.Name{Schema: p.name})
	}
	return "", nil
}

// Owns reports whether a table in the target's copy of a database is one that the rules put there.
func (r Rules) Owns(sourceSchema string, table ddl.Name) bool {
	m := r.Map(ddl.Name{Schema: sourceSchema, Table: table.Table})
	return m.LeftOut == "" && m.To == table && !m.Merged
}

// program handles triggers, routines and events. Their bodies are never rewritten, so a route leaves them out.
func (r Rules) program(s *ddl.Statement) Reason {
	p := r.place(s.Refs[0].Schema)
	switch last := s.Refs[len(s.Refs)-1]; {
	case p.leftOut != "":
		return p.leftOut
	case last.Role == ddl.Host:
		if m := r.Map(last.Name); m.LeftOut != "" || m.To != last.Name {
			return Excluded
		}
	case p.name != last.Schema, s.Kind != ddl.Trigger && !p.whole:
		return Excluded
	case s.Kind == ddl.Trigger && !r.IsZero():
		s.Guard() // DROP TRIGGER does not say whose it was
	}
	return ""
}
