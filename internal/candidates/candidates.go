// Package candidates ranks the replicas of a topology for promotion. It is pure, and works from one status.
//
// members.go sorts the servers into origins and replicas. errant.go sets apart what did not come from an origin.
// gtids.go and offsets.go work out what each replica lacks of all the rest. advice.go and warnings.go put the result into words.
package candidates

import (
	"cmp"
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Ranking is the answer for one topology.
type Ranking struct {
	Topology   string      `json:"topology"`
	Origins    []Origin    `json:"origins"`
	Best       string      `json:"best,omitempty"` // It is empty if every replica is ruled out.
	Candidates []Candidate `json:"candidates"`     // The best is first, and those that are ruled out are last.
	Warnings   []string    `json:"warnings"`       // Each is a reason not to promote Best at once.
}

// Origin is a server that is to be replaced. A source that truelag has never read counts as one.
type Origin struct {
	Server string `json:"server"` // It is an address if the server is not listed.
	Listed bool   `json:"listed"`
	Up     bool   `json:"up"`
}

// Candidate is one server that is not an origin.
type Candidate struct {
	Server   string              `json:"server"`
	Address  string              `json:"address"`
	Up       bool                `json:"up"`
	ReadOnly reading.Maybe[bool] `json:"read_only"`

	// Each file is a place in the binlog of the server's own source. It is empty if the server has several sources.
	Received  position.Position     `json:"received,omitzero"`
	Applied   position.Position     `json:"applied,omitzero"`
	Unapplied reading.Maybe[uint64] `json:"unapplied_transactions"`

	WouldLose    reading.Maybe[Loss] `json:"would_lose"` // It is unknown if the server's position does not tell.
	Errant       string              `json:"errant_gtids,omitempty"`
	CannotFollow []string            `json:"cannot_follow,omitempty"` // These replicas need binlog that it has purged.
	RuledOut     []string            `json:"ruled_out,omitempty"`
	Notes        []string            `json:"notes,omitempty"`
}

// Loss is what some server is known to have, and a candidate has not received.
type Loss struct {
	Transactions reading.Maybe[uint64] `json:"transactions"` // It is unknown where only offsets show the loss.
	GTIDs        string                `json:"gtids,omitempty"`
	// These are places in the origin's binlog. From is zero if the candidate's own place is unknown.
	From position.File `json:"from,omitzero"`
	To   position.File `json:"to,omitzero"`

	HeldBy []string `json:"held_by,omitempty"` // These servers answer, and can pass on some of it.
	// ReceivedBy have received some of it, but must not be followed: they filter it, or do not log it.
	ReceivedBy []string `json:"received_by,omitempty"`
}

// IsNothing reports whether the candidate lacks nothing.
func (l Loss) IsNothing() bool { return l.GTIDs == "" && l.To.IsZero() }

// Rank orders a topology's replicas by what each has received, and then by what it has applied.
func Rank(t *status.Topology) Ranking {
	g := newGroup(t)
	g.findErrant()
	g.placeByOffset()
	g.compareGTIDs()

	slices.SortStableFunc(g.replicas, compare)
	ranking := Ranking{Topology: t.Name, Origins: g.describeOrigins(), Candidates: []Candidate{}}
	for _, m := range g.replicas {
		ranking.Candidates = append(ranking.Candidates, g.describe(m))
	}
	if len(g.replicas) > 0 && len(g.replicas[0].ruledOut) == 0 {
		ranking.Best = g.replicas[0].Name
	}
	ranking.Warnings = g.warnings(ranking)
	return ranking
}

// compare puts the better candidate first. Equal ones stay in the order of the config.
func compare(a, b *member) int {
	return cmp.Or(
		falseFirst(len(a.ruledOut) > 0, len(b.ruledOut) > 0),
		falseFirst(!a.isCompared, !b.isCompared),
		cmp.Compare(a.lacks.Count(), b.lacks.Count()),
		b.receivedTo.Compare(a.receivedTo),
		cmp.Compare(a.unapplied, b.unapplied),
		b.appliedTo.Compare(a.appliedTo),
		falseFirst(!a.errant.IsEmpty(), !b.errant.IsEmpty()),
		cmp.Compare(len(a.cannotFollow), len(b.cannotFollow)),
		cmp.Compare(len(a.above), len(b.above)),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
