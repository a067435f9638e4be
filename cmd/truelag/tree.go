package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// These are the columns of the table, in order.
const (
	nameColumn = iota
	lagColumn
	stateColumn
	causeColumn
	mysqlColumn
	heartbeatColumn
	notesColumn
	columnCount
)

// treeRow is one line of the table.
type treeRow struct {
	cells      [columnCount]string
	colorState func(...any) string
}

// tree lays out one topology, each replica under its source.
type tree struct {
	status.Topology
	rows []treeRow
}

func renderTrees(s status.Status) string {
	var pages []string
	for _, topology := range s.Topologies {
		t := tree{Topology: topology}
		t.layOut()
		pages = append(pages, t.renderTable()+t.renderFooter())
	}
	return strings.Join(pages, "\n")
}

func (t *tree) layOut() {
	for _, top := range t.Tree() {
		if top.Replica == nil {
			t.addRoot(*top.Server)
		} else {
			t.addReplica(*top.Replica, "")
		}
		t.addFollowers(top.Followers, "")
	}
}

func (t *tree) addRoot(s status.Server) {
	row := treeRow{colorState: fmt.Sprint}
	row.cells[nameColumn] = s.Name
	row.cells[stateColumn] = string(s.Role)
	row.cells[notesColumn] = s.Flavor + " " + s.Version
	if s.Lost.Value > 0 {
		row.cells[notesColumn] += fmt.Sprintf(", %d lost", s.Lost.Value)
	}
	if note := s.SemiSyncNote(); note != "" {
		row.cells[notesColumn] += ", " + note
	}
	if !s.Up {
		row.cells[stateColumn] = "down"
		row.cells[notesColumn] = s.Error
		row.colorState = red
	}
	if s.Maintenance != nil {
		row.cells[notesColumn] = s.Maintenance.String() + ", " + row.cells[notesColumn]
	}
	t.rows = append(t.rows, row)
}

func (t *tree) addFollowers(followers []status.Branch, indent string) {
	for i, follower := range followers {
		branch, below := "├─ ", "│  "
		if i == len(followers)-1 {
			branch, below = "└─ ", "   "
		}
		t.addReplica(*follower.Replica, indent+branch)
		t.addFollowers(follower.Followers, indent+below)
	}
}

func (t *tree) addReplica(r status.Replica, branch string) {
	name := branch + r.Server
	if r.Channel != "" {
		name += " [" + r.Channel + "]"
	}
	if r.Kind == status.KindPipeline {
		name += " (pipeline)"
	}
	lagText := "?"
	switch {
	case r.Lag.Known:
		lagText = r.KnownLagText()
	case r.Floor.Value > 0:
		lagText = "≥" + r.Floor.Value.String()
	}
	colorState := red
	switch r.State {
	case lag.CaughtUp:
		colorState = green
	case lag.CatchingUp, lag.FallingBehind:
		colorState = yellow
	}
	cells := [columnCount]string{
		nameColumn:      name,
		lagColumn:       lagText,
		stateColumn:     r.State.String(),
		causeColumn:     r.Cause.String(),
		mysqlColumn:     cmp.Or(formatIfKnown(r.ByMySQL), "-"),
		heartbeatColumn: cmp.Or(formatIfKnown(r.ByHeartbeat), "-"),
		notesColumn:     t.notes(r),
	}
	if progress := t.copyOf(r); progress != nil && r.State != lag.Stopped {
		cells[stateColumn], cells[causeColumn] = string(status.PipelineCopying), "-"
		cells[notesColumn] = progress.Percent() + " copied"
		colorState = yellow
	}
	t.rows = append(t.rows, treeRow{cells: cells, colorState: colorState})
}

func formatIfKnown(m reading.Maybe[reading.Seconds]) string {
	if !m.Known {
		return ""
	}
	return m.Value.String()
}

func (t *tree) notes(r status.Replica) string {
	var notes []string
	noteIf := func(condition bool, format string, args ...any) {
		if condition {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	noteIf(r.AffectedByMaintenance(), "%s", r.MaintenanceNote())
	for _, anomaly := range r.Anomalies.Raised() {
		notes = append(notes, anomaly.String())
	}
	noteIf(!r.Lag.Known && r.Ceiling.Known, "at most %s behind", r.Ceiling.Value)
	noteIf(r.Delay.Value > 0, "delayed by %s", r.Delay.Value)
	noteIf(r.State == lag.CatchingUp, "catches up in %s", r.CatchUp.Value)
	noteIf(r.Blocker != 0, "blocked by connection %d", r.Blocker)
	noteIf(r.Transaction != "", "at %s", r.Transaction)
	hasNoHeadroom := r.Headroom.Known && r.Headroom.Value == 0 && r.State != lag.CaughtUp
	noteIf(r.NeedsPurged, "needs a purged binlog")
	noteIf(hasNoHeadroom && !r.NeedsPurged, "no binlog headroom")
	noteIf(r.Errant.Value > 0, "%d errant", r.Errant.Value)
	noteIf(r.Lost.Value > 0, "%d lost", r.Lost.Value)
	noteIf(r.Unsent.Value > 0, "%d unsent", r.Unsent.Value)
	reason := r.Reason
	if r.Kind == status.KindPipeline && r.State == lag.Stopped {
		reason = "see below"
	}
	for _, s := range t.Servers {
		if s.Name != r.Server {
			continue
		}
		if !s.Up {
			reason = s.Error
		}
		if s.Galera != nil && r.Cluster != "" {
			notes = append(notes, fmt.Sprintf("%v in a cluster of %d", s.Galera.State, s.Galera.Size))
		}
		noteIf(s.SemiSyncNote() != "", "%s", s.SemiSyncNote())
	}
	noteIf(reason != "", "%s", reason)
	return strings.Join(notes, ", ")
}

// renderTable pads the cells before it colours them, because colour codes take no room on the screen.
func (t *tree) renderTable() string {
	heading := treeRow{
		cells:      [columnCount]string{t.Name, "LAG", "STATE", "CAUSE", "MYSQL", "HEARTBEAT", "NOTES"},
		colorState: fmt.Sprint,
	}
	rows := append([]treeRow{heading}, t.rows...)
	var widths [columnCount]int
	for i := range rows {
		for c, cell := range rows[i].cells {
			rows[i].cells[c] = printable(cell)
			widths[c] = max(widths[c], utf8.RuneCountInString(rows[i].cells[c]))
		}
	}
	var b strings.Builder
	for i, row := range rows {
		for c := range widths[:notesColumn] {
			row.cells[c] = fmt.Sprintf("%-*s", widths[c], row.cells[c])
		}
		row.cells[stateColumn] = row.colorState(row.cells[stateColumn])
		line := strings.TrimRight(strings.Join(row.cells[:], "  "), " ")
		if i == 0 {
			line = bold(line)
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}

// renderFooter returns the lines below the table: each pipeline's state, and any problem of a server or the heartbeat.
func (t *tree) renderFooter() string {
	var b strings.Builder
	for _, p := range t.Pipelines {
		line := fmt.Sprintf("Pipeline %s into %s is %s", p.Name, p.Target, p.State)
		if p.State == status.PipelineEnded {
			line = fmt.Sprintf("Pipeline %s into %s has ended with a cut-over", p.Name, p.Target)
		}
		if at, ok := p.Checkpoint.Get(); ok {
			line += "; checkpoint " + cmp.Or(at.String(), "at the start")
		}
		if p.Error != "" {
			line += "; " + p.Error
		}
		b.WriteString(printable(line) + "\n")
		if p.Copy != nil {
			b.WriteString(renderCopy(p.Copy, isTerminal(os.Stdout)))
		}
	}
	for _, s := range t.Servers {
		for _, problem := range s.Problems {
			b.WriteString(yellow(printable(s.Name+": "+problem.String())) + "\n")
		}
	}
	for _, line := range discoveryNotes(t.Discovery) {
		b.WriteString(yellow(printable(line)) + "\n")
	}
	for _, line := range replicaHints(t.Replicas) {
		b.WriteString(line + "\n")
	}
	if t.HeartbeatStale.Value {
		b.WriteString(yellow("The heartbeat has stopped on the origin.") + "\n")
	}
	return b.String()
}

// discoveryNotes says why the table may lack a server.
func discoveryNotes(d status.Discovery) []string {
	var notes []string
	for _, err := range d.Errors() {
		notes = append(notes, "discovery fails: "+err)
	}
	if len(notes) == 0 && d.Incomplete != "" {
		notes = append(notes, d.Incomplete)
	}
	for _, u := range d.Unwatched {
		notes = append(notes, u.What)
	}
	return notes
}
