package page

import (
	"net/url"
	"strings"
	"time"
)

// address is the query of a page: all that decides what the page shows. Each field is as the user wrote it.
// The methods return changed copies, which are the page's links.
type address struct {
	Topology, Server, Episode string
	View                      string // episodesView, or empty
	Filter                    string
	Span, From, To            string
	Zone                      string
	Rows                      string // allRows, or empty
	Page                      string // of episodesView
}

const (
	episodesView = "episodes"
	allRows      = "all"
)

// parameter ties a name in the query to a field of an address.
type parameter struct {
	Name  string
	Value *string
}

func (a *address) parameters() []parameter {
	return []parameter{
		{"topology", &a.Topology}, {"server", &a.Server}, {"episode", &a.Episode}, {"view", &a.View}, {"filter", &a.Filter},
		{"span", &a.Span}, {"from", &a.From}, {"to", &a.To}, {"tz", &a.Zone}, {"rows", &a.Rows}, {"page", &a.Page},
	}
}

func parseAddress(query url.Values) (a address) {
	for _, p := range a.parameters() {
		*p.Value = strings.TrimSpace(query.Get(p.Name))
	}
	return a
}

// Given returns the parameters that have a value.
func (a address) Given() (given []parameter) {
	for _, p := range a.parameters() {
		if *p.Value != "" {
			given = append(given, p)
		}
	}
	return given
}

// unescapeSafe undoes escapes that a query does not need, so that people can read times and names in a link.
var unescapeSafe = strings.NewReplacer("%3A", ":", "%2F", "/")

// String returns the address as a relative link.
func (a address) String() string {
	link, separator := "./", "?"
	for _, p := range a.Given() {
		link += separator + p.Name + "=" + unescapeSafe.Replace(url.QueryEscape(*p.Value))
		separator = "&"
	}
	return link
}

// Fleet is the front page. Like the other places, it keeps the filter, the time range and the zone.
func (a address) Fleet() address {
	return address{Filter: a.Filter, Span: a.Span, From: a.From, To: a.To, Zone: a.Zone}
}

// OfTopology is the page of a topology, or the front page if the name is empty.
func (a address) OfTopology(name string) address { return a.OfServer(name, "") }

// OfServer is the page of a server or a pipeline.
func (a address) OfServer(topology, server string) address {
	a = a.Fleet()
	a.Topology, a.Server = topology, server
	return a
}

// OfEpisode drops the time range, because an episode has its own.
func (a address) OfEpisode(id string) address {
	return address{Episode: id, Filter: a.Filter, Zone: a.Zone}
}

// OfEpisodeList lists the episodes of the same fleet, topology or server.
func (a address) OfEpisodeList() address {
	a = a.OfServer(a.Topology, a.Server)
	a.View = episodesView
	return a
}

// WithFilter is the same page with another filter.
func (a address) WithFilter(filter string) address {
	a.Filter, a.Page = filter, ""
	return a
}

// WithAllRows is the same page without the limit on rows.
func (a address) WithAllRows() address {
	a.Rows = allRows
	return a
}

// WithSpan is the same page, from that long ago until now.
func (a address) WithSpan(span string) address {
	a.Span, a.From, a.To, a.Page = span, "", "", ""
	return a
}

// WithRange is the same page, fixed to a time range.
func (a address) WithRange(r timeRange) address {
	a = a.WithSpan("")
	a.From, a.To = r.From.UTC().Format(time.RFC3339), r.To.UTC().Format(time.RFC3339)
	return a
}

func (a address) hasRange() bool { return a.Span != "" || a.From != "" || a.To != "" }
