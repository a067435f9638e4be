// Package doctor reads a snapshot and says what is wrong, the evidence, and what to do next. It is pure.
//
// It asks first whether anything is stopped. Of what runs, it asks whether the trouble is throughput or
// latency, and then which stage is the limit.
package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"` // stable, for scripts; docs/diagnosis.md lists them
	Topology string   `json:"topology"`
	Server   string   `json:"server,omitempty"` // a server's or a pipeline's name
	Channel  string   `json:"channel,omitempty"`
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Advice   string   `json:"advice"`

	weight reading.Seconds // orders findings of one severity
}

// Subject names what a finding is about.
func (f Finding) Subject() string {
	switch {
	case f.Server == "":
		return f.Topology
	case f.Channel == "":
		return f.Topology + "/" + f.Server
	}
	return fmt.Sprintf("%s/%s (channel %s)", f.Topology, f.Server, f.Channel)
}

// Severity is how bad a Finding is.
type Severity uint8

// The severities.
const (
	Note     Severity = iota // nothing to do here
	Warning                  // slow, or at risk
	Critical                 // nothing is being applied
)

var severityNames = reading.Names[Severity]{"note", "warning", "critical"}

func (s Severity) String() string                   { return severityNames[s] }
func (s Severity) MarshalText() ([]byte, error)     { return []byte(s.String()), nil }
func (s *Severity) UnmarshalText(text []byte) error { return severityNames.Parse(text, s) }

// Examine returns the findings, worst first.
func Examine(s status.Status) []Finding {
	all := []Finding{}
	for i := range s.Topologies {
		all = append(all, newWard(&s.Topologies[i], s.At).examine()...)
	}
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.weight, a.weight))
	})
	return all
}

func (w *ward) examine() []Finding {
	t, found := w.topology, w.unreachableServers()
	for i := range t.Replicas {
		if p := (patient{&t.Replicas[i], w}); !p.unreachable() {
			found = append(found, p.examine()...)
		}
	}
	for _, s := range t.Servers {
		found = append(found, lostTransactions(t.Name, s.Name, s.Lost)...)
	}
	found = slices.Concat(found, w.anomalies(), waitingUpstream(t), standbys(t), throttle(t.Throttle), topologyFaults(t))
	for i := range found {
		found[i].Topology = t.Name
	}
	return found
}

// find makes a finding. Evidence that is empty is left out.
func find(severity Severity, code, summary, advice string, evidence ...string) []Finding {
	evidence = slices.DeleteFunc(evidence, func(e string) bool { return e == "" })
	return []Finding{{Severity: severity, Code: code, Summary: summary, Evidence: evidence, Advice: advice}}
}

// when formats evidence that is not always there.
func when(known bool, format string, args ...any) string {
	if !known {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func count[N int | uint64 | float64](n N) string { return humanize.Comma(int64(float64(n) + 0.5)) }
func percent(share float64) string               { return fmt.Sprintf("%.0f%%", 100*share) }
func millis(seconds float64) string              { return humanize.FtoaWithDigits(1000*seconds, 1) + " ms" }
