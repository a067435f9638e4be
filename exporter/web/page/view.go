package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/status"
)

// view is all that the templates show.
type view struct {
	Address          address // this page's
	Links            address // what links to other pages start from
	Topology, Server string  // what the page is about; both are empty on the front page
	Now              time.Time
	Period           time.Duration // between two refreshes
	Version          string
	Range            rangeBar
	Mistakes         []string // in the address
	NotFound         string

	// The tally and the worst finding ignore the filter, so that a filter cannot make a page look healthy.
	Tally []tallyCount
	Worst *finding

	Trees, OtherTrees []*tree
	Cards             []card
	CardsFirst        bool
	Copies, Pipelines []pipelinePanel
	Facts             []factTable
	Episode           *episodeView
	AllEvents         *eventList

	Findings findingList
	Events   eventList
}

type tallyCount struct {
	Condition condition
	Count     int
	Link      address
}

// builder holds what the parts of one view are made from.
type builder struct {
	source   Source
	address  address
	links    address
	filter   filter
	now      time.Time // a whole second, in the page's zone
	shown    timeRange
	fleet    *fleet
	episodes []status.Episode

	// These are what the page is about. On an episode's page, the topology and the server are the episode's.
	topology, server string
	episode          *status.Episode
}

func newView(source Source, a address) *view {
	s := source.Status()
	zone, zoneErr := parseZone(a.Zone)
	b := &builder{source: source, address: a, filter: parseFilter(a.Filter), episodes: source.Episodes()}
	b.now = s.At.Truncate(time.Second).In(zone)
	s.Topologies = b.chooseSubject(s.Topologies)
	b.fleet = newFleet(s.Topologies)
	rangeErr := b.chooseRange()

	v := &view{
		Address: a, Links: b.links, Topology: b.topology, Server: b.server, Now: s.At.In(zone), Version: filesVersion,
		Range: newRangeBar(a, b.shown, b.now), Tally: b.tally(), NotFound: b.whatIsMissing(),
	}
	for _, err := range []error{zoneErr, rangeErr} {
		if err != nil {
			v.Mistakes = append(v.Mistakes, err.Error())
		}
	}
	findings := doctor.Examine(s)
	v.Findings = b.findings(findings)
	if len(findings) > 0 && findings[0].Severity > doctor.Note {
		v.Worst = new(b.newFinding(&findings[0]))
	}
	b.addContent(v)
	v.Period = refreshPeriod(v, len(b.fleet.members))
	return v
}

// chooseSubject works out what the page is about, and returns the topologies that it needs.
func (b *builder) chooseSubject(all []status.Topology) []status.Topology {
	b.topology, b.server = b.address.Topology, b.address.Server
	i := slices.IndexFunc(b.episodes, func(e status.Episode) bool { return e.ID == b.address.Episode })
	if b.address.Episode != "" && i >= 0 {
		b.episode = &b.episodes[i]
		b.topology, b.server = b.episode.Topology, b.episode.Server
	}
	if b.server != "" && b.topology == "" && len(all) == 1 {
		b.topology = all[0].Name
	}
	if b.topology == "" {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(t status.Topology) bool { return t.Name != b.topology })
}

// chooseRange sets the time range, and the links that carry it. If the address has a wrong one, it sets the default.
func (b *builder) chooseRange() (err error) {
	b.links = b.address.OfServer(b.topology, b.server)
	if b.address.hasRange() {
		b.shown, err = parseRange(b.address, b.now)
		if err == nil {
			return nil
		}
		b.links = b.links.WithSpan("")
	}
	if b.episode == nil {
		b.shown = b.fittedRange()
		return err
	}
	b.shown = b.episodeRange(b.episode)
	if !b.shown.IsLive {
		b.links = b.links.WithRange(b.shown) // The server's and the topology's pages then open at the same time.
	}
	return err
}

func (b *builder) whatIsMissing() string {
	switch {
	case b.episode != nil:
		return ""
	case b.address.Episode != "":
		return fmt.Sprintf("This truelag remembers no episode %.100q. It may be too old, or from another truelag.", b.address.Episode)
	case b.topology != "" && len(b.fleet.topologies) == 0:
		return fmt.Sprintf("No topology is called %.200q.", b.topology)
	case b.server != "" && b.topology == "":
		return fmt.Sprintf("The address names the server %.200q, and must also name its topology.", b.server)
	case b.server != "" && b.address.View != episodesView && len(b.ownMembers(b.server)) == 0:
		return fmt.Sprintf("The topology %q has no server or pipeline called %.200q.", b.topology, b.server)
	}
	return ""
}

func (b *builder) addContent(v *view) {
	if b.address.View == episodesView && b.episode == nil && v.NotFound == "" {
		v.AllEvents = new(b.pageOfEvents())
		return
	}
	v.Events = b.recentEvents()
	switch {
	case v.NotFound != "":
	case b.episode != nil:
		v.Episode = b.episodeView(b.episode)
	case b.server != "":
		b.addServer(v)
	default:
		b.addOverview(v)
	}
}

// addOverview fills the front page, or the page of a topology.
func (b *builder) addOverview(v *view) {
	matching := membersWhere(b.fleet.members, b.matchesFilter)
	v.Trees, v.OtherTrees = b.trees(matching)
	// A copy has no lag to chart. Its progress is shown instead.
	replicas := b.worstFirst(membersWhere(matching, func(m *member) bool { return hasLag(m) && !hasCopy(m) }))
	v.CardsFirst = len(replicas) > smallFleet
	if v.CardsFirst {
		replicas = replicas[:worstCards]
	}
	v.Cards = b.cards(replicas)
	v.Copies, v.Pipelines = b.pipelinePanels(matching)
}

// addServer fills the page of a server or a pipeline. Its tree has the servers above it, and its direct replicas.
func (b *builder) addServer(v *view) {
	own := b.ownMembers(b.server)
	v.Trees, _ = b.trees(slices.Concat(own, membersWhere(b.followersOf(b.server), b.matchesFilter)))
	v.Cards, v.CardsFirst = b.cards(b.chartedFor(b.server)), true
	v.Copies, v.Pipelines = b.pipelinePanels(own)
	v.Facts = factTables(own)
}

func (b *builder) matchesFilter(m *member) bool { return b.filter.matches(m.keywords) }

func (b *builder) ownMembers(server string) []*member {
	return b.fleet.byName[serverName{b.topology, server}]
}

func (b *builder) followersOf(server string) []*member {
	return membersWhere(b.fleet.members, func(m *member) bool { return hasLag(m) && m.Replica.Source == server })
}

// chartedFor returns a server's own channels. For a server that has none, it returns its worst replicas.
func (b *builder) chartedFor(server string) []*member {
	own := membersWhere(b.ownMembers(server), hasLag)
	if len(own) > 0 {
		return own
	}
	return shorten(b.worstFirst(b.followersOf(server)), worstCards).Items
}

// tally counts the members in each condition, with the worst first. An unreachable server counts once, however many channels it has.
func (b *builder) tally() (tally []tallyCount) {
	var counts [conditionCount]int
	for _, members := range b.fleet.byName {
		if members[0].Condition == unreachable {
			members = members[:1]
		}
		for _, m := range members {
			counts[m.Condition]++
		}
	}
	for c := range noLag {
		if counts[c] > 0 {
			tally = append(tally, tallyCount{c, counts[c], b.links.OfTopology(b.topology).WithFilter(c.String())})
		}
	}
	return tally
}

// refreshPeriod is longer for a page that costs more to render.
func refreshPeriod(v *view, members int) time.Duration {
	period := 2*time.Second + time.Duration(members)*time.Millisecond
	for _, t := range v.Trees {
		period += time.Duration(len(t.Rows)) * 5 * time.Millisecond
	}
	return period
}

// Subject names what the page is about. It is empty on the front page.
func (v *view) Subject() string {
	if v.Server == "" {
		return v.Topology
	}
	return v.Topology + "/" + v.Server
}

// IsHealthy is true only if there are replicas, and every one is caught up.
func (v *view) IsHealthy() bool {
	return v.Worst == nil && len(v.Tally) == 1 && v.Tally[0].Condition == caughtUp
}

// Title puts the worst news first, because a tab shows only the start.
func (v *view) Title() string {
	title := cmp.Or(v.Subject(), "truelag")
	if v.Episode != nil {
		title = v.Episode.Summary.What + " on " + title
	}
	if v.Subject() != "" {
		title += " · truelag"
	}
	if v.Worst != nil {
		title = fmt.Sprintf("%s: %s · %s", v.Worst.Subject(), v.Worst.Severity, title)
	}
	return title
}
