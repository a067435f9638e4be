package rules

import (
	"fmt"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

const fixStatementFormat = "set binlog_format=ROW in the session that ran it; if it changed a replicated table, make that change on the target by hand; then skip this transaction"

// planRowChange handles a change of rows in statement format. It is left out only if it can have changed no replicated table.
func (p *planner) planRowChange(s *ddl.Statement) (Reason, error) {
	if len(s.Refs) == 0 {
		return "", inStatementFormat("which cannot be replayed exactly")
	}
	subject := s.Refs[0].Name
	m := p.Map(subject)
	if s.EmptiesMemoryTable() && p.facts.IsMemoryTable(subject) {
		if m.LeftOut == "" && m.Skips(Delete) {
			return Filtered, nil
		}
		s.ToTruncate()
		p.effects = s.Effects()
		return p.planStatement(s)
	}
	var stop *fault.Stop
	switch {
	case m.LeftOut == "" && s.EmptiesMemoryTable():
		stop = inStatementFormat("or a restart emptied a MEMORY table that it no longer has")
	case m.LeftOut == "":
		stop = inStatementFormat("which cannot be replayed exactly")
	case s.MayCallFunction:
		stop = callsFunction()
	default:
		stop = p.checkSideEffects(s)
	}
	if stop != nil {
		return "", stop.On(subject)
	}
	return m.LeftOut, nil
}

// checkSideEffects returns a Stop unless it is proven that a statement fires no trigger and goes through no view.
func (p *planner) checkSideEffects(s *ddl.Statement) *fault.Stop {
	for i, ref := range s.Refs {
		isCreated := i == 0 && s.Verb == ddl.Create
		if isCreated || isSystem(ref.Schema) {
			continue
		}
		if i == 0 {
			stop := stopUnlessAbsent(p.facts.SourceTriggers(ref.Name), ref.Name, "has a trigger", "TRIGGER")
			if stop != nil {
				return stop
			}
		}
		if p.sourceHas(table(ref.Name)) != Present {
			stop := stopUnlessAbsent(p.sourceHas(view(ref.Name)), ref.Name, "is a view", "SELECT")
			if stop != nil {
				return stop
			}
		}
	}
	return nil
}

// stopUnlessAbsent explains why a trigger or a view is not ruled out. Privilege is the one that would show it.
func stopUnlessAbsent(presence Presence, name ddl.Name, claim, privilege string) *fault.Stop {
	switch presence {
	case Absent:
		return nil
	case Hidden:
		stop := inStatementFormat(fmt.Sprintf("and its account cannot see whether %s %s, which may have changed replicated tables", name, claim))
		stop.Fix = fmt.Sprintf("grant %s ON %s.* to the pipeline's account on the source, then resume; or %s", privilege, quote.Name(name.Schema), fixStatementFormat)
		return stop
	case Unknown:
		return inStatementFormat(fmt.Sprintf("and later DDL hides whether %s %s at that time, which may have changed replicated tables", name, claim))
	}
	return inStatementFormat(fmt.Sprintf("and %s %s, which may have changed replicated tables", name, claim))
}

func callsFunction() *fault.Stop {
	return inStatementFormat("and it may call a stored function that changed replicated tables")
}

func inStatementFormat(consequence string) *fault.Stop {
	return fault.Stopf(fixStatementFormat, "the source logged a change in statement format, %s", consequence)
}
