package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// chart is one channel's history. chart.js draws Data, and the template draws the lanes of episodes below it.
type chart struct {
	ID, Name            string
	Data                chartData
	Episodes, Anomalies []mark
	HasHeartbeat        bool
	Note                string // why the chart is empty
}

// chartData has one item in each list for each step. Times are Unix seconds, and an unknown lag is null.
type chartData struct {
	From   int64           `json:"from"`
	To     int64           `json:"to"`
	Zone   string          `json:"zone"`
	MinTop reading.Seconds `json:"minTop"`

	Starts    []int64    `json:"starts"` // counted from From, to keep the page small
	Lengths   []int64    `json:"lengths"`
	Lag       []*float32 `json:"lag"`
	Heartbeat []*float32 `json:"heartbeat"`
	MySQL     []*float32 `json:"mysql"`

	Bands []band `json:"bands"`
}

// band is a period that the chart shades, and names when the cursor is in it.
type band struct {
	From int64    `json:"from"`
	To   int64    `json:"to"`
	Kind bandKind `json:"kind"`
	Name string   `json:"name"`
}

type bandKind string

const (
	unknownBand bandKind = "unknown"
	anomalyBand bandKind = "anomaly"
	episodeBand bandKind = "episode" // the one that the page is about
)

// mark is an episode in a lane below a chart. Its places and widths are percentages of the chart's width.
type mark struct {
	Link        address
	Name, Title string
	Tone        string
	X, Width    float64
	IsCurrent   bool

	NameX, NameRoom float64
	IsNameFlipped   bool // The name is at the right of its room.
}

func (b *builder) chart(c channelName) chart {
	steps := b.steps(c)
	view := chart{ID: elementID("chart", c.topology, c.server, c.channel), Name: c.server, Data: newChartData(steps, b.shown)}
	view.HasHeartbeat = slices.ContainsFunc(steps, func(s step) bool { return s.Heartbeat.Known })
	switch {
	case len(steps) > 0:
	case b.now.Sub(b.shown.To) >= lag.LongHistorySpan:
		view.Note = "truelag keeps the charts for a day, and this time is older."
	default:
		view.Note = "truelag has no readings of this time."
	}

	var episodes, anomalies []*status.Episode
	for _, e := range b.episodesInRange(c) {
		if e.Kind == lag.AnomalyEpisode {
			anomalies = append(anomalies, e)
		} else {
			episodes = append(episodes, e)
		}
	}
	view.Episodes, view.Anomalies = b.marks(episodes), b.marks(anomalies)
	if e := b.episode; e != nil {
		view.Data.Bands = append(view.Data.Bands, band{e.Start.Unix(), b.endOf(e).Unix() + 1, episodeBand, "this episode"})
	}
	return view
}

func newChartData(steps []step, shown timeRange) chartData {
	d := chartData{From: shown.From.Unix(), To: shown.To.Unix(), Zone: shown.To.Location().String(), MinTop: minChartTop}
	valueOrNil := func(lag *reading.Maybe[float32]) *float32 {
		if !lag.Known {
			return nil
		}
		return &lag.Value
	}
	for _, s := range steps {
		d.Starts = append(d.Starts, s.Unix-d.From)
		d.Lengths = append(d.Lengths, s.end-s.Unix)
		d.Lag = append(d.Lag, valueOrNil(&s.Lag))
		d.Heartbeat = append(d.Heartbeat, valueOrNil(&s.Heartbeat))
		d.MySQL = append(d.MySQL, valueOrNil(&s.MySQL))
	}
	d.Bands = bandsWhere(steps, unknownBand, "", func(s step) bool { return !s.Lag.Known })
	for _, anomaly := range lag.AllAnomalies {
		d.Bands = append(d.Bands, bandsWhere(steps, anomalyBand, words(anomaly.String()), func(s step) bool { return s.Evidence[anomaly] })...)
	}
	return d
}

// bandsWhere returns a band for each run of steps in which a condition holds.
func bandsWhere(steps []step, kind bandKind, name string, holds func(step) bool) (bands []band) {
	for _, s := range steps {
		last := len(bands) - 1
		switch {
		case !holds(s):
		case last >= 0 && bands[last].To == s.Unix:
			bands[last].To = s.end
		default:
			bands = append(bands, band{s.Unix, s.end, kind, name})
		}
	}
	return bands
}

// episodesInRange returns a channel's episodes and its server's outages that touch the page's time range, newest first.
func (b *builder) episodesInRange(c channelName) (found []*status.Episode) {
	for i := range b.episodes {
		e := &b.episodes[i]
		isOfChannel := e.Server == c.server && e.Topology == c.topology && (e.Channel == c.channel || e.Kind == lag.OutageEpisode)
		if isOfChannel && b.isInRange(e) {
			found = append(found, e)
		}
	}
	return found
}

func (b *builder) isInRange(e *status.Episode) bool {
	return !b.endOf(e).Before(b.shown.From) && (b.shown.IsLive || e.Start.Before(b.shown.To))
}

// endOf is now for an episode that lasts.
func (b *builder) endOf(e *status.Episode) time.Time { return cmp.Or(e.End, b.now) }

// marks needs the episodes newest first.
func (b *builder) marks(episodes []*status.Episode) (marks []mark) {
	const minWidth = 0.5
	for _, e := range episodes {
		m := mark{Link: b.links.OfEpisode(e.ID), Name: episodeName(e), Tone: episodeTone(e), IsCurrent: e == b.episode}
		m.Title = m.Name + ", " + formatPeriod(e.Start, b.endOf(e), b.now)
		m.X = min(b.shown.percentAt(e.Start), 100-minWidth)
		m.Width = max(b.shown.percentAt(b.endOf(e))-m.X, minWidth)
		marks = append(marks, m)
	}
	placeNames(marks)
	return marks
}

// placeNames gives each name the room from its mark to the next name. The newest mark is often at the right edge.
// Its name then ends there, and takes up to half of the gap before it.
func placeNames(newestFirst []mark) {
	const wantedRoom = 30 // This fits most names on a phone.
	roomEnd := 100.0
	for i := range newestFirst {
		m := &newestFirst[i]
		m.NameX = m.X
		if i == 0 && m.X+m.Width > 99 && m.Width < wantedRoom {
			gapStart := 0.0
			if len(newestFirst) > 1 {
				gapStart = min(newestFirst[1].X+newestFirst[1].Width, m.X)
			}
			m.NameX, m.IsNameFlipped = max(100-wantedRoom, (gapStart+m.X)/2), true
		}
		m.NameRoom = roomEnd - m.NameX
		roomEnd = m.NameX
	}
}
