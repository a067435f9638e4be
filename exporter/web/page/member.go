package page

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// member is one thing in a topology that has a state: a channel of a replica, a pipeline, or a server at the top of a tree.
type member struct {
	Topology  *status.Topology
	Name      string
	Server    *status.Server   // nil for a pipeline
	Pipeline  *status.Pipeline // nil for a server
	Replica   *status.Replica  // nil if it has no lag, as for an origin or a standby pipeline
	Condition condition
}

// condition is a member's state, together with what overrules that on the page. The worst is first.
type condition uint8

const (
	unreachable condition = iota
	failed
	stopped
	stalled
	unknown
	fallingBehind
	catchingUp
	copying
	inMaintenance
	caughtUp
	noLag // an origin that answers, or a pipeline that another process runs or that has ended
	conditionCount
)

// conditions holds each condition's name, and its tone: the class that gives it a colour in style.css.
var conditions = [conditionCount]struct{ name, tone string }{
	unreachable:   {"unreachable", "critical"},
	failed:        {"failed", "critical"},
	stopped:       {"stopped", "critical"},
	stalled:       {"stalled", "critical"},
	unknown:       {"unknown", "unknown"},
	fallingBehind: {"falling_behind", "warning"},
	catchingUp:    {"catching_up", "warning"},
	copying:       {"copying", "planned"},
	inMaintenance: {"in_maintenance", "planned"},
	caughtUp:      {"caught_up", "good"},
	noLag:         {"", "note"},
}

var conditionOfState = [len(lag.AllStates)]condition{
	lag.StateUnknown: unknown, lag.CaughtUp: caughtUp, lag.CatchingUp: catchingUp,
	lag.FallingBehind: fallingBehind, lag.Stalled: stalled, lag.Stopped: stopped,
}

func (c condition) String() string { return conditions[c].name }

// Tone is the class that gives the condition its colour.
func (c condition) Tone() string { return conditions[c].tone }

// actualCondition is the member's condition as it would be without a maintenance.
func (m *member) actualCondition() condition {
	switch {
	case m.Server != nil && !m.Server.Up:
		return unreachable
	case m.Pipeline != nil && m.Pipeline.State == status.PipelineFailed:
		return failed
	case m.Replica == nil:
		return noLag
	case m.Pipeline != nil && m.Pipeline.State == status.PipelineCopying:
		return copying
	}
	return conditionOfState[m.Replica.State]
}

func (m *member) setCondition() {
	m.Condition = m.actualCondition()
	if m.MaintenanceNote() != "" {
		m.Condition = inMaintenance
	}
}

// StateName is the member's state, or its role if it has no lag. A maintenance changes only its colour.
func (m *member) StateName() string {
	actual := m.actualCondition()
	switch {
	case actual != noLag:
		return actual.String()
	case m.Pipeline != nil:
		return string(m.Pipeline.State)
	}
	return string(m.Server.Role)
}

// CauseName is empty unless the cause says more than the state does.
func (m *member) CauseName() string {
	if m.Replica == nil || m.Replica.Cause == lag.CauseNone || m.Replica.Cause == lag.CauseUnknown {
		return ""
	}
	return m.Replica.Cause.String()
}

// Channel is empty for the default channel, and for a member that has none.
func (m *member) Channel() string {
	if m.Replica == nil {
		return ""
	}
	return m.Replica.Channel
}

// MaintenanceNote is empty unless the member is in maintenance, or is behind because of one.
func (m *member) MaintenanceNote() string {
	switch {
	case m.Replica != nil:
		return m.Replica.MaintenanceNote()
	case m.Server != nil && m.Server.Maintenance != nil:
		return m.Server.Maintenance.String()
	}
	return ""
}

// Reason is the member's error, or why its lag is unknown.
func (m *member) Reason() string {
	switch {
	case m.Server != nil && !m.Server.Up && m.Server.Error != "":
		return m.Server.Error
	case m.Replica != nil:
		return m.Replica.Reason
	}
	return ""
}

// BinlogNote sums up what the inspector has seen in an origin's binlog lately. It is empty for any other member.
func (m *member) BinlogNote() string {
	const workers, hotShare = 16, 0.05
	i := slices.IndexFunc(m.Topology.Inspections, func(i status.Inspection) bool { return i.Server == m.Name })
	if i < 0 || m.Topology.Inspections[i].Workload.Value.Transactions == 0 {
		return ""
	}
	workload := m.Topology.Inspections[i].Workload.Value
	note := "binlog has no logical clock"
	for _, speedup := range workload.Speedups {
		if speedup.Workers == workers {
			note = fmt.Sprintf("binlog allows %.1f× on %d workers", speedup.Factor, workers)
		}
	}
	if workload.HottestShare >= hotShare {
		note += fmt.Sprintf(" · one row of %s takes %.0f%%", workload.HottestTable, 100*workload.HottestShare)
	}
	return note
}

// LagText is a replica's lag, or what is known of it.
func (m *member) LagText() string {
	switch r := m.Replica; {
	case r.Lag.Known:
		return r.KnownLagText()
	case r.Floor.Value > 0:
		return "≥ " + r.Floor.Value.String()
	}
	return "unknown"
}

// difference counts the transactions by which a member differs from its source in one way.
type difference struct {
	Name  string
	Count uint64
}

// Differences lists the member's lost, unsent and errant transactions, if it has any.
func (m *member) Differences() []difference {
	var all []difference
	switch {
	case m.Replica != nil:
		all = []difference{{"lost", m.Replica.Lost.Value}, {"unsent", m.Replica.Unsent.Value}, {"errant", m.Replica.Errant.Value}}
	case m.Server != nil:
		all = []difference{{"lost", m.Server.Lost.Value}}
	}
	return slices.DeleteFunc(all, func(d difference) bool { return d.Count == 0 })
}

func (m *member) labels() status.Labels {
	if m.Server != nil {
		return m.Server.Labels
	}
	return m.Topology.Labels
}

// OwnLabels leaves out the labels that the whole topology has.
func (m *member) OwnLabels() []string {
	shared := m.Topology.Labels.Pairs()
	return slices.DeleteFunc(m.labels().Pairs(), func(pair string) bool { return slices.Contains(shared, pair) })
}

// severity sorts like the condition. But a replica turns between rising and falling lag so often that both count as one.
func (c condition) severity() condition {
	if c == catchingUp {
		return fallingBehind
	}
	return c
}

// compareReplicas puts the worst first. It ignores small differences in lag, so that replicas do not swap places at each refresh.
func compareReplicas(a, b *member) int {
	return cmp.Or(
		cmp.Compare(a.Condition.severity(), b.Condition.severity()),
		trueFirst(a.Replica.Cause != lag.CauseUpstream, b.Replica.Cause != lag.CauseUpstream),
		cmp.Compare(b.lagMagnitude(), a.lagMagnitude()),
	)
}

func (m *member) lagMagnitude() int {
	if m.Replica.State == lag.CaughtUp {
		return 0
	}
	return magnitude(max(m.Replica.Lag.Value, m.Replica.Floor.Value))
}

// magnitude rises by one each time that a lag doubles.
func magnitude(s reading.Seconds) int { return bits.Len(uint(s)) }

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
