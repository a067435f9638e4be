package lag

import "slices"

// SuspectsDivergence reports whether a replica has been seen ahead of a server upstream, and is not yet known to have diverged.
// It takes suspicionTime to tell. A healthy replica is cleared by the next reading of that server.
func (t *Tracker) SuspectsDivergence() bool {
	return slices.ContainsFunc(t.nodes, func(n *node) bool { return slices.ContainsFunc(n.links, (*link).isSuspect) })
}

func (l *link) isSuspect() bool {
	if l.source == nil || l.isBroken() {
		return false
	}
	d := &l.divergence
	if len(l.source.files.marks) > 0 && l.isPastBinlogEnd(d.suspectFile) {
		return true
	}
	return slices.ContainsFunc(l.upstream.nodes, func(n *node) bool {
		ahead := d.suspect.set.WrittenBy(n.writer).Minus(n.contents()).Minus(n.history.sendable.set)
		return l.comparesGTIDs(n) && !ahead.IsEmpty()
	})
}
