package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// projection carries a list of columns through DDL.
type projection struct {
	name    ddl.Name
	dropped bool
	start   []string
	// addedLater marks the columns at the start that a statement adds. The table cannot have had them.
	addedLater []bool
	// droppedLater marks those that a statement drops, which proves that the table had them.
	droppedLater []bool
	columns      []projected
}

type projected struct {
	name string
	// origin is its index at the start, or -1 if a statement added it.
	origin    int
	redefined bool
	converted bool // to another character set, if it is text
}

func newProjection(name ddl.Name, columns []string) *projection {
	p := &projection{name: name, start: columns, addedLater: make([]bool, len(columns)), droppedLater: make([]bool, len(columns))}
	for i, column := range columns {
		p.columns = append(p.columns, projected{name: column, origin: i})
	}
	return p
}

func (p *projection) find(name string) int {
	return slices.IndexFunc(p.columns, func(c projected) bool { return strings.EqualFold(c.name, name) })
}

// apply takes a statement that names the table.
func (p *projection) apply(s *ddl.Statement) {
	isSubject := s.Refs[0].Folded() == p.name.Folded()
	switch {
	case s.Kind == ddl.Database, s.Verb == ddl.Drop, s.Replaces && s.Verb == ddl.Create && isSubject:
		p.dropped = true
	case s.Verb == ddl.Alter && isSubject:
		p.alter(s.Alteration().Clauses)
	}
	var subject ddl.Name
	for _, ref := range s.Refs {
		if ref.Role == ddl.Subject {
			subject = ref.Name
		} else if ref.Role == ddl.NewName && subject.Folded() == p.name.Folded() {
			p.name = ref.Name
		}
	}
}

// alter does as a server does. Drops and changes use the names from before the statement. Then come the places, in order.
func (p *projection) alter(clauses []ddl.Clause) {
	var kept []projected
	for _, c := range p.columns {
		if after, stays := alterColumn(c, clauses); stays {
			kept = append(kept, after)
		} else if c.origin >= 0 {
			p.droppedLater[c.origin] = true
		}
	}
	p.columns = kept
	for _, c := range clauses {
		i := p.find(c.NewName)
		switch {
		case c.Kind == ddl.AddColumn && (i < 0 || !c.Optional):
			if i >= 0 && p.columns[i].origin >= 0 {
				p.addedLater[p.columns[i].origin] = true
			}
			p.place(projected{name: c.NewName, origin: -1, redefined: true}, c.Column)
		case c.Kind == ddl.ChangeColumn && i >= 0 && c.Column.Moves():
			p.place(p.columns[i], c.Column)
		}
	}
}

func alterColumn(column projected, clauses []ddl.Clause) (after projected, stays bool) {
	after = column
	for _, c := range clauses {
		named := strings.EqualFold(c.Name, column.name)
		switch {
		case named && c.Kind == ddl.DropColumn:
			return after, false
		case named && c.Kind == ddl.RenameColumn:
			after.name = c.NewName
		case named && c.Kind == ddl.ChangeColumn:
			after.name, after.redefined = c.NewName, true
		case c.Kind == ddl.ConvertCharset:
			after.converted = true
		}
	}
	return after, true
}

// place puts a column where its definition says, in place of any other of its name.
func (p *projection) place(column projected, spec ddl.ColumnSpec) {
	p.columns = slices.DeleteFunc(p.columns, func(c projected) bool { return strings.EqualFold(c.name, column.name) })
	at := len(p.columns)
	if spec.First {
		at = 0
	} else if previous := p.find(spec.After); previous >= 0 {
		at = previous + 1
	}
	p.columns = slices.Insert(p.columns, at, column)
}

// unchecked takes the table to have had every column that no statement adds.
func (p *projection) unchecked() (t pastTable) {
	for i, name := range p.start {
		t.columns = append(t.columns, pastColumn{name: name, had: !p.addedLater[i]})
	}
	return t
}

// against compares the columns with a table of the source's. Each of its columns must be there, in the same order.
func (p *projection) against(now *Definition, compare func(int, *Column) error) (t pastTable) {
	for i, name := range p.start {
		t.columns = append(t.columns, pastColumn{name: name, had: p.droppedLater[i]})
	}
	listed := &Definition{}
	for _, c := range p.columns {
		listed.Columns = append(listed.Columns, Column{Name: c.name})
		if c.origin < 0 && !now.Has(c.name) {
			return pastTable{problem: fmt.Errorf("DDL that is still to come adds column %s, which the source's table lacks", c.name)}
		}
	}
	matches, err := listed.match(now.names(), true)
	for i, match := range matches {
		c, source := p.columns[match], &now.Columns[i]
		if c.origin < 0 {
			continue
		}
		t.columns[c.origin].had = true
		isText := source.Charset != "" || source.isString()
		if err == nil && !c.redefined && (!c.converted || !isText) {
			t.columns[c.origin].now, err = source, compare(c.origin, source)
		}
	}
	t.problem = err
	return t
}
