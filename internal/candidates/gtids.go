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
	var everything position.Set
	for _, m := range g.all() {
		if m.PositionFault == "" || m.isOrigin {
			everything = everything.Union(m.received.Minus(m.errant))
			m.holds = m.fromOrigins(m.received)
		}
	}
	everywhere := g.appliedEverywhere()
	for _, m := range g.replicas {
		if !m.hasAnswered() {
			continue
		}
		m.isCompared = true
		keeps := m.keeps().Union(g.gtidsWithinOffset(m))
		m.lacks = byDomain(everything).Minus(keeps).Union(m.passedOver(everything))
		m.unapplied = keeps.Minus(m.fromOrigins(m.applied)).Count()
		m.cannotFollow = g.cutOffBy(m, everywhere)
	}
}

// holdersOf lists the best servers that answer, and have some of the GTIDs that a replica lacks. The replicas must have been ranked.
func (g *group) holdersOf(m *member) []*member {
	lacks := rangesText(m.lacks)
	holders, isKnown := g.holdersByLack[lacks]
	if !isKnown {
		holders = g.firstThatAnswer(func(other *member) bool { return !m.lacks.Intersect(other.holds).IsEmpty() })
		g.holdersByLack[lacks] = holders
	}
	return slices.DeleteFunc(slices.Clone(holders), func(other *member) bool { return other == m })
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

// appliedEverywhere returns what no replica would ask a new source for.
func (g *group) appliedEverywhere() (common position.Set) {
	isFirst := true
	for _, m := range g.replicas {
		switch {
		case !m.wouldFollow():
		case isFirst:
			common = m.asksAfter()
			isFirst = false
		default:
			common = common.Intersect(m.asksAfter())
		}
	}
	return common
}

func (m *member) wouldFollow() bool { return m.Up && m.hasSource() }

// cutOffBy lists the replicas that could not follow a server, because it has purged transactions that they have not applied.
func (g *group) cutOffBy(m *member, appliedEverywhere position.Set) (names []string) {
	purged := m.Purged.Value.Minus(appliedEverywhere)
	for _, origin := range g.origins {
		if origin.Up {
			purged = purged.Minus(byDomain(origin.applied)) // They can still get these before the switch.
		}
	}
	if purged.IsEmpty() {
		return nil
	}
	for _, other := range g.replicas {
		if other != m && other.wouldFollow() && !other.asksAfter().Contains(purged) {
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
