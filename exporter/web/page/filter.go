package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/status"
)

// filter is the words that the user has typed, in lower case. A thing matches if it has them all.
type filter []string

func parseFilter(text string) filter { return strings.Fields(strings.ToLower(text)) }

// matches calls keywords only if there is a filter, because a large fleet has very many.
func (f filter) matches(keywords func() []string) bool {
	if len(f) == 0 {
		return true
	}
	text := " " + strings.ToLower(strings.Join(keywords(), " ")) + " "
	for _, word := range f {
		// A label must match whole, so that env=prod leaves out env=production. Any other word may be a part.
		name, value, _ := strings.Cut(word, "=")
		if name != "" && value != "" {
			word = " " + word + " "
		}
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// lastingKeywords say what a member is, whatever its state.
func (m *member) lastingKeywords() []string {
	name := m.Topology.Name + "/" + m.Name
	switch {
	case m.Pipeline != nil:
		return []string{name, string(status.KindPipeline), m.Pipeline.Target}
	case m.Server != nil:
		return []string{name, m.Server.Address}
	}
	return []string{name}
}

// keywords are what a filter can find a member by.
func (m *member) keywords() []string {
	keywords := append(m.lastingKeywords(), m.Condition.String(), m.StateName(), m.MaintenanceNote())
	if m.Pipeline != nil {
		keywords = append(keywords, string(m.Pipeline.State))
	}
	if r := m.Replica; r != nil {
		keywords = append(keywords, r.Channel, r.Source, string(r.Kind), m.CauseName())
		if m.Condition != copying {
			keywords = append(keywords, r.State.String()) // A copy's state is unknown, but that is no fault.
		}
		for _, anomaly := range r.Anomalies.Raised() {
			keywords = append(keywords, anomaly.String(), "anomaly")
		}
	}
	for _, t := range m.Differences() {
		keywords = append(keywords, t.Name)
	}
	return append(keywords, m.labels().Pairs()...)
}

// findingKeywords include those of the finding's server, so that a replica which is shown has its findings beside it.
func (f *fleet) findingKeywords(found *doctor.Finding) []string {
	keywords := slices.Concat([]string{found.Subject(), found.Code, found.Severity.String()}, found.Labels.Pairs())
	if found.Server == "" {
		return append(keywords, found.Evidence...) // The evidence names the servers.
	}
	for _, m := range f.byName[serverName{found.Topology, found.Server}] {
		keywords = append(keywords, m.keywords()...)
	}
	return keywords
}

// episodeKeywords include the present state of the episode's server only while the episode lasts.
func (f *fleet) episodeKeywords(e *status.Episode) []string {
	keywords := []string{e.Topology + "/" + e.Server, e.Channel, e.Source, e.ID, string(e.Kind), e.What(), e.Transaction, e.MaintenanceNote()}
	keywords = slices.Concat(keywords, e.Labels.Pairs(), e.Culprit.Value.Tables)
	if e.Blocker != 0 {
		keywords = append(keywords, fmt.Sprint("blocked by connection ", e.Blocker))
	}
	for _, m := range f.byName[serverName{e.Topology, e.Server}] {
		if e.End.IsZero() {
			keywords = append(keywords, m.keywords()...)
		} else {
			keywords = append(keywords, m.lastingKeywords()...)
		}
	}
	return keywords
}
