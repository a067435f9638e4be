package rules

import (
	"cmp"
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// edit makes the statement do only the effects that have no reason to be left out.
func (p *planner) edit(s *ddl.Statement, reasons []Reason) (Reason, error) {
	someLeftOut := cmp.Or(reasons...) != ""
	switch {
	case !slices.Contains(reasons, ""):
		return reasons[len(reasons)-1], nil
	case s.Kind == ddl.Table && s.Verb == ddl.Rename:
		p.editRename(s, reasons)
		return "", nil
	case s.Verb == ddl.Maintain, s.Verb == ddl.Drop && (s.Kind == ddl.Table || s.Kind == ddl.View):
		p.editList(s, reasons)
		return "", nil
	case someLeftOut && p.effects[0].Action == ddl.Drops:
		return p.editReplacement(s, reasons[0] == "")
	case someLeftOut:
		return "", leftOutInPart(p.effects[0].Name)
	}
	if s.Kind == ddl.Table {
		p.editTable(s)
	}
	return "", nil
}

// editReplacement handles a statement that drops and creates one object, where only one of the two is to be done.
func (p *planner) editReplacement(s *ddl.Statement, drops bool) (Reason, error) {
	object := p.effects[0].Object
	if drops {
		p.Drops = append(p.Drops, object)
		p.Statement = nil
		return "", nil
	}
	if p.wouldReplaceOwn(object) {
		return "", replacesOwn(p.onTarget(object))
	}
	if s.Kind == ddl.View {
		s.CreateOrReplace()
		return "", nil
	}
	s.KeepExisting()
	if s.Kind == ddl.Table {
		p.editTable(s)
	}
	return "", nil
}

// editTable gives a statement on one table the target's names.
func (p *planner) editTable(s *ddl.Statement) {
	subject := s.Refs[0].Name
	if s.Verb == ddl.Create && p.mayExist(subject) {
		s.Guard()
	}
	// Once a name moves, all are spelled in full: the default database may be missing on the target.
	if slices.ContainsFunc(s.Refs, func(ref ddl.Ref) bool { return p.Map(ref.Name).To != ref.Name }) {
		for i, ref := range s.Refs {
			s.SetName(i, p.Map(ref.Name).To)
		}
	}
}

// editList handles a statement that has one effect for each of its names.
func (p *planner) editList(s *ddl.Statement, reasons []Reason) {
	var kept []ddl.Ref
	mayBeMissing := false
	for i, ref := range s.Refs {
		if reasons[i] != "" {
			continue
		}
		// The rename that would have made a working table may have been left out or skipped.
		mayBeMissing = mayBeMissing || s.Kind == ddl.View && !p.IsZero() || workingNamePattern.MatchString(ref.Table)
		ref.Name = p.Map(ref.Name).To
		kept = append(kept, ref)
	}
	setList(s, kept)
	if s.Verb == ddl.Drop && mayBeMissing {
		s.Guard()
	}
}

func (p *planner) editRename(s *ddl.Statement, reasons []Reason) {
	refs := slices.Clone(s.Refs)
	isKept := make([]bool, len(s.Refs))
	for i, e := range p.effects {
		at := p.Map(e.Name).To
		for n, step := range e.Steps {
			next := p.Map(s.Refs[step+1].Name)
			// A name that the table only passes through must be free, and in a database that the target has.
			if n < len(e.Steps)-1 && (next.LeftOut != "" || next.Merged) {
				next.To = ddl.Name{Schema: at.Schema, Table: s.Refs[step+1].Table}
			}
			refs[step].Name = at
			refs[step+1].Name = next.To
			at = next.To
			isKept[step] = reasons[i] == ""
			isKept[step+1] = reasons[i] == ""
		}
	}
	var kept []ddl.Ref
	for i, ref := range refs {
		if isKept[i] {
			kept = append(kept, ref)
		}
	}
	setList(s, kept)
}

func setList(s *ddl.Statement, refs []ddl.Ref) {
	if !slices.Equal(refs, s.Refs) {
		s.SetList(refs)
	}
}
