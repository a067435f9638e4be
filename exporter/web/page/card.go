package page

import (
	"cmp"
	"slices"

	"github.com/truelag/truelag/internal/lag"
)

const (
	// A page with at most smallFleet replicas has a card for each, below the trees.
	smallFleet = 8
	// A larger one has cards for only the worst few, above the trees.
	worstCards = 2
	// maxPipelines limits the panels of pipelines. Each also has a page of its own.
	maxPipelines = 12
)

// card shows one channel of a replica: its state now, and its chart.
type card struct {
	*member
	ID    string
	Link  address
	Chart chart
}

// Path says where the card's replica gets its transactions.
func (c card) Path() string {
	source := cmp.Or(c.Replica.Source, "unknown source")
	switch {
	case c.Pipeline != nil:
		return source + " → pipeline → " + c.Pipeline.Target
	case c.Replica.Cluster != "":
		return "its cluster → " + c.Name
	}
	return source + " → " + c.Name
}

func (b *builder) cards(replicas []*member) (cards []card) {
	for _, m := range replicas {
		id := elementID("card", m.Topology.Name, m.Name, m.Channel())
		cards = append(cards, card{member: m, ID: id, Link: b.links.OfServer(m.Topology.Name, m.Name), Chart: b.chart(m.channelName())})
	}
	return cards
}

// worstFirst sorts replicas by their state now, and then by their episodes in the page's time range.
// For a range in the past, the episodes count first.
func (b *builder) worstFirst(replicas []*member) []*member {
	trouble := map[channelName]int{}
	for i := range b.episodes {
		e := &b.episodes[i]
		if e.Kind != lag.OutageEpisode && b.isInRange(e) {
			c := channelName{e.Topology, e.Server, e.Channel}
			trouble[c] = max(trouble[c], 1+magnitude(e.Peak.Value))
		}
	}
	return slices.SortedStableFunc(slices.Values(replicas), func(x, y *member) int {
		byEpisodes := cmp.Compare(trouble[y.channelName()], trouble[x.channelName()])
		if b.shown.IsLive {
			return cmp.Or(compareReplicas(x, y), byEpisodes)
		}
		return cmp.Or(byEpisodes, compareReplicas(x, y))
	})
}

// pipelinePanel shows a pipeline's stages, its copy or its error.
type pipelinePanel struct {
	*member
	ID   string
	Link address
}

// pipelinePanels returns apart those with a copy, which go to the top of the page.
func (b *builder) pipelinePanels(members []*member) (copies, others []pipelinePanel) {
	pipelines := membersWhere(members, func(m *member) bool { return m.Pipeline != nil })
	slices.SortStableFunc(pipelines, func(x, y *member) int { return cmp.Compare(x.Condition.severity(), y.Condition.severity()) })
	for _, m := range shorten(pipelines, maxPipelines).Items {
		panel := pipelinePanel{member: m, Link: b.links.OfServer(m.Topology.Name, m.Name)}
		if hasCopy(m) {
			panel.ID = elementID("copy", m.Topology.Name, m.Name)
			copies = append(copies, panel)
		} else {
			panel.ID = elementID("pipeline", m.Topology.Name, m.Name)
			others = append(others, panel)
		}
	}
	return copies, others
}

func membersWhere(members []*member, keep func(*member) bool) (kept []*member) {
	for _, m := range members {
		if keep(m) {
			kept = append(kept, m)
		}
	}
	return kept
}

func hasLag(m *member) bool  { return m.Replica != nil }
func hasCopy(m *member) bool { return m.Pipeline != nil && m.Pipeline.Copy != nil }
