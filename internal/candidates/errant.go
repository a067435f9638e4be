package candidates

import (
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/status"
)

// findErrant sets apart the transactions that did not come from an origin. They must not make a replica seem to be ahead.
func (g *group) findErrant() {
	switch {
	case !g.hasGTIDs:
	case g.hasReadOrigins():
		g.findErrantByOrigins()
	default:
		g.findErrantByWriters()
	}
}

func (g *group) hasReadOrigins() bool {
	return len(g.origins) > 0 && len(g.unlisted) == 0 && !slices.ContainsFunc(g.origins, func(m *member) bool { return !m.hasAnswered() })
}

// findErrantByOrigins compares each replica with the origins' last readings. A replica may have been read later than they were.
func (g *group) findErrantByOrigins() {
	var onOrigins position.Set
	for _, origin := range g.origins {
		onOrigins = onOrigins.Union(origin.received)
	}
	origins, replicas := writersOf(g.origins), writersOf(g.replicas)
	for _, m := range g.replicas {
		isConfirmed := slices.ContainsFunc(m.channels, func(c *status.Replica) bool { return c.Errant.Value > 0 })
		m.errant = m.received.Minus(onOrigins).Only(func(s position.Stream) bool {
			// A cluster's transactions bear no member's name, so a stream that an origin has may still be growing there.
			mayBeNewer := !onOrigins.Last(s).IsZero() && !replicas[s.UUID] && !isConfirmed
			return !origins[s.UUID] && !mayBeNewer
		})
	}
}

// findErrantByWriters does without the origin. What a replica wrote is errant unless it has reached a server that is not
// below that replica. If it has, the replica wrote it while it was an origin itself.
func (g *group) findErrantByWriters() {
	members := g.all()
	var errant position.Set
	for _, writer := range g.replicas {
		written := writer.applied.WrittenBy(writer.writer())
		if written.IsEmpty() {
			continue
		}
		isBesideOthers := len(g.unlisted) > 0
		for _, other := range members {
			if other != writer && !slices.Contains(other.above, writer) {
				isBesideOthers = true
				written = written.Minus(other.received)
			}
		}
		// A server with all the others below it is their origin in all but name.
		if isBesideOthers {
			errant = errant.Union(written)
		}
	}
	for _, m := range g.replicas {
		m.errant = m.received.Intersect(errant)
	}
}

func (m *member) writer() position.Writer {
	if m.isMariaDB() {
		return position.MariaDBWriter(m.ServerID)
	}
	return position.MySQLWriter(m.UUID)
}

func writersOf(members []*member) map[position.Writer]bool {
	writers := map[position.Writer]bool{}
	for _, m := range members {
		writers[m.writer()] = true
	}
	return writers
}
