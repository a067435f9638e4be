package lag

import (
	"slices"
	"time"
)

// The heartbeat writer and a pipeline act on their choice of a server, and a wrong choice cannot be taken back.
// So they ask for more proof than the lag does.

// TakesWrites reports whether a member is the origin, or one of the origins, that applications should write to now.
func (t *Tracker) TakesWrites(name string, now time.Time) bool {
	return t.at(now).takesWrites(t.byName[name])
}

// takesWrites reports whether a write on n would reach the topology, and be errant nowhere.
func (ev evaluation) takesWrites(n *node) bool {
	if n.isGaleraNode() {
		return ev.galeraTakesWrites(n)
	}
	if n.ReadOnly || !ev.isLiveOrigin(n) {
		return false
	}
	isProved := n.role.promoted || n.isSeenWriting()
	if len(n.followers) == 0 && (n.Kind == PipelineTarget || n.role.standalone && !isProved) {
		return false
	}
	return !slices.ContainsFunc(ev.nodes, func(other *node) bool {
		if other == n || other.Kind != Server {
			return false
		}
		if !other.hasAnswered() {
			return !ev.isPastStart() || (len(n.followers) == 0 && !n.role.promoted)
		}
		if other.role.successor == n && len(n.followers) == 0 && !n.wroteSince(n.role.promotedAt) {
			// While the replicas stay with the old origin, the promotion may yet be given up.
			return slices.ContainsFunc(other.followers, func(l *link) bool { return l.node.Kind != Pipeline })
		}
		if other.tree == n.tree || other.role.successor != nil || other.role.standalone || !ev.up(other) {
			return false
		}
		if len(n.followers) == 0 {
			return other.isOrigin()
		}
		return !isProved && !other.ReadOnly && other.isRoot() && n.mayHaveFollowed(other)
	})
}

func (ev evaluation) isLiveOrigin(n *node) bool { return ev.up(n) && n.isOrigin() && !ev.relink }

func (n *node) mayShareHistory(other *node) bool {
	return n.mayHaveFollowed(other) || other.mayHaveFollowed(n)
}

// mayHaveFollowed reports whether n holds transactions that started on other, or whether GTIDs cannot tell.
func (n *node) mayHaveFollowed(other *node) bool {
	if !n.Logged.Known || !other.Logged.Known || n.isMariaDB() != other.isMariaDB() {
		return true
	}
	return !n.contents().WrittenBy(other.writer).IsEmpty()
}

// PipelineSource chooses the origin for a pipeline to read from. Among several, it stays with the current one.
// It is false while the choice is in doubt.
func (t *Tracker) PipelineSource(current string, now time.Time) (string, bool) {
	ev := t.at(now)
	var writable, readable []string
	for _, n := range ev.nodes {
		switch {
		case n.isGaleraNode():
			if ev.galeraFeedsPipeline(n, current) {
				readable = append(readable, n.Name)
			}
		case ev.takesWrites(n):
			writable = append(writable, n.Name)
		case n.Name == current && ev.isLiveOrigin(n), ev.isOnlyPossibleOrigin(n):
			readable = append(readable, n.Name)
		}
	}
	candidates := writable
	if len(candidates) == 0 {
		candidates = readable
	}
	if slices.Contains(candidates, current) {
		return current, true
	}
	if len(candidates) != 1 {
		return "", false
	}
	return candidates[0], true
}

// isOnlyPossibleOrigin is for a source that the heartbeat would leave alone: one that has been made read-only for a
// cut-over, or whose only replica is down. Either is the only root, and has been an origin.
func (ev evaluation) isOnlyPossibleOrigin(n *node) bool {
	if !ev.up(n) || !n.isRoot() || !n.role.checked || n.role.standalone || ev.relink {
		return false
	}
	if n.Kind == PipelineTarget && slices.ContainsFunc(ev.nodes, func(other *node) bool { return other != n && other.Kind != Pipeline }) {
		return false
	}
	if slices.ContainsFunc(ev.nodes, func(other *node) bool {
		return other != n && other.Kind == Server && other.isRoot() && !other.role.standalone
	}) {
		return false
	}
	if ev.unanswered() == nil {
		return n.isOrigin()
	}
	return ev.isPastStart() && n.hasOwnWrites()
}
