package main

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// treeRow is a line of the table: name, lag, state, cause, mysql, heartbeat, notes.
type treeRow struct {
	cells [7]string
	paint func(...any) string // for the state
}

const stateColumn = 2

// tree lays out one topology, each replica under its source.
type tree struct {
	status.Topology
	followers map[string][]status.Replica
	expanded  map[string]bool // a server's followers are shown once, also in a ring
	rows      []treeRow
}

func renderTrees(s status.Status) string {
	var pages []string
	for _, topology := range s.Topologies {
		t := tree{Topology: topology, followers: map[string][]status.Replica{}, expanded: map[string]bool{}}
		t.layOut()
		pages = append(pages, t.render())
	}
	return strings.Join(pages, "\n")
}

func (t *tree) layOut() {
	follows := map[string]bool{}
	for _, r := range t.Replicas {
		t.followers[r.Source], follows[r.Server] = append(t.followers[r.Source], r), true
	}
	for _, s := range t.Servers {
		if !follows[s.Name] {
			t.addRoot(s)
		}
	}
	for _, r := range t.followers[""] {
		t.addReplica(r, "", "")
	}
	// What is left is a ring, which is entered at an origin if it has one.
	for _, wantOrigin := range []bool{true, false} {
		for _, s := range t.Servers {
			if !t.expanded[s.Name] && len(t.followers[s.Name]) > 0 && (s.Role == status.RoleOrigin || !wantOrigin) {
				t.addRoot(s)
			}
		}
	}
}

func (t *tree) addRoot(s status.Server) {
	row := treeRow{[7]string{0: s.Name, stateColumn: string(s.Role), 6: s.Flavor + " " + s.Version}, fmt.Sprint}
	if s.Lost.Value > 0 {
		row.cells[6] += fmt.Sprintf(", %d lost", s.Lost.Value)
	}
	if !s.Up {
		row.cells[stateColumn], row.cells[6], row.paint = "down", s.Error, red
	}
	t.rows = append(t.rows, row)
	t.addFollowers(s.Name, "")
}

func (t *tree) addFollowers(source, indent string) {
	if t.expanded[source] {
		return
	}
	t.expanded[source] = true
	for i, r := range t.followers[source] {
		if i == len(t.followers[source])-1 {
			t.addReplica(r, indent+"└─ ", indent+"   ")
		} else {
			t.addReplica(r, indent+"├─ ", indent+"│  ")
		}
	}
}

func (t *tree) addReplica(r status.Replica, branch, indent string) {
	name := branch + r.Server
	if r.Channel != "" {
		name += " [" + r.Channel + "]"
	}
	if r.Kind == status.KindPipeline {
		name += " (pipeline)"
	}
	shown := cmp.Or(figure(r.Lag), "?")
	if !r.Lag.Known && r.Floor.Value > 0 {
		shown = "≥" + r.Floor.Value.String()
	}
	paint := red
	switch r.State {
	case lag.CaughtUp:
		paint = green
	case lag.CatchingUp, lag.FallingBehind:
		paint = yellow
	}
	t.rows = append(t.rows, treeRow{[7]string{
		name, shown, r.State.String(), r.Cause.String(), cmp.Or(figure(r.ByMySQL), "-"), cmp.Or(figure(r.ByHeartbeat), "-"), t.notes(r),
	}, paint})
	t.addFollowers(r.Server, indent)
}

func figure(m reading.Maybe[reading.Seconds]) string {
	if !m.Known {
		return ""
	}
	return m.Value.String()
}

func (t *tree) notes(r status.Replica) string {
	var notes []string
	note := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	for _, anomaly := range r.Anomalies.Raised() {
		note(true, "%s", anomaly)
	}
	note(r.Delay.Value > 0, "delayed by %s", r.Delay.Value)
	note(r.State == lag.CatchingUp, "catches up in %s", r.CatchUp.Value)
	note(r.Blocker != 0, "blocked by connection %d", r.Blocker)
	note(r.Transaction != "", "at %s", r.Transaction)
	note(r.Errant.Value > 0, "%d errant", r.Errant.Value)
	note(r.Lost.Value > 0, "%d lost", r.Lost.Value)
	note(r.Unsent.Value > 0, "%d unsent", r.Unsent.Value)
	reason := r.Reason
	if r.Kind == status.KindPipeline && r.State == lag.Stopped {
		reason = "see below"
	}
	for _, s := range t.Servers {
		if s.Name == r.Server && !s.Up {
			reason = s.Error
		}
	}
	note(reason != "", "%s", reason)
	return strings.Join(notes, ", ")
}

// render pads before it paints, because colour codes take no room.
func (t *tree) render() string {
	rows := append([]treeRow{{[7]string{t.Name, "LAG", "STATE", "CAUSE", "MYSQL", "HEARTBEAT", "NOTES"}, fmt.Sprint}}, t.rows...)
	var widths [7]int
	for i := range rows {
		for c, cell := range rows[i].cells {
			rows[i].cells[c] = printable(cell)
			widths[c] = max(widths[c], utf8.RuneCountInString(rows[i].cells[c]))
		}
	}
	var b strings.Builder
	for i, row := range rows {
		for c := range widths[:len(widths)-1] {
			row.cells[c] = fmt.Sprintf("%-*s", widths[c], row.cells[c])
		}
		row.cells[stateColumn] = row.paint(row.cells[stateColumn])
		line := strings.TrimRight(strings.Join(row.cells[:], "  "), " ")
		if i == 0 {
			line = bold(line)
		}
		b.WriteString(line + "\n")
	}
	for _, p := range t.Pipelines {
		line := fmt.Sprintf("Pipeline %s into %s is %s", p.Name, p.Target, p.State)
		if at, ok := p.Checkpoint.Get(); ok {
			line += "; checkpoint " + cmp.Or(at.String(), "at the start")
		}
		if p.Error != "" {
			line += "; " + p.Error
		}
		b.WriteString(printable(line) + "\n")
	}
	for _, s := range t.Servers {
		for _, problem := range s.Problems {
			b.WriteString(yellow(printable(s.Name+": "+problem.String())) + "\n")
		}
	}
	if t.HeartbeatStale.Value {
		b.WriteString(yellow("The heartbeat has stopped on the origin.") + "\n")
	}
	return b.String()
}
