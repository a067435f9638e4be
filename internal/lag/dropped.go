package lag

import (
	"slices"
	"time"
)

// Fault is a fault of a member that only an operator can judge, and that none has acknowledged.
type Fault struct {
	Server string
	What   string
}

// FaultsOutside returns the faults that would be forgotten if the Tracker were configured with these members.
func (t *Tracker) FaultsOutside(members []Member, now time.Time) []Fault {
	return t.at(now).faultsOf(func(n *node) bool {
		return !slices.ContainsFunc(members, func(m Member) bool { return m.Name == n.Name })
	})
}

// FaultsDroppedBy returns the faults in a saved state that Restore would forget. Configure must have been called.
func (t *Tracker) FaultsDroppedBy(saved Saved, now time.Time) []Fault {
	before, err := load(saved, now)
	if err != nil {
		return nil // Restore reports it.
	}
	before.RenameByAddress(t.members())
	before.opts, before.relink = t.opts, true
	return before.at(now).faultsOf(func(n *node) bool {
		return t.byName[n.Name] == nil || before.mayBeAnother(t.byName[n.Name].Member)
	})
}

func (ev evaluation) faultsOf(isDropped func(*node) bool) (faults []Fault) {
	for _, n := range ev.nodes {
		if !isDropped(n) {
			continue
		}
		ev.relinkIfNeeded()
		if slices.ContainsFunc(n.sources(), func(l *link) bool { return l.removed }) {
			faults = append(faults, Fault{n.Name, "a missing source"})
		}
		if n.membership != nil && n.membership.hasLeft {
			faults = append(faults, Fault{n.Name, "a cluster that it has left"})
		}
		if slices.ContainsFunc(n.sources(), func(l *link) bool { return l.divergedFrom() != nil }) {
			faults = append(faults, Fault{n.Name, "a divergence"})
		}
		if ev.lost(n).Value > 0 {
			faults = append(faults, Fault{n.Name, "lost transactions"})
		}
	}
	return faults
}
