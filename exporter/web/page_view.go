package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

const (
	// If there are more replicas than smallFleet, each healthy one gets a small card.
	smallFleet = 4
	// maxLargeCards limits the size of the page when every replica is in trouble.
	maxLargeCards = 12
	// maxListItems limits the lists of findings and episodes.
	maxListItems = 15
)

// worstFirst is the order of states on the page.
var worstFirst = []lag.State{lag.Stopped, lag.Stalled, lag.StateUnknown, lag.FallingBehind, lag.CatchingUp, lag.CaughtUp}

// span is a time that the charts can show.
type span struct {
	Name   string
	Length time.Duration
}

var spans = []span{{"15m", lag.HistorySpan}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", lag.LongHistorySpan}}

// chosenSpan returns the shortest span for a name that none has.
func chosenSpan(name string) span {
	return spans[max(0, slices.IndexFunc(spans, func(s span) bool { return s.Name == name }))]
}

type pageView struct {
	Span       span
	Spans      []span
	At         time.Time
	Period     time.Duration // This is the time between two refreshes.
	Tally      []stateCount
	Topologies []topologyView
	Findings   shortList[doctor.Finding]
	Episodes   shortList[status.Episode]
}

type stateCount struct {
	State lag.State
	Count int
}

// shortList is the first items of a list, and the number of those left out.
type shortList[T any] struct {
	Items []T
	More  int
}

func shorten[T any](all []T) shortList[T] {
	n := min(len(all), maxListItems)
	return shortList[T]{all[:n], len(all) - n}
}

type topologyView struct {
	*status.Topology
	Shown []status.Server // These servers get a chip in the header: origins, those that are down, and those without a card.
	Cards []*card
}

// card is the panel that shows one channel of a replica.
type card struct {
	*status.Replica
	Topology string
	Path     []string // The path names the servers from the origin down to the replica's source.
	Pipeline *status.Pipeline
	Small    bool
	Chart    chart
}

func newPageView(source pageSource, shown span) pageView {
	s := source.Status()
	v := pageView{Span: shown, Spans: spans, At: s.At, Findings: shorten(doctor.Examine(s)), Episodes: shorten(source.Episodes())}
	var all []*card
	for i := range s.Topologies {
		t := newTopologyView(&s.Topologies[i])
		v.Topologies = append(v.Topologies, t)
		all = append(all, t.Cards...)
	}
	slices.SortStableFunc(v.Topologies, compareTopologies)
	slices.SortStableFunc(all, compareCards)
	for i, c := range all {
		isOneOfManyHealthy := len(all) > smallFleet && c.isHealthy()
		c.Small = c.Pipeline == nil && (i >= maxLargeCards || isOneOfManyHealthy)
		c.Chart = newChart(source.History(c.Topology, c.Server, c.Channel, shown.Length), s.At, shown.Length, c.Small)
	}
	v.Tally = tally(all)
	// A larger page costs more to render, so it is refreshed less often.
	v.Period = 2*time.Second + time.Duration(len(all))*15*time.Millisecond
	return v
}

// tally counts the cards in each state, with the worst state first.
func tally(cards []*card) (counts []stateCount) {
	var inState [len(lag.AllStates)]int
	for _, c := range cards {
		inState[c.State]++
	}
	for _, state := range worstFirst {
		if inState[state] > 0 {
			counts = append(counts, stateCount{State: state, Count: inState[state]})
		}
	}
	return counts
}

func newTopologyView(t *status.Topology) topologyView {
	v := topologyView{Topology: t}
	sources := map[string]string{}
	for _, r := range t.Replicas {
		sources[r.Server] = r.Source
	}
	for _, s := range t.Servers {
		_, hasCard := sources[s.Name]
		if !hasCard || !s.Up || s.Role == status.RoleOrigin {
			v.Shown = append(v.Shown, s)
		}
	}
	for i := range t.Replicas {
		c := &card{Replica: &t.Replicas[i], Topology: t.Name}
		c.Path = pathFromOrigin(c.Replica, sources)
		pipeline := slices.IndexFunc(t.Pipelines, func(p status.Pipeline) bool { return p.Name == c.Server })
		if pipeline >= 0 {
			c.Pipeline = &t.Pipelines[pipeline]
		}
		v.Cards = append(v.Cards, c)
	}
	slices.SortStableFunc(v.Cards, compareCards)
	return v
}

// pathFromOrigin lists the servers above a replica, with the origin first. In a ring it stops before a server would repeat.
func pathFromOrigin(r *status.Replica, sources map[string]string) []string {
	var path []string
	for above := r.Source; above != ""; above = sources[above] {
		if above == r.Server || slices.Contains(path, above) {
			break
		}
		path = slices.Insert(path, 0, above)
	}
	return path
}

func (c *card) isHealthy() bool {
	return c.HasEverything() && len(c.Anomalies.Raised()) == 0 && c.Maintenance == nil
}

func (c *card) needsAttention() bool { return c.State != lag.CaughtUp && !c.AffectedByMaintenance() }

// compareCards puts the worst first, but trouble that was planned after any that was not.
// Healthy replicas keep the config's order, so that they do not move at each refresh.
func compareCards(a, b *card) int {
	return cmp.Or(
		trueFirst(a.needsAttention(), b.needsAttention()),
		cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)),
		trueFirst(a.Cause != lag.CauseUpstream, b.Cause != lag.CauseUpstream),
		cmp.Compare(b.wholeSecondsBehind(), a.wholeSecondsBehind()),
		cmp.Compare(len(b.Anomalies.Raised()), len(a.Anomalies.Raised())),
	)
}

func (c *card) wholeSecondsBehind() int {
	if c.State == lag.CaughtUp {
		return 0
	}
	return int(max(c.Lag.Value, c.Floor.Value))
}

// trueFirst is a comparison that sorts true before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// compareTopologies sorts by the worst replica, and then puts a topology with an unreachable server first.
func compareTopologies(a, b topologyView) int {
	return cmp.Or(compareCards(a.worstCard(), b.worstCard()), trueFirst(a.hasServerDown(), b.hasServerDown()))
}

// worstCard counts a topology without replicas as one that is caught up.
func (t topologyView) worstCard() *card {
	if len(t.Cards) == 0 {
		return &card{Replica: &status.Replica{ReplicaStatus: lag.ReplicaStatus{State: lag.CaughtUp}}}
	}
	return t.Cards[0]
}

func (t topologyView) hasServerDown() bool {
	return slices.ContainsFunc(t.Servers, func(s status.Server) bool { return !s.Up })
}

// HasCause reports whether the cause says more than the state does.
func (c *card) HasCause() bool { return c.Cause != lag.CauseNone && c.Cause != lag.CauseUnknown }

// Worst is the finding to put at the top, if any calls for action.
func (v pageView) Worst() *doctor.Finding {
	all := v.Findings.Items
	if len(all) > 0 && all[0].Severity > doctor.Note {
		return &all[0]
	}
	return nil
}
