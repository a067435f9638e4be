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
	why.addIf(m.PositionFault != "", "%s", m.PositionFault)
	why.addIf(m.hasFilter(), "it has a replication filter")
	for _, c := range m.channels {
		why.addIf(c.Delay.Value > 0, "it has a delay of %v", c.Delay.Value)
		why.addIf(c.Cause == lag.CauseApplyError, "its applier has failed: %s", c.Reason)
		why.addIf(isClusterMember(c), "it is in a cluster, which chooses its own primary")
	}
	if source := m.filterAbove(); source != nil {
		why = append(why, "it gets its data through "+source.Name+", which has a replication filter")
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
	if m.isCompared && m.positionShowsData() {
		c.WouldLose = reading.Some(g.loss(m))
	}
	if m.isCompared && !g.needsOffsets(m) {
		c.Unapplied = reading.Some(m.unapplied)
	}
	c.Notes = g.notes(m)
	return c
}

func (g *group) loss(m *member) Loss {
	loss := Loss{Transactions: reading.Some(m.lacks.Count()), GTIDs: rangesText(m.lacks)}
	holders := g.holdersOf(m)
	if m.receivedTo.Compare(g.furthest) < 0 {
		loss = Loss{From: m.receivedTo, To: g.furthest}
		holders = g.aheadByOffset(m)
	}
	for _, holder := range holders {
		if holder.canBeFollowed() {
			loss.HeldBy = append(loss.HeldBy, holder.Name)
		} else {
			loss.ReceivedBy = append(loss.ReceivedBy, holder.Name)
		}
	}
	return loss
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
		switch {
		case !hasBacklog(c):
		case m.dropsRelayLog(c):
			notes = append(notes, "its relay log does not count: both threads are stopped, so MariaDB drops it at the next start")
		case c.Applier == status.ThreadStopped:
			notes = append(notes, "its applier is stopped, with transactions still to apply")
		}
	}
	isPurgeUnknown := g.hasGTIDs && m.Up && m.HasBinlog && !m.Purged.Known && !g.originsAreUp()
	notes.addIf(isPurgeUnknown, "what it has purged from its binlog is unknown")
	notes.addIf(!m.errant.IsEmpty() && !g.hasReadOrigins(), "the origin was never read: its errant GTIDs are those that only their writer and its replicas have")
	return notes
}

func hasBacklog(c *status.Replica) bool {
	return !c.Applied.GTIDs.Contains(c.Received.GTIDs) || (!c.AutoPosition && c.Applied.File.Compare(c.Received.File) < 0)
}
