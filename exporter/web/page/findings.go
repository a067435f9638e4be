package page

import (
	"strconv"

	"github.com/truelag/truelag/internal/doctor"
)

const maxFindings = 20

type finding struct {
	*doctor.Finding
	ID   string
	Link address
}

// findingList is the doctor's findings about the page's subject.
type findingList struct {
	shortList[finding]
	Hidden int // those that the filter leaves out, or that are about another server
}

func (b *builder) newFinding(f *doctor.Finding) finding {
	return finding{Finding: f, Link: b.links.OfServer(f.Topology, f.Server).WithFilter("")}
}

// findings keeps, on a server's page, those about the server, the servers above it, and the whole topology.
func (b *builder) findings(all []doctor.Finding) findingList {
	upstream := b.fleet.upstreamOf(serverName{b.topology, b.server})
	var matching []finding
	for i := range all {
		f := &all[i]
		isInScope := b.server == "" || f.Server == "" || upstream[f.Server]
		if isInScope && b.filter.matches(func() []string { return b.fleet.findingKeywords(f) }) {
			matching = append(matching, b.newFinding(f))
		}
	}
	list := findingList{shortList: shorten(matching, maxFindings), Hidden: len(all) - len(matching)}

	// One server can have the same code twice, as when two of its queries fail.
	seen := map[string]int{}
	for i := range list.Items {
		f := &list.Items[i]
		name := f.Code + " " + f.Subject()
		f.ID = elementID("finding", name, strconv.Itoa(seen[name]))
		seen[name]++
	}
	return list
}
