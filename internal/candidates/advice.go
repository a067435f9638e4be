package candidates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

// sentences collects the statements that hold.
type sentences []string

func (s *sentences) addIf(holds bool, format string, args ...any) {
	if holds {
		*s = append(*s, fmt.Sprintf(format, args...))
	}
}

func (m *member) whyRuledOut() []string {
	var why sentences
	why.addIf(!m.Up, "it does not answer%s", after(": ", strings.TrimPrefix(m.Error, "it does not answer")))
	why.addIf(m.Maintenance != nil, "it is %v", m.Maintenance)
	if !m.hasAnswered() {
		return why
	}
	why.addIf(!m.HasBinlog, "it has no binlog")
	why.addIf(m.HasBinlog && !m.LogsUpdates, "it does not write what it applies to its binlog")
	for _, c := range m.channels {
		why.addIf(c.Delay.Value > 0, "it has a delay of %v", c.Delay.Value)
		why.addIf(c.Filtered, "it has a replication filter")
		why.addIf(c.Cause == lag.CauseApplyError, "its applier has failed: %s", c.Reason)
		why.addIf(c.Cause == lag.CauseDiverged, "%s", c.Reason)
		why.addIf(isClusterMember(c), "it is in a cluster, which chooses its own primary")
	}
	for _, source := range m.above {
		isFiltered := slices.ContainsFunc(source.channels, func(c *status.Replica) bool { return c.Filtered })
		why.addIf(isFiltered && source.Role != status.RoleOrigin, "it gets its data through %s, which has a replication filter", source.Name)
	}
	return why
}

func isClusterMember(c *status.Replica) bool {
	return c.Cluster != "" || c.Channel == reading.GroupChannel
}

// after returns a text behind its separator, or nothing for an empty text.
func after(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}

func (g *group) describeOrigins() []Origin {
	origins := []Origin{}
	for _, m := range g.origins {
		origins = append(origins, Origin{Server: m.Name, Listed: true, Up: m.Up})
	}
	for _, address := range g.unlisted {
		origins = append(origins, Origin{Server: address})
	}
	return origins
}

func (g *group) describe(m *member) Candidate {
	c := Candidate{
		Server: m.Name, Address: m.Address, Up: m.Up, ReadOnly: m.ReadOnly,
		Errant: m.errant.String(), CannotFollow: m.cannotFollow, RuledOut: m.ruledOut,
		Received: position.Position{GTIDs: m.Executed.Value}, Applied: position.Position{GTIDs: m.Executed.Value},
	}
	for _, channel := range m.channels {
		c.Received.GTIDs = c.Received.GTIDs.Union(channel.Received.GTIDs)
	}
	if channel := m.onlyChannel(); channel != nil {
		c.Received.File, c.Applied.File = channel.Received.File, channel.Applied.File
	}
	if m.isCompared {
		c.WouldLose = reading.Some(g.loss(m))
	}
	if m.isCompared && !g.needsOffsets(m) {
		c.Unapplied = reading.Some(m.unapplied)
	}
	c.Notes = g.notes(m)
	return c
}

func (g *group) loss(m *member) Loss {
	if m.receivedTo.Compare(g.furthest) < 0 {
		return Loss{From: m.receivedTo, To: g.furthest, HeldBy: g.aheadByOffset(m)}
	}
	return Loss{Transactions: reading.Some(m.lacks.Count()), GTIDs: rangesText(m.lacks), HeldBy: m.heldBy}
}

func (l Loss) String() string {
	switch {
	case l.IsNothing():
		return "nothing"
	case l.Transactions.Value == 1:
		return fmt.Sprintf("1 transaction (%s)", l.GTIDs)
	case l.Transactions.Known:
		return fmt.Sprintf("%d transactions (%s)", l.Transactions.Value, l.GTIDs)
	case l.From.IsZero():
		return fmt.Sprintf("an unknown part of the origin's binlog up to %v", l.To)
	}
	return fmt.Sprintf("the origin's binlog from %v to %v", l.From, l.To)
}

func (g *group) notes(m *member) []string {
	if !m.hasAnswered() {
		return nil
	}
	var notes sentences
	notes.addIf(!m.Up, "its positions are from its last answer")
	notes.addIf(!m.isCompared, "it cannot be compared: without GTIDs, it must follow the only origin, or have all that its own source has")
	notes.addIf(!m.hasSource() && !slices.ContainsFunc(m.channels, isClusterMember), "it has no source")
	notes.addIf(!m.ReadOnly.Value, "it is not read-only")
	for _, c := range m.channels {
		hasBacklog := !c.Applied.GTIDs.Contains(c.Received.GTIDs) || (!c.AutoPosition && c.Applied.File.Compare(c.Received.File) < 0)
		switch {
		case !hasBacklog:
		case m.dropsRelayLog(c):
			notes.addIf(true, "its relay log does not count: MariaDB drops it at the next start, because both threads are stopped")
		case c.Applier == status.ThreadStopped:
			notes.addIf(true, "its applier is stopped: start it, and let it finish before you promote")
		}
	}
	isPurgeUnknown := g.hasGTIDs && m.Up && m.HasBinlog && !m.Purged.Known && !g.originsAreUp()
	notes.addIf(isPurgeUnknown, "what it has purged from its binlog is unknown")
	notes.addIf(!m.errant.IsEmpty() && !g.hasReadOrigins(), "the origin was never read: its errant GTIDs are those that only their writer and its replicas have")
	return notes
}

func (g *group) warnings(ranking Ranking) []string {
	warnings := sentences{}
	warnings.addIf(len(g.replicas) == 0, "the topology has no replica")
	warnings.addIf(len(g.replicas) > 0 && ranking.Best == "", "every replica is ruled out")
	warnings.addIf(g.incomplete != "", "%s", g.incomplete)
	if ranking.Best != "" {
		g.warnOfBest(&warnings, ranking.Candidates[0])
	}
	var connected, unread []string
	for _, m := range g.replicas {
		mayBePromoted := m.Up && m.Role == status.RoleOrigin && !m.ReadOnly.Value && !m.hasSource()
		warnings.addIf(mayBePromoted && !slices.ContainsFunc(m.channels, isClusterMember), "%s is writable and has no source: has it been promoted already?", m.Name)
		if !m.Up || !m.isCompared {
			unread = append(unread, m.Name)
		}
		if m.Up && slices.ContainsFunc(m.channels, g.isConnectedToLostOrigin) {
			connected = append(connected, m.Name)
		}
	}
	warnings.addIf(len(unread) > 0 && !g.originsAreUp(), "%s could not be compared, and may have more", strings.Join(unread, ", "))
	warnings.addIf(len(connected) > 0, "truelag cannot read the origin, but %s may still be connected to it: make sure that it takes no writes",
		strings.Join(connected, ", "))
	return warnings
}

func (g *group) warnOfBest(warnings *sentences, best Candidate) {
	loss := best.WouldLose.Value
	warnings.addIf(!best.WouldLose.Known, "what promoting %s would lose is unknown", best.Server)
	warnings.addIf(!loss.IsNothing() && !g.originsAreUp(), "promoting %s would lose %v%s",
		best.Server, loss, after("; first get what you can from ", strings.Join(loss.HeldBy, ", ")))
	warnings.addIf(best.Errant != "", "%s has errant transactions, which its new replicas would ask for", best.Server)
	warnings.addIf(len(best.CannotFollow) > 0, "%s could not follow %s, which has purged binlog that is needed",
		strings.Join(best.CannotFollow, ", "), best.Server)
}

func (g *group) isConnectedToLostOrigin(c *status.Replica) bool {
	source := g.byName[c.Source]
	return g.followsOrigin(c) && c.Receiver == status.ThreadRunning && (source == nil || !source.Up)
}
