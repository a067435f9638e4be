// Package doctor reads a status and says what is wrong, what the evidence is, and what to do next. It does no I/O. `truelag
// doctor` and the status page both show its findings.
//
// It asks first whether anything is stopped. For a replica that runs, it asks whether the trouble is throughput or latency, and
// then which stage is the limit.
//
// # Adding a cause
//
// The doctor only explains a cause. Package lag decides which cause a replica has.
//
//  1. In internal/lag/status.go, add the lag.Cause just before causeCount, and its name last in causeNames.
//     Detect it in internal/lag/cause.go. If it does not count as a stall, say so in evaluation.state.
//     New evidence about an applier is a reading.Activity, which internal/server/work.go and apply's jobs report.
//     Add a row to the causes in docs/status.md.
//  2. Add a case to explainCause in cause.go. It returns a finding with a new code, the evidence and the advice.
//     Without that case the doctor says nothing about the cause.
//  3. If a pipeline can have the cause too, add a case to explainRunning in pipeline.go.
//  4. Add a row to the table `branches` in doctor_test.go, and describe the code in docs/diagnosis.md. A test fails until
//     both are there.
//
// A finding that is not a cause of lag belongs in risk.go if it is about one replica, and in topology.go otherwise.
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
	Severity Severity      `json:"severity"`
	Code     string        `json:"code"` // Codes never change, because scripts read them. The manual lists them.
	Topology string        `json:"topology"`
	Server   string        `json:"server,omitempty"` // Server is the name of a server or of a pipeline.
	Channel  string        `json:"channel,omitempty"`
	Labels   status.Labels `json:"labels,omitempty"`
	Summary  string        `json:"summary"`
	Evidence []string      `json:"evidence"`
	Advice   string        `json:"advice"`

	// weight orders the findings of one severity. The heaviest comes first.
	weight reading.Seconds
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

// These are the severities, from the mildest to the worst.
const (
	Note     Severity = iota // There is nothing to do.
	Warning                  // Replication is slow, or data is at risk.
	Critical                 // Nothing is being applied.
)

var severityNames = reading.Names[Severity]{"note", "warning", "critical"}

func (s Severity) String() string                   { return severityNames[s] }
func (s Severity) MarshalText() ([]byte, error)     { return []byte(s.String()), nil }
func (s *Severity) UnmarshalText(text []byte) error { return severityNames.Parse(text, s) }

// Examine returns the findings, worst first.
func Examine(s status.Status) []Finding {
	all := []Finding{}
	for i := range s.Topologies {
		all = append(all, newTopologyIndex(&s.Topologies[i], s.At).examine()...)
	}
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.weight, a.weight))
	})
	return all
}

func (index *topologyIndex) examine() []Finding {
	t := index.topology
	found := index.unreachableServers()
	for i := range t.Replicas {
		replica := replicaContext{&t.Replicas[i], index}
		if !replica.unreachable() {
			found = append(found, replica.examine()...)
		}
	}
	for _, s := range t.Servers {
		found = append(found, lostTransactions(t.Name, s.Name, s.Lost)...)
	}
	found = slices.Concat(found, index.anomalies(), waitingUpstream(t), standbyPipelines(t), throttleFindings(t.Throttle), topologyFaults(t))
	found = append(found, discoveryFindings(t.Discovery)...)
	for i := range found {
		found[i].Topology = t.Name
		found[i].Labels = t.LabelsOf(found[i].Server)
	}
	noteMaintenance(t, found)
	return found
}

// newFinding leaves out any evidence that is empty, so that callers can pass the results of formatIf.
func newFinding(severity Severity, code, summary, advice string, evidence ...string) Finding {
	evidence = slices.DeleteFunc(evidence, func(e string) bool { return e == "" })
	return Finding{Severity: severity, Code: code, Summary: summary, Evidence: evidence, Advice: advice}
}

// oneFinding returns a list of one finding. Each check returns a list, which is nil when the check finds nothing.
func oneFinding(severity Severity, code, summary, advice string, evidence ...string) []Finding {
	return []Finding{newFinding(severity, code, summary, advice, evidence...)}
}

// formatIf returns the formatted text if the condition holds, and an empty string otherwise.
func formatIf(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func formatCount[N int | uint64 | float64](n N) string {
	return humanize.Comma(int64(float64(n) + 0.5))
}
func formatPercent(share float64) string  { return fmt.Sprintf("%.0f%%", 100*share) }
func formatMillis(seconds float64) string { return humanize.FtoaWithDigits(1000*seconds, 1) + " ms" }
