package page

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

const (
	maxRecentEvents = 20
	eventsPerPage   = 100
	maxNamedServers = 3
)

// eventRow sums up one event, or one episode, in a list.
type eventRow struct {
	ID       string
	Link     address
	Start    time.Time
	Time     string
	What     string
	Tone     string
	Servers  string
	Duration string
	IsOpen   bool
	Peak     reading.Maybe[reading.Seconds]
	Detail   string
	Planned  string   // the maintenance that it fell in
	Others   []string // the other causes and the anomalies that came with it

	IsCurrent    bool // The page is about it.
	IsOutOfRange bool
}

// eventList is a part of the events, newest first.
type eventList struct {
	shortList[eventRow]
	Later        int // the events after the time range, which are left out
	Newer, Older *address
}

// events returns those that match the page, newest first. It leaves out and counts those after the time range.
func (b *builder) events() (events []status.Event, later int) {
	matches := func(e *status.Episode) bool {
		isInScope := (b.topology == "" || e.Topology == b.topology) && (b.server == "" || e.Server == b.server || e.Source == b.server)
		return isInScope && b.filter.matches(func() []string { return b.fleet.episodeKeywords(e) })
	}
	for _, event := range slices.Backward(status.GroupByEvent(b.episodes, matches)) {
		// An episode's page has a narrow range, and should still lead on to what came next.
		if !b.shown.IsLive && b.episode == nil && event[0].Start.After(b.shown.To) {
			later++
		} else {
			events = append(events, event)
		}
	}
	return events, later
}

func (b *builder) recentEvents() eventList {
	events, later := b.events()
	return eventList{shortList: b.eventRows(events, maxRecentEvents), Later: later}
}

// pageOfEvents is for the list of all events. A page that does not exist gives the nearest one.
func (b *builder) pageOfEvents() eventList {
	events, later := b.events()
	lastPage := max(1, (len(events)+eventsPerPage-1)/eventsPerPage)
	page, _ := strconv.Atoi(b.address.Page)
	page = min(max(page, 1), lastPage)
	link := func(page int) *address {
		if page < 1 || page > lastPage {
			return nil
		}
		a := b.address
		a.Page = strconv.Itoa(page)
		return &a
	}
	rows := b.eventRows(events[(page-1)*eventsPerPage:], eventsPerPage)
	return eventList{shortList: rows, Later: later, Newer: link(page - 1), Older: link(page + 1)}
}

func (b *builder) eventRows(events []status.Event, limit int) shortList[eventRow] {
	short := shorten(events, limit)
	rows := shortList[eventRow]{More: short.More}
	for _, event := range short.Items {
		rows.Items = append(rows.Items, b.eventRow(event))
	}
	return rows
}

func (b *builder) eventRow(event status.Event) eventRow {
	lead := withMaintenanceOf(event, b.leadOf(event))
	r := eventRow{
		ID: elementID("event", lead.Topology, lead.Event), Link: b.links.OfEpisode(lead.ID),
		Start: event[0].Start, Time: formatTime(event[0].Start, b.now),
		What: episodeName(lead), Tone: episodeTone(lead), Servers: serverNames(lead, event), Detail: episodeDetail(lead), Planned: lead.MaintenanceNote(),
		IsOutOfRange: !slices.ContainsFunc(event, b.isInRange),
		IsCurrent:    b.episode != nil && slices.ContainsFunc(event, func(e *status.Episode) bool { return e.ID == b.episode.ID }),
	}
	// An anomaly's episode stays open for a minute after its evidence. So it is timed only if the event has nothing else.
	var timed status.Event
	for _, e := range event {
		if e.Peak.Known {
			r.Peak = reading.Some(max(r.Peak.Value, e.Peak.Value))
		}
		if e.Kind != lag.AnomalyEpisode || lead.Kind == lag.AnomalyEpisode {
			timed = append(timed, e)
		}
		name := episodeName(e)
		if name != r.What && e.What() != lag.CauseUpstream.String() && !slices.Contains(r.Others, name) {
			r.Others = append(r.Others, name)
		}
	}
	r.Duration, r.IsOpen = b.durationOf(timed)
	return r
}

// leadOf returns the episode that best explains an event: the first that is neither an anomaly nor caused upstream.
// Lag on another server takes over if it has lasted more than twice as long, so that a short spike does not name a long incident.
func (b *builder) leadOf(event status.Event) *status.Episode {
	rank := func(e *status.Episode) int {
		switch {
		case e.Kind == lag.AnomalyEpisode:
			return 2
		case e.Cause == lag.CauseUpstream:
			return 1
		}
		return 0
	}
	length := func(e *status.Episode) time.Duration { return b.endOf(e).Sub(e.Start) }
	lead := event[0]
	for _, e := range event[1:] {
		outlasts := lead.Kind == lag.LagEpisode && e.Server != lead.Server && length(e) > 2*length(lead)
		if rank(e) < rank(lead) || rank(e) == rank(lead) && outlasts {
			lead = e
		}
	}
	return lead
}

// withMaintenanceOf returns the lead as it stands for its whole event. Its maintenance does not excuse the event's other trouble.
func withMaintenanceOf(event status.Event, lead *status.Episode) *status.Episode {
	isUnplanned := func(e *status.Episode) bool { return e.Kind != lag.AnomalyEpisode && !isPlanned(e) }
	if !isPlanned(lead) || !slices.ContainsFunc(event, isUnplanned) {
		return lead
	}
	partial := *lead
	partial.Maintenance = new(*lead.Maintenance)
	partial.Maintenance.IsPartial = true
	return &partial
}

func isPlanned(e *status.Episode) bool { return e.Maintenance != nil && !e.Maintenance.IsPartial }

// durationOf says how long some episodes lasted together, and whether any still does.
func (b *builder) durationOf(episodes status.Event) (text string, isOpen bool) {
	first := episodes[0]
	last := slices.MaxFunc(episodes, func(x, y *status.Episode) int { return b.endOf(x).Compare(b.endOf(y)) })
	isOpen = slices.ContainsFunc(episodes, func(e *status.Episode) bool { return e.End.IsZero() })
	lasted := max(0, b.endOf(last).Sub(first.Start))
	// This is the difference between the clock times that the page shows, which have no fractions.
	length := formatDuration(max(0, b.endOf(last).Truncate(time.Second).Sub(first.Start.Truncate(time.Second))))
	if first.StartUnseen || last.EndUnseen {
		length = "at least " + formatDuration(lasted.Truncate(time.Second))
	}
	switch {
	case isOpen && first.Kind == lag.AnomalyEpisode:
		return "still flagged", true
	case isOpen:
		return "going on for " + length, true
	case lasted < time.Second:
		return "seen only briefly", false
	}
	return "lasted " + length, false
}

// serverNames names an event's first few servers, starting with that of its lead.
func serverNames(lead *status.Episode, event status.Event) string {
	names := []string{lead.Server}
	isNamed := map[string]bool{lead.Server: true}
	for _, e := range event {
		if !isNamed[e.Server] {
			isNamed[e.Server] = true
			names = append(names, e.Server)
		}
	}
	if lead.Channel != "" {
		names[0] += " [" + lead.Channel + "]"
	}
	short := shorten(names, maxNamedServers)
	text := lead.Topology + "/" + strings.Join(short.Items, ", ")
	if short.More > 0 {
		text += fmt.Sprintf(" and %d more", short.More)
	}
	return text
}

func episodeName(e *status.Episode) string {
	if e.Kind != lag.OutageEpisode && !e.Anomaly.Known && (e.Cause == lag.CauseUnknown || e.Cause == lag.CauseNone) {
		return "lag"
	}
	return words(e.What())
}

func episodeTone(e *status.Episode) string {
	switch {
	case isPlanned(e):
		return "planned"
	case e.Kind == lag.OutageEpisode:
		return "critical"
	case e.Kind == lag.AnomalyEpisode:
		return "unknown"
	}
	return "warning"
}

func episodeDetail(e *status.Episode) string {
	switch {
	case e.Culprit.Known:
		return e.Culprit.Value.String()
	case e.Blocker != 0:
		return fmt.Sprint("blocked by connection ", e.Blocker)
	}
	return e.Reason
}
