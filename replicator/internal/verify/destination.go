package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// anyName stands for every name that no rule or grant spells out: no server allows it.
var anyName = strings.Repeat("\uffff", 65)

// destination returns the name that the rules give to one of the source's objects, or false if they leave it out.
// Until a view's definition has been read, only its own name counts.
func destination(r rules.Rules, e *entry) (ddl.Name, bool) {
	switch e.Kind {
	case Database:
		// Only a database that is replicated whole has a counterpart.
		m := r.Map(ddl.Name{Schema: e.Name.Schema, Table: anyName})
		return ddl.Name{Schema: m.To.Schema}, m.LeftOut == "" && !m.Merged && m.To.Table == anyName
	case Table, Sequence:
		m := r.Map(e.Name)
		return m.To, m.LeftOut == ""
	case View:
		reason, _ := r.Rewrite(ddl.Parse(e.text, e.Name.Schema, ddl.Dialect{})) // A view that stops the pipeline is not left out.
		return e.Name, r.Verbatim(e.Name) && (e.text == "" || reason == "")
	case Trigger:
		return e.Name, r.Verbatim(ddl.Name{Schema: e.Name.Schema, Table: e.table})
	}
	return e.Name, r.ProgramsLeftOut(e.Name.Schema) == ""
}

// leftOutByName returns a finding for each table that is left out only for its name, and by no rule in the config.
func leftOutByName(mapTable func(ddl.Name) rules.Mapping, entries []*entry) []Finding {
	var findings []Finding
	for _, e := range entries {
		if e.Kind != Table {
			continue
		}
		base := mapTable(e.Name).ShadowOf
		if base != (ddl.Name{}) {
			findings = append(findings, Finding{
				Object: e.Object, Verdict: NotCompared, Unsafe: true,
				Text: fmt.Sprintf("it is not replicated, because it is named like an online schema change's copy of %s, which is left out", base),
				Fix:  "spell out its name in `include` to replicate it, or in `exclude` to leave it out",
			})
		}
	}
	return findings
}

// leftOutViews returns the views that the rules leave out for what they read, directly or through other views.
func leftOutViews(r rules.Rules, entries []*entry) map[ddl.Name]bool {
	leftOut := map[ddl.Name]bool{}
	readers := map[ddl.Name][]ddl.Name{}
	var pending []ddl.Name
	for _, e := range entries {
		if e.Kind != View {
			continue
		}
		_, replicated := destination(r, e)
		if !replicated {
			pending = append(pending, e.Name)
		}
		for _, ref := range ddl.Parse(e.text, e.Name.Schema, ddl.Dialect{}).Refs {
			readers[ref.Name] = append(readers[ref.Name], e.Name)
		}
	}
	for len(pending) > 0 {
		view := pending[0]
		pending = pending[1:]
		if !leftOut[view] {
			leftOut[view] = true
			pending = slices.Concat(pending, readers[view])
		}
	}
	return leftOut
}

// isMirrored reports whether the target should have an object of this name only if the source has one.
func isMirrored(r rules.Rules, e *entry) bool {
	to, replicated := destination(r, e)
	return replicated && to == e.Name
}

// mayStay reports whether the rules explain an object that only the target has:
// a filter has kept it, or it stands where a route puts tables beside the target's own.
func mayStay(r rules.Rules, e *entry) bool {
	table := e.Name
	switch e.Kind {
	case Table, Sequence, View:
	case Trigger:
		table.Table = e.table
	default:
		table.Table = anyName
	}
	return r.RoutesTo(table) || r.Map(table).Skips(rules.Drop)
}
