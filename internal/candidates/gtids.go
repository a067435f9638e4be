package candidates

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/position"
)

func haveComparableGTIDs(members []*member) bool {
	answered := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !m.hasAnswered() })
	differs := func(m *member) bool { return !m.Executed.Known || m.isMariaDB() != answered[0].isMariaDB() }
	return !slices.ContainsFunc(answered, differs)
}

func (m *member) readGTIDs() {
	m.applied = byWriter(m.Executed.Value).Union(position.ByWriter(m.LastWrites...))
	m.received = m.applied
	for _, c := range m.channels {
		m.received = m.received.Union(byWriter(c.Received.GTIDs))
	}
}

// byWriter keeps a MariaDB position by writer, so that errant transactions can be taken out of it.
func byWriter(s position.Set) position.Set {
	if !s.IsMariaDB() {
		return s
	}
	return position.ByWriter(s.Lasts()...)
}

// byDomain undoes byWriter. The last GTID of each domain then stands for all before it, whoever wrote those.
func byDomain(s position.Set) position.Set {
	if !s.IsMariaDB() {
		return s
	}
	var ranges []position.Range
	for _, last := range s.Lasts() {
		last.Stream = position.Domain(last.Domain)
		ranges = append(ranges, position.Range{First: 1, Last: last})
	}
	return position.SetOf(ranges)
}

// fromOrigins returns the part of a server's transactions that is not errant.
func (m *member) fromOrigins(s position.Set) position.Set { return byDomain(s.Minus(m.errant)) }

// keeps returns what a server has once it has applied its relay logs.
func (m *member) keeps() position.Set {
	if slices.ContainsFunc(m.channels, m.dropsRelayLog) {
		return m.fromOrigins(m.applied)
	}
	return m.fromOrigins(m.received)
}

// compareGTIDs works out what each replica lacks of all that any server has.
func (g *group) compareGTIDs() {
	if !g.hasGTIDs {
		return
	}
	members := g.all()
	has := make([]position.Set, len(members))
	var everything position.Set
	for i, m := range members {
		if m.PositionFault != "" && !m.isOrigin {
			continue
		}
		has[i] = m.received.Minus(m.errant)
		everything = everything.Union(has[i])
		has[i] = byDomain(has[i])
	}
	for _, m := range g.replicas {
		if !m.hasAnswered() {
			continue
		}
		m.isCompared = true
		keeps := m.keeps().Union(g.gtidsWithinOffset(m))
		m.lacks = byDomain(everything).Minus(keeps).Union(m.passedOver(everything))
		m.unapplied = keeps.Minus(m.fromOrigins(m.applied)).Count()
		for i, other := range members {
			if other != m && other.Up && !m.lacks.Intersect(has[i]).IsEmpty() {
				m.holders = append(m.holders, other)
			}
		}
		m.cannotFollow = g.cutOffBy(m)
	}
}

// passedOver returns the last transactions of a former origin that a MariaDB server never got. The origin after that one
// has used their numbers again, so the server's position does not show the gap.
func (m *member) passedOver(everything position.Set) position.Set {
	var ranges []position.Range
	for _, logged := range m.LastWrites {
		hasMovedOn := m.Executed.Value.Last(logged.Stream).Server != logged.Server && m.Executed.Value.Has(logged)
		last := everything.Last(logged.ByWriter().Stream)
		if hasMovedOn && last.Seq < m.Executed.Value.Last(logged.Stream).Seq {
			last.Stream = logged.Stream
			ranges = append(ranges, position.Range{First: logged.Seq + 1, Last: last})
		}
	}
	return position.SetOf(ranges)
}

// cutOffBy lists the replicas that could not follow a server, because it has purged transactions that they have not applied.
func (g *group) cutOffBy(m *member) (names []string) {
	purged := m.Purged.Value
	for _, origin := range g.origins {
		if origin.Up {
			purged = purged.Minus(byDomain(origin.applied)) // They can still get these before the switch.
		}
	}
	if purged.IsEmpty() {
		return nil
	}
	for _, other := range g.replicas {
		if other != m && other.Up && other.hasSource() && !other.asksAfter().Contains(purged) {
			names = append(names, other.Name)
		}
	}
	return names
}

// asksAfter returns what a server would not ask a new source for. The numbers of a MariaDB server's own writes do not count.
func (m *member) asksAfter() position.Set { return m.fromOrigins(m.applied).Union(m.Executed.Value) }

// rangesText writes a set so that it shows where each range starts. MariaDB's own format has only the end.
func rangesText(s position.Set) string {
	if !s.IsMariaDB() {
		return s.String()
	}
	var ranges []string
	for first, last := range s.Ranges() {
		if first == last {
			ranges = append(ranges, last.String())
		} else {
			ranges = append(ranges, first.String()+".."+last.String())
		}
	}
	return strings.Join(ranges, ",")
}
