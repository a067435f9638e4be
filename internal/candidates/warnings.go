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
		warnings.addIf(m.Name != ranking.Best && g.mayHaveTakenOver(m), "%s is not read-only, and may be taking the writes already", m.Name)
		if !m.Up || !m.isCompared {
			unread = append(unread, m.Name)
		}
		if m.Up && slices.ContainsFunc(m.channels, g.isConnectedToLostOrigin) {
			connected = append(connected, m.Name)
		}
	}
	warnings.addIf(len(unread) > 0 && !g.originsAreUp(), "%s could not be compared, and may have more", strings.Join(unread, ", "))
	for _, u := range g.unwatched {
		warnings.addIf(!g.originsAreUp(), "%s; it may have more", u.What)
	}
	warnings.addIf(len(connected) > 0, "truelag cannot read the origin, but %s may still be connected to it: make sure that it takes no writes",
		strings.Join(connected, ", "))
	return warnings
}

// mayTakeWrites leaves out a server that has nothing of the origins' history, such as a pipeline's target.
func (g *group) mayTakeWrites(m *member) bool {
	isUnrelated := g.hasGTIDs && m.keeps().IsEmpty()
	return m.Up && !m.ReadOnly.Value && !m.hasSource() && !isUnrelated && !slices.ContainsFunc(m.channels, isClusterMember)
}

// mayHaveTakenOver is for a replica that someone has begun to promote, and that still has its channel.
func (g *group) mayHaveTakenOver(m *member) bool {
	isStopped := func(c *status.Replica) bool { return c.Receiver == status.ThreadStopped }
	isSuspect := !g.hasGTIDs || !m.errant.IsEmpty() || slices.ContainsFunc(m.channels, isStopped)
	return m.Up && !m.ReadOnly.Value && m.hasSource() && isSuspect && !g.originsTakeWrites() && !slices.ContainsFunc(m.channels, isClusterMember)
}

// isCutOff reports whether a server gets nothing more from the origin, because a thread on the way does not run.
func (m *member) isCutOff() bool {
	receivesNothing := func(c *status.Replica) bool { return c.Receiver != status.ThreadRunning }
	passesNothingOn := func(c *status.Replica) bool { return receivesNothing(c) || c.Applier != status.ThreadRunning }
	return slices.ContainsFunc(m.channels, receivesNothing) ||
		slices.ContainsFunc(m.above, func(source *member) bool {
			return !source.isOrigin && slices.ContainsFunc(source.channels, passesNothingOn)
		})
}

func (g *group) warnOfBest(warnings *sentences, best Candidate) {
	loss := best.WouldLose.Value
	warnings.addIf(!best.WouldLose.Known, "what promoting %s would lose is unknown", best.Server)
	m := g.byName[best.Server]
	switch {
	case loss.IsNothing():
	case !g.originsAreUp():
		g.warnOfLoss(warnings, best.Server, loss)
	case !m.hasSource():
		*warnings = append(*warnings, fmt.Sprintf("%s lacks %v, and has no source: make it follow the origin first", best.Server, loss))
	case m.isCutOff():
		*warnings = append(*warnings, fmt.Sprintf("%s lacks %v, and gets nothing more from the origin: start the threads on the way to it", best.Server, loss))
	default:
		// While the origin takes writes, a little is always on its way.
		warnings.addIf(!g.originsTakeWrites(), "%s still lacks %v: wait until it has all", best.Server, loss)
	}
	// While the origin takes writes, a running applier always has a little in hand.
	isNotReady := func(c *status.Replica) bool {
		return hasBacklog(c) && (c.Applier == status.ThreadStopped || !g.originsTakeWrites())
	}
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
