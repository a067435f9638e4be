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
	// In a fleet of more replicas than this, a healthy one gets a small card.
	smallFleet = 4
	// mostLargeCards bounds the page when a whole fleet is in trouble.
	mostLargeCards = 12
	// mostListed bounds the findings and the episodes.
	mostListed = 15
)

// worstFirst is the order of states on the page.
var worstFirst = []lag.State{lag.Stopped, lag.Stalled, lag.StateUnknown, lag.FallingBehind, lag.CatchingUp, lag.CaughtUp}

type pageView struct {
	At         time.Time
	Period     time.Duration // between refreshes
	Tally      []stateCount
	Topologies []topologyView
	Findings   listed[doctor.Finding]
	Episodes   listed[status.Episode]
}

type stateCount struct {
	State lag.State
	Count int
}

// listed is the head of a list, and how many more there are.
type listed[T any] struct {
	Items []T
	More  int
}

func head[T any](all []T) listed[T] {
	n := min(len(all), mostListed)
	return listed[T]{all[:n], len(all) - n}
}

type topologyView struct {
	*status.Topology
	Shown []status.Server // those that no card stands for, or that are down
	Cards []*card
}

// card is one replica.
type card struct {
	*status.Replica
	Topology string
	Path     []string // from the origin down to its source
	Pipeline *status.Pipeline
	Small    bool
	Chart    chart
}

func newPageView(source pageSource) pageView {
	s := source.Status()
	v := pageView{At: s.At, Findings: head(doctor.Examine(s)), Episodes: head(source.Episodes())}
	var all []*card
	for i := range s.Topologies {
		t := newTopologyView(&s.Topologies[i])
		v.Topologies, all = append(v.Topologies, t), append(all, t.Cards...)
	}
	slices.SortStableFunc(v.Topologies, compareTopologies)
	slices.SortStableFunc(all, compareCards)
	for i, c := range all {
		c.Small = c.Pipeline == nil && (i >= mostLargeCards || len(all) > smallFleet && c.calm())
		c.Chart = newChart(source.History(c.Topology, c.Server, c.Channel), s.At, c.Small)
		if n := len(v.Tally); n == 0 || v.Tally[n-1].State != c.State {
			v.Tally = append(v.Tally, stateCount{State: c.State})
		}
		v.Tally[len(v.Tally)-1].Count++
	}
	v.Period = 2*time.Second + time.Duration(len(all))*15*time.Millisecond
	return v
}

func newTopologyView(t *status.Topology) topologyView {
	v := topologyView{Topology: t}
	sources := map[string]string{}
	for _, r := range t.Replicas {
		sources[r.Server] = r.Source
	}
	for _, s := range t.Servers {
		if _, hasCard := sources[s.Name]; !hasCard || !s.Up || s.Role == status.RoleOrigin {
			v.Shown = append(v.Shown, s)
		}
	}
	for i := range t.Replicas {
		c := &card{Replica: &t.Replicas[i], Topology: t.Name}
		for above := c.Source; above != "" && above != c.Server && !slices.Contains(c.Path, above); above = sources[above] {
			c.Path = slices.Insert(c.Path, 0, above)
		}
		if i := slices.IndexFunc(t.Pipelines, func(p status.Pipeline) bool { return p.Name == c.Server }); i >= 0 {
			c.Pipeline = &t.Pipelines[i]
		}
		v.Cards = append(v.Cards, c)
	}
	slices.SortStableFunc(v.Cards, compareCards)
	return v
}

func (c *card) calm() bool { return c.State == lag.CaughtUp && len(c.Anomalies.Raised()) == 0 }

// compareCards puts the worst first. Healthy replicas keep the config's order, so that they do not jump about.
func compareCards(a, b *card) int {
	rank := func(c *card) []float64 {
		var waits, behind float64
		if c.Cause == lag.CauseUpstream {
			waits = 1
		}
		if c.State != lag.CaughtUp {
			behind = float64(int(max(c.Lag.Value, c.Floor.Value)))
		}
		return []float64{float64(slices.Index(worstFirst, c.State)), waits, -behind, -float64(len(c.Anomalies.Raised()))}
	}
	return slices.Compare(rank(a), rank(b))
}

func compareTopologies(a, b topologyView) int {
	down := func(t topologyView) int {
		return min(0, slices.IndexFunc(t.Servers, func(s status.Server) bool { return !s.Up }))
	}
	worst := func(t topologyView) *card {
		if len(t.Cards) == 0 {
			return &card{Replica: &status.Replica{ReplicaStatus: lag.ReplicaStatus{State: lag.CaughtUp}}}
		}
		return t.Cards[0]
	}
	return cmp.Or(compareCards(worst(a), worst(b)), cmp.Compare(down(b), down(a)))
}

// HasCause reports whether the cause says more than the state does.
func (c *card) HasCause() bool { return c.Cause != lag.CauseNone && c.Cause != lag.CauseUnknown }

// Worst is the finding to put at the top, if any calls for action.
func (v pageView) Worst() *doctor.Finding {
	if all := v.Findings.Items; len(all) > 0 && all[0].Severity > doctor.Note {
		return &all[0]
	}
	return nil
}
