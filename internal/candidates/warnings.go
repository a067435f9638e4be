package candidates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/status"
)

// warnings lists the reasons not to promote the best candidate at once.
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
		warnings.addIf(g.mayTakeWrites(m), "%s is writable and has no source: it may have been promoted already, or be a former origin", m.Name)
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

// mayTakeWrites leaves out a server that has nothing of the origins' history, such as a pipeline's target.
func (g *group) mayTakeWrites(m *member) bool {
	isUnrelated := g.hasGTIDs && m.keeps().IsEmpty()
	return m.Up && !m.ReadOnly.Value && !m.hasSource() && !isUnrelated && !slices.ContainsFunc(m.channels, isClusterMember)
}

func (g *group) warnOfBest(warnings *sentences, best Candidate) {
	loss := best.WouldLose.Value
	warnings.addIf(!best.WouldLose.Known, "what promoting %s would lose is unknown", best.Server)
	if !loss.IsNothing() && !g.originsAreUp() {
		g.warnOfLoss(warnings, best.Server, loss)
	}
	// While the origin is up, a running applier always has a little in hand.
	isNotReady := func(c *status.Replica) bool {
		return hasBacklog(c) && (c.Applier == status.ThreadStopped || !g.originsAreUp())
	}
	m := g.byName[best.Server]
	warnings.addIf(slices.ContainsFunc(m.channels, isNotReady) && !slices.ContainsFunc(m.channels, m.dropsRelayLog),
		"%s has not applied all that it has received: let its applier finish first", best.Server)
	warnings.addIf(best.Errant != "", "%s has errant transactions, which its new replicas would ask for", best.Server)
	warnings.addIf(len(best.CannotFollow) > 0, "%s could not follow %s, which has purged binlog that is needed",
		strings.Join(best.CannotFollow, ", "), best.Server)
}

func (g *group) warnOfLoss(warnings *sentences, best string, loss Loss) {
	warning := fmt.Sprintf("promoting %s would lose %v", best, loss)
	warning += after("; first get what you can from ", strings.Join(loss.HeldBy, ", "))
	if len(loss.ReceivedBy) > 0 {
		warning += "; do not follow " + strings.Join(loss.ReceivedBy, ", ") + ", whose binlog lacks the rows: only a relay log may still have them"
	}
	*warnings = append(*warnings, warning)
	for _, name := range slices.Concat(loss.HeldBy, loss.ReceivedBy) {
		holder := g.byName[name]
		isAtRisk := func(c *status.Replica) bool { return c.AutoPosition && hasBacklog(c) }
		warnings.addIf(holder.isMariaDB() && slices.ContainsFunc(holder.channels, isAtRisk),
			"%s drops its relay log if it is started with both threads stopped: see \"Saving a MariaDB relay log\" in docs/promotion.md", name)
	}
}

func (g *group) isConnectedToLostOrigin(c *status.Replica) bool {
	source := g.byName[c.Source]
	return g.followsOrigin(c) && c.Receiver == status.ThreadRunning && (source == nil || !source.Up)
}
