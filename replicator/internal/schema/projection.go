package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// projection is a table's list of columns, as a series of DDL statements changes it.
type projection struct {
	name    ddl.Name
	dropped bool
	// start names the columns before the first statement.
	start []string
	// addedLater marks the columns at the start that a statement adds. The table cannot have had them.
	addedLater []bool
	// droppedLater marks those that a statement drops, which proves that the table had them.
	droppedLater []bool
	columns      []projected
}

// projected is one column of a projection.
type projected struct {
	name string
	// origin is its index at the start, or -1 if a statement added it.
	origin    int
	redefined bool
	converted bool // A CONVERT TO has given it another character set, if it is text.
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

// apply changes the list as a statement that names the table does.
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

// alter applies clauses in a server's order. Drops and changes come first, and use the names from before the statement.
// Then each new or moved column is put in its place.
func (p *projection) alter(clauses []ddl.Clause) {
	var kept []projected
	for _, c := range p.columns {
		after, stays := alterColumn(c, clauses)
		if stays {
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
			after.name = c.NewName
			after.redefined = true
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
	previous := p.find(spec.After)
	if spec.First {
		at = 0
	} else if previous >= 0 {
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

// compareWith compares the columns with a table of the source's. Each of its columns must be there, in the same order.
func (p *projection) compareWith(now *Definition, compare func(int, *Column) error) (t pastTable) {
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
		c := p.columns[match]
		source := &now.Columns[i]
		if c.origin < 0 {
			continue
		}
		t.columns[c.origin].had = true
		isText := source.Charset != "" || source.isString()
		if err == nil && !c.redefined && (!c.converted || !isText) {
			t.columns[c.origin].now = source
			err = compare(c.origin, source)
		}
	}
	t.problem = err
	return t
}
