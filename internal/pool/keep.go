package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/truelag/truelag/internal/reading"
)

// A load balancer checks its servers at different moments. If two replicas with about the same lag kept changing places,
// it could find each of them in second place, and drop both. So a kept replica gives way only to one that is clearly less stale.
const (
	keptShare  reading.Seconds = 0.9
	keptMargin reading.Seconds = 0.5
	// keptLife is how long that advantage lasts after the last check that needed `keep`.
	keptLife = 30 * time.Second
	// maxKeepRules bounds a Judge's memory, since each client may choose a rule of its own.
	maxKeepRules = 100
)

type keepRule struct {
	count int
	among Label
}

// keptSet has the replicas that a rule keeps in the view of one time.
type keptSet struct {
	names map[string]bool
	view  *View
	at    time.Time
}

// counts reports whether a replica can be kept, and can make it needless to keep another.
// A replica with a configured delay is neither: it is seldom in a pool, and on an idle source it has no lag.
func (r keepRule) counts(m *Member) bool {
	return m.isReplica && m.isServing && m.unknown == "" && !m.isDelayed && r.among.Picks(m)
}

// keeps reports whether a member that is out by its lag stays in the pool all the same.
func (j *Judge) keeps(v *View, m *Member, c Check, now time.Time) bool {
	rule := keepRule{c.Keep, c.Among}
	if c.Keep == 0 || !rule.counts(m) || j.isAnyIn(v, rule, c.MaxLag, now) {
		return false
	}
	set := j.kept[rule]
	if set.view != v {
		set = keptSet{names: rule.choose(v, set.names), view: v}
	}
	set.at = now
	if len(j.kept) >= maxKeepRules {
		clear(j.kept)
	}
	j.kept[rule] = set
	return set.names[m.Name]
}

// isAnyIn reports whether some replica is in the pool by its own lag. It seldom has to look past the first one.
func (j *Judge) isAnyIn(v *View, rule keepRule, limit time.Duration, now time.Time) bool {
	for _, m := range v.replicas {
		if m.rank() > max(reading.InSeconds(limit), equallyFresh) {
			return false
		}
		if rule.counts(m) && j.byLag(v, m, limit, now) == OK {
			return true
		}
	}
	return false
}

// choose returns the least stale replicas, with an advantage for those that were kept before.
func (r keepRule) choose(v *View, before map[string]bool) map[string]bool {
	staleness := func(m *Member) reading.Seconds {
		if before[m.Name] {
			return m.ceiling*keptShare - keptMargin
		}
		return m.ceiling
	}
	candidates := slices.DeleteFunc(slices.Clone(v.replicas), func(m *Member) bool { return !r.counts(m) })
	slices.SortStableFunc(candidates, func(a, b *Member) int { return cmp.Compare(staleness(a), staleness(b)) })
	names := map[string]bool{}
	for _, m := range candidates[:min(r.count, len(candidates))] {
		names[m.Name] = true
	}
	return names
}
